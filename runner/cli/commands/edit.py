"""`task edit`."""

from pathlib import Path

from cowtask.runner.cli import editor, options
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
    program, task = editor.chosen(), open_task(name)
    with task.edit(path, force=force) as draft:
        before = _digest(draft)
        editor.edit(program, draft)
        saved = _digest(draft) not in (before, None)
    say(f"edited {safe(path)} in task {task.name}" if saved else f"{safe(path)} is unchanged")


def _digest(file: Path) -> bytes | None:
    import hashlib

    if not file.is_file():
        return None
    with file.open("rb") as contents:
        return hashlib.file_digest(contents, "sha256").digest()
