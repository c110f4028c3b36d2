"""`task shell`."""

import os
from typing import Any

from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command
from cowtask.runner.cli.commands.run import run_in_copy, run_options


@command("shell", "task shell fix", "task shell fix --agent claude")
@options.task_name
@run_options
def shell(name: str | None, **given: Any) -> int:
    """Open your shell in the task's copy. If a sandbox is running, the shell joins it."""
    return run_in_copy(name, [os.environ.get("SHELL") or "/bin/sh"], **given)
