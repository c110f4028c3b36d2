"""Which containers each line of a file stands in.

Indents, brackets and headers need no parser. They are the structure of TOML, YAML, INI and prose,
and the best guess for a file that no grammar can read. `parsing/blocks.py` reads the other files.
To either reading, this module adds the headings and blocks that `delimiters.py` finds.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from cowtask import lazy
from cowtask.lazy import NamedTuple

from . import delimiters
from .delimiters import BEGIN_END, CODE, FENCE, MARKUP, TEMPLATES, UNDERLINED, Block, Extent, ranked
from .languages import LANGUAGES, language_of
from .lines import split
from .nodes import BOM

Chain = tuple[int, ...]
"""The containers around a line, the outermost first. Each goes by the index of its head line."""

FIRST_DOCUMENT = -1
"""The head of a YAML file's first document, which needs no `---`."""
# A reader of our own finds only symbols, and these grammars have no telling nodes for many blocks.
_AS_TEXT = frozenset(
    {"hcl", "dart", "scala", "elixir", "zig", "nix"}
    | {language.name for language in LANGUAGES if language.reader and not language.grammar}
)
BY_LAYOUT = _AS_TEXT | {"toml", "yaml", "yaml-stream", "ini", "env", "markdown"}

_KEY = rb"""(?:[\w\x80-\xff. \t-]|"[^"\n]*"|'[^'\n]*')+"""
_TABLE = lazy.pattern(rb"\[(?P<array>\[)?(?P<name>%s)\]\]?[ \t]*(?:#.*)?" % _KEY)
_SECTION = lazy.pattern(rb"\[.+\][ \t]*(?:[#;].*)?")
_HEADING = lazy.pattern(rb" {0,3}(#{1,6})(?:\s|$)")
_UNDERLINE = lazy.pattern(rb"""([-=~^"*+#`])\1+|=""")
_DOCUMENT = lazy.pattern(rb"---(?:\s|$)")
_DASH = lazy.pattern(rb"-(?:[ \t]+|$)")
_CLOSERS = {b"(": b")", b"[": b"]", b"{": b"}"}
_FENCE = lazy.pattern(rb"`{3,}(?!.*`)|~{3,}")
# The short strings and the comment are matched only to step over them.
_QUOTES = lazy.pattern(rb"""(\"{3}|'{3})|"(?:[^"\\]|\\.)*"|'[^']*'|#.*""")
# These look like comments in a file of unknown format, yet they are code.
_DIRECTIVE = lazy.pattern(rb"#(?:define|undef|include|import|pragma)\b")
_TEMPLATE_SUFFIXES = lazy.pattern(
    r"(?:\.(?:j2|jinja2?|njk|twig|liquid|erb|ejs|eex|hbs|mustache|(?:go)?tmpl|(?:tf)?tpl"
    r"|template|in|dist|example|sample|default))+$"
)
# Each line holds its chain, so absurd depths would cost memory by the square.
_DEEPEST = 100


class Nesting(NamedTuple):
    chains: list[Chain]
    """One for each line."""
    comments: set[int]
    """The lines that begin with a comment or in one."""


class Format(NamedTuple):
    """How one kind of file shows its containers."""

    layout: str = "other"
    """toml, yaml, ini, prose or other: the rules by which its indents and headers are read."""
    comment: bytes = rb"[#;]|//|/\*|\* |\*/|-- |<!--"
    """How a comment line begins."""
    headings: tuple[bytes, ...] = ()
    blocks: tuple[Block, ...] = (*TEMPLATES, *MARKUP, *CODE)
    is_prose: bool = False
    language: str | None = None


