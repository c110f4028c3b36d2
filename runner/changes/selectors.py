"""Selectors: a file, a folder or a glob, and after `::` a symbol or a hunk."""

import glob
import os
import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from cowtask import lazy
from cowtask.lazy import NamedTuple
from cowtask.runner.changes.moves import ListedChange, listing
from cowtask.runner.errors import UsageError
from cowtask.runner.patch import FILE, Change, Entry, Patch, is_file, needs
from cowtask.runner.state.cache import remembering_failures
from cowtask.runner.state.secret_files import behind
from cowtask.runner.state.state import State
from cowtask.sandbox.paths import ancestors, within
from cowtask.semantic.values import EXACT

HEADER = "#0"
"""What a diff says above its first hunk: the file's move, and its mode."""
# In a moved file these leave the move behind, which a bare name and "#N" bring along.
_WITHOUT_MOVE = lazy.pattern(rf"{EXACT}|#=[0-9]+\Z|#L-?[0-9]+(-[0-9]+)?\Z")


class Selection(NamedTuple):
    item: ListedChange
    symbols: tuple[str, ...] | None
    """What follows `::` in its selectors; None for the whole file."""

    @property
    def leaves_move(self) -> bool:
        """Whether it takes parts of a moved file, and not the move."""
        parts = self.symbols if self.item.old_path else None
        return bool(parts and all(map(_WITHOUT_MOVE.match, parts)))


def workspace_path(state: State, text: str) -> str:
    """A path as the user typed it, from the current folder, made relative to the workspace."""
    if "\0" in os.fspath(text):
        raise UsageError("a path cannot hold a NUL character")
    path = os.path.relpath(state.root / state.subfolder / text, state.root)
    if Path(path).parts[:1] == ("..",) and os.path.isabs(text):
        # The user's shell may know the workspace by a name that is a link.
        for above in reversed((Path(text), *Path(text).parents)):
            if above.resolve().is_relative_to(state.root):
                path = os.path.relpath(above.resolve() / Path(text).relative_to(above), state.root)
                break
    if Path(path).parts[:1] == ("..",):
        raise UsageError(f"{text} is outside the workspace {state.root}", paths=[text])
    return "" if path == "." else path


def may_reach(state: State, selectors: Sequence[str], top: str) -> bool:
    """Whether any of these selectors could match at or under a path."""
    for selector in selectors:
        path = workspace_path(state, selector.partition("::")[0])
        if glob.has_magic(path) or within(path, top) or within(top, path):
            return True
        if within(behind(state, path), top):
            return True
    return not selectors


def choose(
    state: State, patch: Patch, selectors: Sequence[str], *, ignored: Collection[str] = ()
) -> list[Selection]:
    """The items of a patch that selectors name; all of them when there is no selector."""
    items = listing(state, patch).items
    if not selectors:
        return [Selection(item, None) for item in items]
    by_path = {path: item for item in items for path in item.paths}
    under: dict[str, list[str]] = {}
    for path in by_path:
        for top in (path, *ancestors(path), ""):
            under.setdefault(top, []).append(path)
    whole: set[ListedChange] = set()
    parts: dict[ListedChange, list[str]] = {}
    for selector in selectors:
        paths, symbol = _match(state, selector, by_path, under)
        if not paths:
            raise _no_match(state, selector, by_path, ignored)
        matched = list(dict.fromkeys(by_path[path] for path in paths))
        if symbol is None:
            whole.update(matched)
            continue
        if len(matched) > 1:
            matched = [item for item in matched if _has(state, item, symbol)] or matched[:1]
        for item in matched:
            parts.setdefault(item, []).append(symbol)
    return _completed(state, patch, items, whole, parts)


def joined(state: State, patch: Patch, choices: Sequence[Selection]) -> list[Selection]:
    """One selection for each item that any of these names."""
    parts: dict[ListedChange, list[str]] = {}
    for item, symbols in choices:
        if symbols is not None:
            parts.setdefault(item, []).extend(symbols)
    whole = {item for item, symbols in choices if symbols is None}
    return _completed(state, patch, listing(state, patch).items, whole, parts)


