"""Outlines of files, their changes by symbol, and the selecting and merging of those changes.

Paths are `str`, contents are `bytes`, and `None` stands for no file. Of cowtask the package
uses only `lazy`. It reads no workspace and prints nothing. Each function loads on first use, so
importing the package costs no parser. `_HOMES` below names the module of each.

`comparison/` pairs the symbols of two versions. Grammars can crash, so `parsing/`, `scopes/` and
`worker/` run only in the processes that `workers.py` starts. `references/` finds needs and breaks.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .values import (
    KINDS,
    LABELS_VERSION,
    BrokenSelectionError,
    Hunk,
    Labels,
    Merge,
    NoMatchError,
    Outline,
    SelectionError,
    Symbol,
    SymbolChange,
    is_binary,
)

if TYPE_CHECKING:
    from .diffs import hunks
    from .labels import label, label_many
    from .merges import merge
    from .moved_files import link_moves, pair_files
    from .outlines import outline
    from .partial_merges import merge_partly
    from .references import Break, Need, Part
    from .selection import select
    from .shares import hunk_symbols
    from .uses import breaks, needs

__all__ = [
    "KINDS",
    "LABELS_VERSION",
    "Break",
    "BrokenSelectionError",
    "Hunk",
    "Labels",
    "Merge",
    "Need",
    "NoMatchError",
    "Outline",
    "Part",
    "SelectionError",
    "Symbol",
    "SymbolChange",
    "breaks",
    "hunk_symbols",
    "hunks",
    "is_binary",
    "label",
    "label_many",
    "link_moves",
    "merge",
    "merge_partly",
    "needs",
    "outline",
    "pair_files",
    "select",
]

_HOMES = {
    "Break": "references",
    "Need": "references",
    "Part": "references",
    "breaks": "uses",
    "hunk_symbols": "shares",
    "hunks": "diffs",
    "label": "labels",
    "label_many": "labels",
    "link_moves": "moved_files",
    "merge": "merges",
    "merge_partly": "partial_merges",
    "needs": "uses",
    "outline": "outlines",
    "pair_files": "moved_files",
    "select": "selection",
}

if not TYPE_CHECKING:  # A visible `__getattr__` would make type checkers accept any name.

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
