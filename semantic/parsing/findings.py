"""The flat list of what a reader finds in a file, and the tree of symbols that is made of it."""

from cowtask import lazy
from cowtask.lazy import NamedTuple

from ..nodes import CALLABLES, Node, Parsed, Span, top_level

_NAME_LENGTH = 200
# What is defined inside these is local, and no symbol.
_LEAVES = CALLABLES | {
    *("field", "property", "constant", "test", "hook", "macro", "cell", "variant"),
    *("dependency", "target", "variable", "mixin"),
}
_TYPES = frozenset({"class", "struct", "interface", "enum", "record", "trait", "block", "object"})
# These comments speak for the whole file, whichever symbol follows them.
_FILE_COMMENTS = (b"#!", b"//!", b"/*!", b"# -*-", b"# frozen_string_literal")
_DEPTH = 8
_BLANKS = lazy.pattern(rb"[ \t]*")


class Found(NamedTuple):
    """A symbol as a query finds it. See `Node` for the fields."""

    start: int
    stop: int
    kind: str
    label: str
    name: Span = (0, 0)
    signature: Span = (0, 0)
    qualifier: str = ""
    scope: str | None = None
    listed: bool = False
    level: int = 0
    """If not 0, only its heading was found: it runs up to the next of the same or a lower level."""
    ordered: bool = False


class Findings:
    def __init__(self, *, parses: bool) -> None:
        self.parses = parses
        self.symbols: list[Found] = []
        self.bindings: list[str] = []
        self.flaws: list[str] = []
        self.spans: dict[str, set[Span]] = {
            name: set() for name in ("comment", "attached", "import", "definition", "opaque")
        }


def phrase(text: bytes) -> str:
    """Text as a name: on one line, and out of its quotes or a heading's closing marks.

    Bytes that are no UTF-8 are escaped, so that names which differ only in them stay apart.
    """
    words = " ".join(text.decode(errors="backslashreplace").split())
    if (bare := words.rstrip("#")).endswith(" "):
        words = bare.rstrip()
    if len(words) > 2 and words[0] in "\"'`" and words.find(words[0], 1) == len(words) - 1:
        words = words[1:-1]
    return words[:_NAME_LENGTH]


def nest(findings: Findings, text: bytes, shift: int) -> Parsed:
    """`shift` is the number of bytes that stand before `text` in the file."""
    builder = _Builder(findings, text, shift)
    members = builder.members(None, 0, len(text), _DEPTH)
    one_liners = {(a, b) for a, b in findings.spans["definition"] if b"\n" not in text[a:b]}
    return Parsed(
        top_level(len(text) + shift, members),
        findings.parses,
        tuple(map(builder.shifted, sorted(findings.spans["comment"]))),
        tuple(map(builder.shifted, sorted(findings.spans["import"] | one_liners))),
        tuple(findings.bindings),
        tuple(findings.flaws),
    )


def _visible(findings: Findings) -> list[Found]:
    """The symbols that begin in no opaque node, each container before its members."""
    opaque = sorted(findings.spans["opaque"], reverse=True)
    visible = []
    hidden_until = 0
    for found in sorted(findings.symbols, key=lambda found: (found.start, -found.stop)):
        while opaque and opaque[-1][0] < found.start:
            hidden_until = max(hidden_until, opaque.pop()[1])
        if found.start >= hidden_until:
            visible.append(found)
    return visible