_PROSE = Format("prose", rb"<!--|\.\. _", (), (FENCE, *TEMPLATES, *MARKUP), is_prose=True)
# The indents of YAML go on across the statements of a template.
_YAML = Format("yaml", rb"#|\{[%#]|%\{|<%[^=]|\{\{-? *(?:if|else|end|range|with)\b", (), TEMPLATES)
_BY_LANGUAGE = {
    "toml": Format("toml", b"#", (), TEMPLATES),
    "yaml": _YAML,
    "yaml-stream": _YAML,
    "ini": Format("ini", b"[#;]", (), TEMPLATES),
    "markdown": _PROSE,
    "php": Format(headings=(rb"^(?:<\?php)?[ \t]*namespace +[\w\\\x80-\xff]+ *;",)),
    "ruby": Format(headings=(b"^__END__$",)),
    # Migration tools and sqlc cut a file into parts by comments.
    "sql": Format(
        headings=(
            rb"^(?:--|#)[- ]*(?:(?:\+goose +|\+migrate +|migrate:|!)(?:up|down)s?\b"
            rb"|//@undo|changeset \S+:|name: \w+ :)",
            rb"^(?:use +\S+$|\\c(?:onnect)? )",
        ),
        blocks=delimiters.SQL,
    ),
}
# These grammars take a block's delimiters for text, or for nodes that hold nothing.
_MISSED_BY_GRAMMAR: dict[str | None, tuple[Block, ...]] = {
    "html": TEMPLATES,
    "php": MARKUP,
    "sql": delimiters.SQL,
    "csharp": (delimiters.PREPROCESSOR,),
    "swift": (delimiters.PREPROCESSOR,),
}
_BRACKETED = b"^%s$" % _SECTION.pattern
# A rule's commands go on across conditionals, although those are not indented.
_MAKE_RULE = Block(
    rb"(?<=^[^\s#])[^=:\n]*+:(?!:?=)",
    rb"^(?!(?:(?:(?:ifn?def|ifn?eq|else|endif|#).*)?\n){0,20}\t)|\Z",
)
_ASCIIDOC_TEXT = rb"^(-{4,}|\.{4,}|/{4,}|\+{4,})$"
_ASCIIDOC_BLOCK = rb"^(={4,}|\*{4,}|_{4,}|--|\|===)$"
_VERSION = rb"^\[?(?:(?:version|release) |v)?(?:\d+[.-]\d|unreleased\b)"
# For all other files. The first pattern that matches the end of the path decides.
_BY_PATH = {
    r"\.(?:mdx|rst|[qr]md)": _PROSE,
    r"\.(?:adoc|asciidoc|asc|typ|wiki|mediawiki)": Format(
        comment=b"//",
        headings=ranked(b"="),
        blocks=(
            FENCE,
            Block(_ASCIIDOC_TEXT, _ASCIIDOC_TEXT, is_text=True),
            Block(_ASCIIDOC_BLOCK, _ASCIIDOC_BLOCK),
            Block(rb"^if\w+::.*\[\]$|^ifeval::", b"^endif::"),
        ),
        is_prose=True,
    ),
    r"\.org": Format("other", b"# ", ranked(rb"\*"), (BEGIN_END,), is_prose=True),
    r"\.(?:tex|ltx)": Format(
        comment=b"%",
        headings=tuple(
            rb"^[ \t]*\\%s\b" % name
            for name in b"part chapter section subsection subsubsection paragraph".split()
        ),
        blocks=(BEGIN_END, Block(rb"^\\if", rb"^\\fi\b", rb"^\\else\b")),
        is_prose=True,
    ),
    r"\.(?:[1-9]|man)": Format(headings=(rb"^\.SH\b", rb"^\.SS\b"), is_prose=True),
    r"/(?:change(?:s|log)|news|history|release[-_]?notes)(?:\.txt)?": _PROSE._replace(
        headings=(_VERSION,)
    ),
    r"/(?:readme|todo|notes)(?:\.txt)?": _PROSE,
    r"(?:docker|container)file(?:[._-][^/]*)?": Format(headings=(rb"^ *FROM +(?!\S+ import )",)),
    r"makefile|\.(?:mk|mak|am)": Format(blocks=(*Format().blocks, _MAKE_RULE)),
    r"/codeowners": Format(headings=(rb"^\^?\[[^\]\n]+\](?:\[\d+\])?(?: |$)",)),
    r"/robots\.txt": Format(headings=(rb"^(?:user-agent *:.*\n)+",)),
    r"\.(?:p[lm]|t|pod|cgi|psgi)": Format(headings=(rb"^(?:package [^{\n]*;|__(?:END|DATA)__$)",)),
    r"\.(?:lisp|cl|clj[cs]?)": Format(headings=(rb"^\((?:in-package|in-ns|ns) ",)),
    r"\.(?:s|asm)": Format(headings=(rb"^[ \t]*(?:\.?section\b|\.(?:text|data|bss)$)",)),
    r"\.spec": Format(
        headings=(
            rb"^%(?:package|description|prep|build|install|check|files|changelog"
            rb"|(?:pre|post)(?:un|trans)?)\b",
        )
    ),
    r"/config|ssh[^/]*(?:/[^/]*)?": Format(
        headings=(_BRACKETED, rb"^[ \t]*(?:host|match)[ \t]+[^\s=]")
    ),
}


