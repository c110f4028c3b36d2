"""The lines that begin and end a container where no indent, bracket or grammar shows one.

A heading, such as `FROM` or `Host`, holds the lines up to the next heading of its rank. A block,
such as `ifdef` … `endif`, holds those up to its end. The patterns below ignore case, and are
matched against a whole file whose lines have no white space at their ends.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from cowtask import lazy
from cowtask.lazy import NamedTuple

from .lines import line_starts, split


class Block(NamedTuple):
    """A start and an end belong together if the groups that they match are equal.

    One alone counts for nothing, so a block can be sought in a file whose format is unknown.
    """

    start: bytes
    end: bytes
    branch: bytes = b""
    """Ends the innermost block of this kind and begins another, as `else` does."""
    is_text: bool = False
    """Whether it holds only text, in which no other delimiter counts."""


_ELSE = rb"(?:else|elif|elsif|elseif)"
_NO_MORE = rb"(?= *(?:[(#;]|/[/*]|$))"

TEMPLATES = (
    Block(rb"\{#(?!\w)", rb"#\}", is_text=True),
    Block(
        rb"\{%[-+]? *(\w+)", rb"\{%[-+]? *end(\w+)", rb"\{%[-+]? *(?:el(?:se|s?if)|empty|when)\b"
    ),
    Block(rb"%\{~? *(\w+)", rb"%\{~? *end(\w+)", rb"%\{~? *else\b"),
    Block(rb"\{\{-? *(?:if|range|with|define|block) ", rb"\{\{-? *end\b", rb"\{\{-? *else\b"),
    Block(rb"\{\{?~?[#^](\w+)", rb"\{\{?~?/(\w+)", rb"\{(?:\{~?|:)(?:else|then|catch)\b"),
    Block(
        rb"<%-? *(?:if|unless|case|for|while)\b|\bdo(?: *\|[^|\n]*\|)? *-?%>",
        rb"<%-? *end\b",
        rb"<%-? *(?:else|elsif|when)\b",
    ),
)
# After a backtick, a tag is only being talked about.
MARKUP = (
    Block(rb"(?<!`)<!--", rb"-->", is_text=True),
    Block(rb"(?<!`)<!\[CDATA\[", rb"\]\]>", is_text=True),
    Block(rb"""(?<!`)<([\w:.-]++)(?:[^<>"]|"[^"<]*"|(?!))*+(?<!/)>""", rb"(?<!`)</([\w:.-]+)\s*>"),
)
FENCE = Block(rb"^ *(`{3,}+|~{3,}+)(?!.*`)", rb"^ *(`{3,}|~{3,})$", is_text=True)
BEGIN_END = Block(rb"^[^\w\n]*+begin[_:{ ](\w+)", rb"^[^\w\n]*+end[_:{ ](\w+)")
# The conditionals of C and C#, and of RPM, BSD make and NMAKE.
PREPROCESSOR = Block(rb"^[ \t]*[#%.!]if", rb"^[ \t]*[#%.!]endif\b", rb"^[ \t]*[#%.!]" + _ELSE)
_COMMENT = Block(rb"^[ \t]*/\*", rb"\*/", is_text=True)
SQL = (
    *TEMPLATES,
    _COMMENT,
    Block(rb"\$(\w*)\$", rb"\$(\w*)\$"),
    Block(rb"^(?:begin(?: transaction)?|start transaction);", rb"^(?:commit|rollback);"),
)
CODE = (
    _COMMENT,
    Block(rb'"""', rb'"""', is_text=True),
    Block(rb"""<<[-~]?["']?(?-i:([A-Z]\w*))""", rb"^[ \t]*(?-i:([A-Z]\w*))$", is_text=True),
    Block(rb"^=(?!cut)[a-z]\w*", rb"^=(?:cut|end)$", is_text=True),
    PREPROCESSOR,
    # The conditionals of GNU make, CMake and shells.
    Block(rb"^ *if(?:n?def|n?eq)?\b", rb"^ *(?:end ?if|fi)" + _NO_MORE, rb"^ *%s\b" % _ELSE),
    Block(rb"^ *(?:for|while|until) ", rb"^ *done" + _NO_MORE),
    Block(rb"^(?:export |override )?define ", rb"^endef\b"),
    Block(rb"^ *(?!if\b)(\w+)", rb"^ *end[ _-]?(\w+)" + _NO_MORE),
    Block(rb"^@(?:interface|implementation|protocol) .*[^;\n]$", rb"^@end\b"),
    BEGIN_END,
)
# A heading's rank is its pattern's place in a list like this one.
UNDERLINED = (rb"^\w.*\n={4,}$", rb"^\w.*\n-{4,}$")

