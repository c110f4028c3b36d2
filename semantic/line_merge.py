"""A three-way merge of lines, by git's rule: edits that overlap or touch must be equal.

It is built on libgit2's diffs. pygit2's own merge needs a repository and UTF-8, and does not
say which lines of the base are in conflict.
"""

from .lines import applied, edits, regions, split
from .sequences import shared_ends
from .values import Merge

Names = tuple[str, str]


def merge_lines(base: bytes, ours: bytes, theirs: bytes, names: Names = ("", "")) -> Merge:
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
            result += _marked(left, right, names, _line_end(ours))
    text = b"".join(result + lines[position:])
    return Merge(None, tuple(conflicts), text) if conflicts else Merge(text)


def mark_every_change(base: bytes, ours: bytes, theirs: bytes, names: Names) -> bytes:
    """For a merge that is clean by lines and yet wrong: any of its edits may be the cause."""
    lines = split(base)
    result: list[bytes] = []
    position = 0
    for start, stop, *sides in regions(edits(base, ours), edits(base, theirs)):
        left, right = (applied(lines, side, start, stop) for side in sides)
        result += lines[position:start]
        result += left if left == right else _marked(left, right, names, _line_end(ours))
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


def _marked(ours: list[bytes], theirs: list[bytes], names: Names, end: bytes) -> list[bytes]:
    """Lines that both sides begin with stay outside the markers."""
    shared, _ = shared_ends(ours, theirs)
    first, second = (name.encode(errors="replace") for name in names)
    block = [
        b"<<<<<<< " + first,
        *ours[shared:],
        b"=======",
        *theirs[shared:],
        b">>>>>>> " + second,
    ]
    return ours[:shared] + [line if line.endswith(b"\n") else line + end for line in block]
