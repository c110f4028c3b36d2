"""Finds a line that a merge has put into another container than its side did.

Lines merge cleanly if their edits do not touch. Yet a header that one side inserts or deletes
changes the meaning of lines far below it, which the other side may have added.
"""

from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property

from cowtask import lazy

from .comparison.items import Piece
from .containers import FIRST_DOCUMENT, Chain, Nesting
from .lines import applied, edits, line_starts, regions, split
from .nodes import BOM

_WORD = lazy.pattern(rb"[\w\x80-\xff]+")
_CLOSER = lazy.pattern(rb"(?:[\s\])};,]|</[\w:.-]*>|end\b|fi\b|done\b|esac\b)*")
_SHOWN = 40
# A reworded line is sought among no more than this many that its side removed at one place.
_NEARBY = 50
Origin = tuple[int | None, ...]
"""A line's index in the base, in ours and in theirs; None in a version that lacks it."""


class Version:
    def __init__(self, data: bytes, nesting: Nesting) -> None:
        self.data = data
        self.chains, self.comments = nesting
        self._lines = split(data.removeprefix(BOM))

    def __len__(self) -> int:
        return len(self._lines)

    def text(self, line: int) -> bytes:
        return b"---" if line == FIRST_DOCUMENT else self._lines[line].strip().removesuffix(b",")

    def is_idle(self, line: int) -> bool:
        """Whether it is blank, or only ends whichever container it stands in."""
        return _CLOSER.fullmatch(self.text(line)) is not None

    def words(self, line: int) -> set[bytes]:
        return set(_WORD.findall(self._lines[line]))

    def around(self, head: int) -> Chain:
        return () if head == FIRST_DOCUMENT else self.chains[head]

    def body(self, head: int) -> Iterator[int]:
        """The lines in a container that tell something about it: no comment, no lone bracket."""
        for line in range(head + 1, len(self)):
            if line not in self.comments and self.text(line):
                if head not in self.chains[line]:
                    return
                if _WORD.search(self._lines[line]) and not self.is_idle(line):
                    yield line

    def quoted(self, line: int) -> str:
        text = self.text(line).decode(errors="backslashreplace")
        return f"`{text[:_SHOWN]}…`" if len(text) > _SHOWN else f"`{text}`"


def misplaced(
    versions: Sequence[Version],
    origins: Mapping[int, Origin],
    only: Container[int] | None = None,
    *,
    is_data: bool,
    is_prose: bool,
) -> str | None:
    """A sentence about the first such line. `versions` are the base, both sides and the merge.

    `only` names the lines to judge, if not all.
    In data a key's place is its name, so there even a changed value may not follow a move.
    """
    base, *sides, merged = versions
    rows = [(*origin, line) for line, origin in origins.items() if line < len(merged)]

    @cache
    def edited(n: int) -> _Change:
        # The diff adds the lines that only the other side removed.
        links: list[Origin] = [(row[0], row[n + 1]) for row in rows]
        links += (row[:2] for row in line_origins(base.data, sides[n].data, base.data).values())
        return _Change(base, sides[n], links)

    added = {row[3] for row in rows if row[0] is None}
    joined = [_Change(sides[n], merged, ((r[n + 1], r[3]) for r in rows), added) for n in (0, 1)]
    for line, (old, *places) in origins.items():
        if only is not None and line not in only:
            continue
        for n, place in enumerate(places):
            if place is None or place not in joined[n].onward or joined[n].keeps(place):
                continue
            if is_prose and joined[n].is_retitled(place):
                continue
            if old is None:
                is_sound = not is_data and edited(n).rewords(place)
            else:  # One side may move a line of the base, if the other leaves it alone.
                other = places[1 - n]
                follows = other in joined[1 - n].onward and joined[1 - n].keeps(other or 0)
                is_sound = line in merged.comments or (follows and edited(n).keeps(old))
            if not is_sound:
                return joined[n].sentence(place)
    return None


