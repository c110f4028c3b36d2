"""The marks "formatting only", "comments only" and "signature changed".

A reviewer skips what has one of the first two, so they need proof: both versions parse, and
their syntax trees agree node for node. A quick look at the bytes rules out most changes first.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property

import tree_sitter as ts

from cowtask import lazy

from ..comparison import Pair
from ..languages import Language
from ..nodes import BOM, CALLABLES, LONE_CR, Node, Source, Span, squeeze
from ..parsing.trees import syntax_tree
from ..values import COMMENTS_ONLY, FORMATTING_ONLY, SIGNATURE_CHANGED

# Comments that a compiler, the kernel or a database obeys, and those with a hidden line end.
_DIRECTIVE = lazy.pattern(
    rb"#!|//go:|// \+build|//export |/// <reference|/\*[!+]|/\*\*? @jsx|<!--\[if"
    rb"|#.*(?:coding[:=]|frozen_string_literal)"
    rb"|// (?:indirect|Deprecated:)|//> using|// *@dart|<!-- *svelte-ignore"
    rb"|(?s:.*)(?:\xe2\x80[\xa8\xa9]|\xc2\x85|\\u+00[02])"
)
# Files with a script's dependencies, or with C for cgo, in comments that look like any other.
_CODE_IN_COMMENTS = lazy.pattern(rb'# /// script|import "C"')
# White space inside these is content, whether or not the grammar gives it a node.
VERBATIM = lazy.pattern(
    "string|heredoc|nowdoc|scalar|regex|char|text|code_block|preproc_arg|inline|sigil|quoted_template"
)
# Here a space between two tokens can be seen on the page, or splits a word.
_SPACE_MATTERS = frozenset({"html", "markdown"})
# In a file that no grammar reads, a blank line may be a part of what these begin.
_LONG_TEXT = lazy.pattern(rb"""`|"{3}|'{3}|<<|\\\r?\n|\[=*\[|CDATA|<pre|<textarea|\bdefine |\$/""")
_BY_INDENT = lazy.pattern(
    rb"""lang=.?(?:pug|jade|haml|slim|sass|styl|coffee|ya?ml|m(?:d|arkdown))"""
)
_CSS_WORD = lazy.pattern(rb"[\w%#.+*/-]+")


class Marker:
    def __init__(
        self, language: Language, old: Source, new: Source, are_valid: Callable[[], bool]
    ) -> None:
        """`are_valid` is a stricter judge than the grammar, and slow, so it is asked last."""
        self._are_valid = are_valid
        self._old, self._new = Version(language, old), Version(language, new)
        # A carriage return alone ends a comment in some languages and not in others.
        self._provable = not language.large and all(
            source.data and source.parsed.parses and not LONE_CR.search(source.data)
            for source in (old, new)
        )

    def of_file(self) -> tuple[str, ...]:
        return self._cosmetic([(0, len(self._old.data))], [(0, len(self._new.data))])

    def of_symbol(self, pair: Pair) -> tuple[str, ...]:
        old, new = pair.old, pair.new
        if not (old and new and pair.edited):
            return ()
        if new.kind in CALLABLES and self._old.signature(old) != self._new.signature(new):
            return (SIGNATURE_CHANGED,)
        marks = self._cosmetic(own_spans(old), own_spans(new))
        # Own text that is the same may still have changed places with a member.
        if marks and old.members and new.members and _order(pair, 0) != _order(pair, 1):
            return ()
        return marks

    def is_edited(self, pair: Pair) -> bool:
        """Whether more of its own text changed than its name and white space."""
        old, new = (
            version.words(_without(own_spans(node), node.name)) if node else b""
            for version, node in ((self._old, pair.old), (self._new, pair.new))
        )
        return old != new

    def _cosmetic(self, before: list[Span], after: list[Span]) -> tuple[str, ...]:
        old, new = self._old, self._new
        if not self._provable or old.code(before) != new.code(after):
            return ()
        if old.shape(before) != new.shape(after) or not self._are_valid():
            return ()
        if old.words(before) == new.words(after):
            return (FORMATTING_ONLY,)
        return () if _CODE_IN_COMMENTS.search(old.data + new.data) else (COMMENTS_ONLY,)


def own_spans(node: Node) -> list[Span]:
    edges = [node.start]
    for member in node.members:
        edges += (member.start, member.end)
    edges.append(node.stop)
    spans = list(zip(edges[::2], edges[1::2], strict=True))
    return [*spans, (node.stop + node.listed, node.end)] if node.end > node.stop else spans


def _without(spans: list[Span], hole: Span) -> list[Span]:
    return [
        part
        for start, stop in spans
        for part in (
            [(start, hole[0]), (hole[1], stop)] if start <= hole[0] < stop else [(start, stop)]
        )
    ]


def _order(pair: Pair, side: int) -> list[bytes]:
    """The container's own code, cut at each member that stays."""
    source = pair.sources[side]
    stretches: list[list[Span]] = [[]]
    for slot in pair.slots:
        item = slot.new if side else slot.old
        if slot.pair and slot.old and slot.new:
            stretches.append([])
        elif item and not slot.pair:
            stretches[-1].append((item.start, item.stop))
    return [_code(source, spans) for spans in stretches]


def _code(source: Source, spans: list[Span]) -> bytes:
    return squeeze(_uncommented(source, spans))


def _uncommented(source: Source, spans: list[Span]) -> bytes:
    data, comments = source.data, source.parsed.comments
    parts = []
    for start, stop in spans:
        index = max(bisect_left(comments, (start, 0)) - 1, 0)
        while index < len(comments) and comments[index][0] < stop:
            first, last = comments[index]
            if last > start and not _DIRECTIVE.match(data, first, last):
                parts.append(data[start:first])
                start = last
            index += 1
        parts.append(data[start:stop])
    return b" ".join(parts).removeprefix(BOM)


class Version:
    def __init__(self, language: Language, source: Source) -> None:
        self._language, self._source, self.data = language, source, source.data

    def code(self, spans: list[Span]) -> bytes:
        return _code(self._source, spans)

    def words(self, spans: list[Span]) -> bytes:
        return squeeze(b"".join(self.data[start:stop] for start, stop in spans).removeprefix(BOM))

    def signature(self, node: Node) -> bytes:
        """Without what formatters change: a comma after the last parameter, and quotes."""
        code = self.code(_without([node.signature], node.name))
        return code.replace(b",)", b")").replace(b"'", b'"')

    def shape(self, spans: list[Span]) -> list[Hashable]:
        """What a reader of the language makes of the text: equal shapes mean the same."""
        language, text = self._language, self.data.removeprefix(BOM)
        shift = len(self.data) - len(text)
        # The kernel and the shell read a BOM or a carriage return as a part of a word.
        is_script = text.startswith(b"#!") or language.name == "bash"
        shape: list[Hashable] = [is_script and (b"\r\n" in text, shift)]
        if language.name == "css":  # The grammar reads `1 -2` and `1-2` alike.
            shape += _CSS_WORD.findall(_uncommented(self._source, spans))
        if language.grammar == "yaml" and re.search(rb"[|>]\d?\+", text):
            shape.append(text)  # Such a value keeps the blank lines after it.
        for start, stop in spans:
            first, last = max(start - shift, 0), stop - shift
            if language.name in _SPACE_MATTERS:
                shape += text[first:last].strip(b"\r\n").splitlines()
            elif text[first:last].strip():
                shape += (
                    self._tokens(text, first, last)
                    if language.grammar
                    else self._settings(start, stop)
                )
        return shape

    def _settings(self, start: int, stop: int) -> Iterator[Hashable]:
        """The lines that are neither blank nor comments, and each value whole."""
        lines = _uncommented(self._source, [(start, stop)]).splitlines()
        if self._language.reader:
            yield from self._read_lines(start, stop, lines)
            return
        yield from filter(bytes.strip, lines)
        for node in self._source.parsed.root.walk():
            if node.kind == "key" and start <= node.start < stop:
                yield tuple(self.data[node.name[0] : node.stop].splitlines())

    def _read_lines(self, start: int, stop: int, lines: list[bytes]) -> Iterator[Hashable]:
        """Without a syntax tree, white space is known to be idle only around whole lines."""
        name, text = self._language.name, self.data[start:stop]
        is_text = name == "xml" and re.search(rb"[^>\s]\s*\n\s*[^<\s]|>[^<\n]*[^<\s]\s*\n", text)
        if (
            is_text
            or _BY_INDENT.search(self.data)
            or _LONG_TEXT.search(text)
            or any(line.count(b'"') % 2 for line in lines)
        ):
            yield from text.splitlines()
        elif name == "make":  # A tab begins a command, and a value keeps its last blanks.
            yield from filter(bytes.strip, lines)
        else:
            yield from filter(None, map(bytes.strip, lines))

    @cached_property
    def _root(self) -> ts.Node:
        return syntax_tree(self._language, self.data.removeprefix(BOM)).root_node

    def _tokens(self, text: bytes, start: int, stop: int) -> Iterator[Hashable]:
        """Each node that begins in the span, with its depth; leaves also with their text."""
        cursor, depth = self._root.walk(), 0
        while (node := cursor.node) and node.start_byte < stop:
            is_comment = "comment" in node.type
            is_leaf = not node.child_count or bool(VERBATIM.search(node.type))
            if node.start_byte >= start and depth and not is_comment:
                content = text[node.start_byte : min(node.end_byte, stop)] if is_leaf else b""
                if node.type != "line_continuation":
                    yield depth, node.kind_id, content.replace(b"\r\n", b"\n").rstrip(b"\n")
            if not (is_leaf or is_comment) and cursor.goto_first_child_for_byte(start) is not None:
                depth += 1
                continue
            while not cursor.goto_next_sibling():
                if not cursor.goto_parent():
                    return
                depth -= 1
