"""Runs a language's query over a syntax tree.

A capture in a query file names the kind of a symbol, unless it is one of these:

    @name        the symbol's name, if not its `name` field
    @owner       the type that a method belongs to, where it stands outside that type
    @parameters  and @body, if not the fields of those names
    @qualifier   what tells the symbol from its namesakes, if not its parameters
    @scope       what its members are named after, if not the symbol itself
    @comment     @attached (an attribute that stands before its symbol)
    @wrapper     a node, such as `export`, that belongs to its child @wrapped
    @import      @definition (a top-level variable), @binds (a name that either defines)
    @opaque      a node in which nothing is a symbol
    @part        a node that is no symbol apart from the one around it
    @_anything   for use in predicates

A pattern can `#set!` a `label` (a format of the captures' texts and of `head`, the text before
@body), `listed` (commas separate such symbols), `ordered` (their order can matter), `counted` (the
number of its parameters tells it from its namesakes) and `level` (it is a heading).
Of two patterns
for one node, the first wins. For @binds it can set `within` (a regular expression whose group
is the name) and `scoped` (it may stand inside a symbol). If a predicate tests text outside the
symbol, mark the language as `contextual`.
"""

import os
import re
from collections.abc import Sequence
from functools import cache

import tree_sitter as ts

from ..languages import Language
from ..nodes import CALLABLES, Span
from .findings import Findings, Found, phrase
from .trees import grammar

_QUERIES = os.path.join(os.path.dirname(os.path.dirname(__file__)), "queries")
_DETAILS = frozenset({"name", "owner", "parameters", "body", "qualifier", "scope"})

Captures = dict[str, list[ts.Node]]


@cache
def _compiled(grammar_name: str, files: str) -> tuple[ts.Query, list[dict[str, str | None]]]:
    source = ""
    for name in files.split():
        with open(os.path.join(_QUERIES, f"{name}.scm"), encoding="utf-8") as file:
            source += file.read()
    query = ts.Query(grammar(grammar_name), source)
    return query, [query.pattern_settings(index) for index in range(query.pattern_count)]


def finds_tests(language: Language) -> bool:
    """Whether a symbol of this language can be a test by its kind."""
    if language.reader or not language.grammar:
        return bool(language.reader)
    query, _ = _compiled(language.grammar, language.queries or language.name)
    return not {"test", "suite"}.isdisjoint(map(query.capture_name, range(query.capture_count)))


def run_query(
    language: Language, text: bytes, root: ts.Node, findings: Findings, holes: Sequence[Span] = ()
) -> None:
    """Adds to `findings` all that does not lie wholly in one of the sorted `holes`."""
    query, settings = _compiled(language.grammar, language.queries or language.name)
    wrappers: dict[int, ts.Node] = {}
    symbols: dict[int, tuple[int, str, Captures]] = {}
    for pattern, captures in _matches(query, root, holes):
        for capture, nodes in captures.items():
            if capture in _DETAILS or capture == "wrapper" or capture[0] == "_":
                continue
            node = nodes[0]
            if capture == "wrapped":
                wrappers[node.id] = captures["wrapper"][0]
            elif capture == "binds":
                findings.bindings.extend(_bound(text, each, settings[pattern]) for each in nodes)
            elif capture in findings.spans:
                findings.spans[capture].add(_span(text, node))
            elif node.id not in symbols or pattern < symbols[node.id][0]:
                symbols[node.id] = (pattern, capture, captures)
    for pattern, kind, captures in symbols.values():
        outer = captures[kind][0]
        while outer.id in wrappers:
            outer = wrappers[outer.id]
        span = _span(text, outer)
        for body in captures.get("body", ()):  # It may stand after the node, and not in it.
            span = span[0], max(span[1], _span(text, body)[1])
        if kind != "part" and not (holes and _lies_in(holes, span)):
            found = _found(language, text, kind, captures, settings[pattern], span)
            if found.label:
                findings.symbols.append(found)


