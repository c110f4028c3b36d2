"""Which symbols a name selects, and which selector means one symbol alone.

A bare name is for typing: it may be shortened, and it takes the members along. "=NAME" is one
change as a status lists it.
"""

import re
from collections.abc import Callable

from cowtask import lazy

from .comparison import Pair, listed
from .nodes import CALLABLES
from .values import EXACT

QUALIFIER = lazy.pattern(r"(\(.*\)|\[(old )?\d+\])$")
_DETACHED = CALLABLES | {"table", "entry"}
_NUMBERED = lazy.pattern(r"#[=L]?-?[0-9]")
# A name can itself begin with "=", and that reading comes first. But none holds two spaces.
_GAP = "  "


def changed_pairs(root: Pair) -> list[Pair]:
    """The symbols that changed, and those with a member that did."""
    return [pair for pair in root.walk() if any(each.changed for each in pair.walk())][1:]


def answering(changed: list[Pair], name: str) -> tuple[list[Pair], list[Pair]]:
    """The symbols that go by a bare name, and the members of it that stand outside."""
    # Few keyboards have "›".
    wanted = {name, name.replace(" > ", " › ")}
    endings = tuple(joiner + each for each in wanted for joiner in (".", " › "))
    tests: tuple[Callable[[str], bool], ...] = (
        lambda name: name in wanted,
        lambda name: name.endswith(endings),
        lambda name: QUALIFIER.sub("", name) in wanted,
        lambda name: QUALIFIER.sub("", name).endswith(endings),
    )
    # Methods in Go and Rust, and subtables in TOML, stand outside what they belong to.
    prefixes = tuple(f"{each}." for each in wanted)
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
        if found or outside:
            return found, outside
    return [], []


def exactly(root: Pair, selector: str) -> set[Pair]:
    """The change that "=NAME" names. What came, went or moved whole includes its members."""
    name = selector.removeprefix(EXACT).removeprefix(_GAP)
    changed = [pair for pair in root.walk() if pair.changed]
    found = [pair for pair in changed if pair.name == name]
    for pair in found or [pair for pair in changed if pair.old_name == name]:
        if pair.old and pair.new:
            return {pair}
        return {*pair.walk(), *(pair.twin.walk() if pair.twin else ())}
    return set()


def exact_selectors(root: Pair) -> dict[str, str]:
    """The selector of each listed symbol that its bare name, or "=" before it, would not mean."""
    changed = changed_pairs(root)
    names = {pair.name for pair in changed}
    owners = {pair.node.scope for pair in changed}
    for pair in changed:
        if pair.node.kind in _DETACHED:
            owners.update(pair.name[: dot.start()] for dot in re.finditer(r"\.", pair.name))
    rivals = [pair for pair in changed if re.search("(^|[. ])=", f"{pair.name} {pair.old_name}")]
    selectors = {}
    for pair in listed(root):
        name = pair.name
        is_taken = bool(rivals) and any(answering(rivals, EXACT + name))
        respelled = name.replace(" > ", " › ")
        members = pair.members if pair.old and pair.new and pair is not root else ()
        if (
            is_taken
            or name.startswith(EXACT)
            or _NUMBERED.match(name)
            or not owners.isdisjoint((name, respelled))
            or (respelled != name and respelled in names)
            or any(member.name in names for member in members)
        ):
            selectors[name] = EXACT + _GAP * is_taken + name
    return selectors
