"""Other ways to parse a file whose syntax error swallowed the symbols after it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise

import tree_sitter as ts

from ..nodes import Span

_OPENERS = {")": "(", "]": "[", "}": "{"}
# A line that is not indented begins a block if the one before it is, or is blank or a bracket.
_BLOCK_START = re.compile(rb"^(?:[ \t}].*|\r?)\n(?=[\w@#\[/])", re.MULTILINE)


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
