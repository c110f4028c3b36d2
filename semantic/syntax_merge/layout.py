"""The separators and white space between merged children, as the two sides would write them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from cowtask.lazy import NamedTuple

from .siblings import Row
from .tree import Entry, Gap, Node, changed


class _Joint(NamedTuple):
    """What stands between two entries."""

    separator: bytes
    separator_gap: Gap
    gap: Gap


def _joint(left: Entry, right: Entry) -> _Joint:
    return _Joint(left.separator, left.separator_gap, right.gap)


def _blend(base: _Joint | None, ours: _Joint, theirs: _Joint) -> _Joint:
    if base is None:
        return theirs if theirs.gap.breaks and not ours.gap.breaks else ours
    gap = changed(base.gap, ours.gap, theirs.gap)
    if base.gap.breaks and ours.gap.breaks and theirs.gap.breaks:
        breaks = changed(base.gap.breaks, ours.gap.breaks, theirs.gap.breaks)
        gap = Gap(breaks, *changed(base.gap[1:], ours.gap[1:], theirs.gap[1:]))
    if bool(ours.gap.breaks) != bool(theirs.gap.breaks) and ours.separator != theirs.separator:
        return ours if gap == ours.gap else theirs  # A last comma goes with its line break.
    return _Joint(*changed(base[:2], ours[:2], theirs[:2]), gap)


class _Version:
    def __init__(self, node: Node) -> None:
        pairs = list(pairwise(node.entries))
        self.next = dict(pairs)
        self.previous = {right: left for left, right in pairs}
        inner = [pair for pair in pairs if all(map(_is_value, pair))]
        self.usual = _joint(*inner[-1]) if inner else None
        """The joint between two of its elements."""
        lines = (entry.gap for entry in node.entries if entry.gap.breaks and _is_value(entry))
        self.line = next(lines, None)
        """The gap before an element that begins a line."""
        values = [entry for entry in node.entries[1:] if _is_value(entry)]
        is_tall = all(entry.gap.breaks for entry in [e for e in values if e.is_free] or values)
        self.is_tall = bool(self.line) and is_tall


def _is_value(entry: Entry) -> bool:
    return entry.is_element and not entry.node.is_comment


def lay_out(nodes: Sequence[Node], rows: list[Row], entries: list[Entry]) -> None:
    """Sets the joints of `entries`, which are the merges of `rows`."""
    if not entries:
        return
    layout = _Layout(nodes)
    firsts = [node.entries[0].gap if node.entries else Gap() for node in nodes]
    entries[0].gap = changed(*firsts)
    for (left, right), (first, second) in zip(pairwise(rows), pairwise(entries), strict=True):
        first.separator, first.separator_gap, second.gap = layout.between(left, right)
    # A comment that stands alone has no say in whether a separator is needed.
    code = [(row, e) for row, e in zip(rows, entries, strict=True) if not e.node.is_comment]
    for (left, first), (right, _) in pairwise(code):
        if rows[entries.index(first) + 1] is not right if len(code) < len(rows) else False:
            first.separator = layout.across_comments(left, right)
    lasts = [node.entries[-1] if node.entries else entries[-1] for node in nodes]
    entries[-1].separator = changed(*(entry.separator for entry in lasts))
    for entry in entries:
        if not entry.node.is_named or entry.node.is_comment:
            entry.separator = b""


class _Layout:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._versions = [_Version(node) for node in nodes]
        used = (entry.separator for node in nodes for entry in node.entries if entry.separator)
        self._separator = next(used, nodes[1].separator or nodes[2].separator or b"")
        self._is_list = bool(self._separator) or nodes[1].separator is not None

    def between(self, left: Row, right: Row) -> _Joint:
        base, ours, theirs = (
            _joint(a, b) if a and b and version.next.get(a) is b else None
            for version, a, b in zip(self._versions, left, right, strict=True)
        )
        if ours and theirs:
            if not base and left.entry.node.kind == "modifiers":
                # Keywords follow annotations, and stay on the line of the declaration.
                return theirs if ours.gap.breaks else ours
            kinds = [entry and entry.node.kind for entry in right]
            if base and kinds.count(kinds[0]) == 2:  # A side that put braces there placed them too.
                gap = (ours if kinds[1] != kinds[0] else theirs).gap
                if not gap.breaks:
                    return _blend(base, ours, theirs)._replace(gap=gap)
            return _blend(base, ours, theirs)
        if self._is_list and (edge := self._at_edge(left, right)):
            return edge
        for side, joint in ((1, ours), (2, theirs)):
            if joint:
                return self._restyled(joint, side, right.entry, left.entry)
        return next(self._borrowed(left, right))

    def across_comments(self, left: Row, right: Row) -> bytes:
        if right.entry.is_element:
            own = (entry.separator for entry in left[1:] if entry and entry.separator)
            return next(own, self._separator)
        trailing = []
        for version, entry in zip(self._versions, right, strict=True):
            while entry and (entry := version.previous.get(entry)) and entry.node.is_comment:
                pass
            trailing.append(entry.separator if entry else b"")
        return changed(*trailing)

    def _at_edge(self, left: Row, right: Row) -> _Joint | None:
        """What follows an opening bracket, or precedes a closing one, goes with the bracket."""
        if left.entry.is_element == right.entry.is_element:
            return None
        joints = []
        for version, a, b in zip(self._versions, left, right, strict=True):
            if right.entry.is_element:
                b = a and version.next.get(a)
            else:
                a = b and version.previous.get(b)
            joints.append(_joint(a, b) if a and b and (a.is_element or b.is_element) else None)
        base, ours, theirs = joints
        return _blend(base, ours, theirs) if ours and theirs else ours or theirs

    def _borrowed(self, left: Row, right: Row) -> Iterator[_Joint]:
        """For two entries that are neighbours on neither side, best first."""
        is_inner = left.entry.is_element and right.entry.is_element
        for row, is_right in ((right, True), (left, False)):
            for side in (1, 2):
                version, entry = self._versions[side], row[side]
                other = entry and (version.previous if is_right else version.next).get(entry)
                if entry and other and (not is_inner or other.is_element):
                    joint = _joint(other, entry) if is_right else _joint(entry, other)
                    if is_inner and self._separator and not joint.separator and _is_value(other):
                        continue
                    yield self._restyled(joint, side, right.entry, left.entry)
        base, ours, theirs = self._versions
        usual = ours.usual or theirs.usual or base.usual
        gap = ours.line or theirs.line
        if gap is None:
            is_line = not self._separator and left.entry.ends_line
            gap = Gap(b"\n") if is_line else Gap(spaces=b" ")
        around = Gap(spaces=b" " if self._separator in (b"|", b"+", b"&") else b"")
        yield usual or _Joint(self._separator, around, gap)

    def _restyled(self, joint: _Joint, side: int, right: Entry, left: Entry) -> _Joint:
        """One side's joint, in the style that the other side has given the container."""
        base, other = self._versions[0], self._versions[3 - side]
        if not right.is_element:
            return joint
        if joint.gap.breaks and base.line and other.line and joint.gap[1:] == base.line[1:]:
            joint = joint._replace(gap=Gap(joint.gap.breaks, *other.line[1:]))
        if not (self._is_list and _is_value(left) and _is_value(right)):
            return joint
        if other.line and other.is_tall and not base.is_tall and not joint.gap.breaks:
            return joint._replace(gap=other.line)
        if base.is_tall and not other.line and other.usual and not (left.after or right.before):
            return other.usual
        if self._separator and base.usual and other.usual and joint == base.usual:
            return other.usual if other.usual.separator else joint
        return joint


def share_indent(base: Node, ours: Node, theirs: Node) -> None:
    """If one side indents by another unit than the base, the other versions are made to as well."""
    old, *sides = (Counter(gap.spaces for gap in _indents(root)) for root in (base, ours, theirs))
    if not old:
        return
    [(unit, count)] = old.most_common(1)
    for steps, other, other_steps in ((sides[0], theirs, sides[1]), (sides[1], ours, sides[0])):
        if steps and 2 * steps[unit] < count and other_steps[unit]:
            [(new, _)] = steps.most_common(1)
            for node in (*base.walk(), *other.walk()):
                for entry in node.entries:
                    if entry.gap.breaks:
                        entry.gap = entry.gap._replace(spaces=entry.gap.spaces.replace(unit, new))
            return


def _indents(root: Node) -> Iterator[Gap]:
    gaps = (entry.gap for node in root.walk() for entry in node.entries)
    return (gap for gap in gaps if gap.breaks and gap.spaces)
