"""Starting a task from another."""

from functools import partial

from cowtask.runner.operations.back import plan_back
from cowtask.runner.operations.rm import throwaway
from cowtask.runner.state import task_rows
from cowtask.runner.state.records import BACK, OUTSIDE
from cowtask.runner.tasks import private_git, steps, writes
from cowtask.runner.tasks.freeze import foreseen, with_copy
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.worktrees import storage
from cowtask.sandbox.shadow.copier import copy_items
from cowtask.sandbox.tree import Found, Tree, View, walk

_INHERITED = ("options", "git", "carried", "marked", "branch")


def fork(task: OpenTask, name: str, step: int | None, *, force: bool) -> None:
    """The new task has the same base, and its own copy of the changes, `.git` and the home."""
    state, ledger = task.state, task.state.ledger
    task_rows.check_name(name)
    task_rows.refuse_taken(ledger, name)
    task.refuse_open_turn(force or state.dry_run)
    # A refusal must come before anything is frozen or copied.
    steps.catch_up(task)
    if step is not None:
        plan_back(task if task.has_copy else foreseen(task), step, task)
    if state.dry_run:
        return
    task = with_copy(task)
    with throwaway(state) as new:
        new = _copy_task(task, new)
        storage.fork(task, new)
        if step is not None:
            reversal = plan_back(new, step, task)
            writes.to_copy(new, BACK, "", reversal.plan.patch, lambda: None, reversal.base_patch)
        with ledger.transaction(durable=True):
            ledger.run("DELETE FROM records WHERE task = ?", new.id)
            ledger.run("DELETE FROM recorded WHERE task = ?", new.id)
            task_rows.update(ledger, new.id, name=name, last_step=0)
            at = "" if step is None else f" at step {step}"
            new = OpenTask.named(state, name)
            _record_start(new, f"forked from {task.name}{at}")
        new.describe_copy()


def _record_start(task: OpenTask, title: str) -> None:
    """The first step holds what the task starts with, apart from what its base has."""
    task.state.ledger.run(
        "INSERT INTO recorded SELECT task, path, entry FROM overrides WHERE task = ?", task.id
    )
    steps.record(task, OUTSIDE, title)


def _copy_task(task: OpenTask, new: OpenTask) -> OpenTask:
    ledger, row = task.state.ledger, task.row
    progress = partial(task.state.observer.progress, "forking")
    folder = writes.next_copy(new)
    task.shadow.fork(folder, progress)
    private_git.fork(task, folder)
    if task.home.exists():
        new.home.mkdir(mode=0o700)
        with Tree(task.home) as home:
            copy_items(list(walk(_Readable(home))), new.home, progress, layer=True)

    def inherit() -> None:
        columns = ("delta", "frozen_at", "shadow", "isolation")
        task_rows.update(ledger, new.id, **{column: getattr(row, column) for column in columns})
        task_rows.set_facts(
            ledger, new.id, **{k: v for k, v in row.facts.items() if k in _INHERITED}
        )
        new.override(task.overrides)

    writes.swap_copy(new, "fork", (), inherit)
    return new.again()


class _Readable:
    """A view without what is closed to its owner, as an overlay's work folder is."""

    def __init__(self, view: View) -> None:
        self._view = view

    def find(self, path: str) -> Found | None:
        found = self._view.find(path)
        needed = 0o500 if found and found.stat.is_folder else 0o400
        usable = found and (found.stat.is_special or found.stat.mode & needed == needed)
        return found if usable else None

    def names(self, folder: str) -> list[str]:
        return self._view.names(folder)
