"""Joins items from several versions of a container, with the gaps and commas that suit them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

from .comparison.items import Item
from .origins import Piece

T = TypeVar("T")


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
