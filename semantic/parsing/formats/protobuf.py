"""Protocol buffers: messages and their fields, enums, services and their methods."""

from cowtask import lazy

from ...nodes import Span
from ..findings import Findings
from .code import C_COMMENT, DEPTH, QUOTED, Code

_LEXER = lazy.pattern(rb"(?P<comment>%s)|(?P<string>%s)" % (C_COMMENT, QUOTED))
_TYPE = lazy.pattern(rb"(message|enum|service|oneof|extend)\s+([\w.]+)\Z")
_METHOD = lazy.pattern(rb"rpc\s+(\w+)")
_NUMBERED = lazy.pattern(rb"(?!option\s)[^=]*?(\w+)\s*=\s*(-?\w+)")
_OPTION = lazy.pattern(rb"option\s+([^\s=]+)")
_RESERVED = lazy.pattern(rb"(\d+)(?:\s+to\s+(\d+))?")
_MOST_RESERVED = 1000


def read(text: bytes, findings: Findings) -> None:
    code = Code(text, findings, _LEXER)
    findings.parses = code.pair_brackets()
    _read_body(code, (0, len(text)), "", "", DEPTH)


def _read_body(code: Code, body: Span, keyword: str, owner: str, depth: int) -> None:
    """A number counts as a name, since two fields of one message cannot have the same."""
    numbers: list[int | str] = []
    for start, stop, head, inner in code.statements(body):
        span, at = (start, stop), (code.bare, start, head)
        if inner and (found := _TYPE.match(*at)):
            word, name = found[1].decode(), found[2].decode()
            label = f"extend {name}" if word == "extend" else name
            code.add(span, "block" if word in ("oneof", "extend") else word, found.span(2), label)
            if depth:
                inside = owner if word == "oneof" else f"{owner}.{name}".lstrip(".")
                _read_body(code, inner, word, inside, depth - 1)
        elif keyword == "service" and (found := _METHOD.match(*at)):
            code.add(span, "method", found.span(1), signature=(start, head))
        elif found := _OPTION.match(*at):
            code.add(span, "key", found.span(1), f"option {code.words(found.span(1))}")
        elif keyword and (found := _NUMBERED.match(*at)):
            code.add(span, "variant" if keyword == "enum" else "field", found.span(1))
            numbers.append(found[2].decode())
        elif code.bare.startswith(b"reserved", start):
            for first, last in _RESERVED.findall(*at):
                numbers += range(int(first[:10]), int((last or first)[:10]) + 1)[:_MOST_RESERVED]
        elif code.bare.startswith(b"import", start):
            code.findings.spans["import"].add(span)
    code.findings.bindings += (f"number {number} of {owner}" for number in numbers)
