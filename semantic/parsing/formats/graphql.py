"""GraphQL: a schema's types with their fields, and operations and fragments."""

from cowtask import lazy

from ...nodes import Span
from ..findings import Findings
from .code import Code

_LEXER = lazy.pattern(
    rb'(?P<comment>#[^\r\n]*)|(?P<string>"{3}(?:\\"{3}|[\s\S])*?"{3}|"(?:[^"\\\n]|\\.|(?!))*+")'
)
_KINDS = {
    **dict.fromkeys((b"type", b"input", b"union", b"scalar"), "type"),
    **dict.fromkeys(
        (b"query", b"mutation", b"subscription", b"fragment", b"directive"), "function"
    ),
    b"interface": "interface",
    b"enum": "enum",
    b"schema": "block",
}
_DESCRIPTION = rb'(?:"_*+"\s*+)?'
_DIRECTIVES = rb"(?:\s*+@\w++(?:\s*+\( *+\))?|(?!))*+"
_DEFINITION = lazy.pattern(
    rb"%s(?<![\w@])(extend\s++)?(%s)\b\s*+(@?\w*+)" % (_DESCRIPTION, b"|".join(_KINDS))
)
_FIELD = lazy.pattern(
    rb"%s(?<!\w)(\w++)\s*+(?:\( *+\))?\s*+:\s*+(?:\w++|\[ *+\])!?" % _DESCRIPTION
    + rb'(?:\s*+=\s*+(?:[\w.+-]++|"_*+"|[\[{] *+[\]}]))?%s' % _DIRECTIVES
)
_VALUE = lazy.pattern(rb"%s(\w++)%s" % (_DESCRIPTION, _DIRECTIVES))
_OPENER = lazy.pattern(rb"[(\[{]")


def read(text: bytes, findings: Findings) -> None:
    code = Code(text, findings, _LEXER)
    findings.parses = code.pair_brackets()
    flat = _flattened(code, (0, len(text)))
    heads = list(_DEFINITION.finditer(flat))
    limits = [*(head.start() for head in heads), len(text)][1:]
    for head, limit in zip(heads, limits, strict=True):
        brace = flat.find(b"{", head.end(), limit)
        stop = code.closers.get(brace) or code.trimmed(head.start(), limit)
        span, kind, name = (head.start(), stop), _KINDS[head[2]], head.span(3 if head[3] else 2)
        if head[1]:
            label = code.words(name)
            code.add(span, "block", name, f"extend {label}", scope=label)
        else:
            signature = (head.start(2), stop if brace < 0 else brace)
            code.add(span, kind, name, signature=signature if kind == "function" else (0, 0))
        if brace in code.closers and kind != "function":
            _read_members(code, (brace + 1, stop - 1), "variant" if kind == "enum" else "field")


def _read_members(code: Code, body: Span, kind: str) -> None:
    for member in (_FIELD if kind == "field" else _VALUE).finditer(_flattened(code, body)):
        start, stop, first, last = (body[0] + at for at in (*member.span(), *member.span(1)))
        code.add((start, stop), kind, (first, last))


def _flattened(code: Code, span: Span) -> bytes:
    """A part of the text, with blanks in its brackets."""
    position, stop = span
    parts: list[bytes] = []
    while opener := _OPENER.search(code.bare, position, stop):
        end = min(code.closers.get(opener.start(), 0) - 1, stop)
        parts += code.bare[position : opener.end()], b" " * (end - opener.end())
        position = max(end, opener.end())
    return b"".join([*parts, code.bare[position:stop]])
