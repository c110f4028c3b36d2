"""`task stop`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, open_workspace
from cowtask.runner.cli.declaration import option
from cowtask.runner.cli.terminal import one_line, print_json, safe, say

if TYPE_CHECKING:
    from cowtask.runner import Stopped


@command("stop", "task stop fix")
@options.task_name
@option("--run", between=(1, None), metavar="N", help="End only this run.")
@options.dry_run
@options.as_json
def stop(name: str | None, run: int | None, dry_run: bool, as_json: bool) -> None:
    """End the commands that run in a task, and keep their changes.

    The name of a try stands for all its attempts, also those that have yet to start.
    """
    workspace = open_workspace()
    if name and run is None and name in workspace.tries() and name not in workspace.task_names():
        attempts = workspace.stop_tasks([name], dry_run=dry_run)
        if as_json:
            print_json({"name": name, "attempts": attempts, "dry_run": dry_run})
            return
        lines = [line for each in attempts for line in _lines(each, resume=False)]
    else:
        stopped = workspace.task(name).stop(run=run, dry_run=dry_run)
        if as_json:
            print_json(stopped)
            return
        name, lines = stopped.task, list(_lines(stopped, resume=True))
    say(*lines or [f"nothing is running in {name}"])


def _lines(stopped: "Stopped", *, resume: bool) -> Iterator[str]:
    verb = "would stop" if stopped.dry_run else "stopped"
    if stopped.attempt and not stopped.runs:
        checking = stopped.attempt == "checking"
        yield (
            f"{verb} the checks of {stopped.task}"
            if checking
            else f"{verb} {stopped.task} before its start"
        )
    for each in stopped.runs:
        what = f"{verb} run {each.run} of {stopped.task} ({one_line(each.title)})"
        yield what if stopped.dry_run else f"{what}; its changes are kept"
        if resume and not stopped.dry_run:
            yield f"to continue: {safe(each.resume)}"
