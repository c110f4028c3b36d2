"""Diffs of lines by libgit2, and a three-way merge of lines that is built on them.

The merge follows git's rule: edits that overlap or touch must be equal. pygit2's own merge needs a
repository and UTF-8, and does not say which lines of the base are in conflict.
"""

from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import accumulate
from typing import TYPE_CHECKING, Generic, Literal, TypeVar

from cowtask.lazy import NamedTuple

from .sequences import shared_ends
from .values import Merge

if TYPE_CHECKING:
    from .libgit2 import pygit2

T = TypeVar("T")
Names = tuple[str, str] | tuple[str, str, str]
"""What the markers call ours and theirs, and perhaps the base."""
Style = Literal["merge", "diff3", "zdiff3", "zealous"]
"""How markers are written, as git's `merge.conflictStyle` names it, or as git does without one."""


class Markers(NamedTuple):
    names: Names = ("", "")
    style: Style = "merge"
    size: int = 7


_PLAIN = Markers()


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
    from .libgit2 import pygit2

    flag = pygit2.enums.DiffOption.FORCE_TEXT
    if readable:
        flag |= pygit2.enums.DiffOption.INDENT_HEURISTIC
    return pygit2.Patch.create_from(before, after, flag=flag, context_lines=0)


def merge_lines(base: bytes, ours: bytes, theirs: bytes, markers: Markers = _PLAIN) -> Merge:
    if theirs in (base, ours):
        return Merge(ours)
    if ours == base:
        return Merge(theirs)
    lines = split(base)
    result: list[bytes] = []
    conflicts = []
    position = 0
    for start, stop, our_edits, their_edits in regions(edits(base, ours), edits(base, theirs)):
        result += lines[position:start]
        position = stop
        left = applied(lines, our_edits, start, stop)
        right = applied(lines, their_edits, start, stop)
        if not their_edits or left == right:
            result += left
        elif not our_edits:
            result += right
        else:
            conflicts.append(_phrase(start, stop))
            result += marked(lines[start:stop], left, right, markers, _line_end(ours))
    text = b"".join(result + lines[position:])
    return Merge(None, tuple(conflicts), text) if conflicts else Merge(text)


def mark_every_change(base: bytes, ours: bytes, theirs: bytes, markers: Markers) -> bytes:
    """For a merge that is clean by lines and yet wrong: any of its edits may be the cause."""
    lines = split(base)
    result: list[bytes] = []
    position = 0
    for start, stop, *sides in regions(edits(base, ours), edits(base, theirs)):
        left, right = (applied(lines, side, start, stop) for side in sides)
        result += lines[position:start]
        old, end = lines[start:stop], _line_end(ours)
        result += left if left == right else marked(old, left, right, markers, end)
        position = stop
    return b"".join(result + lines[position:])


def _phrase(start: int, stop: int) -> str:
    if start == stop:
        return f"both added lines after line {start}" if start else "both added lines at the top"
    if stop - start == 1:
        return f"both changed line {stop}"
    return f"both changed lines {start + 1}–{stop}"


def _line_end(data: bytes) -> bytes:
    return b"\r\n" if data[: data.find(b"\n") + 1].endswith(b"\r\n") else b"\n"


def marked(
    base: list[bytes],
    ours: list[bytes],
    theirs: list[bytes],
    markers: Markers,
    end: bytes,
) -> list[bytes]:
    """Except with diff3, lines that both sides begin with stay outside the markers.

    With zdiff3 and zealous, so do those that both end with.
    """
    names, style, size = markers
    head, tail = (0, 0) if style == "diff3" else shared_ends(ours, theirs)
    tail = tail if style in ("zdiff3", "zealous") else 0
    first, second, old, *_ = (b" " + name.encode(errors="replace") for name in (*names, "base"))
    block = [
        b"<" * size + first,
        *ours[head : len(ours) - tail],
        *([] if style in ("merge", "zealous") else [b"|" * size + old, *base]),
        b"=" * size,
        *theirs[head : len(theirs) - tail],
        b">" * size + second,
    ]
    ended = [line if line.endswith(b"\n") else line + end for line in block]
    return ours[:head] + ended + ours[len(ours) - tail :]
