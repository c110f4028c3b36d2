"""`task redo`."""

from typing import Any

from cowtask.runner.cli.commands import command
from cowtask.runner.cli.commands.undo import undo_options, undo_or_redo


@command("redo", "task redo", "task redo --checkpoint 2")
@undo_options
def redo(name: str | None, as_json: bool, **arguments: Any) -> None:
    """Reverse the latest undo or rollback, or any undo."""
    undo_or_redo("redo", name, as_json, arguments)
