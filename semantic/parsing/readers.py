"""Picks the reader for a file, and makes an outline of what it finds."""

from importlib import import_module

import tree_sitter as ts

from ..languages import Language
from ..nodes import BOM, EMPTY, LONE_CR, Parsed
from .findings import Findings, nest
from .incremental import updated
from .plain import read_lock_file, read_plain
from .query import run_query
from .recovery import attempts, cut_overruns
from .trees import remembered, syntax_tree

# A step mostly starts from a version that an earlier step left, so the newest ones are kept.
_RECENT_FILES, _RECENT_BYTES = 16, 128 << 10
_recent: dict[tuple[Language, bytes], tuple[ts.Tree, Findings, Parsed]] = {}


def parse(language: Language, data: bytes) -> Parsed:
    if not data:
        return EMPTY
    text = _text(data)
    findings = read_lock_file(language.name, text) if language.large else None
    if findings is None and language.grammar:
        findings = by_grammar(language, text, syntax_tree(language, text))
    if language.reader:
        findings = findings or Findings(parses=True)
        import_module(f".formats.{language.reader}", __package__).read(text, findings)
    return nest(findings or read_plain(language.name, text), text, len(data) - len(text))


def parse_versions(language: Language, before: bytes, after: bytes) -> tuple[Parsed, Parsed]:
    """Quicker than `parse` on each, but their bindings are incomplete."""
    is_whole = language.large or language.contextual or language.reader
    if is_whole or not (language.grammar and before and after):
        return parse(language, before), parse(language, after)
    old, new = _text(before), _text(after)
    if recent := _recent.pop((language, before), None):
        tree, known, first = recent
        remembered(old, tree)
    else:
        tree = syntax_tree(language, old)
        known = by_grammar(language, old, tree)
        first = nest(known, old, len(before) - len(old))
    if not (known.parses and (result := updated(language, tree, known, old, new))):
        return first, parse(language, after)
    second = nest(result[1], new, len(after) - len(new))
    if len(after) < _RECENT_BYTES:
        _recent[language, after] = (*result, second)
        if len(_recent) > _RECENT_FILES:
            del _recent[next(iter(_recent))]
    return first, second


def _text(data: bytes) -> bytes:
    return LONE_CR.sub(b"\n", data.removeprefix(BOM))


def by_grammar(language: Language, text: bytes, tree: ts.Tree) -> Findings:
    root = tree.root_node
    best = Findings(parses=not root.has_error)
    run_query(language, text, root, best)
    if root.has_error and not language.large:
        for pieces in attempts(root, text):
            findings = Findings(parses=False)
            for piece in pieces:
                run_query(language, text, syntax_tree(language, *piece).root_node, findings)
            if len(findings.symbols) > len(best.symbols):
                best = findings
    if root.has_error:
        cut_overruns(language, text, root, best)
    return best
