"""`task fork`."""

from typing import Any

from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, open_task
from cowtask.runner.cli.declaration import option
from cowtask.runner.cli.terminal import print_json, say


@command("fork", "task fork --as other-way --step 3")
@options.task_name
@option("--as", "new", required=True, metavar="NEW", help="The new task's name.")
@options.at_step
@options.writes
def fork(name: str | None, new: str, as_json: bool, **arguments: Any) -> None:
    """Start a new task from this one, or from any of its steps."""
    task = open_task(name)
    task.fork(new, **arguments)
    step, dry_run = arguments["step"], arguments["dry_run"]
    if as_json:
        print_json({"task": new, "from": task.name, "step": step, "dry_run": dry_run})
    else:
        at = "" if step is None else f" at step {step}"
        say(f"{'would fork' if dry_run else 'forked'} {task.name}{at} as {new}")
