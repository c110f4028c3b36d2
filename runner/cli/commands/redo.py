"""`task redo`."""

from typing import Any

from cowtask.runner.cli.commands import command
from cowtask.runner.cli.commands.undo import undo_options, undo_or_redo


@command("redo", "task redo", "task redo --checkpoint 2")
@undo_options
def redo(name: str | None, as_json: bool, **arguments: Any) -> None:
    """Bring back what an undo or a rollback took away.

    Without a number, this reverses the latest undo or rollback.
    """
    undo_or_redo("redo", name, as_json, arguments)
