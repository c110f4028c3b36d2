"""A merge whose markers stand only around the conflicts that the syntax tree cannot settle."""

from collections.abc import Collection, Mapping

from cowtask.lazy import NamedTuple

from .languages import language_of
from .lines import Markers, Names, Style, applied, edits, merge_lines, regions, split
from .merges import merge
from .values import Merge

# Each conflict costs a merge of the whole file.
_MOST_CONFLICTS = 20
_MOST_BYTES = 2 << 20  # of all those merges together


class _Stretch(NamedTuple):
    base: bytes
    ours: bytes
    theirs: bytes

    @property
    def conflicts(self) -> bool:
        return len(set(self)) == len(self)

    @property
    def merged(self) -> bytes:
        """Ours, where it conflicts."""
        return self.theirs if self.ours == self.base else self.ours


def merge_partly(
    path: str,
    base: bytes,
    ours: bytes,
    theirs: bytes,
    *,
    names: Names = ("ours", "theirs"),
    style: Style = "merge",
    marker_size: int = 7,
) -> Merge:
    """As `merge`, but if some conflicts remain, `marked` has the others merged."""
    whole = merge(path, base, ours, theirs, names=names, style=style, marker_size=marker_size)
    if whole.marked is None or language_of(path, ours, theirs, base) is None:
        return whole
    stretches = _stretches(base, ours, theirs)
    places = [index for index, stretch in enumerate(stretches) if stretch.conflicts]
    if not 1 < len(places) <= min(_MOST_CONFLICTS, _MOST_BYTES // max(len(ours), 1)):
        return whole
    settled = {i: text for i in places if (text := _alone(path, stretches, i)) is not None}
    if len(settled) in (0, len(places)):
        return whole
    if len(settled) > 1 and _merged(path, stretches, settled) != _joined(stretches, settled):
        return whole  # They clash with each other.
    markers = Markers(names, style, marker_size)
    rest = [_Stretch(*[settled[i]] * 3) if i in settled else s for i, s in enumerate(stretches)]
    base, ours, theirs = map(b"".join, zip(*rest, strict=True))
    marked = merge_lines(base, ours, theirs, markers).marked
    if marked is None:
        return whole
    # The conflicts of lines come first, in their order.
    done = {number for number, index in enumerate(places) if index in settled}
    conflicts = tuple(each for number, each in enumerate(whole.conflicts) if number not in done)
    return Merge(None, conflicts, marked)


def _stretches(base: bytes, ours: bytes, theirs: bytes) -> list[_Stretch]:
    lines, position = split(base), 0
    found = []
    for start, stop, *sides in regions(edits(base, ours), edits(base, theirs)):
        found.append(_Stretch(*[b"".join(lines[position:start])] * 3))
        found.append(_Stretch(*(b"".join(applied(lines, e, start, stop)) for e in ([], *sides))))
        position = stop
    return [*found, _Stretch(*[b"".join(lines[position:])] * 3)]


def _alone(path: str, stretches: list[_Stretch], index: int) -> bytes | None:
    """What one conflict merges to, if that leaves all around it as it is."""
    content = _merged(path, stretches, [index])
    before, after = _joined(stretches[:index], {}), _joined(stretches[index + 1 :], {})
    if content is None or not content.startswith(before):
        return None
    rest = content.removeprefix(before)
    return rest.removesuffix(after) if rest.endswith(after) else None


def _merged(path: str, stretches: list[_Stretch], chosen: Collection[int]) -> bytes | None:
    """The merge of the file in which all other conflicts have our text in every version."""
    versions = (
        _Stretch(*[each.ours] * 3) if each.conflicts and index not in chosen else each
        for index, each in enumerate(stretches)
    )
    return merge(path, *map(b"".join, zip(*versions, strict=True))).content


def _joined(stretches: list[_Stretch], settled: Mapping[int, bytes]) -> bytes:
    return b"".join(settled.get(index, each.merged) for index, each in enumerate(stretches))
