"""`task attach`."""

import signal

import click

from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, open_task
from cowtask.runner.cli.terminal import paint, safe, tell


@command("attach", "task attach fix", "task attach fix > log.txt")
@options.task_name
@click.option(
    "--run",
    type=click.IntRange(1),
    metavar="N",
    help="Show this run, if there are several. By default the agent's, before a server's.",
)
def attach(name: str | None, run: int | None) -> int:
    """Show a detached run; Ctrl-\\ leaves it running.

    Without a terminal, or after the run has ended, it prints the output, follows it, and exits
    with the command's code.
    """
    left = open_task(name).attach(run=run)
    if left.running:
        how = "another terminal has attached to" if left.replaced else "detached from"
        tell(paint(f"task: {how} {left.task}, which goes on", "dim", err=True))
        return 0
    if left.resume:
        tell(f"task: the run was {'stopped' if left.stopped else 'interrupted'}")
        tell(f"to continue: {safe(left.resume)}")
    return 128 + signal.SIGKILL if left.exit_code is None else left.exit_code
