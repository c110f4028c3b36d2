"""From a run's options to a sandbox: the level, the spec and the command."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cowtask.runner.errors import UsageError
from cowtask.runner.runs import known_secrets
from cowtask.runner.secrets import masks
from cowtask.runner.secrets.environment import withhold
from cowtask.runner.state.state import State
from cowtask.runner.tasks import gitwork
from cowtask.runner.tasks.opened import OpenTask
from cowtask.sandbox.confine import probe
from cowtask.sandbox.network.rules import MODES, Network, parse_host
from cowtask.sandbox.spec import Level, Spec
from cowtask.sandbox.tree import read_small

_CHOICES = {
    "shadow": ("auto", "overlay", "clone"),
    "isolation": ("auto", "bubblewrap", "landlock"),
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
    """auto, bubblewrap or landlock."""
    net: str | None = None
    """public, listed, none or host."""
    allow_hosts: Sequence[str] | None = None
    publish: Sequence[str] | None = None
    """Each `PORT` or `HOSTPORT:PORT`."""
    read: Sequence[str | Path] | None = None
    no_sandbox: bool = False
    """Run unconfined. This one is never remembered."""


def given_options(state: State, options: SandboxOptions) -> dict[str, Any]:
    """The options that were given, checked, and in the form in which they are remembered."""
    given: dict[str, Any] = {}
    for name, choices in _CHOICES.items():
        if (value := getattr(options, name)) is not None:
            if value not in choices:
                raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
            given[name] = value
    if options.allow_hosts is not None:
        try:
            given["allow_hosts"] = [str(parse_host(host)) for host in options.allow_hosts if host]
        except ValueError as error:
            raise UsageError(str(error)) from None
    if options.publish is not None:
        given["publish"] = [_ports(str(text)) for text in options.publish if text]
    if options.read is not None:
        given["read"] = [_readable(state, path) for path in options.read if path]
    if options.no_sandbox and (given.get("shadow") == "overlay" or "isolation" in given):
        raise UsageError("--no-sandbox goes with neither --isolation nor --shadow overlay")
    return given


def remembered_options(state: State, facts: Mapping[str, Any]) -> dict[str, Any]:
    """A task's options, less those whose setting has changed since they were given."""
    then, now = facts.get("settings", {}), settings_in_force(state)
    options = facts.get("options", {}).items()
    return {
        name: value for name, value in options if then.get(name, now.get(name)) == now.get(name)
    }


def settings_in_force(state: State) -> dict[str, str]:
    return {name: getattr(state.settings, name) for name in _CHOICES}


def _ports(text: str) -> list[int]:
    parts = text.split(":")
    if len(parts) > 2 or not all(part.isdecimal() and 0 < int(part) < 65536 for part in parts):
        raise UsageError(f"cannot publish {text!r}", hint="write PORT or HOSTPORT:PORT")
    return [int(parts[0]), int(parts[-1])]


def _readable(state: State, given: str | Path) -> str:
    path = Path(os.path.abspath(state.root / state.subfolder / Path(given).expanduser()))
    if not path.exists():
        raise UsageError(f"--read {given}: there is no such file or folder")
    if path.resolve().is_relative_to(state.home):
        raise UsageError(f"--read {given}: the state folder is hidden from every sandbox")
    return str(path)


def choose_level(state: State, options: Mapping[str, Any]) -> Level:
    settings = state.settings
    shadow = options.get("shadow", settings.shadow)
    return probe.choose(state.home, shadow, options.get("isolation", settings.isolation))


def network(state: State, options: Mapping[str, Any]) -> Network:
    hosts = (*state.settings.allow_hosts, *options.get("allow_hosts", ()))
    return Network(options.get("net", state.settings.net), hosts)


def spec(task: OpenTask, isolation: str, options: Mapping[str, Any]) -> Spec:
    state = task.state
    for folder in (task.home, task.runtime):
        folder.mkdir(mode=0o700, exist_ok=True)
    readable = (gitwork.objects_folder(state), *state.settings.read, *options.get("read", ()))
    return Spec(
        workspace=state.root,
        copy=task.shadow.prepare(masks.USUAL_NAMES),
        isolation=isolation,
        home=task.home,
        runtime=task.runtime,
        hidden=state.home,
        readable=tuple(Path(path) for path in readable if os.path.exists(path)),
        network=network(state, options),
        publish=tuple((outer, inner) for outer, inner in options.get("publish", ())),
        secrets=known_secrets.of(task),
    )


def environment(
    task: OpenTask, given: Mapping[str, str | None], keep: Sequence[str] = ()
) -> tuple[dict[str, str], tuple[str, ...]]:
    """The command's variables, and the names of those that were withheld."""
    state = task.state
    if bad := [name for name in given if not name or "=" in name or "\0" in name]:
        raise UsageError(f"{bad[0]!r} cannot name an environment variable")
    kept = {*given, *state.settings.env, *keep}
    variables, withheld = withhold(os.environ, keep=kept, values=file_secrets(task))
    return variables | {name: v for name, v in given.items() if v is not None}, withheld


def file_secrets(task: OpenTask) -> set[bytes]:
    """The real values behind the task's masks."""
    files = (read_small(task.state.workspace, path) for path in task.frozen.rewritten)
    return {value for data in files if data for value in masks.secret_values(data)}


def start_folder(task: OpenTask) -> str:
    """The user's subfolder. A command that was meant for it must not run in another."""
    folder = task.state.subfolder
    if folder and not ((found := task.shadow.find(folder)) and found.stat.is_folder):
        raise UsageError(
            f"the copy of task {task.name} has no folder {folder}",
            hint="start from a folder that it has; `task sync` brings in those that you made since",
        )
    return folder