_INDENT = lazy.pattern(rb"[ \t]*+")
_FIRST_WORD = lazy.pattern(rb"[A-Za-z][\w-]*(?=[ \t:=]|$)")


class Extent(NamedTuple):
    """A container, by the index of its head line and of the first line after it."""

    head: int
    stop: int


def ranked(sign: bytes) -> tuple[bytes, ...]:
    """Headings whose rank is the number of signs that they begin with."""
    return tuple(rb"^%s{%d} " % (sign, count) for count in range(1, 7))


def record_heading(versions: Sequence[bytes], comment: re.Pattern[bytes]) -> tuple[bytes, ...]:
    """In a file of unknown format that is a list of records: the word that begins each of them.

    That is the file's first word, if it only ever begins a paragraph, and two such paragraphs also
    have another line that begins alike.
    """
    for data in versions:
        text = b"\n".join(line.rstrip() for line in split(data) if not comment.match(line))
        paragraphs = [
            [word[0] for line in paragraph.split(b"\n") if (word := _FIRST_WORD.match(line))]
            for paragraph in text.strip().split(b"\n\n")
        ]
        for first in paragraphs[0][:1]:
            others = Counter(
                w for words in paragraphs if words[:1] == [first] for w in {*words[1:]}
            )
            if max(others.values(), default=0) > 1 and all(first not in p[1:] for p in paragraphs):
                return (rb"^(?-i:%s)(?=[ \t:=]|$)" % first,)
    return ()


def extents(
    lines: Sequence[bytes], blocks: Sequence[Block], headings: Sequence[bytes]
) -> list[Extent]:
    file = _File(lines)
    found: list[Extent] = []
    for block in sorted(blocks, key=lambda block: not block.is_text):
        closed = list(file.blocks(block))
        found += closed
        if block.is_text:
            file.quoted.update(line for head, stop in closed for line in range(head + 1, stop))
    return [*found, *file.sections(headings)]


class _File:
    def __init__(self, lines: Sequence[bytes]) -> None:
        self.lines, self.text = lines, b"\n".join(lines)
        self.starts = line_starts(self.text + b"\n")
        self.quoted: set[int] = set()
        """The lines in comments, long strings and code blocks."""

    def sections(self, headings: Sequence[bytes]) -> Iterator[Extent]:
        ranks = {line: rank for rank, each in enumerate(headings) for line, _ in self._find(each)}
        unfinished: list[int] = []
        for line, rank in sorted(ranks.items()):
            while unfinished and ranks[unfinished[-1]] >= rank:
                yield Extent(unfinished.pop(), line)
            unfinished.append(line)
        yield from (Extent(head, len(self.lines)) for head in unfinished)

    def blocks(self, block: Block) -> Iterator[Extent]:
        ends = list(self._find(block.end))
        if not ends:
            return
        last_end = {_name(match): match.start() for _, match in ends}
        delimiters = [(match.start(), "end", line, _name(match)) for line, match in ends]
        for line, match in self._find(block.start):
            if last_end.get(_name(match), -1) > match.start():
                delimiters.append((match.start(), "start", line, _name(match)))
        if block.branch:
            delimiters += ((m.start(), "branch", line, ()) for line, m in self._find(block.branch))
        # Each open block has a name, and a head for each of its branches.
        stack: list[tuple[tuple[bytes, ...], list[int]]] = []
        depths: dict[tuple[bytes, ...], int] = defaultdict(int)
        ended_at = -1
        for position, role, line, name in sorted(delimiters):
            if role == "start" and position != ended_at and not (block.is_text and stack):
                stack.append((name, [line]))
                depths[name] += 1
            elif role == "branch" and stack:
                stack[-1][1].append(line)
            elif role == "end" and depths[name]:
                while stack[-1][0] != name:  # These have no end, as `<li>` needs none.
                    depths[stack.pop()[0]] -= 1
                heads = stack.pop()[1]
                depths[name] -= 1
                ended_at = position
                # The last line is inside if it has text before the delimiter.
                stop = line + (not _INDENT.fullmatch(self.text, self.starts[line], position))
                yield from map(Extent, heads, [*heads[1:], stop])

    def _find(self, pattern: bytes) -> Iterator[tuple[int, re.Match[bytes]]]:
        for match in re.finditer(pattern, self.text, re.IGNORECASE | re.MULTILINE):
            if (line := bisect_right(self.starts, match.start()) - 1) not in self.quoted:
                yield line, match


def _name(match: re.Match[bytes]) -> tuple[bytes, ...]:
    return tuple(group.lower() for group in match.groups())
