"""The places in each language where order means nothing. Everywhere else it is taken to matter."""

import re
from collections.abc import Callable
from functools import cache
from itertools import islice
from operator import attrgetter

from cowtask import lazy
from cowtask.lazy import NamedTuple

from . import keys
from .tree import Entry, Key, Node


class Place(NamedTuple):
    """Where a node stands."""

    language: str
    path: str
    parent: str
    lead: bytes
    """The text just before it."""
    keys: str
    """In a file of data, the keys that lead to it, each after a `/`."""


class Free(NamedTuple):
    """In these containers, entries of these kinds may stand in any order."""

    containers: str
    """Kinds of nodes. `a>b` is a `b` directly in an `a`."""
    entries: str = ""
    """A pattern for their kinds. Without one, all but keywords and brackets."""
    key: Callable[[Node], bytes | None] = keys.text
    separator: bytes = b","
    after: bytes = b""
    """A pattern for the code just before the container."""
    under: str = ""
    """A pattern for the end of the file's path, a `:` and the keys that lead to the container."""
    is_sole: bool = True
    sorts: bool = True
    among: Callable[[Node], list[Entry]] = attrgetter("entries")
    """The entries of a container that the rule is about."""


class Ordered(NamedTuple):
    """Entries that look like free ones, but whose order is known to matter."""

    containers: str
    begins: bytes = b""
    """A pattern for the start of an entry with its decorators, without white space."""
    after: bytes = b""
    under: str = ""


def _cases(containers: str, among: Callable[[Node], list[Entry]] = keys.closed_cases) -> Free:
    return Free(
        containers, r"(switch|expression|case|match)_.*", keys.case, b"", sorts=False, among=among
    )


def _members(
    containers: str, entries: str, key: Callable[[Node], bytes | None] = keys.name
) -> Free:
    return Free(containers, entries, key, b"", sorts=False)


def _imports(
    containers: str, entries: str, key: Callable[[Node], bytes | None] = keys.text
) -> Free:
    return Free(containers, entries, key, b"", is_sole=False)


def _interface(node: Node) -> bytes | None:
    return keys.text(node) if re.match(rb"I[A-Z][a-z]", node.spelling()) else None


