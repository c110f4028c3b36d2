"""Finds the symbols around a syntax error.

An error can swallow the symbols after it, so `attempts` gives other ways to parse the file. After
an open quote or bracket a symbol runs on over its neighbours, and its selector would take their
changes along. `cut_overruns` ends it where its indent ends.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise

import tree_sitter as ts

from cowtask import lazy

from ..languages import Language
from ..nodes import Span
from .findings import Findings, Found
from .query import run_query
from .trees import syntax_tree

_OPENERS = {")": "(", "]": "[", "}": "{"}
# A line that is not indented begins a block if the one before it is, or is blank or a bracket.
_BLOCK_START = lazy.pattern(rb"^(?:[ \t}].*|\r?)\n(?=[\w@#\[/])", re.MULTILINE)
# What these hold need not be indented.
_FLAT = frozenset({"element", "namespace", "module", "section", "document", "metadata", "block"})
_LINE = lazy.pattern(rb"\n([ \t]*)(\S[^\n]*)")
# These lines go on with a symbol even at its own indent: brackets, keywords, comments and labels.
_GOES_ON = lazy.pattern(
    rb"[{})\];#]|/[/*]|\*[ /]|--|- |(?:end|rescue|ensure|else|where|case|default)\b(?![ \t]*[=:] )"
)
_LABEL = lazy.pattern(rb"\w+(?: slots)?:\s*$")
_HEADER = lazy.pattern(rb"\[+[^,\n]*$")
# Each costs a parse of the text that was cut off.
_MOST_REREADS = 20


def attempts(root: ts.Node, text: bytes) -> Iterator[list[tuple[bytes, Span]]]:
    """Each attempt is a list of texts, with the span of each that is to be parsed on its own."""
    if unclosed := _unclosed_brackets(root):
        blanked = bytearray(text)
        for position in unclosed:
            blanked[position] = ord(" ")
        yield [(bytes(blanked), (0, len(text)))]
    edges = [0, *(match.end() for match in _BLOCK_START.finditer(text)), len(text)]
    cuts = {0, len(text)}
    for node in [root] if root.is_error else root.children:
        if node.has_error:
            first = max(bisect_right(edges, node.start_byte) - 1, 0)
            cuts.update(edges[first : bisect_left(edges, node.end_byte) + 1])
    if len(cuts) > 2:
        yield [(text, span) for span in pairwise(sorted(cuts))]


def _unclosed_brackets(root: ts.Node) -> list[int]:
    """Looks only inside nodes with errors, since the brackets of all others are balanced."""
    open_brackets: list[ts.Node] = []
    unclosed = []
    pending = [root]
    while pending:
        node = pending.pop()
        if node.is_missing:
            continue
        if node.has_error:
            pending += reversed(node.children)
        elif node.type in _OPENERS.values():
            open_brackets.append(node)
        elif node.type in _OPENERS and any(b.type == _OPENERS[node.type] for b in open_brackets):
            while (bracket := open_brackets.pop()).type != _OPENERS[node.type]:
                unclosed.append(bracket)
    return [bracket.start_byte for bracket in unclosed + open_brackets]


def cut_overruns(language: Language, text: bytes, root: ts.Node, findings: Findings) -> None:
    """What is cut off is read again on its own, so that its symbols get their names."""
    errors = list(_errors(root))
    pending = sorted(findings.symbols, key=lambda found: -found.start)
    findings.symbols = []
    rereads = 0
    while pending:
        found = pending.pop()
        if (cut := _overrun(language, text, found)) is not None:
            tail, stop = Findings(parses=False), _line_end(text, found.stop)
            is_broken = any(first <= stop and found.start <= last for first, last in errors)
            if (rereads := rereads + 1) <= _MOST_REREADS:
                tail_root = syntax_tree(language, text, (cut, stop)).root_node
                run_query(language, text, tail_root, tail)
                errors += _errors(tail_root)
            # An open quote pairs with the next one, so the error may only show further down.
            if is_broken or any(not text[cut : each.start].strip() for each in tail.symbols):
                for name in ("opaque", "comment"):
                    spans = findings.spans[name]
                    spans -= {span for span in spans if found.start <= span[0] < cut < span[1]}
                    spans |= tail.spans[name]
                known = {each.start for each in pending}
                pending += (each for each in tail.symbols if each.start not in known)
                pending.sort(key=lambda each: -each.start)
                own = text[found.start : cut].rstrip().removesuffix(b"," * found.listed)
                found = found._replace(stop=found.start + len(own))
        findings.symbols.append(found)


def _errors(root: ts.Node) -> Iterator[Span]:
    pending = [root]
    while pending:
        node = pending.pop()
        inner = [child for child in node.children if child.has_error]
        if inner and not node.is_error:
            pending += inner
        elif node.has_error:
            yield node.byte_range


def _overrun(language: Language, text: bytes, found: Found) -> int | None:
    """Where the first line begins that by its indent is no part of the symbol."""
    if found.kind in _FLAT:
        return None
    head = max(found.start, found.name[0])
    first = text[text.rfind(b"\n", 0, head) + 1 : head]
    indent = len(first) - len(first.lstrip(b" \t"))
    for line in _LINE.finditer(text, max(head, found.name[1]), _line_end(text, found.stop)):
        if line.start(2) >= found.stop:
            break
        if language.name == "toml" and found.kind != "key":
            is_outside = bool(_HEADER.match(line[2]))
        elif language.name == "sql":
            is_outside = len(line[1]) <= indent and line[2][:7].upper() == b"CREATE "
        else:
            is_label = language.grammar != "yaml" and _LABEL.match(line[2])
            is_outside = len(line[1]) <= indent and not (is_label or _GOES_ON.match(line[2]))
        if is_outside:
            return line.start() + 1
    return None


def _line_end(text: bytes, position: int) -> int:
    end = text.find(b"\n", position)
    return len(text) if end < 0 else end
