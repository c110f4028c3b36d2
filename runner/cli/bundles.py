"""`task export` and `task import`."""

from typing import TYPE_CHECKING, Any

import click

from cowtask.runner.cli import options
from cowtask.runner.cli.terminal import one_line, paint, print_json, safe, say
from cowtask.runner.wording import counted, size, some

if TYPE_CHECKING:
    from cowtask.runner import Transfer


@options.command(
    "export", "task export fix --to ../fix.task", "task export --to s3://jobs/fix.task"
)
@options.task_name
@click.option(
    "--to",
    "url",
    required=True,
    type=click.Path(),
    metavar="URL",
    help="A path, or any fsspec URL.",
)
@options.writes
def export(name: str | None, url: str, as_json: bool, **arguments: Any) -> None:
    """Write a task's changes, steps and turns as one file."""
    done = options.open_task(name).export(url, **arguments)
    if as_json:
        print_json(done)
        return
    verb = "would export" if done.dry_run else "exported"
    say(f"{verb} {done.task} to {safe(done.url)} · {_counts(done)} · {size(done.size)}")
    _say_left_behind(done)


@options.command("import", "task import ../fix.task", "task import s3://jobs/fix.task --as from-ci")
@click.argument("url", type=click.Path(), metavar="URL")
@click.option("--as", "name", metavar="NEW", help="The task's name here. By default its own.")
@click.option("--markers", is_flag=True, help="Write conflicts into the copy, to be resolved.")
@click.option(
    "--max-size",
    cls=options.Number,
    type=click.IntRange(1),
    default=1024,
    show_default=True,
    metavar="MIB",
    help="Refuse a bundle that unpacks to more.",
)
@options.dry_run
@options.as_json
def import_task(url: str, max_size: int, as_json: bool, **arguments: Any) -> None:
    """Make a task here of an exported one, to review and commit."""
    done = options.open_workspace().import_task(url, max_bytes=max_size << 20, **arguments)
    if as_json:
        print_json(done)
        return
    say(f"{'would import' if done.dry_run else 'imported'} task {done.task} · {_counts(done)}")
    if done.merged:
        say(f"merged with this workspace's edits: {safe(some(done.merged))}")
    if done.marked:
        say(paint(f"conflict markers to resolve: {safe(some(done.marked))}", "red"))
    _say_left_behind(done)
    if not done.dry_run:
        say(paint(f"next: task status {done.task}, then task commit {done.task}", "dim"))


def _counts(done: "Transfer") -> str:
    counts = {"change": len(done.paths), "turn": done.turns, "step": done.steps}
    return ", ".join(counted(number, noun) for noun, number in counts.items())


def _say_left_behind(done: "Transfer") -> None:
    say(*(paint(f"did not travel: {one_line(line, 300)}", "yellow") for line in done.left_behind))
