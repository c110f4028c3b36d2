"""Pairs of edits that fit together as text, though what they mean together would be a guess."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from cowtask import lazy

from .tree import Entry, Node

_RECORDS = frozenset(
    {"object", "block_mapping", "flow_mapping", "inline_table", "body", "element", "start_tag"}
)
_LISTS = frozenset({"array", "block_sequence", "flow_sequence"})
_PACKAGE = frozenset(b"name artifactId groupId Include source repo git package image".split())
_VERSION = frozenset(b"version Version rev tag".split())
_NAME_LISTS = frozenset({"imported_names", "named_imports", "export_clause", "use_list"})
_OPERATION = lazy.pattern(r"(binary|boolean|comparison|unary|augmented_assignment|update|range).*")
_CALLABLE = lazy.pattern("function|method|constructor|_item")
_SUFFIX = lazy.pattern(rb"(/index)?(\.[cm]?[jt]sx?)?\"?$")


def is_order_a_guess(versions: Sequence[Node]) -> bool:
    """Whether both add entries with precedence at one place, or one moves what a new one reads."""
    base, *sides = (dict(_sequences(root, ())) for root in versions)
    for way in base.keys() & sides[0].keys() & sides[1].keys():
        old, mine, other = base[way], sides[0][way], sides[1][way]
        if _reads_what_moved(old, mine, other) or _reads_what_moved(old, other, mine):
            return True
    ours, theirs = (_additions(base, side) for side in sides)
    shared = ours.keys() & theirs.keys()
    return any(ours[place] - theirs[place] and theirs[place] - ours[place] for place in shared)


def _sequences(node: Node, way: tuple[Hashable, ...]) -> Iterator[tuple[Hashable, list[Entry]]]:
    if node.separator is not None or any(e.key and e.key.has_precedence for e in node.entries):
        yield way, node.entries
    for entry in node.entries:
        if entry.node.entries:
            step = entry.key.name if entry.key else entry.node.kind
            yield from _sequences(entry.node, (*way, step))


def _additions(
    base: dict[Hashable, list[Entry]], side: dict[Hashable, list[Entry]]
) -> dict[Hashable, set[Hashable]]:
    """The new entries with precedence, under their container and the old entry before them."""
    found: dict[Hashable, set[Hashable]] = defaultdict(set)
    for way, entries in side.items():
        old, previous = set(map(_mark, base.get(way, ()))), None
        for entry in entries:
            if (mark := _mark(entry)) in old:
                previous = mark
            elif entry.key and entry.key.has_precedence:
                found[way, previous].add(mark)
    return found


def _reads_what_moved(old: list[Entry], mover: list[Entry], adder: list[Entry]) -> bool:
    """A value or a class must follow what it is made from, whereas a function may come first."""
    before, after = (
        dict.fromkeys(e.key.name for e in entries if e.key and e.key.is_sole and not e.key.sorts)
        for entries in (old, mover)
    )
    pairs = zip(filter(after.__contains__, before), filter(before.__contains__, after), strict=True)
    moved = {name for pair in pairs if pair[0] != pair[1] for name in pair}
    new = (e.node for e in adder if moved and e.key and e.key.name not in before)
    return any(moved & node.words.keys() for node in new if not _CALLABLE.search(node.kind))


def _mark(entry: Entry) -> Hashable:
    return entry.key.name if entry.key else entry.node.kind


def is_version_a_guess(versions: Sequence[Node]) -> bool:
    """Whether one side replaces a package with another, while the other gives it a new version."""
    base, ours, theirs = (set(_packages(root, is_nested=False)) for root in versions)
    for replacer, other in ((ours, theirs), (theirs, ours)):
        gone = {name for name, _ in base} - {name for name, _ in replacer}
        if any(name in gone for name, _ in other - base):
            return True
    return False


def _packages(node: Node, is_nested: bool) -> Iterator[tuple[Hashable, Hashable]]:
    """The outermost record names the project itself, which may be renamed and released at once."""
    if is_nested and node.kind in _RECORDS:
        fields = [(_field(entry), entry.node) for entry in node.entries]
        name, version = (
            frozenset(value.spelling() for field, value in fields if field in wanted)
            for wanted in (_PACKAGE, _VERSION)
        )
        if name and version:
            yield name, version
    for entry in node.entries:
        yield from _packages(entry.node, is_nested or node.kind in _RECORDS | _LISTS)


def _field(entry: Entry) -> bytes | None:
    tag = entry.node.child("tag")
    return tag.entries[1].node.meaning if tag else entry.key and entry.key.name


def is_module_a_guess(versions: Sequence[Node]) -> bool:
    """Whether one side adds a name to an import that the other has turned to another module.

    From `typing` to `collections.abc` only some names have moved. A module that keeps its own name
    is taken to have moved as a whole. An import of types cannot bring a value.
    """
    base, ours, theirs = map(_imports, versions)
    for turner, other in ((ours, theirs), (theirs, ours)):
        for source in base.keys() - turner.keys():
            if other.get(source, set()) - base[source]:
                heirs = (new for new, names in turner.items() if names & base[source])
                if any(_stem(new[0]) != _stem(source[0]) or new[1] > source[1] for new in heirs):
                    return True
    return False


def _imports(root: Node) -> dict[tuple[bytes, bool], set[bytes]]:
    """The names that are taken from each module, apart from those that are taken as types."""
    found: dict[tuple[bytes, bool], set[bytes]] = defaultdict(set)
    for node in root.walk():
        if node.kind in ("import_statement", "export_statement", "import_from_statement"):
            module = node.child("source") or node.child("module_name")
        elif node.kind == "use_declaration" and (argument := node.child("argument")):
            module, node = argument.child("path"), argument
        else:
            continue
        lists = (each for each in node.walk() if each.kind in _NAME_LISTS)
        if listed := next(lists, node.child("name")):
            is_of_types = any(entry.node.kind == "type" for entry in node.entries)
            names = listed.words.keys() - {b"as", b"type"}
            found[module.spelling() if module else b"", is_of_types] |= names
    return found


def _stem(module: bytes) -> bytes:
    return re.split(rb'[./:"]', _SUFFIX.sub(b"", module, count=1))[-1]


def changes_operator(base: Node, ours: Node, theirs: Node) -> bool:
    """`i < n` to `i <= n` and to `i < n + 1` are two cures for one fault."""
    is_operation = any(_OPERATION.fullmatch(node.kind) for node in (base, ours, theirs))
    return is_operation and not _operators(base) == _operators(ours) == _operators(theirs)


def _operators(node: Node) -> list[str]:
    return [entry.node.kind for entry in node.entries if not entry.is_element]


def mends_twice(old: Node, wrapped: Node, edited: Node) -> bool:
    """As `not (a == b)` with `a != b`, or `f(a) + 1` with `f(a + 1)`."""
    if old.shape == edited.shape:
        return False
    if _OPERATION.fullmatch(old.kind) and _operators(old) != _operators(edited):
        return True
    if old.kind == "union_type" and len(old.entries) < len(edited.entries):
        return any(node.kind == "parenthesized_type" for node in wrapped.walk())
    outside, inside = wrapped.words - old.words, edited.words - old.words
    return bool(_OPERATION.fullmatch(wrapped.kind) and outside) and outside <= inside


def retypes(base: Node, first: Node, second: Node) -> bool:
    """Whether one changes the type of `int a, b`, and the other declares one more with it."""
    old, new = base.child("type"), first.child("type")
    before, after = (
        sum(entry.role in ("name", "declarator") for entry in node.entries)
        for node in (base, second)
    )
    return bool(old and new and old.shape != new.shape) and 0 < before < after
