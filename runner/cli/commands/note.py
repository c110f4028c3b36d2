"""`task note`."""

import re
import sys
from typing import TYPE_CHECKING

from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, misuse, open_workspace
from cowtask.runner.cli.declaration import argument, option
from cowtask.runner.cli.terminal import print_json, safe, say

if TYPE_CHECKING:
    from cowtask.runner import Task

_MOST_READ = 1 << 20


@command("note", "task note fix 'Round half up'", "task note fix 'Not a float' --at cart.py:12")
@argument("words", metavar="[TASK] TEXT", nargs=-1, shell_complete=options.complete_tasks)
@option(
    "--at",
    metavar="PATH[:LINE]",
    shell_complete=options.complete_files,
    help="The file, and the line in the task's copy, that the note is about.",
)
@option("--list", "listed", is_flag=True, help="List your queued notes, with their numbers.")
@option(
    "--withdraw",
    between=(1, 2**31),
    metavar="N",
    help="Take note N back.",
)
@options.dry_run
@options.as_json
def note(
    words: tuple[str, ...],
    at: str | None,
    listed: bool,
    withdraw: int | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Leave a review note for the agent.

    The agent gets it with its next prompt. One without hooks finds it in the file that
    $COWTASK_NOTES names. A TEXT of - is read from standard input.
    """
    workspace = open_workspace()
    if listed or withdraw:
        if len(words) > 1 or at or (listed and withdraw):
            raise misuse("note", "--list and --withdraw each take only a task's name")
        _queued(workspace.task(*words), withdraw, dry_run, as_json)
        return
    if not words:
        raise misuse("note", "the note is missing")
    if len(words) > 2:
        raise misuse("note", "give the note as one argument, in quotes")
    if len(words) == 1 and words[0] in workspace.task_names():
        raise misuse("note", f"the note for task {words[0]} is missing")
    task = workspace.task(words[0] if len(words) == 2 else None)
    text = words[-1]
    if text == "-":
        text = sys.stdin.buffer.read(_MOST_READ).decode(errors="replace") if sys.stdin else ""
    path, line = at, None
    # A column after the line, as compilers and editors write it, is dropped.
    if at and (place := re.fullmatch(r"(.+?):([0-9]{1,12})(?::[0-9]+)?", at, re.DOTALL)):
        path, line = place[1], int(place[2])
    left = task.note(text, path=path, line=line, dry_run=dry_run)
    if as_json:
        print_json(left)
        return
    about = f" on {safe(left.path)}{f':{left.line}' if left.line else ''}" if left.path else ""
    say(f"{'would queue' if dry_run else 'queued'} a note{about} for the agent of {left.task}")


def _queued(task: "Task", withdraw: int | None, dry_run: bool, as_json: bool) -> None:
    found = {withdraw: task.withdraw_note(withdraw, dry_run=dry_run)} if withdraw else task.notes()
    if as_json:
        notes = [{"number": number, "text": text} for number, text in found.items()]
        print_json({"task": task.name, "notes": notes, "dry_run": dry_run})
        return
    verb = "" if not withdraw else "would withdraw " if dry_run else "withdrew "
    lines = [f"{verb}note {number}: {safe(text)}" for number, text in found.items()]
    say(*lines or [f"no note of yours is queued for {task.name}"])
