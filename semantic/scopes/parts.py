"""Divides a file's change into the parts that can be taken alone: symbols and statements."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..comparison import Pair, listed
from ..lines import line_starts
from ..nodes import Span
from ..references.facts import IMPORT, UNCHANGED, WILDCARD, Definition, last_word
from .reader import Declared, Reader, span_at

_COMMENTS = (b"#", b"//", b"/*")

Key = tuple[int, int]
"""A version, 0 for the old and 1 for the new, and the index of a statement in it."""


class Parts:
    """Offsets are those of the files. A reader's are less by its `shift`, the length of a BOM."""

    def __init__(self, root: Pair, readers: Sequence[Reader | None], shifts: Sequence[int]) -> None:
        self.parts: list[tuple[str, tuple[str, ...]]] = []
        self.ties: list[tuple[int, int]] = []
        self._root, self._readers, self._shifts = root, readers, shifts
        self._lines = [line_starts(source.data) for source in root.sources]
        self._regions: tuple[list[tuple[int, int, int]], ...] = ([], [])
        for pair in listed(root):
            if pair is root:
                self._add_statements()
            else:
                self._add_symbol(pair, pair.name)
        for regions in self._regions:
            regions.sort()

    def regions(self, side: int) -> list[Span]:
        """The changed stretches of a reader's text."""
        shift = self._shifts[side]
        return [(start - shift, stop - shift) for start, stop, _ in self._regions[side]]

    def at(self, side: int, offset: int) -> int:
        """The part at an offset of a reader's text."""
        regions, offset = self._regions[side], offset + self._shifts[side]
        index = bisect_right(regions, (offset + 1,)) - 1
        return regions[index][2] if index >= 0 and offset < regions[index][1] else UNCHANGED

    def line(self, side: int, offset: int) -> int:
        return bisect_right(self._lines[side], offset + self._shifts[side])

    def _add_symbol(self, pair: Pair, symbol: str) -> None:
        """A new container is listed as one symbol, but its members can be taken alone."""
        old = pair.twin.old if pair.twin else pair.old
        for side, node in enumerate((old, pair.new)):
            if node:
                holes = node.members if pair.new and not pair.twin else ()
                self._add_region(side, node.start, node.end, ((m.start, m.end) for m in holes))
        self.parts.append((symbol, (pair.name,)))
        for member in () if old else pair.members:
            self._add_symbol(member, symbol)

    def _add_region(self, side: int, start: int, stop: int, holes: Iterable[Span]) -> None:
        for first, last in (*holes, (stop, stop)):
            if start < min(first, stop):
                self._regions[side].append((start, min(first, stop), len(self.parts)))
            start = max(start, last)

    def _add_statements(self) -> None:
        spans = [self._statements(side) for side in (0, 1)]
        declared: dict[Key, list[Declared]] = defaultdict(list)
        members = [
            [(node.start, node.end) for node in source.parsed.root.members]
            for source in self._root.sources
        ]
        for side, reader in enumerate(self._readers):
            for each in reader.declared if reader else ():
                offset = each.at.start_byte + self._shifts[side]
                index = span_at(spans[side], offset)
                if index is not None and span_at(members[side], offset) is None:
                    declared[side, index].append(each)
        changed, groups = self._changed_statements(spans, declared)
        for group in groups:
            lines = [
                {n for key in group if key[0] == side for n in changed[key]} for side in (0, 1)
            ]
            entries = self._entries(group, declared, lines)
            for side, line in entries:
                lines[side].remove(line)
            frame = len(self.parts) + len(entries)
            holes: tuple[list[Span], ...] = ([], [])
            for side, line in entries:
                holes[side].append(span := (self._lines[side][line - 1], self._lines[side][line]))
                self._add_region(side, *span, ())
                if any(lines):
                    self.ties.append((len(self.parts), frame))
                self.parts.append(("", tuple(_selectors(side, {line}))))
            if any(lines):
                for side, index in group:
                    start, stop = spans[side][index]
                    first = max(bisect_right(members[side], (start,)) - 1, 0)
                    near = members[side][first : bisect_right(members[side], (stop,))] + holes[side]
                    within = (hole for hole in near if hole[1] > start and hole[0] < stop)
                    self._add_region(side, start, stop, sorted(within))
                self.parts.append(("", (*_selectors(1, lines[1]), *_selectors(0, lines[0]))))

    def _statements(self, side: int) -> list[Span]:
        """Those on one line are one, and a Rust attribute belongs to what follows it."""
        reader, shift = self._readers[side], self._shifts[side]
        spans: list[Span] = []
        is_open = False
        for node in reader.statements() if reader else ():
            start, stop = node.start_byte + shift, node.end_byte + shift
            data = self._root.sources[side].data
            if spans and (is_open or data.find(b"\n", spans[-1][1] - 1, start) < 0):
                start = spans.pop()[0]
            spans.append((start, stop))
            is_open = node.type == "attribute_item"
        return spans

    def _changed_statements(
        self, spans: list[list[Span]], declared: dict[Key, list[Declared]]
    ) -> tuple[dict[Key, set[int]], list[list[Key]]]:
        """The changed lines of each statement, and which old and new statements go together.

        They do if they share a line or define the same name. Those that define nothing do if they
        stand in one run of changed lines. A comment goes with the statement directly below it.
        """
        changed: dict[Key, set[int]] = defaultdict(set)
        links: dict[object, list[Key]] = defaultdict(list)
        run = 0
        for number, slot in enumerate(self._root.slots):
            is_kept = bool(slot.old and slot.new)
            run += is_kept
            for side, item in enumerate(slot[:2] if slot.pair is None else ()):
                assert not isinstance(item, Pair)
                if item is None or item.start == item.stop:
                    continue
                if (index := span_at(spans[side], item.start)) is None:
                    continue
                if is_kept:
                    links["line", number].append((side, index))
                    continue
                changed[side, index].add(bisect_right(self._lines[side], item.start))
                is_comment = self._root.sources[side].data.startswith(_COMMENTS, item.start)
                if (side, index) not in declared and not is_comment:
                    links["run", run].append((side, index))
        for key in list(changed):
            for each in declared.get(key, ()):
                links["name", _identity(each.definition)].append(key)
            side, index = key
            below = changed.get((side, index + 1))
            is_comment = self._root.sources[side].data.startswith(_COMMENTS, spans[side][index][0])
            if is_comment and below and min(below) == max(changed[key]) + 1:
                links["comment", key] += key, (side, index + 1)
        groups = {key: [key] for key in changed}
        for keys in links.values():
            for key in keys[1:]:
                first, other = (groups.setdefault(k, [k]) for k in (keys[0], key))
                if first is not other:
                    first += other
                    groups.update(dict.fromkeys(other, first))
        return changed, list({id(groups[key]): groups[key] for key in sorted(changed)}.values())

    def _entries(
        self, group: list[Key], declared: dict[Key, list[Declared]], lines: list[set[int]]
    ) -> list[tuple[int, int]]:
        """The lines of an import list that only bring or drop a name, each with its version."""
        found = [(key[0], each) for key in group for each in declared.get(key, ())]
        names = [{_identity(d.definition) for at, d in found if at == side} for side in (0, 1)]
        entries = []
        for side, (definition, _, node) in found:
            line = self.line(side, node.start_byte)
            if definition.kind == IMPORT and _identity(definition) not in names[1 - side]:
                reader, starts = self._readers[side], self._lines[side]
                assert reader is not None
                text = self._root.sources[side].data[starts[line - 1] : starts[line]]
                entry = reader.source[node.start_byte : node.end_byte]
                rest = text.strip().removeprefix(entry).removeprefix(b",").strip()
                is_listed = not node.type.endswith(("declaration", "directive", "item"))
                if is_listed and line in lines[side] and rest[:1] in (b"", b"#", b"/"):
                    entries.append((side, line))
        # A line can stay behind only in a list that stays as it is.
        if len(entries) < len(lines[0]) + len(lines[1]):
            return [entry for entry in entries if entry[0]]
        return entries


def _identity(definition: Definition) -> tuple[str, str]:
    """All wildcards have one name, so they go by what they stand for."""
    is_wildcard = last_word(definition.name) == WILDCARD
    return definition.name, definition.target if is_wildcard else ""


def _selectors(side: int, lines: set[int]) -> Iterator[str]:
    for first in sorted(line for line in lines if line - 1 not in lines):
        last = first
        while last + 1 in lines:
            last += 1
        yield f"#L{'' if side else '-'}{first}" + (f"-{last}" if last > first else "")
