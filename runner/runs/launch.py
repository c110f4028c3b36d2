"""From a run's options to a sandbox: the level, the spec and the command."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cowtask.runner.errors import UsageError
from cowtask.runner.git.private import home
from cowtask.runner.secrets.environment import withhold
from cowtask.runner.state.state import State
from cowtask.runner.tasks import names, other_vcs, private_git, secrets
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.worktrees import storage
from cowtask.sandbox.confine import probe
from cowtask.sandbox.network.rules import Network
from cowtask.sandbox.spec import Level, Spec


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
    if isolation == "none":
        from cowtask.runner.git.private.lfs import unlink_from_user

        unlink_from_user(private_git.objects_folder(state))
    readable = (private_git.objects_folder(state), *state.settings.read, *options.get("read", ()))
    return Spec(
        workspace=state.root,
        copy=task.shadow.prepare(secrets.to_hide(task)),
        isolation=isolation,
        home=task.home,
        runtime=task.runtime,
        hidden=state.home,
        readable=tuple(Path(path) for path in readable if os.path.exists(path)),
        network=network(state, options),
        publish=tuple((outer, inner) for outer, inner in options.get("publish", ())),
        secrets=secrets.of(task),
        temporary=storage.folder(task),
        dotfiles=home.dotfiles(state.root) | other_vcs.dotfiles(state.root),
    )


def environment(
    task: OpenTask, given: Mapping[str, str | None], keep: Sequence[str] = ()
) -> tuple[dict[str, str], tuple[str, ...]]:
    """The command's variables, and the names of those that were withheld."""
    state = task.state
    if bad := [name for name in given if not name or "=" in name or "\0" in name]:
        raise UsageError(f"{bad[0]!r} cannot name an environment variable")
    if bad := [name for name, value in given.items() if value and "\0" in value]:
        raise UsageError(f"the value of {bad[0]} holds a zero byte, which no variable can")
    kept = {*given, *state.settings.env, *keep}
    variables, withheld = withhold(os.environ, keep=kept, values=secrets.real_values(task))
    if not any(name.startswith("GIT_CONFIG") for name in kept):
        variables = home.variables(state.root, variables)
    variables = other_vcs.variables(variables, kept)
    variables[names.INSIDE] = task.name
    return variables | {name: v for name, v in given.items() if v is not None}, withheld


def start_folder(task: OpenTask) -> str:
    """The user's subfolder. A command that was meant for it must not run in another."""
    folder = task.state.subfolder
    if folder and not ((found := task.shadow.find(folder)) and found.stat.is_folder):
        raise UsageError(
            f"the copy of task {task.name} has no folder {folder}",
            hint="start from a folder that it has; `task sync` brings in those that you made since",
        )
    return folder
