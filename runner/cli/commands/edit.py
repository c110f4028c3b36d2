"""`task edit`."""

import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

from cowtask.runner import TaskError
from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, open_task
from cowtask.runner.cli.terminal import safe, say


@command("edit", "task edit --file cart.py", "EDITOR=nano task edit fix --file notes.md")
@options.task_name
@options.file("The file to edit. It may be new.")
@options.force
def edit(name: str | None, path: str, force: bool) -> None:
    """Edit a file of the copy in $VISUAL or $EDITOR.

    The editor opens a draft outside the copy. When it exits, your edits are merged with any that
    the task made meanwhile.
    """
    editor, task = _editor(), open_task(name)
    with task.edit(path, force=force) as draft:
        before = _digest(draft)
        # As in git: the variable is a shell command, and Ctrl-C is the editor's to handle.
        previous = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            code = subprocess.call(["/bin/sh", "-c", f'{editor} "$1"', "sh", draft])
        finally:
            signal.signal(signal.SIGINT, previous)
        if code:
            raise TaskError(f"the editor `{editor}` exited with {code}, so nothing was changed")
        saved = _digest(draft) not in (before, None)
    say(f"edited {safe(path)} in task {task.name}" if saved else f"{safe(path)} is unchanged")


def _editor() -> str:
    if chosen := os.environ.get("VISUAL") or os.environ.get("EDITOR"):
        return chosen
    for program in filter(None, map(shutil.which, ("editor", "nano", "vi"))):
        return shlex.quote(program)
    raise TaskError("no editor was found", hint="set $VISUAL or $EDITOR")


def _digest(file: Path) -> bytes | None:
    import hashlib

    if not file.is_file():
        return None
    with file.open("rb") as contents:
        return hashlib.file_digest(contents, "sha256").digest()
