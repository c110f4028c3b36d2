"""Which children a merged node has, and in what order."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from heapq import merge
from itertools import pairwise
from typing import NamedTuple

from ..lines import Region, regions
from .alignment import ALIKE, Alignment
from .tree import END, Entry, Node, RefusedError, likeness

_OPENERS = frozenset("([{|")
_CLOSERS = frozenset({*")]}", END})
_POSITIONAL = re.compile(r".*(argument|parameter|tuple|expression_list|token_tree).*")
_COLLATIONS: tuple[Callable[[bytes], object], ...] = (
    lambda text: text,
    bytes.lower,
    bytes.swapcase,
    lambda text: (not text.isupper(), not text[:1].isupper(), text.lower()),
    lambda text: (text != b"self", text[:1].isupper(), text.isupper(), text),
)


class Row(NamedTuple):
    """One child in each version that has it."""

    base: Entry | None
    ours: Entry | None
    theirs: Entry | None

    @property
    def entry(self) -> Entry:
        """As the side that changed its key has it."""
        present = [each for each in self[1:] if each]
        return next((e for e in present if not self.base or e.key != self.base.key), present[0])


class Siblings:
    """Raises `RefusedError` where the order would be a guess."""

    def __init__(self, nodes: Sequence[Node], has_left: Callable[[Node, int], bool]) -> None:
        """`has_left` tells whether side 1 or 2 has a node of the base in another container."""
        self._kind, self._has_left = nodes[1].kind, has_left
        first, inner, last = zip(*(_unbracketed(node.entries) for node in nodes), strict=True)
        self._versions: tuple[list[Entry], ...] = inner
        self._old = inner[0]
        self._sides = Alignment(self._old, inner[1]), Alignment(self._old, inner[2])
        self.was_sorted = False
        self.orphans: list[tuple[Entry, Entry, int]] = []
        """An entry of the base, one side's edit of it, and the side that has it here no more."""
        self._check_positions()
        self._check_repeats()
        rows: list[Row] = []
        at = 0
        for region in regions(*(side.edits for side in self._sides)):
            rows += map(self._row, range(at, region.start))
            rows += self._resolve(region)
            at = region.stop
        rows += map(self._row, range(at, len(self._old)))
        self.rows = [*_bracket(Row(*first)), *self._once_each(rows), *_bracket(Row(*last))]

    def _row(self, index: int) -> Row:
        ours, theirs = (s.new[s.links[index]] if index in s.links else None for s in self._sides)
        return Row(self._old[index], ours, theirs)

    def _resolve(self, region: Region[int]) -> list[Row]:
        ours, theirs = (list(self._put_in(region, side)) for side in (1, 2))
        is_same = [r.entry.shape for r in ours] == [r.entry.shape for r in theirs]
        is_same &= [edit[:2] for edit in region.ours] == [edit[:2] for edit in region.theirs]
        for index in range(region.start, region.stop):
            self._check_removal(index, is_same and bool(ours))
        if not (region.ours and region.theirs):
            return ours + theirs
        if is_same:
            return [Row(a.base, a.ours, b.theirs) for a, b in zip(ours, theirs, strict=True)]
        if _are_free(ours) and _are_free(theirs):
            self._check_replacements(region, ours, theirs)
            return self._interleaved(region, ours, theirs)
        self._check_order(region)
        is_first = [next((e[:2] for e in edits if e.new), (0, 0)) for edits in region[2:]]
        return ours + theirs if is_first[0] < is_first[1] else theirs + ours

    def _put_in(self, region: Region[int], side: int) -> Iterator[Row]:
        alignment = self._sides[side - 1]
        for edit in region.ours if side == 1 else region.theirs:
            for index in edit.new:
                entry = alignment.new[index]
                if index not in alignment.back:
                    yield Row(None, entry, None) if side == 1 else Row(None, None, entry)
                elif all(row := self._row(alignment.back[index])):
                    yield row
                elif not entry.is_free:
                    raise RefusedError("moved and deleted")

    def _check_removal(self, index: int, is_replaced_alike: bool) -> None:
        old, row = self._old[index], self._row(index)
        if row.ours and row.theirs:
            return
        if kept := row.ours or row.theirs:
            if kept.shape != old.shape:
                self.orphans.append((old, kept, 2 if row.ours else 1))
        elif not is_replaced_alike and any(self._has_left(old.node, side) for side in (1, 2)):
            raise RefusedError("moved away, and deleted or moved elsewhere")

    def _check_replacements(self, region: Region[int], ours: list[Row], theirs: list[Row]) -> None:
        """What both removed may have been renamed by one, or by each in its own way."""
        mine, other = ({row.entry.shape for row in rows} for rows in (ours, theirs))
        own = [row.entry for row in ours + theirs if row.entry.shape not in mine & other]
        for index in range(region.start, region.stop):
            old = self._old[index]
            if not any(index in side.links for side in self._sides):
                if mine - other and other - mine:
                    raise RefusedError("replaced in two ways")
                if any(not old.is_free or likeness(old.node, e.node) >= ALIKE for e in own):
                    raise RefusedError("replaced and deleted")
            elif (
                not old.is_free
                and not old.node.is_comment
                and (mine - other and other - mine)
                and not self._is_deleted(index)
            ):
                raise RefusedError("added beside what moved")

    def _is_deleted(self, index: int) -> bool:
        """Whether no side has only moved it."""
        return not any(
            index in side.removed
            and (index in side.links or self._has_left(side.old[index].node, n))
            for n, side in enumerate(self._sides, 1)
        )

    def _check_order(self, region: Region[int]) -> None:
        """Edits that touch may merge if each has a place of its own."""
        for ours in region.ours:
            for theirs in region.theirs:
                if not (ours.new or theirs.new):
                    continue
                if ours.start < theirs.stop and theirs.start < ours.stop:
                    raise RefusedError("overlap")
                if ours.new and theirs.new:
                    is_swap = all(len(e.new) == e.stop - e.start for e in (ours, theirs))
                    if not is_swap or len(region.ours) + len(region.theirs) > 2:
                        raise RefusedError("both added where order matters")
                    continue
                gone = theirs if ours.new else ours
                if not all(map(self._is_deleted, range(gone.start, gone.stop))):
                    raise RefusedError("added beside what moved")

    def _check_positions(self) -> None:
        """An argument goes by its number, which a new one before it would change."""
        added = [
            [
                (edit.start, entry.shape)
                for edit in side.edits
                for entry in map(side.new.__getitem__, edit.new)
                if entry.is_element and not (entry.is_free or entry.node.is_comment)
            ]
            for side in self._sides
        ]
        ours, theirs = set(added[0]) - set(added[1]), set(added[1]) - set(added[0])
        if {shape for _, shape in ours} & {shape for _, shape in theirs}:
            raise RefusedError("the same addition at two places")
        if ours and theirs and _POSITIONAL.fullmatch(self._kind):
            raise RefusedError("both added arguments")

    def _check_repeats(self) -> None:
        """Of equal entries, there is no telling which came or went."""
        if len({tuple(entry.shape for entry in entries) for entries in self._versions}) < 3:
            return
        before = Counter(entry.node.shape for entry in self._old if entry.is_element)
        for side, other in (self._sides, self._sides[::-1]):
            after = Counter(entry.node.shape for entry in side.new)
            for index, entry in enumerate(self._old):
                shape = entry.node.shape
                if before[shape] and after[shape] not in (0, before[shape]):
                    there = other.links.get(index)
                    is_edited = there is not None and other.new[there].shape != entry.shape
                    if is_edited or (there is None and index in side.links):
                        raise RefusedError("one of several equal entries")

    def _interleaved(self, region: Region[int], ours: list[Row], theirs: list[Row]) -> list[Row]:
        if not (ours and theirs):
            return ours + theirs
        keys = [row.entry.key for row in ours + theirs]
        if any(key and key.rank is not None for key in keys):
            return list(merge(ours, theirs, key=_rank))
        if all(key and key.sorts for key in keys) and (collate := self._collation(ours, theirs)):
            self.was_sorted = True
            return list(merge(ours, theirs, key=lambda row: collate(row.entry)))  # type: ignore[arg-type,return-value]
        places = [
            (next(edit[:2] for edit in edits if edit.new), _comes_late(rows[0].entry))
            for edits, rows in zip(region[2:], (ours, theirs), strict=True)
        ]
        return ours + theirs if places[0] <= places[1] else theirs + ours

    def _collation(self, ours: list[Row], theirs: list[Row]) -> Callable[[Entry], object] | None:
        """An order that both sides have kept among the neighbours of what they added."""
        groups = [
            _group(self._versions[side], [entry for row in rows if (entry := row[side])])
            for side, rows in ((1, ours), (2, theirs))
        ]
        if max(map(len, groups)) < 2:
            return None
        for spell in (_key_name, _spelling, _module_path):
            for collation in _COLLATIONS:
                orders = ([collation(spell(entry)) for entry in group] for group in groups)
                if all(a <= b for order in orders for a, b in pairwise(order)):  # type: ignore[operator]
                    return lambda entry: collation(spell(entry))
        return None

    def _once_each(self, rows: list[Row]) -> list[Row]:
        """Joins what both sides added, or moved, under one key."""
        result: list[Row] = []
        seen: dict[object, int] = {}
        for row in rows:
            key = row.entry.key
            mark = row.base or (key.name if key and key.is_free else None)
            at = seen.setdefault(mark, len(result)) if mark else len(result)
            first = result[at] if at < len(result) else None
            if first and (
                row.base
                or (first.ours and row.theirs and not (first.theirs or row.ours))
                or (first.theirs and row.ours and not (first.ours or row.theirs))
            ):
                if not all(r.entry.is_free or r.entry.node.is_comment for r in result[at:]):
                    raise RefusedError("put at two places")
                result[at] = Row(row.base, first.ours or row.ours, first.theirs or row.theirs)
            else:
                result.append(row)
        ours, theirs, merged = (
            Counter(entry.key.name for entry in entries if entry.key and entry.key.is_sole)
            for entries in (*self._versions[1:], [row.entry for row in result])
        )
        if any(count > max(1, ours[name], theirs[name]) for name, count in merged.items()):
            raise RefusedError("one key twice")
        return result


