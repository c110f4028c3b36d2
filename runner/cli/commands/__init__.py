"""One module for each command of `task --help`, named for it. `task import` is `import_.py`.

A command parses its options, calls the Python API and prints the result. This file holds what
every command needs: the decorator that declares it, and the way to open a workspace or a task.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from cowtask import runner
from cowtask.runner.cli import terminal
from cowtask.runner.cli.options import F
from cowtask.runner.cli.terminal import (
    Reporter,
)

_BROKEN_PIPE = 141


def command(name: str, *examples: str, **settings: Any) -> Callable[[F], click.Command]:
    """A command whose help ends with examples."""
    epilog = "\b\nExample:\n" + "\n".join(f"  {line}" for line in examples)
    make = click.command(name, epilog=epilog, **settings)
    return lambda function: make(_with_output_check(name, function))


def _with_output_check(name: str, function: Callable[..., int | None]) -> Callable[..., int]:
    """Report output that could not be written.

    A command that has changed something keeps its exit code, since 1 means that nothing changed.
    """

    @wraps(function)
    def run(**arguments: Any) -> int:
        code = function(**arguments) or 0
        if not terminal.output_errors:
            return code
        if isinstance(error := terminal.output_errors[0], BrokenPipeError):
            return _BROKEN_PIPE
        wrote = name == "edit" or arguments.get("dry_run") is False
        done = "the command was carried out, but " if wrote else ""
        terminal.tell(f"task: {done}the output could not be written: {error.strerror}")
        return code if wrote else code or runner.TaskError.exit_code

    return run


def open_workspace() -> "runner.Workspace":
    reporter = Reporter()
    click.get_current_context().call_on_close(reporter.close)
    return runner.Workspace(observer=reporter)


def open_task(name: str | None) -> "runner.Task":
    return open_workspace().task(name)