class _Builder:
    def __init__(self, findings: Findings, text: bytes, shift: int) -> None:
        self.text = text
        self.shift = shift
        self.comment_ends = dict(findings.spans["comment"])
        self.comment_starts = {end: start for start, end in findings.spans["comment"]}
        self.attached_starts = {end: start for start, end in findings.spans["attached"]}
        self.pending = self._with_subtables(self._with_sections(_visible(findings)))[::-1]

    def shifted(self, span: Span) -> Span:
        return span[0] + self.shift, span[1] + self.shift

    def members(self, parent: Found | None, floor: int, limit: int, depth: int) -> tuple[Node, ...]:
        """Takes the pending symbols that begin before `limit`."""
        members = []
        while self.pending and self.pending[-1].start < limit:
            found = self.pending.pop()
            if depth and floor <= found.start and found.stop <= limit:
                members.append(self._node(found, parent, floor, depth))
                floor = members[-1].end - self.shift
        return tuple(members)

    def _node(self, found: Found, parent: Found | None, floor: int, depth: int) -> Node:
        inner_depth = 0 if found.kind in _LEAVES else depth - 1
        members = self.members(found, found.start, found.stop, inner_depth)
        stop = self._without_outdented_comments(found)
        if members:
            stop = max(stop, members[-1].end - self.shift)
        if not found.listed and self.text[stop : stop + 1] in (b";", b","):
            stop += 1
        end = self._past_comment(stop + (found.listed and self.text[stop : stop + 1] == b","))
        is_method = found.kind == "function" and parent is not None and parent.kind in _TYPES
        return Node(
            "method" if is_method else found.kind,
            found.label,
            self._before_preamble(found.start, floor) + self.shift,
            stop + self.shift,
            end + self.shift,
            members,
            self.shifted(found.name),
            self.shifted(found.signature),
            found.qualifier,
            found.scope,
            found.listed,
            found.ordered,
        )

    def _with_sections(self, symbols: list[Found]) -> list[Found]:
        next_heading: dict[int, int] = {}
        for index in reversed(range(len(symbols))):
            found = symbols[index]
            if found.level:
                ends = (start for level, start in next_heading.items() if level <= found.level)
                stop = self._back_over_space(min(ends, default=len(self.text)))
                symbols[index] = found._replace(stop=stop)
                next_heading[found.level] = found.start
        return symbols

    def _with_subtables(self, symbols: list[Found]) -> list[Found]:
        """In TOML, `[a.b]` belongs to the `[[a]]` before it."""
        entries: list[tuple[int, str]] = []
        for index, found in enumerate(symbols):
            if found.kind in ("table", "entry"):
                while entries and not found.label.startswith(entries[-1][1]):
                    entries.pop()
                for outer, prefix in entries:
                    symbols[outer] = symbols[outer]._replace(stop=found.stop)
                    symbols[index] = found._replace(label=found.label.removeprefix(prefix))
                if found.kind == "entry":
                    entries.append((index, phrase(self.text[slice(*found.name)]) + "."))
        return symbols

    def _before_preamble(self, start: int, floor: int) -> int:
        """Moves back over attributes, and over comments that no blank line sets apart."""
        while True:
            end = self._back_over_space(start)
            earlier = self.attached_starts.get(end)
            if earlier is None:
                earlier = self.comment_starts.get(end)
                if (
                    earlier is None
                    or self.text.count(b"\n", end, start) > 1
                    or self.text.startswith(_FILE_COMMENTS, earlier)
                    or (self._indent(earlier) is None and not self._ends_attribute(earlier))
                ):
                    return start
            if not floor <= earlier < start:
                return start
            start = earlier

    def _ends_attribute(self, comment: int) -> bool:
        return self._back_over_space(comment) in self.attached_starts

    def _without_outdented_comments(self, found: Found) -> int:
        """Where no bracket closes a symbol, grammars count the next one's comment to it."""
        stop = found.stop
        while (comment := self.comment_starts.get(stop, 0)) > found.start:
            indent = self._indent(comment)
            if indent is None or indent > (self._indent(found.start) or 0):
                break
            stop = self._back_over_space(comment)
        return stop

    def _past_comment(self, position: int) -> int:
        blanks = _BLANKS.match(self.text, position)
        end = self.comment_ends.get(blanks.end() if blanks else position, position)
        return position if b"\n" in self.text[position:end] else end

    def _back_over_space(self, position: int) -> int:
        while position and self.text[position - 1] in b" \t\r\n":
            position -= 1
        return position

    def _indent(self, position: int) -> int | None:
        """None if other text stands before `position` on its line."""
        start = position
        while start and self.text[start - 1] in b" \t":
            start -= 1
        return position - start if start == 0 or self.text[start - 1] in b"\r\n" else None
