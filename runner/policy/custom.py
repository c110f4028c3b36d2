"""The rules of the user's config and of the workspace's file."""

import os
from collections.abc import Iterator, Sequence

from cowtask.lazy import NamedTuple
from cowtask.runner.policy.effects import Effect
from cowtask.runner.policy.globs import path_matches, symbol_matches, symbol_may_hold
from cowtask.runner.settings.model import VERDICTS, Rule, RuleTarget, Verdict
from cowtask.semantic import SymbolChange
from cowtask.semantic.languages import language_of
from cowtask.semantic.values import NO_LONGER_PARSES

# Created or deleted whole, these are listed without their members.
_TYPES = ("class", "struct", "record", "object", "interface", "trait", "enum", "type")
_CONTAINERS = (*_TYPES, "module", "namespace", "suite")


class _Hit(NamedTuple):
    """What a target matches in one effect, or might: a symbol by its place, or the whole file."""

    verdict: Verdict
    sure: bool
    target: RuleTarget
    symbol: int | None = None


def apply_rule(
    rule: Rule, effects: Sequence[Effect], names: Sequence[Sequence[str]]
) -> Iterator[tuple[int, Verdict, str]]:
    """The index of each effect that trips `rule`, with the verdict and the reason."""
    found = [list(_hits(rule, *pair)) for pair in zip(effects, names, strict=True)]
    if sum(len({hit.symbol for hit in hits}) for hits in found) <= rule.more_than:
        return
    for index, hits in enumerate(found):
        if hits:
            hit = max(hits, key=lambda hit: (VERDICTS.index(hit.verdict), hit.sure))
            reason = rule.reason or f"rule: {_describe(rule, hit.target)}"
            yield index, hit.verdict, reason if hit.sure else f"{reason} (cannot be ruled out)"


def _hits(rule: Rule, effect: Effect, names: Sequence[str]) -> Iterator[_Hit]:
    symlink = "symlink" in (effect.kind, effect.old_kind)
    for target in rule.targets:
        glob = target.path
        inside = [glob is None or path_matches(glob, name, or_above=symlink) for name in names]
        if not any(inside):
            continue
        wanted = _names_change(rule, _file_changes(effect, inside))
        if target.symbol is None and not rule.kinds:
            if wanted and not (rule.more_than and effect.only_folder):
                yield _Hit(rule.verdict, True, target)
        elif not effect.only_folder:
            yield from _symbol_hits(rule, target, effect, wanted)


def _file_changes(effect: Effect, inside: Sequence[bool]) -> set[str]:
    changes: set[str] = {effect.change}
    if effect.removes_file:
        changes.add("deleted")
    if effect.old_path and inside[0] != inside[1]:
        # To a rule about one place, a move into it or out of it creates or deletes.
        changes.add("created" if inside[0] else "deleted")
    if effect.old_path and (effect.symbols or not effect.outlined):
        changes.add("modified")
    return changes


def _symbol_hits(rule: Rule, target: RuleTarget, effect: Effect, wanted: bool) -> Iterator[_Hit]:
    # A rule with no path only asks when in doubt, or it could deny every commit.
    in_doubt: Verdict = rule.verdict if target.path else "ask"
    for place, symbol in enumerate(effect.symbols):
        if not _names_change(rule, _symbol_changes(target, symbol)):
            continue
        if _matches(rule, target, symbol):
            yield _Hit(rule.verdict, True, target, place)
        elif _leads_to(target, symbol):
            yield _Hit(in_doubt, False, target, place)
        elif _may_hold(target, symbol):
            yield _Hit("ask" if symbol.change == "created" else in_doubt, False, target, place)
    if _hides_symbols(target, effect, wanted) and _can_have_symbols(target, effect):
        yield _Hit(in_doubt, False, target)


def _hides_symbols(target: RuleTarget, effect: Effect, wanted: bool) -> bool:
    """Whether symbols that the effect does not list may have changed."""
    if effect.change in ("created", "deleted"):
        return wanted and not (effect.outlined and effect.symbols)
    if effect.old_path and target.path and wanted:
        return True
    replaced = effect.old_kind not in (None, effect.kind) or effect.kind == "symlink"
    return replaced or not effect.outlined or NO_LONGER_PARSES in effect.marks


def _can_have_symbols(target: RuleTarget, effect: Effect) -> bool:
    """An image in a guarded folder has none. A file whose type the rule spells out may."""
    return any(
        language_of(path) or (target.path or "").lower().endswith(os.path.splitext(path.lower())[1])
        for path in effect.paths
    )


def _symbol_changes(target: RuleTarget, symbol: SymbolChange) -> set[str]:
    if target.symbol and (symbol.old_name or symbol.old_path or symbol.new_path):
        # One name is gone from its place and another has come, perhaps with an edit.
        return {symbol.change, "created", "deleted", "modified"}
    return {symbol.change, "modified"} if "edited" in symbol.marks else {symbol.change}


def _names_change(rule: Rule, changes: set[str]) -> bool:
    return not rule.changes or not changes.isdisjoint(rule.changes)


def _matches(rule: Rule, target: RuleTarget, symbol: SymbolChange) -> bool:
    if rule.kinds and symbol.kind not in rule.kinds:
        return False
    glob = target.symbol
    return glob is None or any(symbol_matches(glob, name) for name in _names(symbol))


def _leads_to(target: RuleTarget, symbol: SymbolChange) -> bool:
    """Whether the target names a member of a symbol that came, went or was renamed whole."""
    glob = target.symbol or ""
    return symbol.change != "modified" and any(symbol_may_hold(glob, n) for n in _names(symbol))


def _may_hold(target: RuleTarget, symbol: SymbolChange) -> bool:
    """Whether the target could name a member of such a symbol by its last part."""
    by_last_part = target.symbol is None or (target.symbol != "" and "." not in target.symbol)
    return by_last_part and symbol.change != "modified" and symbol.kind in _CONTAINERS


def _names(symbol: SymbolChange) -> tuple[str, ...]:
    return (symbol.name, symbol.old_name) if symbol.old_name else (symbol.name,)


def _describe(rule: Rule, target: RuleTarget) -> str:
    count = f"more than {rule.more_than}" if rule.more_than else ""
    place = "::".join(part for part in target if part is not None)
    words = (count, "/".join(rule.changes), "/".join(rule.kinds), place)
    return " ".join(word for word in words if word) or "any change"
