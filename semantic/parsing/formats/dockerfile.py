"""A Dockerfile's stages, and the arguments before them. A stage with no name goes by its image."""

import re

from cowtask import lazy

from ...nodes import Span
from ..findings import Findings, Found, phrase

_INSTRUCTION = rb"\S(?:%s[ \t]*\r?\n(?:[ \t]*(?:#.*)?\r?\n)*|[^\n]|(?!))*+"
_ESCAPE = lazy.pattern(rb"(?:#.*\n)*?# *escape *= *`", re.IGNORECASE)
_DIRECTIVE = lazy.pattern(rb"# *(?:syntax|escape|check) *=", re.IGNORECASE)
_FROM = lazy.pattern(rb"from[\s\\]+(?:--\S+[\s\\]+)*(\S+)(?:[\s\\]+as[\s\\]+(\S+))?", re.IGNORECASE)
_ARGUMENT = lazy.pattern(rb"arg\s+(\w+)", re.IGNORECASE)
_IMAGE = lazy.pattern(rb"(?:\$\{[^}]*\}|[^@:]|:(?=\d+/))*")
_HERE_DOCUMENT = lazy.pattern(rb"""(?<!\S)\d?<<-?["']?([A-Za-z_][\w.-]*)""")


def read(text: bytes, findings: Findings) -> None:
    instruction = re.compile(_INSTRUCTION % (b"`" if _ESCAPE.match(text) else rb"\\"))
    stages: list[Found] = []
    position = 0
    while line := instruction.search(text, position):
        start = line.start()
        if text.startswith(b"#", start):
            position = start + len(line[0].partition(b"\n")[0].rstrip())
            if not _DIRECTIVE.match(text, start):
                findings.spans["comment"].add((start, position))
            continue
        position = _past_here_documents(text, (start, start + len(line[0].rstrip())))
        if base := _FROM.match(text, start, position):
            image = _IMAGE.match(text, *base.span(1))
            name = base.span(2) if base[2] else image.span() if image else base.span(1)
            # The last stage is the one that is built, and one can only use those above it.
            label = phrase(text[slice(*name)]) or "FROM"
            stages.append(Found(start, position, "stage", label, name, ordered=True))
        elif stages:
            stages[-1] = stages[-1]._replace(stop=position)
        elif argument := _ARGUMENT.match(text, start, position):
            label = phrase(argument[1])
            findings.symbols.append(Found(start, position, "variable", label, argument.span(1)))
    findings.symbols += stages


def _past_here_documents(text: bytes, line: Span) -> int:
    stop = line[1]
    for word in _HERE_DOCUMENT.findall(text, *line):
        if end := re.compile(rb"\n\t*%s(?=[ \t\r]*(?:\n|\Z))" % re.escape(word)).search(text, stop):
            stop = end.end()
    return stop
