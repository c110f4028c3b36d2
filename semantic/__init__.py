"""Bytes in, labels out: outlines, symbol changes, selection and merging.

Paths are `str`, contents are `bytes`, and `None` stands for no file. Nothing here reads the
workspace or prints. Each function loads on first use, so importing the package costs no parser.

`comparison/` pairs the symbols of two versions. `parsing/` and `soundness/` run only in a worker
process, whose inside is `worker/`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .errors import BrokenSelectionError, NoMatchError, SelectionError
from .values import (
    KINDS,
    LABELS_VERSION,
    Hunk,
    Labels,
    Merge,
    Outline,
    Symbol,
    SymbolChange,
    is_binary,
)

if TYPE_CHECKING:
    from cowtask.semantic.diffs import hunks
    from cowtask.semantic.labels import label, label_many
    from cowtask.semantic.merges import merge
    from cowtask.semantic.moved_files import link_moves, pair_files
    from cowtask.semantic.outlines import outline

    from .selection import select

__all__ = [
    "KINDS",
    "LABELS_VERSION",
    "BrokenSelectionError",
    "Hunk",
    "Labels",
    "Merge",
    "NoMatchError",
    "Outline",
    "SelectionError",
    "Symbol",
    "SymbolChange",
    "hunks",
    "is_binary",
    "label",
    "label_many",
    "link_moves",
    "merge",
    "outline",
    "pair_files",
    "select",
]

_HOMES = {
    "hunks": "diffs",
    "label": "labels",
    "label_many": "labels",
    "link_moves": "moved_files",
    "merge": "merges",
    "outline": "outlines",
    "pair_files": "moved_files",
    "select": "selection",
}

if not TYPE_CHECKING:  # A visible `__getattr__` would make type checkers accept any name.

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
