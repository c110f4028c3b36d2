"""The rules of the user's config and of the workspace's file."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..settings.model import Rule, Target, Verdict
from .effects import NO_LONGER_PARSES, Effect
from .globs import path_matches, symbol_matches, symbol_may_hold

if TYPE_CHECKING:
    from cowtask.semantic import SymbolChange

# Created or removed whole, these are listed without their members.
_CONTAINERS = ("class", "struct", "interface", "trait", "enum", "type", "module", "namespace")


class _Hit(NamedTuple):
    """How many files or symbols of one effect a target matches, or might."""

    target: Target
    number: int
    sure: bool = True


def apply_rule(
    rule: Rule, effects: Sequence[Effect], names: Sequence[Sequence[str]]
) -> Iterator[tuple[int, Verdict, str]]:
    """The index of each effect that trips `rule`, with the verdict and the reason."""
    hits = {}
    for index, effect in enumerate(effects):
        if found := list(_hits(rule, effect, names[index])):
            best = max(found, key=lambda hit: (hit.sure, hit.number))
            hits[index] = best._replace(number=_count(rule, effect, found))
    if sum(hit.number for hit in hits.values()) <= rule.more_than:
        return
    for index, hit in hits.items():
        reason = rule.reason or f"rule: {_describe(rule, hit.target)}"
        if hit.sure:
            yield index, rule.verdict, reason
        else:
            # A doubt about any file at all must leave the user a way to commit.
            verdict = rule.verdict if hit.target.path else "ask"
            yield index, verdict, f"{reason} (cannot be ruled out)"


def _hits(rule: Rule, effect: Effect, names: Sequence[str]) -> Iterator[_Hit]:
    symlink = "symlink" in (effect.kind, effect.old_kind)
    for target in rule.targets:
        inside = [
            target.path is None or path_matches(target.path, name, or_above=symlink)
            for name in names
        ]
        if not any(inside):
            continue
        if target.symbol is None and not rule.kinds:
            if not (rule.more_than and effect.only_folder) and _wants(rule, effect, inside):
                yield _Hit(target, 1)
        elif not effect.only_folder:
            yield from _symbol_hits(rule, target, effect, inside)


def _count(rule: Rule, effect: Effect, hits: list[_Hit]) -> int:
    """Files or symbols, each once, however many of the rule's targets match it."""
    symbols = sum(
        any(_matches(rule, hit.target, symbol) for hit in hits if hit.target.symbol or rule.kinds)
        for symbol in effect.symbols
    )
    return max(symbols, 1)


def _wants(rule: Rule, effect: Effect, inside: Sequence[bool]) -> bool:
    """Whether the file's change is of a kind that the rule names."""
    changes = {effect.change}
    if effect.removes_file:
        changes.add("deleted")
    if effect.old_path and inside[0] != inside[1]:
        # To a rule about one place, a move into it or out of it creates or deletes.
        changes.add("created" if inside[0] else "deleted")
    if effect.old_path and (effect.symbols or not effect.outlined):
        changes.add("modified")
    return not rule.changes or not changes.isdisjoint(rule.changes)


def _symbol_hits(
    rule: Rule, target: Target, effect: Effect, inside: Sequence[bool]
) -> Iterator[_Hit]:
    if any(_matches(rule, target, symbol) for symbol in effect.symbols):
        yield _Hit(target, 1)
    elif _is_unknown(rule, target, effect, inside) or any(
        _may_hold(rule, target, symbol) for symbol in effect.symbols
    ):
        yield _Hit(target, 1, sure=False)


def _is_unknown(rule: Rule, target: Target, effect: Effect, inside: Sequence[bool]) -> bool:
    """Whether symbols that the effect does not list may have changed."""
    if effect.old_path and target.path and _wants(rule, effect, inside):
        return True
    if effect.change in ("created", "deleted"):
        return not (effect.outlined and effect.symbols) and _wants(rule, effect, inside)
    replaced = effect.old_kind not in (None, effect.kind) or effect.kind == "symlink"
    return replaced or not effect.outlined or NO_LONGER_PARSES in effect.marks


def _matches(rule: Rule, target: Target, symbol: "SymbolChange") -> bool:
    if (rule.kinds and symbol.kind not in rule.kinds) or not _changed_so(rule, target, symbol):
        return False
    glob = target.symbol
    return glob is None or any(symbol_matches(glob, name) for name in _names(symbol))


def _may_hold(rule: Rule, target: Target, symbol: "SymbolChange") -> bool:
    if symbol.change == "modified" or target.symbol == "" or not _changed_so(rule, target, symbol):
        return False
    if target.symbol and any(symbol_may_hold(target.symbol, name) for name in _names(symbol)):
        return True
    return symbol.kind in _CONTAINERS and "." not in (target.symbol or "")


def _changed_so(rule: Rule, target: Target, symbol: "SymbolChange") -> bool:
    changes = {symbol.change}
    if target.symbol and symbol.change in ("renamed", "moved"):
        # One name is gone from its place and another has come, perhaps with an edit.
        changes |= {"created", "deleted", "modified"}
    return not rule.changes or not changes.isdisjoint(rule.changes)


def _names(symbol: "SymbolChange") -> tuple[str, ...]:
    return (symbol.name, symbol.old_name) if symbol.old_name else (symbol.name,)


def _describe(rule: Rule, target: Target) -> str:
    count = f"more than {rule.more_than}" if rule.more_than else ""
    place = "::".join(part for part in target if part is not None)
    words = (count, "/".join(rule.changes), "/".join(rule.kinds), place)
    return " ".join(word for word in words if word) or "any change"
