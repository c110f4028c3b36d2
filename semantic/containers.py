"""Which containers each line of a file stands in, as its headers and indents show.

This needs no parser. It is the way for TOML, YAML, INI and prose, whose layout is their structure,
and for any file that no grammar can read. `parsing/blocks.py` does the same for the others.
"""

import re
from typing import NamedTuple

from .lines import split
from .nodes import BOM

Chain = tuple[int, ...]
"""The containers around a line, the outermost first. Each goes by the index of its head line."""

FIRST_DOCUMENT = -1
"""The head of a YAML file's first document, which needs no `---`."""
BY_LAYOUT = frozenset({"toml", "yaml", "yaml-stream", "ini", "env", "markdown"})

_KEY = rb"""(?:[\w\x80-\xff. \t-]|"[^"\n]*"|'[^'\n]*')+"""
_TABLE = re.compile(rb"\[(?P<array>\[)?(?P<name>%s)\]\]?[ \t]*(?:#.*)?" % _KEY)
_SECTION = re.compile(rb"\[.+\][ \t]*(?:[#;].*)?")
_HEADING = re.compile(rb" {0,3}(#{1,6})(?:\s|$)")
_UNDERLINE = re.compile(rb"""([-=~^"*+#`])\1+|=""")
_DOCUMENT = re.compile(rb"---(?:\s|$)")
_DASH = re.compile(rb"-(?:[ \t]+|$)")
_CLOSERS = {b"(": b")", b"[": b"]", b"{": b"}"}
_FENCE = re.compile(rb"`{3,}(?!.*`)|~{3,}")
# The short strings and the comment are matched only to step over them.
_QUOTES = re.compile(rb"""(\"{3}|'{3})|"(?:[^"\\]|\\.)*"|'[^']*'|#.*""")
_COMMENTS = {
    "toml": (b"#",),
    "yaml": (b"#",),
    "ini": (b"#", b";"),
    "prose": (b"<!--", b".. _"),
    "other": (b"#", b";", b"//", b"/*", b"* ", b"*/", b"-- ", b"<!--"),
}
# Each line holds its chain, so absurd depths would cost memory by the square.
_DEEPEST = 100


class Nesting(NamedTuple):
    chains: list[Chain]
    """One for each line."""
    comments: set[int]
    """The lines that begin with a comment or in one."""


def is_prose(path: str) -> bool:
    return path.lower().endswith((".md", ".markdown", ".mdx", ".rst"))


def nesting_by_layout(path: str, language: str | None, data: bytes) -> Nesting:
    family = (language or "").removesuffix("-stream")
    if is_prose(path):
        family = "prose"
    elif family not in _COMMENTS:
        family = "other"
    lines = [line.rstrip() for line in split(data.removeprefix(BOM))]
    return _Reader(family, language, lines).read()


class _Indent(NamedTuple):
    """A line that the next ones may stand in."""

    width: float
    chain: Chain
    is_bracket: bool


