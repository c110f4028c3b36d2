"""The real secrets that a task must neither be shown nor take along."""

import os

from cowtask.runner.secrets import files, guess, masks
from cowtask.runner.secrets.environment import is_telling, withhold
from cowtask.runner.tasks.opened import OpenTask
from cowtask.sandbox.spec import Secrets
from cowtask.sandbox.tree import read_small

# These are withheld only because git needs its numbered settings together.
_COMPANIONS = ("GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_")


def masked(task: OpenTask) -> set[bytes]:
    """The real values behind the task's masks."""
    return {value for _, value in _in_files(task)}


def _in_files(task: OpenTask) -> set[tuple[bytes, bytes]]:
    state = task.state
    paths = set(task.frozen.rewritten if task.has_copy else files.find(state, dry_run=True))
    # A sync brings masked files that the frozen layers do not have.
    paths.update(path for path in task.overrides if files.holds_secrets(state, path))
    texts = ((path, read_small(state.workspace, path)) for path in paths)
    return {pair for path, data in texts if data for pair in masks.secrets_in(path, data)}


def of(task: OpenTask) -> Secrets:
    """Those behind the task's masks, and those of the variables that look secret."""
    named = _in_files(task)
    for variable in withhold(os.environ, keep=(), values={value for _, value in named})[1]:
        name, value = os.fsencode(variable), os.fsencode(os.environ[variable])
        if not variable.startswith(_COMPANIONS) and not guess.is_harmless(name, value):
            named |= {(name, each) for each in (value, *guess.passwords_of(name, value))}
    # Much is masked only to be safe, such as an author's address, and settings or code hold that.
    anywhere = {
        value
        for name, value in named
        if is_telling(value)
        and (guess.is_secret_name(name) or not guess.is_plain(value))
        and not (value.startswith(b"/") and os.path.lexists(value))
    }
    return Secrets(frozenset(anywhere), frozenset(value for _, value in named) - anywhere)