def _matches(query: ts.Query, root: ts.Node, holes: Sequence[Span]) -> list[tuple[int, Captures]]:
    if not holes:
        return ts.QueryCursor(query).matches(root)
    edges = [0, *(edge for hole in holes for edge in hole), root.end_byte + 1]
    pending = set(zip(edges[::2], edges[1::2], strict=True))
    done: set[Span] = set()
    matches = []
    while pending:
        done.add(span := pending.pop())
        cursor = ts.QueryCursor(query)
        cursor.set_byte_range(*span)
        for match in cursor.matches(root):
            matches.append(match)
            # A symbol in a hole is wanted too if its wrapper reaches out of it.
            for node in match[1].get("wrapped", ()):
                first = node.start_byte, node.start_byte + 1
                is_cut = not _lies_in(holes, match[1]["wrapper"][0].byte_range)
                if is_cut and _lies_in(holes, first) and first not in done:
                    pending.add(first)
    return matches


def _lies_in(holes: Sequence[Span], span: Span) -> bool:
    return any(start <= span[0] and span[1] <= stop for start, stop in holes)


def _found(
    language: Language,
    text: bytes,
    kind: str,
    captures: Captures,
    settings: dict[str, str | None],
    span: Span,
) -> Found:
    node = captures[kind][0]

    def detail(name: str) -> ts.Node | None:
        return captures[name][0] if name in captures else node.child_by_field_name(name)

    def words(name: str) -> str:
        return _words(text, captures[name][0]) if name in captures else ""

    name, parameters = detail("name"), None
    if name is None:
        name, parameters = _declared(node)
    label = _words(text, name) if name else ""
    if template := settings.get("label"):
        texts = {key: words(key) for key in captures if key not in (kind, "body")}
        if "body" in captures:
            texts["head"] = phrase(text[node.start_byte : captures["body"][0].start_byte])
        label = template.format_map(texts)
    if "owner" in captures:
        label = f"{words('owner')}.{label}"
    qualifier, signature = words("qualifier"), (0, 0)
    if kind in CALLABLES:
        label = label.replace("::", ".")
        body, parameters = detail("body"), parameters or detail("parameters")
        signature = (node.start_byte, body.start_byte if body else span[1])
        if "counted" in settings:
            qualifier = str(
                sum(not p.is_extra for p in parameters.named_children) if parameters else 0
            )
        qualifier = qualifier or _parameters(text, parameters or node, language.overloads)
    return Found(
        *span,
        kind,
        label,
        _span(text, name) if name else (0, 0),
        signature,
        qualifier,
        words("scope") or None,
        "listed" in settings,
        int(settings.get("level") or 0),
        "ordered" in settings,
    )


def _bound(text: bytes, node: ts.Node, settings: dict[str, str | None]) -> str:
    name = _words(text, node)
    if (within := settings.get("within")) and (match := re.search(within, name)):
        name = match[1]
    outer = node.parent if "scoped" in settings else None
    while outer:
        if outer.child_by_field_name("body") and (scope := outer.child_by_field_name("name")):
            name = f"{_words(text, scope)}.{name}"
        outer = outer.parent
    return name


def _declared(node: ts.Node) -> tuple[ts.Node | None, ts.Node | None]:
    """The name and the parameters in a C declarator, such as `*(*name)(int)`."""
    name, parameters = node.child_by_field_name("declarator"), None
    while name and name.type.endswith("declarator"):
        parameters = name.child_by_field_name("parameters") or parameters
        name = name.child_by_field_name("declarator") or next(iter(name.named_children), None)
    return name, parameters


def _parameters(text: bytes, node: ts.Node, by_type: bool) -> str:
    """The parameters among a node's children. Where overloads exist, only their types count."""
    parameters = node.named_children
    if "parameter" not in node.type:
        parameters = [child for child in parameters if child.type == "parameter"]
    shown = (
        (by_type and parameter.child_by_field_name("type")) or parameter
        for parameter in parameters
        if not parameter.is_extra
    )
    return ", ".join(_words(text, each) for each in shown)


def _span(text: bytes, node: ts.Node) -> Span:
    """A node's place, without the white space that some grammars count to it."""
    start, end = node.byte_range
    end = min(end, len(text))
    while end > start and text[end - 1] in b" \t\r\n":
        end -= 1
    while start < end and text[start] in b" \t\r\n":
        start += 1
    return start, end


def _words(text: bytes, node: ts.Node) -> str:
    return phrase(text[node.start_byte : node.end_byte])
