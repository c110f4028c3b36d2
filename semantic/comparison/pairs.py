"""Pairs each symbol of the old version with what it became in the new one.

Every byte that differs belongs to exactly one pair: to the member that holds it, else to the
container. A gap that only changed because a member came or went belongs to that member.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from hashlib import blake2b
from itertools import pairwise, takewhile

from cowtask.lazy import NamedTuple

from ..languages import Language
from ..nodes import CALLABLES, Node, Source, squeeze
from ..sequences import Link, common, in_order
from .items import Item, comes_early, items_of
from .members import match_members

# A shorter key or field, such as `enabled: true`, recurs by chance.
_TELLING_BYTES = 16
_WIDEST_INDENT = 200
# The names of these are phrases, which a dot would run together.
_PHRASES = frozenset({"suite", "document", "element"})
_QUALIFIER_LENGTH = 60


class Slot(NamedTuple):
    """A place in a container, with what stands there in each version."""

    old: Item | None
    new: Item | None
    pair: "Pair | None"


class Pair:
    """A symbol, or the top level, in the old version, the new one or both."""

    def __init__(
        self,
        sources: tuple[Source, Source],
        old: Node | None,
        new: Node | None,
        container: "Pair | None",
    ) -> None:
        node = new or old
        assert node is not None
        self.sources, self.old, self.new, self.node = sources, old, new, node
        self.container = container
        self.name = ""
        self.old_name = ""
        self.members: list[Pair] = []
        self.edited = False
        """Whether it is in both versions, and something outside its members differs."""
        self.reordered = False
        self.twin: Pair | None = None
        """The other end of a move between containers."""

    @property
    def changed(self) -> bool:
        return self.edited or self.reordered or not (self.old and self.new)

    @property
    def texts(self) -> tuple[bytes, bytes]:
        old, new = self.sources
        return old.text(self.old) if self.old else b"", new.text(self.new) if self.new else b""

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same text at another indent or with other line ends."""
        node, data = self.node, self.sources[self.new is not None].data
        text = data[node.start : node.stop] + data[node.stop : node.end].removeprefix(b",")
        if len(squeeze(text)) < _TELLING_BYTES and node.kind not in CALLABLES:
            return ""
        before = data[max(node.start - _WIDEST_INDENT, 0) : node.start]
        indent = before[len(before.rstrip(b" \t")) :]
        lines = (line.removeprefix(indent) for line in text.splitlines())
        return blake2b(b"\n".join(lines), digest_size=12).hexdigest()

    @cached_property
    def rows(self) -> tuple[list[Item], list[Item]]:
        old, new = self.sources
        return (
            items_of(old.data, self.old) if self.old else [],
            items_of(new.data, self.new) if self.new else [],
        )

    @cached_property
    def slots(self) -> list[Slot]:
        """All items of both versions in one order. A reordered member has two slots."""
        return _align(self)

    def walk(self) -> Iterator["Pair"]:
        yield self
        for member in self.members:
            yield from member.walk()


def compare(language: Language, old: Source, new: Source) -> Pair:
    root = Pair((old, new), old.parsed.root, new.parsed.root, None)
    _expand(root)
    _name_pairs(root, language.joiner)
    _link_twins(root)
    return root


def listed(pair: Pair) -> Iterator[Pair]:
    """What was created or deleted whole stands for its members; a move is listed where it ends."""
    if pair.changed and not (pair.twin and pair.old):
        yield pair
    if pair.old and pair.new:
        for member in pair.members:
            yield from listed(member)


def _expand(pair: Pair) -> None:
    old_text, new_text = pair.texts
    has_members = (pair.old and pair.old.members) or pair.node.members
    # The members of an unchanged `impl` still decide whether names need a qualifier.
    if not has_members or (old_text == new_text and pair.node.scope is None):
        pair.edited |= bool(pair.old and pair.new) and old_text != new_text
        return
    for old, new, member in pair.slots:
        if member and (new or not member.new):
            pair.members.append(member)
            _expand(member)
        if old and new:
            (member or pair).edited |= _trim_differs(old, new)
        elif not member and pair.old and pair.new:
            pair.edited = True
    for first, second in pairwise(pair.slots):
        if first.old and first.new and second.old and second.new:
            pair.edited |= second.old.gap != second.new.gap


def _trim_differs(old: Item, new: Item) -> bool:
    return (
        old.tail != new.tail
        or (old.last == new.last and old.comma != new.comma)
        or (old.indent != new.indent and old.indent is not None and new.indent is not None)
    )


