"""go.mod and go.work. A module has the same name in a block as on a line of its own."""

from cowtask import lazy

from ...nodes import Span
from ..findings import Findings
from .code import Code

_LEXER = lazy.pattern(rb'(?P<comment>//[^\r\n]*)|(?P<string>"(?:[^"\\\n]|\\.|(?!))*+"|`[^`\n]*+`)')
_LINE = lazy.pattern(rb"\S(?:[^\n]*\S)?")
_DIRECTIVE = lazy.pattern(rb"([a-z]+)[ \t]*+")
_ENTRY = lazy.pattern(rb"(\[[^\]\n]*\]|[^\s=]+)[ \t]*+([^\s=]*)")
_SINGLE = frozenset({"module", "go", "toolchain"})


def read(text: bytes, findings: Findings) -> None:
    code = Code(text, findings, _LEXER)
    findings.parses = code.pair_brackets()
    position = 0
    while line := _LINE.search(code.bare, position):
        start, position = line.span()
        if not (directive := _DIRECTIVE.match(code.bare, start, position)):
            continue
        verb, closer = code.words(directive.span(1)), code.closers.get(directive.end())
        position = closer or position
        if verb in _SINGLE:
            code.add((start, position), "key", directive.span(1))
        elif closer:
            code.add((start, closer), "block", directive.span(1), scope=verb)
            for inner in _LINE.finditer(code.bare, directive.end() + 1, closer - 1):
                _entry(code, verb, inner.span(), inner.start(), "")
        else:
            _entry(code, verb, line.span(), directive.end(), f"{verb} › ")


def _entry(code: Code, verb: str, span: Span, start: int, prefix: str) -> None:
    if entry := _ENTRY.match(code.bare, start, span[1]):
        kind = "key" if verb in ("godebug", "retract", "ignore") else "dependency"
        # Only these may name a module once for each of its versions.
        version = code.words(entry.span(2)) if verb in ("exclude", "replace") else ""
        code.add(span, kind, entry.span(1), prefix + code.words(entry.span(1)), qualifier=version)
