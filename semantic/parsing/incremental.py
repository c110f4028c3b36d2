"""The findings of a file's next version, with the grammar and the query run only near its edits.

They equal those of a fresh reading, but for the bindings, which labels do not need.
"""

from bisect import bisect_right
from collections.abc import Iterator

import tree_sitter as ts

from cowtask.lazy import NamedTuple

from ..languages import Language
from ..lines import line_starts, split
from ..nodes import Span
from ..sequences import Difference, differences
from .findings import Findings, Found
from .query import run_query
from .trees import grammar, readable, remembered

# Each hole in the query costs a walk from the root, so only this share of a file is worth one.
_LEAST_SHARE = 1 / 16
# With fewer lines than this to an edit, a fresh reading is quicker.
_LINES_PER_EDIT = 8


class _Stretch(NamedTuple):
    """A part of the old text, and how far it has moved."""

    start: int
    stop: int
    shift: int


def updated(
    language: Language, tree: ts.Tree, known: Findings, before: bytes, after: bytes
) -> tuple[ts.Tree, Findings] | None:
    """`tree`, which this uses up, and `known` are of `before`. None asks for a fresh reading."""
    old, new = readable(language, before), readable(language, after)
    edits = list(differences(split(old), split(new)))
    if (len(edits) - 1) * _LINES_PER_EDIT > new.count(b"\n"):
        return None
    unedited = _edit(tree, edits, line_starts(old), line_starts(new))
    new_tree = ts.Parser(grammar(language.grammar)).parse(new, tree)
    if new_tree.root_node.has_error:
        return None  # How a parser gets past an error depends on the nodes that it was given.
    remembered(after, new_tree)
    reparsed = [(each.start_byte, each.end_byte) for each in tree.changed_ranges(new_tree)]
    stretches = [
        inner
        for stretch in unedited
        for part in _without(stretch, reparsed)
        if part.stop - part.start > len(new) * _LEAST_SHARE and (inner := _inner(part, known))
    ]
    findings = Findings(parses=True)
    holes = [(start + shift, stop + shift) for start, stop, shift in stretches]
    run_query(language, after, new_tree.root_node, findings, holes)
    for stretch in stretches:
        _copy(stretch, known, findings)
    return new_tree, findings


def _edit(
    tree: ts.Tree, edits: list[Difference], old_starts: list[int], new_starts: list[int]
) -> list[_Stretch]:
    """Tells the tree which lines changed, and returns the text between them."""
    unedited = []
    position = shift = 0
    for i, old_stop, j, new_stop in edits:
        unedited.append(_Stretch(position, old_starts[i], shift))
        position = old_starts[old_stop]
        rows = (j, 0), (j + old_stop - i, 0), (new_stop, 0)
        tree.edit(new_starts[j], position + shift, new_starts[new_stop], *rows)
        shift = new_starts[new_stop] - position
    return [*unedited, _Stretch(position, old_starts[-1], shift)]


def _without(stretch: _Stretch, reparsed: list[Span]) -> Iterator[_Stretch]:
    """An edit can change what other text means, as an opening quote does."""
    start, stop, shift = stretch
    for first, last in reparsed[bisect_right(reparsed, start + shift, key=lambda span: span[1]) :]:
        if first - shift >= stop:
            break
        yield _Stretch(start, first - shift, shift)
        start = last - shift
    yield _Stretch(start, stop, shift)


def _inner(stretch: _Stretch, known: Findings) -> _Stretch | None:
    """Leaves out the first and the last symbol: with no bracket to close it, one may have grown."""
    start, stop, shift = stretch
    inside = [found for found in known.symbols if start <= found.start and found.stop <= stop]
    start = min((found.start + 1 for found in inside), default=0)
    stop = max((found.stop - 1 for found in inside), default=0)
    return _Stretch(start, stop, shift) if start < stop else None


def _copy(stretch: _Stretch, known: Findings, findings: Findings) -> None:
    start, stop, shift = stretch
    findings.symbols += (
        _moved(found, shift) if shift else found
        for found in known.symbols
        if start <= found.start and found.stop <= stop
    )
    for name, spans in known.spans.items():
        findings.spans[name].update(
            (a + shift, b + shift) for a, b in spans if start <= a and b <= stop
        )


def _moved(found: Found, shift: int) -> Found:
    start, stop, kind, label, name, signature, *rest = found
    if any(name):
        name = name[0] + shift, name[1] + shift
    if any(signature):
        signature = signature[0] + shift, signature[1] + shift
    return Found._make((start + shift, stop + shift, kind, label, name, signature, *rest))
