"""Which changes of one side need which others."""

import posixpath
from collections.abc import Collection, Iterator

from cowtask.lazy import NamedTuple

from .calls import fits, is_extended, is_shuffled
from .facts import (
    EDITED,
    FUNCTION,
    IMPORT,
    KEPT,
    MODULE,
    NEW,
    UNCHANGED,
    WILDCARD,
    Definition,
    Use,
    last_word,
)
from .hints import Hints
from .index import FILE, Found
from .lookup import Trace, ends
from .modules import PACKAGED, ancestors, candidates, family_of
from .sides import Files, Moves, Side, essence, shown


class Part(NamedTuple):
    """A change that can be taken alone. A new class has one for each member, too."""

    path: str
    symbol: str | None
    """Empty for one statement of the top level; None for the whole file, which is new or moved."""
    selectors: tuple[str, ...] = ()
    """What `select` takes it by."""


class Need(NamedTuple):
    """`part` does not work without `needed`."""

    part: Part
    needed: Part
    name: str
    reverse: bool = False
    """If False, `part` uses the name and `needed` defines it. If True, `part` removes the name or
    changes its parameters, and `needed` sees to one of its users."""


def find_needs(
    files: Files, moved: Moves | None = None, assets: Collection[str] = ()
) -> list[Need]:
    """`assets` are the new files that have no references, such as styles and components."""
    side = Side(files, moved)
    finder = _Finder(side, frozenset(assets))
    needs: dict[tuple[Part, Part], Need] = {}
    for find in (finder.of_uses, finder.of_assets, finder.of_removals):
        for path in side.files:
            for need in find(path):
                if need.part != need.needed:
                    needs.setdefault(need[:2], need)
    # Any symbol of a new file brings the file, so the import then needs no more than its users do.
    partly = {(part.path, needed.path) for part, needed in needs if needed.symbol is not None}
    return [
        need
        for (part, needed), need in needs.items()
        if needed.symbol is not None
        or needed.path in side.moved
        or (part.path, needed.path) not in partly
    ]


