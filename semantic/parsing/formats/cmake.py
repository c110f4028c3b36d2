"""CMake's functions, macros, targets and variables, and the commands that are about a target."""

import re

from cowtask import lazy

from ..findings import Findings
from .code import Code

_LEXER = lazy.pattern(
    rb"(?P<comment>#\[(=*)\[[\s\S]*?\]\2\]|#[^\r\n]*)"
    rb'|(?P<string>"(?:[^"\\]|\\[\s\S]|(?!))*+"|(?<![^\s(])\[(=*)\[[\s\S]*?\]\4\]|\\.)'
)
_COMMAND = lazy.pattern(rb"(?<![^\s)])([A-Za-z_]\w*+)[ \t]*(\()\s*(?:NAME\s+)?([^\s()]*)")
_KINDS = {
    **dict.fromkeys(("add_executable", "add_library", "add_custom_target"), "target"),
    **dict.fromkeys(("option", "set"), "variable"),
    **dict.fromkeys(("find_package", "fetchcontent_declare"), "dependency"),
    "add_test": "test",
}
_ABOUT = ("target_", "set_target_properties", "add_dependencies", "add_subdirectory", "project")


def read(text: bytes, findings: Findings) -> None:
    code = Code(text, findings, _LEXER)
    findings.parses = code.pair_brackets(b"()")
    definitions: list[re.Match[bytes]] = []
    position = 0
    while command := _COMMAND.search(code.bare, position):
        position = code.closers.get(command.start(2), command.end())
        verb, name = command[1].decode().lower(), command.span(3)
        span = command.start(), position
        if verb in ("function", "macro"):
            definitions.append(command)
        elif verb in ("endfunction", "endmacro") and definitions:
            head = definitions.pop()
            signature = head.start(), code.closers.get(head.start(2), head.end())
            code.add((head.start(), position), verb[3:], head.span(3), signature=signature)
        elif verb == "set":
            # A variable may be set many times, each time from the values above it.
            value = code.words((name[1], position - 1))
            code.add(span, "variable", name, qualifier=value, ordered="${" in value)
        elif verb in _KINDS:
            code.add(span, _KINDS[verb], name)
        elif verb.startswith(_ABOUT):
            code.add(span, "block", name, f"{verb}({code.words(name)})", ordered=True)
