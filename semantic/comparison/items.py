"""A container as a row of items: its members and its own lines, with the gaps between them.

White space and commas depend on who the neighbours are. Kept apart from the text, they are
nobody's change when a member comes or goes, and `weaving.py` can set them anew.
"""

import re
from typing import NamedTuple

from ..nodes import BOM, Node

_LINE = re.compile(rb"\S(?:[^\n]*\S)?")
_EMPTY_BRACKETS = re.compile(rb"[{\[][ \t]*([}\]];?)\Z")
# No bracket closes these: whatever followed one would become a part of it.
OPEN_ENDED = frozenset({"section", "table", "entry", "document"})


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
