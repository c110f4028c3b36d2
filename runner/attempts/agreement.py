"""For each symbol that any task has changed, the tasks that wrote the same thing."""

import hashlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from cowtask import semantic
from cowtask.lazy import dataclass
from cowtask.runner.patch import depth_first, is_file
from cowtask.runner.state.cache import remembering_failures
from cowtask.runner.state.state import State
from cowtask.semantic.values import COMMENTS_ONLY, FORMATTING_ONLY

if TYPE_CHECKING:
    from cowtask.runner.changes.labels import Labelled

_NO_CODE = {FORMATTING_ONLY, COMMENTS_ONLY}


@dataclass(frozen=True, kw_only=True)
class ComparedSymbol:
    """One row of a comparison."""

    path: str
    name: str
    """Empty for a file's top level, and for a file that has no symbols."""
    kind: str
    """That of the symbol; "file" for a path as a whole."""
    groups: tuple[tuple[str, ...], ...]
    """The tasks that changed it. Those of a group agree, and the largest group comes first."""
    changes: tuple[str, ...]
    """What each group did to it: created, modified, deleted, moved or renamed.

    It is "formatted" for a file of which only formatting or comments have changed.
    """


def agreement(
    state: State, changed: "Mapping[str, Sequence[Labelled]]"
) -> tuple[ComparedSymbol, ...]:
    """`changed` has the changes of each task."""
    kinds: dict[tuple[str, str], str] = {}
    rows: dict[tuple[str, str], dict[Hashable, tuple[str, list[str]]]] = {}
    for task, items in changed.items():
        for each in items:
            for name, kind, change, written in _written(state, each):
                row = each.item.path, name
                kinds.setdefault(row, kind)
                rows.setdefault(row, {}).setdefault(written, (change, []))[1].append(task)
    found = []
    for path, name in sorted(rows, key=lambda row: (depth_first(row[0]), bool(row[1]))):
        groups = sorted(rows[path, name].values(), key=lambda group: -len(group[1]))
        found.append(
            ComparedSymbol(
                path=path,
                name=name,
                kind=kinds[path, name],
                groups=tuple(tuple(tasks) for _, tasks in groups),
                changes=tuple(change for change, _ in groups),
            )
        )
    return tuple(found)


def _written(state: State, each: "Labelled") -> Iterator[tuple[str, str, str, Hashable]]:
    """The name, kind and change of each symbol, with a value that is equal where tasks agree."""
    item, listed = each.item, each.labels.symbols
    symbols = {s.name: s for s in listed if s.change != "modified" or _NO_CODE.isdisjoint(s.marks)}
    old, new = item.before, item.after
    essences = _essences(state, each) if symbols and new else {}
    top = symbols.pop("", None)
    executable = [bool(side and is_file(side) and side.mode & 0o100) for side in (old, new)]
    as_a_file = item.old_path or not new or executable[0] != executable[1]
    if listed and not (top or symbols or as_a_file):
        yield "", "file", "formatted", "formatted"
    elif top or as_a_file or not listed:
        text = new and (top and essences.get("", new.digest) if listed else _plain(state, each))
        written = new and (item.old_path, new.kind, executable[1], text)
        yield "", top.kind if top and new and not item.old_path else "file", item.change, written
    for name, symbol in symbols.items():
        gone = new is None or symbol.change == "deleted" or symbol.new_path
        yield (
            name,
            symbol.kind,
            symbol.change,
            None if gone or not new else essences.get(name, new.digest),
        )


def _essences(state: State, each: "Labelled") -> dict[str, str]:
    from cowtask.semantic.essences import VERSION, essences

    path, sides = each.item.path, (each.item.before, each.item.after)
    files = [side if is_file(side) else None for side in sides]
    digests = [side and side.digest for side in files]
    key = f"essences {VERSION}.{semantic.LABELS_VERSION} {digests} {path}"
    if (known := state.cache.get(key)) is None:
        with remembering_failures(state.cache):
            known = essences(path, *(side and state.store.read(side, path) for side in files))
        if known:
            state.cache.put(key, known)
    return dict(known)


def _plain(state: State, each: "Labelled") -> str | None:
    """Of text without symbols, only the ends of lines are known to be formatting."""
    new = each.item.after
    if new is None or each.labels.binary or not (is_file(new) and state.store.fits(new)):
        return new and new.digest
    text = state.store.read(new, each.item.path).removeprefix(b"\xef\xbb\xbf")
    return hashlib.sha256(text.replace(b"\r\n", b"\n").rstrip(b"\n")).hexdigest()
