"""The values of enum members, as far as their text tells."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..languages import Language
from ..nodes import Node, Source

_COUNTING = frozenset({"c", "cpp", "csharp", "typescript", "tsx"})
# Elsewhere a member has a number that matters only if its enum asks for one.
_ASKS_FOR_NUMBERS = {
    "rust": re.compile(rb"#\[repr\(|\w\s*=\s*-?\d"),
    "swift": re.compile(rb"enum\s+\w+\s*:\s*U?Int"),
}
_ASSIGNED = re.compile(rb"\s*=\s*(.*?)[\s,;]*\Z", re.DOTALL)


class Member(NamedTuple):
    name: str
    value: tuple[str, int]
    """An expression, which is empty for a plain number, and what is added to it."""
    is_counted: bool
    """Whether its value comes from its place."""


def counted(written: Iterable[tuple[str, str | None]], first: int = 0) -> list[Member]:
    """A member with no value written has one more than the member before it."""
    members = []
    value = "", first - 1
    for name, expression in written:
        if expression is None:
            value = value[0], value[1] + 1
        else:
            try:
                value = "", int(expression, 0)
            except ValueError:
                value = expression.replace("'", '"'), 0
        members.append(Member(name, value, expression is None))
    return members


def enums_of(language: Language, source: Source) -> Iterator[list[Member]]:
    asks = _ASKS_FOR_NUMBERS.get(language.name)
    for node in (source.parsed.root, *source.parsed.root.walk()):
        for written in _written(source.data, node):
            counts = language.name in _COUNTING or (asks and asks.search(source.text(node)))
            yield counted(each for each in written if counts or each[1] is not None)


def _written(data: bytes, container: Node) -> list[list[tuple[str, str | None]]]:
    """An enum with no name is no symbol, so one container can hold the members of several."""
    enums: list[list[tuple[str, str | None]]] = []
    position = container.start
    for node in container.members:
        if node.kind == "variant":
            if not enums or b"{" in data[position : node.start]:
                enums.append([])
            assigned = _ASSIGNED.match(data, node.name[1], node.stop)
            name = f"{container.label}.{node.label}".removeprefix(".")
            enums[-1].append((name, assigned[1].decode(errors="replace") if assigned else None))
            position = node.end
    return enums
