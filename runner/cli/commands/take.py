"""`task take`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.runner.cli import options, references
from cowtask.runner.cli.commands import command, open_workspace
from cowtask.runner.cli.declaration import argument, option
from cowtask.runner.cli.terminal import paint, print_json, safe, say
from cowtask.runner.wording import some

if TYPE_CHECKING:
    from cowtask.runner import Outcome


@command("take", "task take fix-2 --into fix-1 --only cart.py::Cart.total")
@argument("name", metavar="FROM", shell_complete=options.complete_tasks)
@option(
    "--into",
    required=True,
    metavar="TASK",
    shell_complete=options.complete_tasks,
    help="The task to change.",
)
@options.only
@options.writes
def take(
    name: str, into: str, only: tuple[str, ...], dry_run: bool, force: bool, as_json: bool
) -> None:
    """Replace a file or symbol in one task with another's version.

    That is one step, which `task undo` takes back.
    """
    workspace = open_workspace()
    result = workspace.task(into).take(name, only=only, dry_run=dry_run, force=force)
    if as_json:
        print_json(result)
        return
    say(*_lines(result, safe(some(only)), workspace.root))
    if result.step and any(into in tasks for tasks in workspace.tries().values()):
        say(paint(f"next: task compare {into} --check", "dim"))


def _lines(result: "Outcome", what: str, root: Path) -> Iterator[str]:
    source, task = result.subject, result.task
    if not result.paths:
        yield f"{task} already has {what} as {source} does; nothing changed"
        return
    yield f"{'would take' if result.dry_run else 'took'} {what} from {source} into {task}"
    if result.dry_run:
        yield from (f"  {safe(path)}" for path in result.paths)
    else:
        yield paint(
            f"changed the copy; `task undo {task} --step {result.step}` reverses this", "dim"
        )
    yield from (f"note: {safe(note)}" for note in result.notes)
    yield from references.unmet_lines(result.unmet_needs, f"only {source} has")
    if result.unmet_needs:
        more = safe(references.only_options(result.unmet_needs, root))
        yield f"hint: task take {source} --into {task} {more}"