def format_of(path: str, versions: Sequence[bytes]) -> Format:
    """A template, such as `a.yml.j2`, has the format of the file that is made from it."""
    path = _TEMPLATE_SUFFIXES.sub("", whole := f"/{path.lower()}")
    language = language_of(whole, *versions) or language_of(path, *versions)
    if language and language.name not in _AS_TEXT:
        found = _BY_LANGUAGE.get(language.name, Format())
        # A template may compute a table's name, which the rules of TOML would not accept.
        layout = "ini" if found.layout == "toml" and path != whole else found.layout
        return found._replace(layout=layout, language=language.name)
    for ending, found in _BY_PATH.items():
        if re.search(f"(?:{ending})$", path):
            return found
    records = delimiters.record_heading(versions, re.compile(Format().comment))
    return Format(headings=(_BRACKETED, *UNDERLINED, rb"^(?-i:Host) \S+$", *records))


def nesting_of(form: Format, data: bytes, by_grammar: Nesting | None = None) -> Nesting:
    lines = [line.rstrip() for line in split(data.removeprefix(BOM))]
    blocks = _MISSED_BY_GRAMMAR.get(form.language, ()) if by_grammar else form.blocks
    extents = delimiters.extents(lines, blocks, form.headings)
    chains, comments = by_grammar or _Reader(form, lines).read()
    comments = {index for index in comments if not _DIRECTIVE.match(lines[index].lstrip())}
    if not extents:
        return Nesting(chains, comments)
    delimited = _chains(extents, len(lines))
    # A comment belongs with what follows it, unless it begins or ends a container itself.
    edges = {edge for extent in extents for edge in extent}
    for index in reversed(range(len(lines) - 1)):
        if (index in comments or not lines[index]) and index not in edges:
            delimited[index] = delimited[index + 1]
    both = zip(chains, delimited, strict=True)
    return Nesting([tuple(sorted({*a, *b})) if b else a for a, b in both], comments)


def _chains(extents: Sequence[Extent], count: int) -> list[Chain]:
    stops: dict[int, int] = defaultdict(int)
    for head, stop in extents:
        stops[head] = max(stops[head], stop)
    chains: list[Chain] = []
    chain: Chain = ()
    for index in range(count):
        chain = tuple(head for head in chain if stops[head] > index)
        chains.append(chain)
        if index in stops and len(chain) < _DEEPEST:
            chain = (*chain, index)
    return chains


class _Indent(NamedTuple):
    """A line that the next ones may stand in."""

    width: float
    chain: Chain
    is_bracket: bool


class _Reader:
    """Reads the containers from the layout alone."""

    def __init__(self, form: Format, lines: list[bytes]) -> None:
        self.layout, self.language, self.lines = form.layout, form.language, lines
        self.comment = re.compile(form.comment)
        self.section: Chain = (FIRST_DOCUMENT,) if self.layout == "yaml" else ()
        self.indents: list[_Indent] = []
        self.entries: list[tuple[bytes, Chain]] = []
        self.headings: list[tuple[int, Chain]] = []
        self.underlines = [b"=", b"-"] if self.language == "markdown" else []
        self.has_content = False
        # A bracket that is never closed is a mistake, and holds only what is indented under it.
        self.last_closers: dict[tuple[int, bytes | None], int] = {
            (len(line) - len(text), text[:1]): index
            for index, line in enumerate(lines if self.layout == "other" else ())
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
                if text.startswith(closer) if self.layout == "prose" else closer in text:
                    closer = b""
            elif not text or self.comment.match(text):
                nesting.comments.add(index)
                waiting += 1
                continue
            else:
                closer = self._closer(index, text)
                outer = None if closer else self._header(index, line, text)
                chain = self._indented(index, line, text) if outer is None else outer
                quoted = (*chain, index)
                self.has_content = self.has_content or not line.startswith(b"%")
            # A comment belongs with what follows it.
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
        if self.layout == "prose":
            outer = self._heading(index, line)
        elif self.layout == "yaml":
            outer = () if self.has_content and _DOCUMENT.match(line) else None
        elif self.layout == "toml":
            if not self.indents and (table := _TABLE.fullmatch(text)):
                outer = self._table(index, table)
        elif self.layout == "ini":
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
        if self.layout == "toml":
            return self._bracketed(index, text)
        column = len(line) - len(text)
        dash = _DASH.match(text) if self.layout == "yaml" else None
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
