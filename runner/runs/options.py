"""A run's sandbox options: checking those that are given, and remembering them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from cowtask.lazy import dataclass
from cowtask.runner.errors import UsageError
from cowtask.runner.runs import keys
from cowtask.runner.settings.model import SHADOWS
from cowtask.runner.state import task_rows
from cowtask.runner.state.state import State
from cowtask.runner.state.task_rows import Options, TaskRow
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.confine import isolation
from cowtask.sandbox.network.rules import MODES, parse_host
from cowtask.sandbox.spec import ANY_PORT, USUAL_PORT

_CHOICES = {
    "shadow": SHADOWS,
    "isolation": isolation.CHOICES,
    "net": MODES,
}


@dataclass(frozen=True, kw_only=True)
class SandboxOptions:
    """How a task is confined. It remembers each of these until it is given anew.

    None stands for what the task remembers, or else for what the settings say.
    """

    shadow: str | None = None
    """auto, overlay or clone."""
    isolation: str | None = None
    """auto, bubblewrap, landlock or seatbelt."""
    net: str | None = None
    """public, ask, listed, none or host."""
    allow_hosts: Sequence[str] | None = None
    publish: Sequence[str] | None = None
    """Each `HOSTPORT:PORT`, or `PORT`, which gets another host port if its own is taken."""
    read: Sequence[str | Path] | None = None
    no_sandbox: bool = False
    """Run unconfined. This one is never remembered."""
    secrets: Sequence[str] | None = None
    """Each `NAME=HOST[,HOST]`: a key that the command can send to those hosts, but not read."""


def given(state: State, options: SandboxOptions) -> Options:
    """The options that were given, checked, and in the form in which they are remembered."""
    checked: dict[str, Any] = {}
    for name, choices in _CHOICES.items():
        if (value := getattr(options, name)) is not None:
            if value not in choices:
                raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
            checked[name] = value
    if options.allow_hosts is not None:
        try:
            checked["allow_hosts"] = [str(parse_host(host)) for host in options.allow_hosts if host]
        except ValueError as error:
            raise UsageError(str(error)) from None
    if options.publish is not None:
        checked["publish"] = [_ports(str(text)) for text in options.publish if text]
    if options.read is not None:
        checked["read"] = [_readable(state, path) for path in options.read if path]
    if options.secrets is not None:
        checked["secrets"] = keys.checked(options.secrets)
    if options.no_sandbox and (checked.get("shadow") == "overlay" or "isolation" in checked):
        raise UsageError("--no-sandbox cannot be combined with --isolation or --shadow overlay")
    return cast(Options, checked)


def remembered(state: State, row: TaskRow) -> Options:
    """A task's options, less those whose setting has changed since they were given."""
    changed = {
        name for name, value in _in_force(state).items() if row.settings.get(name, value) != value
    }
    return cast(Options, {name: v for name, v in row.options.items() if name not in changed})


def remember(task: OpenTask, options: Options) -> None:
    task_rows.update(task.state.ledger, task.id, options=options, settings=_in_force(task.state))


def with_more_ports(options: Options, more: list[list[int]]) -> Options:
    known = options.get("publish", [])
    new = [pair for pair in more if pair not in known]
    return options | {"publish": [*known, *new]}


def without_fixed_ports(options: Options) -> Options:
    """For a fork, which must never take a host port that was named for its source."""
    if not (pairs := options.get("publish")):
        return options
    fixed = {outer for outer, _ in pairs}
    inside = dict.fromkeys(inner for _, inner in pairs)
    return options | {"publish": [[ANY_PORT if p in fixed else USUAL_PORT, p] for p in inside]}


def _in_force(state: State) -> dict[str, str]:
    return {name: getattr(state.settings, name) for name in _CHOICES}


def _ports(text: str) -> list[int]:
    parts = text.split(":")
    if len(parts) > 2 or not all(part.isdecimal() and 0 < int(part) < 65536 for part in parts):
        raise UsageError(f"cannot publish {text!r}", hint="write PORT or HOSTPORT:PORT")
    return [int(parts[0]) if len(parts) == 2 else USUAL_PORT, int(parts[-1])]


def _readable(state: State, given: str | Path) -> str:
    path = Path(os.path.abspath(state.root / state.subfolder / Path(given).expanduser()))
    if not path.exists():
        raise UsageError(f"--read {given}: there is no such file or folder")
    if path.resolve().is_relative_to(state.home):
        raise UsageError(f"--read {given}: the state folder is hidden from every sandbox")
    return str(path)
