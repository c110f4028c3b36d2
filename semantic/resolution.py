"""Resolving the conflicts of a merge in favour of one side, and keeping all else of both.

A conflict ends when the base takes their lines, since ours then win, or when ours take them too.
So the result is a new base and a new version of ours, which merge with theirs as they are.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from cowtask.lazy import NamedTuple

from .diffs import hunk_edits
from .labels import label
from .lines import Edit, Names, Region, applied, edits, regions, split
from .merges import merge
from .outlines import outline
from .selection import select
from .values import NoMatchError, SelectionError


class Resolved(NamedTuple):
    base: bytes
    ours: bytes


def resolve(
    path: str, base: bytes, ours: bytes, theirs: bytes, keep_ours: bool, only: Sequence[str] = ()
) -> Resolved:
    """Resolve all conflicts, or those in the symbols and hunks of our change that `only` names."""
    now = Resolved(base, ours)
    # A symbol that both sides define is one conflict, wherever each has put it.
    for selector in only or _created_by_both(path, base, ours, theirs):
        by_symbol = _by_symbol(path, now, theirs, keep_ours, selector)
        if by_symbol is None and only:
            touched = edits(now.base, select(path, now.base, now.ours, [selector]) or b"")
            by_symbol = _by_lines(path, now, theirs, keep_ours, touched)
        now = by_symbol or now
    if only or merge(path, *now, theirs).content is not None:
        return now
    now = _by_lines(path, now, theirs, keep_ours, None)
    if merge(path, *now, theirs).content is not None:
        return now
    # The edits are wrong only in their sum, so no part of them can be blamed.
    return Resolved(theirs, ours if keep_ours else theirs)


def _created_by_both(path: str, base: bytes, ours: bytes, theirs: bytes) -> list[str]:
    first, second = (
        {each.name for each in label(path, base, side).symbols if each.change == "created"}
        for side in (ours, theirs)
    )
    return sorted((first & second) - {""})


def _by_symbol(
    path: str, now: Resolved, theirs: bytes, keep_ours: bool, name: str
) -> Resolved | None:
    """None unless both sides have changed this symbol, each in a way that can stand alone."""
    with suppress(SelectionError):
        if not name.startswith("#"):
            with_theirs = select(path, now.base, theirs, [name]) or b""
            without_ours = select(path, now.base, now.ours, [name], invert=True) or b""
            if not keep_ours:
                return now._replace(ours=without_ours)
            return now._replace(base=with_theirs)
    return None


def _by_lines(
    path: str, now: Resolved, theirs: bytes, keep_ours: bool, within: list[Edit[bytes]] | None
) -> Resolved:
    lines = split(now.base)

    def version(changes: list[Edit[bytes]]) -> bytes:
        return b"".join(applied(lines, changes, 0, len(lines)))

    def is_chosen(region: Region[bytes]) -> bool:
        if not (region.ours and region.theirs):
            return False
        if within is not None and not any(_touch(region, edit.start, edit.stop) for edit in within):
            return False
        # Edits that only touch may merge by symbol.
        return merge(path, now.base, version(region.ours), version(region.theirs)).content is None

    in_base: list[Edit[bytes]] = []
    in_ours: list[Edit[bytes]] = []
    for region in regions(edits(now.base, now.ours), edits(now.base, theirs)):
        chosen = is_chosen(region)
        in_base += region.theirs if chosen else []
        in_ours += region.theirs if chosen and not keep_ours else region.ours
    return Resolved(version(in_base), version(in_ours))


def _touch(region: Region[bytes], start: int, stop: int) -> bool:
    return start <= region.stop and region.start <= stop


class _Block(NamedTuple):
    """The lines between one set of markers, which take up `start` to `stop` of the file."""

    start: int
    stop: int
    base: bytes
    ours: bytes
    theirs: bytes


def marked_versions(data: bytes, names: Names) -> tuple[bytes, bytes, bytes]:
    """Base, ours and theirs, of a file with markers. The base is whole only with diff3."""
    blocks = list(_blocks(data, names))
    return (
        _replaced(data, blocks, lambda block: block.base),
        _replaced(data, blocks, lambda block: block.ours),
        _replaced(data, blocks, lambda block: block.theirs),
    )


def resolve_markers(
    path: str, base: bytes, data: bytes, names: Names, keep_ours: bool, only: Sequence[str] = ()
) -> bytes:
    """Replace markers with one side. Hunks are those from `base` to the file with its markers."""
    blocks = list(_blocks(data, names))
    if only:
        chosen = {block for each in only for block in _named(path, base, data, blocks, each)}
        blocks = sorted(chosen)
    return _replaced(data, blocks, lambda block: block.ours if keep_ours else block.theirs)


def _blocks(data: bytes, names: Names) -> Iterator[_Block]:
    first, second = (re.escape(name.encode()) for name in names[:2])
    pattern = (
        rb"(?ms)^<{7} %b\r?\n(.*?)(?:^\|{7} base\r?\n(.*?))?^={7}\r?\n(.*?)^>{7} %b(?:\r?\n|\Z)"
    )
    for found in re.finditer(pattern % (first, second), data):
        yield _Block(*found.span(), found[2] or b"", found[1], found[3])


def _replaced(data: bytes, blocks: Sequence[_Block], side: Callable[[_Block], bytes]) -> bytes:
    for block in reversed(blocks):
        data = data[: block.start] + side(block) + data[block.stop :]
    return data


def _named(path: str, base: bytes, data: bytes, blocks: list[_Block], name: str) -> list[_Block]:
    if name.startswith("#"):
        found = _in_hunk(base, data, blocks, name)
    else:
        found = _in_symbol(path, data, blocks, name, lambda block: block.ours)
        found += _in_symbol(path, data, blocks, name, lambda block: block.theirs)
    if not found:
        raise NoMatchError(f"{path} has no conflict markers in {name or 'its top level'}")
    return found


def _in_hunk(base: bytes, data: bytes, blocks: list[_Block], name: str) -> list[_Block]:
    growth, added = 0, set[int]()
    for number, group in enumerate(hunk_edits(base, data), 1):
        for edit in group:
            if name == f"#{number}":
                added.update(range(edit.start + growth, edit.start + growth + len(edit.new)))
            growth += len(edit.new) - (edit.stop - edit.start)
    return [block for block in blocks if data.count(b"\n", 0, block.start) in added]


def _in_symbol(
    path: str, data: bytes, blocks: list[_Block], name: str, side: Callable[[_Block], bytes]
) -> list[_Block]:
    """A file with markers does not parse, so symbols are looked for in one side's version."""
    symbols = outline(path, _replaced(data, blocks, side)).symbols
    ending = f".{name}".replace(" › ", ".")
    named = [each for each in symbols if f".{each.name}".replace(" › ", ".").endswith(ending)]
    found = []
    for number, block in enumerate(blocks):
        first = _replaced(data[: block.start], blocks[:number], side).count(b"\n") + 1
        last = first + max(side(block).count(b"\n") - 1, 0)
        inside = [each for each in symbols if each.first_line <= last and first <= each.last_line]
        if any(each in named for each in inside) if name else not inside:
            found.append(block)
    return found
