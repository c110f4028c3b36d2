"""The ways to tell an entry from its siblings. Each gives None for an entry whose place matters."""

import re
from contextlib import suppress
from itertools import dropwhile, pairwise

from cowtask import lazy

from .tree import Entry, Node

_ASSIGNS = frozenset({":", "=", "=>", "Eq", "to"})
_TITLES = frozenset({b"name", b"id", b"Name", b"Include", b"android:name", b"android:id"})
_LITERAL_KEY = lazy.pattern(rb"""(["'`]).*\1|\["[^"]*"\]|:?[\w$@.:/\\\x80-\xff -]+""", re.S)
_NUMBER = lazy.pattern(rb"-?(0[xob][\da-f_]+|\d[\d_]*(\.\d*)?)", re.IGNORECASE)
_ESCAPE = lazy.pattern(rb"\\(?:u([\da-fA-F]{4})|x([\da-fA-F]{2}))")
_CONSTANT = lazy.pattern(rb"""-?\d\w*|(["'])[^"']*\1|(\w+(\.|::))*(?P<name>[A-Z]\w*)""")
_NAME = lazy.pattern(rb"[A-Za-z_]\w*")
_CONCRETE = lazy.pattern(rb"\*[\w.]+|string|bool|u?int(8|16|32|64)?|float(32|64)")
_JUMP = lazy.pattern(r"(break|continue|return|throw|yield)_statement")
_BLOCKS = frozenset({"block", "statement_block", "compound_statement"})
# Utility classes that set one property, though their names have nothing in common.
_UTILITIES = {
    word: family
    for family in (
        b"block inline inline-block inline-flex inline-grid flex grid table contents hidden",
        b"static fixed absolute relative sticky",
        b"visible invisible",
        b"uppercase lowercase capitalize",
    )
    for word in family.split()
}
_REQUIREMENT = lazy.pattern(rb"@?[\w./-]+(?:::?[A-Za-z][\w.-]*)?")
_TITLED_CALL = lazy.pattern(
    rb"""(?:it|test|describe|gem|\w+\.add_\w*dependency)\(?(["'])(.*?)\1""", re.DOTALL
)
_XML_DEPENDENCY = lazy.pattern(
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


def _value(literal: bytes) -> bytes:
    """The same for all spellings of one number or string."""
    if _NUMBER.fullmatch(literal):
        with suppress(ValueError):
            is_whole = not literal.partition(b".")[2].strip(b"0")
            return b"%d" % int(literal.partition(b".")[0], 0) if is_whole else literal.rstrip(b"0")
    return _ESCAPE.sub(
        lambda found: chr(int(found[1] or found[2], 16)).encode(errors="surrogatepass"),
        _unquoted(literal),
    )


def text(node: Node) -> bytes | None:
    """A member of a set is its own key."""
    return None if re.search("splat|spread", node.kind) else _unquoted(node.spelling())


def head(node: Node) -> bytes | None:
    """What stands before `:` or `=`, unless that is computed."""
    parts: list[bytes] = []
    for entry in node.entries:
        if entry.node.kind in _ASSIGNS:
            key = b"".join(parts)
            return _value(key) if _LITERAL_KEY.fullmatch(key) else None
        parts.append(entry.node.spelling())
    return None


def head_or_text(node: Node) -> bytes | None:
    """For an entry that may go without a value."""
    has_value = any(entry.node.kind in _ASSIGNS for entry in node.entries)
    return head(node) if has_value else text(node)


def attribute(node: Node) -> bytes | None:
    """Vue's `:a` sets `a`. Its `v-bind` and Svelte's `{...rest}` may set any attribute."""
    key = (head_or_text(node) or b"").lower()
    if key in (b"v-bind", b"v-on") or key.startswith(b"{..."):
        return None
    if key in (b"v-else", b"v-else-if"):
        return b"v-if"
    is_bound = node.spelling().startswith((b":", b"v-bind:"))
    key = key.removeprefix(b"v-bind:").strip(b"{}")
    return b":" + key if is_bound and key in (b"class", b"style") else key


def bound(node: Node) -> bytes | None:
    """The variable that a part of a JavaScript pattern sets."""
    value = node.child("value") or node
    value = value.child("left") or value
    return head(node) if value.entries else value.meaning


def parameter(node: Node) -> bytes | None:
    first = next(node.tokens())
    return first.meaning if first.is_named else None


def first_word(node: Node) -> bytes | None:
    """An option such as `rename = "a"`, or a dependency such as `{:a, "1.0"}`."""
    return next((token.meaning for token in node.tokens() if token.is_named), None)


def coordinates(node: Node) -> bytes | None:
    """The group and artifact of a dependency in sbt."""
    found = re.match(rb'"([^"]+)"%+"([^"]+)"%', node.spelling())
    return found and b":".join(found.groups())


def constant(node: Node) -> bytes | None:
    """A literal, or a name without its path. Java's `Dog d` is a pattern, of two words."""
    tokens = list(node.tokens())
    if any(first.is_named and second.is_named for first, second in pairwise(tokens)):
        return None
    found = _CONSTANT.fullmatch(node.spelling())
    return found and (found["name"] or _value(found[0]))


def case(node: Node) -> bytes | None:
    """The one constant that a branch is taken for. In Rust, that is the variant."""
    if pattern := node.child("pattern"):
        label = pattern.entries[0].node
        label = label.child("type") or label
    else:
        first = node.entries[0].node
        labelled = first if first.kind == "switch_label" else node
        label, *rest = [e.node for e in labelled.entries if e.is_element] or [labelled]
        has_guard = any(each.kind == "when_clause" for each in rest)
        if has_guard or (rest and labelled is first) or b"default" in (first.meaning, label.text):
            return None
    if label.kind == "constant_pattern" and re.fullmatch(rb"[A-Z]\w*", label.spelling()):
        return None  # In C# it may be a type, which can include the next one.
    return None if any(entry.separator for entry in label.entries) else constant(label)


def python_case(node: Node) -> bytes | None:
    """A bare name is no constant there: it matches anything."""
    patterns = [e for e in node.entries if e.node.kind in ("case_pattern", "if_clause")]
    if len(patterns) != 1 or patterns[0].separator or _NAME.fullmatch(patterns[0].node.spelling()):
        return None
    return constant(patterns[0].node)


def concrete_type(node: Node) -> bytes | None:
    """The one type of a Go case. A named type may be an interface, which includes others."""
    types = [entry.node.spelling() for entry in node.entries if entry.role == "type"]
    return types[0] if len(types) == 1 and _CONCRETE.fullmatch(types[0]) else None


def closed_cases(switch: Node) -> list[Entry]:
    """The branches that nothing falls into, and that fall into nothing."""
    cases = [entry for entry in switch.entries if entry.is_element and entry.node.entries]
    are_closed = [True, *(_is_closed(entry.node) for entry in cases)]
    return [entry for entry, pair in zip(cases, pairwise(are_closed), strict=True) if all(pair)]


def _is_closed(node: Node) -> bool:
    if node.kind == "switch_rule":
        return True
    code = [e.node for e in node.entries if e.is_element and not e.node.is_comment]
    if code and code[-1].kind in _BLOCKS:
        return _is_closed(code[-1])
    return bool(code and _JUMP.fullmatch(code[-1].kind))


def go_cases(switch: Node) -> list[Entry]:
    """Without a value, the cases are conditions, and the first that holds is taken."""
    return switch.entries if switch.child("value") and b"fallthrough" not in switch.words else []


def all_designated(initializer: Node) -> list[Entry]:
    """An entry with no designator takes its place from the one before it."""
    kinds = {e.node.kind for e in initializer.entries if e.is_element and not e.node.is_comment}
    return initializer.entries if kinds == {"initializer_pair"} else []


def designator(node: Node) -> bytes | None:
    """C's `.a = 1`, or `[A] = 1` with a constant."""
    first = node.entries[0].node if node.entries else node
    return constant(first.entries[1].node) if first.kind == "subscript_designator" else head(node)


def member(node: Node) -> bytes | None:
    """What a C++ constructor initializes. That happens in the order of the fields, not in this."""
    return node.entries[0].node.spelling()


def map_entry(node: Node) -> bytes | None:
    """The constant key of Java's `entry("a", 1)` or C#'s `{ "a", 1 }`."""
    if re.match(rb"(Map\.)?entry\(|\{", node.spelling()):
        values = [e.node for e in (node.child("arguments") or node).entries if e.is_element]
        return constant(values[0]) if len(values) == 2 else None
    return None


def exported(node: Node) -> bytes | None:
    """The name that a statement of CommonJS exports."""
    found = re.match(rb"(?:module\.)?(exports\.[\w$]+)=(?!=)", node.spelling())
    return found and found[1]


def tag_name(node: Node) -> bytes | None:
    return node.meaning.partition(b":")[0]


def variable(node: Node) -> bytes | None:
    """The name in `A=1`."""
    found = re.match(rb"(\w+)(=|\Z)", scalar(node) or b"")
    return found and found[1]


def local_imports(block: Node) -> list[Entry]:
    return [e for e in block.entries if e.node.kind.startswith(("import_", "use_"))]


def bounded(node: Node) -> bytes | None:
    """The type that a Rust `where` says something of."""
    return (node.child("left") or node).spelling()


def keyword_only(parameters: Node) -> list[Entry]:
    stars = ("keyword_separator", "list_splat_pattern")
    return list(dropwhile(lambda entry: entry.node.kind not in stars, parameters.entries))[1:]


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


def nested_path(node: Node) -> bytes | None:
    """What an entry of a Rust `use` list takes names from."""
    return (node.child("path") or node).spelling()


def library(node: Node) -> bytes | None:
    """What a Dart file imports or exports."""
    keyword, uri, *_ = node.tokens()
    return keyword.meaning + b" " + _unquoted(uri.meaning)


def annotation(node: Node) -> bytes | None:
    return node.spelling().partition(b"(")[0]


def inert_attribute(node: Node) -> bytes | None:
    """A Rust attribute that is no macro, which would rewrite what is below it."""
    known = (
        rb"#!?\[(derive|allow|warn|deny|expect|doc|inline|must_use|non_exhaustive|serde|test"
        rb"|ignore|should_panic|track_caller|cold|deprecated)\b"
    )
    found = re.match(known, node.spelling())
    return found and (found[0] if found[1] == b"derive" else node.spelling())


def condition(node: Node) -> bytes | None:
    """Two of Rust's `cfg` must both hold, which neither side has asked for."""
    return b"cfg" if node.spelling().startswith(b"#[cfg(") else None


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
    """`p-2` and `p-4` are two values of one thing, as are `bg-red-500` and `bg-white`."""
    variants, _, name = node.meaning.rpartition(b":")
    return (
        variants + b":" + (_UTILITIES.get(name) or b"".join(name.lstrip(b"-").partition(b"-")[:2]))
    )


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
