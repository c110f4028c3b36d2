"""`task rollback`, `undo`, `redo`, `back` and `sync`."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from cowtask.runner import TaskError, UsageError
from cowtask.runner.cli import options
from cowtask.runner.cli.terminal import can_ask, cancel, paint, print_json, safe, say
from cowtask.runner.wording import counted, shell_word, some

if TYPE_CHECKING:
    from cowtask.runner import Outcome, Task

# What was done, and what a dry run would do.
_VERBS = {
    "rollback": ("rolled back {count}", "would roll back {count}"),
    "undo": ("undid {subject} ({count})", "would undo {subject} ({count})"),
    "redo": ("redid {subject} ({count})", "would redo {subject} ({count})"),
    "back": ("went back to {subject} ({count})", "would go back to {subject} ({count})"),
    "sync": ("synced {count} from the workspace", "would sync {count} from the workspace"),
}


def _report(result: "Outcome", as_json: bool, only: Sequence[str] = ()) -> None:
    if as_json:
        print_json(result)
    else:
        say(*_lines(result, only))


def _lines(result: "Outcome", only: Sequence[str]) -> Iterator[str]:
    count = counted(len(result.paths), "change")
    text = _VERBS[result.action][result.dry_run].format(subject=result.subject, count=count)
    if result.subject == "the rollback":
        text = f"{'would restore' if result.dry_run else 'restored'} {count} from the rollback"
    yield "nothing to sync" if _idle_sync(result) else text
    if result.dry_run:
        yield from (f"  {safe(path)}" for path in result.paths)
    elif result.paths and result.action != "sync":
        where = " and the ".join(result.targets)
        how = (command := _reverse(result, only)) and f"; `{command}` reverses this"
        yield paint(f"changed the {where}{how}", "dim")
    if result.marked:
        yield f"conflict markers to resolve in: {safe(some(result.marked, 20))}"
    went = "would go" if result.dry_run else "went"
    if result.lost and only:
        yield f"note: ignored files {went}, which redo does not bring back"
    elif result.lost:
        until = "redo brings that back only until the task has new work, or `task gc` runs"
        yield f"note: its {' and '.join(result.lost)} {went} too; {until}"
    yield from (f"note: {safe(note)}" for note in result.notes)


def _idle_sync(result: "Outcome") -> bool:
    return result.action == "sync" and not result.paths


def _reverse(result: "Outcome", only: Sequence[str]) -> str:
    kind, _, number = result.subject.partition(" ")
    if result.action == "rollback":
        return f"task redo {result.task}" if result.step else ""
    if result.subject.startswith("a part of checkpoint"):
        return ""  # No selector is known to name just that part.
    if result.action == "back" or result.subject.startswith(("the rollback", "a part of")):
        return f"task undo {result.task} --step {result.step}"
    words = ["task", "redo" if result.action == "undo" else "undo"]
    words += [result.task] * (kind != "checkpoint") + [f"--{kind}", number]
    return " ".join([*words, *(f"--only {shell_word(selector)}" for selector in only)])


@options.command("rollback", "task rollback", "task rollback --only notes.md::Later")
@options.task_name
@options.only
@options.writes
def rollback(name: str | None, as_json: bool, **arguments: Any) -> None:
    """Discard the copy's changes."""
    task = options.open_task(name)
    if can_ask() and not (as_json or arguments["only"] or arguments["dry_run"]):
        _ask_about_git_work(task)
    _report(task.rollback(**arguments), as_json)


def _ask_about_git_work(task: "Task") -> None:
    try:
        lost = task.rollback(dry_run=True).lost
    except TaskError:
        return  # The rollback itself gets past some of these, and reports the others.
    work = safe(" and ".join(what for what in lost if what != "ignored files"))
    question = f"once task {task.name} goes on, its {work} would be lost for good. Roll back?"
    if work and not click.confirm(question):
        cancel()


def _undo_options(function: options.F) -> options.F:
    numbered = options.checkpoint(
        options.step(options.turn(options.only(options.writes(function))))
    )
    return options.task_name(numbered)


def _undo_or_redo(action: str, name: str | None, as_json: bool, arguments: dict[str, Any]) -> None:
    workspace = options.open_workspace()
    in_copy = arguments["step"] or arguments["turn"]
    named = name or os.environ.get("COWTASK_TASK")
    # Checkpoints belong to the workspace, and outlive their tasks.
    if in_copy or (not arguments["checkpoint"] and (named or workspace.task_names())):
        result = getattr(workspace.task(name), action)(**arguments)
    else:
        for each in workspace.checkpoints() if name else ():
            if each.checkpoint == arguments["checkpoint"] and each.task != name:
                raise UsageError(f"checkpoint {each.checkpoint} is of task {each.task}, not {name}")
        del arguments["step"], arguments["turn"]
        result = getattr(workspace, action)(**arguments)
    _report(result, as_json, arguments["only"])


@options.command("undo", "task undo", "task undo --step 3 --only cart.py")
@_undo_options
def undo(name: str | None, as_json: bool, **arguments: Any) -> None:
    """Take back the newest commit, or any commit, step or turn."""
    _undo_or_redo("undo", name, as_json, arguments)


@options.command("redo", "task redo", "task redo --checkpoint 2")
@_undo_options
def redo(name: str | None, as_json: bool, **arguments: Any) -> None:
    """Reverse the latest undo or rollback, or any undo."""
    _undo_or_redo("redo", name, as_json, arguments)


@options.command("back", "task back --step 3")
@options.task_name
@options.to_step
@options.writes
def back(name: str | None, as_json: bool, **arguments: Any) -> None:
    """Put the copy back as a step left it."""
    _report(options.open_task(name).back(**arguments), as_json)


@options.command("sync", "task sync", "task sync fix --markers")
@options.task_name
@click.option(
    "--markers", is_flag=True, help="Write conflicts into the copy, to be resolved there."
)
@options.writes
def sync(name: str | None, as_json: bool, **arguments: Any) -> None:
    """Bring the workspace's edits into the copy."""
    _report(options.open_task(name).sync(**arguments), as_json)
