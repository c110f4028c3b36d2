"""`task history`."""

import os
import time

from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, open_workspace
from cowtask.runner.cli.commands.check import REPAIR_HINT
from cowtask.runner.cli.terminal import jsonable, paint, print_json, safe, say, tell
from cowtask.runner.wording import some


@command("history", "task history", "task history --json")
@options.task_name
@options.as_json
def history(name: str | None, as_json: bool) -> int:
    """List every commit, undo and redo, and verify their signatures."""
    workspace = open_workspace()
    found = workspace.history()
    entries = [entry for entry in found.entries if name in (None, entry.task)]
    if name and not entries and found.verified:
        workspace.task(name)
    if as_json:
        # Only the whole history can be verified, so all is printed. `selected` is the task's part.
        print_json(jsonable(found) | {"selected": [entry.number for entry in entries]})
        return 0 if found.verified else 1
    for entry in entries:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(min(max(entry.time, 0), 2**33)))
        what = f"{entry.action:<6}" + (
            f" checkpoint {entry.checkpoint}" if entry.checkpoint else ""
        )
        # A folder is left out if a path in it is listed, as in status.
        folders = {os.path.dirname(path) for path in entry.paths}
        paths = some((path for path in entry.paths if path not in folders), 3) or "no files"
        about = f"task {entry.task} · {paths}" if entry.task else "a repair started a new history"
        line = f"{entry.number:>3}  {when}  {what} · {about}"
        say(safe(line + (f" · approved: {some(entry.approved, 3)}" if entry.approved else "")))
    if not found.verified:
        what = (
            "history" if found.key_lost else f"history entry {found.first_bad} fails verification"
        )
        tell(f"task: {what}: {safe(found.problem or '')}")
        if found.key_lost:
            tell(f"hint: restore the key from a backup, or {REPAIR_HINT}")
        return 1
    if name and found.entries and not entries:
        say(f"task {name} has committed nothing")
    total = len(found.entries)
    verified = f"verified {total:,} {'entry' if total == 1 else 'entries'}"
    say(paint(verified, "green") if total else "no history yet")
    return 0
