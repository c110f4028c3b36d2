"""Having a command trust the run's authority, and still all that it trusts outside.

The variables that do the first outrank every tool's own settings, so the authorities that those
settings name have to be found. The proxy trusts only the user's, and never a project's.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from cowtask.runner.git import user_repository
from cowtask.runner.git.private.home import dotfiles
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.confine import certificates, host
from cowtask.sandbox.network import trust
from cowtask.sandbox.network.keys import Keys
from cowtask.sandbox.paths import nearest, within
from cowtask.sandbox.spec import KEPT, Command, Spec
from cowtask.sandbox.tree import read_small

FOLDER = "hooks/trust"
_GITS_SETTING = r"http\.(?:.+\.)?sslcainfo"
_PROJECTS_SETTINGS = (".npmrc", ".cargo/config.toml", ".venv/pip.conf", "venv/pip.conf")


def be_trusted(
    task: OpenTask, spec: Spec, command: Command, *, joined: bool
) -> tuple[Spec, Command]:
    """If TLS is opened for any host of the sandbox, have the command's clients trust the proxy."""
    folder, env = task.folder / FOLDER, command.env
    opens = spec.network.mode != "none" and any(key.patterns(tls=True) for key in spec.keys.held)
    if opens:
        gits = list(_gits(task.state.root))
        users, projects = _users(task, spec, env, gits), _projects(task, env, gits)
        keys = Keys(spec.keys.held, folder, users, trust.java_roots(env), projects)
        spec = spec._replace(keys=keys)
    elif not (joined and (folder / trust.BUNDLE).exists()):
        return spec, command
    env = trust.trusting(env, folder)
    for name in trust.CHANGED:
        if KEPT + name in env:
            env[KEPT + name] = env.get(name, str(folder / trust.BUNDLE))
    return spec, command._replace(env=env)


def _users(task: OpenTask, spec: Spec, env: Mapping[str, str], gits: list[str]) -> str:
    root, home = task.state.root, host.home_of(env)[0]
    files = [str(root / task.state.subfolder / env[n]) for n in trust.VARIABLES if env.get(n)]
    files += certificates.named_certificates(env, home, str(root), host.SYSTEM)
    files += (path for path in gits if not within(os.path.realpath(path), str(root)))
    texts = [data for data, _ in (spec.dotfiles or dotfiles(root)).values()]
    texts += map(os.fsencode, certificates.certificate_settings(env, home, str(root)))
    return trust.roots_in(files, texts)


def _projects(task: OpenTask, env: Mapping[str, str], gits: list[str]) -> str:
    """A project can name only such files as its commands could read anyway."""
    state = task.state
    files, texts = list(gits), []
    files += (
        str(state.root / state.subfolder / env[KEPT + name])
        for name in trust.VARIABLES
        if env.get(KEPT + name)
    )
    for folder in dict.fromkeys(("", state.subfolder)):
        for name in _PROJECTS_SETTINGS:
            texts.append(text := read_small(state.workspace, os.path.join(folder, name)) or b"")
            named = certificates.certificate_files(os.fsdecode(text))
            files += (str(state.root / folder / path) for path in named)
    shown = (str(state.root), *host.SYSTEM)
    return trust.roots_in((each for each in files if nearest(os.path.realpath(each), shown)), texts)


def _gits(root: Path) -> Iterator[str]:
    for line in user_repository.configuration(user_repository.git_dirs(root)).lines:
        if line.value and re.fullmatch(_GITS_SETTING, line.key):
            yield str(root / user_repository.expanded(line.value))
