"""`task back`."""

from typing import Any

from cowtask.runner.cli import options, outcome
from cowtask.runner.cli.commands import command, open_task


@command("back", "task back --step 3")
@options.task_name
@options.to_step
@options.writes
def back(name: str | None, as_json: bool, **arguments: Any) -> None:
    """Put the copy back as it was after an earlier step."""
    outcome.report(open_task(name).back(**arguments), as_json)
