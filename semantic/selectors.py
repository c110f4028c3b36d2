"""Finds the changes that a selector names."""

import re
from collections.abc import Callable, Sequence

from cowtask.semantic.descriptions import listed

from .comparison import Pair
from .errors import NoMatchError
from .nodes import CALLABLES

_SHOWN = 5
_DETACHED = CALLABLES | {"table", "entry"}
_QUALIFIER = re.compile(r"(\(.*\)|\[(old )?\d+\])$")


def is_hunk(selector: str) -> bool:
    return re.fullmatch("#[0-9]{1,9}", selector) is not None


def spoken(selectors: Sequence[str]) -> str:
    return ", ".join(selector or "the top level" for selector in selectors)


def find_hunk(path: str, selector: str, count: int) -> int:
    number = int(selector[1:])
    if not 1 <= number <= count:
        near = tuple(f"#{each}" for each in range(1, count + 1))[-_SHOWN:]
        raise NoMatchError(f"{path} has no hunk {selector}: it has {count}", near)
    return number


def find_pairs(path: str, root: Pair, selector: str) -> set[Pair]:
    """The named symbol with its members, and the other end of each move among them."""
    if not selector:
        if not root.edited:
            raise NoMatchError(f"the top level of {path} has no change", _near(root, selector))
        return {root}
    changed = [pair for pair in root.walk() if any(each.changed for each in pair.walk())][1:]
    # Few keyboards have "›".
    wanted = {selector, selector.replace(" > ", " › ")}
    endings = tuple(joiner + name for name in wanted for joiner in (".", " › "))
    tests: tuple[Callable[[str], bool], ...] = (
        lambda name: name in wanted,
        lambda name: name.endswith(endings),
        lambda name: _QUALIFIER.sub("", name) in wanted,
        lambda name: _QUALIFIER.sub("", name).endswith(endings),
    )
    # Methods in Go and Rust, and subtables in TOML, stand outside what they belong to.
    prefixes = tuple(f"{name}." for name in wanted)
    outside = [
        pair
        for pair in changed
        if pair.node.scope in wanted
        or (pair.node.kind in _DETACHED and pair.name.startswith(prefixes))
    ]
    for test in tests:
        found = [pair for pair in changed if test(pair.name)]
        found = found or [pair for pair in changed if test(pair.old_name)]
        found = [pair for pair in found if not (pair.old and pair.twin in found)]
        if len(found) > 1:
            names = tuple(pair.name for pair in found)
            raise NoMatchError(
                f"{selector} names several changes in {path}: {spoken(names)}", names
            )
        if found or outside:
            chosen = {each for pair in found + outside for each in pair.walk()}
            return chosen.union(*(pair.twin.walk() for pair in chosen if pair.twin))
    raise NoMatchError(f"no changed symbol in {path} is named {selector}", _near(root, selector))


def _near(root: Pair, selector: str) -> tuple[str, ...]:
    from difflib import get_close_matches

    names = [pair.name for pair in listed(root)]
    by_label = {pair.node.label: pair.name for pair in root.walk() if pair.changed}
    close = get_close_matches(selector, names, _SHOWN)
    close += [by_label[label] for label in get_close_matches(selector, by_label, _SHOWN)]
    return tuple(dict.fromkeys(close or names))[:_SHOWN]