_PYTHON_BODIES = "module class_definition>block"
_PYTHON = (
    _imports("module", "import_statement"),
    _imports("module", "import_from_statement", keys.module),
    _imports("block", "import_statement")._replace(among=keys.local_imports),
    _imports("block", "import_from_statement", keys.module)._replace(among=keys.local_imports),
    _members(_PYTHON_BODIES, ".*_definition|expression_statement"),
    Free("imported_names import_statement", "dotted_name|aliased_import", keys.last_word),
    Free("set global_statement nonlocal_statement"),
    Free("union_type", separator=b"|"),
    Free("union_pattern", key=keys.constant, separator=b"|"),
    Free("match_statement>block", "case_clause", keys.python_case, b"", sorts=False),
    Free("dictionary", "pair", keys.head),
    Free("argument_list", "keyword_argument", keys.head, after=rb"(?<!OrderedDict)(?<!Enum)"),
    Free("list tuple", "string", after=rb"\b(__all__|__slots__)\s*(:[^=\n]+)?\+?="),
    Free("list tuple", after=rb"\b(set|frozenset)\(|\bexcept\*?|\bis(instance|subclass)\([\w.]+,"),
    Free("comparison_operator>list comparison_operator>tuple", after=rb"\bin"),
    Free("parameters", "", keys.parameter, sorts=False, among=keys.keyword_only),
    Free("type_parameter", after=rb"\b(Union|Literal)"),
    Free("list", "string", keys.requirement, after=rb"\b(install_requires|tests_require)\s*="),
    Free("pair>list", "string", keys.requirement, after=rb"\bextras_require\s*=\s*\{[^{}]*"),
)
_SCRIPT = (
    _imports("program", "import_statement", keys.module),
    _imports("program", "export_statement", keys.module),
    Free(
        "program",
        "(function|class|interface|type_alias|enum|lexical)_declaration|export_statement",
        keys.name,
        b"",
        sorts=False,
    ),
    _members("program statement_block", "expression_statement", keys.titled_call),
    _members("program", "expression_statement", keys.exported),
    _members("class_body", "method_definition|.*field_definition|.*method_signature"),
    Free("interface_body object_type", "(property|method)_signature", keys.name, b";"),
    Free("named_imports export_clause", key=keys.last_word),
    Free("object", "pair|shorthand.*", keys.head_or_text),
    Free("object_pattern", "pair.*|shorthand.*|object_assignment.*", keys.bound),
    _cases("switch_body"),
    Free("intersection_type", separator=b"&"),
    Free("object", "method_definition", keys.name),
    Free("enum_body", "enum_assignment", keys.head, sorts=False),
    Free("union_type", separator=b"|"),
    Free("implements_clause extends_type_clause"),
    _members("class_heritage", "", lambda _: None),  # Its clauses have their ranks.
    Free("array", after=rb"\bnew Set(<[^(]*>)?\("),
    Free("array", "identifier", after=rb"@NgModule\(\{[^{}]*\b(declarations|exports):"),
    Free("jsx_opening_element jsx_self_closing_element", "jsx_attribute", keys.head_or_text, b""),
    Free("class_names", key=keys.css_class, separator=b""),
)
_RUST_BODIES = "source_file declaration_list"
_RUST = (
    _imports(_RUST_BODIES, "use_declaration", keys.used_path),
    _imports("block", "use_declaration", keys.used_path)._replace(among=keys.local_imports),
    _imports(_RUST_BODIES, "mod_item|extern_crate_declaration", keys.header),
    _members(
        _RUST_BODIES, "(function|function_signature|struct|enum|trait|type|const|static)_item"
    ),
    _members(_RUST_BODIES, "impl_item", keys.header),
    _imports("preamble", "attribute_item", keys.inert_attribute)._replace(sorts=False),
    _members("preamble", "attribute_item", keys.condition),
    _cases("match_block", attrgetter("entries")),
    Free("use_list", "scoped_.*|identifier", keys.nested_path, is_sole=False),
    Free("use_list"),
    Free("token_tree", after=rb"\bcfg(_attr)?!?\([^\]]*\b(any|all)"),
    Free("token_tree", "", keys.first_word, after=rb"#\[(serde|arg|clap|command)", sorts=False),
    Free("token_tree", after=rb"[\[ ,](derive|allow|warn|deny|forbid|expect|feature)"),
    Free("field_initializer_list", "(shorthand_)?field_initializer", keys.head_or_text),
    Free("struct_pattern", "field_pattern", keys.name),
    Free("field_declaration_list enum_variant_list", key=keys.name, sorts=False),
    Free("trait_bounds bounded_type", separator=b"+"),
    Free("where_clause", key=keys.bounded, is_sole=False, sorts=False),
    Free("or_pattern", separator=b"|"),
)
_GO = (
    _imports("import_spec_list", "import_spec"),
    _imports("source_file", "import_declaration", lambda _: b"import"),
    _members("source_file", "(function|type|var|const)_declaration"),
    _members("source_file", "method_declaration", keys.signature),
    _members("field_declaration_list interface_type", "field_declaration|method_elem|type_elem"),
    _members("var_spec_list", "var_spec"),
    _members("const_declaration", "const_spec", keys.go_constant),
    _cases("expression_switch_statement", keys.go_cases),
    _members("type_switch_statement", "type_case", keys.concrete_type),
    _members("struct_tags", "struct_tag", keys.tag_name),
    Free("expression_case>expression_list", key=keys.constant),
    Free("literal_value", "keyed_element", keys.head),
    Free("type_elem", separator=b"|"),
)
_TYPES = "(class|interface|enum|record|struct|annotation_type|object|trait)_declaration"
_JAVA_BODIES = "program class_body interface_body enum_body_declarations annotation_type_body"
_JAVA = (
    _imports("program", "import_declaration"),
    _members(_JAVA_BODIES, "(method|constructor)_declaration", keys.signature),
    _members(_JAVA_BODIES, f"{_TYPES}|(field|constant|annotation_type_element)_declaration"),
    _imports("module_body", ".*_module_directive"),
    _members("modifiers", "(marker_)?annotation", keys.annotation),
    Free("type_list throws"),
    Free("type_bound", key=keys.text, separator=b"&", among=lambda node: node.entries[2:]),
    _cases("switch_block"),
    Free("switch_label", key=keys.constant),
    Free("catch_type", separator=b"|"),
    Free("annotation_argument_list", "element_value_pair", keys.head),
    Free("element_value_array_initializer", after=rb"@(SuppressWarnings|Target)\("),
    Free("argument_list", after=rb"\b(Enum|Immutable)?Set\.of"),
    Free("argument_list", "method_invocation", keys.map_entry, after=rb"(?<!\w)Map\.ofEntries"),
)
_NEW = rb"\bnew %b<[^(){};=]*>(\(\))?"
_CSHARP_BODIES = "compilation_unit declaration_list"
_CSHARP = (
    _imports(_CSHARP_BODIES, "using_directive"),
    _members(_CSHARP_BODIES, "(method|constructor)_declaration", keys.signature),
    _members(_CSHARP_BODIES, f"{_TYPES}|(field|property|event|event_field|delegate)_declaration"),
    _members(
        "class_declaration struct_declaration interface_declaration record_declaration "
        "method_declaration property_declaration field_declaration constructor_declaration",
        "attribute_list",
        keys.annotation,
    ),
    Free("attribute_list", "attribute", keys.annotation),
    # A base class must come first, and only custom tells it from an interface.
    Free("base_list", key=_interface),
    Free("type_parameter_constraints_clause", "type_parameter_constraint", _interface),
    Free("initializer_expression", "assignment_expression", keys.head),
    Free("initializer_expression", "", keys.map_entry, after=_NEW % b"Dictionary"),
    Free("initializer_expression", "", keys.constant, after=_NEW % b"HashSet"),
    _members(
        "class_declaration struct_declaration interface_declaration method_declaration",
        "type_parameter_constraints_clause",
        keys.first_word,
    ),
    Free("with_expression", "with_initializer", keys.head),
    Free("argument_list attribute_argument_list", key=keys.head),
    _cases("switch_body"),
    Free("switch_expression", "switch_expression_arm", keys.case, sorts=False),
    Free("enum_member_declaration_list", key=keys.head, sorts=False),
)
_KOTLIN = (
    _imports("source_file", "import"),
    _members("source_file class_body", "function_declaration", keys.signature),
    _members("source_file class_body", f"{_TYPES}|property_declaration"),
    _members("modifiers", "annotation", keys.annotation),
    Free("delegation_specifiers"),
    Free("value_arguments", after=rb"\b(setOf|hashSetOf|mutableSetOf)"),
    Free("value_arguments", key=keys.head),
)
_SWIFT = (
    _imports("source_file", "import_declaration"),
    _members("source_file class_body", "(function|class|protocol)_declaration"),
)
_C_BODIES = "translation_unit preproc_ifdef preproc_if declaration_list"
_C = (
    _imports(_C_BODIES, "preproc_include"),
    _cases("switch_statement>compound_statement"),
    Free("enumerator_list", "enumerator", keys.head, sorts=False),
    _members(_C_BODIES, "function_definition|preproc_def|preproc_function_def"),
    _members("class_specifier>field_declaration_list", "function_definition|field_declaration"),
)
_PHP = (
    _imports("program", "namespace_use_declaration"),
    _members("program", f"{_TYPES}|function_definition"),
    _members("declaration_list", "(method|property|const)_declaration"),
    _imports("declaration_list", "use_declaration"),
    Free("namespace_use_group class_interface_clause"),
    Free("use_declaration", "name|qualified_name"),
    Free("union_type", separator=b"|"),
    Free("array_creation_expression arguments", key=keys.head),
)
_RUBY = (
    _members("program class>body_statement module>body_statement", "(singleton_)?method|class"),
    Free("program body_statement", "call", keys.titled_call, b""),
    Free("hash argument_list", "pair", keys.head),
    Free("argument_list", "simple_symbol", after=rb"\battr_(reader|writer|accessor)"),
)
_CSS = (
    Free("selectors"),
    Free("block", "declaration", keys.css_property, b"", sorts=False),
)
_HTML = (
    Free("start_tag self_closing_tag", "attribute", keys.attribute, b""),
    Free("class_names", key=keys.css_class, separator=b""),
    Free("link_types", separator=b""),
)

