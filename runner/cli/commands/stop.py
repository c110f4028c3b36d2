"""`task stop`."""

import click

from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, open_task
from cowtask.runner.cli.terminal import one_line, print_json, safe, say


@command("stop", "task stop fix")
@options.task_name
@click.option("--run", type=click.IntRange(1), metavar="N", help="End only this run.")
@options.dry_run
@options.as_json
def stop(name: str | None, run: int | None, dry_run: bool, as_json: bool) -> None:
    """End the commands that run in a task, and keep their changes."""
    stopped = open_task(name).stop(run=run, dry_run=dry_run)
    if as_json:
        print_json(stopped)
        return
    if not stopped.runs:
        say(f"nothing is running in {stopped.task}")
    for each in stopped.runs:
        what = f"run {each.run} of {stopped.task} ({one_line(each.title)})"
        if dry_run:
            say(f"would stop {what}")
        else:
            say(f"stopped {what}; its changes are kept", f"to continue: {safe(each.resume)}")
