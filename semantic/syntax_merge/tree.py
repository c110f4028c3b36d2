"""A syntax tree in which separators, comments and white space are kept apart from the code.

So a list can gain or lose an entry without regard to its commas, and a node can be written at
another depth. Writing a tree gives back the text that it was read from.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

from cowtask import lazy
from cowtask.lazy import NamedTuple

T = TypeVar("T")
MARGIN = b"\0"
"""Stands for the indent in the later lines of a comment, or of other text that moves with it."""
END = "end of file"
_MODIFIERS = frozenset({"modifiers", "attribute_list"})
_WORD = lazy.pattern(rb"[\w\x80-\xff]")


class RefusedError(Exception):
    """The trees cannot be merged without a guess. The message is for whoever debugs that."""


class GuessError(RefusedError):
    """No other way of merging may settle this either."""


class TreeMerge(NamedTuple):
    content: bytes | None
    """None if any merge would be a guess, also one by symbols."""
    new_lines: list[int]
    """The lines that begin with an entry that one side put in."""
    was_sorted: bool
    """Whether additions of both sides were sorted into one list."""


class Gap(NamedTuple):
    """White space. Its indent counts from that of the nearest node around it that begins a line."""

    breaks: bytes = b""
    """All up to the last line feed."""
    drop: int = 0
    spaces: bytes = b""

    def indent(self, margin: bytes) -> bytes:
        return margin[: max(len(margin) - self.drop, 0)] + self.spaces if self.breaks else margin


class Key(NamedTuple):
    """What tells an entry from its siblings."""

    name: bytes
    is_free: bool = True
    """Whether its place among other free entries means nothing."""
    is_sole: bool = True
    """Whether a second entry with this name is a mistake."""
    sorts: bool = True
    """Whether people keep such entries in alphabetical order."""
    rank: int | None = None
    """Its customary place, for a modifier."""
    rivals: frozenset[bytes] = frozenset()
    """The modifiers that cannot stand with it."""
    has_precedence: bool = False
    """Whether its order is known to matter, though the outline takes it for a free member."""


@dataclass(eq=False)
class Node:
    kind: str
    entries: list["Entry"] = field(default_factory=list)
    text: bytes = b""
    """Of a token."""
    meaning: bytes = b""
    """The text of a token, without what a formatter would change."""
    is_named: bool = True
    is_comment: bool = False
    source: bytes | memoryview | None = None
    """None for a node that no version has as it is."""
    separator: bytes | None = None
    """Set for a list that may have free entries. Empty if only white space separates them."""

    @cached_property
    def shape(self) -> int:
        """Equal for nodes that differ only in layout."""
        entries = self.entries
        if entries and entries[-1].node.kind == ";":
            entries = entries[:-1]
        code = [entry for entry in entries if not entry.node.is_comment]
        commas = (a.separator == b"," and b.is_element for a, b in pairwise(code))
        return hash((self.kind, self.meaning, sum(commas), *(entry.shape for entry in entries)))

    @cached_property
    def size(self) -> int:
        return sum(entry.node.size for entry in self.entries) or 1

    @cached_property
    def words(self) -> Counter[bytes]:
        """Its tokens, without punctuation and comments."""
        found = (token.meaning for token in self.tokens() if not token.is_comment)
        return Counter(filter(_WORD.search, found))

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            for entry in reversed(node.entries):
                if entry.after:
                    pending.append(entry.after)
                pending.append(entry.node)
                if entry.before:
                    pending.append(entry.before)

    def tokens(self) -> Iterator["Node"]:
        return (node for node in self.walk() if node.text)

    def child(self, role: str) -> "Node | None":
        return next((entry.node for entry in self.entries if entry.role == role), None)

    def spelling(self) -> bytes:
        return b"".join(token.meaning for token in self.tokens() if not token.is_comment)


@dataclass(eq=False)
class Entry:
    """A child, with all that comes and goes with it. The fields are in the order of the text."""

    gap: Gap
    node: Node
    before: Node | None = None
    """The comments and attributes above it."""
    inner_gap: Gap = field(default=Gap())
    separator_gap: Gap = field(default=Gap())
    separator: bytes = b""
    after_gap: Gap = field(default=Gap())
    after: Node | None = None
    """The comment at the end of its line."""
    role: str | None = None
    """The grammar's name for its place in the parent."""
    key: Key | None = None
    ends_line: bool = False
    is_new: bool = False
    """In a merged tree: whether one side put it here."""

    @cached_property
    def shape(self) -> int:
        around = (each and each.shape for each in (self.before, self.after))
        return hash((self.node.shape, *around))

    @property
    def is_free(self) -> bool:
        return self.key is not None and self.key.is_free

    @property
    def is_element(self) -> bool:
        """Whether it is what lists are made of, and no keyword or bracket."""
        return self.node.is_named or self.key is not None


def likeness(first: Node, second: Node) -> float:
    """The share of their words that they have in common, from 0 to 1."""
    total = first.words.total() + second.words.total()
    return 2 * (first.words & second.words).total() / total if total else 1.0


def changed(base: T, ours: T, theirs: T) -> T:
    """The value of the side that changed it. Only for layout, since ours win a tie."""
    return theirs if ours == base else ours


class Writer:
    def __init__(self, root: Node) -> None:
        self._parts: list[bytes] = []
        self._line = 0
        self.new_lines: list[int] = []
        self._write(root, b"")
        self.text = b"".join(self._parts)

    def _write(self, node: Node, margin: bytes) -> None:
        if node.text:
            self._parts.append(node.text.replace(MARGIN, margin))
            self._line += node.text.count(b"\n")
        for entry in node.entries:
            inner = self._space(entry.gap, margin)
            if entry.before:
                self._write(entry.before, inner)
                inner = self._space(entry.inner_gap, inner)
            # Modifiers belong to their declaration, whatever the other side made of its line.
            is_loose = entry.is_new and _MODIFIERS.isdisjoint((node.kind, entry.node.kind))
            if is_loose and (entry.gap.breaks or entry is node.entries[0]):
                self.new_lines.append(self._line)
            self._write(entry.node, inner)
            if entry.separator:
                self._space(entry.separator_gap, margin)
                self._parts.append(entry.separator)
            if entry.after:
                self._space(entry.after_gap, inner)
                self._write(entry.after, inner)

    def _space(self, gap: Gap, margin: bytes) -> bytes:
        margin = gap.indent(margin)
        self._parts.append(gap.breaks + margin if gap.breaks else gap.spaces)
        self._line += gap.breaks.count(b"\n")
        return margin
