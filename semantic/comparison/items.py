"""A container as a row of items: its members and its own lines, with the gaps between them.

White space and commas depend on who the neighbours are. Kept apart from the text, they are
nobody's change when a member comes or goes, and `weave` sets them anew when it joins items
from several versions.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

from cowtask import lazy
from cowtask.lazy import NamedTuple

from ..nodes import BOM, Node, Span

_LINE = lazy.pattern(rb"\S(?:[^\n]*\S)?")
_EMPTY_BRACKETS = lazy.pattern(rb"[{\[][ \t]*([}\]];?)\Z")
# No bracket closes these: whatever followed one would become a part of it.
OPEN_ENDED = frozenset({"section", "table", "entry", "document"})
T = TypeVar("T")


class Item(NamedTuple):
    place: int
    """Its index in the row. The row's first and last item are empty, and mark its ends."""
    gap: bytes
    """The white space before it, up to its indent."""
    indent: bytes | None
    """None if it does not begin a line."""
    start: int
    stop: int
    node: Node | None = None
    """None for a line of the container's own."""
    comma: bool = False
    tail: bytes = b""
    """The comment after a member."""
    last: bool = False
    """Whether it is the last of the members that commas separate."""


def items_of(data: bytes, container: Node) -> list[Item]:
    row = [Item(0, b"", None, container.start, container.start)]
    position = container.start
    last_listed = next((node for node in reversed(container.members) if node.listed), None)

    def add(start: int, stop: int, node: Node | None = None) -> None:
        nonlocal position
        gap, indent = data[position:start], None
        if cut := gap.rfind(b"\n") + 1:
            gap, indent = gap[:cut], gap[cut:]
        position = node.end if node else stop
        after = data[stop:position]
        tail = after.removeprefix(b",")
        is_last = node is not None and node is last_listed
        row.append(Item(len(row), gap, indent, start, stop, node, after != tail, tail, is_last))

    def add_lines(stop: int) -> None:
        start = len(BOM) if position == 0 and data.startswith(BOM) else position
        for line in _LINE.finditer(data, start, stop):
            # Members can appear between empty brackets, which then should not count as changed.
            if empty := _EMPTY_BRACKETS.search(data, line.start(), line.end()):
                add(line.start(), empty.start() + 1)
                add(*empty.span(1))
            else:
                add(*line.span())

    for member in container.members:
        add_lines(member.start)
        add(member.start, member.stop, member)
    add_lines(container.stop)
    stop = container.stop
    row.append(Item(len(row), data[position:stop], None, stop, stop))
    return row


def comes_early(item: Item) -> bool:
    """Own lines and keys must precede a section or table that the other version puts there."""
    return item.node is None or item.node.kind == "key"


class Piece(NamedTuple):
    """A stretch of a merge by symbol: text that was added, or else a clean merge of lines."""

    offset: int
    spans: tuple[Span | None, ...]
    """Its place in the base, in ours and in theirs."""


class Strand(NamedTuple):
    """An item of the result."""

    text: bytes
    items: tuple[Item | None, ...]
    """What it is in each version, the base first."""
    changed: bool
    """Whether its own changes are wanted, as opposed to how it stood in the base."""
    pieces: Sequence[Piece] = ()
    """In a merge, where its text came from."""


def weave(strands: Sequence[Strand], rows: Sequence[Sequence[Item]], changed: bool) -> bytes:
    """`strands` run from the rows' first item to their last; `changed` is the container's."""
    return weave_traced(strands, rows, changed)[0]


def weave_traced(
    strands: Sequence[Strand], rows: Sequence[Sequence[Item]], changed: bool
) -> tuple[bytes, list[Piece]]:
    """Also gives the strands' pieces, each at its offset in the result."""
    last_listed = next((each for each in reversed(strands) if _is_listed(each)), None)
    text = bytearray()
    pieces: list[Piece] = []
    for left, right in pairwise(strands):
        text += _space(left, right, rows, changed)
        pieces += (Piece(len(text) + offset, spans) for offset, spans in right.pieces)
        text += right.text
        if _is_listed(right) and _has_comma(right, rows, right is last_listed):
            text += b","
        text += _choose([item and item.tail for item in right.items], right.changed) or b""
    return bytes(text), pieces


def _choose(values: Sequence[T | None], changed: bool) -> T | None:
    """Of the versions that have a value: the base's, or else one that differs from it."""
    present = [value for value in values if value is not None]
    if changed:
        present.sort(key=lambda value: value == values[0])
    return present[0] if present else None


def _is_listed(strand: Strand) -> bool:
    return any(item and item.node and item.node.listed for item in strand.items)


def _has_comma(strand: Strand, rows: Sequence[Sequence[Item]], is_last: bool) -> bool:
    alike = [item.comma if item and item.last == is_last else None for item in strand.items]
    comma = _choose(alike, strand.changed)
    if comma is not None:
        return comma
    own_rows = (row for row, item in zip(rows, strand.items, strict=True) if item)
    return not is_last or any(item.last and item.comma for item in next(own_rows))


def _space(left: Strand, right: Strand, rows: Sequence[Sequence[Item]], changed: bool) -> bytes:
    """Neighbours keep the gap that they had; strangers borrow one."""
    followers = [
        b if a and b and a.place + 1 == b.place else None
        for a, b in zip(left.items, right.items, strict=True)
    ]
    gap = _choose([item and item.gap for item in followers], changed)
    if gap is None:
        model = next(_borrowed(left, right, rows), None)
    else:
        model = next(item for item in followers if item and item.gap == gap)
    if model is not None and model.indent is None:
        return model.gap
    gap = model.gap if model else next((i.gap for r in rows for i in r if b"\n" in i.gap), b"\n")
    indent = _choose([item and item.indent for item in right.items], right.changed)
    return gap + (indent if indent is not None else (model and model.indent) or b"")


def _borrowed(left: Strand, right: Strand, rows: Sequence[Sequence[Item]]) -> Iterator[Item]:
    """Items whose gap could stand between two strangers, the best first."""
    before_right = [(row, item) for row, item in zip(rows, right.items, strict=True) if item]
    after_left = [
        (row, row[item.place + 1]) for row, item in zip(rows, left.items, strict=True) if item
    ]
    wanted = (_sides(*after_left[0])[0], _sides(*before_right[0])[1])
    candidates = [(_sides(row, item), item) for row, item in before_right + after_left]
    yield from (item for sides, item in candidates if sides == wanted)
    edges = [side == "edge" for side in wanted]
    yield from (item for sides, item in candidates if [s == "edge" for s in sides] == edges)
    if any(edges):
        yield Item(0, b"", None, 0, 0)


def _sides(row: Sequence[Item], item: Item) -> tuple[str, ...]:
    """What stands on either side of an item's gap."""
    return tuple(
        "edge" if each.start == each.stop else "member" if each.node else "line"
        for each in (row[item.place - 1], item)
    )
