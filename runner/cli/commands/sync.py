"""`task sync`."""

from typing import Any

import click

from cowtask.runner.cli import options, outcome
from cowtask.runner.cli.commands import command, open_task


@command("sync", "task sync", "task sync fix --markers")
@options.task_name
@click.option(
    "--markers", is_flag=True, help="Write conflicts into the copy, to be resolved there."
)
@options.writes
def sync(name: str | None, as_json: bool, **arguments: Any) -> None:
    """Bring the workspace's edits into the copy."""
    outcome.report(open_task(name).sync(**arguments), as_json)
