"""Walks a syntax tree for the names that it uses, and leaves out those of local variables.

A local variable whose type or value is plain stands for that: after `cart = Cart()`, the text
`cart.total` is a use of `Cart.().total`. Names are resolved only after the walk, since a variable
can be bound below its use.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import ClassVar

from tree_sitter import Node

from cowtask.lazy import NamedTuple

from ..nodes import Span
from ..references.facts import (
    CALLED,
    FUNCTION,
    IMPORT,
    TYPE,
    UNKNOWN,
    WILDCARD,
    Call,
    Definition,
    Parameter,
    joined,
)

# Longer chains of members and calls, or of variables that hold each other, are not followed.
_LONGEST = 12
_MODIFIERS = frozenset({"pub", "public", "protected", "internal", "private", "static", "async"})
_LITERALS = {
    kind: literal
    for literal, kinds in {
        "n": "number int_literal integer_literal decimal_integer_literal float_literal",
        "s": "string template_string string_literal interpreted_string_literal",
        "b": "true false boolean_literal",
    }.items()
    for kind in kinds.split()
}


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def span_at(spans: Sequence[Span], offset: int) -> int | None:
    """Which of the sorted spans holds the offset."""
    index = bisect_right(spans, (offset + 1,)) - 1
    return index if index >= 0 and offset < spans[index][1] else None


class Scope:
    __slots__ = ("declares", "owner", "parent", "prefix", "variables")

    def __init__(self, parent: "Scope | None", *, declares: bool = False) -> None:
        self.parent = parent
        self.declares = declares
        """Whether what is bound here is a definition, and so no local variable."""
        self.prefix: str = parent.prefix if parent else ""
        """The container whose members need no qualifier here."""
        self.owner: str = parent.owner if parent else ""
        """The type of `self`."""
        self.variables: dict[str, list[tuple[int, str, Scope]]] = {}
        """For each name: from where on it is bound, to what, and the scope to read that in."""


class Declared(NamedTuple):
    definition: Definition
    at: Node
    """The node of its name."""
    node: Node


class Seen(NamedTuple):
    name: str
    scope: str
    start: int
    call: Call | None
    arguments: bytes


class Reader:
    """A method `on_TYPE` takes over the nodes of that type from the tables."""

    names: ClassVar[frozenset[str]] = words("identifier")
    selves: ClassVar[frozenset[str]] = frozenset()
    members: ClassVar[Mapping[str, tuple[str, str]]] = {}
    """The fields of the object and of the member."""
    calls: ClassVar[Mapping[str, str]] = {}
    """The field of what is called."""
    wrappers: ClassVar[Mapping[str, int]] = {}
    """Nodes that stand for one of their named children, such as `(x)`, `&T` and `T<U>`."""
    scopes: ClassVar[frozenset[str]] = frozenset()
    binders: ClassVar[Mapping[str, tuple[str, str, str]]] = {}
    """The fields of the variables, of their type and of their value."""
    patterns: ClassVar[frozenset[str]] = frozenset()
    """Nodes whose children are bound in their place."""
    labels: ClassVar[Mapping[str, str]] = {}
    """A field that holds no use, such as the name of a keyword argument."""
    ignored: ClassVar[frozenset[str]] = frozenset()
    spreads: ClassVar[frozenset[str]] = frozenset()
    result: ClassVar[str] = ""
    """The field of a function's result type."""
    hoists: ClassVar[bool] = False
    """Whether a variable is local in all of its scope, and not only after it is bound."""
    checks_types: ClassVar[bool] = True
    sees_members: ClassVar[bool] = False
    """Whether a method names its type's members without `self`."""

    def __init__(self, text: bytes, root: Node, known: Sequence[Span] = ()) -> None:
        """The definitions in the sorted spans `known` are left out."""
        self._known = known
        self.source, self.root = text, root
        self.package = ""
        self.declared: list[Declared] = []
        self.containers: dict[int, str] = {}
        """The name of each type or module that is no local one, by the id of its node."""
        self._pending: list[tuple[Node, Scope]] = []
        self._seen: list[tuple[str, Scope, int, Call | None, bytes]] = []
        self.declare(root, "")

    def text(self, node: Node | None) -> str:
        if node is None:
            return ""
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")

    def field(self, node: Node, name: str) -> str:
        return self.text(node.child_by_field_name(name))

    # Definitions

    def declare(self, body: Node, container: str) -> None:
        """Finds the definitions among a node's children."""
        raise NotImplementedError

    def children(self, body: Node) -> list[Node]:
        """Those whose definitions are wanted."""
        if not (known := self._known):
            return body.named_children
        return [
            node
            for node in body.named_children
            if (at := span_at(known, node.start_byte)) is None or known[at][1] < node.end_byte
        ]

    def parameters(self, function: Node) -> Iterable[Parameter] | None:
        raise NotImplementedError

    def statements(self) -> Iterable[Node]:
        return self.root.named_children

    def define(
        self,
        container: str,
        at: Node | None,
        kind: str,
        node: Node,
        target: str = "",
        word: str = "",
    ) -> str:
        name = joined(container, word or self.text(at))
        if at is not None:
            self.declared.append(Declared(Definition(name, kind, target), at, node))
        return name

    def define_function(self, container: str, node: Node, word: str = "") -> None:
        result = self.instance(node.child_by_field_name(self.result))
        self.define(container, node.child_by_field_name("name"), FUNCTION, node, result, word)

    def define_type(self, container: str, node: Node, bases: Iterable[Node] = ()) -> str:
        name = self.define(container, node.child_by_field_name("name"), TYPE, node)
        self.containers[node.id] = name
        for base in bases:
            self.define(name, base, IMPORT, base, self.name(base) or UNKNOWN, WILDCARD)
        if body := node.child_by_field_name("body"):
            self.declare(body, name)
        return name

    def detailed(self, declared: Declared) -> Definition:
        """With what is too slow to read for every definition."""
        definition, at, node = declared
        if definition.kind == IMPORT:
            return definition
        before = self.source[node.start_byte : at.start_byte].decode(errors="replace")
        header = sorted(_MODIFIERS.intersection(before.replace("(", " ").split()))
        if definition.kind == FUNCTION:
            parameters = self.parameters(node)
            if parameters is not None:
                definition = definition._replace(parameters=tuple(parameters))
            header.append(self.result_type(node))
        elif node.id not in self.containers:
            from zlib import crc32

            header.append(str(crc32(b"".join(self.source[slice(*node.byte_range)].split()))))
        return definition._replace(header=" ".join(header))

    def result_type(self, function: Node) -> str:
        return self.type_text(function, self.result)

    def type_text(self, node: Node, field: str = "type") -> str:
        return "".join(self.field(node, field).split())

    # Names

    def name(self, node: Node | None, depth: int = 0) -> str:
        """The name that an expression or a type spells; empty if it is of another shape."""
        if node is None or depth > _LONGEST:
            return ""
        kind = node.type
        if kind in self.names or kind in self.selves:
            return self.source[node.start_byte : node.end_byte].decode(errors="replace")
        if fields := self.members.get(kind):
            left = self.name(node.child_by_field_name(fields[0]), depth + 1)
            right = node.child_by_field_name(fields[1])
            word = self.name(right, depth + 1) or self.text(right)
            return joined(left or UNKNOWN, word) if word else ""
        if kind in self.calls:
            callee = self.callee(node, depth + 1)
            return callee and joined(callee, CALLED)
        if kind in self.wrappers and node.named_child_count:
            return self.name(node.named_children[self.wrappers[kind]], depth + 1)
        return self.other_name(node, depth + 1)

    def other_name(self, node: Node, depth: int) -> str:
        return ""

    def callee(self, call: Node, depth: int = 0) -> str:
        return self.name(call.child_by_field_name(self.calls[call.type]), depth)

    def instance(self, type_: Node | None) -> str:
        name = self.name(type_)
        return name and joined(name, CALLED)

    # Uses

    def uses(self, regions: Sequence[Span]) -> Iterator[Seen]:
        """The uses in the nodes that touch the regions, which are sorted and apart."""
        stops = [stop for _, stop in regions]
        handlers = self._handlers()
        top = Scope(None, declares=True)
        top.prefix = self.package if self.sees_members else ""
        outer = [(self.root, top)]
        while outer:
            node, scope = outer.pop()
            index = bisect_right(stops, node.start_byte)
            if index == len(regions) or regions[index][0] >= node.end_byte:
                self.pass_over(node, scope)
                continue
            is_inside = regions[index][0] <= node.start_byte and node.end_byte <= stops[index]
            self._pending = pending = [] if is_inside else outer
            handlers.get(node.type, self.descend)(node, scope)
            while is_inside and pending:
                node, scope = pending.pop()
                if handler := handlers.get(node.type):
                    handler(node, scope)
                elif node.named_child_count:
                    pending += [(child, scope) for child in node.named_children]
        for name, scope, start, call, arguments in self._seen:
            name = self._resolved(name, scope, start, 0)
            if name and not (name.startswith(UNKNOWN) and call is None):
                yield Seen(name, scope.prefix, start, call, arguments)

    def _handlers(self) -> dict[str, Callable[[Node, Scope], None]]:
        tables: list[tuple[Iterable[str], Callable[[Node, Scope], None]]] = [
            (self.names, self._visit_name),
            (self.members, self._visit_name),
            (self.labels, self.descend),
            (self.scopes, self.enter),
            (self.binders, self.visit_binder),
            (self.calls, self.visit_call),
            (self.ignored, lambda node, scope: None),
        ]
        handlers = {kind: handler for kinds, handler in tables for kind in kinds}
        own = (name for each in (Reader, type(self)) for name in vars(each) if name[:3] == "on_")
        return handlers | {name[3:]: getattr(self, name) for name in own}

    def pass_over(self, node: Node, scope: Scope) -> None:
        """Called for a node that did not change, and so is not walked."""

    def visit(self, node: Node | None, scope: Scope) -> None:
        if node is not None:
            self._pending.append((node, scope))

    def descend(self, node: Node, scope: Scope, but: Sequence[Node | None] = ()) -> None:
        if label := self.labels.get(node.type):
            but = [*but, *node.children_by_field_name(label)]
        self._pending += [(child, scope) for child in node.named_children if child not in but]

    def inner(self, node: Node, scope: Scope) -> Scope:
        inner = Scope(scope, declares=node.id in self.containers)
        if inner.declares:
            inner.owner = self.containers[node.id]
            if self.sees_members:
                inner.prefix = inner.owner
        return inner

    def enter(self, node: Node, scope: Scope) -> None:
        """A scope. If it has a name, as a local function does, that is bound outside it."""
        name = node.child_by_field_name("name")
        if name and not scope.declares:
            self.bind(self.text(name), scope, 0)
        self.descend(node, self.inner(node, scope), [name])

    def use(self, name: str, node: Node, scope: Scope, call: Call | None = None) -> None:
        self._seen.append((name, scope, node.start_byte, call, b""))

    def _visit_name(self, node: Node, scope: Scope) -> None:
        self.use(self.name(node), node, scope)
        self.visit_operands(node, scope)

    def visit_operands(self, node: Node | None, scope: Scope) -> None:
        """Visits what a name holds besides its words, such as calls and type arguments."""
        while node is not None and node.type not in self.names:
            if fields := self.members.get(node.type):
                right = node.child_by_field_name(fields[1])
                if right and right.type in self.wrappers:
                    self.visit_operands(right, scope)
                node = node.child_by_field_name(fields[0])
            elif node.type in self.wrappers and node.named_child_count:
                wrapped = node.named_children[self.wrappers[node.type]]
                self.descend(node, scope, [wrapped])
                node = wrapped
            else:
                self.visit(node, scope)
                return

    def visit_call(self, node: Node, scope: Scope) -> None:
        callee = node.child_by_field_name(self.calls[node.type])
        self.use_call(self.callee(node), node, scope, node.child_by_field_name("arguments"))
        self.visit_operands(callee, scope)
        self.descend(node, scope, [callee])

    def use_call(self, name: str, node: Node, scope: Scope, arguments: Node | None) -> None:
        text = self.source[arguments.start_byte : arguments.end_byte] if arguments else b""
        call = self.call(arguments) if arguments else Call(0)
        self._seen.append((name, scope, node.start_byte, call, text))

    def call(self, arguments: Node) -> Call:
        literals, keywords, spread = "", [], False
        for argument in arguments.named_children:
            if argument.type in self.spreads:
                spread = True
            elif keyword := self.keyword(argument):
                keywords.append(keyword)
            elif not argument.is_extra:
                value = argument.named_child(0) if argument.type == "argument" else argument
                literals += _LITERALS.get(value.type if value else "", " ")
        known = literals.rstrip() if self.checks_types and not spread else ""
        return Call(len(literals), tuple(keywords), spread, known)

    def keyword(self, argument: Node) -> str:
        return ""

    # Local variables

    def visit_binder(self, node: Node, scope: Scope) -> None:
        if node.type in self.scopes:
            scope = Scope(scope)
        variables, type_field, value_field = self.binders[node.type]
        bound = node.children_by_field_name(variables)
        self.descend(node, scope, bound)
        type_, value = node.child_by_field_name(type_field), node.child_by_field_name(value_field)
        target = self.instance(type_) or (self.name(value) if len(bound) == 1 else "")
        body = node.child_by_field_name("body")
        for pattern in bound:
            self.bind_pattern(pattern, scope, body.start_byte if body else node.end_byte, target)

    def bind_pattern(self, pattern: Node, scope: Scope, start: int, target: str = "") -> None:
        pending = [pattern]
        while pending:
            node = pending.pop()
            if self.is_variable(node):
                if not scope.declares:
                    self.bind(self.text(node), scope, start, target if node == pattern else "")
            elif node.type in self.patterns:
                pending += self.subpatterns(node, scope)
            else:
                self.visit(node, scope)

    def subpatterns(self, node: Node, scope: Scope | None) -> list[Node]:
        """Visits the rest, such as a default value."""
        rest = [node.child_by_field_name(name) for name in ("type", "right", "key", "condition")]
        if scope:
            self._pending += [(child, scope) for child in rest if child]
        return [child for child in node.named_children if child not in rest]

    def variables(self, pattern: Node | None) -> Iterator[Node]:
        pending = [pattern] if pattern else []
        while pending:
            if self.is_variable(node := pending.pop()):
                yield node
            elif node.type in self.patterns:
                pending += self.subpatterns(node, None)

    def is_variable(self, node: Node) -> bool:
        return node.type in self.names

    def bind(self, name: str, scope: Scope, start: int, target: str = "") -> None:
        scope.variables.setdefault(name, []).append((start, target, scope))

    def on_type_parameter(self, node: Node, scope: Scope) -> None:
        name = node.child_by_field_name("name") or next(
            (child for child in node.named_children if child.type in self.names), None
        )
        self.bind(self.text(name), scope, 0)
        self.descend(node, scope, [name])

    def itself(self, word: str, scope: Scope) -> str:
        """What `self`, or another of `selves`, stands for."""
        if not scope.owner:
            return UNKNOWN
        return joined(f"={scope.owner}|", WILDCARD if word in ("super", "base") else CALLED)

    def _resolved(self, name: str, scope: Scope, start: int, depth: int) -> str:
        if "|" in name:
            return name
        word, _, rest = name.partition(".")
        if word in self.selves:
            return joined(self.itself(word, scope), rest)
        each: Scope | None = scope
        while each:
            if bindings := each.variables.get(word):
                if self.hoists and len({target for _, target, _ in bindings}) > 1:
                    return joined(UNKNOWN, rest) if rest else ""
                if known := [b for b in bindings if self.hoists or b[0] <= start]:
                    at, target, where = max(known, key=lambda binding: binding[0])
                    if not rest and (not target or target.endswith(CALLED)):
                        return ""
                    if target and depth < _LONGEST:
                        target = self._resolved(target, where, at - 1, depth + 1)
                    else:
                        target = ""
                    return joined(target or UNKNOWN, rest)
            each = each.parent
        return name
