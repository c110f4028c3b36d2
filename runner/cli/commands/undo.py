"""`task undo`."""

import os
from typing import Any

from cowtask.runner import UsageError
from cowtask.runner.cli import options, outcome
from cowtask.runner.cli.commands import command, open_workspace
from cowtask.runner.cli.declaration import F


def undo_options(function: F) -> F:
    for option in (options.writes, options.only, options.turn, options.step, options.checkpoint):
        function = option(function)
    return options.task_name(function)


@command("undo", "task undo", "task undo --step 3 --only cart.py")
@undo_options
def undo(name: str | None, as_json: bool, **arguments: Any) -> None:
    """Take back the newest commit, or any commit, step or turn."""
    undo_or_redo("undo", name, as_json, arguments)


def undo_or_redo(action: str, name: str | None, as_json: bool, arguments: dict[str, Any]) -> None:
    workspace = open_workspace()
    in_copy = arguments["step"] or arguments["turn"]
    named = name or os.environ.get("COWTASK_TASK")
    # Checkpoints belong to the workspace, and outlive their tasks.
    if in_copy or (not arguments["checkpoint"] and (named or workspace.task_names())):
        task = workspace.task(name)
        result = (task.undo if action == "undo" else task.redo)(**arguments)
    else:
        for each in workspace.checkpoints() if name else ():
            if each.checkpoint == arguments["checkpoint"] and each.task != name:
                raise UsageError(
                    f"checkpoint {each.checkpoint} belongs to task {each.task}, not {name}"
                )
        del arguments["step"], arguments["turn"]
        result = (workspace.undo if action == "undo" else workspace.redo)(**arguments)
    outcome.report(result, as_json, arguments["only"])