_PACKAGES = (
    r"[:/]([\w-]*[dD]ependencies|dependency-groups/[^/]+|optional-dependencies/[^/]+|requires"
    r"|require-dev|dependencies/pip|extras/[^/]+)"
)
_INI_PACKAGES = rb"(?m:^)((install|setup)_requires|tests_require|deps)\s*=|extras_require\][^\[]*="
_SETS = (
    r"[:/](keywords|classifiers|categories|required|needs|depends_on|cap_add|cap_drop"
    r"|(extend-)?select|activationEvents|recommendations|compilerOptions/(lib|types))"
    r"|Cargo\.toml:.*/(features(/[^/]+)?|(default-)?members)|ruff.*/(extend-)?ignore"
    r"|workflows/.*/(on|types|matrix/[^/]+|(branches|tags|paths)(-ignore)?)"
    r"|manifest\.json:/\w*permissions"
    r"|package\.json:/(files|workspaces)|[jt]sconfig[\w.]*:/(in|ex)clude"
)


def _lists(containers: str, separator: bytes = b",") -> tuple[Free, ...]:
    return (
        Free(containers, "", keys.requirement, separator, under=_PACKAGES),
        Free(containers, "", keys.scalar, separator, under=_SETS),
    )


_JSON = (Free("object", "pair", keys.head), *_lists("array"))
_YAML = (
    Free("block_mapping", "", keys.head, b""),
    Free("flow_mapping", "flow_pair", keys.head),
    *_lists("flow_sequence"),
    *_lists("block_sequence", b""),
    Free(
        "block_sequence", "", keys.variable, b"", under=r"compose[^/]*:/services/[^/]+/environment"
    ),
)
_TOML = (
    Free("document table table_array_element", "pair", keys.head, b""),
    _members("document", "table", keys.header),
    Free("inline_table", "pair", keys.head),
    *_lists("array"),
)

