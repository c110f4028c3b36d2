"""Where each line of a merged file came from."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .lines import applied, edits, line_starts, regions, split
from .nodes import Span

Origin = tuple[int | None, ...]
"""A line's index in the base, in ours and in theirs; None in a version that lacks it."""


class Piece(NamedTuple):
    """A stretch of a merge by symbol: text that was added, or else a clean merge of lines."""

    offset: int
    spans: tuple[Span | None, ...]
    """Its place in the base, in ours and in theirs."""


def of_lines(base: bytes, ours: bytes, theirs: bytes) -> dict[int, Origin]:
    """For a clean merge of lines."""
    return dict(enumerate(_merged_lines(base, ours, theirs)))


def of_pieces(
    versions: Sequence[bytes], merged: bytes, pieces: Sequence[Piece]
) -> dict[int, Origin]:
    """A line that holds several pieces goes by the first. Blank lines between pieces have none."""
    starts = [line_starts(data) for data in versions]
    merged_starts = line_starts(merged)
    found: dict[int, Origin] = {}
    for offset, spans in pieces:
        texts = [
            span and data[span[0] : span[1]] + b"\n"
            for data, span in zip(versions, spans, strict=True)
        ]
        firsts = [
            span and bisect_right(lines, span[0]) - 1
            for lines, span in zip(starts, spans, strict=True)
        ]
        base, ours, theirs = texts
        inner: Iterator[Origin]
        if base and ours and theirs:
            inner = _merged_lines(base, ours, theirs)
        else:
            inner = ((index,) * 3 for index in range((ours or theirs or b"").count(b"\n")))
        for line, origin in enumerate(inner, bisect_right(merged_starts, offset) - 1):
            pairs = zip(firsts, origin, strict=True)
            found.setdefault(
                line, tuple(None if a is None or b is None else a + b for a, b in pairs)
            )
    return found


def _merged_lines(base: bytes, ours: bytes, theirs: bytes) -> Iterator[Origin]:
    lines = split(base)
    changes = [[] if side == base else edits(base, side) for side in (ours, theirs)]
    position = left = right = 0
    for start, stop, our_edits, their_edits in regions(*changes):
        kept = start - position
        yield from ((position + n, left + n, right + n) for n in range(kept))
        left, right = left + kept, right + kept
        sizes = [len(applied(lines, side, start, stop)) for side in (our_edits, their_edits)]
        for n in range(sizes[0] if our_edits else sizes[1]):
            yield None, left + n if our_edits else None, right + n if their_edits else None
        position, left, right = stop, left + sizes[0], right + sizes[1]
    yield from ((position + n, left + n, right + n) for n in range(len(lines) - position))