class _Change:
    """Two versions, and the lines that they share. Tells which of their containers are the same.

    The head line alone does not tell: it may have been renamed, and a diff can take the `{` or the
    `[[package]]` of one entry for that of its neighbour. So a container also goes by its anchor,
    the first line in it that both versions have.
    """

    def __init__(
        self, old: Version, new: Version, links: Iterable[Origin], added: Container[int | None] = ()
    ) -> None:
        """`added` holds the lines of a merge that its base lacks."""
        self.old, self.new, self._recent = old, new, added
        self.onward = {FIRST_DOCUMENT: FIRST_DOCUMENT}
        self.back = dict(self.onward)
        for before, after in links:
            if before is not None and after is not None and before < len(old) and after < len(new):
                self.onward.setdefault(before, after)
                self.back.setdefault(after, before)
        self._same: dict[tuple[int, int], bool] = {}

    def keeps(self, line: int) -> bool:
        """Whether a line of the old version stands in the same containers in the new one."""
        before, after = self.old.chains[line], self.new.chains[self.onward[line]]
        left, entered = self._differences(before, after)
        # Where no bracket closes a container, a comment at its end is neither in nor out.
        is_moved = (left and entered) if line in self.old.comments else (left or entered)
        return not is_moved or self.old.is_idle(line)

    def is_retitled(self, line: int) -> bool:
        """Whether the line's section has only gained or lost a title above it."""
        before, after = self.old.chains[line], self.new.chains[self.onward[line]]
        titles: tuple[tuple[list[int], list[int]], ...] = ([], [*after[:1]]), ([*before[:1]], [])
        return bool(before and after) and self._differences(before, after) in titles

    def rewords(self, line: int) -> bool:
        """Whether a line of the new version is one of the old, with most of its words."""
        earlier = range(line - 1, max(line - _NEARBY, 0) - 2, -1)
        last = next((self.back[each] for each in earlier if each in self.back), len(self.old))
        words = self.new.words(line)
        for old in range(last + 1, min(last + _NEARBY, len(self.old))):
            if old in self.onward:
                break
            others = self.old.words(old)
            if 2 * len(words & others) > max(len(words), len(others)):
                return not any(self._differences(self.old.chains[old], self.new.chains[line]))
        return False

    def sentence(self, line: int) -> str:
        before, after = self.old.chains[line], self.new.chains[self.onward[line]]
        left, entered = self._differences(before, after)
        source = f" out of {self.old.quoted(left[0])}" if left else ""
        target = f" into {self.new.quoted(entered[0])}" if entered else ""
        if left and entered and self.old.text(left[0]) == self.new.text(entered[0]):
            source, target = "", f" into another {self.new.quoted(entered[0])}"
        return f"the merged file would move {self.old.quoted(line)}{source}{target}"

    def _differences(self, before: Chain, after: Chain) -> tuple[list[int], list[int]]:
        """One container may have two heads in one version only, as when `{` gets its own line."""
        if len(before) == len(after) and all(map(self._is_same, before, after)):
            return [], []
        return (
            [old for old in before if not any(self._is_same(old, new) for new in after)],
            [new for new in after if not any(self._is_same(old, new) for old in before)],
        )

    def _is_same(self, old: int, new: int) -> bool:
        if (old, new) not in self._same:
            self._same[old, new] = self._judge(old, new)
        return self._same[old, new]

    def _judge(self, old: int, new: int) -> bool:
        is_linked = self.onward.get(old) == new
        went = self._anchored(self.old, old, self.onward, self.new)
        came = self._anchored(self.new, new, self.back, self.old)
        if _has_namesake(self.new, new, went) or _has_namesake(self.old, old, came):
            return False
        if is_linked:
            return True
        if new not in went or old not in came:
            return False
        if self.old.text(old) == self.new.text(new):
            is_inside = self.onward.get(old) in self.new.around(new)
            return not is_inside and self.back.get(new) not in self.old.around(old)
        return old not in self.onward and new not in self.back and self._is_renamed(old, new)

    def _is_renamed(self, old: int, new: int) -> bool:
        """Not if its name lives on beside it, nor if all that it held in the base is gone."""
        if (self.old.text(old), self.new.around(new)) in self._added:
            return False
        held = [self.onward.get(line) for line in self.old.body(old)]
        return None not in held or any(n is not None and n not in self._recent for n in held)

    def _anchored(self, here: Version, head: int, links: dict[int, int], there: Version) -> Chain:
        """The containers around a container's anchor in the other version."""
        first = None
        for line in here.body(head):
            if line in links:
                if here.text(line) not in self._doubtful:
                    return there.chains[links[line]]
                first = line if first is None else first
        return () if first is None else there.chains[links[first]]

    @cached_property
    def _added(self) -> set[tuple[bytes, Chain]]:
        lines = (line for line in range(len(self.new)) if line not in self.back)
        return {(self.new.text(line), self.new.chains[line]) for line in lines}

    @cached_property
    def _doubtful(self) -> set[bytes]:
        """A line that also came or went may have been linked to the wrong one of its like."""
        gone = (self.old.text(line) for line in range(len(self.old)) if line not in self.onward)
        return {*gone, *(text for text, _ in self._added)}


