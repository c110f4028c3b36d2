"""Python's definitions and scopes."""

from collections.abc import Iterator

from tree_sitter import Node

from cowtask import lazy

from ..references.facts import (
    CALLED,
    CONSTRUCTOR,
    EITHER,
    FUNCTION,
    IMPORT,
    KEYWORD,
    KEYWORDS,
    POSITION,
    REST,
    UNKNOWN,
    VALUE,
    WILDCARD,
    Call,
    Definition,
    Parameter,
    container_of,
    joined,
    last_word,
)
from .reader import Declared, Reader, Scope, words

_COMPOUND = words("""
    block if_statement elif_clause else_clause try_statement except_clause finally_clause
    with_statement for_statement while_statement decorated_definition expression_statement ERROR
""")
_COMPREHENSIONS = words(
    "list_comprehension set_comprehension dictionary_comprehension generator_expression"
)
# Any other decorator may give the function other parameters.
_PLAIN_DECORATORS = words("""
    staticmethod classmethod abstractmethod overload override final cache lru_cache
    contextmanager asynccontextmanager deprecated
""")
_PROPERTIES = words("property cached_property setter deleter")
_EMPTY_BASES = words("object ABC Generic Protocol")
_STARS = {"list_splat_pattern": REST, "dictionary_splat_pattern": KEYWORDS}
_ATTRIBUTE = lazy.pattern(rb"self\.(\w+)[ \t]*(?::|=(?!=))")


