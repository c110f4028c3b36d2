"""`task rollback`."""

from typing import TYPE_CHECKING, Any

from cowtask.runner import TaskError
from cowtask.runner.cli import changes, options, outcome
from cowtask.runner.cli.commands import command, open_task
from cowtask.runner.cli.terminal import can_ask, cancel, confirm, safe, say

if TYPE_CHECKING:
    from cowtask.runner import Outcome, Task


@command("rollback", "task rollback", "task rollback --only notes.md::Later")
@options.task_name
@options.only
@options.writes
def rollback(name: str | None, as_json: bool, **arguments: Any) -> None:
    """Discard the copy's changes."""
    task = open_task(name)
    asks = can_ask() and not (as_json or arguments["dry_run"])
    result = _after_asking(task, arguments) if asks else task.rollback(**arguments)
    outcome.report(result, as_json, arguments["only"])


def _after_asking(task: "Task", arguments: dict[str, Any]) -> "Outcome":
    """It asks only about git work. The answer holds only for what was there when it asked."""
    from cowtask.runner import as_previewed, preview

    arguments = {name: value for name, value in arguments.items() if name != "dry_run"}
    try:
        shown = preview(task.rollback, **arguments)
    except TaskError:
        return task.rollback(**arguments)  # This either gets past the error or reports it.
    work = safe(" and ".join(what for what in shown.result.lost if what != "ignored files"))
    if not work:
        return task.rollback(**arguments)
    if arguments["only"]:
        loss = f"the uncommitted work in a worktree of task {task.name} would be lost for good"
    else:
        loss = f"once task {task.name} has new work, its {work} would be lost for good"
    say(*changes.git_lines(shown.result.git, ()))
    if not confirm(f"{loss}. Roll back?"):
        cancel()
    return as_previewed(shown.digest, task.rollback, **arguments)
