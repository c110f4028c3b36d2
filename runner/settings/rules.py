"""Reading `[[rules]]` and `[relax]`. A rule that could never match is an error, not a gap."""

from cowtask.runner.settings.model import BUILT_IN, VERDICTS, Relaxation, Rule, Target
from cowtask.runner.settings.table import Table

_KEYS = ("verdict", "path", "symbol", "kind", "change", "more_than", "reason")
_FILE_CHANGES = ("created", "modified", "deleted", "moved")


def read_rule(table: Table) -> Rule:
    """One of `[[rules]]`."""
    table.allow_only(_KEYS)
    if table.values.get("verdict") == "pass":
        hint = "the strictest verdict wins; [relax] in your own config loosens a built-in rule"
        raise table.error("verdict", "cannot be 'pass'", hint)
    for key, value in table.values.items():
        if value == []:
            raise table.error(key, "is an empty list", "leave the key out to match everything")
    targets = _targets(table)
    kinds = table.each("kind", str)
    if kinds:
        from cowtask.semantic import KINDS

        kinds = tuple(table.among("kind", kind, KINDS) for kind in kinds)
    on_symbols = kinds or any(target.symbol is not None for target in targets)
    known = (*_FILE_CHANGES, "renamed") if on_symbols else _FILE_CHANGES
    more_than = table.get("more_than", int, 0)
    if more_than < 0:
        raise table.error("more_than", "cannot be negative")
    return Rule(
        verdict=table.choice("verdict", VERDICTS[1:]),
        targets=targets,
        changes=tuple(table.among("change", word, known) for word in table.each("change", str)),
        kinds=kinds,
        more_than=more_than,
        reason=table.get("reason", str, "") or None,
    )


def read_relaxations(table: Table) -> tuple[Relaxation, ...]:
    """`[relax]`: for a built-in rule's name a verdict, or a table of `verdict` and `path`."""
    table.allow_only(BUILT_IN, "a built-in rule")
    found = []
    for name, value in table.values.items():
        if isinstance(value, str):
            found.append(Relaxation(name, table.choice(name, VERDICTS[:2])))
            continue
        for entry in table.tables(name):
            entry.allow_only(("verdict", "path"))
            paths = entry.each("path", _glob)
            if not paths:
                raise entry.error("path", "is missing", f'{name} = "pass" relaxes it everywhere')
            found.append(Relaxation(name, entry.choice("verdict", VERDICTS[:2]), paths))
    return tuple(found)


def _targets(table: Table) -> tuple[Target, ...]:
    targets = table.each("path", _target) or (Target(None, None),)
    symbols = table.each("symbol", str)
    if not symbols:
        return targets
    if any(target.symbol is not None for target in targets):
        raise table.error("symbol", "is also given after `::` in `path`", "keep one of the two")
    return tuple(Target(target.path, symbol) for target in targets for symbol in symbols)


def _target(text: str) -> Target:
    path, separator, symbol = text.partition("::")
    return Target(_glob(path.strip()), symbol.strip() if separator else None)


def _glob(text: str) -> str:
    if not text.strip("/") or ".." in text.split("/") or text.startswith(("~/", "!")):
        raise ValueError(f"{text!r} must be a path or a glob inside the workspace")
    if "\\" in text or "::" in text or ("{" in text and "," in text):
        raise ValueError(f"{text!r} must use / between folders, and only * ** ? [] as wildcards")
    return text
