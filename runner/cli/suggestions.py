"""What the shell may offer for an argument: task names, selectors and files of a copy."""

import os
from collections.abc import Callable, Iterable
from functools import wraps

import click

from cowtask import runner

Suggest = Callable[[click.Context, click.Parameter, str], list[str]]


def _suggesting(find: Callable[[click.Context, str], Iterable[str]]) -> Suggest:
    @wraps(find)
    def suggest(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
        try:
            if folder := ctx.find_root().params.get("folder"):
                os.chdir(folder)
            return [word for word in find(ctx, typed) if word.startswith(typed)]
        except (runner.TaskError, OSError):
            return []

    return suggest


def _task(ctx: click.Context) -> "runner.Task":
    # While an option lacks its value, click leaves the arguments before it unassigned.
    return runner.Workspace().task(ctx.params.get("name") or next(iter(ctx.args), None))


@_suggesting
def tasks(ctx: click.Context, typed: str) -> Iterable[str]:
    return runner.Workspace().task_names()


@_suggesting
def selectors(ctx: click.Context, typed: str) -> Iterable[str]:
    """Files first; the symbols of one, once it is the only match."""
    from cowtask.runner.cli.status import selectors_of

    status = _task(ctx).status(step=ctx.params.get("step"), turn=ctx.params.get("turn"))
    words = [word for word in selectors_of(status) if word.startswith(typed)]
    files = [word for word in words if "::" not in word]
    return files if len(files) > 1 else words


@_suggesting
def files(ctx: click.Context, typed: str) -> Iterable[str]:
    folder = typed[: typed.rfind("/") + 1]
    for info in _task(ctx).listdir(folder, step=ctx.params.get("step")):
        yield folder + os.path.basename(info.path) + "/" * (info.kind == "folder")
