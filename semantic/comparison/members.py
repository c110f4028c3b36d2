"""Decides which member of an old container is which member of the new one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from cowtask import lazy

from ..nodes import Node, Source, squeeze

_WORD = lazy.pattern(rb"[\w\x80-\xff]+")
_RENAME_LIKENESS = 0.75
_NAMESAKE_LIKENESS = 0.4
# Less text than this is alike by chance too often to prove a rename.
_TELLING_WORDS = 8
# Comparing each with each stops here, to keep the time linear.
_MAX_COMPARISONS = 2500
# Unrelated records of one schema, such as the packages of a lock file, share most of their words.
_DATA = frozenset({"key", "table", "entry", "document"})


def match_members(old: Source, new: Source, before: Node, after: Node) -> dict[int, int]:
    """Maps the index of each old member that still exists to its new index."""
    identities = list(map(_identity, before.members))
    if identities == list(map(_identity, after.members)) and len({*identities}) == len(identities):
        return {index: index for index in range(len(identities))}
    matcher = _Matcher(old, new, before.members, after.members)
    for olds, news in matcher.groups(_identity, _identity):
        if len(olds) == len(news) == 1:
            matcher.link(olds[0], news[0])
        else:
            matcher.namesakes(olds, news)
    matcher.renames()
    return matcher.links


def _identity(node: Node) -> Hashable:
    return node.kind, node.label


class _Matcher:
    def __init__(
        self, old: Source, new: Source, olds: Sequence[Node], news: Sequence[Node]
    ) -> None:
        self.old, self.new, self.olds, self.news = old, new, olds, news
        self.links: dict[int, int] = {}
        self._taken: set[int] = set()

    def link(self, i: int, j: int) -> None:
        self.links[i] = j
        self._taken.add(j)

    def groups(
        self,
        old_key: Callable[[Node], Hashable],
        new_key: Callable[[Node], Hashable],
        olds: Iterable[int] | None = None,
        news: Iterable[int] | None = None,
    ) -> list[tuple[list[int], list[int]]]:
        """The members still unmatched, grouped by key, where both sides have some."""
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for i in range(len(self.olds)) if olds is None else olds:
            if i not in self.links:
                groups[old_key(self.olds[i])][0].append(i)
        for j in range(len(self.news)) if news is None else news:
            if j not in self._taken:
                groups[new_key(self.news[j])][1].append(j)
        return [group for group in groups.values() if all(group)]

    def namesakes(self, olds: list[int], news: list[int]) -> None:
        for left, right in self.groups(self.old.text, self.new.text, olds, news):
            self._link_in_order(left, right)
        for left, right in self.groups(_qualifier, _qualifier, olds, news):
            if len(left) == len(right) == 1:
                self.link(left[0], right[0])
        for left, right in self.groups(_kind, _kind, olds, news):
            self._link_alike(left, right, _NAMESAKE_LIKENESS, 0)
        for left, right in self.groups(_kind, _kind, olds, news):
            if len(left) == len(right):
                self._link_in_order(left, right)

    def renames(self) -> None:
        if len(self.links) in (len(self.olds), len(self.news)):
            return
        for left, right in self.groups(
            lambda node: (node.kind, squeeze(self.old.nameless(node))),
            lambda node: (node.kind, squeeze(self.new.nameless(node))),
        ):
            if len(left) == len(right) == 1:
                i, j = left[0], right[0]
                in_place = self.links.get(i - 1) == j - 1 or i == j == 0
                if in_place or _words(self.old, self.olds[i]).total() >= _TELLING_WORDS:
                    self.link(i, j)
        for left, right in self.groups(_kind, _kind):
            if self.olds[left[0]].kind not in _DATA:
                self._link_alike(left, right, _RENAME_LIKENESS, _TELLING_WORDS)

    def _link_in_order(self, olds: list[int], news: list[int]) -> None:
        for i, j in zip(olds, news, strict=False):
            self.link(i, j)

    def _link_alike(self, olds: list[int], news: list[int], least: float, words: int) -> None:
        """Links two members if each is more like the other than like any third."""
        if len(olds) * len(news) > _MAX_COMPARISONS:
            return
        here = {i: _words(self.old, self.olds[i]) for i in olds}
        there = {j: _words(self.new, self.news[j]) for j in news}
        scores = {
            (i, j): 2 * shared / (a.total() + b.total())
            for i, a in here.items()
            for j, b in there.items()
            if (shared := (a & b).total()) >= max(words, 1)
        }
        for (i, j), score in scores.items():
            if score >= least:
                rivals = [(i, k) for k in news if k != j] + [(k, j) for k in olds if k != i]
                if all(scores.get(rival, 0) < score for rival in rivals):
                    self.link(i, j)


def _kind(node: Node) -> Hashable:
    return node.kind


def _qualifier(node: Node) -> Hashable:
    return node.qualifier


def _words(source: Source, node: Node) -> Counter[bytes]:
    return Counter(_WORD.findall(source.nameless(node)))