def _completed(
    state: State,
    patch: Patch,
    items: list[ListedChange],
    whole: set[ListedChange],
    parts: dict[ListedChange, list[str]],
) -> list[Selection]:
    """With the other end of each move, and the changes of kind that a path cannot do without."""
    by_path = {path: item for item in items for path in item.paths}
    for path, name in _other_ends(state, items, parts) if parts and len(items) > 1 else ():
        parts.setdefault(by_path[path], []).append(name)
    moving = (item for item in parts if not Selection(item, tuple(parts[item])).leaves_move)
    chosen = {path for item in (*whole, *moving) for path in item.paths}
    whole.update(by_path[b] for a, b in needs(patch) if a in chosen and b in by_path)
    return [
        Selection(item, None if item in whole else tuple(parts[item]))
        for item in items
        if item in whole or item in parts
    ]


def _other_ends(
    state: State, items: list[ListedChange], parts: dict[ListedChange, list[str]]
) -> list[tuple[str, str]]:
    """For each symbol that moved between files and is chosen by a bare name, its other end."""
    from cowtask.runner.changes.labels import label

    labelled = label(state, items)
    ends = {
        (item.path, symbol.fingerprint): symbol.selector
        for item, labels, *_ in labelled
        for symbol in labels.symbols
    }
    found = []
    for item, labels, *_ in labelled:
        names = {symbol.name for symbol in labels.symbols}
        shortened = tuple(f".{_dotted(name)}" for name in parts.get(item, ()) if name not in names)
        for symbol in labels.symbols if item in parts else ():
            other = symbol.old_path or symbol.new_path
            if other and (
                symbol.name in parts[item] or f".{_dotted(symbol.name)}".endswith(shortened)
            ):
                found.append((other, ends[other, symbol.fingerprint]))
    return found


def _dotted(name: str) -> str:
    return name.replace(" › ", ".")


def taken(
    state: State, patch: Patch, choices: Sequence[Selection], *, mend: bool = False
) -> dict[str, Change]:
    """From the patch's old side to that side with only the chosen changes.

    With `mend`, a file that they would break gets the further changes that make it sound.
    """
    part = {}
    for choice in choices:
        item = narrowed(state, choice, mend=mend)
        part.update({path: patch[path] for path in item.paths})
        if choice.symbols is not None:
            part[item.path] = Change(patch[item.path].before, item.after)
    return part


def narrowed(state: State, choice: Selection, *, mend: bool = False) -> ListedChange:
    """Its item with only the chosen changes."""
    item, symbols = choice
    if symbols is None:
        return item
    after = _with_header(state, item, symbols, invert=False, mend=mend)
    if item.old_path and choice.leaves_move:
        return ListedChange(item.old_path, None, item.before, after)
    return item._replace(after=after)


def taken_back(state: State, patch: Patch, choices: Sequence[Selection]) -> dict[str, Change]:
    """From the patch's new side to that side without the chosen changes."""
    part = {}
    for item, symbols in choices:
        if symbols is None:
            part.update({path: Change(*reversed(patch[path])) for path in item.paths})
            continue
        rest = _with_header(state, item, symbols, invert=True)
        if item.old_path and HEADER in symbols:
            part |= {item.path: Change(item.after, None), item.old_path: Change(None, rest)}
        else:
            part[item.path] = Change(item.after, rest)
    return part


def _with_header(
    state: State, item: ListedChange, symbols: Sequence[str], *, invert: bool, mend: bool = False
) -> Entry | None:
    """What `selected` gives, with the mode that goes with `HEADER`."""
    start, goal = (item.after, item.before) if invert else (item.before, item.after)
    if not (HEADER in symbols and start and goal and start.kind == goal.kind):
        return selected(state, item, symbols, invert=invert, mend=mend)
    if start.mode == goal.mode and not item.old_path:
        raise UsageError(f"{item.path} has no {HEADER}: it was not moved, and keeps its mode")
    rest = [symbol for symbol in symbols if symbol != HEADER]
    entry = selected(state, item, rest, invert=invert, mend=mend) if rest else start
    return entry and entry._replace(mode=goal.mode)


