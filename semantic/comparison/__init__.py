"""Two versions of a file as one tree of pairs. Labels, selection and merging all read it.

It works on finished outlines, and uses only `nodes.py`, `languages.py` and `sequences.py`.
"""

from .pairs import Pair, Slot, compare, listed

__all__ = ["Pair", "Slot", "compare", "listed"]