ORDERS: dict[str, tuple[Free, ...]] = {
    "python": _PYTHON,
    **dict.fromkeys(("javascript", "typescript", "tsx"), _SCRIPT),
    "rust": _RUST,
    "go": _GO,
    "java": _JAVA,
    "csharp": _CSHARP,
    **dict.fromkeys(("kotlin", "gradle-kotlin"), _KOTLIN),
    "swift": _SWIFT,
    "c": (*_C, Free("initializer_list", "", keys.designator, among=keys.all_designated)),
    # Here the designators of an initializer must follow the order of the fields.
    "cpp": (*_C, Free("field_initializer_list", "field_initializer", keys.member, sorts=False)),
    "php": _PHP,
    "ruby": _RUBY,
    "lua": (Free("table_constructor", "field", keys.head),),
    "css": _CSS,
    "html": _HTML,
    **dict.fromkeys(("json", "jsonc"), _JSON),
    **dict.fromkeys(("yaml", "yaml-stream"), _YAML),
    "toml": _TOML,
    "xml": (
        Free("start_tag", "attribute", keys.head, b""),
        Free("element", "element", keys.xml_dependency, b""),
    ),
    "hcl": (
        Free("body", "attribute", keys.head, b""),
        Free("object", "object_elem", keys.head),
        Free("tuple", "expression", after=rb"\b(depends_on|ignore_changes)\s*=|\btoset\("),
    ),
    "nix": (
        Free("binding_set", "binding", keys.head, b""),
        Free("formals", "formal", keys.name),
        Free("inherited_attrs", separator=b""),
    ),
    "scala": (
        Free("namespace_selectors", "identifier"),
        Free("arguments", key=keys.coordinates, under=r"\.sbt:"),
        Free("arguments", after=rb"\bSet"),
        Free("arguments", key=keys.head),
    ),
    "elixir": (
        Free("dot>tuple", "alias"),
        Free("map_content>keywords", "pair", keys.first_word),
        Free("do_block>list", "tuple", keys.first_word, after=rb"\bdefp?\s+deps(\(\))?\s+do"),
    ),
    "ini": (Free("lines", key=keys.requirement, separator=b"", after=_INI_PACKAGES),),
    "zig": (Free("initializer_list", "assignment_expression", keys.head),),
    "dart": (
        _imports("program", "import_or_export", keys.library),
        Free("combinator"),
        Free("arguments", "named_argument", keys.name),
        Free("set_or_map_literal", "pair", keys.head),
    ),
    **dict.fromkeys(("bash", "vue", "svelte", "astro"), ()),
}
"""Only these languages are merged on the syntax tree."""

