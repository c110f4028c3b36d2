"""The definitions and scopes of C#."""

from collections.abc import Iterator

from tree_sitter import Node

from ..references.facts import (
    CONSTRUCTOR,
    EITHER,
    FUNCTION,
    IMPORT,
    REST,
    UNKNOWN,
    VALUE,
    WILDCARD,
    Definition,
    Parameter,
    joined,
)
from .reader import Declared, Reader, Scope, words

_TYPES = words("""
    class_declaration struct_declaration interface_declaration enum_declaration record_declaration
""")
_NAMESPACES = words("namespace_declaration file_scoped_namespace_declaration")
_VALUES = words(
    "property_declaration event_declaration enum_member_declaration delegate_declaration"
)
_MEMBERS = words("""
    method_declaration constructor_declaration destructor_declaration operator_declaration
    conversion_operator_declaration indexer_declaration local_function_statement
""")


class CSharp(Reader):
    names = words("identifier implicit_parameter")
    selves = words("this base")
    members = {
        "member_access_expression": ("expression", "name"),
        "qualified_name": ("qualifier", "name"),
        "member_binding_expression": ("", "name"),
    }
    calls = {"invocation_expression": "function", "object_creation_expression": "type"}
    wrappers = {
        "parenthesized_expression": 0,
        "generic_name": 0,
        "nullable_type": 0,
        "postfix_unary_expression": 0,
        "alias_qualified_name": -1,
    }
    scopes = (
        _TYPES
        | _VALUES
        | _MEMBERS
        | words("""
            block for_statement foreach_statement using_statement catch_clause switch_body
            switch_expression_arm anonymous_method_expression query_expression lambda_expression
        """)
    )
    binders = {
        "parameter": ("name", "type", ""),
        "catch_declaration": ("name", "type", ""),
        "foreach_statement": ("left", "type", ""),
        "declaration_expression": ("name", "type", ""),
        "declaration_pattern": ("name", "type", ""),
        "recursive_pattern": ("name", "type", ""),
        "var_pattern": ("name", "", ""),
        "parenthesized_variable_designation": ("name", "", ""),
        "parameter_list": ("name", "", ""),
        "lambda_expression": ("parameters", "", ""),
    }
    patterns = words("tuple_pattern")
    labels = {"argument": "name", "attribute_argument": "name", "tuple_element": "name"}
    ignored = words("comment documentation_comment string_literal goto_statement")
    result = "returns"
    sees_members = True

    def declare(self, body: Node, container: str) -> None:
        for node in self.children(body):
            kind, name = node.type, node.child_by_field_name("name")
            if kind == "method_declaration":
                self.define_function(container, node)
            elif kind == "constructor_declaration":
                self.define_function(container, node, CONSTRUCTOR)
            elif kind in _TYPES:
                self._declare_type(node, container)
            elif kind in _VALUES:
                target = self.instance(node.child_by_field_name("type"))
                self.define(container, name, VALUE, name or node, target)
            elif kind == "variable_declaration":
                target = self.instance(node.child_by_field_name("type"))
                for each in node.named_children:
                    if each.type == "variable_declarator":
                        self.define(
                            container, each.child_by_field_name("name"), VALUE, body, target
                        )
            elif kind == "using_directive":
                self.define("", node, IMPORT, node, *self._import(node))
            elif kind in _NAMESPACES:
                self.containers[node.id] = inner = joined(container, self.name(name))
                self.declare(node.child_by_field_name("body") or node, inner)
            elif kind.endswith("field_declaration") or kind.startswith(("preproc", "ERROR")):
                self.declare(node, container)

    def _declare_type(self, node: Node, container: str) -> None:
        children = {child.type: child for child in node.named_children}
        listed = children["base_list"].named_children if "base_list" in children else []
        bases = (each.child_by_field_name("type") or each for each in listed)
        name = self.define_type(container, node, filter(self.name, bases))
        if primary := children.get("parameter_list"):
            self.define(name, primary, FUNCTION, node, word=CONSTRUCTOR)
            for each in primary.named_children:
                target = self.instance(each.child_by_field_name("type"))
                self.define(name, each.child_by_field_name("name"), VALUE, each, target)

    def _import(self, node: Node) -> tuple[str, str]:
        """What it stands for, and the word that it binds."""
        name = self.name(node.named_children[-1]) if node.named_child_count else ""
        return f"|{name}" if name else UNKNOWN, self.field(node, "name") or WILDCARD

    def statements(self) -> Iterator[Node]:
        pending = self.root.named_children[::-1]
        while pending:
            node = pending.pop()
            if node.type in _NAMESPACES or node.type == "declaration_list":
                pending += node.named_children[::-1]
            else:
                yield node

    def name(self, node: Node | None, depth: int = 0) -> str:
        if node and node.type == "member_binding_expression":  # The `.b` of `a?.b`.
            outer = node.parent
            while outer and outer.type != "conditional_access_expression":
                outer = outer.parent
            left = outer and outer.child_by_field_name("condition")
            is_before = left is not None and left.end_byte <= node.start_byte
            owner = self.name(left, depth + 1) if is_before else ""
            return joined(owner or UNKNOWN, self.name(node.child_by_field_name("name")))
        return super().name(node, depth)

    def other_name(self, node: Node, depth: int) -> str:
        if node.type == "cast_expression":
            return self.instance(node.child_by_field_name("type"))
        return ""

    def parameters(self, function: Node) -> Iterator[Parameter]:
        listed = next((n for n in function.named_children if n.type == "parameter_list"), None)
        for node in listed.children if listed else ():
            kinds = [child.type for child in node.children]
            if node.type == "params" or "params" in map(self.text, node.children):
                yield Parameter("", REST, True)
            elif node.type == "parameter":
                yield Parameter(
                    self.field(node, "name"), EITHER, "=" in kinds, self.type_text(node)
                )

    def detailed(self, declared: Declared) -> Definition:
        definition, node = super().detailed(declared), declared.node
        if definition.kind == IMPORT:
            return definition
        if definition.parameters and self.field(node, "parameters")[1:].lstrip()[:5] == "this ":
            definition = definition._replace(parameters=definition.parameters[1:], receiver=True)
        if definition.kind == VALUE and node == declared.at and node.parent:
            node = node.parent
        modifiers = {self.text(child) for child in node.children if child.type == "modifier"}
        return definition._replace(overrides=bool(modifiers & {"override", "new", "partial"}))

    def keyword(self, argument: Node) -> str:
        return self.field(argument, "name")

    def on_namespace_declaration(self, node: Node, scope: Scope) -> None:
        self.descend(node, self.inner(node, scope), [node.child_by_field_name("name")])

    on_file_scoped_namespace_declaration = on_namespace_declaration

    def on_using_directive(self, node: Node, scope: Scope) -> None:
        self.use(self._import(node)[0], node, scope)

    def on_variable_declarator(self, node: Node, scope: Scope) -> None:
        if not node.named_child_count:
            return
        name, *rest = node.named_children
        self.descend(node, scope, [name])
        declared = self.instance(node.parent and node.parent.child_by_field_name("type"))
        self.bind_pattern(
            name, scope, node.end_byte, declared or self.name(rest[-1] if rest else None)
        )

    def on_implicit_object_creation_expression(self, node: Node, scope: Scope) -> None:
        outer = node.parent and node.parent.parent
        if outer and outer.type == "variable_declaration":
            name = self.name(outer.child_by_field_name("type"))
            self.use_call(name, node, scope, node.named_child(0))
        self.descend(node, scope)

    def on_initializer_expression(self, node: Node, scope: Scope) -> None:
        """In `new Cart { Total = 1 }`, the name is a member of what is made."""
        instance = self.name(node.parent) or UNKNOWN
        for each in node.named_children:
            left = (
                each.child_by_field_name("left") if each.type == "assignment_expression" else None
            )
            if left and left.type == "identifier":
                self.use(joined(instance, self.text(left)), left, scope)
                self.descend(each, scope, [left])
            else:
                self.visit(each, scope)

    def on_anonymous_object_creation_expression(self, node: Node, scope: Scope) -> None:
        named = [each.prev_sibling for each in node.children if each.type == "="]
        self.descend(node, scope, named)

    def on_subpattern(self, node: Node, scope: Scope) -> None:
        self.descend(node, scope, node.named_children[:-1])

    def on_from_clause(self, node: Node, scope: Scope) -> None:
        name = node.child_by_field_name("name") or node.named_child(0)
        self.bind(self.text(name), scope, 0)
        self.descend(node, scope, [name])

    on_let_clause = on_join_clause = on_from_clause

    def on_constructor_initializer(self, node: Node, scope: Scope) -> None:
        word = "base" if any(child.type == "base" for child in node.children) else "this"
        self.use_call(f"{word}.{CONSTRUCTOR}", node, scope, node.children[-1])
        self.descend(node, scope)

    def on_attribute(self, node: Node, scope: Scope) -> None:
        self.use(f"{self.name(node.child_by_field_name('name'))}Attribute", node, scope)
        self.descend(node, scope)


READER = CSharp
