"""The definitions and scopes of JavaScript and TypeScript.

What a module exports is defined a second time, in the container `EXPORTS`, so that an export
can come, go and be renamed apart from what it stands for.
"""

import re
from collections.abc import Iterator

from tree_sitter import Node

from cowtask import lazy

from ..references.facts import (
    CALLED,
    CONSTRUCTOR,
    EXPORTS,
    FUNCTION,
    IMPORT,
    POSITION,
    REST,
    TYPE,
    UNKNOWN,
    VALUE,
    WILDCARD,
    Call,
    Parameter,
    joined,
)
from .reader import Reader, Scope, words

_FUNCTIONS = words("function_declaration generator_function_declaration function_signature")
_LAMBDAS = words("arrow_function function_expression generator_function")
_METHODS = words("method_definition method_signature abstract_method_signature")
_FIELDS = words("field_definition public_field_definition property_signature enum_assignment")
_TYPES = words("""
    class_declaration abstract_class_declaration interface_declaration enum_declaration
    internal_module
""")
_VARIABLES = words("lexical_declaration variable_declaration")
_SIGNATURES = words("function_type constructor_type call_signature construct_signature")
_ATTRIBUTE = lazy.pattern(rb"this\.(#?\w+)[ \t]*=(?!=)")


class Ecmascript(Reader):
    names = words("""
        identifier type_identifier shorthand_property_identifier
        shorthand_property_identifier_pattern
    """)
    selves = words("this super")
    members = {
        "member_expression": ("object", "property"),
        "nested_type_identifier": ("module", "name"),
    }
    calls = {"call_expression": "function", "new_expression": "constructor"}
    wrappers = {
        "parenthesized_expression": 0,
        "await_expression": 0,
        "non_null_expression": 0,
        "type_annotation": 0,
        "generic_type": 0,
    }
    scopes = (
        _FUNCTIONS
        | _METHODS
        | _TYPES
        | _SIGNATURES
        | words("""
            statement_block for_statement for_in_statement catch_clause switch_body
            type_alias_declaration index_signature class function_expression generator_function
        """)
    )
    binders = {
        "for_in_statement": ("left", "", ""),
        "catch_clause": ("parameter", "", ""),
        "required_parameter": ("pattern", "type", ""),
        "optional_parameter": ("pattern", "type", ""),
        "mapped_type_clause": ("name", "", ""),
    }
    patterns = words("""
        object_pattern array_pattern pair_pattern rest_pattern assignment_pattern
        object_assignment_pattern
    """)
    ignored = words("comment string regex jsx_closing_element")
    spreads = words("spread_element")
    result = "return_type"
    hoists = True

    def declare(self, body: Node, container: str) -> None:
        for node in self.children(body):
            self._declare(node, container)

    def _declare(self, node: Node, container: str) -> None:
        kind = node.type
        if kind in _FUNCTIONS:
            self.define_function(container, node)
        elif kind in _METHODS:
            self._declare_method(node, container)
        elif kind in _TYPES:
            self._declare_type(node, container)
        elif kind in _VARIABLES:
            for declarator in node.named_children:
                self._declare_variable(declarator, container)
        elif kind in _FIELDS:
            name = node.child_by_field_name("name") or node.child_by_field_name("property")
            self._declare_value(container, name, node, node.child_by_field_name("value"))
        elif kind == "type_alias_declaration":
            self._declare_value(container, node.child_by_field_name("name"), node, None)
        elif kind == "property_identifier":
            self.define(container, node, VALUE, node)
        elif kind == "import_statement":
            for word, target, entry in self._imports(node):
                self.define(container, entry, IMPORT, entry, target, word)
        elif kind == "export_statement":
            self._declare_export(node, container)
        elif kind == "assignment_expression":
            self._declare_assignment(node)
        elif kind in ("expression_statement", "ambient_declaration", "ERROR"):
            self.declare(node, container)

    def _declare_method(self, node: Node, container: str) -> None:
        name = node.child_by_field_name("name")
        before = self.source[node.start_byte : name.start_byte].split() if name else []
        if before and before[-1] in (b"get", b"set"):
            result = self.instance(node.child_by_field_name(self.result))
            self.define(container, name, VALUE, name or node, result)
        elif self.text(name) == "constructor":
            self.define_function(container, node, CONSTRUCTOR)
            listed = node.child_by_field_name("parameters")
            for each in listed.named_children if listed else ():
                pattern = each.child_by_field_name("pattern")
                if pattern and pattern.start_byte > each.start_byte:  # As in `private cart`.
                    self._declare_value(container, pattern, each, None)
        else:
            self.define_function(container, node)

    def _declare_type(self, node: Node, container: str) -> None:
        bases = []
        for child in node.named_children:
            if child.type == "extends_type_clause":
                bases += child.named_children
            elif child.type == "class_heritage" and child.named_child_count:
                first = child.named_children[0]
                if first.type != "implements_clause":
                    bases.append(first.child_by_field_name("value") or first)
        start = len(self.declared)
        name = self.define_type(container, node, bases)
        known = {each.definition.name for each in self.declared[start:]}
        for match in _ATTRIBUTE.finditer(self.source, node.start_byte, node.end_byte):
            if (member := joined(name, match[1].decode())) not in known:
                at = node.descendant_for_byte_range(*match.span(1))
                assignment = at and at.parent and at.parent.parent
                if at and assignment and assignment.type == "assignment_expression":
                    known.add(member)
                    value = assignment.child_by_field_name("right")
                    is_made = value is not None and value.type == "new_expression"
                    self.define(name, at, VALUE, at, self.name(value) if is_made else "")

    def _declare_variable(self, node: Node, container: str) -> None:
        pattern, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        if required := list(self._required(pattern, value)):
            for word, target, entry in required:
                self.define(container, entry, IMPORT, entry, target, word)
        elif pattern and pattern.type == "identifier":
            self._declare_value(container, pattern, node, value)
        else:
            for name in self.variables(pattern):
                self.define(container, name, VALUE, node)

    def _declare_value(
        self, container: str, at: Node | None, node: Node, value: Node | None, word: str = ""
    ) -> None:
        declared = self.instance(node.child_by_field_name("type"))
        if value and value.type in _LAMBDAS:
            result = self.instance(value.child_by_field_name(self.result))
            self.define(container, at, FUNCTION, value, result, word)
        elif value and value.type == "object" and not declared and container.count(".") < 2:
            name = self.define(container, at, TYPE, value, word=word)
            self.containers[value.id] = name
            self._declare_object(value, name)
        else:
            self.define(container, at, VALUE, node, declared or self.name(value), word)

    def _declare_object(self, node: Node, container: str) -> None:
        for entry in node.named_children:
            key, value = entry.child_by_field_name("key"), entry.child_by_field_name("value")
            if entry.type == "shorthand_property_identifier":
                self.define(container, entry, IMPORT, entry, f"|{self.text(entry)}")
            elif entry.type == "spread_element":
                target = self.name(entry.named_children[0]) or UNKNOWN
                self.define(container, entry, IMPORT, entry, target, WILDCARD)
            elif key and value and value.type == "identifier":
                self.define(container, key, IMPORT, entry, f"|{self.text(value)}", self._bare(key))
            elif key:
                self._declare_value(container, key, entry, value, self._bare(key))
            elif entry.type == "method_definition":
                self._declare_method(entry, container)

    def _declare_export(self, node: Node, container: str) -> None:
        is_default = any(child.type == "default" for child in node.children)
        if declaration := node.child_by_field_name("declaration"):
            start = len(self.declared)
            self._declare(declaration, container)
            for (name, *_), at, _ in self.declared[start:]:
                if "." not in name:
                    self.define(EXPORTS, at, IMPORT, at, f"|{name}", "default" * is_default)
        elif value := node.child_by_field_name("value"):
            self._declare_value(EXPORTS, value, node, value, "default")
        elif not container:
            for word, target, entry in self._exports(node):
                self.define(EXPORTS, entry, IMPORT, entry, target, word)

    def _declare_assignment(self, node: Node) -> None:
        left, right = node.child_by_field_name("left"), node.child_by_field_name("right")
        path = self.name(left).removeprefix("module.").split(".")
        if right is None or path[0] == UNKNOWN:
            return
        if path == ["exports"] and right.type == "object":
            self.containers[right.id] = EXPORTS
            self._declare_object(right, EXPORTS)
        elif path == ["exports"]:
            self._declare_value(EXPORTS, left, node, right, "default")
            self.define(EXPORTS, left, IMPORT, node, self.name(right) or UNKNOWN, WILDCARD)
        elif path[0] == "exports" and len(path) == 2:
            self._declare_value(EXPORTS, left, node, right, path[1])
        elif len(path) == 2 or (len(path) == 3 and path[1] == "prototype"):
            self._declare_value(path[0], left, node, right, path[-1])

    def _bare(self, node: Node | None) -> str:
        return self.text(node).strip("\"'`")

    def _imports(self, node: Node) -> Iterator[tuple[str, str, Node]]:
        """The word that each entry binds, what it stands for, and its node."""
        module = self._bare(node.child_by_field_name("source"))
        pending = node.named_children[::-1]
        while pending:
            entry = pending.pop()
            if entry.type in ("import_clause", "named_imports"):
                pending += entry.named_children[::-1]
            elif entry.type == "identifier":
                yield self.text(entry), f"{module}|default", entry
            elif entry.type == "import_specifier":
                name = self.field(entry, "name")
                yield self.field(entry, "alias") or name, f"{module}|{name}", entry
            elif entry.type in ("namespace_import", "import_require_clause"):
                source = self._bare(entry.child_by_field_name("source")) or module
                yield self.text(entry.named_child(0)), f"{source}|", entry

    def _exports(self, node: Node) -> Iterator[tuple[str, str, Node]]:
        module = self._bare(node.child_by_field_name("source"))
        for child in node.children:
            if child.type == "*":
                yield WILDCARD, f"{module}|", child
            elif child.type == "namespace_export":
                yield self.text(child.children[-1]), f"{module}|", child
            elif child.type == "export_clause":
                for entry in child.named_children:
                    if name := self.field(entry, "name"):
                        yield self.field(entry, "alias") or name, f"{module}|{name}", entry

    def _required(
        self, pattern: Node | None, value: Node | None
    ) -> Iterator[tuple[str, str, Node]]:
        """The same for `const { a, b: c } = require("./d")`."""
        name = self.name(value)
        if pattern is None or "|" not in name or name.startswith(UNKNOWN) or CALLED in name:
            return
        if pattern.type == "identifier":
            yield self.text(pattern), name, pattern
        for entry in pattern.named_children if pattern.type == "object_pattern" else ():
            key = entry.child_by_field_name("key") or entry.child_by_field_name("left") or entry
            for variable in self.variables(entry):
                is_plain = variable in (key, entry.child_by_field_name("value"))
                target = joined(name, self.text(key)) if is_plain else UNKNOWN
                yield self.text(variable), target, entry

    def name(self, node: Node | None, depth: int = 0) -> str:
        if node and node.type == "call_expression":
            callee, arguments = node.named_child(0), node.child_by_field_name("arguments")
            if callee and callee.type != "member_expression" and arguments:
                first = arguments.named_children[:1]
                if self.text(callee) in ("require", "import") and first:
                    return f"{self._bare(first[0])}|" if first[0].type == "string" else ""
        return super().name(node, depth)

    def parameters(self, function: Node) -> Iterator[Parameter] | None:
        body = self.field(function, "body")
        if re.search(r"\barguments\b", body):
            return None
        listed = function.child_by_field_name("parameters")
        nodes = listed.named_children if listed else function.children_by_field_name("parameter")
        found = (self._parameter(node, body) for node in nodes if not node.is_extra)
        return (each for each in found if each.name != "this")

    def _parameter(self, node: Node, body: str) -> Parameter:
        pattern = node.child_by_field_name("pattern") or node.child_by_field_name("left") or node
        if pattern.type == "rest_pattern":
            return Parameter("", REST, True)
        name = "".join(self.text(pattern).split())
        optional = node.type in ("optional_parameter", "assignment_pattern")
        optional |= node.child_by_field_name("value") is not None
        if node.type == "identifier":
            # JavaScript does not mark what may be left out, but the body then tests for it.
            word = rf"(?<![\w.]){re.escape(name)}\b"
            test = rf"{word}\s*(\|\||&&|\?|[=!]==? *(undefined|null))|(typeof |!|if \(){word} *[^.]"
            optional = re.search(test, body) is not None
        return Parameter(name, POSITION, optional, self.type_text(node))

    def call(self, arguments: Node) -> Call:
        """A tagged template and an element do not show what they pass."""
        return super().call(arguments) if arguments.type == "arguments" else Call(0, spread=True)

    def inner(self, node: Node, scope: Scope) -> Scope:
        inner = super().inner(node, scope)
        if node.type == "internal_module":
            inner.prefix = inner.owner
        elif node.type == "statement_block":
            inner.declares = scope.declares and bool(scope.prefix) and scope.prefix == scope.owner
        elif node.type == "method_definition":
            if (parent := node.parent) and parent.type == "object":
                inner.owner = self.containers.get(parent.id, "")
        elif not inner.declares and node.type in _FUNCTIONS | _LAMBDAS | _TYPES | {"class"}:
            inner.owner = ""
        return inner

    def enter(self, node: Node, scope: Scope) -> None:
        inner, name = self.inner(node, scope), node.child_by_field_name("name")
        if name and name.type in self.names:
            is_declaration = node.type.endswith(("declaration", "signature", "module"))
            if not (is_declaration and scope.declares):
                self.bind(self.text(name), scope if is_declaration else inner, 0)
        self.descend(node, inner, [name])

    def pass_over(self, node: Node, scope: Scope) -> None:
        """A changed test sees the variables of the `describe` around it."""
        if scope.declares:
            return
        if node.type in _VARIABLES:
            for declarator in node.named_children:
                self._bind_variable(declarator, scope)
        elif node.type in _FUNCTIONS | _TYPES or node.type == "type_alias_declaration":
            self.bind(self.field(node, "name"), scope, 0)
        elif node.type == "formal_parameters":
            for each in node.named_children:
                for name in self.variables(each.child_by_field_name("pattern") or each):
                    self.bind(self.text(name), scope, 0)

    def _bind_variable(self, node: Node, scope: Scope) -> None:
        pattern, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        if required := list(self._required(pattern, value)):
            for word, target, _ in required:
                self.bind(word, scope, 0, target)
            return
        target = self.instance(node.child_by_field_name("type")) or self.name(value)
        for name in self.variables(pattern):
            self.bind(self.text(name), scope, 0, target if name == pattern else "")

    def on_lexical_declaration(self, node: Node, scope: Scope) -> None:
        for declarator in node.named_children:
            self._visit_variable(declarator, scope, node.type == "variable_declaration")

    on_variable_declaration = on_lexical_declaration

    def _visit_variable(self, node: Node, scope: Scope, is_var: bool) -> None:
        pattern, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        self.descend(node, scope, [pattern])
        for _, target, entry in self._required(pattern, value):
            self.use(target, entry, scope)
        if pattern:
            # The pattern's defaults are uses, and a scope that declares binds nothing.
            self.bind_pattern(pattern, Scope(scope, declares=True), 0)
        if not scope.declares:
            outer = node.parent if is_var else None
            # `var` reaches out of its block.
            while outer and scope.parent and not scope.parent.declares:
                if outer.type in _FUNCTIONS | _LAMBDAS | _METHODS:
                    break
                if outer.type in self.scopes:
                    scope = scope.parent
                outer = outer.parent
            self._bind_variable(node, scope)

    def on_arrow_function(self, node: Node, scope: Scope) -> None:
        inner, lone = Scope(scope), node.child_by_field_name("parameter")
        if lone:
            self.bind(self.text(lone), inner, 0)
        self.descend(node, inner, [lone])

    def on_formal_parameters(self, node: Node, scope: Scope) -> None:
        for parameter in node.named_children:
            self.bind_pattern(parameter, scope, 0)

    def on_assignment_expression(self, node: Node, scope: Scope) -> None:
        left = node.child_by_field_name("left")
        if left and left.type == "member_expression":  # Setting a member does not need it to exist.
            self.visit(left.child_by_field_name("object"), scope)
            self.descend(node, scope, [left])
        else:
            self.descend(node, scope)

    def on_import_statement(self, node: Node, scope: Scope) -> None:
        for _, target, entry in self._imports(node):
            self.use(target, entry, scope)
        if node.named_child_count == 1:
            self.use(f"{self._bare(node.child_by_field_name('source'))}|", node, scope)

    def on_export_statement(self, node: Node, scope: Scope) -> None:
        entries = list(self._exports(node))
        for _, target, entry in entries:
            self.use(target, entry, scope)
        if not entries:
            self.descend(node, scope)

    def on_jsx_opening_element(self, node: Node, scope: Scope) -> None:
        name = node.child_by_field_name("name")
        is_tag = name is not None and name.type == "identifier" and self.text(name)[:1].islower()
        if name and not is_tag:
            self.use_call(self.name(name), node, scope, node)
        self.descend(node, scope, [name])

    on_jsx_self_closing_element = on_jsx_opening_element


READER = Ecmascript