_TRIED_IN_TURN = "plugins|alias|moduleNameMapper|proxy|rewrites"
_ORDERED_DATA = Ordered(
    "object block_mapping",
    # Node.js takes the first of a package's conditions that holds. Its subpaths begin with a dot.
    begins=rb'(?!"[.#])',
    under=rf"package\.json:/(exports|imports|typesVersions)\b.*|(package\.json|rc[\w.]*):.*/({_TRIED_IN_TURN})",
)
_ORDERED_SCRIPT = (
    Ordered("program", rb"""import["']|(export)?(const|let|var)[^=]+=await(?!import\()"""),
    Ordered("object", after=rb"""\b(%b)["']?\s*:""" % _TRIED_IN_TURN.encode()),
)
_ORDERED: dict[str, tuple[Ordered, ...]] = {
    "python": (
        Ordered("module", rb"from[\w.]+import\*|@[\w.]+\.(middleware|(before|after)_request)"),
        Ordered("dictionary", after=rb"\bOrderedDict\("),
    ),
    **dict.fromkeys(("javascript", "typescript", "tsx"), _ORDERED_SCRIPT),
    "rust": (
        Ordered(
            "enum_variant_list field_declaration_list",
            after=rb"(\bPartialOrd|\brepr\((C|packed))\b[^{};]*",
        ),
    ),
    "css": (Ordered("stylesheet", rb"@import"),),
    **dict.fromkeys(("json", "jsonc", "yaml"), (_ORDERED_DATA,)),
}

# In their customary order. Those in one word exclude each other.
_MODIFIERS = (
    "public/protected/private/internal extern abstract/final/sealed/open/virtual static override "
    "readonly/const lateinit transient volatile synchronized native strictfp unsafe inline "
    "suspend/async data partial"
)
_OWN_MODIFIERS = {
    "java": "public/protected/private default static abstract/final/sealed transient volatile "
    "synchronized native strictfp",
    "rust": "default const/async unsafe",
}
# The first word of each cannot stand with the others.
_RIVALS = {
    "java": "final volatile, default static abstract, abstract private static native synchronized",
    "csharp": "static const virtual override sealed, virtual override private, "
    "abstract private async, override new private, volatile readonly const",
    "kotlin": "private open abstract override, lateinit const, data open abstract sealed inner",
    "cpp": "static virtual extern",
    "c": "static extern",
    "typescript": "abstract private static async",
    "php": "abstract private, static readonly",
}
# A declaration has each of these at most once, and in this order.
_CLAUSES = (
    *("modifiers", "function_modifiers", "type_parameters", "superclass", "super_interfaces"),
    *("extends_interfaces", "class_heritage", "extends_clause", "extends_type_clause"),
    *("implements_clause", "base_clause", "class_interface_clause", "base_list", "throws"),
    *("trait_bounds", "where_clause", "named_imports", "field_initializer_list"),
)
# These follow the parameters of a C++ function, in this order.
_QUALIFIERS = (b"const", b"volatile", b"noexcept", b"override", b"final")
_MODIFIER = lazy.pattern(r".*(modifier|storage_class_specifier|type_qualifier)")
_OPENING = 16  # tokens that tell what an entry is
_DATA = frozenset({"json", "jsonc", "yaml", "yaml-stream", "toml"})
_KEYED = frozenset({"pair", "block_mapping_pair", "flow_pair", "table", "table_array_element"})
_RECORDS = frozenset({"array", "block_sequence", "flow_sequence", "list", "document", "element"})


