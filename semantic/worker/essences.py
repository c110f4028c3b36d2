"""The essence of a symbol: its tokens, and their places in the syntax tree.

It passes over more than the mark "formatting only" does, namely what formatters also change: the
kind of quotes, a comma before a closing bracket, and idle parentheses and semicolons.
"""

from collections.abc import Hashable, Iterator
from hashlib import sha256

import tree_sitter as ts

from ..comparison import Pair, listed
from ..languages import Language
from ..nodes import Source
from .marks import VERBATIM, Version, own_spans

_SCRIPTS = ("javascript", "typescript", "tsx")
_OPENING, _CLOSING = ("(", "[", "{", ","), (")", "]", "}")
# In `a[1,]` the comma makes a tuple, and a macro may do anything with one.
_COMMA_COUNTS = ("subscript", "token_tree")
_SEMICOLON_COUNTS = ("for_statement", "empty_statement")


def of_changes(language: Language, root: Pair) -> dict[str, str]:
    source = root.sources[1]
    version, found = _Essence(language, source), {}
    for pair in listed(root):
        if node := pair.new:
            # Members have essences of their own, unless they came with their container.
            spans = own_spans(node) if pair.old else [(node.start, node.stop)]
            if source.parsed.parses and not language.large:
                shape = version.shape(spans)
            else:
                shape = [source.data[start:stop].strip() for start, stop in spans]
            found[pair.name] = sha256(ascii(shape).encode()).hexdigest()
    return found


class _Essence(Version):
    def __init__(self, language: Language, source: Source) -> None:
        super().__init__(language, source)
        self._is_script = language.name in _SCRIPTS
        self._is_loose = self._is_script or language.name == "python"

    def _tokens(self, text: bytes, start: int, stop: int) -> Iterator[Hashable]:
        pending: list[tuple[ts.Node, int, str]] = [(self._root, 0, "")]
        # How far up the tree lies between two tokens. It tells `return a` from two statements.
        highest = 0
        while pending:
            node, depth, parent = pending.pop()
            kind = node.type
            if node.end_byte <= start or node.start_byte >= stop or self._is_idle(node, parent):
                continue
            highest = min(highest, depth)
            if node.child_count and not VERBATIM.search(kind):
                depth += not (self._is_loose and kind == "parenthesized_expression")
                pending += ((child, depth, kind) for child in reversed(node.children))
            elif node.start_byte >= start:
                content = text[node.start_byte : min(node.end_byte, stop)]
                content = content.replace(b"\r\n", b"\n").rstrip(b"\n")
                if self._is_loose and kind == "string":
                    content = _in_double_quotes(content)
                # A token's own kind says what it is, but a bracket's or a keyword's does not.
                yield highest, depth, kind if node.is_named else parent, content
                highest = depth

    def _is_idle(self, node: ts.Node, parent: str) -> bool:
        kind = node.type
        if kind == "," and parent not in _COMMA_COUNTS:
            before, after = node.prev_sibling, node.next_sibling
            while after and "comment" in after.type:
                after = after.next_sibling
            return bool(before and after and before.type not in _OPENING and after.type in _CLOSING)
        if kind == ";":
            return self._is_script and parent not in _SEMICOLON_COUNTS
        if kind in ("(", ")"):
            return self._is_loose and parent in (
                "parenthesized_expression",
                "import_from_statement",
            )
        return "comment" in kind or kind == "line_continuation"


def _in_double_quotes(string: bytes) -> bytes:
    """Unless it holds a quote of either kind, whose meaning would change."""
    inside = string.lstrip(b"bBfFrRuU").strip(b"'")
    return string if b"'" in inside or b'"' in inside else string.replace(b"'", b'"')
