"""Turns a grammar's tree into one that can be merged."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import tree_sitter as ts

from ..languages import Language
from ..parsing.trees import syntax_tree
from ..sequences import shared_ends
from .orders import Place, assign_keys, data_key
from .tree import END, MARGIN, Entry, Gap, Node, RefusedError

_WHOLE = re.compile(
    r"(?!concatenated_).*(string|string_literal|comment|scalar|char_literal|character_literal)"
    r"|.*heredoc.*|nowdoc|regex|raw_text|text|jsx_text|(integer|float|color|plain)_value|AttValue"
    r"|quoted_attribute_value|preproc_arg|rune_literal|character|subshell|CDSect|Comment|CharData"
    r"|string_lit|template_literal|quoted_template|variable_name|lifetime|dotted_key"
)
_PROSE = frozenset({"text", "jsx_text", "CharData"})
_HOLES = frozenset({"interpolation", "template_substitution"})
_ATTRIBUTES = frozenset({"attribute_item", "decorator"})
_CHAINS = frozenset({"union_type", "or_pattern"})
_SEPARATORS = {
    **dict.fromkeys(("union_type", "or_pattern", "catch_type", "union_pattern"), ("|",)),
    **dict.fromkeys(("interface_body", "object_type", "class_body"), (",", ";")),
    "trait_bounds": ("+",),
}
_EITHER_QUOTE = frozenset({"python", "javascript", "typescript", "tsx", "html", "css"})
_PLAIN_STRING = re.compile(rb"'([^'\"\\\n]*)'")
_CLASSES = re.compile(rb"\sclass(Name)?=$")
_CLASS_LIST = re.compile(rb"""(["'])[\w\s:/.-]*\1""")
_IMPORT = re.compile(r"import|^us(e|ing)_|include")
_CONTEXT = 80  # bytes before a list that tell what it is for
_FLUSH_LEFT = 1 << 16


class _Part(NamedTuple):
    """A child as the grammar has it, as text that the grammar hides, or as a group of either."""

    kind: str
    start: int
    stop: int
    node: ts.Node | None = None
    role: str | None = None
    parts: "list[_Part] | None" = None

    @property
    def is_comment(self) -> bool:
        return self.node is not None and self.kind.endswith("omment")


def read_tree(language: Language, path: str, data: bytes) -> Node:
    root = syntax_tree(language, data).root_node
    if root.has_error or MARGIN in data:
        raise RefusedError("does not parse")
    reader = _Reader(language, path, data)
    parts = [*reader.parts(root, 0, len(data)), _Part(END, len(data), len(data))]
    return reader.node(_Part(root.type, 0, len(data), parts=parts), b"", "", "")


@cache
def _is_whole(kind: str) -> bool:
    return _WHOLE.fullmatch(kind) is not None


class _Reader:
    def __init__(self, language: Language, path: str, data: bytes) -> None:
        self._language, self._path = language.name, path
        self._data, self._view = data, memoryview(data)

    def node(self, part: _Part, margin: bytes, parent: str, keys: str) -> Node:
        """`keys` is the way to the node through a file of data."""
        if self._language == "python" and _is_annotated_union(part, parent):
            part = self._python_union(part)
        parts = part.parts if part.parts is not None else self._inside(part)
        if not parts:
            return self._token(part, margin)
        node = Node(part.kind, source=self._view[part.start : part.stop])
        self._fill(node, parts, part.start, margin, keys)
        lead = self._data[max(part.start - _CONTEXT, 0) : part.start]
        assign_keys(node, Place(self._language, self._path, parent, lead, keys))
        return node

    def parts(self, node: ts.Node, start: int, stop: int) -> Iterator[_Part]:
        for index, child in enumerate(node.children):
            first, last = max(child.start_byte, start), min(child.end_byte, stop)
            if first > start:
                yield from self._trimmed(_Part("", start, first))
            part = _Part(child.type, first, last, child, node.field_name_for_child(index))
            for found in self._trimmed(part):
                if found.kind == node.type and found.kind in _CHAINS:
                    yield from self.parts(child, found.start, found.stop)
                else:
                    yield found
            start = max(start, last)
        yield from self._trimmed(_Part("", start, stop))

    def _trimmed(self, part: _Part) -> Iterator[_Part]:
        text = self._data[part.start : part.stop]
        if not (kept := text.strip()):
            return
        if part.kind and len(kept) == len(text):
            yield part
            return
        start = part.start if "heredoc" in part.kind else part.stop - len(text.lstrip())
        kind = part.kind or kept.decode(errors="replace")
        yield part._replace(kind=kind, start=start, stop=part.start + len(text.rstrip()))

    def _inside(self, part: _Part) -> list[_Part]:
        node = part.node
        if node is None or not node.child_count:
            return []
        if _is_whole(part.kind):
            return self._in_string(part, node)
        parts = list(self.parts(node, part.start, part.stop))
        if part.kind == "import_from_statement":
            first = [each.kind for each in parts].index("import") + 1
            return [*parts[:first], _group("imported_names", parts[first:])]
        if part.kind == "token_tree":
            return [parts[0], *_between_commas(parts[1:-1]), parts[-1]]
        return parts

    def _in_string(self, part: _Part, node: ts.Node) -> list[_Part]:
        """A string is one token, unless it holds code or the classes of an element."""
        start, stop = part.start, part.stop
        found = []
        if _CLASS_LIST.fullmatch(self._data, start, stop) and _CLASSES.search(
            self._data, max(start - _CONTEXT, 0), start
        ):
            words = re.compile(rb"\S+").finditer(self._data, start + 1, stop - 1)
            names = _group("class_names", [_Part("class_name", *word.span()) for word in words])
            quotes = _Part("quote", start, start + 1), _Part("quote", stop - 1, stop)
            return [quotes[0], names, quotes[1]] if names.parts else []
        for child in node.children:
            if child.type in _HOLES:
                found.append(_Part("fragment", start, child.start_byte))
                found.append(_Part(child.type, child.start_byte, start := child.end_byte, child))
        return [*found, _Part("fragment", start, stop)] if found else []

    def _python_union(self, part: _Part) -> _Part:
        """The grammar reads `A | B` in two ways, by what the members are. Here each is a token."""

        def members(each: _Part) -> Iterator[_Part]:
            if each.node and (each.kind == "type" or _is_annotated_union(each, "type")):
                for inner in self.parts(each.node, each.start, each.stop):
                    yield from members(inner)
            else:
                is_member = each.kind != "|" and not each.is_comment
                yield _Part("member", each.start, each.stop) if is_member else each

        return _group("union_type", list(members(part)))

    def _token(self, part: _Part, margin: bytes) -> Node:
        source = meaning = text = self._data[part.start : part.stop]
        is_prose = part.is_comment or part.kind in _PROSE
        if b"\n" in text and (is_prose or part.kind == "block_scalar"):
            meaning = text = re.sub(b"\n" + re.escape(margin) + b"(?!\n)", b"\n" + MARGIN, text)
        if is_prose:
            meaning = b" ".join(source.split())
        elif self._language in _EITHER_QUOTE and (plain := _PLAIN_STRING.fullmatch(text)):
            meaning = b'"%b"' % plain[1]
        is_named = part.node.is_named if part.node else part.kind in ("member", "class_name")
        return Node(part.kind, [], text, meaning, is_named, part.is_comment, source)

    def _fill(self, node: Node, parts: list[_Part], at: int, margin: bytes, keys: str) -> None:
        separators = _SEPARATORS.get(node.kind, (",",))
        entries = node.entries
        for part in self._with_preambles(node.kind, parts):
            gap = self._gap(at, part.start, margin)
            last = entries[-1] if entries and not entries[-1].after else None
            if last and last.node.is_comment:
                last = None
            at, inner = part.stop, gap.indent(margin)
            if last and part.kind in separators and not last.separator and last.node.is_named:
                last.separator_gap, last.separator = gap, self._data[part.start : part.stop]
            elif last and part.is_comment and not gap.breaks and self._ends_line(part):
                inner = last.inner_gap.indent(last.gap.indent(margin))
                last.after_gap, last.after = gap, self._token(part, inner)
            else:
                before, inner_gap = None, Gap()
                if part.kind == "with preamble" and part.parts:
                    preamble, part = part.parts
                    before = self.node(preamble, inner, node.kind, keys)
                    inner_gap = self._gap(preamble.stop, part.start, inner)
                way = keys + data_key(self._language, node)
                child = self.node(part, inner_gap.indent(inner), node.kind, way)
                entries.append(Entry(gap, child, before, inner_gap, role=part.role))
                entries[-1].ends_line = self._ends_line(part)

    def _with_preambles(self, kind: str, parts: list[_Part]) -> Iterator[_Part]:
        """Joins attributes, and comments that stand directly above a node, to that node."""
        if kind == "preamble":
            yield from parts
            return
        held: list[_Part] = []
        for index, part in enumerate(parts):
            is_apart = held and self._data.count(b"\n", held[-1].stop, part.start) > 1
            if is_apart and all(each.is_comment for each in held):
                yield from held
                held = []
            begins_line = not index or b"\n" in self._data[parts[index - 1].stop : part.start]
            if part.kind in _ATTRIBUTES or (part.is_comment and (held or begins_line)):
                held.append(part)
                continue
            is_named = part.parts is not None or (part.node is not None and part.node.is_named)
            # The comment that opens a file is not about its first import.
            if held and is_named and (held[0].start or not _IMPORT.search(part.kind)):
                yield _group("with preamble", [_group("preamble", held), part])
            else:
                yield from (*held, part)
            held = []
        yield from held

    def _ends_line(self, part: _Part) -> bool:
        return self._data[part.stop : part.stop + _CONTEXT].lstrip(b" \t\r")[:1] in (b"\n", b"")

    def _gap(self, start: int, stop: int, margin: bytes) -> Gap:
        breaks, newline, spaces = self._data[start:stop].rpartition(b"\n")
        if not newline:
            return Gap(spaces=spaces)
        if margin and self._data.startswith(b"#", stop) and not spaces:
            return Gap(breaks + newline, _FLUSH_LEFT)
        shared = len(margin) if spaces.startswith(margin) else shared_ends(margin, spaces)[0]
        return Gap(breaks + newline, len(margin) - shared, spaces[shared:])


def _is_annotated_union(part: _Part, parent: str) -> bool:
    if part.kind == "binary_operator" and parent == "type" and part.node:
        return any(child.type == "|" for child in part.node.children)
    return part.kind == "union_type" and part.node is not None


def _group(kind: str, parts: list[_Part]) -> _Part:
    start, stop = (parts[0].start, parts[-1].stop) if parts else (0, 0)
    return _Part(kind, start, stop, parts=parts)


def _between_commas(parts: list[_Part]) -> Iterator[_Part]:
    """The arguments of a Rust macro are bare tokens to the grammar."""
    run: list[_Part] = []
    for part in parts:
        if part.kind == "," or (part.is_comment and not run):
            yield from [_group("tokens", run), part] if run else [part]
            run = []
        else:
            run.append(part)
    if run:
        yield _group("tokens", run)
