"""The text of a comparison in which only some pairs have changed."""

from collections.abc import Set

from .comparison import Pair
from .weaving import Strand, weave


def render(pair: Pair, chosen: Set[Pair]) -> bytes:
    is_new = pair.new is not None and (pair.old is None or pair in chosen)
    if not pair.members:
        return pair.texts[is_new]
    strands = []
    for old, new, member in pair.slots:
        if member is None:
            if item := new if is_new else old:
                text = pair.sources[is_new].data[item.start : item.stop]
                strands.append(Strand(text, (old, new), is_new))
        elif (old and new) or _stands(member, chosen, at_new_place=new is not None):
            strands.append(Strand(render(member, chosen), (old, new), member in chosen))
    # Of a file that is empty in one version, no gap is left once no item is.
    if len(strands) == 2 and not all(pair.texts) and pair.old and pair.new:
        return b""
    return weave(strands, pair.rows, is_new)


def _stands(member: Pair, chosen: Set[Pair], *, at_new_place: bool) -> bool:
    """For a slot that only one version fills. A member keeps its container in being."""
    if member.reordered:
        return (member in chosen) == at_new_place
    return any((pair in chosen) == at_new_place for pair in member.walk())
