"""Which changed symbol each line belongs to."""

from bisect import bisect_right

from ..lines import line_starts
from .pairs import Pair, listed


def owners_of(root: Pair, side: int) -> list[str | None]:
    """For each line of one version, the innermost listed symbol on it, if there is one."""
    starts = line_starts(root.sources[side].data)
    owners: list[str | None] = [None] * (len(starts) - 1)
    for pair in listed(root):
        if node := pair.new if side else (pair.twin or pair).old:
            first, last = bisect_right(starts, node.start) - 1, bisect_right(starts, node.end - 1)
            owners[first:last] = [pair.name] * (last - first)
    return owners
