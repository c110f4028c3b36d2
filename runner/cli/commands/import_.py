"""`task import`."""

from typing import Any

from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, open_workspace
from cowtask.runner.cli.commands.export import counts, say_left_behind
from cowtask.runner.cli.declaration import argument, option
from cowtask.runner.cli.terminal import paint, print_json, safe, say
from cowtask.runner.wording import some


@command("import", "task import ../fix.task", "task import s3://jobs/fix.task --as from-ci")
@argument("url", path={}, metavar="URL")
@option(
    "--as", "name", metavar="NEW", help="A new name for the task. By default it keeps its name."
)
@option("--markers", is_flag=True, help="Write conflicts into the copy, to be resolved.")
@option(
    "--max-size",
    between=(1, None),
    default=1024,
    show_default=True,
    metavar="MIB",
    help="Refuse a bundle that unpacks to more than this.",
)
@options.dry_run
@options.as_json
def import_task(url: str, max_size: int, as_json: bool, **arguments: Any) -> None:
    """Make a task from an exported file, to review and commit here."""
    done = open_workspace().import_task(url, max_bytes=max_size << 20, **arguments)
    if as_json:
        print_json(done)
        return
    say(f"{'would import' if done.dry_run else 'imported'} task {done.task} · {counts(done)}")
    if done.merged:
        say(f"merged with this workspace's edits: {safe(some(done.merged))}")
    if done.marked:
        say(paint(f"conflict markers to resolve: {safe(some(done.marked))}", "red"))
    say_left_behind(done)
    if not done.dry_run:
        say(paint(f"next: task status {done.task}, then task commit {done.task}", "dim"))
