"""Turns a grammar's tree into one that can be merged."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import tree_sitter as ts

from cowtask import lazy

from ..languages import Language, language_of
from ..parsing.trees import syntax_tree
from ..sequences import shared_ends
from .orders import Place, assign_keys, data_key
from .parts import Part, between_commas, group, of_component, of_ini, of_xml
from .tree import END, MARGIN, Entry, Gap, Node, RefusedError

_WHOLE = lazy.pattern(
    r"(?!concatenated_).*(string|string_literal|comment|scalar|char_literal|character_literal)"
    r"|.*heredoc.*|nowdoc|regex|raw_text|text|jsx_text|(integer|float|color|plain)_value"
    r"|quoted_attribute_value|preproc_arg|rune_literal|character|subshell|.*string_expression|literal"
    r"|sigil|charlist|string_lit|template_literal|quoted_template|variable_name|lifetime|dotted_key"
)
_PROSE = frozenset({"text", "jsx_text"})
_HOLES = frozenset({"interpolation", "template_substitution"})
_ATTRIBUTES = frozenset({"attribute_item", "decorator"})
_TAGS = frozenset({"start_tag", "self_closing_tag"})
_CHAINS = frozenset({"union_type", "intersection_type", "bounded_type", "or_pattern"})
_SEPARATORS = {
    **dict.fromkeys(("union_type", "or_pattern", "catch_type", "union_pattern"), ("|",)),
    **dict.fromkeys(("interface_body", "object_type", "class_body"), (",", ";")),
    **dict.fromkeys(("intersection_type", "type_bound"), ("&",)),
    **dict.fromkeys(("trait_bounds", "bounded_type"), ("+",)),
}
_EITHER_QUOTE = frozenset({"python", "javascript", "typescript", "tsx", "html", "css"})
_PLAIN_STRING = lazy.pattern(rb"'([^'\"\\\n]*)'")
# In these, only double quotes let `$` and `#` begin code, and the kinds of the tokens differ.
_TWO_QUOTES = frozenset({"yaml", "yaml-stream", "toml", "ruby", "php", "dart"})
_INERT_STRING = lazy.pattern(rb"""(["'])([^'"\\\n$#]*)\1""")
_PREFORMATTED = lazy.pattern(rb"<(pre|textarea)\b")
_CLASSES = lazy.pattern(rb"\sclass(Name)?=$")
_CLASS_LIST = lazy.pattern(rb"""(["'])[\w\s:/.-]*\1""")
_LINK_TYPES = lazy.pattern(rb"\srel=$")
_GO_TAG = rb'[\w.-]+:"[^"\\\n]*"'
_TAGS_OF_GO = lazy.pattern(rb"`%b(?: +%b)*`" % (_GO_TAG, _GO_TAG))
_SECTIONS = {"script_element": "a.js", "style_element": "a.css"}
_CODE_TAG = lazy.pattern(rb"""<\w+(\s+type=["'](module|text/(javascript|css))["'])?>\s*""")
_IMPORT = lazy.pattern(r"import|^us(e|ing)_|include")
_CONTEXT = 200  # bytes before a list that tell what it is for
_FLUSH_LEFT = 1 << 16


def read_tree(language: Language, path: str, data: bytes) -> Node:
    if MARGIN in data:
        raise RefusedError("is no text")
    reader = _Reader(language, path, data)
    root = reader.root(0, len(data))
    parts = [*(root.parts or ()), Part(END, len(data), len(data))]
    return reader.node(root._replace(parts=parts), b"", "", "")


@cache
def _is_whole(kind: str) -> bool:
    return _WHOLE.fullmatch(kind) is not None


class _Reader:
    def __init__(self, language: Language, path: str, data: bytes) -> None:
        self._grammar, self._language, self._path = language, language.name, path
        self._data, self._view = data, memoryview(data)

    def root(self, start: int, stop: int) -> Part:
        if self._language == "xml":
            return Part("document", start, stop, parts=of_xml(self._data))
        if self._language == "ini":
            return Part("document", start, stop, parts=list(of_ini(self._data)))
        if self._grammar.reader == "components":
            parts = [each for part in of_component(self._data) for each in self._trimmed(part)]
            return Part("component", start, stop, parts=parts)
        span = None if stop - start == len(self._data) else (start, stop)
        node = syntax_tree(self._grammar, self._data, span).root_node
        if node.has_error:
            raise RefusedError("does not parse")
        return Part(node.type, start, stop, parts=list(self.parts(node, start, stop)))

    def node(self, part: Part, margin: bytes, parent: str, keys: str) -> Node:
        """`keys` is the way to the node through a file of data."""
        if part.read_as and (language := language_of(part.read_as)):
            reader = _Reader(language, self._path, self._data)
            with suppress(RefusedError):  # A section that does not parse is merged by lines.
                return reader.node(reader.root(part.start, part.stop), margin, "", "")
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

    def parts(self, node: ts.Node, start: int, stop: int) -> Iterator[Part]:
        for index, child in enumerate(node.children):
            first, last = max(child.start_byte, start), min(child.end_byte, stop)
            if first > start:
                yield from self._trimmed(Part("", start, first))
            part = Part(child.type, first, last, child, node.field_name_for_child(index))
            for found in self._trimmed(part):
                if found.kind == node.type and found.kind in _CHAINS:
                    yield from self.parts(child, found.start, found.stop)
                else:
                    yield found
            start = max(start, last)
        yield from self._trimmed(Part("", start, stop))

    def _trimmed(self, part: Part) -> Iterator[Part]:
        text = self._data[part.start : part.stop]
        if not (kept := text.strip()):
            return
        if part.kind and len(kept) == len(text):
            yield part
            return
        start = part.start if "heredoc" in part.kind else part.stop - len(text.lstrip())
        kind = part.kind or kept.decode(errors="replace")
        yield part._replace(kind=kind, start=start, stop=part.start + len(text.rstrip()))

    def _inside(self, part: Part) -> list[Part]:
        node = part.node
        if node is None or not node.child_count:
            return []
        if part.kind == "element" and _PREFORMATTED.match(self._data, part.start):
            return []
        if _is_whole(part.kind):
            return self._in_string(part, node)
        parts = list(self.parts(node, part.start, part.stop))
        if part.kind in _TAGS and any(map(self._is_unbalanced, parts)):
            return []  # HTML's grammar cuts `a={b + c}` and `{% if a %}` into attributes.
        if part.kind in ("import_from_statement", "future_import_statement"):
            first = [each.kind for each in parts].index("import") + 1
            return [*parts[:first], group("imported_names", parts[first:])]
        if part.kind in _SECTIONS:
            return [self._section(part, each) for each in parts]
        if part.kind == "token_tree":
            return [parts[0], *between_commas(parts[1:-1]), parts[-1]]
        return parts

    def _is_unbalanced(self, part: Part) -> bool:
        text = self._data[part.start : part.stop]
        return text.count(b"{") != text.count(b"}")

    def _in_string(self, part: Part, node: ts.Node) -> list[Part]:
        """A string is one token, unless it holds code or a list of words such as classes."""
        start, stop = part.start, part.stop
        found = []
        if _CLASS_LIST.fullmatch(self._data, start, stop):
            lead = self._data[max(start - _CONTEXT, 0) : start]
            if _CLASSES.search(lead):
                return self._words(part, "class_name", rb"\S+")
            if self._language == "html" and _LINK_TYPES.search(lead):
                return self._words(part, "link_type", rb"\S+")
        if (
            self._language == "go"
            and part.role == "tag"
            and _TAGS_OF_GO.fullmatch(node.text or b"")
        ):
            return self._words(part, "struct_tag", _GO_TAG)
        for child in node.children:
            if child.type in _HOLES:
                found.append(Part("fragment", start, child.start_byte))
                found.append(Part(child.type, child.start_byte, start := child.end_byte, child))
        return [*found, Part("fragment", start, stop)] if found else []

    def _words(self, string: Part, kind: str, pattern: bytes) -> list[Part]:
        """The quotes of a string, and between them a list of its words."""
        start, stop = string.start, string.stop
        found = re.compile(pattern).finditer(self._data, start + 1, stop - 1)
        if not (words := [Part(kind, *word.span(), is_word=True) for word in found]):
            return []
        first, last = Part("quote", start, start + 1), Part("quote", stop - 1, stop)
        return [first, group(f"{kind}s", words), last]

    def _section(self, element: Part, part: Part) -> Part:
        """A page's script or style, unless its type may make it something else."""
        is_code = part.kind == "raw_text" and _CODE_TAG.fullmatch(
            self._data, element.start, part.start
        )
        return part._replace(read_as=_SECTIONS[element.kind]) if is_code else part

    def _python_union(self, part: Part) -> Part:
        """The grammar reads `A | B` in two ways, by what the members are. Here each is a token."""

        def members(each: Part) -> Iterator[Part]:
            if each.node and (each.kind == "type" or _is_annotated_union(each, "type")):
                for inner in self.parts(each.node, each.start, each.stop):
                    yield from members(inner)
            else:
                is_member = each.kind != "|" and not each.is_comment
                yield Part("member", each.start, each.stop, is_word=True) if is_member else each

        return group("union_type", list(members(part)))

    def _token(self, part: Part, margin: bytes) -> Node:
        source = meaning = text = self._data[part.start : part.stop]
        is_prose = part.is_comment or part.kind in _PROSE
        if b"\n" in text and (is_prose or part.kind == "block_scalar"):
            meaning = text = re.sub(b"\n" + re.escape(margin) + b"(?!\n)", b"\n" + MARGIN, text)
        kind = part.kind
        if is_prose and (part.is_comment or self._language != "xml"):  # XML's text is data.
            meaning = b" ".join(source.split())
        elif self._language in _TWO_QUOTES and (plain := _INERT_STRING.fullmatch(text)):
            kind, meaning = "string", b'"%b"' % plain[2]
        elif self._language in _EITHER_QUOTE and (plain := _PLAIN_STRING.fullmatch(text)):
            meaning = b'"%b"' % plain[1]
        return Node(kind, [], text, meaning, part.is_named, part.is_comment, source)

    def _fill(self, node: Node, parts: list[Part], at: int, margin: bytes, keys: str) -> None:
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

    def _with_preambles(self, kind: str, parts: list[Part]) -> Iterator[Part]:
        """Joins attributes, and comments that stand directly above a node, to that node."""
        if kind == "preamble":
            yield from parts
            return
        held: list[Part] = []
        for index, part in enumerate(parts):
            is_apart = held and self._data.count(b"\n", held[-1].stop, part.start) > 1
            if is_apart and all(each.is_comment for each in held):
                yield from held
                held = []
            begins_line = not index or b"\n" in self._data[parts[index - 1].stop : part.start]
            if part.kind in _ATTRIBUTES or (part.is_comment and (held or begins_line)):
                held.append(part)
                continue
            # The comment that opens a file is not about its first import.
            if held and part.is_named and (held[0].start or not _IMPORT.search(part.kind)):
                yield group("with preamble", [group("preamble", held), part])
            else:
                yield from (*held, part)
            held = []
        yield from held

    def _ends_line(self, part: Part) -> bool:
        return self._data[part.stop : part.stop + _CONTEXT].lstrip(b" \t\r")[:1] in (b"\n", b"")

    def _gap(self, start: int, stop: int, margin: bytes) -> Gap:
        breaks, newline, spaces = self._data[start:stop].rpartition(b"\n")
        if not newline:
            return Gap(spaces=spaces)
        if margin and self._data.startswith(b"#", stop) and not spaces:
            return Gap(breaks + newline, _FLUSH_LEFT)
        shared = len(margin) if spaces.startswith(margin) else shared_ends(margin, spaces)[0]
        return Gap(breaks + newline, len(margin) - shared, spaces[shared:])


def _is_annotated_union(part: Part, parent: str) -> bool:
    if part.kind == "binary_operator" and parent == "type" and part.node:
        return any(child.type == "|" for child in part.node.children)
    return part.kind == "union_type" and part.node is not None
