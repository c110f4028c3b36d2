"""Merges two comparisons with one base, container by container.

Edits to neighbouring lines conflict because their order or meaning may depend on each other.
Members, imports and one-line definitions do not, so edits that hold only those are interleaved.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from cowtask.lazy import NamedTuple

from .comparison import Pair
from .comparison.items import OPEN_ENDED, Item, Piece, Strand, comes_early, weave_traced
from .lines import Edit, Region, merge_lines, regions
from .nodes import Node, Source, Span
from .sequences import common

_SORTED = frozenset({"dependency", "key"})


class ConflictError(Exception):
    """Its arguments, if any, say more than the numbers of the conflicting lines."""


class _Added(NamedTuple):
    """An item that one side put in."""

    item: Item
    pair: Pair | None
    source: Source
    side: int
    """1 for ours and 2 for theirs, as in a strand."""

    @property
    def text(self) -> bytes:
        return self.source.data[self.item.start : self.item.stop]

    @property
    def content(self) -> tuple[bytes, ...]:
        return self.item.indent or b"", self.text, self.item.tail


def merge_symbols(ours: Pair, theirs: Pair) -> tuple[bytes, list[Piece]]:
    """The text and its pieces. Both pairs have the same old node. Raises `ConflictError`."""
    (base, left), (_, right) = ours.texts, theirs.texts
    whole = _piece(ours.old, ours.new, theirs.new)
    if left == base or right in (base, left):
        return (right if left == base else left), whole
    has_parts = ours.members or theirs.members or ours.container is None
    # What one side adds at the old depth could end up in another block than it meant.
    if has_parts and not any(_reindents(side) or _goes_by_place(side) for side in (ours, theirs)):
        return _Container(ours, theirs).merge()
    merged = merge_lines(base + b"\n", left + b"\n", right + b"\n").content
    if merged is None:
        raise ConflictError
    return merged.removesuffix(b"\n"), whole


def _piece(*versions: Node | Item | None) -> list[Piece]:
    spans = tuple(each and (each.start, each.stop) for each in versions)
    is_empty = all(span[0] == span[1] for span in spans if span)
    return [] if is_empty else [Piece(0, spans)]


def _goes_by_place(pair: Pair) -> bool:
    """An item of a list, such as one of several `<filter>`s, may be another that took its place."""
    number = pair.name.removesuffix("]").rpartition("[")[2]
    return pair.node.ordered and pair.name.endswith("]") and number.isdigit()


def _reindents(pair: Pair) -> bool:
    indents = ((old.indent, new.indent) for old, new, _ in pair.slots if old and new)
    return any(old != new and None not in (old, new) for old, new in indents)


class _Container:
    def __init__(self, ours: Pair, theirs: Pair) -> None:
        self.sides = (ours, theirs)
        self.base, self.row = ours.sources[0], ours.rows[0]
        self.slots = [{s.old.place: s for s in side.slots if s.old} for side in self.sides]
        self.pairs = [{s.pair.old: s.pair for s in side.slots if s.pair} for side in self.sides]
        self.unordered = [set(side.sources[1].parsed.unordered) for side in self.sides]
        self.imported: dict[tuple[bytes, ...], int] = {}

    def merge(self) -> tuple[bytes, list[Piece]]:
        strands: list[Strand] = []
        position = 0
        for region in regions(*(list(self._edits(side)) for side in (1, 2))):
            strands += map(self._kept, self.row[position : region.start])
            for item in self.row[region.start : region.stop]:
                self._check_removal(item)
            strands += filter(None, map(self._strand, self._sorted(self._resolve(region))))
            position = region.stop
        strands += map(self._kept, self.row[position:])
        self._check_gaps()
        return weave_traced(
            strands, [self.row, *(side.rows[1] for side in self.sides)], changed=True
        )

    def _edits(self, side: int) -> Iterator[Edit[_Added]]:
        container = self.sides[side - 1]
        source = container.sources[1]
        position = 0
        for stays, run in groupby(container.slots, lambda slot: bool(slot.old and slot.new)):
            slots = list(run)
            stop = position + sum(slot.old is not None for slot in slots)
            if not stays:
                added = [_Added(s.new, s.pair, source, side) for s in slots if s.new]
                yield Edit(position, stop, added)
            position = stop

    def _kept(self, item: Item) -> Strand:
        ours, theirs = (slots[item.place] for slots in self.slots)
        if ours.pair and theirs.pair:
            text, pieces = merge_symbols(ours.pair, theirs.pair)
        else:
            text = self.base.data[item.start : item.stop]
            pieces = _piece(item, ours.new, theirs.new)
        return Strand(text, (item, ours.new, theirs.new), changed=True, pieces=pieces)

    def _check_gaps(self) -> None:
        """Between a container's own lines, as in a string or a paragraph, a blank line is text."""
        for left, right in pairwise(self.row):
            slots = [(side[left.place].new, side[right.place].new) for side in self.slots]
            gaps = {b.gap if a and b and a.place + 1 == b.place else None for a, b in slots}
            if len(gaps - {right.gap}) == 2 and (
                None not in gaps or not (_is_free(self.base, left) or _is_free(self.base, right))
            ):
                raise ConflictError

    def _check_removal(self, item: Item) -> None:
        """A member may be deleted only if the other side left it as it was."""
        pairs = [pair for slots in self.slots if (pair := slots[item.place].pair)]
        if any(pair.new is None for pair in pairs):
            touched = (pair.new and any(each.changed for each in pair.walk()) for pair in pairs)
            if any(touched) or (all(p.new is None for p in pairs) and any(p.twin for p in pairs)):
                raise ConflictError

    def _strand(self, versions: Sequence[_Added]) -> Strand | None:
        """`versions` holds one item, or the same one from both sides."""
        first = versions[0]
        items = {added.side: added.item for added in versions}
        text, pieces = first.text, _piece(None, items.get(1), items.get(2))
        if first.pair and first.pair.old:
            text, pieces = merge_symbols(*(pairs[first.pair.old] for pairs in self.pairs))
        elif (first.item.start, first.item.stop) in self.unordered[first.side - 1] and (
            self.imported.setdefault(first.content, first.side) != first.side
        ):
            return None  # The other side has added this import further up.
        return Strand(text, (None, items.get(1), items.get(2)), changed=True, pieces=pieces)

    def _resolve(self, region: Region[_Added]) -> list[Sequence[_Added]]:
        """What stands in a region's place, since one side or both removed all that it held."""
        ours, theirs = ([a for edit in side for a in edit.new] for side in region[2:])
        shared = common([added.content for added in ours], [added.content for added in theirs])
        if region.ours and region.theirs:
            of_ours, of_theirs = {i for i, _ in shared}, {j for _, j in shared}
            only_ours = [a for i, a in enumerate(ours) if i not in of_ours]
            only_theirs = [a for j, a in enumerate(theirs) if j not in of_theirs]
            self._check_independent(region, only_ours, only_theirs)
        if not shared:
            edits = sorted((e for e in region.ours + region.theirs if e.new), key=_rank)
            return [(added,) for edit in edits for added in edit.new]
        result: list[Sequence[_Added]] = []
        i = j = 0
        for next_i, next_j in [*shared, (len(ours), len(theirs))]:
            result += ((added,) for added in ours[i:next_i] + theirs[j:next_j])
            result += zip(ours[next_i : next_i + 1], theirs[next_j : next_j + 1], strict=True)
            i, j = next_i + 1, next_j + 1
        return result

    def _sorted(self, added: list[Sequence[_Added]]) -> list[Sequence[_Added]]:
        """Dependencies and keys stay in alphabetical order if both sides have kept them so."""
        nodes = [versions[0].item.node for versions in added]
        if len({each.side for versions in added for each in versions}) < 2 or not all(
            node and node.kind in _SORTED and not node.ordered for node in nodes
        ):
            return added
        runs = [
            _paragraph(self.sides[each.side - 1].rows[1], each.item)
            for versions in added
            for each in versions
        ]
        if max(map(len, runs)) > 1:
            for collate in (str, str.lower):
                if all(run == sorted(run, key=collate) for run in runs):
                    labels = [collate(node.label) for node in nodes if node]
                    return [added[i] for i in sorted(range(len(added)), key=labels.__getitem__)]
        return added

    def _check_independent(self, region: Region[_Added], *added: list[_Added]) -> None:
        removed = [
            {item for edit in side for item in self.row[edit.start : edit.stop]}
            for side in (region.ours, region.theirs)
        ]
        by_both = removed[0] & removed[1]
        if any(not item.node for item in by_both) and any(not a.pair for s in added for a in s):
            raise ConflictError  # They replaced one line in two ways.
        free = [
            all(_is_free(self.base, item) for item in gone - by_both) and _are_free(new)
            for gone, new in zip(removed, added, strict=True)
        ]
        overlap = any(
            (a.start < b.stop and b.start < a.stop) or a[:2] == b[:2]
            for a in region.ours
            for b in region.theirs
        )
        # Text can only go before a new section, so there the order is no guess.
        ordered = not any(removed) and any(
            side and all(a.item.node and a.item.node.kind in OPEN_ENDED for a in side)
            for side in added
        )
        if not (all(free) or ordered or (any(free) and not overlap)):
            raise ConflictError


