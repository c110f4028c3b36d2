"""pip's requirements files. Options belong to the top level, since their order can matter."""

import re

from ..findings import Findings
from .code import Code

_LEXER = re.compile(rb"(?P<comment>(?<!\S)#[^\r\n]*)|(?P<string>(?!))")
_LINE = re.compile(rb"\S(?:\\\r?\n|[^\n])*+")
_NAME = re.compile(rb"([A-Za-z0-9][\w.-]*+)(?=\s*+(?:[\[<>=!~;@\\]|\([<>=!~]|--|$))")
_EGG = re.compile(rb"[#&]egg=([\w.-]+)")
_MARKER = re.compile(rb";((?:(?!\s--)[^\\])*)")
# pip-compile says under each requirement which packages asked for it.
_VIA = re.compile(rb"(?:[ \t]*\r?\n[ \t]+#[^\r\n]*)+")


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
