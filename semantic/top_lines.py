"""Selectors for single lines of the top level, such as one import among several.

A line of the new version goes by its number, and one of the old version by the negative of its.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain, groupby

from .comparison import Pair
from .lines import line_starts
from .sequences import common

_SELECTOR = re.compile(r"#L(-?)([1-9][0-9]{0,8})(?:-([1-9][0-9]{0,8}))?")
_LAST = 999_999_999
_OPENING = re.compile(rb"(\w+|\S)\s*(\w+|\S)?")


def line_range(selector: str) -> range | None:
    """The lines that "#L3", "#L3-5" or "#L-3-5" name. None for any other selector."""
    if not (match := _SELECTOR.fullmatch(selector)):
        return None
    first, last = sorted((int(match[2]), int(match[3] or match[2])))
    return range(-last, 1 - first) if match[1] else range(first, last + 1)


def all_but(selectors: Iterable[str]) -> list[str]:
    """Selectors for the lines of the new version that these do not name."""
    ranges = (lines for lines in map(line_range, selectors) if lines and lines.start > 0)
    rest, first = [], 1
    for lines in sorted(ranges, key=lambda lines: lines.start):
        if lines.start > first:
            rest.append(f"#L{first}-{lines.start - 1}")
        first = max(first, lines.stop)
    return [*rest, f"#L{first}-{_LAST}"]


def changed_lines(root: Pair) -> dict[int, int]:
    """The line of each slot that holds text of the top level in only one version."""
    old, new = (line_starts(source.data) for source in root.sources)
    lines = {}
    for number, slot in enumerate(root.slots):
        if slot.pair is None and slot.new and not slot.old:
            lines[number] = bisect_right(new, slot.new.start)
        elif slot.pair is None and slot.old and not slot.new:
            lines[number] = -bisect_right(old, slot.old.start)
    return lines


def side_by_side(root: Pair) -> Iterator[int]:
    """The slots in an order in which each new statement stands beside the one that it replaces.

    A comparison lists all that went at one place before all that came. Some of each, in that order,
    would put an import below the constant that uses it.
    """
    slots = root.slots
    for stays, run in groupby(range(len(slots)), lambda n: bool(slots[n].old and slots[n].new)):
        if stays:
            yield from run
            continue
        numbers = list(run)
        (old_keys, olds), (new_keys, news) = (_statements(root, numbers, side) for side in (0, 1))
        i = j = 0
        for next_i, next_j in (*common(old_keys, new_keys), (len(olds), len(news))):
            yield from chain(*news[j:next_j], *olds[i : next_i + 1], *news[next_j : next_j + 1])
            i, j = next_i + 1, next_j + 1


def _statements(root: Pair, numbers: list[int], side: int) -> tuple[list[bytes], list[list[int]]]:
    """The first two words and the slots of each, as far as the indents show.

    The first is the rest of a statement that began before these slots.
    """
    data, keys = root.sources[side].data, [b""]
    statements: list[list[int]] = [[]]
    for number in numbers:
        slot = root.slots[number]
        if item := slot.new if side else slot.old:
            opening = _OPENING.match(data, item.start, item.stop)
            if opening and not item.indent and opening[1] not in (b")", b"]", b"}"):
                keys.append(opening[0])
                statements.append([])
            statements[-1].append(number)
    return keys, statements
