"""`task export`."""

from typing import TYPE_CHECKING, Any

from cowtask.runner.cli import options
from cowtask.runner.cli.commands import command, open_task
from cowtask.runner.cli.declaration import option
from cowtask.runner.cli.terminal import one_line, paint, print_json, safe, say
from cowtask.runner.wording import counted, size

if TYPE_CHECKING:
    from cowtask.runner import Transfer


@command("export", "task export fix --to ../fix.task", "task export --to s3://jobs/fix.task")
@options.task_name
@option(
    "--to",
    "url",
    required=True,
    path={},
    metavar="URL",
    help="The file to write: a path, or any fsspec URL.",
)
@options.writes
def export(name: str | None, url: str, as_json: bool, **arguments: Any) -> None:
    """Write a task's changes, commits, steps and turns as one file."""
    done = open_task(name).export(url, **arguments)
    if as_json:
        print_json(done)
        return
    verb = "would export" if done.dry_run else "exported"
    say(f"{verb} {done.task} to {safe(done.url)} · {counts(done)} · {size(done.size)}")
    say_left_behind(done)


def counts(done: "Transfer") -> str:
    numbers = {"change": len(done.paths), "turn": done.turns, "step": done.steps}
    numbers |= {"commit": done.commits} if done.commits else {}
    return ", ".join(counted(number, noun) for noun, number in numbers.items())


def say_left_behind(done: "Transfer") -> None:
    say(*(paint(f"did not travel: {one_line(line, 300)}", "yellow") for line in done.left_behind))
