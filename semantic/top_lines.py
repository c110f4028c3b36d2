"""Selectors for single lines of the top level, such as one import among several.

A line of the new version goes by its number, and one of the old version by the negative of its.
"""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Set
from itertools import chain, groupby

from cowtask import lazy

from .comparison import Pair, Slot
from .lines import line_starts
from .sequences import common

_SELECTOR = lazy.pattern(r"#L(-?)([1-9][0-9]{0,8})(?:-([1-9][0-9]{0,8}))?")
_LAST = 999_999_999
_CLOSING = (b")", b"]", b"}")
_OPENING = lazy.pattern(rb"(\w+|\S)\s*(\w+|\S)?")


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


class TopLines:
    """The top level of two versions, line against line."""

    def __init__(self, root: Pair) -> None:
        self._sources = root.sources
        self.slots = list(self._side_by_side(list(self._realigned(root.slots))))
        old, new = (line_starts(source.data) for source in root.sources)
        self.changed: dict[int, int] = {}
        """The line of each slot that holds text of the top level in only one version."""
        for number, slot in enumerate(self.slots):
            if slot.pair is None and slot.new and not slot.old:
                self.changed[number] = bisect_right(new, slot.new.start)
            elif slot.pair is None and slot.old and not slot.new:
                self.changed[number] = -bisect_right(old, slot.old.start)

    def _realigned(self, slots: list[Slot]) -> Iterator[Slot]:
        """Pairs a closing bracket only with one that ends the same statement."""
        yield slots[0]
        for stays, group in groupby(slots[1:-1], all):
            run = list(group)
            if stays:
                yield from run
                continue
            olds = [slot._replace(new=None) for slot in run if slot.old]
            news = [slot._replace(old=None) for slot in run if slot.new]
            i = j = 0
            for next_i, next_j in common(list(self._keys(olds)), list(self._keys(news))):
                yield from (*olds[i:next_i], *news[j:next_j])
                yield olds[next_i]._replace(new=news[next_j].new)
                i, j = next_i + 1, next_j + 1
            yield from (*olds[i:], *news[j:])
        yield slots[-1]

    def _keys(self, slots: list[Slot]) -> Iterator[Hashable]:
        statement = b""
        for slot in slots:
            text, opening = self._read(slot)
            statement = opening or statement
            yield object() if slot.pair else (statement, text) if text[:1] in _CLOSING else text

    def _side_by_side(self, slots: list[Slot]) -> Iterator[Slot]:
        """Puts each new statement beside the one that it replaces.

        With all that went at one place before all that came, some of each would put an import below
        the constant that uses it.
        """
        for stays, group in groupby(slots, lambda slot: bool(slot.old and slot.new)):
            run = list(group)
            if stays:
                yield from run
                continue
            old_keys, olds = self._statements(slot for slot in run if slot.old)
            new_keys, news = self._statements(slot for slot in run if slot.new)
            i = j = 0
            for next_i, next_j in (*common(old_keys, new_keys), (len(olds), len(news))):
                yield from chain(*news[j:next_j], *olds[i : next_i + 1], *news[next_j : next_j + 1])
                i, j = next_i + 1, next_j + 1

    def _statements(self, slots: Iterable[Slot]) -> tuple[list[bytes], list[list[Slot]]]:
        """The opening and the slots of each. The first is the rest of one that began earlier."""
        keys = [b""]
        statements: list[list[Slot]] = [[]]
        for slot in slots:
            if opening := self._read(slot)[1]:
                keys.append(opening)
                statements.append([])
            statements[-1].append(slot)
        return keys, statements

    def _read(self, slot: Slot) -> tuple[bytes, bytes]:
        """Its text, and its first two words if its indent shows that it begins a statement."""
        item = slot.new or slot.old
        assert item is not None
        text = self._sources[slot.new is not None].data[item.start : item.stop]
        opening = None if item.indent or text[:1] in _CLOSING else _OPENING.match(text)
        return text, opening[0] if opening else b""

    def kept(
        self, is_new: bool, excepted: Set[int], is_kept: Callable[[Slot], bool]
    ) -> Iterator[Slot]:
        """The slots of the new or the old version, but the other's for the `excepted` lines.

        `is_kept` decides about the symbols.
        """
        widest = b""
        for number, slot in enumerate(self.slots):
            if number not in self.changed:
                stays = is_kept(slot)
            else:
                stays = (is_new == bool(slot.new)) != (number in excepted)
            if slot.new and number in self.changed:
                # The blank line that parts two groups stays when the first of a group does not.
                widest = max(widest, slot.new.gap, key=len)
                slot = slot._replace(new=slot.new._replace(gap=widest))
            if stays:
                widest = b""
                yield slot
