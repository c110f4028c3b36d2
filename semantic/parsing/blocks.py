"""The nodes of a syntax tree that hold lines: definitions, brackets, branches and long strings."""

import re
from bisect import bisect_right
from collections.abc import Iterator

import tree_sitter as ts

from cowtask import lazy

from ..containers import Chain, Nesting
from ..languages import Language
from ..lines import line_starts, split
from ..nodes import BOM
from .trees import syntax_tree

# Most blocks begin with a keyword or a bracket. These begin with a name, a type or a tag.
_BLOCK = lazy.pattern(
    r".*(declaration|definition|_item|element|_group|(?<!concatenated_)string|string_literal)"
    r"|.*comment|pair|statement|heredoc_body"
)
_PREAMBLE = frozenset({"decorator", "attribute_item", "attribute_list", "modifiers", "comment"})
# These stand before the node that they belong to, and not in it.
_ATTRIBUTES = frozenset({"decorator", "attribute_item"})
_VOID_TAG = lazy.pattern(rb"<(?:area|base|br|col|embed|hr|img|input|link|meta|source|wbr)\b", re.I)
_ACCESS = frozenset({b"public", b"protected", b"private"})

_Block = tuple[int, int, int]
"""Where it starts and stops, and where its head stands."""


def nesting_by_grammar(language: Language, data: bytes) -> Nesting | None:
    """None if the file has a syntax error."""
    text = data.removeprefix(BOM)
    root = syntax_tree(language, text).root_node
    if root.has_error:
        return None
    starts = line_starts(text)
    pending = sorted(_blocks(text, root), key=lambda block: (-block[0], block[1]))
    around: list[tuple[int, Chain]] = [(len(text) + 1, ())]
    nesting = Nesting([], set())
    for index, line in enumerate(split(text)):
        position = starts[index] + len(line) - len(line.lstrip())
        while around[-1][0] <= position:
            around.pop()
        while pending and pending[-1][0] <= position:
            _, stop, head = pending.pop()
            if stop > position:
                chain, head = around[-1][1], bisect_right(starts, head) - 1
                around.append((stop, chain if head in chain else (*chain, head)))
        chain = around[-1][1]
        first = root.descendant_for_byte_range(position, position + 1)
        if first and first.parent and "comment" in first.type + first.parent.type:
            nesting.comments.add(index)
        nesting.chains.append(chain[: chain.index(index)] if index in chain else chain)
    return nesting


def _blocks(text: bytes, root: ts.Node) -> Iterator[_Block]:
    pending = [root]
    while pending:
        parent = pending.pop()
        children = parent.children
        attached: int | None = None
        for node in children:
            start = node.start_byte if attached is None else attached
            if node.type in _ATTRIBUTES:
                attached = start
            elif not node.is_extra:
                attached = None
            if text.find(b"\n", start, node.end_byte) >= 0:
                pending.append(node)
                if _is_block(text, node):
                    # An `else` stands beside its `if`, however deep the grammar puts it.
                    other = node.child_by_field_name("alternative")
                    head = next((c for c in node.children if c.type not in _PREAMBLE), node)
                    yield start, other.start_byte if other else node.end_byte, head.start_byte
        if parent.type in ("field_declaration_list", "body_statement"):
            yield from _access_sections(text, parent, children)


def _is_block(text: bytes, node: ts.Node) -> bool:
    if node.type in _ATTRIBUTES or node.type == "modifiers":
        return False
    if node.type == "else_clause" and node.children[-1].type.startswith("if_"):
        return False
    if node.type == "element" and _VOID_TAG.match(text, node.start_byte):
        return False  # The grammar counts the text after `<br>` to it.
    first = node.child(0) if node.child_count else None
    return bool(
        (first and not first.is_named)
        or _BLOCK.fullmatch(node.type)
        or node.child_by_field_name("body")
    )


def _access_sections(text: bytes, body: ts.Node, children: list[ts.Node]) -> Iterator[_Block]:
    """In C++ and Ruby, `private` holds what follows it."""
    stop = body.end_byte - (body.type == "field_declaration_list")
    for node in reversed(children):
        if (
            node.end_byte - node.start_byte < 10
            and text[node.start_byte : node.end_byte] in _ACCESS
        ):
            yield node.start_byte, stop, node.start_byte
            stop = node.start_byte
