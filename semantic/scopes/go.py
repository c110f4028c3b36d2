"""Go's definitions and scopes."""

from collections.abc import Iterator

from tree_sitter import Node

from cowtask import lazy

from ..references.facts import (
    CALLED,
    IMPORT,
    POSITION,
    REST,
    TYPE,
    UNKNOWN,
    VALUE,
    WILDCARD,
    Call,
    Definition,
    Parameter,
    joined,
    last_word,
)
from .reader import Declared, Reader, Scope, words

_GROUPS = words("""
    import_declaration import_spec_list const_declaration var_declaration var_spec_list
    type_declaration field_declaration_list ERROR
""")
# By custom a package is named after the end of its path, less a major version.
_PACKAGE = lazy.pattern(r"(?:go-)?([^/]+?)(?:-go|[.]v[0-9]+|/v[2-9]|/v[1-9][0-9])?$")


class Go(Reader):
    names = words("identifier type_identifier package_identifier")
    members = {"selector_expression": ("operand", "field"), "qualified_type": ("package", "name")}
    calls = {"call_expression": "function"}
    wrappers = {
        "parenthesized_expression": 0,
        "pointer_type": 0,
        "generic_type": 0,
        "unary_expression": 0,
        "type_elem": 0,
    }
    scopes = words("""
        block function_declaration method_declaration func_literal function_type method_elem
        if_statement for_statement expression_switch_statement type_switch_statement
        expression_case type_case default_case communication_case type_spec type_alias
    """)
    binders = {
        "short_var_declaration": ("left", "", "right"),
        "var_spec": ("name", "type", "value"),
        "const_spec": ("name", "type", "value"),
        "range_clause": ("left", "", ""),
        "receive_statement": ("left", "", ""),
        "type_switch_statement": ("alias", "", ""),
        "parameter_declaration": ("name", "type", ""),
        "variadic_parameter_declaration": ("name", "", ""),
        "type_parameter_declaration": ("name", "", ""),
    }
    patterns = words("expression_list")
    ignored = words("comment package_clause interpreted_string_literal raw_string_literal")
    spreads = words("variadic_argument")
    result = "result"

    def declare(self, body: Node, container: str) -> None:
        for node in self.children(body):
            kind = node.type
            if kind in ("function_declaration", "method_elem"):
                self.define_function(container, node)
            elif kind == "method_declaration":
                owner = self.name(node.child_by_field_name("receiver"))
                self.define_function(owner or "_", node)
            elif kind in ("type_spec", "type_alias"):
                self._declare_type(node)
            elif kind in ("var_spec", "const_spec", "field_declaration", "type_elem"):
                self._declare_values(node, container)
            elif kind == "import_spec":
                self.define("", node, IMPORT, node, *self._import(node))
            elif kind == "package_clause":
                self.package = self.text(node.named_child(0))
            elif kind in _GROUPS:
                self.declare(node, container)

    def _declare_type(self, node: Node) -> None:
        type_ = node.child_by_field_name("type")
        if type_ and type_.type in ("struct_type", "interface_type"):
            self.declare(type_, self.define_type("", node))
            return
        name = self.define("", node.child_by_field_name("name"), TYPE, node)
        if base := self.name(type_):
            self.define(name, type_, IMPORT, node, base, WILDCARD)

    def _declare_values(self, node: Node, container: str) -> None:
        type_ = node if node.type == "type_elem" else node.child_by_field_name("type")
        names = [name for name in node.children_by_field_name("name") if name.is_named]
        target = self.instance(type_)
        if len(names) == 1:
            target = target or self.name(node.child_by_field_name("value"))
        for name in names:
            self.define(container, name, VALUE, node, target)
        if not names and (embedded := self.name(type_)):
            self.define(container, type_, VALUE, node, target, last_word(embedded))
            self.define(container, type_, IMPORT, node, embedded, WILDCARD)

    def _import(self, node: Node) -> tuple[str, str]:
        """What it stands for, and the word that it binds."""
        path = self.field(node, "path").strip('"`')
        custom = _PACKAGE.search(path)
        word = self.field(node, "name") or (custom[1].replace(".", "_") if custom else "_")
        return f"{path}|", {".": WILDCARD, "_": f"_{path.replace('.', '_')}"}.get(word, word)

    def other_name(self, node: Node, depth: int) -> str:
        if node.type in ("composite_literal", "type_assertion_expression"):
            return self.instance(node.child_by_field_name("type"))
        if node.type == "expression_list" and node.named_child_count == 1:
            return self.name(node.named_child(0), depth)
        if node.type == "parameter_list" and node.named_child_count:  # A receiver, or results.
            return self.name(node.named_children[0].child_by_field_name("type"), depth)
        return ""

    def parameters(self, function: Node) -> Iterator[Parameter]:
        listed = function.child_by_field_name("parameters")
        for node in listed.named_children if listed else ():
            if node.type == "variadic_parameter_declaration":
                yield Parameter("", REST, True, self.type_text(node))
            elif not node.is_extra:
                names = [self.text(n) for n in node.children_by_field_name("name") if n.is_named]
                for name in names or [""]:
                    yield Parameter(name, POSITION, False, self.type_text(node))

    def detailed(self, declared: Declared) -> Definition:
        is_method = declared.node.type == "method_declaration"
        return super().detailed(declared)._replace(receiver=is_method)

    def call(self, arguments: Node) -> Call:
        call = super().call(arguments)
        # A lone call passes on all of its results.
        if call.positions == 1 and arguments.named_children[0].type == "call_expression":
            return Call(1, spread=True)
        return call

    def visit_binder(self, node: Node, scope: Scope) -> None:
        if node.type == "type_switch_statement":
            scope, value = Scope(scope), node.child_by_field_name("value")
            alias = node.child_by_field_name("alias")
            if alias and value:
                self.bind_pattern(alias, scope, value.end_byte)
            self.descend(node, scope, [alias])
        else:
            super().visit_binder(node, scope)

    def bind_pattern(self, pattern: Node, scope: Scope, start: int, target: str = "") -> None:
        """In `cart, err := load()`, the first variable has the function's first result."""
        for each in pattern.named_children if pattern.type == "expression_list" else [pattern]:
            super().bind_pattern(each, scope, start, target)
            target = ""

    def on_import_spec(self, node: Node, scope: Scope) -> None:
        self.use(self._import(node)[0], node, scope)

    def on_composite_literal(self, node: Node, scope: Scope) -> None:
        type_, body = node.child_by_field_name("type"), node.child_by_field_name("body")
        self.visit(type_, scope)
        if body:
            self._visit_literal(type_, body, scope)

    def on_literal_value(self, node: Node, scope: Scope) -> None:
        self._visit_literal(None, node, scope)

    def _visit_literal(self, type_: Node | None, body: Node, scope: Scope) -> None:
        """A key is a field's name, except in a map or a list."""
        is_struct = type_ is None or not type_.type.endswith(
            ("map_type", "slice_type", "array_type")
        )
        for element in body.named_children:
            key = element.child_by_field_name("key")
            if key and is_struct and self.text(key).isidentifier():
                self.use(
                    joined(self.name(type_) or UNKNOWN, f"{CALLED}.{self.text(key)}"), key, scope
                )
                self.descend(element, scope, [key])
            else:
                self.visit(element, scope)


READER = Go
