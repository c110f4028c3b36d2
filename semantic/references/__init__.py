"""Which changes need each other, and which break each other, by the names that they use.

The workers describe each changed file as `References` (`facts.py`). All else here works on those
alone, with no parser and no file's bytes: `lookup.py` follows a name to its definitions, and
`needs.py` and `breaks.py` draw the conclusions. Each function loads on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .breaks import Break, can_break, find_breaks
    from .facts import References
    from .modules import knows
    from .needs import Need, Part, find_needs
    from .whereabouts import sources

# Raise this whenever the same two files could get other references: callers cache them.
VERSION = 9

__all__ = [
    "VERSION",
    "Break",
    "Need",
    "Part",
    "References",
    "can_break",
    "find_breaks",
    "find_needs",
    "knows",
    "sources",
]

_HOMES = {
    "Break": "breaks",
    "Need": "needs",
    "Part": "needs",
    "References": "facts",
    "can_break": "breaks",
    "find_breaks": "breaks",
    "find_needs": "needs",
    "knows": "modules",
    "sources": "whereabouts",
}

if not TYPE_CHECKING:  # A visible `__getattr__` would make type checkers accept any name.

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
