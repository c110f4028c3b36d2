"""SCSS: rules and at-rules as in CSS, and mixins, functions and variables."""

from cowtask import lazy

from ...nodes import Span
from ..findings import Findings
from .code import C_COMMENT, DEPTH, QUOTED, Code

_INTERPOLATION = rb"[#@]\{(?:%s|[^{}]|\{[^{}]*+\}|(?!))*+\}" % QUOTED
_LEXER = lazy.pattern(
    rb"(?P<comment>%s)|(?P<string>" % C_COMMENT
    + rb""""(?:%s|[^"\\\n]|\\\r?[\s\S]|(?!))*+"|%s|%s""" % (_INTERPOLATION, QUOTED, _INTERPOLATION)
    + rb"""|url\([^()"'\n]*+\)|\\.)"""
)
_CALLABLE = lazy.pattern(rb"@(mixin|function)\s+([\w\x80-\xff-]+)")
_VARIABLE = lazy.pattern(rb"(\$[\w\x80-\xff-]+)\s*:")
_IMPORT = lazy.pattern(rb"@(?:use|forward|import)\b")
_CONTROL = lazy.pattern(rb"@(?:if|else|each|for|while)\b")


def read(text: bytes, findings: Findings) -> None:
    code = Code(text, findings, _LEXER)
    findings.parses = code.pair_brackets() and findings.parses
    _read_body(code, (0, len(text)), DEPTH)
    code.note_late(rb"@(?:use|forward)\b", rb"\$|@charset\b")


def _read_body(code: Code, body: Span, depth: int) -> None:
    for start, stop, head, inner in code.statements(body):
        span, at = (start, stop), (code.bare, start, head)
        if found := _CALLABLE.match(*at):
            code.add(span, found[1].decode(), found.span(2), signature=(start, head))
        elif found := _VARIABLE.match(*at):
            uses_others = b"$" in code.text[found.end() : stop]
            code.add(span, "variable", found.span(1), ordered=uses_others)
        elif _IMPORT.match(*at):
            code.findings.spans["import"].add(span)
        elif inner and not _CONTROL.match(*at):
            code.add(span, "rule", (start, head))
            if depth and not code.bare.startswith(b"@keyframes", start):
                _read_body(code, inner, depth - 1)
