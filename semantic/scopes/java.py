"""Java's definitions and scopes."""

from collections.abc import Iterator

from tree_sitter import Node

from ..references.facts import (
    CALLED,
    CONSTRUCTOR,
    FUNCTION,
    IMPORT,
    POSITION,
    REST,
    UNKNOWN,
    VALUE,
    WILDCARD,
    Definition,
    Parameter,
    joined,
    last_word,
)
from .reader import Declared, Reader, Scope, words

_TYPES = words("""
    class_declaration interface_declaration enum_declaration record_declaration
    annotation_type_declaration
""")
_METHODS = words("method_declaration annotation_type_element_declaration")


class Java(Reader):
    names = words("identifier type_identifier")
    selves = words("this super")
    members = {"field_access": ("object", "field"), "scoped_identifier": ("scope", "name")}
    calls = {"method_invocation": "name", "object_creation_expression": "type"}
    wrappers = {"parenthesized_expression": 0, "generic_type": 0, "annotated_type": -1}
    scopes = _TYPES | words("""
        block constructor_body for_statement enhanced_for_statement catch_clause switch_block
        try_with_resources_statement
    """)
    binders = {
        "formal_parameter": ("name", "type", ""),
        "catch_formal_parameter": ("name", "", ""),
        "resource": ("name", "type", "value"),
        "enhanced_for_statement": ("name", "type", ""),
        "instanceof_expression": ("name", "right", ""),
    }
    patterns = words("inferred_parameters")
    labels = {"element_value_pair": "key", "enum_constant": "name"}
    ignored = words("""
        line_comment block_comment string_literal package_declaration break_statement
        continue_statement module_declaration
    """)
    result = "type"
    sees_members = True

    def declare(self, body: Node, container: str) -> None:
        for node in self.children(body):
            kind = node.type
            if kind in _METHODS:
                self.define_function(container, node)
            elif kind == "constructor_declaration":
                self.define_function(container, node, CONSTRUCTOR)
            elif kind in _TYPES:
                self._declare_type(node, container or self.package)
            elif kind in ("field_declaration", "constant_declaration"):
                target = self.instance(node.child_by_field_name("type"))
                for each in node.children_by_field_name("declarator"):
                    self.define(container, each.child_by_field_name("name"), VALUE, node, target)
            elif kind == "enum_constant":
                name = node.child_by_field_name("name")
                self.define(container, name, VALUE, name or node, f"={container}|{CALLED}")
            elif kind == "import_declaration":
                self.define("", node, IMPORT, node, *self._import(node))
            elif kind == "package_declaration" and node.named_child_count:
                self.package = self.name(node.named_children[-1])
            elif kind in ("enum_body_declarations", "ERROR"):
                self.declare(node, container)

    def _declare_type(self, node: Node, container: str) -> None:
        bases = []
        for child in node.named_children:
            if child.type == "superclass":
                bases += child.named_children
            elif child.type in ("super_interfaces", "extends_interfaces"):
                bases += (base for each in child.named_children for base in each.named_children)
        name = self.define_type(container, node, bases)
        if components := node.child_by_field_name("parameters"):
            self.define_function(name, node, CONSTRUCTOR)
            for each in components.named_children:
                self.define_function(name, each)

    def _import(self, node: Node) -> tuple[str, str]:
        """What it stands for, and the word that it binds."""
        names = [self.name(child) for child in node.named_children]
        is_wildcard = any(child.type == "asterisk" for child in node.named_children)
        name = next(filter(None, names), "_")
        return f"|{name}", WILDCARD if is_wildcard else last_word(name)

    def other_name(self, node: Node, depth: int) -> str:
        if node.type == "scoped_type_identifier":
            first, last = node.named_children[0], node.named_children[-1]
            return joined(self.name(first, depth) or UNKNOWN, self.text(last))
        if node.type == "cast_expression":
            return self.instance(node.child_by_field_name("type"))
        return ""

    def instance(self, type_: Node | None) -> str:
        return "" if self.text(type_) == "var" else super().instance(type_)

    def callee(self, call: Node, depth: int = 0) -> str:
        name = super().callee(call, depth)
        if call.type == "method_invocation" and (owner := call.child_by_field_name("object")):
            return joined(self.name(owner, depth) or UNKNOWN, name)
        return name

    def parameters(self, function: Node) -> Iterator[Parameter]:
        listed = function.child_by_field_name("parameters")
        for node in listed.named_children if listed else ():
            if node.type == "spread_parameter":
                yield Parameter("", REST, True, self.text(node).partition("...")[0].strip())
            elif node.type == "formal_parameter":
                yield Parameter(self.field(node, "name"), POSITION, False, self.type_text(node))

    def detailed(self, declared: Declared) -> Definition:
        definition = super().detailed(declared)
        if definition.kind != FUNCTION:
            return definition
        before = self.source[declared.node.start_byte : declared.at.start_byte]
        return definition._replace(overrides=b"@Override" in before)

    def on_method_declaration(self, node: Node, scope: Scope) -> None:
        self.descend(node, Scope(scope), [node.child_by_field_name("name")])

    on_constructor_declaration = on_compact_constructor_declaration = on_method_declaration
    on_annotation_type_element_declaration = on_method_declaration

    def on_class_body(self, node: Node, scope: Scope) -> None:
        if node.parent and node.parent.id not in self.containers:
            scope = Scope(scope)
            scope.owner = ""
            for member in node.named_children:
                self.bind(f"{self.field(member, 'name')}{CALLED}", scope, 0)
        self.descend(node, scope)

    def on_method_invocation(self, node: Node, scope: Scope) -> None:
        name, owner = self.callee(node), node.child_by_field_name("object")
        self.visit_operands(owner, scope)
        self.descend(node, scope, [owner, node.child_by_field_name("name")])
        if owner is None:
            # A variable hides no method, but a method of a local class does.
            outer: Scope | None = scope
            while outer and name + CALLED not in outer.variables:
                outer = outer.parent
            if outer:
                return
            prefix, scope = scope.prefix, Scope(None)
            scope.prefix = prefix
        self.use_call(name, node, scope, node.child_by_field_name("arguments"))

    def on_explicit_constructor_invocation(self, node: Node, scope: Scope) -> None:
        arguments = node.child_by_field_name("arguments")
        self.use_call(f"{self.field(node, 'constructor')}.{CONSTRUCTOR}", node, scope, arguments)
        self.visit(arguments, scope)

    def on_method_reference(self, node: Node, scope: Scope) -> None:
        owner, *rest = node.named_children
        self.use(
            joined(self.name(owner) or UNKNOWN, self.name(rest[-1]) if rest else ""), node, scope
        )
        self.visit_operands(owner, scope)

    def on_scoped_type_identifier(self, node: Node, scope: Scope) -> None:
        self.use(self.name(node), node, scope)

    def on_variable_declarator(self, node: Node, scope: Scope) -> None:
        name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        self.visit(value, scope)
        declared = self.instance(node.parent and node.parent.child_by_field_name("type"))
        if name:
            self.bind_pattern(name, scope, node.end_byte, declared or self.name(value))

    def on_lambda_expression(self, node: Node, scope: Scope) -> None:
        inner = Scope(scope)
        for parameters in node.children_by_field_name("parameters"):
            self.bind_pattern(parameters, inner, 0)
        self.visit(node.child_by_field_name("body"), inner)

    def on_type_pattern(self, node: Node, scope: Scope) -> None:
        *types, name = node.named_children
        self.descend(node, scope, [name])
        self.bind_pattern(name, scope, node.end_byte, self.instance(types[-1] if types else None))

    on_record_pattern_component = on_type_pattern

    def on_import_declaration(self, node: Node, scope: Scope) -> None:
        self.use(self._import(node)[0], node, scope)


READER = Java
