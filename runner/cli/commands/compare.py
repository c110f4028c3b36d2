"""`task compare`."""

from cowtask.runner import Workspace
from cowtask.runner.cli import comparison, options
from cowtask.runner.cli.attempts import Board
from cowtask.runner.cli.commands import command
from cowtask.runner.cli.declaration import argument, option
from cowtask.runner.cli.terminal import one_line, page, print_json, say
from cowtask.runner.wording import some


@command(
    "compare", "task compare fix", "task compare fix-1 other --check", "task compare fix-2 --output"
)
@argument("names", metavar="[NAME]...", nargs=-1, shell_complete=options.complete_tasks)
@option("--check", is_flag=True, help="Run the checks again first.")
@option("--output", is_flag=True, help="Show what each command and check printed.")
@options.dry_run
@options.as_json
def compare(
    names: tuple[str, ...], check: bool, output: bool, dry_run: bool, as_json: bool
) -> None:
    """Show attempts side by side, and the symbols on which they agree.

    Name a try, or any tasks. By default it is the newest try. In a symbol's row, tasks with the
    same letter wrote the same thing, formatting and comments aside.
    """
    with Board(quiet=as_json) as board:
        found = Workspace(observer=board).compare(
            names, check=check, dry_run=dry_run, on_progress=board.show
        )
    if as_json:
        print_json(found)
    elif dry_run:
        tasks = some(each.task for each in found.attempts)
        say(*(f"would check {tasks} with: {one_line(each)}" for each in found.checks))
    else:
        page(comparison.lines(found, output=output))
