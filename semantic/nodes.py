"""A parsed file as plain values, which can leave the worker process."""

from collections.abc import Iterator

from cowtask import lazy
from cowtask.lazy import NamedTuple

from .values import TOP_LEVEL

BOM = b"\xef\xbb\xbf"
LONE_CR = lazy.pattern(rb"\r(?!\n)")
CALLABLES = frozenset({"function", "method", "constructor", "prototype"})
NOT_PARSE = "not parse"
PLAIN = "plain"
"""The kind of a statement or an entry that an excerpt may leave out. No outline has it."""

Span = tuple[int, int]
Layout = tuple[str, list["Layout"]]


class Node(NamedTuple):
    """A symbol, or the top level, as byte offsets into its file."""

    kind: str
    label: str
    """Its name within its container."""
    start: int
    """Where its comment and decorators begin."""
    stop: int
    """Where its text ends."""
    end: int
    """Past the comma and the comment that follow it on its last line."""
    members: tuple["Node", ...] = ()
    name: Span = (0, 0)
    signature: Span = (0, 0)
    qualifier: str = ""
    """What tells it from its namesakes, such as the types of its parameters."""
    scope: str | None = None
    """What its members are named after, if not after it: `Cart` for `impl Cart`."""
    listed: bool = False
    """Whether commas separate it from its siblings."""
    ordered: bool = False
    """Whether its place among its siblings can matter, so that a merge may not choose one."""

    def walk(self) -> Iterator["Node"]:
        for member in self.members:
            yield member
            yield from member.walk()


class Parsed(NamedTuple):
    """All that is kept of a syntax tree."""

    root: Node
    parses: bool = True
    comments: tuple[Span, ...] = ()
    unordered: tuple[Span, ...] = ()
    """Imports and one-line definitions: top-level text that a merge may interleave."""
    bindings: tuple[str, ...] = ()
    """The names that the top level defines without making them symbols."""
    flaws: tuple[str, ...] = ()
    """See `worker/flaws.py`."""
    numbers: tuple[tuple[str, tuple[str, int]], ...] = ()
    """The enum members whose values come from their places."""

    def flaws_beyond(self, *others: "Parsed") -> list[str]:
        known = {flaw for other in others for flaw in other.flaws}
        return [flaw for flaw in self.flaws if flaw not in known]


class Source(NamedTuple):
    """One version of a file."""

    data: bytes
    parsed: Parsed

    def text(self, node: Node) -> bytes:
        return self.data[node.start : node.stop]

    def nameless(self, node: Node) -> bytes:
        """The text that a rename leaves alone."""
        first, last = node.name
        if first == last:
            return self.text(node)
        return self.data[node.start : first] + self.data[last : node.stop]


def top_level(size: int, members: tuple[Node, ...] = ()) -> Node:
    return Node(TOP_LEVEL, "", 0, size, size, members)


EMPTY = Parsed(top_level(0))


def layout(node: Node) -> Layout:
    """Only the names, and what stands in what."""
    return node.label, [layout(member) for member in node.members]


def squeeze(text: bytes) -> bytes:
    """The text without any white space."""
    return text.translate(None, b" \t\r\n\f\v")