class _Finder:
    def __init__(self, side: Side, assets: frozenset[str]) -> None:
        self.side, self._assets = side, assets

    def part(self, path: str, index: int) -> Part:
        return Part(path, *self.side.files[path].parts[index])

    def of_uses(self, path: str) -> Iterator[Need]:
        side, file = self.side, self.side.files[path]
        if file.new is None:
            return
        for entry, frame in file.ties:
            yield Need(self.part(path, entry), self.part(path, frame), "")
        hints = Hints(side, path)
        for use in file.new.uses:
            trace = side.after.trace(path, use)
            for found in self._needed(use, trace, hints):
                name, _, _, part, *_ = found.definition
                needed = (
                    Part(found.path, None) if part == UNCHANGED else self.part(found.path, part)
                )
                if last_word(name) in ("", WILDCARD):
                    name = use.name.rpartition("|")[2].partition(".")[0] or use.name.rstrip("|")
                yield Need(
                    self.part(path, use.part), needed, shown(found.path, name, side.new[found.path])
                )

    def of_assets(self, path: str) -> Iterator[Need]:
        """JavaScript can import any file. A bundler's options follow its name after a `?`."""
        version = self.side.files[path].new
        if not (version and self._assets and family_of(path) == "ecmascript"):
            return
        for each in version.definitions:
            if each.kind == IMPORT and each.part != UNCHANGED:
                module = each.target.partition("|")[0].partition("?")[0]
                if asset := next((c for c in candidates(path, module) if c in self._assets), None):
                    yield Need(self.part(path, each.part), Part(asset, None), last_word(each.name))

    def _needed(self, use: Use, trace: Trace, hints: Hints) -> Iterator[Found]:
        reached = dict(ends(trace))
        fitting = {f for f, bound in reached.items() if use.call and fits(use.call, f[1], bound)}
        for found in trace.passed:
            definition = found.definition
            if definition.kind == MODULE:
                is_new = found.path in self.side.moved or found.path not in self.side.old
                if found.path != trace.path and "|" in use.name:
                    yield from [found] * is_new + self._new_packages(found.path)
            elif definition.part == UNCHANGED:
                continue
            elif use.call and found in reached and definition.kind == FUNCTION:
                is_meant = found in fitting or not fitting
                if is_meant and self._is_new_to_call(found, use, reached[found]):
                    yield found
            elif self._is_new(found, use):
                yield found
        if not trace.ends and use.age >= NEW:
            method = hints.only_method(use)
            if method and self._is_new_to_call(method, use, True):
                yield method
            yield from hints.imports(use, trace)

    def _new_packages(self, path: str) -> list[Found]:
        """Python runs the `__init__.py` of each folder above a module."""
        files = (posixpath.join(folder, "__init__.py") for folder in ancestors(path))
        new = (each for each in files if each in self.side.new and each not in self.side.old)
        return [Found(each, FILE) for each in new if family_of(path) == "python"]

    def _is_new(self, found: Found, use: Use) -> bool:
        definition, olds = found.definition, self.side.olds(found)
        if definition.kind == IMPORT and "." in definition.header:  # Python's `import a.b`.
            is_meant = f"{use.name}.".startswith(f"{definition.header}.")
            namesakes = self.side.definitions(found.path, new=True)[definition.name]
            if not is_meant and (olds or any(use.name.startswith(n.header) for n in namesakes)):
                return False
        if essence(definition) in map(essence, olds):
            return False
        if definition.kind == FUNCTION and any(each.kind == FUNCTION for each in olds):
            return use.age >= NEW and not any(is_extended(each, definition) for each in olds)
        return not olds or use.age >= NEW

    def _is_new_to_call(self, found: Found, use: Use, through_instance: bool) -> bool:
        assert use.call is not None
        definition, olds = found.definition, self.side.olds(found)
        if essence(definition) in map(essence, olds):
            return False
        return not any(
            fits(use.call, old, through_instance)
            and (
                (use.age == KEPT and old.header == definition.header)
                or is_extended(old, definition)
            )
            for old in olds
        )

    def of_removals(self, path: str) -> Iterator[Need]:
        side, file = self.side, self.side.files[path]
        if file.old is None:
            return
        old_path = side.moved.get(path, path)
        for use in file.old.uses:
            trace = side.before.trace(old_path, use)
            reached, user = dict(ends(trace)), self.part(path, use.part)
            for found in trace.passed:
                home, definition = side.new_paths.get(found.path, found.path), found.definition
                if definition.kind == MODULE:
                    if home in side.moved and home != path and "|" in use.name:
                        yield Need(Part(home, None), user, use.name.rpartition("|")[0], True)
                elif definition.part != UNCHANGED and self._fails(home, found, use, reached):
                    name = shown(found.path, definition.name, side.old[found.path])
                    yield Need(self.part(home, definition.part), user, name, True)
                    if family_of(path) == "go" and definition.kind == IMPORT:
                        # Go refuses an import that nothing uses.
                        yield Need(user, self.part(home, definition.part), name, True)
        yield from self._of_replacements(path)

    def _fails(self, home: str, found: Found, use: Use, reached: dict[Found, bool]) -> bool:
        """Whether an old use would not work with the new version of what it names."""
        old = found.definition
        news = self.side.definitions(home, new=True).get(old.name, [])
        if last_word(old.name) == WILDCARD:
            return all(each.target != old.target for each in news)
        if not news:
            return use.age > EDITED
        if use.call is None or found not in reached or not fits(use.call, old, reached[found]):
            return False
        return not any(
            fits(use.call, new, reached[found])
            and not is_shuffled(use.call, old, new, reached[found])
            and (len(news) > 1 or _keeps_types(old, new))
            for new in news
        )

    def _of_replacements(self, path: str) -> Iterator[Need]:
        """A name that one change removes and another defines again in the same space."""
        side, family = self.side, family_of(path)
        old_path = side.moved.get(path, path)
        kept = side.definitions(path, new=True)
        for old in side.old[old_path].definitions:
            if old.part == UNCHANGED or last_word(old.name) == WILDCARD:
                continue
            if any(each.part == old.part for each in kept.get(old.name, ())):
                continue
            key = side.before.index(old_path).key(Found(old_path, old))
            news = side.after.index(path).names.get(key, [])
            if any(
                each.path == path and each.definition.part in (old.part, UNCHANGED) for each in news
            ):
                continue
            for found in news:
                is_moved = found.path != path and not self.side.olds(found)
                if found.definition.part != UNCHANGED and (is_moved or found.path == path):
                    parts = self.part(path, old.part), self.part(found.path, found.definition.part)
                    name = shown(old_path, old.name, side.old[old_path])
                    if is_moved or found.definition.kind != old.kind:
                        yield Need(*parts, name, True)
                    if is_moved and family in PACKAGED:  # It may not be defined twice.
                        yield Need(parts[1], parts[0], name, True)


def _keeps_types(old: Definition, new: Definition) -> bool:
    pairs = zip(old.parameters or (), new.parameters or (), strict=False)
    return all(before.type == after.type for before, after in pairs)
