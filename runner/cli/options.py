"""Arguments and options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import click

from cowtask import runner
from cowtask.runner.cli import suggestions, terminal
from cowtask.runner.cli.terminal import Reporter

F = TypeVar("F", bound=Callable[..., Any])

_BROKEN_PIPE = 141


def command(name: str, *examples: str, **settings: Any) -> Callable[[F], click.Command]:
    """A command whose help ends with examples."""
    epilog = "\b\nExample:\n" + "\n".join(f"  {line}" for line in examples)
    make = click.command(name, epilog=epilog, **settings)
    return lambda function: make(_minding_output(name, function))


def _minding_output(name: str, function: Callable[..., int | None]) -> Callable[..., int]:
    """Exit code 1 says that nothing changed, so a lost report of a write must not cause it."""

    @wraps(function)
    def run(**arguments: Any) -> int:
        code = function(**arguments) or 0
        if not terminal.unwritten:
            return code
        if isinstance(error := terminal.unwritten[0], BrokenPipeError):
            return _BROKEN_PIPE
        wrote = name == "edit" or arguments.get("dry_run") is False
        done = "the command was carried out, but " * wrote
        terminal.tell(f"task: {done}the output could not be written: {error.strerror}")
        return code if wrote else code or runner.TaskError.exit_code

    return run


def open_workspace() -> "runner.Workspace":
    reporter = Reporter()
    click.get_current_context().call_on_close(reporter.close)
    return runner.Workspace(observer=reporter)


def open_task(name: str | None) -> "runner.Task":
    return open_workspace().task(name)


class Number(click.Option):
    """One whose range goes without saying in the help."""

    def get_help_extra(self, ctx: click.Context) -> click.types.OptionHelpExtra:
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)
        return extra


def _number(name: str, text: str, least: int = 1, **more: Any) -> Callable[[F], F]:
    numbers = click.IntRange(least, 2**31)
    return click.option(name, cls=Number, type=numbers, metavar="N", help=text, **more)


def file(text: str) -> Callable[[F], F]:
    return click.option(
        "--file", "path", required=True, metavar="PATH", help=text, shell_complete=suggestions.files
    )


task_name = click.argument(
    "name", metavar="[TASK]", required=False, shell_complete=suggestions.tasks
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
dry_run = click.option("--dry-run", is_flag=True, help="Say what would happen; change nothing.")
force = click.option("--force", is_flag=True, help="Go ahead during an open turn.")
only = click.option(
    "--only",
    multiple=True,
    metavar="SEL",
    shell_complete=suggestions.selectors,
    help="A file, folder or glob, PATH::SYMBOL or PATH::#HUNK. May be repeated.",
)
include_ignored = click.option(
    "--include-ignored", is_flag=True, help="Take ignored files too, such as .env."
)


def step(function: F) -> F:
    return _number("--step", "One step, as `task steps` numbers them.")(function)


def turn(function: F) -> F:
    return _number("--turn", "One turn, as `task steps` numbers them.")(function)


def checkpoint(function: F) -> F:
    return _number("--checkpoint", "One commit, as `task history` numbers them.")(function)


def at_step(function: F) -> F:
    return _number("--step", "As that step left it. Step 0 is the base.", least=0)(function)


def to_step(function: F) -> F:
    return _number("--step", "Step 0 is the base.", least=0, required=True)(function)


def writes(function: F) -> F:
    """The options of every command that writes."""
    return dry_run(force(as_json(function)))
