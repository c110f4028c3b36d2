"""The values that a task must not find in the settings of its home."""

import os

from cowtask.runner.secrets import guess
from cowtask.runner.secrets.environment import is_telling, withhold
from cowtask.runner.secrets.finding import find_secrets
from cowtask.runner.tasks.opened import OpenTask
from cowtask.sandbox.spec import Secrets
from cowtask.sandbox.tree import read_small

# These are withheld only because git needs its numbered settings together.
_COMPANIONS = ("GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_")


def of(task: OpenTask) -> Secrets:
    """Those behind the task's masks, and those of the variables that look secret."""
    named = set()
    for path in task.frozen.rewritten:
        data = read_small(task.state.workspace, path) or b""
        found = (each for each in find_secrets(path, data) if each.span.kind == "value")
        named |= {(each.span.name, data[each.start : each.end]) for each in found}
    named |= {(name, value.replace(b"\\n", b"\n")) for name, value in named}
    for variable in withhold(os.environ, keep=(), values={value for _, value in named})[1]:
        name, value = os.fsencode(variable), os.fsencode(os.environ[variable])
        if not variable.startswith(_COMPANIONS) and not guess.is_harmless(name, value):
            named.add((name, value))
    # Much is masked only to be safe, such as an author's address, and settings need that.
    anywhere = {
        value
        for name, value in named
        if is_telling(value)
        and (guess.is_secret_name(name) or not guess.is_plain(value))
        and not (value.startswith(b"/") and os.path.lexists(value))
    }
    return Secrets(frozenset(anywhere), frozenset(value for _, value in named) - anywhere)
