"""Removing a task. Its checkpoints stay."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.errors import BusyError, TaskError
from cowtask.runner.state import task_rows
from cowtask.runner.state.records import CHECKPOINT
from cowtask.runner.state.state import State
from cowtask.runner.tasks import other_vcs, private_git, space, writes
from cowtask.runner.tasks.scan import anywhere, edited_secrets, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import counted, some
from cowtask.sandbox.tree import remove_tree


def remove(task: OpenTask, *, force: bool) -> None:
    if task.running:
        raise BusyError(
            f"a command is running in task {task.name}, and would lose its copy",
            hint="end that command first",
        )
    if task.in_step:
        raise BusyError(f"a program has a step open in task {task.name}", hint="let it end first")
    if not force:
        _refuse_loss(task)
    if task.state.dry_run:
        return
    if space.is_full(task.state):
        # The ledger cannot even forget the task until there is some room.
        with task.state.read_lock(alone=True).take(task.state.waiting):
            for part in (task.copy_folder, task.folder / "discarded", task.home):
                remove_tree(part)
    drop(task)


def _refuse_loss(task: OpenTask) -> None:
    found = scan(task, unsaved=anywhere)
    paths, git = (
        (*changed_paths(task.state, found.patch), *found.unsaved),
        private_git.compare(task, found),
    )
    lost = [f"{counted(len(paths), 'uncommitted change')} ({some(paths)})"] if paths else []
    if secrets := edited_secrets(found):
        lost.append(f"its edits of the ignored {some(secrets)}")
    if git.own_work:
        lost.append(f"its git work ({some(git.names())})")
    lost += (f"its {work}" for work in other_vcs.losses(task, found.other_vcs))
    if lost:
        raise TaskError(
            f"removing task {task.name} would lose {' and '.join(lost)}",
            hint=f"`task status {task.name}` shows it; `--force` removes it all the same",
            paths=paths,
        )


def drop(task: OpenTask) -> None:
    state, ledger = task.state, task.state.ledger
    alone = state.read_lock(alone=True).take(state.waiting)
    with alone, ledger.transaction(durable=True):
        ledger.run("DELETE FROM records WHERE task = ? AND kind != ?", task.id, CHECKPOINT)
        ledger.run("DELETE FROM tasks WHERE id = ?", task.id)
    writes.sweep_folders(state)


@contextmanager
def throwaway(state: State) -> Iterator[OpenTask]:
    """A new task that is listed nowhere until it is renamed, and goes if the block fails."""
    name = task_rows.THROWAWAY + os.urandom(6).hex()
    task_rows.add(state.ledger, name)
    task = OpenTask.named(state, name)
    try:
        yield task
    except BaseException:
        drop(task)
        raise
