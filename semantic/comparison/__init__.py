"""Two versions of a file as one tree of pairs. Labels, selection and merging all read it."""

from .pairs import Pair, Slot, compare

__all__ = ["Pair", "Slot", "compare"]