def _unbracketed(entries: list[Entry]) -> tuple[Entry | None, list[Entry], Entry | None]:
    """A formatter may put brackets around a list, and these stay outermost."""
    first = entries[0] if entries and entries[0].node.kind in _OPENERS else None
    last = entries[-1] if entries and entries[-1].node.kind in _CLOSERS else None
    return first, entries[bool(first) : len(entries) - bool(last)], last


def _bracket(row: Row) -> list[Row]:
    if row.base and not (row.ours and row.theirs):
        if any(entry and entry.shape != row.base.shape for entry in row[1:]):
            raise RefusedError("a bracket changed and removed")
        return []
    return [row] if row.ours or row.theirs else []


def _are_free(rows: list[Row]) -> bool:
    """A comment that stands alone may go along with free entries, but is not free itself."""
    code = [row.entry for row in rows if not row.entry.node.is_comment]
    return bool(code) == bool(rows) and all(entry.is_free for entry in code)


def _rank(row: Row) -> int:
    key = row.entry.key
    return -1 if key is None or key.rank is None else key.rank


def _comes_late(entry: Entry) -> tuple[bool, bool]:
    """Imports go before definitions, and the keys of a document before its tables."""
    return bool(entry.key and entry.key.is_sole), entry.node.kind == "table"


def _group(entries: list[Entry], added: list[Entry]) -> list[Entry]:
    """The entries and their neighbours that sort, up to an empty line."""
    start, stop = entries.index(added[0]), entries.index(added[-1]) + 1

    def joins(index: int) -> bool:
        pair = entries[index - 1 : index + 1]
        is_apart = pair[1].gap.breaks.count(b"\n") > 1
        return not is_apart and all(e.key and e.key.is_free and e.key.sorts for e in pair)

    while start and joins(start):
        start -= 1
    while stop < len(entries) and joins(stop):
        stop += 1
    return entries[start:stop]


def _key_name(entry: Entry) -> bytes:
    name = entry.key.name.removesuffix(b";") if entry.key else b""
    # Python's plain imports come before those with `from`.
    return b" " + name if entry.node.kind == "import_statement" else name


def _spelling(entry: Entry) -> bytes:
    return entry.node.spelling().removesuffix(b";")


def _module_path(entry: Entry) -> bytes:
    """Go sorts imports by their paths, whatever their aliases, and C# puts `System` first."""
    if entry.node.kind == "import_spec":
        return _spelling(entry).split(b'"', 1)[-1]
    return _spelling(entry).replace(b"usingSystem", b"using ")
