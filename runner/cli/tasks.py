"""`task list`, `rm` and `fork`."""

import time
from typing import Any

import click

from cowtask.runner.cli import options, suggestions
from cowtask.runner.cli.terminal import one_line, paint, print_json, safe, say
from cowtask.runner.wording import duration, size


@options.command("list", "task list")
@options.as_json
def list_tasks(as_json: bool) -> None:
    """List the workspace's tasks, and the disk that they use."""
    overview = options.open_workspace().overview()
    if as_json:
        print_json(overview)
        return
    rows = [("TASK", "STATE", "CHANGES", "TURNS", "AGE", "DISK", "ABOUT")]
    rows += [
        (
            task.task,
            task.activity,
            "?" if task.problem else f"{task.changes:,}",
            str(task.turns),
            duration(max(0, round(time.time() - task.created))).replace(".0", ""),
            size(task.disk_bytes),
            safe(task.problem) if task.problem else one_line(task.title or "", 50),
        )
        for task in overview.tasks
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    say(*([paint(table[0], "dim"), *table[1:]] if overview.tasks else ["no tasks"]))
    if overview.mirror_bytes or overview.store_bytes:
        mirror, store = size(overview.mirror_bytes), size(overview.store_bytes)
        say(paint(f"shared on disk: mirror {mirror}, undo data {store}", "dim"))


@options.command("rm", "task rm fix")
@click.argument("name", metavar="TASK", shell_complete=suggestions.tasks)
@click.option("--force", is_flag=True, help="Also if uncommitted work would be lost.")
@options.dry_run
@options.as_json
def remove(name: str, force: bool, dry_run: bool, as_json: bool) -> None:
    """Remove a task. Its commits can still be undone."""
    options.open_task(name).remove(force=force, dry_run=dry_run)
    if as_json:
        print_json({"task": name, "removed": not dry_run, "dry_run": dry_run})
    else:
        say(f"{'would remove' if dry_run else 'removed'} task {name}")


@options.command("fork", "task fork --as other-way --step 3")
@options.task_name
@click.option("--as", "new", required=True, metavar="NEW", help="The new task's name.")
@options.at_step
@options.writes
def fork(name: str | None, new: str, as_json: bool, **arguments: Any) -> None:
    """Start a new task from this one, or from any of its steps."""
    task = options.open_task(name)
    task.fork(new, **arguments)
    step, dry_run = arguments["step"], arguments["dry_run"]
    if as_json:
        print_json({"task": new, "from": task.name, "step": step, "dry_run": dry_run})
    else:
        at = "" if step is None else f" at step {step}"
        say(f"{'would fork' if dry_run else 'forked'} {task.name}{at} as {new}")
