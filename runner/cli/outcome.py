"""How the outcome of a rollback, undo, redo, back, sync or resolve is printed."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.runner.cli import references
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
    "resolve": ("resolved {files}", "would resolve {files}"),
}


def report(
    result: "Outcome", as_json: bool, only: Sequence[str] = (), root: Path | None = None
) -> None:
    if as_json:
        print_json(result)
    else:
        say(*_lines(result, only, root))


def _lines(result: "Outcome", only: Sequence[str], root: Path | None) -> Iterator[str]:
    count = counted(len(result.paths), "change")
    if result.commits:
        count += f" and {counted(result.commits, 'commit')}"
    text = _VERBS[result.action][result.dry_run].format(
        subject=result.subject, count=count, files=safe(some(result.paths))
    )
    if result.subject == "the rollback":
        text = f"{'would restore' if result.dry_run else 'restored'} {count} from the rollback"
    if result.action == "sync" and not (result.paths or result.commits or result.unmarkable):
        text = "synced git's refs and index" if result.sync_step else "nothing to sync"
    yield text
    if result.replayed:
        own = counted(result.replayed, "commit")
        yield f"{'would replay' if result.dry_run else 'replayed'} the task's {own} on top"
    if result.dry_run:
        yield from (f"  {safe(path)}" for path in result.paths if result.action != "resolve")
    elif result.action in ("sync", "resolve"):
        if step := result.sync_step or result.step:
            command = f"task undo {result.task} --step {step}"
            yield paint(f"changed the copy; `{command}` reverses this", "dim")
    elif result.paths or result.commits:
        where = " and the ".join(result.targets)
        effect = "brings back the rest" if only and result.lost else "reverses this"
        command = _reverse(result, only)
        how = f"; `{command}` {effect}" if command else ""
        yield paint(f"changed the {where}{how}", "dim")
    if result.marked:
        yield f"conflict markers to resolve in: {safe(some(result.marked, 20))}"
    if result.unmarkable:
        path = shell_word(os.path.relpath(root / result.unmarkable[0])) if root else "PATH"
        how = f"`task resolve {result.task} {path} --take task` settles one"
        yield f"still in conflict, with no markers: {safe(some(result.unmarkable, 20))}; {how}"
    yield from (f"note: {safe(note)}" for note in result.notes)
    yield from references.break_lines(result.breaks, result.task)
    fate = "would be taken out" if result.dry_run else "was taken out"
    yield from references.unmet_lines(
        result.unmet_needs, "is still out" if result.action == "redo" else fate
    )


def _reverse(result: "Outcome", only: Sequence[str]) -> str:
    """The command that reverses an outcome, or "" if there is none."""
    kind, _, number = result.subject.partition(" ")
    if result.action == "rollback":
        return f"task redo {result.task}" if result.step else ""
    if result.subject.startswith("a part of checkpoint"):
        return ""  # The selectors that would name exactly that part are not known.
    if result.action == "back" or result.subject.startswith(("the rollback", "a part of")):
        return f"task undo {result.task} --step {result.step}"
    words = ["task", "redo" if result.action == "undo" else "undo"]
    words += [result.task] * (kind != "checkpoint") + [f"--{kind}", number]
    return " ".join([*words, *(f"--only {shell_word(selector)}" for selector in only)])
