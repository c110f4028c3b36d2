"""Which of a side's children is which of the base's. In doubt, a child has no partner."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise

from cowtask import lazy

from ..lines import Edit
from ..sequences import Difference, common, in_order
from .tree import Entry, Node, likeness

ALIKE = 0.5
"""The likeness from which one node is taken for an edit of another."""
MARGIN_OF_DOUBT = 0.1
LEAST_MOVED = 4
"""A node with fewer tokens may turn up at another place by chance."""
_MOST_COMPARISONS = 10_000
_STATEMENT = lazy.pattern(r".*(statement|declaration|definition|_item|element)")
_RENAMEABLE = lazy.pattern(
    r".*(declaration|definition|_item|method|class|statement|signature|case|_rule|_arm|section|_group)"
    r"|case_clause"
)


Census = tuple[Counter[int], Counter[int]]
"""How many nodes of each shape the whole base has, and the whole side."""


def is_statement(node: Node) -> bool:
    return node.size >= LEAST_MOVED - 1 and _STATEMENT.fullmatch(node.kind) is not None


class Alignment:
    def __init__(
        self, old: Sequence[Entry], new: Sequence[Entry], census: Census | None = None
    ) -> None:
        self.old, self.new, self._census = old, new, census
        self.links: dict[int, int] = {}
        """For each entry of the base that the side still has, its index there."""
        self.back: dict[int, int] = {}
        self._link_unique(lambda entry: entry.key and entry.key.name)
        self._link_unique(lambda entry: None if entry.key else entry.role)
        self._link_unique(lambda entry: entry.node.shape if entry.is_element else None)
        self._link_unique(_name_of_overload)
        self._link_unique(_heading)
        for step in (self._link_equal, self._link_alike, self._link_equal, self._link_by_place):
            for start, stop, first, last in list(self._stretches()):
                step(
                    [i for i in range(start, stop) if i not in self.links],
                    [j for j in range(first, last) if j not in self.back],
                )
        self._prefer_places()
        self.edits = [
            Edit(start, stop, range(first, last)) for start, stop, first, last in self._stretches()
        ]
        """A moved entry is removed by one edit and put in by another."""
        self.removed = {i for edit in self.edits for i in range(edit.start, edit.stop)}

    def _stretches(self) -> Iterator[Difference]:
        stays = in_order(sorted(self.links.items()))
        ends = len(self.old), len(self.new)
        for (i, j), (next_i, next_j) in pairwise([(-1, -1), *stays, ends]):
            if next_i - i > 1 or next_j - j > 1:
                yield i + 1, next_i, j + 1, next_j

    def _link(self, i: int, j: int) -> None:
        if i not in self.links and j not in self.back:
            self.links[i], self.back[j] = j, i

    def _link_unique(self, mark: Callable[[Entry], Hashable]) -> None:
        def unique(entries: Sequence[Entry]) -> dict[Hashable, int]:
            marks = list(map(mark, entries))
            counts = Counter(marks)
            return {each: i for i, each in enumerate(marks) if each and counts[each] == 1}

        there = unique(self.new)
        for each, i in unique(self.old).items():
            if each in there:
                self._link(i, there[each])

    def _link_equal(self, old: list[int], new: list[int]) -> None:
        shapes = [self.old[i].node.shape for i in old], [self.new[j].node.shape for j in new]
        for i, j in common(*shapes):
            self._link(old[i], new[j])

    def _link_alike(self, old: list[int], new: list[int]) -> None:
        if len(old) * len(new) > _MOST_COMPARISONS:
            return
        scores = {(i, j): self._score(self.old[i], self.new[j]) for i in old for j in new}
        for (i, j), score in scores.items():
            if score >= ALIKE:
                rivals = [scores[i, k] for k in new if k != j]
                rivals += [scores[k, j] for k in old if k != i]
                if score > max(rivals, default=0) + MARGIN_OF_DOUBT:
                    self._link(i, j)

    def _score(self, old: Entry, new: Entry) -> float:
        if self._census and is_statement(old.node):
            # A statement that has only moved is no edit of one that looks like it.
            before, after = self._census
            gone, come = old.node.shape, new.node.shape
            if after[gone] >= before[gone] or after[come] <= before[come]:
                return 0
        return _score(old, new)

    def _link_by_place(self, old: list[int], new: list[int]) -> None:
        if len(old) != len(new):
            return
        for i, j in zip(old, new, strict=True):
            first, second = self.old[i], self.new[j]
            if first.key or second.key or first.node.is_comment != second.node.is_comment:
                continue
            if not _STATEMENT.fullmatch(first.node.kind) or (
                len(old) == 1 and self._score(first, second) > 0
            ):
                self._link(i, j)

    def _prefer_places(self) -> None:
        """From `f(1, 2)` to `f(2, 3)`, both arguments have changed. None has moved."""
        if (
            len(self.old) == len(self.new) > len(self.links)
            and any(map(_is_listed, self.old))
            and not any(entry.key for entry in (*self.old, *self.new))
            and any(i != j and not self.old[i].node.entries for i, j in self.links.items())
        ):
            self.links = {i: i for i in range(len(self.old))}
            self.back = dict(self.links)


def _is_listed(entry: Entry) -> bool:
    return bool(entry.separator)


def _name_of_overload(entry: Entry) -> bytes | None:
    is_member = entry.key and not entry.key.sorts and b"(" in entry.key.name
    return entry.key.name.partition(b"(")[0] if entry.key and is_member else None


def _heading(entry: Entry) -> tuple[int, ...] | None:
    """What stands before a body. A split block goes by this, and not by its larger half."""
    node = entry.node
    while len(inner := [e.node for e in node.entries if e.node.kind != ";"]) == 1:
        node = inner[0]
    if (call := node.child("arguments")) and len(call.entries) > 3:
        title = call.entries[1].node  # as in `describe("a cart", ...)`
        return (node.entries[0].shape, title.shape) if "string" in title.kind else None
    for index, each in enumerate(node.entries):
        if each.role in ("body", "consequence") or each.node.kind == "block":
            return tuple(e.node.shape for e in node.entries[:index])
    return None


def _score(old: Entry, new: Entry) -> float:
    if old.node.kind != new.node.kind or not old.node.entries:
        return 0
    # Under another key a value is another thing, whereas a definition may be renamed.
    if old.key != new.key and not (
        _RENAMEABLE.fullmatch(old.node.kind) and all(e.is_free or not e.key for e in (old, new))
    ):
        return 0
    if old.key != new.key and old.key and not old.key.is_sole:
        return likeness(old.node, new.node) - 2 * MARGIN_OF_DOUBT  # Imports are all rather alike.
    return likeness(old.node, new.node)
