"""Arguments and options that several commands share, and how a shell completes their values."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import TYPE_CHECKING, Any

from cowtask import runner
from cowtask.runner.cli.declaration import F, argument, option

if TYPE_CHECKING:
    import click

Completer = Callable[["click.Context", "click.Parameter", str], list[str]]


def _completer(find: Callable[["click.Context", str], Iterable[str]]) -> Completer:
    @wraps(find)
    def complete(ctx: "click.Context", _: "click.Parameter", typed: str) -> list[str]:
        try:
            if folder := ctx.find_root().params.get("folder"):
                os.chdir(folder)
            return [word for word in find(ctx, typed) if word.startswith(typed)]
        except (runner.TaskError, OSError):
            return []

    return complete


def _task(ctx: "click.Context") -> "runner.Task":
    # While an option lacks its value, click leaves the arguments before it unassigned.
    return runner.Workspace().task(ctx.params.get("name") or next(iter(ctx.args), None))


@_completer
def complete_tasks(ctx: "click.Context", typed: str) -> Iterable[str]:
    return runner.Workspace().task_names()


@_completer
def complete_selectors(ctx: "click.Context", typed: str) -> Iterable[str]:
    """Offer files. Once only one file matches, offer its symbols too."""
    status = _task(ctx).status(step=ctx.params.get("step"), turn=ctx.params.get("turn"))
    words = [word for word in selectors_of(status, bare=True) if word.startswith(typed)]
    files = [word for word in words if "::" not in word]
    return files if len(files) > 1 else words


@_completer
def complete_files(ctx: "click.Context", typed: str) -> Iterable[str]:
    folder = typed[: typed.rfind("/") + 1]
    for info in _task(ctx).listdir(folder, step=ctx.params.get("step")):
        yield folder + os.path.basename(info.path) + "/" * (info.kind == "folder")


def selectors_of(found: "runner.Status", *, bare: bool = False) -> Iterator[str]:
    """Everything in a status that `--only` can take, with paths from the current folder.

    Each symbol has the selector that means it alone, and with `bare` also its name.
    """
    for change in found.changes:
        path = os.path.relpath(os.path.join(found.workspace, change.path))
        yield path
        for symbol in change.symbols:
            slash, _, exact = symbol.selector.removeprefix(change.path).partition("::")
            for name in dict.fromkeys([symbol.name] * bare + [exact]):
                yield f"{path}{slash}::{name}"


def _number(name: str, text: str, least: int = 1, **more: Any) -> Callable[[F], F]:
    return option(name, between=(least, 2**31), metavar="N", help=text, **more)


def file(text: str) -> Callable[[F], F]:
    return option(
        "--file", "path", required=True, metavar="PATH", help=text, shell_complete=complete_files
    )


task_name = argument("name", metavar="[TASK]", required=False, shell_complete=complete_tasks)
as_json = option("--json", "as_json", is_flag=True, help="Print JSON.")
dry_run = option("--dry-run", is_flag=True, help="Say what would happen; change nothing.")
force = option(
    "--force", is_flag=True, help="Go ahead even if the agent is in the middle of a turn."
)
only = option(
    "--only",
    multiple=True,
    metavar="SEL",
    shell_complete=complete_selectors,
    help="Only this file, folder, glob, PATH::SYMBOL or PATH::#HUNK. May be repeated.",
)
include_ignored = option(
    "--include-ignored", is_flag=True, help="Include the files that git ignores, such as .env."
)


def step(function: F) -> F:
    return _number("--step", "One step, as `task steps` numbers them.")(function)


def turn(function: F) -> F:
    return _number("--turn", "One turn, as `task steps` numbers them.")(function)


def checkpoint(function: F) -> F:
    return _number("--checkpoint", "One commit, as `task history` numbers them.")(function)


def at_step(function: F) -> F:
    return _number(
        "--step", "Use the copy as it was after this step. Step 0 is the base.", least=0
    )(function)


def to_step(function: F) -> F:
    return _number("--step", "The step to go back to. Step 0 is the base.", least=0, required=True)(
        function
    )


def writes(function: F) -> F:
    """The options of every command that writes."""
    return dry_run(force(as_json(function)))
