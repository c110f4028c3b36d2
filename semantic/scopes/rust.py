"""Rust's definitions and scopes. The arguments of a macro are read as if they were expressions."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from cowtask import lazy

from ..references.facts import (
    CALLED,
    FUNCTION,
    IMPORT,
    POSITION,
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

_TYPES = words("struct_item union_item enum_item trait_item")
_FUNCTIONS = words("function_item function_signature_item")
_VALUES = words("static_item const_item field_declaration")
_WORDS = words("identifier self crate super")
# A value of one of these types has the members of the type in its brackets.
_HOLDERS = words("Box Rc Arc")
_PLACEHOLDER = lazy.pattern(r"(?<!\{)\{([A-Z][A-Z0-9_]*)[:}]")


class Rust(Reader):
    names = words("identifier type_identifier crate super self")
    selves = words("Self")
    members = {
        "field_expression": ("value", "field"),
        "scoped_identifier": ("path", "name"),
        "scoped_type_identifier": ("path", "name"),
    }
    calls = {"call_expression": "function"}
    wrappers = {
        "parenthesized_expression": 0,
        "generic_type": 0,
        "generic_type_with_turbofish": 0,
        "generic_function": 0,
        "await_expression": 0,
        "reference_type": -1,
        "reference_expression": -1,
        "dynamic_type": 0,
        "abstract_type": -1,
    }
    scopes = (
        _TYPES
        | _FUNCTIONS
        | words("""
            block closure_expression if_expression while_expression for_expression match_arm
            impl_item mod_item type_item const_item static_item
        """)
    )
    binders = {
        "let_declaration": ("pattern", "type", "value"),
        "let_condition": ("pattern", "", ""),
        "for_expression": ("pattern", "", ""),
        "parameter": ("pattern", "type", ""),
    }
    patterns = words("""
        tuple_pattern tuple_struct_pattern struct_pattern field_pattern slice_pattern or_pattern
        ref_pattern mut_pattern reference_pattern captured_pattern match_pattern
    """)
    labels = {"enum_variant": "name", "associated_type": "name", "type_binding": "name"}
    ignored = words("""
        line_comment block_comment lifetime label macro_definition visibility_modifier
        inner_attribute_item string_literal extern_crate_declaration
    """)
    result = "return_type"

    def declare(self, body: Node, container: str) -> None:
        for node in self.children(body):
            kind, name = node.type, node.child_by_field_name("name")
            if kind in _FUNCTIONS:
                self.define_function(container, node)
            elif kind in _TYPES:
                bounds = node.child_by_field_name("bounds")
                self.define_type(container, node, bounds.named_children if bounds else ())
            elif kind in _VALUES:
                target = self.instance(node.child_by_field_name("type"))
                self.define(container, name, VALUE, node, target)
            elif kind == "enum_variant":
                self.define(container, name, TYPE, node)
            elif kind in ("type_item", "associated_type"):
                target = self.name(node.child_by_field_name("type"))
                self.define(container, name, VALUE, node, target)
            elif kind == "macro_definition":
                self.define(container, name, VALUE, node, word=f"{self.text(name)}!")
            elif kind == "impl_item":
                self._declare_impl(node, container)
            elif kind == "mod_item" and node.child_by_field_name("body"):
                self.define_type(container, node)
            elif kind == "mod_item":
                self.define(container, name, IMPORT, node, f"{joined(container, self.text(name))}|")
            elif kind == "use_declaration":
                for word, target, entry in self._imports(node.child_by_field_name("argument"), ""):
                    self.define(container, entry, IMPORT, entry, target, word)
            elif kind == "macro_invocation":  # It may define anything.
                self.define(container, node, IMPORT, node, UNKNOWN, WILDCARD)
            elif kind in ("ERROR", "expression_statement"):
                self.declare(node, container)

    def _declare_impl(self, node: Node, container: str) -> None:
        owner = joined(container, last_word(self.name(node.child_by_field_name("type"))) or "_")
        self.containers[node.id] = owner
        if trait := node.child_by_field_name("trait"):
            self.define(owner, trait, IMPORT, trait, self.name(trait) or UNKNOWN, WILDCARD)
        if body := node.child_by_field_name("body"):
            self.declare(body, owner)

    def _imports(self, node: Node | None, path: str) -> Iterator[tuple[str, str, Node]]:
        """The word that each entry binds, what it stands for, and its node."""
        if node is None or node.is_extra:
            return
        if node.type == "use_list":
            for entry in node.named_children:
                yield from self._imports(entry, path)
        elif node.type == "scoped_use_list":
            path = joined(path, self._path(node.child_by_field_name("path")))
            yield from self._imports(node.child_by_field_name("list"), path)
        elif node.type == "use_wildcard":
            yield (
                WILDCARD,
                joined(
                    path, self._path(node.named_children[0] if node.named_child_count else None)
                ),
                node,
            )
        else:
            named = self._path(
                node.child_by_field_name("path") if node.type == "use_as_clause" else node
            )
            target = joined(path, named).removesuffix(".self")
            alias = self.field(node, "alias")
            yield alias if alias not in ("", "_") else last_word(target), target, node

    def _path(self, node: Node | None) -> str:
        return "".join(self.text(node).split()).replace("::", ".").lstrip(".")

    def name(self, node: Node | None, depth: int = 0) -> str:
        if node and node.type == "generic_type" and self.field(node, "type") in _HOLDERS:
            held = node.child_by_field_name("type_arguments")
            return (
                self.name(held.named_children[0], depth + 1)
                if held and held.named_child_count
                else ""
            )
        return super().name(node, depth)

    def other_name(self, node: Node, depth: int) -> str:
        if node.type == "struct_expression":
            return self.instance(node.child_by_field_name("name"))
        return ""

    def parameters(self, function: Node) -> Iterator[Parameter]:
        listed = function.child_by_field_name("parameters")
        for node in listed.named_children if listed else ():
            if node.type == "parameter" and (name := self.field(node, "pattern")) != "self":
                yield Parameter(name, POSITION, False, self.type_text(node))

    def detailed(self, declared: Declared) -> Definition:
        definition, node = super().detailed(declared), declared.node
        if definition.kind == IMPORT:
            while node.parent and node.type not in ("use_declaration", "mod_item"):
                node = node.parent
            is_public = node.children[0].type == "visibility_modifier"
            return definition._replace(header="pub" * is_public)
        if definition.kind != FUNCTION:
            return definition
        block = node.parent and node.parent.parent
        first = self.field(node, "parameters").partition(",")[0].partition(":")[0]
        return definition._replace(
            receiver=re.search(r"\bself\b", first) is not None,
            overrides=block is not None and block.child_by_field_name("trait") is not None,
        )

    def is_variable(self, node: Node) -> bool:
        is_word = node.type in ("identifier", "shorthand_field_identifier", "self")
        return is_word and not self.text(node)[:1].isupper()

    def itself(self, word: str, scope: Scope) -> str:
        return f"={scope.owner}|" if scope.owner else UNKNOWN

    def inner(self, node: Node, scope: Scope) -> Scope:
        inner = super().inner(node, scope)
        if node.type == "mod_item" and inner.declares:
            inner.prefix, inner.owner = inner.owner, ""
        elif node.type == "impl_item" and not inner.declares:
            inner.owner = ""
        return inner

    def on_impl_item(self, node: Node, scope: Scope) -> None:
        inner, body = self.inner(node, scope), node.child_by_field_name("body")
        self.descend(node, inner, [body])
        self.visit(body, Scope(inner, declares=True))

    def on_mod_item(self, node: Node, scope: Scope) -> None:
        if node.child_by_field_name("body"):
            self.enter(node, scope)
        else:
            self.use(f"{joined(scope.prefix, self.field(node, 'name'))}|", node, scope)

    def on_self_parameter(self, node: Node, scope: Scope) -> None:
        self.bind("self", scope, 0, f"Self.{CALLED}")

    def on_match_pattern(self, node: Node, scope: Scope) -> None:
        self.bind_pattern(node, scope, node.start_byte)

    def on_closure_parameters(self, node: Node, scope: Scope) -> None:
        for parameter in node.named_children:
            self.bind_pattern(parameter, scope, node.end_byte)

    def on_use_declaration(self, node: Node, scope: Scope) -> None:
        for word, target, entry in self._imports(node.child_by_field_name("argument"), ""):
            self.use(target, entry, scope)
            if not scope.declares:
                self.bind(word, scope, node.end_byte, target)

    def on_struct_expression(self, node: Node, scope: Scope) -> None:
        self.descend(node, scope)
        instance, body = self.name(node), node.child_by_field_name("body")
        for each in body.named_children if body and instance else ():
            if each.type in ("field_initializer", "shorthand_field_initializer"):
                self.use(
                    joined(instance, self.field(each, "field") or self.text(each)), each, scope
                )

    def on_macro_invocation(self, node: Node, scope: Scope) -> None:
        macro = node.child_by_field_name("macro")
        self.use(f"{self.name(macro)}!", node, scope)
        self.descend(node, scope, [macro])

    def on_attribute(self, node: Node, scope: Scope) -> None:
        if self.text(node).startswith("derive"):
            self.visit(node.child_by_field_name("arguments"), scope)
        elif node.named_child_count:
            self.visit(node.named_child(0), scope)

    def on_token_tree(self, node: Node, scope: Scope) -> None:
        tokens = node.children
        texts = [self.text(each) if not each.child_count else "" for each in tokens] + ["", ""]
        name, in_closure = "", False
        for index, token in enumerate(tokens):
            before, after = texts[index - 1], texts[index + 1]
            if token.type == "token_tree":
                self.visit(token, scope)
            elif token.type == "string_literal":
                for constant in _PLACEHOLDER.findall(self.text(token)):
                    self.use(constant, token, scope)
            elif token.type == "|":
                in_closure = not in_closure and before in ("(", ",", "move")
            if token.type not in _WORDS:
                name = name if texts[index] in (".", "::") else ""
                continue
            if in_closure or before in ("let", "mut", "for", "fn") or after == "=>":
                if self.is_variable(token):
                    self.bind(texts[index], scope, token.start_byte)
                continue
            name = joined(name or UNKNOWN, texts[index]) if before in (".", "::") else texts[index]
            following = tokens[index + 1] if index + 1 < len(tokens) else None
            if following and following.type == "token_tree" and following.children[0].type == "(":
                self.use_call(name, token, scope, following)
            elif after not in (".", "::", "=", ":"):
                self.use(name + "!" * (after == "!"), token, scope)

    def call(self, arguments: Node) -> Call:
        if arguments.type != "token_tree":
            has_cfg = any(each.type == "attribute_item" for each in arguments.named_children)
            return Call(0, spread=True) if has_cfg else super().call(arguments)
        kinds = [each.type for each in arguments.children[1:-1] if not each.is_extra]
        if "|" in kinds or "<" in kinds or "$" in kinds:  # Not each comma ends an argument.
            return Call(1, spread=True)
        return Call(kinds.count(",") + (bool(kinds) and kinds[-1] != ","))


READER = Rust
