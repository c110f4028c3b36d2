"""`task path`."""

import os

from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, open_task
from cowtask.runner.cli.declaration import option
from cowtask.runner.cli.terminal import print_json, safe, say, write_bytes


@command("path", 'code "$(task path fix)"', "task path fix --close")
@options.task_name
@option("--close", is_flag=True, help="Take in the last saves, and remove the folder.")
@options.dry_run
@options.as_json
def path(name: str | None, close: bool, dry_run: bool, as_json: bool) -> None:
    """Print a folder that holds the copy, for your editor.

    The folder follows the task, and what you save there becomes a step of yours. Editor settings,
    hooks and installed packages in it are your own versions, never the task's.
    """
    task = open_task(name)
    folder = task.close_path(dry_run=dry_run) if close else task.path(dry_run=dry_run)
    if as_json:
        print_json(folder)
    elif not close:
        write_bytes(os.fsencode(folder) + b"\n")
    elif folder.was_open:
        say(f"{'would close' if dry_run else 'closed'} the folder of task {task.name}")
    else:
        say(f"task {task.name} has no open folder")
    if folder.kept and not as_json:
        say(f"files that are not in the copy are kept in {safe(folder.kept)}")
