"""A Makefile's targets and variables. Conditionals belong to what they stand in."""

import re
from collections.abc import Sequence

from cowtask import lazy

from ..findings import Findings, Found, phrase

_LINE = lazy.pattern(rb"(?:\\\r?\n|[^\n]|(?!))++")
_REFERENCE = rb"\$[({](?:[^(){}]|[({](?:[^(){}]|[({][^(){}]*+[)}]|(?!))*+[)}]|(?!))*+[)}]"
_MODIFIERS = rb"(?:(?:export|override|private)[ \t]+)*"
_VARIABLE = lazy.pattern(
    rb"%s((?:%s|[^\s:=#+?!]|\+(?!=)|(?!))++)[ \t]*([+?!]|:{0,3})=" % (_MODIFIERS, _REFERENCE)
)
_DEFINE = lazy.pattern(rb"%sdefine[ \t]+([^\s:=+?]+)" % _MODIFIERS)
_RULE = lazy.pattern(rb"((?:%s|[^:=#;]|(?!))++)::?(?!=)" % _REFERENCE)
_SPECIAL = lazy.pattern(rb"\.[A-Z_]+\s*:|(?:-?s?include|vpath|export|unexport)\s")
_CONDITIONAL = lazy.pattern(rb"(?:(if(?:n?def|n?eq)?)|(endif)|else)(?![\w.:-])")
_PHONY = lazy.pattern(rb"\.PHONY[ \t]*:[ \t]*(\S+)\s*\Z")

_Lines = Sequence[re.Match[bytes]]


def read(text: bytes, findings: Findings) -> None:
    lines = [line for line in _LINE.finditer(text) if line[0].strip()]
    index, has_rule = 0, False
    while index < len(lines):
        line, last = lines[index], index
        at = start, _ = line.end() - len(line[0].lstrip()), _stop(line)
        found = None
        if text.startswith(b"#", start):
            findings.spans["comment"].add(at)
        elif name := _DEFINE.match(text, *at):
            last = _end_of_define(lines, index)
            found = _found("macro", name, _stop(lines[last]))
        elif name := _VARIABLE.match(text, *at):
            # A variable may be added to many times. A value that is fixed at once needs its place.
            more = phrase(text[name.start(2) : at[1]]) if name[2] == b"+" else ""
            is_ordered = bool(more) or (name[2] not in (b"", b"?") and b"$" in line[0])
            found = _found("variable", name, at[1])._replace(qualifier=more, ordered=is_ordered)
        elif _SPECIAL.match(text, *at) or _CONDITIONAL.match(text, *at):
            phony, below = _PHONY.match(text, *at), lines[index + 1 : index + 2]
            if phony and below and below[0][0].partition(b":")[0].rstrip() == phony[1]:
                findings.spans["attached"].add(at)
        elif not line[0].startswith(b"\t") and (name := _RULE.match(text, *at)):
            last = _end_of_recipe(lines, index)
            # Only one rule of a target may have commands. The first target is the default.
            more = phrase(text[name.end() : at[1]]) if last == index else ""
            found = _found("target", name, _stop(lines[last]))
            found, has_rule = found._replace(qualifier=more, ordered=not has_rule), True
        if found:
            findings.symbols.append(found)
        index = last + 1


def _stop(line: re.Match[bytes]) -> int:
    return line.start() + len(line[0].rstrip())


def _found(kind: str, name: re.Match[bytes], stop: int) -> Found:
    words = name[1].rstrip()
    label = phrase(re.sub(rb"\\\r?\n", b" ", words))
    return Found(name.start(), stop, kind, label, (name.start(1), name.start(1) + len(words)))


def _end_of_define(lines: _Lines, first: int) -> int:
    depth = 0
    for index in range(first, len(lines)):
        words = lines[index][0].strip()
        depth += bool(_DEFINE.match(words)) - words.startswith(b"endef")
        if not depth:
            return index
    return first


def _end_of_recipe(lines: _Lines, first: int) -> int:
    """The commands go on across comments, and across the conditionals that begin among them."""
    last, depth, has_command = first, 0, False
    for index in range(first + 1, len(lines)):
        line = lines[index][0]
        if line.startswith(b"\t"):
            has_command = True
        elif conditional := _CONDITIONAL.match(line.lstrip()):
            if not (depth or conditional[1]):
                break
            depth += bool(conditional[1]) - bool(conditional[2])
        elif not line.lstrip().startswith(b"#"):
            break
        if has_command and not depth:
            last, has_command = index, False
    return last