def _has_namesake(version: Version, head: int, chain: Chain) -> bool:
    """Whether the chain has, in this container's place, a sibling with the same head."""
    text, outer = version.text(head), version.around(head)
    return head not in chain and any(
        version.text(other) == text and version.around(other) == outer for other in chain
    )


def line_origins(base: bytes, ours: bytes, theirs: bytes) -> dict[int, Origin]:
    """Where each line of a clean merge of lines came from."""
    return dict(enumerate(_merged_lines(base, ours, theirs)))


def guessed_origins(versions: Sequence[bytes]) -> dict[int, Origin]:
    """By diffs that pass over white space, for a merge that was not put together from lines."""
    old, left, right, new = (
        [line.translate(None, b" \t\r\n,;'\"") + b"\n" for line in split(data.removeprefix(BOM))]
        for data in versions
    )

    def links(before: list[bytes], after: list[bytes]) -> dict[int, int]:
        text = b"".join(before)
        rows = _merged_lines(text, b"".join(after), text)
        return {b: a for a, b, _ in rows if a is not None and b is not None}

    to_sides, to_base = (links(left, new), links(right, new)), (links(old, left), links(old, right))
    found: dict[int, Origin] = {}
    for line in range(len(new)):
        places = [each.get(line) for each in to_sides]
        olds = (back.get(at) for back, at in zip(to_base, places, strict=True) if at is not None)
        found[line] = (next((at for at in olds if at is not None), None), *places)
    return found


def piece_origins(
    versions: Sequence[bytes], merged: bytes, pieces: Sequence[Piece]
) -> dict[int, Origin]:
    """A line that holds several pieces goes by the first. Blank lines between pieces have none."""
    starts = [line_starts(data) for data in versions]
    merged_starts = line_starts(merged)
    found: dict[int, Origin] = {}
    for offset, spans in pieces:
        texts = [
            span and data[span[0] : span[1]] + b"\n"
            for data, span in zip(versions, spans, strict=True)
        ]
        firsts = [
            span and bisect_right(lines, span[0]) - 1
            for lines, span in zip(starts, spans, strict=True)
        ]
        base, ours, theirs = texts
        inner: Iterator[Origin]
        if base and ours and theirs:
            inner = _merged_lines(base, ours, theirs)
        else:
            inner = ((index,) * 3 for index in range((ours or theirs or b"").count(b"\n")))
        for line, origin in enumerate(inner, bisect_right(merged_starts, offset) - 1):
            pairs = zip(firsts, origin, strict=True)
            found.setdefault(
                line, tuple(None if a is None or b is None else a + b for a, b in pairs)
            )
    return found


def _merged_lines(base: bytes, ours: bytes, theirs: bytes) -> Iterator[Origin]:
    lines = split(base)
    changes = [[] if side == base else edits(base, side) for side in (ours, theirs)]
    position = left = right = 0
    for start, stop, our_edits, their_edits in regions(*changes):
        kept = start - position
        yield from ((position + n, left + n, right + n) for n in range(kept))
        left, right = left + kept, right + kept
        sizes = [len(applied(lines, side, start, stop)) for side in (our_edits, their_edits)]
        for n in range(sizes[0] if our_edits else sizes[1]):
            yield None, left + n if our_edits else None, right + n if their_edits else None
        position, left, right = stop, left + sizes[0], right + sizes[1]
    yield from ((position + n, left + n, right + n) for n in range(len(lines) - position))
