"""What each key of a config file means, and how a workspace's file tightens the user's."""

import os
import re
from pathlib import Path
from typing import TypeVar

from cowtask.runner.settings.model import (
    BREAKS,
    BUILT_IN,
    KEYS,
    SHADOWS,
    VERDICTS,
    Check,
    Relaxation,
    Rule,
    RuleTarget,
    Settings,
)
from cowtask.runner.settings.table import Table
from cowtask.sandbox import limits
from cowtask.sandbox.confine import isolation
from cowtask.sandbox.limits import Limits
from cowtask.sandbox.network.keys import by_name
from cowtask.sandbox.network.rules import MODES, parse_host

T = TypeVar("T")

_DEFAULTS = Settings()
_RULE_KEYS = ("verdict", "path", "symbol", "kind", "change", "more_than", "reason")
_FILE_CHANGES = ("created", "modified", "deleted", "moved")
_HINT = "a workspace's file can only tighten: move this to ~/.config/cowtask/config.toml"


def read_settings(table: Table) -> Settings:
    """The settings that one file gives, with defaults for the rest."""
    table.allow_only(KEYS)
    return Settings(
        shadow=table.choice("shadow", SHADOWS, _DEFAULTS.shadow),
        isolation=table.choice("isolation", isolation.CHOICES, _DEFAULTS.isolation),
        net=table.choice("net", MODES, _DEFAULTS.net),
        allow_hosts=table.each("allow_hosts", lambda text: str(parse_host(text))),
        ask_timeout=_seconds(table, "ask_timeout", _DEFAULTS.ask_timeout),
        read=table.each("read", _absolute_path),
        env=table.each("env", _variable),
        secrets=_secrets(table),
        secret_files=table.each("secret_files", _glob_or_exception),
        freeze_all=table.get("freeze_all", bool, _DEFAULTS.freeze_all),
        keep_bytes=_size(table, "keep") if "keep" in table.values else _DEFAULTS.keep_bytes,
        rebase=table.get("rebase", bool, _DEFAULTS.rebase),
        breaks=table.choice("breaks", BREAKS, _DEFAULTS.breaks),
        notify=_notify(table),
        limits=Limits._make(_limit(table, name) for name in Limits._fields),
        checks=tuple(_check(check) for check in table.tables("checks", short="command")),
        rules=tuple(read_rule(rule) for rule in table.tables("rules")),
        relaxed=read_relaxations(table.table("relax")),
    )


def _absolute_path(text: str) -> Path:
    path = Path(os.path.expanduser(text))
    if not path.is_absolute():
        raise ValueError(f"{text!r} must start with / or ~/")
    return path


def _variable(text: str) -> str:
    if not (text.isascii() and text.isidentifier()):
        # Not quoted, since NAME=VALUE is the likely mistake and the value may be secret.
        raise ValueError("it takes only the names of variables, such as NPM_TOKEN")
    return text


def _secrets(table: Table) -> tuple[str, ...]:
    """A list of NAME=HOST[,HOST], or a table of each name's hosts."""
    if isinstance(table.values.get("secrets"), dict):
        named = table.table("secrets")
        texts = tuple(f"{name}={','.join(named.each(name, str))}" for name in named.values)
    else:
        texts = table.each("secrets", str)
    try:
        by_name(texts)
    except ValueError as error:
        raise table.error("secrets", f"is wrong: {error}") from None
    return texts


def _size(table: Table, key: str) -> int:
    text = str(table.values[key]).lower()
    size = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) *(?:([kmgt])(i?))?b", text)
    if not size:
        raise table.error(key, "must be a size with a unit", 'write it like "2 GiB" or "500 MB"')
    number, prefix, binary = size.groups()
    unit: int = (1024 if binary else 1000) ** " kmgt".index(prefix or " ")
    return round(float(number) * unit)


def _limit(table: Table, name: str) -> float | None:
    try:
        return limits.parse(name, table.values.get(name, limits.NONE))
    except ValueError as error:
        raise table.error(name, str(error)) from None


def _notify(table: Table) -> str:
    command = table.get("notify", str, "")
    if "\0" in command:
        raise table.error("notify", "must be a shell command")
    return command.strip()


