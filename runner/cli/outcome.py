"""How the outcome of a rollback, undo, redo, back or sync is printed."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cowtask.runner.cli.terminal import paint, print_json, safe, say
from cowtask.runner.wording import counted, shell_word, some

if TYPE_CHECKING:
    from cowtask.runner import Outcome

# What was done, and what a dry run would do.
_VERBS = {
    "rollback": ("rolled back {count}", "would roll back {count}"),
    "undo": ("undid {subject} ({count})", "would undo {subject} ({count})"),
    "redo": ("redid {subject} ({count})", "would redo {subject} ({count})"),
    "back": ("went back to {subject} ({count})", "would go back to {subject} ({count})"),
    "sync": ("synced {count} from the workspace", "would sync {count} from the workspace"),
}


def report(result: "Outcome", as_json: bool, only: Sequence[str] = ()) -> None:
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
