"""Which symbols have a share in which hunk."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise

from .comparison import Pair, Slot, compare, listed
from .diffs import hunk_edits
from .languages import language_of
from .lines import line_starts
from .nodes import Span
from .outlines import read_versions
from .workers import OutlineError


def hunk_symbols(path: str, before: bytes, after: bytes) -> list[list[str]]:
    """For each hunk, the listed symbols that may have a share in it. It errs towards too many."""
    groups = hunk_edits(before, after)
    if not (language := language_of(path, after, before)):
        return [[] for _ in groups]
    try:
        root = compare(language, *read_versions(language, before, after))
    except OutlineError:
        return [[] for _ in groups]
    # The bytes from each hunk's first edit to its last, in each version.
    starts, growth = (line_starts(before), line_starts(after)), 0
    firsts: tuple[list[int], ...] = ([], [])
    lasts: tuple[list[int], ...] = ([], [])
    for group in groups:
        first = group[0].start, group[0].start + growth
        growth += sum(len(edit.new) - (edit.stop - edit.start) for edit in group)
        for side, last in enumerate((group[-1].stop, group[-1].stop + growth)):
            firsts[side].append(starts[side][first[side]])
            lasts[side].append(starts[side][last])
    found: list[list[str]] = [[] for _ in groups]
    for pair in listed(root):
        ranges = [
            range(bisect_right(lasts[side], start), bisect_left(firsts[side], stop))
            for side, (start, stop) in _changed_spans(pair)
        ]
        touched = {number for numbers in ranges for number in numbers}
        if pair.reordered or pair.twin:
            # The diff may as well show what lies between its two places as moved.
            touched = set(range(min(r.start for r in ranges), max(r.stop for r in ranges)))
        for number in touched or range(len(groups)):
            found[number].append(pair.name)
    everything = [pair.name for pair in listed(root)]
    return [names or everything for names in found]


def _changed_spans(pair: Pair) -> Iterator[tuple[int, Span]]:
    """Where its own change lies, each span with its version."""
    nodes = (pair.twin or pair).old, pair.new
    if not (pair.members and pair.old and pair.new) or pair.reordered:
        yield from ((side, (node.start, node.end)) for side, node in enumerate(nodes) if node)
        return
    if pair.container:
        # Its indent, and the comment after it.
        both = pair.old, pair.new
        tails = {
            s.data[n.stop : n.end].lstrip(b",") for s, n in zip(pair.sources, both, strict=True)
        }
        for side, node in enumerate(both):
            yield side, (node.start, node.start + 1)
            yield from [(side, (node.stop, node.end))] * (len(tails) > 1)
    for previous, slot in pairwise(pair.slots):
        stay = previous.old and previous.new and slot.old and slot.new
        is_own = slot.pair is None and not (slot.old and slot.new)
        for side, item in enumerate((slot.old, slot.new)):
            if item and (is_own or (slot.old and slot.new and _lead_differs(slot, bool(stay)))):
                yield side, (item.start - len(item.gap) - len(item.indent or b""), item.start + 1)
                yield from [(side, (item.start, item.stop))] * is_own


def _lead_differs(slot: Slot, follows_the_same: bool) -> bool:
    assert slot.old and slot.new
    indented = slot.pair is None and slot.old.indent != slot.new.indent
    return indented or (follows_the_same and slot.old.gap != slot.new.gap)
