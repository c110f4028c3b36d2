"""What a part of a patch needs of the rest, and how a selection grows until it needs nothing."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cowtask.lazy import NamedTuple, dataclass
from cowtask.runner.changes import selectors
from cowtask.runner.changes.code import Code
from cowtask.runner.changes.moves import ListedChange
from cowtask.runner.changes.selectors import Selection
from cowtask.runner.patch import Change, Patch, is_file
from cowtask.runner.state.cache import remembering_failures
from cowtask.runner.state.state import State
from cowtask.semantic.values import EXACT

if TYPE_CHECKING:
    from cowtask.semantic import references
    from cowtask.semantic.references import Part
    from cowtask.semantic.selection import Partway


@dataclass(frozen=True, kw_only=True)
class UnmetNeed:
    """A change that does not work without another. Selectors count from the workspace's top."""

    selector: str
    needs: str
    """The change that defines what it uses, or that adapts a user of what it alters."""
    name: str
    """The name that binds the two."""
    path: str
    """The file of the needed change."""
    symbol: str | None
    """The symbol that a status lists it under; None for the file as such, or its move."""


def unmet(
    state: State, whole: Patch, part: Patch, *, further: bool = False
) -> tuple[UnmetNeed, ...]:
    """What `part` lacks of `whole`. With `further`, also what those changes need in turn."""
    if not part or part == whole:
        return ()
    code = Code(state, whole)
    found = (
        UnmetNeed(
            selector=code.selector_of(need.part),
            needs=code.selector_of(need.needed),
            name=need.name,
            path=need.needed.path,
            symbol=need.needed.symbol,
        )
        for need in _Version(state, code, part).lacking(further=further)
    )
    return tuple(dict.fromkeys(found))


class Closure(NamedTuple):
    patch: dict[str, Change]
    added: tuple[str, ...]
    """The selectors of what was taken beyond the choices."""
    bound: list[tuple[str, str]]
    """Pairs of a file and another whose change it needs."""


def closure(state: State, whole: Patch, choices: Sequence[Selection]) -> Closure:
    """The choices with all that they need, and of each top level only the needed lines."""
    code = Code(state, whole)
    items = {item.path: item for item in code.items} | code.assets
    added: dict[Part, None] = {}
    # A selector may take more than was needed, as of a new class. So the result is read again.
    while True:
        more = [Selection(items[each.path], _selectors(items[each.path], each)) for each in added]
        grown = selectors.joined(state, whole, [*choices, *more])
        grown = [_without_spare_lines(code, choice) for choice in grown]
        patch = selectors.taken(state, whole, grown, mend=True)
        version = _Version(state, code, patch)
        lacking = [need.needed for need in version.lacking(further=True)]
        if added.keys() >= set(lacking):
            break
        added.update(dict.fromkeys(lacking))

    def lies_at(path: str) -> str:
        return path if path in patch else code.moved.get(path, path)

    bound = {
        (lies_at(need.part.path), lies_at(need.needed.path))
        for need in code.needs
        if lies_at(need.needed.path) in patch and version.has(need.part)
    }
    return Closure(patch, tuple(dict.fromkeys(map(code.selector_of, added))), sorted(bound))


def _selectors(item: ListedChange, part: "Part") -> tuple[str, ...] | None:
    """A file that is needed as such comes whole, and so does a deletion. A move comes alone."""
    is_whole = not is_file(item.after) or (part.symbol is None and not item.old_path)
    if is_whole:
        return None
    if part.symbol is None:
        return (selectors.HEADER,)
    return tuple(EXACT + name for name in part.selectors) if part.symbol else part.selectors


def _without_spare_lines(code: Code, choice: Selection) -> Selection:
    """A symbol of some new files brings the top level, but Go refuses an unused import."""
    from cowtask.semantic.languages import language_of
    from cowtask.semantic.top_lines import all_but

    item, symbols = choice
    language = language_of(item.path)
    if symbols is None or item.before or not (language and language.framed):
        return choice
    own = (need.needed for need in code.needs if need.needed[:2] == (item.path, ""))
    optional = [line for part in own for line in part.selectors]
    return Selection(item, (*symbols, *all_but(optional))) if optional else choice


class _Version:
    """The files as a part of the code's patch leaves them."""

    def __init__(self, state: State, code: Code, part: Patch) -> None:
        self._state, self._code, self._part = state, code, part
        self._items = {item.path: item for item in code.items}
        self._partway: dict[str, Partway | bool] = {}

    def lacking(self, *, further: bool) -> "list[references.Need]":
        by_part: dict[Part, list[references.Need]] = {}
        for need in self._code.needs:
            by_part.setdefault(need.part, []).append(need)
        pending = list(filter(self.has, by_part))
        seen, found = set(pending), []
        for part in pending:
            for need in by_part.get(part, ()):
                if self._lacks(need.needed):
                    found.append(need)
                    if further and need.needed not in seen:
                        seen.add(need.needed)
                        pending.append(need.needed)
        return found

    def has(self, part: "Part") -> bool:
        """Whether it has some of that change."""
        if part.symbol is None:
            return part.path in self._part
        if isinstance(file := self._file(part.path), bool):
            return file
        return any(map(file.has, part.selectors))

    def _lacks(self, part: "Part") -> bool:
        if part.symbol is None:
            return part.path not in self._part
        if isinstance(file := self._file(part.path), bool):
            return not file
        return any(map(file.lacks, part.selectors))

    def _file(self, path: str) -> "Partway | bool":
        """True if it has all of the file's change, and False if it has none."""
        if path not in self._partway:
            item, change = self._items[path], self._part.get(path)
            if change is None and item.old_path:  # Its parts can be taken without the move.
                change = self._part.get(item.old_path)
                change = change if change and change.after else None
            if change is None or change.after == item.after:
                self._partway[path] = change is not None
            else:
                self._partway[path] = self._read(item, change)
        return self._partway[path]

    def _read(self, item: ListedChange, change: Change) -> "Partway | bool":
        from cowtask.semantic.selection import Partway
        from cowtask.semantic.workers import OutlineError

        store = self._state.store
        before, middle, after = (
            store.read(side, item.path) if side and is_file(side) and store.fits(side) else b""
            for side in (item.before, change.after, item.after)
        )
        try:
            with remembering_failures(self._state.cache):
                return Partway(item.path, before, middle, after)
        except OutlineError:
            return True
