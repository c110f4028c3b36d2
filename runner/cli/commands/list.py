"""`task list`."""

import time

from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, open_workspace
from cowtask.runner.cli.terminal import one_line, paint, print_json, safe, say
from cowtask.runner.wording import duration, position, size


@command("list", "task list")
@options.as_json
def list_tasks(as_json: bool) -> None:
    """List the workspace's tasks, and the disk that they use."""
    overview = open_workspace().overview()
    if as_json:
        print_json(overview)
        return
    rows: list[tuple[str, ...]] = [
        ("TASK", "STATE", "BRANCH", "CHANGES", "TURNS", "AGE", "DISK", "ABOUT")
    ]
    rows += [
        (
            task.task,
            task.activity,
            safe(position(task.branch or "", task.behind)),
            "?" if task.problem else f"{task.changes:,}",
            str(task.turns),
            duration(max(0, round(time.time() - task.created))).replace(".0", ""),
            size(task.disk_bytes),
            safe(task.problem) if task.problem else one_line(task.title or "", 50),
        )
        for task in overview.tasks
    ]
    if not any(task.branch for task in overview.tasks):
        rows = [(*row[:2], *row[3:]) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    say(*([paint(table[0], "dim"), *table[1:]] if overview.tasks else ["no tasks"]))
    if overview.mirror_bytes or overview.store_bytes:
        mirror, store = size(overview.mirror_bytes), size(overview.store_bytes)
        say(paint(f"shared on disk: mirror {mirror}, undo data {store}", "dim"))
