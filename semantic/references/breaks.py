"""Uses that one side wrote, of what the other side removed or gave other parameters.

Each new use is followed twice: in the files as its author saw them, and in the files as they
would be with both changes. It is a break only if it worked in the first, and is seen to fail in
the second.
"""

import posixpath
from collections.abc import Iterator

from cowtask.lazy import NamedTuple

from .calls import fits, is_shuffled
from .facts import (
    CONSTRUCTOR,
    EXPORTS,
    FUNCTION,
    IMPORT,
    MODULE,
    NEW,
    TYPE,
    UNCHANGED,
    UNKNOWN,
    WILDCARD,
    Definition,
    Use,
    Version,
    container_of,
    joined,
    last_word,
)
from .index import Found
from .libraries import is_built_in
from .lookup import Trace, Tracer, ends
from .modules import family_of, space_of
from .sides import Files, Moves, Side, shown


class Break(NamedTuple):
    """A use that one side wrote, and that the other side's change makes fail."""

    path: str
    symbol: str
    """The caller; empty for the top level."""
    line: int
    name: str
    """What it uses, by its old name."""
    defined_in: str
    change: str
    """renamed, deleted, moved, parameters, or import if only its import or export was removed."""
    new_name: str | None = None
    """Its new name, or the path or package that it moved to."""

    @property
    def reason(self) -> str:
        """Completes a sentence that begins with the name."""
        return {
            "renamed": f"was renamed to {self.new_name}",
            "moved": f"was moved to {self.new_name}",
            "deleted": "was deleted",
            "parameters": "takes other parameters now",
            "import": f"is no longer imported or exported by {self.defined_in}",
        }[self.change]


def can_break(files: Files, moved: Moves | None = None) -> bool:
    """Whether these changes remove or alter anything that other code could use."""
    side = Side(files, moved)
    return bool(side.old.keys() - side.new.keys()) or any(
        _is_hazard(olds, side.definitions(path, new=True).get(name, []))
        for path in side.files
        for name, olds in side.definitions(path, new=False).items()
    )


def _is_hazard(olds: list[Definition], news: list[Definition]) -> bool:
    def shapes(definitions: list[Definition]) -> set[object]:
        return {(d.kind, d.parameters, d.target * (d.kind == IMPORT)) for d in definitions}

    return olds != news and not shapes(olds) <= shapes(news)


def find_breaks(changer: Files, caller: Files, moved: Moves | None = None) -> list[Break]:
    """The uses that `caller` wrote and that `changer` breaks. `moved` holds the changer's moves."""
    if not can_break(changer, moved):
        return []
    breaks = dict(_Merge(Side(changer, moved), Side(caller)).breaks())
    # An import that fails is no news beside the call that it was written for.
    called = {(path, name) for path, symbol, name in breaks if symbol}
    return [each for key, each in breaks.items() if key[1] or (key[0], key[2]) not in called]


