"""Which pairs of a comparison are listed, and as what."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from .comparison import Pair
from .values import EDITED, SIGNATURE_CHANGED, TOP_LEVEL, SymbolChange

if TYPE_CHECKING:
    from .worker.marks import Marker


def listed(pair: Pair) -> Iterator[Pair]:
    """What was created or deleted whole stands for its members; a move is listed where it ends."""
    if pair.changed and not (pair.twin and pair.old):
        yield pair
    if pair.old and pair.new:
        for member in pair.members:
            yield from listed(member)


def describe(root: Pair, marker: "Marker", top_level_change: str) -> tuple[SymbolChange, ...]:
    return tuple(
        SymbolChange("", TOP_LEVEL, top_level_change, marks=marker.of_symbol(pair))
        if pair is root
        else _change(pair, marker)
        for pair in listed(root)
    )


def _change(pair: Pair, marker: "Marker") -> SymbolChange:
    name, kind = pair.name, pair.node.kind
    if pair.twin:
        return SymbolChange(name, kind, "moved", pair.twin.name)
    if not (pair.old and pair.new):
        change = "created" if pair.new else "deleted"
        return SymbolChange(name, kind, change, fingerprint=pair.fingerprint)
    marks = marker.of_symbol(pair)
    if pair.old.label != pair.new.label:
        marks = marks or ((EDITED,) if marker.is_edited(pair) else ())
        return SymbolChange(name, kind, "renamed", pair.old_name, marks=marks)
    if pair.reordered:
        # Order can matter, so even with the same tokens a move is more than formatting.
        marks = marks if SIGNATURE_CHANGED in marks else (EDITED,) if pair.edited else ()
        return SymbolChange(name, kind, "moved", marks=marks)
    return SymbolChange(name, kind, "modified", marks=marks)