def _check(table: Table) -> Check:
    table.allow_only(Check._fields)
    check = Check(table.get("command", str, ""))
    if not check.command.strip() or "\0" in check.command:
        raise table.error("command", "must be a shell command")
    return check._replace(timeout=_seconds(table, "timeout", check.timeout))


def _seconds(table: Table, key: str, default: float) -> float:
    seconds = table.values.get(key, default)
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not 0 < seconds < 1e9:
        raise table.error(key, "must be a number of seconds above 0")
    return float(seconds)


def read_rule(table: Table) -> Rule:
    """One of `[[rules]]`. A rule that could never match is an error, not a gap."""
    table.allow_only(_RULE_KEYS)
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


def _targets(table: Table) -> tuple[RuleTarget, ...]:
    targets = table.each("path", _target) or (RuleTarget(None, None),)
    symbols = table.each("symbol", str)
    if not symbols:
        return targets
    if any(target.symbol is not None for target in targets):
        raise table.error("symbol", "is also given after `::` in `path`", "keep one of the two")
    return tuple(RuleTarget(target.path, symbol) for target in targets for symbol in symbols)


def _target(text: str) -> RuleTarget:
    path, separator, symbol = text.partition("::")
    return RuleTarget(_glob(path.strip()), symbol.strip() if separator else None)


def _glob(text: str) -> str:
    if not text.strip("/") or ".." in text.split("/") or text.startswith(("~/", "!")):
        raise ValueError(f"{text!r} must be a path or a glob inside the workspace")
    if "\\" in text or "::" in text or ("{" in text and "," in text):
        raise ValueError(f"{text!r} must use / between folders, and only * ** ? [] as wildcards")
    return text


def _glob_or_exception(text: str) -> str:
    _glob(text.removeprefix("!"))
    return text


def tighten(user: Settings, table: Table) -> Settings:
    """For each setting the stricter of the two, since a cloned repository is not trusted."""
    wanted = read_settings(table)
    if wanted.relaxed:
        raise table.error("relax", "cannot be set by a workspace", _HINT)
    if "secrets" in table.values:
        raise table.error("secrets", "cannot be set by a workspace", _HINT)
    if "notify" in table.values:
        raise table.error("notify", "cannot be set by a workspace", _HINT)
    if any(glob.startswith("!") for glob in wanted.secret_files):
        raise table.error("secret_files", "cannot be given an exception by a workspace", _HINT)
    if wanted.rebase:
        raise table.error("rebase", "cannot be turned on by a workspace", _HINT)
    if table.values.get("net") == "host":
        raise table.error("net", "cannot be set to 'host' by a workspace", _HINT)
    if isolation.named(wanted.isolation).weakness:
        raise table.error(
            "isolation", f"cannot be set to {wanted.isolation!r} by a workspace", _HINT
        )
    # A key that the file leaves out must not impose its default.
    net = wanted.net if "net" in table.values else user.net
    keep_bytes = wanted.keep_bytes if "keep" in table.values else 0
    return user._replace(
        shadow=wanted.shadow if user.shadow == "auto" else user.shadow,
        isolation=user.isolation if wanted.isolation == "auto" else wanted.isolation,
        net=max(user.net, net, key=MODES.index),
        allow_hosts=_narrowed(table, "allow_hosts", user.allow_hosts, wanted.allow_hosts),
        ask_timeout=min(user.ask_timeout, _seconds(table, "ask_timeout", user.ask_timeout)),
        read=_narrowed(table, "read", user.read, wanted.read),
        env=_narrowed(table, "env", user.env, wanted.env),
        secret_files=wanted.secret_files + user.secret_files,
        freeze_all=user.freeze_all or wanted.freeze_all,
        rebase=user.rebase and "rebase" not in table.values,
        breaks=max(user.breaks, wanted.breaks, key=BREAKS.index),
        keep_bytes=max(user.keep_bytes, keep_bytes),
        limits=user.limits.tightened(wanted.limits),
        checks=user.checks + wanted.checks,
        rules=user.rules + wanted.rules,
    )


def _narrowed(table: Table, key: str, users: tuple[T, ...], wanted: tuple[T, ...]) -> tuple[T, ...]:
    """The workspace's list, which may only leave out entries of the user's."""
    for item in wanted:
        if item not in users:
            raise table.error(key, f"cannot add {str(item)!r} in a workspace", _HINT)
    return wanted if key in table.values else users