def data_key(language: str, node: Node) -> str:
    """The key that the next child of a half-read node stands under."""
    if language not in _DATA or node.kind not in _KEYED:
        return ""
    key = next((entry.node.spelling() for entry in node.entries if entry.node.is_named), b"")
    return "/" + key.decode(errors="replace").replace('"', "").replace(".", "/")


def assign_keys(node: Node, place: Place) -> None:
    for rule in _rules(place.language, place.parent, node.kind):
        if not (_applies(rule, place) and (entries := rule.among(node))):
            continue
        node.separator = rule.separator
        for entry in entries:
            if entry.key is None and _is_covered(rule, entry) and (name := rule.key(entry.node)):
                entry.key = Key(name, True, rule.is_sole, rule.sorts)
    for ordered in _ORDERED.get(place.language, ()):
        if node.kind in ordered.containers.split() and _applies(ordered, place):
            _give_precedence(node, ordered.begins)
    modifiers = _modifiers(place.language)
    for entry in node.entries:
        if entry.key is not None:
            continue
        if node.kind in _RECORDS and (name := keys.title(entry.node)):
            entry.key = Key(name, is_free=False, is_sole=False)
        elif entry.node.kind in _CLAUSES and entry.node.is_named:
            entry.key = Key(entry.node.kind.encode(), rank=_CLAUSES.index(entry.node.kind))
        elif entry.node.kind == "visibility_modifier" and place.language == "rust":
            entry.key = Key(b"pub ", rank=-1)
        elif node.kind == "function_declarator" and entry.node.spelling() in _QUALIFIERS:
            word = entry.node.spelling()
            entry.key = None if entry.role else Key(word, rank=_QUALIFIERS.index(word))
        elif _MODIFIER.fullmatch(entry.node.kind) or (
            not entry.node.is_named and node.kind.endswith(("modifiers", "definition"))
        ):
            entry.key = modifiers.get(entry.node.spelling())


def _applies(rule: Free | Ordered, place: Place) -> bool:
    if rule.after and not re.search(rb"(?:%b)\s*\Z" % rule.after, place.lead):
        return False
    return not rule.under or bool(re.search(f"(?:{rule.under})$", f"{place.path}:{place.keys}"))


def _give_precedence(node: Node, begins: bytes) -> None:
    for entry in node.entries:
        if entry.is_element and not entry.node.is_comment:
            tokens = (t for each in (entry.before, entry.node) if each for t in each.tokens())
            code = (token.meaning for token in tokens if not token.is_comment)
            if re.match(begins, b"".join(islice(code, _OPENING))):
                key = entry.key or Key(entry.node.spelling(), is_sole=False)
                entry.key = key._replace(is_free=False, has_precedence=True)


def _is_covered(rule: Free, entry: Entry) -> bool:
    node = entry.node
    is_code = node.is_named and not node.is_comment
    return is_code and re.fullmatch(rule.entries or ".*", node.kind) is not None


@cache
def _rules(language: str, parent: str, kind: str) -> list[Free]:
    names = {kind, f"{parent}>{kind}"}
    return [rule for rule in ORDERS[language] if names & set(rule.containers.split())]


@cache
def _modifiers(language: str) -> dict[bytes, Key]:
    groups = _OWN_MODIFIERS.get(language, _MODIFIERS).encode().split()
    rows = (row.split() for row in _RIVALS.get(language, "").encode().split(b",") if row)
    rivals = {first: frozenset(others) for first, *others in rows}
    return {
        word: Key(group, rank=rank, rivals=rivals.get(word, frozenset()))
        for rank, group in enumerate(groups)
        for word in group.split(b"/")
    }
