"""`task rm`: removing a task. Its checkpoints stay."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.errors import BusyError, TaskError
from cowtask.runner.operations.apply import Apply
from cowtask.runner.state import task_rows
from cowtask.runner.state.state import State
from cowtask.runner.tasks import other_vcs, private_git, space, writes
from cowtask.runner.tasks.scan import anywhere, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.wording import counted, some
from cowtask.sandbox.tree import remove_tree


def rm(workspace: OpenWorkspace, name: str, *, dry_run: bool, force: bool) -> None:
    with Apply(workspace, dry_run=dry_run) as apply:
        task = OpenTask.named(apply.state, name)
        _refuse_if_in_use(task)
        if not force:
            _refuse_loss(task)
        if dry_run:
            return
        if space.is_full(task.state):
            # The ledger cannot even forget the task until there is some room.
            with task.state.read_lock(alone=True).take(task.state.waiting):
                for part in (task.copy_folder, task.folder / "discarded", task.home):
                    remove_tree(part)
        remove_task(task)


def _refuse_if_in_use(task: OpenTask) -> None:
    if task.running:
        raise BusyError(
            f"a command is running in task {task.name}, and would lose its copy",
            hint="end that command first",
        )
    if task.in_step:
        raise BusyError(f"a program has a step open in task {task.name}", hint="let it end first")


def _refuse_loss(task: OpenTask) -> None:
    found = scan(task, unsaved=anywhere)
    paths = (*changed_paths(task.state, found.patch), *found.unsaved)
    git = private_git.compare(task, found)
    lost = [f"{counted(len(paths), 'uncommitted change')} ({some(paths)})"] if paths else []
    if secrets := found.edited_secrets:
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


def remove_task(task: OpenTask) -> None:
    state = task.state
    with state.read_lock(alone=True).take(state.waiting):
        task_rows.remove(state.ledger, task.id)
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
        if not state.dry_run:
            remove_task(task)
        raise
