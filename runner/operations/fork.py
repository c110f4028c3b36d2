"""Starting a task from another."""

from functools import partial

from cowtask.runner.operations.back import plan_back
from cowtask.runner.operations.removal import throwaway
from cowtask.runner.state.records import BACK, OUTSIDE
from cowtask.runner.tasks import gitwork, rows, steps, swapping, writing
from cowtask.runner.tasks.freezing import foreseen, with_copy
from cowtask.runner.tasks.opened import OpenTask
from cowtask.runner.worktrees import keeping
from cowtask.sandbox.shadow.copying import copy_items
from cowtask.sandbox.tree import Found, Tree, View, walk

_INHERITED = ("options", "git", "carried", "marked", "branch")


def fork(task: OpenTask, name: str, step: int | None, *, force: bool) -> None:
    """The new task has the same base, and its own copy of the changes, `.git` and the home."""
    state, ledger = task.state, task.state.ledger
    rows.check_name(name)
    rows.refuse_taken(ledger, name)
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
        keeping.fork(task, new)
        if step is not None:
            reversal = plan_back(new, step, task)
            writing.to_copy(new, BACK, "", reversal.plan.patch, lambda: None, reversal.base_patch)
        with ledger.transaction(durable=True):
            ledger.run("DELETE FROM records WHERE task = ?", new.id)
            ledger.run("DELETE FROM recorded WHERE task = ?", new.id)
            rows.update(ledger, new.id, name=name, last_step=0)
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
    folder = swapping.next_copy(new)
    task.shadow.fork(folder, progress)
    gitwork.fork(task, folder)
    if task.home.exists():
        new.home.mkdir(mode=0o700)
        with Tree(task.home) as home:
            copy_items(list(walk(_Readable(home))), new.home, progress, layer=True)

    def inherit() -> None:
        columns = ("delta", "frozen_at", "shadow", "isolation")
        rows.update(ledger, new.id, **{column: getattr(row, column) for column in columns})
        rows.set_facts(ledger, new.id, **{k: v for k, v in row.facts.items() if k in _INHERITED})
        new.override(task.overrides)

    swapping.swap_copy(new, "fork", (), inherit)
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
