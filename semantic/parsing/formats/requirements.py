"""pip's requirements files. Options belong to the top level, since their order can matter."""

import re

from cowtask import lazy

from ..findings import Findings
from .code import Code

_LEXER = lazy.pattern(rb"(?P<comment>(?<!\S)#[^\r\n]*)|(?P<string>(?!))")
_LINE = lazy.pattern(rb"\S(?:\\\r?\n|[^\n]|(?!))*+")
_NAME = lazy.pattern(rb"([A-Za-z0-9][\w.-]*+)(?=\s*+(?:[\[<>=!~;@\\]|\([<>=!~]|--|$))")
_EGG = lazy.pattern(rb"[#&]egg=([\w.-]+)")
_MARKER = lazy.pattern(rb";((?:(?!\s--)[^\\])*)")
# pip-compile says under each requirement which packages asked for it.
_VIA = lazy.pattern(rb"(?:[ \t]*\r?\n[ \t]+#[^\r\n]*)+")


def read(text: bytes, findings: Findings) -> None:
    code = Code(text, findings, _LEXER)
    for line in _LINE.finditer(code.bare):
        start, stop = line.start(), code.trimmed(*line.span())
        if not (name := _NAME.match(code.bare, start, stop) or _EGG.search(code.bare, start, stop)):
            continue
        found = _MARKER.search(code.bare, start, stop)
        marker = code.words(found.span(1)) if found else ""
        via = _VIA.match(text, stop)
        code.add((start, via.end() if via else stop), "dependency", name.span(1), qualifier=marker)
        # To pip, `Flask_Cors` and `flask-cors` are one package.
        package = re.sub(r"[-_.]+", "-", code.words(name.span(1))).lower()
        findings.bindings.append(f"the requirement {package} {marker}".rstrip())
