"""One module for each command of `task --help`, named for it. `task import` is `import_.py`.

A command parses its options, calls the Python API and prints the result. This file holds what
every command needs: its name, the decorator that declares it, and the way to open a workspace.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from importlib import import_module
from typing import Any

from cowtask import runner
from cowtask.runner.cli import terminal
from cowtask.runner.cli.declaration import Command
from cowtask.runner.cli.terminal import Reporter

# Each command's module loads only when it is called. `--help` explains the main ones, and only
# names the others, so that it fits on a screen.
MAIN = ("run", "status", "commit", "rollback")
OTHERS = {
    "To review": ("diff", "steps", "show", "ui", "path"),
    "To take back": ("undo", "redo", "back", "fork"),
    "To run many": ("list", "attach", "stop", "allow", "note", "rm"),
    "To steer": ("shell", "edit", "sync", "resolve"),
    "To pick the best": ("try", "compare", "take"),
    "To share": ("export", "import", "merge-file"),
    "To look after": ("doctor", "history", "check", "gc", "completion"),
}
NAMES = [*MAIN, *(name for names in OTHERS.values() for name in names)]

_BROKEN_PIPE = 141
_reporters = ExitStack()


def named(name: str) -> Command | None:
    if name not in NAMES:
        return None
    file = f"{name}_" if name in ("import", "try") else name.replace("-", "_")
    found = vars(import_module(f"{__name__}.{file}")).values()
    return next(each for each in found if isinstance(each, Command) and each.name == name)


def command(name: str, *examples: str, **more: Any) -> Callable[[Callable[..., Any]], Command]:
    """A command whose help ends with examples."""

    def declare(function: Callable[..., int | None]) -> Command:
        parameters = vars(function).get("parameters", ())
        return Command(name, _with_output_check(name, function), parameters, examples, **more)

    return declare


def misuse(name: str, message: str) -> runner.UsageError:
    return runner.UsageError(message, hint=f"see `task {name} --help`")


def _with_output_check(name: str, function: Callable[..., int | None]) -> Callable[..., int]:
    """Report output that could not be written.

    A command that has changed something keeps its exit code, since 1 means that nothing changed.
    """

    @wraps(function)
    def run(**arguments: Any) -> int:
        with _reporters:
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
    _reporters.callback(reporter.close)
    return runner.Workspace(observer=reporter)


def open_task(name: str | None) -> "runner.Task":
    return open_workspace().task(name)
