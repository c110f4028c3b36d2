"""Line diffs, by libgit2."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import accumulate
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from .sequences import shared_ends

if TYPE_CHECKING:
    import pygit2

T = TypeVar("T")


class Edit(NamedTuple, Generic[T]):
    """The elements of the base from `start` up to `stop` give way to `new`."""

    start: int
    stop: int
    new: Sequence[T]


def split(data: bytes) -> list[bytes]:
    """Lines with their ends. As in git, only a line feed ends one."""
    return BytesIO(data).readlines()


def line_starts(data: bytes) -> list[int]:
    return list(accumulate(map(len, split(data)), initial=0))


def count_changes(before: bytes, after: bytes) -> tuple[int, int]:
    """Lines added and removed."""
    if not before or not after:
        return _count(after), _count(before)
    old, new = split(before), split(after)
    head, tail = shared_ends(old, new)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if set(old).isdisjoint(new):  # Only one diff is possible, so libgit2 need not load.
        return len(new), len(old)
    _, added, removed = _patch(before, after, readable=True).line_stats
    return added, removed


def edits(before: bytes, after: bytes, *, readable: bool = False) -> list[Edit[bytes]]:
    """Like git, slide edits to the edges of blocks only for people to read, never to merge."""
    new = split(after)
    found = []
    for hunk in _patch(before, after, readable=readable).hunks:
        # An empty range is numbered by the line before it.
        start = hunk.old_start - bool(hunk.old_lines)
        first = hunk.new_start - bool(hunk.new_lines)
        found.append(Edit(start, start + hunk.old_lines, new[first : first + hunk.new_lines]))
    return found


def applied(base: Sequence[T], changes: Sequence[Edit[T]], start: int, stop: int) -> list[T]:
    """`base[start:stop]` after the edits, which lie within it."""
    result: list[T] = []
    for edit in changes:
        result += base[start : edit.start]
        result += edit.new
        start = edit.stop
    result += base[start:stop]
    return result


class Region(NamedTuple, Generic[T]):
    """A stretch of the base, and each side's edits in it."""

    start: int
    stop: int
    ours: list[Edit[T]]
    theirs: list[Edit[T]]


def regions(ours: Sequence[Edit[T]], theirs: Sequence[Edit[T]]) -> Iterator[Region[T]]:
    """Groups the edits that overlap or touch."""
    both = [(edit, True) for edit in ours] + [(edit, False) for edit in theirs]
    region: Region[T] | None = None
    for edit, is_ours in sorted(both, key=lambda entry: entry[0].start):
        if region and edit.start > region.stop:
            yield region
            region = None
        region = region or Region(edit.start, edit.stop, [], [])
        region = region._replace(stop=max(region.stop, edit.stop))
        (region.ours if is_ours else region.theirs).append(edit)
    if region:
        yield region


def _count(data: bytes) -> int:
    return data.count(b"\n") + (data[-1:] not in (b"", b"\n"))


def _patch(before: bytes, after: bytes, *, readable: bool) -> "pygit2.Patch":
    from pygit2 import Patch
    from pygit2.enums import DiffOption

    flag = DiffOption.FORCE_TEXT
    if readable:
        flag |= DiffOption.INDENT_HEURISTIC
    return Patch.create_from(before, after, flag=flag, context_lines=0)
