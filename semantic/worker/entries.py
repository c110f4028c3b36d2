"""A Python file's statements and dict entries, of which its outline lists only some.

`excerpts.py` may cut those that have a kind. No check reads one of them together with its
siblings, as `flaws.py` does with the fields of a record or an enum.
"""

from collections.abc import Iterator

import tree_sitter as ts

from cowtask import lazy

from ..nodes import PLAIN, Node, top_level

_LISTS = frozenset({"module", "block", "dictionary"})
_JUDGED_BASE = lazy.pattern(rb"Enum|Flag|Choices|NamedTuple")
_INNER_CLASS = lazy.pattern(rb"\sclass\s")
_EMPTY_LINE = lazy.pattern(rb"\n\s*\n")
# Fewer lines cannot hold the entries that stay around a cut.
_LEAST_BREAKS = 3


def entries(text: bytes, root: ts.Node, shift: int) -> Node:
    """The members of each node are one list of siblings, or further lists. `shift` is a BOM's."""

    def lists_in(node: ts.Node) -> Iterator[Node]:
        if node.type == "function_definition":
            return
        if text.count(b"\n", node.start_byte, node.end_byte) < _LEAST_BREAKS:
            return
        if node.type not in _LISTS:
            yield from (found for child in node.named_children for found in lists_in(child))
            return
        start, stop = node.start_byte + shift, node.end_byte + shift
        yield Node("", "", start, stop, stop, tuple(members_of(node)))

    def members_of(node: ts.Node) -> Iterator[Node]:
        owner = node.parent
        is_judged = owner is not None and owner.type == "class_definition" and _is_judged(owner)
        children = node.children
        places = [at for at, child in enumerate(children) if child.is_named and not child.is_extra]
        for at, following in zip(places, [*places[1:], len(children)], strict=False):
            child, end = children[at], children[following - 1].end_byte
            label = _label(text, child, is_judged=is_judged)
            if child.type == "pair" and following < len(children):
                # An empty line ends a group of keys that may be sorted by itself.
                gap = _EMPTY_LINE.search(text, child.end_byte, children[following].start_byte)
                label = None if gap else label
            span = child.start_byte + shift, child.end_byte + shift, end + shift
            # A side may make a record of a class, which the fields that stay must then show.
            kind = "method" if node.type == "block" and "definition" in child.type else PLAIN
            yield Node("" if label is None else kind, label or "", *span, tuple(lists_in(child)))

    return top_level(len(text) + shift, tuple(lists_in(root)))


def _is_judged(definition: ts.Node) -> bool:
    """Whether the class may be a record or an enum."""
    bases = definition.child_by_field_name("superclasses")
    is_decorated = definition.parent and definition.parent.type == "decorated_definition"
    return bool(is_decorated or (bases and _JUDGED_BASE.search(bases.text or b"")))


def _label(text: bytes, node: ts.Node, *, is_judged: bool) -> str | None:
    """The name or key that a plain entry defines, else all of its text. None for other entries."""
    node = node.child_by_field_name("definition") or node
    match node.type:
        case "pair":
            name = node.child_by_field_name("key")
        case "expression_statement" if not is_judged:
            name = node.children[0].child_by_field_name("left") or node
        case "function_definition":
            name = node.child_by_field_name("name")
        case "class_definition" if not _is_judged(node):
            has_inner = _INNER_CLASS.search(text, node.start_byte, node.end_byte)
            name = None if has_inner else node.child_by_field_name("name")
        case _:
            return None
    return name and text[name.start_byte : name.end_byte].decode(errors="replace").strip("\"'")
