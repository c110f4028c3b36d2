"""The ways to tell an entry from its siblings. Each gives None for an entry whose place matters."""

import re

from .tree import Node

_ASSIGNS = frozenset({":", "=", "=>", "Eq", "to"})
_TITLES = frozenset({b"name", b"id", b"Name", b"Include", b"android:name", b"android:id"})
_LITERAL_KEY = re.compile(rb"""(["'`]).*\1|:?[\w$@.:/\\\x80-\xff -]+""", re.S)
_REQUIREMENT = re.compile(rb"@?[\w./-]+(?:::?[A-Za-z][\w.-]*)?")
_TITLED_CALL = re.compile(
    rb"""(?:it|test|describe|gem|\w+\.add_\w*dependency)\(?(["'])(.*?)\1""", re.DOTALL
)
_XML_DEPENDENCY = re.compile(
    rb"<(?:dependency|exclusion)><groupId>([^<]*)</groupId><artifactId>([^<]*)<"
    rb'|<(?:Package|Project)(?:Reference|Version)Include="([^"]*)"'
)
# A shorthand also sets these, though their names do not begin with its own.
_SHORTHANDS = {
    b"font": b"line",
    b"inset": b"top right bottom left",
    b"place": b"align justify",
    b"grid": b"gap row column columns",
    b"text": b"white",
    b"overflow": b"word",
    b"width": b"inline",
    b"height": b"block",
    b"break": b"page",
}
_FAMILIES = {name: family for family, names in _SHORTHANDS.items() for name in names.split()}


def unwrapped(node: Node) -> Node:
    while len(inner := [e.node for e in node.entries if e.node.kind not in ("-", ";")]) == 1:
        node = inner[0]
    return node


def _unquoted(text: bytes) -> bytes:
    return text.strip(b"\"'`").removeprefix(b":")


def text(node: Node) -> bytes | None:
    """A member of a set is its own key."""
    return None if re.search("splat|spread", node.kind) else _unquoted(node.spelling())


def head(node: Node) -> bytes | None:
    """What stands before `:` or `=`, unless that is computed."""
    parts: list[bytes] = []
    for entry in node.entries:
        if entry.node.kind in _ASSIGNS:
            key = b"".join(parts)
            return _unquoted(key) if _LITERAL_KEY.fullmatch(key) else None
        parts.append(entry.node.spelling())
    return None


def head_or_text(node: Node) -> bytes | None:
    """For an entry that may go without a value."""
    has_value = any(entry.node.kind in _ASSIGNS for entry in node.entries)
    return head(node) if has_value else text(node)


def attribute(node: Node) -> bytes | None:
    key = head_or_text(node)
    return key and key.lower()


def last_word(node: Node) -> bytes | None:
    """The name that an import binds."""
    *_, last = (token.meaning for token in node.tokens() if token.kind != ";")
    return last if last not in (b"*", b"}", b"_", b"self") else node.spelling()


def name(node: Node) -> bytes | None:
    """The name that a declaration defines."""
    for role in ("name", "property", "declarator", "definition", "declaration", "left"):
        if inner := node.child(role):
            if re.search("computed|pattern|subscript|attribute$", inner.kind):
                return None
            return name(inner) or _unquoted(inner.spelling())
    inside = "declarator$|variable_declaration|_spec$|_element$|^assignment$|^label$"
    found = next((e.node for e in node.entries if re.search(inside, e.node.kind)), None)
    if found:
        return name(found)
    words = (e.node.meaning for e in node.entries if re.search("identifier$|name$", e.node.kind))
    return next(words, None)


def signature(node: Node) -> bytes | None:
    """The name with the types of its parameters, or with the type that it is a method of."""
    types = [
        (each.node.child("type") or each.node).spelling()
        for entry in node.entries
        if entry.role == "receiver" or "parameter" in entry.node.kind
        for each in entry.node.entries
        if each.is_element
    ]
    key = name(node)
    return key and b"%b(%b" % (key, b",".join(types))


def header(node: Node) -> bytes | None:
    """All before the body, or before the first key of a table."""
    parts = []
    for entry in node.entries:
        if entry.role == "body" or entry.node.kind in ("pair", "block"):
            break
        parts.append(entry.node.spelling())
    return b"".join(parts)


def module(node: Node) -> bytes | None:
    """Where an import takes names from. One that takes none, or all, is there for its effects."""
    source = node.child("source") or node.child("module_name")
    if source is None or node.entries[1].node is source is node.child("source"):
        return None
    if any(each.kind == "wildcard_import" for each in node.walk()):
        return None
    return node.entries[0].node.meaning + b" " + _unquoted(source.spelling())


def used_path(node: Node) -> bytes | None:
    """What a Rust `use` takes names from."""
    argument = node.child("argument")
    return b"use " + (argument.child("path") or argument).spelling() if argument else None


def annotation(node: Node) -> bytes | None:
    return node.spelling().partition(b"(")[0]


def inert_attribute(node: Node) -> bytes | None:
    """A Rust attribute that is no macro, which would rewrite what is below it."""
    known = rb"#!?\[(derive|allow|warn|deny|expect|cfg|doc|inline|must_use|non_exhaustive|serde)\b"
    found = re.match(known, node.spelling())
    return found and (found[0] if found[1] == b"derive" else node.spelling())


def requirement(node: Node) -> bytes | None:
    """The package, whatever version is asked of it."""
    node = unwrapped(node)
    found = None if node.entries else _REQUIREMENT.match(_unquoted(node.meaning))
    if found is None or found[0].startswith(b"-"):
        return None
    return re.sub(rb"[-_.]+", b"-", found[0].lower())


def scalar(node: Node) -> bytes | None:
    """A plain value in a list. A negation overrides only what comes before it."""
    node = unwrapped(node)
    value = _unquoted(node.meaning)
    return None if node.entries or value.startswith((b"!", b"-")) else value


def css_property(node: Node) -> bytes | None:
    """Properties that may override each other share a key."""
    key = (head(node) or b"all").lower()
    if key.startswith(b"--"):
        return key
    family = re.sub(rb"^-\w+-", b"", key).partition(b"-")[0]
    return None if family == b"all" else _FAMILIES.get(family, family)


def css_class(node: Node) -> bytes | None:
    """`p-2` and `p-4` are two values of one thing."""
    return node.meaning.rpartition(b"-")[0] + b"-" if b"-" in node.meaning else node.meaning


def title(node: Node) -> bytes | None:
    """The `name` or `id` of a record in an ordered list."""
    if tag := node.child("tag"):
        named = (e.node for e in tag.entries if e.key and e.key.name in _TITLES)
        return tag.entries[1].node.meaning + b"".join(each.spelling() for each in named)
    for entry in unwrapped(node).entries:
        if entry.key and entry.key.name in _TITLES and entry.node.entries:
            return entry.node.entries[-1].node.spelling()
    return None


def titled_call(node: Node) -> bytes | None:
    """A test by its title, or a gem by its name."""
    found = _TITLED_CALL.match(node.spelling())
    return found[2] if found else None


def go_constant(node: Node) -> bytes | None:
    """One without a value repeats the line above it, and `iota` counts the lines."""
    return name(node) if node.child("value") and b"iota" not in node.words else None


def xml_dependency(node: Node) -> bytes | None:
    """A package that a project file names."""
    found = _XML_DEPENDENCY.match(node.spelling())
    return found and b":".join(filter(None, found.groups()))