def _align(pair: Pair) -> list[Slot]:
    olds, news = pair.rows
    old_members = [item for item in olds if item.node]
    new_members = [item for item in news if item.node]
    matched = match_members(*pair.sources, pair.old, pair.new) if pair.old and pair.new else {}
    links = sorted((old_members[i].place, new_members[j].place) for i, j in matched.items())
    old_pairs, new_pairs = {}, {}
    for i, j in links:
        old_pairs[i] = new_pairs[j] = Pair(pair.sources, olds[i].node, news[j].node, pair)
    for item in old_members:
        if item.place not in old_pairs:
            old_pairs[item.place] = Pair(pair.sources, item.node, None, pair)
    for item in new_members:
        if item.place not in new_pairs:
            new_pairs[item.place] = Pair(pair.sources, None, item.node, pair)
    staying = in_order(links)
    for i, j in set(links).difference(staying):
        old_pairs[i].reordered = True
        old_pairs[i].edited = _trim_differs(olds[i], news[j])

    def between(gone: list[Item], come: list[Item]) -> Iterator[Slot]:
        old_slots = [Slot(item, None, old_pairs.get(item.place)) for item in gone]
        new_slots = [Slot(None, item, new_pairs.get(item.place)) for item in come]
        a, b = (len(list(takewhile(comes_early, items))) for items in (gone, come))
        yield from old_slots[:a] + new_slots[:b] + old_slots[a:] + new_slots[b:]

    if not olds or not news:
        return list(between(olds, news))
    slots = [Slot(olds[0], news[0], None)]
    anchors = [(0, 0), *staying, (len(olds) - 1, len(news) - 1)]
    for (i, j), (next_i, next_j) in pairwise(_with_own_lines(pair, anchors)):
        if next_i - i > 1 or next_j - j > 1:
            slots += between(olds[i + 1 : next_i], news[j + 1 : next_j])
        slots.append(Slot(olds[next_i], news[next_j], old_pairs.get(next_i)))
    return slots


def _with_own_lines(pair: Pair, anchors: list[Link]) -> Iterator[Link]:
    """Between each two members that stay, also links the container's own lines that stay."""
    (olds, news), (old, new) = pair.rows, pair.sources
    yield anchors[0]
    for (i, j), (next_i, next_j) in pairwise(anchors):
        if next_i - i > 1 and next_j - j > 1:
            here = [item for item in olds[i + 1 : next_i] if not item.node]
            there = [item for item in news[j + 1 : next_j] if not item.node]
            for a, b in common(
                [old.data[item.start : item.stop] for item in here],
                [new.data[item.start : item.stop] for item in there],
            ):
                yield here[a].place, there[b].place
        yield next_i, next_j


def _link_twins(root: Pair) -> None:
    """A symbol that left one container and came to another unchanged has moved."""
    lone = [
        member
        for pair in root.walk()
        if pair.old and pair.new
        for member in pair.members
        if not (member.old and member.new)
    ]
    if all(pair.old for pair in lone) or all(pair.new for pair in lone):
        return
    groups: dict[str, list[Pair]] = defaultdict(list)
    for pair in lone:
        groups[pair.fingerprint].append(pair)
    for fingerprint, group in groups.items():
        if fingerprint and len(group) == 2 and bool(group[0].old) != bool(group[1].old):
            group[0].twin, group[1].twin = group[1], group[0]


def _name_pairs(root: Pair, joiner: str) -> None:
    """Gives each symbol the name that people would say, and keeps namesakes apart.

    It goes level by level, since a member's name begins with its container's.
    """
    taken = {""}
    level = root.members
    while level:
        namesakes: dict[str, list[Pair]] = defaultdict(list)
        for pair in level:
            namesakes[_prefix(pair, joiner, old=False) + pair.node.label].append(pair)
        for stem, pairs in namesakes.items():
            suffixes = [""] if len(pairs) == 1 else _suffixes(pairs)
            for pair, suffix in zip(pairs, suffixes, strict=True):
                name, number = stem + suffix, 1
                while name in taken:
                    number += 1
                    name = f"{stem}{suffix}[{number}]"
                taken.add(name)
                pair.name = pair.old_name = name
                if pair.old:
                    pair.old_name = _prefix(pair, joiner, old=True) + pair.old.label + suffix
        level = [member for pair in level for member in pair.members]


def _prefix(pair: Pair, joiner: str, *, old: bool) -> str:
    container = pair.container
    if container is None or not container.name:
        return ""
    node = (old and container.old) or container.node
    name = container.old_name if old else container.name
    if node.scope:
        return _prefix(container, joiner, old=old) + node.scope + joiner
    return name + (" › " if node.kind in _PHRASES else joiner)


def _suffixes(pairs: list[Pair]) -> list[str]:
    """The trait, the parameters or the kind where they tell namesakes apart, else a number."""
    traits = [
        pair.container.node.qualifier if pair.container and pair.container.node.scope else ""
        for pair in pairs
    ]
    parameters = [pair.node.qualifier[:_QUALIFIER_LENGTH] for pair in pairs]
    for qualifiers in (traits, parameters, [pair.node.kind for pair in pairs]):
        if len(set(qualifiers)) == len(pairs):
            return [f"({qualifier})" for qualifier in qualifiers]
    counts = Counter(parameters)
    new_numbers = _numbers([pair.new.start for pair in pairs if pair.new])
    old_numbers = _numbers([pair.old.start for pair in pairs if pair.old])
    suffixes = []
    for pair, qualifier in zip(pairs, parameters, strict=True):
        number = (new_numbers if pair.new else old_numbers)[pair.node.start]
        if qualifier and counts[qualifier] == 1:
            suffixes.append(f"({qualifier})")
        elif pair.new or number > len(new_numbers):
            suffixes.append(f"[{number}]")
        else:
            suffixes.append(f"[old {number}]")
    return suffixes


def _numbers(starts: list[int]) -> dict[int, int]:
    return {start: number for number, start in enumerate(sorted(starts), 1)}