class _Merge:
    def __init__(self, changer: Side, caller: Side) -> None:
        self.changer, self.caller = changer, caller
        before, after = changer.old | caller.new, caller.new | changer.new
        self.altered: dict[str, set[str]] = {}
        """For each old path, the names that only the changer altered."""
        for path in changer.files:
            old_path = changer.moved.get(path, path)
            self.altered[old_path] = changer.altered(path) - caller.altered(old_path)
            if old_path not in changer.new:
                after.pop(old_path, None)
            if old_path in caller.new and path in changer.new:
                before[old_path] = self._combined(old_path, changer.old.get(old_path), False)
                after[path] = self._combined(old_path, changer.new[path], True)
        for path in caller.old.keys() - caller.new.keys():
            before.pop(path, None)
        self.before = Tracer(before)
        self.after = Tracer(after, before.keys() - after.keys())

    def _combined(self, path: str, changed: Version | None, is_new: bool) -> Version:
        """The caller's version of a file that both changed, with the changer's definitions."""
        own, altered = self.caller.new[path], self.altered[path]
        both = self.changer.altered(self.changer.new_paths.get(path, path)) if is_new else altered
        theirs = [each for each in changed.definitions if each.name in both] if changed else []
        kept = [each for each in own.definitions if each.name not in altered]
        return own._replace(definitions=(*kept, *theirs))

    def breaks(self) -> Iterator[tuple[tuple[str, str, str], Break]]:
        seen = set()
        for path, version in self.caller.new.items():
            if path in self.changer.old and path not in self.changer.new:
                continue  # Its names now depend on a place that the caller did not choose.
            # Where both sides made the same symbol, only one of the two can stay.
            twice = self.changer.files[path].created if path in self.changer.files else ()
            for use in version.uses:
                if twice and self.caller.files[path].parts[use.part][0] in twice:
                    continue
                if use.age < NEW or use.name.startswith(UNKNOWN) or self._went_along(path, use):
                    continue
                before = self.before.trace(path, use)
                if not any(map(self._is_altered, before.passed)):
                    continue
                after = self.after.trace(path, use)
                found = self._missing(before, after)
                if found and self._is_rewritten(path, use, found[0]):
                    continue
                if found := found or self._misfit(use, before, after):
                    culprit, change, new_name = found
                    name = self._shown(culprit) or posixpath.basename(space_of(culprit.path))
                    if (key := (path, use.symbol, name)) not in seen:
                        seen.add(key)
                        yield key, Break(*key[:2], use.line, name, culprit.path, change, new_name)

    def _is_rewritten(self, path: str, use: Use, culprit: Found) -> bool:
        """Whether its symbol has only traded old uses of the culprit for as many new ones.

        The changer has adapted the old ones, so the merge of the file settles these or refuses.
        """
        if path not in self.changer.old or path not in self.caller.old:
            return False
        gone, new = (
            sum(
                culprit in self.before.trace(path, each).passed
                for each in files[path].uses
                if each.age >= NEW and each.symbol == use.symbol
            )
            for files in (self.caller.old, self.caller.new)
        )
        return new <= gone

    def _shown(self, found: Found) -> str:
        return shown(found.path, found.definition.name, self.changer.old[found.path])

    def _went_along(self, path: str, use: Use) -> bool:
        """Whether the use stands in a type that was renamed, so that it has the new name too."""
        owner = use.name[1:].partition("|")[0] if use.name.startswith("=") else use.scope
        altered = self.altered.get(path, ())
        while owner and altered:
            if owner in altered and owner not in self.changer.definitions(path, new=True):
                return True
            owner = container_of(owner)
        return False

    def _is_altered(self, found: Found) -> bool:
        if found.definition.kind == MODULE:
            return found.path in self.changer.old and found.path not in self.changer.new
        return found.definition.name in self.altered.get(found.path, ())

    def _missing(self, before: Trace, after: Trace) -> tuple[Found, str, str | None] | None:
        altered = list(filter(self._is_altered, before.passed))
        index = self.before.index(before.path)
        # A name that an unchanged file passed on is now missed there, and not where it was defined.
        words = set() if after.ends else {last_word(name) for _, name in after.missed}
        gone = [
            each
            for each in altered
            if index.key(each) in after.missed + after.undefined
            or (
                each.definition.kind not in (IMPORT, MODULE)
                and last_word(each.definition.name) in words
                and self._is_removed(each)
            )
        ]
        if not gone or any(self._may_remain(each, after) for each in gone):
            return None
        removed = [each for each in altered if each in gone or self._is_removed(each)]
        culprit = min(removed, key=lambda each: {IMPORT: 2, MODULE: 1}.get(each.definition.kind, 0))
        return culprit, *self._fate(culprit)

    def _is_removed(self, found: Found) -> bool:
        return found.definition.name not in self.changer.definitions(found.path, new=True)

    def _may_remain(self, found: Found, after: Trace) -> bool:
        """Whether something out of sight may still give the name a meaning."""
        definition, changer, family = found.definition, self.changer, family_of(found.path)
        name, word = definition.name, last_word(definition.name)
        file = changer.files[changer.new_paths.get(found.path, found.path)]
        if found.path.endswith((".pyi", ".d.ts")):  # It only describes another file.
            return True
        if definition.kind == MODULE:
            return False
        if name in file.lingering or is_built_in(family, name) or definition.overrides:
            return True
        if word == CONSTRUCTOR or (word.startswith("__") and word.endswith("__") and "." in name):
            return True
        if any(self._may_give(wildcard, found) for wildcard in after.unseen):
            return True
        if family == "csharp" and definition.kind == TYPE:
            # A file with no `using` of its own relies on global ones.
            return bool(self._namesakes(found)) and not any(
                each.name == WILDCARD for each in self.caller.new[after.path].definitions
            )
        # The method may have become one of a trait, or an extension method.
        return (
            family in ("rust", "csharp")
            and definition.kind == FUNCTION
            and any(each.definition.receiver for each in self._namesakes(found))
        )

    def _may_give(self, wildcard: Found, found: Found) -> bool:
        """Whether a wildcard or a base of unknown contents may stand in for what was removed."""
        name, _, target, *_ = wildcard.definition
        olds = self.changer.definitions(wildcard.path, new=False).get(name, [])
        if self._is_altered(wildcard) and all(each.target != target for each in olds):
            return True
        if found.definition.target == f"{target}.{last_word(found.definition.name)}":
            return True
        is_base = container_of(name) not in ("", EXPORTS)
        may_override = found.definition.overrides is None and family_of(found.path) != "java"
        return is_base and may_override and self._fate(found)[0] != "renamed"

    def _namesakes(self, found: Found) -> list[Found]:
        """What the changer newly defines under the same word."""
        index = self.changer.after.index(found.path)
        return [
            each
            for each in index.named(last_word(found.definition.name))
            if each.definition.kind != IMPORT
            and each.definition.name not in self.changer.definitions(each.path, new=False)
        ]

    def _fate(self, found: Found) -> tuple[str, str | None]:
        changer, old = self.changer, found.definition
        path = changer.new_paths.get(found.path, found.path)
        olds, news = (changer.definitions(path, new=each) for each in (False, True))
        if path != found.path and (old.kind == MODULE or old.name in news):
            return "moved", path
        if old.kind == IMPORT:
            return "import", None
        # A renamed symbol is one part, with one name before and another after.
        symbol = changer.files[path].parts[old.part][0] if old.part != UNCHANGED else ""
        name = joined(container_of(old.name), last_word(symbol.partition("(")[0]))
        if name not in olds and any(each.part == old.part for each in news.get(name, ())):
            return "renamed", shown(path, name, changer.new[path])
        namesakes = [each for each in self._namesakes(found) if each.definition.kind == old.kind]
        if len(namesakes) == 1:
            home, new = namesakes[0]
            if home == path:
                name, package = shown(home, new.name, changer.new[home]), container_of(new.name)
                return ("moved", package) if name == self._shown(found) else ("renamed", name)
            return "moved", home
        return "deleted", None

    def _misfit(self, use: Use, before: Trace, after: Trace) -> tuple[Found, str, None] | None:
        if (call := use.call) is None or not after.ends:
            return None
        olds = [(each, bound) for each, bound in ends(before) if fits(call, each.definition, bound)]
        news = list(ends(after))
        if not olds or len(news) < len(after.ends):
            return None
        if not all(self._is_altered(each) and each.definition.kind == FUNCTION for each, _ in olds):
            return None
        old = olds[0][0]
        for new, bound in news:
            is_only = len(olds) == len(news) == 1
            if fits(call, new.definition, bound) and not (
                is_only and is_shuffled(call, old.definition, new.definition, bound)
            ):
                return None
        # An overload that went may have been an override, which leaves that of the base.
        if old.definition.overrides and len(list(ends(before))) > len(news):
            return None
        return old, "parameters", None
