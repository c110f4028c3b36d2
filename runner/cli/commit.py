"""`task commit`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from cowtask.runner.cli import changes, options
from cowtask.runner.cli.terminal import can_ask, cancel, paint, print_json, safe, say
from cowtask.runner.wording import counted, some

if TYPE_CHECKING:
    from cowtask.runner import CommitResult, GitLine, Task

HELD = 3


@options.command("commit", "task commit --approve", "task commit --only cart.py::Cart.total")
@options.task_name
@click.option("--approve", is_flag=True, help="Also apply what policy asks about.")
@click.option("--reviewed", metavar="DIGEST", help="Refuse unless status still has this digest.")
@options.only
@options.include_ignored
@click.option("--git/--no-git", default=True, help="Bring the agent's git commits over, or not.")
@options.writes
def commit(name: str | None, as_json: bool, **arguments: Any) -> int:
    """Apply the changes to the real folder, all or nothing."""
    task = options.open_task(name)
    if can_ask() and not (as_json or arguments["approve"] or arguments["dry_run"]):
        arguments |= _ask(task, arguments)
    result = task.commit(**arguments)
    if as_json:
        print_json(result)
    else:
        say(*_lines(result, arguments))
    return HELD if result.held or _git(result, "held") else 0


def _ask(task: "Task", arguments: dict[str, Any]) -> dict[str, Any]:
    preview = task.commit(**dict[str, Any](arguments, dry_run=True))
    asked = [change for change in preview.held if change.verdict == "ask"]
    git = [line for line in _git(preview, "held") if line.verdict == "ask"]
    if not asked and not git:
        return {}
    say(f"policy asks about {counted(len(asked) + len(git), 'change')}:")
    say(*(f"  {line}" for line in (*map(changes.file_line, asked), *changes.git_lines(git))))
    question = "[a]pprove, apply the [r]est, or [c]ancel"
    answer = click.prompt(question, default="c").strip().lower()
    if answer not in ("a", "approve", "r", "rest"):
        cancel()
    # The answer holds only for what was just shown.
    return {"approve": answer[0] == "a", "reviewed": preview.digest}


def _git(result: "CommitResult", *results: str) -> list["GitLine"]:
    """New objects go with their refs, and need no line of their own here."""
    return [line for line in result.git if line.result in results and line.kind != "objects"]


def _lines(result: "CommitResult", arguments: dict[str, Any]) -> Iterator[str]:
    for check in result.checks:
        if not check.passed:
            how = "timed out" if check.timed_out else f"failed with code {check.exit_code}"
            how += ":" if check.output else ""
            yield paint(f"the check `{safe(check.command)}` {how}", "red")
            yield from (f"  {safe(line, keep=chr(9))}" for line in check.output.splitlines()[-20:])
    count = counted(len(result.applied), "change")
    brought, left = _git(result, "applied", "diverted"), _git(result, "left")
    git_held = _git(result, "held")
    if result.dry_run and result.applied:
        yield f"would commit {count}:"
        yield from changes.listing(result.applied, result.moved_folders, everything=False)
    elif result.checkpoint:
        yield f"committed {count} · checkpoint {result.checkpoint}"
    elif result.applied:
        yield f"the workspace has that already ({count}), so there is no checkpoint"
    elif not brought:
        yield "nothing was committed" if result.held or git_held or left else "nothing to commit"
    if result.merged:
        yield f"merged with your edits: {safe(some(result.merged))}"
    if brought:
        yield "would bring over:" if result.dry_run else "brought over:"
        yield from (f"  {line}" for line in changes.git_lines(brought))
    own = f"task/{result.task}"
    if not result.dry_run and any(line.diverted_to == own for line in brought):
        # A plain merge would refuse, since the files are here already.
        join = f"`git merge -s ours --no-commit {own}`, then `git add` the files and `git commit`"
        yield f"hint: to join those commits with yours: {join}"
    if left:
        yield "would stay in the copy:" if result.dry_run else "stays in the copy:"
        yield from (f"  {line}" for line in changes.git_lines(left))
    yield from (f"note: {safe(note)}" for note in result.notes)
    if result.held or git_held:
        held = counted(len(result.held) + len(git_held), "change")
        yield f"policy {'would hold' if result.dry_run else 'held'} {held} back in the copy:"
        yield from (f"  {changes.file_line(change)}" for change in result.held)
        yield from (f"  {line}" for line in changes.git_lines(git_held))
        if "ask" in [c.verdict for c in result.held] + [line.verdict for line in git_held]:
            narrowed = arguments["only"] or arguments["include_ignored"] or not arguments["git"]
            how = "adding `--approve`" if narrowed else f"`task commit {result.task} --approve`"
            yield f"hint: {how} applies what it asks about"
