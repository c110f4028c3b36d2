"""Syntax trees, by each language's grammar."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module

import tree_sitter as ts

from cowtask import lazy

from ..languages import Language
from ..nodes import Span

_STRING_OR_LAST_COMMA = lazy.pattern(
    rb'("(?:[^"\\\n]|\\.)*"|//.*|/\*(?s:.*?)\*/)|,(?=(?>(?:\s|//.*|/\*(?s:.*?)\*/)*)[\]}])'
)
_CLOSED_OR_OPEN_QUOTE = lazy.pattern(
    rb"""("(?:[^"\\\n]|\\\r?[\s\S]|(?!))*+"|'(?:[^'\\\n]|\\\r?[\s\S]|(?!))*+'"""
    rb"""|/\*[\s\S]*?(?:\*/|\Z)|\\.)|["']"""
)
_LAST_PARAMETER_COMMA = lazy.pattern(rb",(?=(?>(?:\s|#.*)*)\}\s*[:@])")
# Valid Zig that its grammar rejects, and what the grammar takes in its place.
_NEWER_ZIG = (
    (rb"(?<=struct) \{\}|(?<=union) \{\}|(?<=enum) \{\}|(?<=opaque) \{\}", b"{_}"),
    (rb"\b(?:async|await)\b(?! +[\w@])", b"zzzzz"),
)
_CLOBBERS = rb"(?<=:)\s*\.\{(?:\s*\.\w+ = true,?)*\s*\}(?=\s*\))"
_ESCAPED_BYTE = lazy.pattern("[\udc80-\udcff]")

_kept: list[dict[bytes, ts.Tree]] = []


@cache
def grammar(name: str) -> ts.Language:
    module, _, function = name.partition(".")
    return ts.Language(getattr(import_module(f"tree_sitter_{module}"), function or "language")())


def syntax_tree(language: Language, text: bytes, span: Span | None = None) -> ts.Tree:
    parser = ts.Parser(grammar(language.grammar))
    if span:
        start, stop = span
        parser.included_ranges = [ts.Range((0, 0), (stop, 0), start, stop + (stop == len(text)))]
    tree = parser.parse(readable(language, text))
    return tree if span else remembered(text, tree)


@contextmanager
def kept_trees() -> Iterator[dict[bytes, ts.Tree]]:
    """Collects, by their text, the trees of whole files that are made meanwhile."""
    _kept.append({})
    try:
        yield _kept[-1]
    finally:
        _kept.pop()


def remembered(text: bytes, tree: ts.Tree) -> ts.Tree:
    if _kept:
        _kept[-1][text] = tree.copy()  # An incremental parse edits the tree that it is given.
    return tree


def readable(language: Language, text: bytes) -> bytes:
    """The text as the grammar wants it, with every byte in its place."""
    if not text.isascii():  # In Latin-1 and its like, a byte that is no UTF-8 is mostly a letter.
        text = _ESCAPED_BYTE.sub("z", text.decode(errors="surrogateescape")).encode()
    if language.name == "jsonc":  # The grammar knows comments, but no comma after the last item.
        text = _STRING_OR_LAST_COMMA.sub(lambda match: match[1] or b" ", text)
    if language.name == "css":  # A string ends with its line, but the grammar lets it run on.
        text = _CLOSED_OR_OPEN_QUOTE.sub(lambda match: match[1] or b" ", text)
    if language.name == "nix":  # The grammar knows no comma after the last parameter.
        text = _LAST_PARAMETER_COMMA.sub(b" ", text)
    if language.name == "zig":
        for pattern, stand_in in _NEWER_ZIG:
            text = re.sub(pattern, stand_in, text)
        text = re.sub(_CLOBBERS, lambda match: re.sub(rb"\S", b" ", match[0]), text)
    # Several grammars reject a last line that has no end.
    return text + b"\n"
