"""Whether a call fits a function's parameters."""

from .facts import EITHER, KEYWORD, KEYWORDS, POSITION, REST, Call, Definition
from .libraries import LITERAL_OF


def fits(call: Call, function: Definition, through_instance: bool) -> bool:
    """True also where the text does not tell."""
    if (parameters := function.parameters) is None:
        return True
    positions = call.positions - (function.receiver and not through_instance)
    if positions < 0:
        return call.spread or bool(call.keywords)
    ways = {each.passed for each in parameters}
    ordered = [each for each in parameters if each.passed in (POSITION, EITHER)]
    if positions > len(ordered) and REST not in ways:
        return False
    literals = call.literals[call.positions - positions :]
    for literal, parameter in zip(literals, ordered, strict=False):
        if literal not in (" ", LITERAL_OF.get(parameter.type.lstrip(":"), literal)):
            return False
    left = ordered[positions:] + [each for each in parameters if each.passed == KEYWORD]
    named = {each.name for each in left if each.passed != POSITION}
    if KEYWORDS not in ways and not named.issuperset(call.keywords):
        return False
    given = named.intersection(call.keywords)
    return call.spread or all(each.optional or each.name in given for each in left)


def is_shuffled(call: Call, old: Definition, new: Definition, through_instance: bool) -> bool:
    """Whether an argument that is passed by position now goes to one of the other parameters."""
    positions = max(call.positions - (old.receiver and not through_instance), 0)
    before, after = (
        [each.name for each in function.parameters or () if each.passed in (POSITION, EITHER)]
        for function in (old, new)
    )
    return any(
        name and name != "_" and name in after and after.index(name) != index
        for index, name in enumerate(before[:positions])
    )


def is_extended(old: Definition, new: Definition) -> bool:
    """Whether a function only gained parameters at its end, so that old calls mean the same."""
    before, after = old.parameters or (), new.parameters or ()
    return old.header == new.header and [(each.name, each.type) for each in before] == [
        (each.name, each.type) for each in after[: len(before)]
    ]
