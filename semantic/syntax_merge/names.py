"""Finds a name that one side has renamed or removed, and that the other has used anew.

Also finds a name that both import in one block of Python, where the outline does not look.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from cowtask import lazy

from .tree import Node, RefusedError

_ROLES = frozenset({"name", "left", "pattern", "declarator", "alias", "parameter"})
_BINDS_ALL = lazy.pattern(r".*(parameters|_parameter|_pattern|pattern_list|import_clause|use_list)")
_IMPORT = lazy.pattern(r"import(_declaration|_statement|ed_names)?|(namespace_)?use_declaration")
_ONLY_USES = lazy.pattern(
    r".*(invocation|call|argument|attribute|scoped|qualified|access|annotation|operator|binary"
    r"|jsx|generic|pair|struct_expression).*"
)


def check_names(versions: Sequence[Node], merged: Node) -> None:
    base, *sides = versions
    lost = {word for side in sides for word in base.words.keys() - side.words.keys()}
    used = {token.meaning for token in merged.tokens() if token.is_named}
    if (lost := lost & used) and not lost.isdisjoint(_defined(base)):
        raise RefusedError("uses a name that is gone")


def check_imports(sides: Sequence[Node], merged: Node) -> None:
    if merged.kind == "block" and merged.separator is not None:
        ours, theirs, counts = (Counter(_imported(block)) for block in (*sides, merged))
        if any(count > max(1, ours[name], theirs[name]) for name, count in counts.items()):
            raise RefusedError("imports a name twice")


def _imported(block: Node) -> Iterator[bytes]:
    for entry in block.entries:
        for node in entry.node.walk() if entry.node.kind.startswith("import_") else ():
            yield from (each.key.name for each in node.entries if each.key)


def _defined(root: Node) -> Iterator[bytes]:
    for node in root.walk():
        if _IMPORT.fullmatch(node.kind):
            yield from (word for word in node.words if word != b"as")
        elif node.kind == "import_spec":  # Go names a package after the end of its path.
            yield node.spelling().strip(b'"').rpartition(b"/")[2]
        elif node.entries and not _ONLY_USES.fullmatch(node.kind):
            for entry in node.entries:
                if entry.role in _ROLES or (_BINDS_ALL.fullmatch(node.kind) and not entry.role):
                    inner = entry.node
                    names = inner.entries if inner.kind == "expression_list" else [entry]
                    yield from (each.node.meaning for each in names if each.node.is_named)
