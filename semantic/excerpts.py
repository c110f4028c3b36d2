"""The versions of a large file without the long runs of functions that no side has touched.

A merge reads and checks every version several times, so its cost would follow the file. On
excerpts it follows the change. Only whole functions are cut, from between two that stay. If those
two are neighbours in a version's excerpt, then what was cut reads there as it did in the base.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from .languages import LARGE_FILE, Language
from .lines import Edit, applied, edits, line_starts, split
from .nodes import CALLABLES, Node, Parsed
from .outlines import read
from .workers import Worker, refuse_known_failure

LEAST_BYTES = 64 << 10
# So many functions stay at each end of a run, which keeps the edits well away from the cut.
_KEPT = 2
_WORD = re.compile(rb"[\w\x80-\xff]+")


class _Cut(NamedTuple):
    start: int
    stop: int
    """Both are lines of the base."""
    before: bytes
    after: bytes
    """The text on either side, up to the far ends of the functions that stay."""
    neighbours: tuple[int, int]
    """Where the nearest two of those begin, counted from the start of `before`."""


def suit(language: Language) -> bool:
    """Whether its symbols are read the same wherever they stand. Data has no functions."""
    is_data = language.grammar in ("json", "yaml", "toml", "markdown", "html", "css")
    return bool(language.grammar) and not (is_data or language.reader or language.contextual)


class Excerpts:
    def __init__(self, language: Language, base: bytes, *sides: bytes) -> None:
        """Raises `OutlineError`."""
        refuse_known_failure(language, base, *sides)
        self._lines = split(base)
        changes = [edits(base, side) for side in sides]
        parsed: Parsed = Worker.start("symbols", language, base).finish()
        cuts = list(_cuts(base, parsed.root, changes)) if parsed.parses else []
        seams = Counter(cut.before + cut.after for cut in cuts)
        self._cuts = sorted(cut for cut in cuts if seams[cut.before + cut.after] == 1)
        gone: list[Edit[bytes]] = [Edit(cut.start, cut.stop, ()) for cut in self._cuts]
        in_order = [gone, *(sorted(gone + own) for own in changes)]
        self.versions = [
            b"".join(applied(self._lines, each, 0, len(self._lines))) for each in in_order
        ]
        self._language = language._replace(large=max(map(len, self.versions)) > LARGE_FILE)

    def stand_for(self, versions: list[bytes]) -> bool:
        """Around a syntax error an outline is a guess, and so is the place of a cut."""
        return bool(self._cuts) and all(
            read(self._language, excerpt).parsed.parses and self.restored(excerpt) == whole
            for excerpt, whole in zip(self.versions, versions, strict=True)
        )

    def restored(self, excerpt: bytes) -> bytes | None:
        """With all that was cut put back; None if a cut no longer lies between two functions."""
        root = read(self._language, excerpt).parsed.root
        neighbours = {
            (first.start, second.start)
            for node in (root, *root.walk())
            for first, second in pairwise(node.members)
        }
        parts: list[bytes] = []
        position = 0
        for cut in self._cuts:
            seam = cut.before + cut.after
            at = excerpt.find(seam)
            if at < position or excerpt.find(seam, at + 1) >= 0:
                return None
            if (at + cut.neighbours[0], at + cut.neighbours[1]) not in neighbours:
                return None
            parts += (excerpt[position : at + len(cut.before)], *self._lines[cut.start : cut.stop])
            position = at + len(cut.before)
        return b"".join(parts) + excerpt[position:]


def _cuts(base: bytes, root: Node, changes: Sequence[list[Edit[bytes]]]) -> Iterator[_Cut]:
    starts, lines = line_starts(base), split(base)
    is_edited = bytearray(len(starts))
    words: set[bytes] = set()
    for start, stop, new in (edit for own in changes for edit in own):
        is_edited[start : max(stop, start + 1)] = b"\1" * max(stop - start, 1)
        words.update(_WORD.findall(b"".join((*lines[start:stop], *new))))

    def line_of(offset: int) -> int:
        return bisect_right(starts, offset) - 1

    def is_idle(pair: tuple[Node, Node]) -> bool:
        """Whether the first can go, with the blank lines that lead to the second."""
        node, following = pair
        first, last = line_of(node.start), line_of(following.start)
        return (
            node.kind in CALLABLES
            and following.kind in CALLABLES
            and not node.listed
            and is_edited.find(1, first, line_of(following.end) + 1) < 0
            # A side may define that name again.
            and not words.issuperset(_WORD.findall(node.label.encode()))
            and line_of(node.end) < last
            and not base[node.end : following.start].strip()
            and base[starts[first] : node.start] == base[starts[last] : following.start]
        )

    for container in (root, *root.walk()):
        for idle, pairs in groupby(pairwise(container.members), is_idle):
            if idle and len(run := [node for node, _ in pairs]) > 2 * _KEPT:
                left, right = run[_KEPT - 1], run[-_KEPT]
                start, stop = line_of(run[_KEPT].start), line_of(right.start)
                before = base[run[0].start : starts[start]]
                neighbours = left.start - run[0].start, len(before) + right.start - starts[stop]
                yield _Cut(start, stop, before, base[starts[stop] : run[-1].end], neighbours)