class _Reader:
    def __init__(self, family: str, language: str | None, lines: list[bytes]) -> None:
        self.family, self.language, self.lines = family, language, lines
        self.section: Chain = (FIRST_DOCUMENT,) if family == "yaml" else ()
        self.indents: list[_Indent] = []
        self.entries: list[tuple[bytes, Chain]] = []
        self.headings: list[tuple[int, Chain]] = []
        self.underlines = [b"=", b"-"] if language == "markdown" else []
        self.has_content = False
        # A bracket that is never closed is a slip, and holds only what is indented under it.
        self.last_closers: dict[tuple[int, bytes | None], int] = {
            (len(line) - len(text), text[:1]): index
            for index, line in enumerate(lines if family == "other" else ())
            if (text := line.lstrip()).startswith((b")", b"]", b"}"))
        }

    def read(self) -> Nesting:
        nesting = Nesting([], set())
        waiting = 0
        closer, quoted = b"", self.section
        for index, line in enumerate(self.lines):
            text = line.lstrip()
            if closer:
                chain = quoted
                if text.startswith(closer) if self.family == "prose" else closer in text:
                    closer = b""
            elif not text or text.startswith(_COMMENTS[self.family]):
                nesting.comments.add(index)
                waiting += 1
                continue
            else:
                closer = self._closer(index, text)
                outer = None if closer else self._header(index, line, text)
                chain = self._indented(index, line, text) if outer is None else outer
                quoted = (*chain, index)
                self.has_content = self.has_content or not line.startswith(b"%")
            # A comment speaks of what follows it.
            nesting.chains.extend([chain] * (waiting + 1))
            waiting = 0
        nesting.chains.extend([self.section] * waiting)
        return nesting

    def _closer(self, index: int, text: bytes) -> bytes:
        """What ends the long string, the code block or the front matter that this line begins."""
        if self.language == "markdown":
            if index == 0 and text in (b"---", b"+++") and text in self.lines[1:]:
                return text
            return fence[0] if (fence := _FENCE.match(text)) else b""
        if self.language in ("toml", "python") and (b'"""' in text or b"'''" in text):
            position = 0
            while found := _QUOTES.search(text, position):
                position = found.end()
                if found[1] and (position := text.find(found[1], position) + 3) < 3:
                    return found[1]
        return b""

    def _header(self, index: int, line: bytes, text: bytes) -> Chain | None:
        """If the line begins a table, a section or a document: the containers around that."""
        outer: Chain | None = None
        if self.family == "prose":
            outer = self._heading(index, line)
        elif self.family == "yaml":
            outer = () if self.has_content and _DOCUMENT.match(line) else None
        elif self.family == "toml":
            if not self.indents and (table := _TABLE.fullmatch(text)):
                outer = self._table(index, table)
        elif self.family == "ini" or (self.language is None and line == text):
            outer = () if _SECTION.fullmatch(text) else None
        if outer is not None:
            self.section, self.indents = (*outer, index), []
        return outer

    def _table(self, index: int, table: re.Match[bytes]) -> Chain:
        """`[a.b]` belongs to the last `[[a]]`, even if other tables stand between them."""
        name = table["name"].translate(None, b" \t\"'")
        around = (chain for prefix, chain in reversed(self.entries) if name.startswith(prefix))
        outer = next(around, ())
        if table["array"]:
            prefix = name + b"."
            self.entries = [each for each in self.entries if not each[0].startswith(prefix)]
            self.entries = [*self.entries[-_DEEPEST:], (prefix, (*outer, index))]
        return outer

    def _heading(self, index: int, line: bytes) -> Chain | None:
        below = self.lines[index + 1] if index + 1 < len(self.lines) else b""
        if marks := _HEADING.match(line):
            level = len(marks[1])
        elif _UNDERLINE.fullmatch(below) and not (line[:1].isspace() or _DASH.match(line)):
            # reStructuredText ranks the signs in the order in which it meets them.
            if below[:1] not in self.underlines:
                if self.language == "markdown":
                    return None
                self.underlines.append(below[:1])
            level = self.underlines.index(below[:1]) + 1
        else:
            return None
        self.headings = [each for each in self.headings if each[0] < level]
        outer = self.headings[-1][1] if self.headings else ()
        self.headings.append((level, (*outer, index)))
        return outer

    def _bracketed(self, index: int, text: bytes) -> Chain:
        """In TOML indents mean nothing."""
        chain = self.indents[-1].chain if self.indents else self.section
        code = _QUOTES.sub(b"", text)
        growth = sum(map(code.count, b"[{")) - sum(map(code.count, b"]}"))
        if growth < 0:
            del self.indents[growth:]
        elif len(chain) < _DEEPEST:
            self.indents += [_Indent(0, (*chain, index), True)] * growth
        return chain

    def _indented(self, index: int, line: bytes, text: bytes) -> Chain:
        """A line stands in the last one that is indented less, or that left a bracket open."""
        if self.family == "toml":
            return self._bracketed(index, text)
        column = len(line) - len(text)
        dash = _DASH.match(text) if self.family == "yaml" else None
        # The items of a YAML list may be indented no more than their key.
        width = column + 0.5 * bool(dash)
        indents, closed = self.indents, None
        while indents and indents[-1].width >= width:
            if indents[-1].is_bracket and indents[-1].width == width:
                closed = indents.pop().chain if text[:1] in b")]}" else None
                break
            indents.pop()
        outer = indents[-1].chain if indents else self.section
        if len(outer) < _DEEPEST:
            inner = (*outer, index)
            is_bracket = self.last_closers.get((column, _CLOSERS.get(text[-1:])), 0) > index
            indents.append(_Indent(width, inner, is_bracket))
            if dash and dash.end() < len(text):
                indents.append(_Indent(column + dash.end(), inner, False))
        return closed or outer