def _paragraph(row: Sequence[Item], item: Item) -> list[str]:
    """The names of an item and its neighbours of the same kind, up to an empty line."""
    labels: list[str] = []
    is_reached = False
    for each in row:
        is_like = each.node and item.node and each.node.kind == item.node.kind
        if not is_like or each.gap.count(b"\n") > 1:
            if is_reached:
                break
            labels = []
        if each.node and is_like:
            labels.append(each.node.label)
        is_reached |= each.place == item.place
    return labels


def _rank(edit: Edit[_Added]) -> tuple[int, ...]:
    """At one place: what continues an open block first, and a section or table last."""
    first = edit.new[0].item
    return edit.start, edit.stop, -len(first.indent or b""), not comes_early(first)


def _are_free(added: list[_Added]) -> bool:
    """A comment that stands alone may go along with members, but is not free itself."""
    code = [a for a in added if not _begins_in(a.source.parsed.comments, a.item)]
    return bool(code) == bool(added) and all(_is_free(a.source, a.item) for a in code)


def _is_free(source: Source, item: Item) -> bool:
    return not item.node.ordered if item.node else _begins_in(source.parsed.unordered, item)


def _begins_in(spans: Sequence[Span], item: Item) -> bool:
    index = bisect_right(spans, item.start, key=lambda span: span[0]) - 1
    return index >= 0 and not item.node and item.start < spans[index][1]
