"""`task rollback`."""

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
    if can_ask() and not (as_json or arguments["only"] or arguments["dry_run"]):
        _ask_about_git_work(task)
    outcome.report(task.rollback(**arguments), as_json)


def _ask_about_git_work(task: "Task") -> None:
    try:
        lost = task.rollback(dry_run=True).lost
    except TaskError:
        return  # The rollback itself gets past some of these, and reports the others.
    work = safe(" and ".join(what for what in lost if what != "ignored files"))
    question = f"once task {task.name} goes on, its {work} would be lost for good. Roll back?"
    if work and not click.confirm(question):
        cancel()
