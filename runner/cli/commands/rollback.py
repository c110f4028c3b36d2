"""`task rollback`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from cowtask.runner import TaskError
from cowtask.runner.cli import options, outcome
from cowtask.runner.cli.commands import command, open_task
from cowtask.runner.cli.terminal import can_ask, cancel, safe

if TYPE_CHECKING:
    from cowtask.runner import Task


@command("rollback", "task rollback", "task rollback --only notes.md::Later")
@options.task_name
@options.only
@options.writes
def rollback(name: str | None, as_json: bool, **arguments: Any) -> None:
    """Discard the copy's changes."""
    task = open_task(name)
    only = arguments["only"]
    if can_ask() and not (as_json or arguments["dry_run"]):
        _ask_about_git_work(task, only)
    outcome.report(task.rollback(**arguments), as_json, only)


def _ask_about_git_work(task: "Task", only: Sequence[str]) -> None:
    try:
        lost = task.rollback(only=only, dry_run=True).lost
    except TaskError:
        return  # The real rollback either gets past this error or reports it.
    work = safe(" and ".join(what for what in lost if what != "ignored files"))
    if only:
        loss = f"the uncommitted work in a worktree of task {task.name} would be lost for good"
    else:
        loss = f"once task {task.name} has new work, its {work} would be lost for good"
    if work and not click.confirm(f"{loss}. Roll back?"):
        cancel()
