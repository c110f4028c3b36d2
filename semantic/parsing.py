"""Runs a language's query over a file. Only the worker process imports this: grammars can crash.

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
@body), `listed` (commas separate such symbols) and `level` (it is a heading). Of two patterns
for one node, the first wins. For @binds it can set `within` (a regular expression whose group
is the name) and `scoped` (it may stand inside a symbol).
"""

import os
import re
from functools import cache
from importlib import import_module

import tree_sitter as ts

from .languages import Language
from .lock_files import read_lock_file
from .nesting import Findings, Found, nest, phrase
from .nodes import BOM, CALLABLES, LONE_CR, Parsed, Span
from .plain import read_plain
from .recovery import attempts

_DETAILS = frozenset({"name", "owner", "parameters", "body", "qualifier", "scope"})
_STRING_OR_LAST_COMMA = re.compile(
    rb'("(?:[^"\\\n]|\\.)*"|//.*|/\*(?s:.*?)\*/)|,(?=(?>(?:\s|//.*|/\*(?s:.*?)\*/)*)[\]}])'
)

Captures = dict[str, list[ts.Node]]


def parse(language: Language, data: bytes) -> Parsed:
    text = LONE_CR.sub(b"\n", data.removeprefix(BOM))
    findings = read_lock_file(language.name, text) if language.large else None
    if findings is None:
        findings = (
            _findings(language, text) if language.grammar else read_plain(language.name, text)
        )
    return nest(findings, text, len(data) - len(text))


def syntax_tree(language: Language, text: bytes, span: Span | None = None) -> ts.Tree:
    if language.name == "jsonc":  # The grammar knows comments, but no comma after the last item.
        text = _STRING_OR_LAST_COMMA.sub(lambda match: match[1] or b" ", text)
    parser = ts.Parser(_grammar(language.grammar))
    if span:
        start, stop = span
        parser.included_ranges = [ts.Range((0, 0), (stop, 0), start, stop + (stop == len(text)))]
    # Several grammars reject a last line that has no end.
    return parser.parse(text + b"\n")


def _findings(language: Language, text: bytes) -> Findings:
    root = syntax_tree(language, text).root_node
    best = Findings(parses=not root.has_error)
    _query(language, text, root, best)
    if root.has_error and not language.large:
        for pieces in attempts(root, text):
            findings = Findings(parses=False)
            for piece in pieces:
                _query(language, text, syntax_tree(language, *piece).root_node, findings)
            if len(findings.symbols) > len(best.symbols):
                best = findings
    return best


@cache
def _grammar(name: str) -> ts.Language:
    module, _, function = name.partition(".")
    return ts.Language(getattr(import_module(f"tree_sitter_{module}"), function or "language")())


@cache
def _compiled(grammar: str, files: str) -> tuple[ts.Query, list[dict[str, str | None]]]:
    source = ""
    for name in files.split():
        path = os.path.join(os.path.dirname(__file__), "queries", f"{name}.scm")
        with open(path, encoding="utf-8") as file:
            source += file.read()
    query = ts.Query(_grammar(grammar), source)
    return query, [query.pattern_settings(index) for index in range(query.pattern_count)]


def _query(language: Language, text: bytes, root: ts.Node, findings: Findings) -> None:
    query, settings = _compiled(language.grammar, language.queries or language.name)
    wrappers: dict[int, ts.Node] = {}
    symbols: dict[int, tuple[int, str, Captures]] = {}
    for pattern, captures in ts.QueryCursor(query).matches(root):
        for capture, nodes in captures.items():
            node = nodes[0]
            if capture in _DETAILS or capture == "wrapper" or capture[0] == "_":
                continue
            if capture == "wrapped":
                wrappers[node.id] = captures["wrapper"][0]
            elif capture == "binds":
                findings.bindings.extend(_bound(text, each, settings[pattern]) for each in nodes)
            elif capture in findings.spans:
                findings.spans[capture].add(_span(text, node))
            elif node.id not in symbols or pattern < symbols[node.id][0]:
                symbols[node.id] = (pattern, capture, captures)
    for pattern, kind, captures in symbols.values():
        if kind == "part":
            continue
        outer = captures[kind][0]
        while outer.id in wrappers:
            outer = wrappers[outer.id]
        found = _found(language, text, kind, captures, settings[pattern], _span(text, outer))
        if found.label:
            findings.symbols.append(found)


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
