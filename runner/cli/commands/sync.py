"""`task sync`."""

from typing import Any

from cowtask.runner.cli import options, outcome
from cowtask.runner.cli.commands import command, open_workspace
from cowtask.runner.cli.declaration import option


@command("sync", "task sync", "task sync fix --markers")
@options.task_name
@option("--markers", is_flag=True, help="Write conflicts into the copy, to be resolved there.")
@options.writes
def sync(name: str | None, as_json: bool, **arguments: Any) -> None:
    """Bring your edits and commits into the copy."""
    workspace = open_workspace()
    outcome.report(workspace.task(name).sync(**arguments), as_json, root=workspace.root)
