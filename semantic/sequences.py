"""Aligns two sequences of symbols or lines, in n log n time.

Workers use this in place of libgit2, which takes longer to import than a commit takes to label.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise, takewhile
from operator import eq
from typing import Any

Link = tuple[int, int]
Difference = tuple[int, int, int, int]

# The ways in which people and formatters sort names.
COLLATIONS: tuple[Callable[[bytes], Any], ...] = (
    lambda text: text,
    bytes.lower,
    bytes.swapcase,
    lambda text: (not text.isupper(), not text[:1].isupper(), text.lower()),
    lambda text: (text != b"self", text[:1].isupper(), text.isupper(), text),
)


def in_order(links: Sequence[Link]) -> list[Link]:
    """The most links that do not cross. They come sorted by their first index."""
    targets = [target for _, target in links]
    if targets == sorted(set(targets)):
        return list(links)
    ends: list[int] = []
    last: list[int] = []
    previous: list[int] = []
    for position, target in enumerate(targets):
        length = bisect_left(ends, target)
        previous.append(last[length - 1] if length else -1)
        ends[length : length + 1] = [target]
        last[length : length + 1] = [position]
    chain = []
    position = last[-1] if last else -1
    while position >= 0:
        chain.append(links[position])
        position = previous[position]
    return chain[::-1]


def common(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Link]:
    """Links equal elements in order: those at both ends, then around those that are unique."""
    links: list[Link] = []
    pending = [(0, len(old), 0, len(new))]
    while pending:
        i, old_stop, j, new_stop = pending.pop()
        while i < old_stop and j < new_stop and old[i] == new[j]:
            links.append((i, j))
            i, j = i + 1, j + 1
        while i < old_stop and j < new_stop and old[old_stop - 1] == new[new_stop - 1]:
            old_stop, new_stop = old_stop - 1, new_stop - 1
            links.append((old_stop, new_stop))
        if i == old_stop or j == new_stop:
            continue
        here, there = _unique(old, i, old_stop), _unique(new, j, new_stop)
        anchors = in_order([(index, there[key]) for key, index in here.items() if key in there])
        if anchors:
            links += anchors
            for next_i, next_j in [*anchors, (old_stop, new_stop)]:
                pending.append((i, next_i, j, next_j))
                i, j = next_i + 1, next_j + 1
    return sorted(links)


def shared_ends(old: Sequence[Hashable], new: Sequence[Hashable]) -> tuple[int, int]:
    """How many elements both begin with, and how many of the rest both end with."""
    head = sum(takewhile(bool, map(eq, old, new)))
    return head, sum(takewhile(bool, map(eq, reversed(old[head:]), reversed(new[head:]))))


def differences(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[Difference]:
    """Each stretch that `common` leaves out: its start and stop in `old`, then in `new`."""
    head, tail = shared_ends(old, new)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    for (i, j), (next_i, next_j) in pairwise([(-1, -1), *common(old, new), (len(old), len(new))]):
        if next_i - i > 1 or next_j - j > 1:
            yield head + i + 1, head + next_i, head + j + 1, head + next_j


def _unique(elements: Sequence[Hashable], start: int, stop: int) -> dict[Hashable, int]:
    counts = Counter(elements[start:stop])
    return {elements[index]: index for index in range(start, stop) if counts[elements[index]] == 1}
