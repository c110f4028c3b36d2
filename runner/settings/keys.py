"""What each key of a settings file means."""

import os
import re
from pathlib import Path

from cowtask.runner.settings.model import KEYS, SHADOWS, Check, Settings
from cowtask.runner.settings.rules import read_relaxations, read_rule
from cowtask.runner.settings.table import Table
from cowtask.sandbox.confine import isolation
from cowtask.sandbox.network.rules import MODES, parse_host

_DEFAULTS = Settings()


def read_settings(table: Table) -> Settings:
    """The settings that one file gives, with defaults for the rest."""
    table.allow_only(KEYS)
    return Settings(
        shadow=table.choice("shadow", SHADOWS, _DEFAULTS.shadow),
        isolation=table.choice("isolation", isolation.CHOICES, _DEFAULTS.isolation),
        net=table.choice("net", MODES, _DEFAULTS.net),
        allow_hosts=table.each("allow_hosts", lambda text: str(parse_host(text))),
        read=table.each("read", _absolute_path),
        env=table.each("env", _variable),
        freeze_all=table.get("freeze_all", bool, _DEFAULTS.freeze_all),
        keep_bytes=_size(table, "keep") if "keep" in table.values else _DEFAULTS.keep_bytes,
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


def _size(table: Table, key: str) -> int:
    text = str(table.values[key]).lower()
    size = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) *(?:([kmgt])(i?))?b", text)
    if not size:
        raise table.error(key, "must be a size with a unit", 'write it like "2 GiB" or "500 MB"')
    number, prefix, binary = size.groups()
    unit: int = (1024 if binary else 1000) ** " kmgt".index(prefix or " ")
    return round(float(number) * unit)


def _check(table: Table) -> Check:
    table.allow_only(Check._fields)
    check = Check(table.get("command", str, ""))
    if not check.command.strip() or "\0" in check.command:
        raise table.error("command", "must be a shell command")
    timeout = table.values.get("timeout", check.timeout)
    if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not 0 < timeout < 1e9:
        raise table.error("timeout", "must be a number of seconds above 0")
    return check._replace(timeout=float(timeout))
