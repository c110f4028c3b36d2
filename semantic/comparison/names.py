"""Gives each symbol the name that people would say, and keeps namesakes apart."""

from collections import Counter, defaultdict
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .pairs import Pair

# The names of these are phrases, which a dot would run together.
_PHRASES = frozenset({"suite", "document"})
_QUALIFIER_LENGTH = 60


def name_pairs(root: "Pair", joiner: str) -> None:
    """Names level by level, as a member's name begins with its container's."""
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


def _prefix(pair: "Pair", joiner: str, *, old: bool) -> str:
    container = pair.container
    if container is None or not container.name:
        return ""
    node = (old and container.old) or container.node
    name = container.old_name if old else container.name
    if node.scope:
        return _prefix(container, joiner, old=old) + node.scope + joiner
    return name + (" › " if node.kind in _PHRASES else joiner)


def _suffixes(pairs: list["Pair"]) -> list[str]:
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