class Python(Reader):
    members = {"attribute": ("object", "attribute")}
    calls = {"call": "function"}
    wrappers = {"parenthesized_expression": 0, "await": 0, "type": 0, "generic_type": 0}
    scopes = _COMPREHENSIONS
    binders = {
        "assignment": ("left", "type", "right"),
        "for_statement": ("left", "", ""),
        "for_in_clause": ("left", "", ""),
    }
    patterns = words("""
        pattern_list tuple_pattern list_pattern list_splat_pattern dictionary_splat_pattern
        as_pattern_target tuple list parenthesized_expression
    """)
    labels = {"keyword_argument": "name"}
    ignored = words("comment string_content future_import_statement nonlocal_statement")
    spreads = words("list_splat dictionary_splat")
    result = "return_type"
    hoists = True
    checks_types = False

    def declare(self, body: Node, container: str) -> None:
        for node in self.children(body):
            kind = node.type
            if kind == "function_definition":
                self._declare_function(node, container, body.type == "decorated_definition")
            elif kind == "class_definition":
                self._declare_class(node, container)
            elif kind == "assignment":
                self._declare_assignment(node, container)
            elif kind in ("import_statement", "import_from_statement"):
                for word, target, entry, _ in self._imports(node):
                    self.define(container, entry, IMPORT, entry, target, word)
            elif kind == "type_alias_statement" and (left := node.child_by_field_name("left")):
                self.define(container, left, VALUE, node, word=self.name(left))
            elif kind in _COMPOUND:
                self.declare(node, container)

    def _declare_function(self, node: Node, container: str, is_decorated: bool) -> None:
        name = node.child_by_field_name("name")
        if container and is_decorated and _PROPERTIES.intersection(self._decorators(node)):
            result = self.instance(node.child_by_field_name(self.result))
            self.define(container, name, VALUE, name or node, result)
            return
        self.define_function(container, node)
        if (word := self.text(name)) == "__init__":
            self.define_function(container, node, CONSTRUCTOR)
        elif word == "__getattr__":
            self.define(container, name, IMPORT, node, UNKNOWN, WILDCARD)

    def _declare_class(self, node: Node, container: str) -> None:
        listed = node.child_by_field_name("superclasses")
        bases = [
            each.child_by_field_name("value") or each if each.type == "subscript" else each
            for each in (listed.named_children if listed else ())
            if each.type != "keyword_argument" and not each.is_extra
        ]
        first = len(self.declared)
        name = self.define_type(
            container, node, (b for b in bases if last_word(self.text(b)) not in _EMPTY_BASES)
        )
        known = {each.definition.name for each in self.declared[first:]}
        # A search of the text is much quicker than a walk of every method.
        for match in _ATTRIBUTE.finditer(self.source, node.start_byte, node.end_byte):
            if (member := joined(name, match[1].decode())) not in known:
                at = node.descendant_for_byte_range(*match.span(1))
                assignment = at and at.parent and at.parent.parent
                if at and assignment and assignment.type == "assignment":
                    known.add(member)
                    self.define(name, at, VALUE, at, self._held(assignment))

    def _held(self, assignment: Node) -> str:
        """What an attribute holds, if it is made there or is a parameter with a type."""
        if declared := self.instance(assignment.child_by_field_name("type")):
            return declared
        value = self.name(assignment.child_by_field_name("right"))
        function = assignment.parent
        while function and function.type != "function_definition":
            function = function.parent
        for name, parameter in self._parameters(function) if function else ():
            if self.text(name) == value.partition(".")[0]:
                return "" if "." in value else self.instance(parameter.child_by_field_name("type"))
        return value if value.endswith(CALLED) else ""

    def _declare_assignment(self, node: Node, container: str) -> None:
        left, right = node.child_by_field_name("left"), node.child_by_field_name("right")
        target = self.instance(node.child_by_field_name("type")) or self.name(right)
        for name in self.variables(left):
            self.define(container, name, VALUE, node, target if name == left else "")
        if right and right.type == "assignment":
            self._declare_assignment(right, container)

    def _imports(self, node: Node) -> Iterator[tuple[str, str, Node, str]]:
        """The word that each entry binds, what it stands for, its node, and what it loads."""
        module = self.field(node, "module_name")
        for entry in node.children_by_field_name("name"):
            name, alias = self.text(entry), ""
            if entry.type == "aliased_import":
                name, alias = self.field(entry, "name"), self.field(entry, "alias")
            if module:
                yield alias or name, f"{module}|{name}", entry, f"{module}|{name}"
            else:
                word = name.partition(".")[0]
                yield alias or word, f"{name if alias else word}|", entry, f"{name}|"
        if (last := node.named_children[-1]).type == "wildcard_import":
            yield WILDCARD, f"{module}|", last, f"{module}|"

    def _decorators(self, function: Node) -> list[str]:
        outer = function.parent
        if outer is None or outer.type != "decorated_definition":
            return []
        decorators = (each for each in outer.named_children if each.type == "decorator")
        return [last_word(self.text(each)[1:].partition("(")[0].strip()) for each in decorators]

    def _parameters(self, function: Node) -> Iterator[tuple[Node, Node]]:
        """Each with the node of its name, stars included."""
        listed = function.child_by_field_name("parameters")
        for node in listed.named_children if listed else ():
            if not node.is_extra:
                is_nested = node.type.endswith("_parameter") and node.named_child_count
                yield node.named_children[0] if is_nested else node, node

    def parameters(self, function: Node) -> list[Parameter] | None:
        if not _PLAIN_DECORATORS.issuperset(self._decorators(function)):
            return None
        found: list[Parameter] = []
        passed = EITHER
        for name, node in self._parameters(function):
            if node.type == "positional_separator":
                found = [each._replace(passed=POSITION) for each in found]
            elif node.type == "keyword_separator":
                passed = KEYWORD
            elif name.type in _STARS:
                found.append(Parameter("", _STARS[name.type], True))
                passed = KEYWORD
            else:
                found.append(Parameter(self.text(name), passed, "default" in node.type))
        return found

    def result_type(self, function: Node) -> str:
        return ""  # No call fails for an annotation.

    def detailed(self, declared: Declared) -> Definition:
        definition, at, node = super().detailed(declared), declared.at, declared.node
        if definition.kind == IMPORT and at.type == "dotted_name" and "." in self.text(at):
            return definition._replace(header=self.text(at))
        if definition.kind != FUNCTION or not container_of(definition.name):
            return definition
        decorators, parameters = self._decorators(node), definition.parameters
        if "staticmethod" in decorators or not parameters or parameters[0].passed == REST:
            return definition
        return definition._replace(
            parameters=parameters[1:], receiver="classmethod" not in decorators
        )

    def other_name(self, node: Node, depth: int) -> str:
        if node.type == "string" and depth > 1:  # A type in quotes.
            quoted = self.text(node).strip("\"'")
            is_name = quoted.replace(".", "_").isidentifier()
            return quoted if is_name and node.parent and node.parent.type == "type" else ""
        if node.type == "binary_operator" and self.field(node, "right") == "None":
            return self.name(node.child_by_field_name("left"), depth)
        return ""

    def call(self, arguments: Node) -> Call:
        return Call(1) if arguments.type == "generator_expression" else super().call(arguments)

    def keyword(self, argument: Node) -> str:
        return self.field(argument, "name") if argument.type == "keyword_argument" else ""

    def bind_pattern(self, pattern: Node, scope: Scope, start: int, target: str = "") -> None:
        if pattern.type == "attribute":  # Setting an attribute does not need it to exist.
            self.visit(pattern.child_by_field_name("object"), scope)
        else:
            super().bind_pattern(pattern, scope, start, target)

    def bind(self, name: str, scope: Scope, start: int, target: str = "") -> None:
        if f"global {name}" not in scope.variables:
            super().bind(name, scope, start, target)

    def on_global_statement(self, node: Node, scope: Scope) -> None:
        for name in map(self.text, node.named_children):
            scope.variables.pop(name, None)
            self.bind(f"global {name}", scope, 0)

    def on_function_definition(self, node: Node, scope: Scope) -> None:
        if not scope.declares:
            self.bind(self.field(node, "name"), scope, 0)
        inner = Scope(scope)
        inner.prefix = ""
        is_method = scope.declares and scope.owner
        decorators = self._decorators(node) if is_method else []
        for index, (name, parameter) in enumerate(self._parameters(node)):
            # Annotations and defaults are read outside the function.
            if name != parameter:
                self.descend(parameter, scope, [name])
            target = self.instance(parameter.child_by_field_name("type"))
            if is_method and index == 0 and "staticmethod" not in decorators:
                target = f"={scope.owner}|" + ("" if "classmethod" in decorators else CALLED)
            for variable in self.variables(name):
                binding = 0, target if variable == name else "", scope
                inner.variables[self.text(variable)] = [binding]
        self.visit(node.child_by_field_name("return_type"), scope)
        self.visit(node.child_by_field_name("body"), inner)

    on_lambda = on_function_definition

    def on_class_definition(self, node: Node, scope: Scope) -> None:
        if not scope.declares:
            self.bind(self.field(node, "name"), scope, 0)
        inner = self.inner(node, scope)
        inner.prefix = inner.owner = self.containers.get(node.id, "")
        self.visit(node.child_by_field_name("superclasses"), scope)
        self.visit(node.child_by_field_name("body"), inner)

    def on_call(self, node: Node, scope: Scope) -> None:
        name = self.callee(node) if self.source.startswith(b"super(", node.start_byte) else ""
        if not name.startswith(f"super.{CALLED}."):
            self.visit_call(node, scope)
            return
        arguments = node.child_by_field_name("arguments")
        name = joined(self.itself("super", scope), name.split(".", 2)[2])
        self.use_call(name, node, scope, arguments)
        self.visit(arguments, scope)

    def on_import_statement(self, node: Node, scope: Scope) -> None:
        for word, target, entry, loaded in self._imports(node):
            self.use(loaded, entry, scope)
            if not scope.declares:
                self.bind(word, scope, 0, target)

    on_import_from_statement = on_import_statement

    def on_assignment(self, node: Node, scope: Scope) -> None:
        self.visit_binder(node, scope)
        listed = node.child_by_field_name("right")
        if scope.declares and listed and self.field(node, "left") == "__all__":
            for entry in listed.named_children:
                if (name := self.text(entry)[1:-1]).isidentifier():
                    self.use(name, entry, scope)

    def on_named_expression(self, node: Node, scope: Scope) -> None:
        self.visit(node.child_by_field_name("value"), scope)
        # It binds outside the comprehensions that it stands in.
        outer = node.parent
        while outer and not outer.type.endswith(("statement", "lambda")):
            if outer.type in _COMPREHENSIONS and scope.parent:
                scope = scope.parent
            outer = outer.parent
        if not scope.declares:
            self.bind(self.field(node, "name"), scope, 0)

    def on_as_pattern(self, node: Node, scope: Scope) -> None:
        self.descend(node, scope, node.named_children[-1:])
        self.bind_pattern(node.named_children[-1], scope, 0)

    def on_dotted_name(self, node: Node, scope: Scope) -> None:
        """In a `case`, where a lone word captures."""
        is_class = node.parent is not None and node.parent.type == "class_pattern"
        if is_class or node.named_child_count > 1:
            self.use(self.text(node), node, scope)
        elif not scope.declares:
            self.bind(self.text(node), scope, 0)

    def on_keyword_pattern(self, node: Node, scope: Scope) -> None:
        self.descend(node, scope, node.named_children[:1])

    def on_splat_pattern(self, node: Node, scope: Scope) -> None:
        for name in node.named_children:
            self.bind_pattern(name, scope, 0)

    def on_type_parameter(self, node: Node, scope: Scope) -> None:
        self.descend(node, scope)  # The grammar calls the `[int]` of `list[int]` so.

    def on_type(self, node: Node, scope: Scope) -> None:
        if node.named_child_count and node.named_children[0].type == "string":
            self.use(self.name(node), node, scope)
        else:
            self.descend(node, scope)


READER = Python
