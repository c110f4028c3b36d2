"""Laying a workspace's file over the user's settings. A cloned repository is not trusted."""

from typing import TypeVar

from cowtask.runner.settings.keys import read_settings
from cowtask.runner.settings.model import Settings
from cowtask.runner.settings.table import Table
from cowtask.sandbox.confine import isolation
from cowtask.sandbox.network.rules import MODES

T = TypeVar("T")

_HINT = "a workspace's file can only tighten: move this to ~/.config/cowtask/config.toml"


def tighten(user: Settings, table: Table) -> Settings:
    """For each setting the stricter of the two. What could only ever loosen is an error."""
    wanted = read_settings(table)
    if wanted.relaxed:
        raise table.error("relax", "cannot be set by a workspace", _HINT)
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
        read=_narrowed(table, "read", user.read, wanted.read),
        env=_narrowed(table, "env", user.env, wanted.env),
        freeze_all=user.freeze_all or wanted.freeze_all,
        keep_bytes=max(user.keep_bytes, keep_bytes),
        checks=user.checks + wanted.checks,
        rules=user.rules + wanted.rules,
    )


def _narrowed(table: Table, key: str, users: tuple[T, ...], wanted: tuple[T, ...]) -> tuple[T, ...]:
    """The workspace's list, which may only leave out entries of the user's."""
    for item in wanted:
        if item not in users:
            raise table.error(key, f"cannot add {str(item)!r} in a workspace", _HINT)
    return wanted if key in table.values else users
