"""`task attach`."""

import signal

from cowtask.runner import UsageError
from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, open_task
from cowtask.runner.cli.declaration import option
from cowtask.runner.cli.terminal import has_colour, paint, print_json, safe, say, tell


@command("attach", "task attach fix", "task attach fix > log.txt")
@options.task_name
@option(
    "--run",
    between=(1, None),
    metavar="N",
    help="Show this run, if there are several. By default the agent's, before a server's.",
)
@option("--screen", is_flag=True, help="Only print what it shows now, and leave it alone.")
@option("--json", "as_json", is_flag=True, help="With --screen, print JSON.")
def attach(name: str | None, run: int | None, screen: bool, as_json: bool) -> int:
    """Show a detached run; Ctrl-\\ leaves it running.

    Without a terminal, or after the run has ended, it prints the output, follows it, and exits
    with the command's code.
    """
    if as_json and not screen:
        raise UsageError("--json needs --screen, since attach passes on the command's own output")
    if screen:
        shown = open_task(name).screen(run=run)
        if as_json:
            print_json(shown)
        else:
            say(*(shown.styled if has_colour() else shown.lines))
        return 0
    left = open_task(name).attach(run=run)
    if left.running:
        how = "another terminal has attached to" if left.replaced else "detached from"
        tell(paint(f"task: {how} {left.task}, which goes on", "dim", err=True))
        return 0
    if left.resume:
        tell(f"task: the run was {'stopped' if left.stopped else 'interrupted'}")
        tell(f"to continue: {safe(left.resume)}")
    return 128 + signal.SIGKILL if left.exit_code is None else left.exit_code
