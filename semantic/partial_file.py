"""The file as it is when only the chosen pairs of a comparison have changed."""

from collections.abc import Iterator, Set

from cowtask.semantic.weave import Strand, weave

from .comparison import Pair, Slot
from .nodes import Layout, layout


def render(pair: Pair, chosen: Set[Pair]) -> bytes:
    is_new = _is_new(pair, chosen)
    if not pair.members:
        return pair.texts[is_new]
    strands = []
    for old, new, member in _standing(pair, chosen):
        if member:
            strands.append(Strand(render(member, chosen), (old, new), member in chosen))
        elif item := new or old:
            text = pair.sources[new is not None].data[item.start : item.stop]
            strands.append(Strand(text, (old, new), is_new))
    # Of a file that is empty in one version, no gap is left once no item is.
    if len(strands) == 2 and not all(pair.texts) and pair.old and pair.new:
        return b""
    return weave(strands, pair.rows, is_new)


def intended_layout(pair: Pair, chosen: Set[Pair]) -> Layout:
    """The symbols that the rendered text is meant to have."""
    node = pair.node if _is_new(pair, chosen) else pair.old or pair.node
    if not pair.members:
        return layout(node)
    members = (slot.pair for slot in _standing(pair, chosen) if slot.pair)
    return node.label, [intended_layout(member, chosen) for member in members]


def _is_new(pair: Pair, chosen: Set[Pair]) -> bool:
    return pair.new is not None and (pair.old is None or pair in chosen)


def _standing(pair: Pair, chosen: Set[Pair]) -> Iterator[Slot]:
    for slot in pair.slots:
        member, is_new_place = slot.pair, slot.new is not None
        if slot.old and slot.new:
            stands = True
        elif member is None:
            stands = _is_new(pair, chosen) == is_new_place
        elif member.reordered:
            stands = (member in chosen) == is_new_place
        else:  # A member that stands keeps its container in being.
            stands = any((each in chosen) == is_new_place for each in member.walk())
        if stands:
            yield slot