def selected(
    state: State, item: ListedChange, symbols: Sequence[str], *, invert: bool, mend: bool = False
) -> Entry | None:
    from cowtask import semantic

    sides = (item.before, item.after)
    if any(side and (not is_file(side) or not state.store.fits(side)) for side in sides):
        message = f"{item.path} has no symbols or hunks to choose from"
        raise UsageError(message, hint="select the whole path", paths=[item.path])
    before, after = (side and state.store.read(side, item.path) for side in sides)
    if HEADER in symbols:
        message = f"{HEADER}, the move and the mode of {item.path}, cannot be taken alone here"
        raise UsageError(message, hint="select the whole path", paths=[item.path])
    leaves_move = Selection(item, tuple(symbols)).leaves_move
    if item.old_path:
        symbols = [re.sub(r"\A#=(?=[0-9]+\Z)", "#", symbol) for symbol in symbols]
    try:
        with remembering_failures(state.cache):
            data = semantic.select(item.path, before, after, symbols, invert=invert)
    except semantic.SelectionError as error:

        def spelled(name: str) -> str:
            """A hint must not bring along a move that was left out."""
            if leaves_move and not _WITHOUT_MOVE.match(name):
                name = f"#={name[1:]}" if re.fullmatch("#[0-9]+", name) else EXACT + name
            return f"{_as_typed(state, item.path)}::{name}"

        hint = None
        if isinstance(error, semantic.NoMatchError) and error.near:
            hint = "did you mean " + " or ".join(map(spelled, error.near))
        elif isinstance(error, semantic.BrokenSelectionError) and error.needs:
            if mend:
                return selected(state, item, [*symbols, *error.needs], invert=invert)
            hint = "also select " + ", ".join(map(spelled, error.needs))
        raise UsageError(str(error), hint=hint, paths=[item.path]) from None
    model = (item.after or item.before) if invert else (item.before or item.after)
    assert model is not None
    return None if data is None else Entry(FILE, model.mode, state.store.put(data), len(data))


def _has(state: State, item: ListedChange, symbol: str) -> bool:
    try:
        narrowed(state, Selection(item, (symbol,)))
    except UsageError:
        return False
    return True


def _match(
    state: State, selector: str, paths: Collection[str], under: dict[str, list[str]]
) -> tuple[list[str], str | None]:
    # A name may itself hold `::` or a glob's signs, so the literal readings come first, and of
    # those the longest path.
    cuts = [at for at in range(len(selector)) if selector.startswith("::", at)]
    for cut in (len(selector), *reversed(cuts)):
        if "/../" in selector[:cut].partition("::")[2] + "/":
            continue  # As a path, the heading "cd x/.." would lead to the file's folder.
        symbol = selector[cut + 2 :] if cut < len(selector) else None
        top = workspace_path(state, selector[:cut])
        top = top if top in under else behind(state, top)
        if top in paths and symbol is not None:
            return [top], symbol
        if found := under.get(top):
            return found, symbol
    text, separator, symbol = selector.partition("::")
    pattern = workspace_path(state, text)
    patterns = {pattern, pattern.replace("**/", "")} if glob.has_magic(text) else set()
    found = [
        path
        for path in paths
        if any(fnmatchcase(name, each) for name in (path, *ancestors(path)) for each in patterns)
    ]
    return found, symbol if separator else None


def _no_match(
    state: State, selector: str, paths: Collection[str], ignored: Collection[str]
) -> UsageError:
    wanted = behind(state, workspace_path(state, selector.partition("::")[0]))
    hint = _near(state, wanted, paths)
    if any(within(wanted, top) for top in ignored):
        hint = "it is ignored, so pass `--include-ignored`"
    return UsageError(f"no change matches {selector}", hint=hint)


def _near(state: State, wanted: str, paths: Collection[str]) -> str:
    import difflib

    ending = [path for path in paths if path.endswith("/" + wanted)]
    near = ending[:3] or difflib.get_close_matches(wanted, paths)
    if not near:
        return "`task status --selectors` lists what can be selected"
    return "did you mean " + " or ".join(_as_typed(state, path) for path in near)


def _as_typed(state: State, path: str) -> str:
    return os.path.relpath(state.root / path, state.root / state.subfolder)
