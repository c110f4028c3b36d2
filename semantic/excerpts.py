"""The versions of a large file without the long runs of code that no side has touched.

A merge reads and checks every version several times, so its cost would follow the file. On
excerpts it follows the change. Only whole functions are cut, and in Python also plain classes,
statements and the entries of a dict. They are cut from between two that stay. If those two are
neighbours in a version's excerpt, then what was cut reads there as it did in the base.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from operator import attrgetter

from cowtask import lazy
from cowtask.lazy import NamedTuple

from .languages import LARGE_FILE, Language
from .lines import Edit, applied, edits, line_starts, split
from .nodes import CALLABLES, PLAIN, Node, Parsed, Source
from .outlines import read
from .sequences import COLLATIONS
from .workers import Worker, refuse_known_failure

LEAST_BYTES = 64 << 10
# So many siblings stay at each end of a run, which keeps the edits well away from the cut.
_KEPT = 2
_WORD = lazy.pattern(rb"[\w\x80-\xff]+")
_CUT_KINDS = CALLABLES | {PLAIN}
_STOP = attrgetter("stop")


class _Cut(NamedTuple):
    start: int
    stop: int
    """Both are lines of the base."""
    before: bytes
    after: bytes
    """The text on either side, up to the far ends of the siblings that stay."""
    neighbours: tuple[int, int]
    """Where the nearest two of those begin, counted from the start of `before`."""
    symbols: tuple[Node, ...]
    """Those that go with it."""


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
        parsed, tree = _siblings(language, base)
        cuts = list(_cuts(base, parsed.root, tree, changes)) if parsed.parses else []
        seams = Counter(cut.before + cut.after for cut in cuts)
        self._cuts = sorted(cut for cut in cuts if seams[cut.before + cut.after] == 1)
        gone: list[Edit[bytes]] = [Edit(cut.start, cut.stop, ()) for cut in self._cuts]
        in_order = [gone, *(sorted(gone + own) for own in changes)]
        self.versions = [
            b"".join(applied(self._lines, each, 0, len(self._lines))) for each in in_order
        ]
        self._language = language._replace(large=max(map(len, self.versions)) > LARGE_FILE)
        self._places: dict[bytes, list[int] | None] = {}

    def stand_for(self, versions: list[bytes]) -> bool:
        """Around a syntax error an outline is a guess, and so is the place of a cut."""
        return bool(self._cuts) and all(
            read(self._language, excerpt).parsed.parses and self.restored(excerpt) == whole
            for excerpt, whole in zip(self.versions, versions, strict=True)
        )

    def restored(self, excerpt: bytes) -> bytes | None:
        """With all that was cut put back; None if a cut no longer lies between two siblings."""
        if (places := self._seams_in(excerpt)) is None:
            return None
        parts: list[bytes] = []
        position = 0
        for cut, at in zip(self._cuts, places, strict=True):
            parts += (excerpt[position : at + len(cut.before)], *self._lines[cut.start : cut.stop])
            position = at + len(cut.before)
        return b"".join(parts) + excerpt[position:]

    def with_all_symbols(self, excerpt: bytes) -> Source:
        """Its outline has those that were cut too, though only their names are of use."""
        source = read(self._language, excerpt)
        gained: dict[int, list[Node]] = {}
        for cut, at in zip(self._cuts, self._seams_in(excerpt) or (), strict=True):
            home = _around(source.parsed.root, at + cut.neighbours[0], at + cut.neighbours[1])
            gained.setdefault(id(home), []).extend(cut.symbols)

        def filled(node: Node) -> Node:
            return node._replace(members=(*map(filled, node.members), *gained.get(id(node), ())))

        return source._replace(parsed=source.parsed._replace(root=filled(source.parsed.root)))

    def _seams_in(self, excerpt: bytes) -> list[int] | None:
        if excerpt not in self._places:
            self._places[excerpt] = self._find_seams(excerpt)
        return self._places[excerpt]

    def _find_seams(self, excerpt: bytes) -> list[int] | None:
        if self._language.name == "python":
            _, root = _siblings(self._language, excerpt)
        else:
            root = read(self._language, excerpt).parsed.root
        neighbours = {
            (first.start, second.start)
            for node in (root, *root.walk())
            for first, second in pairwise(node.members)
            if first.kind in _CUT_KINDS and second.kind in _CUT_KINDS
        }
        places = []
        position = 0
        for cut in self._cuts:
            seam = cut.before + cut.after
            at = excerpt.find(seam)
            if at < position or excerpt.find(seam, at + 1) >= 0:
                return None
            if (at + cut.neighbours[0], at + cut.neighbours[1]) not in neighbours:
                return None
            places.append(at)
            position = at + len(cut.before)
        return places


def _siblings(language: Language, data: bytes) -> tuple[Parsed, Node]:
    found: tuple[Parsed, Node] = Worker.start("siblings", language, data).finish()
    return found


def _around(node: Node, first: int, last: int) -> Node:
    """The innermost symbol that holds both offsets."""
    at = bisect_right(node.members, last, key=_STOP)
    holds = at < len(node.members) and node.members[at].start < first
    return _around(node.members[at], first, last) if holds else node


def _out_of_order(run: Sequence[Node]) -> set[int]:
    """For each way to sort, a place that shows that the run is not sorted so."""
    names = [node.label.encode() for node in run]
    found = (
        next((at for at, (a, b) in enumerate(pairwise(map(key, names)), 1) if a > b), 0)
        for key in COLLATIONS
    )
    return set(found)


def _cuts(
    base: bytes, outline: Node, tree: Node, changes: Sequence[list[Edit[bytes]]]
) -> Iterator[_Cut]:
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
            node.kind in _CUT_KINDS
            and following.kind in _CUT_KINDS
            and (node.kind == PLAIN) == (following.kind == PLAIN)
            and not node.listed
            and is_edited.find(1, first, line_of(following.end) + 1) < 0
            # A side may define that name again.
            and not words.issuperset(_WORD.findall(node.label.encode()))
            and line_of(node.end) < last
            and not base[node.end : following.start].strip()
            and base[starts[first] : node.start] == base[starts[last] : following.start]
        )

    def cut_from(run: Sequence[Node]) -> _Cut:
        left, right = run[_KEPT - 1], run[-_KEPT]
        start, stop = line_of(run[_KEPT].start), line_of(right.start)
        before, after = base[run[0].start : starts[start]], base[starts[stop] : run[-1].end]
        neighbours = left.start - run[0].start, len(before) + right.start - starts[stop]
        members = _around(outline, left.start, right.start).members
        first, last = (bisect_left(members, starts[at] + 1, key=_STOP) for at in (start, stop))
        return _Cut(start, stop, before, after, neighbours, members[first:last])

    pending = [tree]
    while pending:
        members = pending.pop().members
        gone: set[int] = set()
        for idle, pairs in groupby(pairwise(members), is_idle):
            run = [node for node, _ in pairs] if idle else []
            # An excerpt that looked sorted would have the sides' additions sorted into it.
            for start, stop in pairwise(sorted({0, *_out_of_order(run), len(run)})):
                if stop - start > 2 * _KEPT:
                    gone.update(node.start for node in run[start + _KEPT : stop - _KEPT])
                    yield cut_from(run[start:stop])
        pending += (node for node in members if node.members and node.start not in gone)
