"""`task gc`: freeing what nothing refers to, and the copies that rollbacks have set aside."""

import time

from cowtask.lazy import replace
from cowtask.runner.operations.apply import Apply
from cowtask.runner.operations.rm import remove_task
from cowtask.runner.state import discarded, task_rows
from cowtask.runner.state.garbage import Collected, collect_blobs
from cowtask.runner.state.state import State
from cowtask.runner.tasks import private_git, writes
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.sandbox import disk
from cowtask.sandbox.tree import disk_use, remove_tree

# A younger throwaway task may be between two of its checks.
_ABANDONED_SECONDS = 3600


def gc(workspace: OpenWorkspace, *, dry_run: bool) -> Collected:
    with Apply(workspace, dry_run=dry_run, trim=False) as apply:
        state = apply.state
        names, freed = _drop_discarded_copies(state)
        if dry_run:
            result = collect_blobs(state)
        else:
            _drop_unused_folders(state)
            with state.read_lock(alone=True).take(state.waiting):
                result = collect_blobs(state)
        return replace(result, freed_bytes=result.freed_bytes + freed, discarded=tuple(names))


def _drop_discarded_copies(state: State) -> tuple[list[str], int]:
    """Returns their tasks' names, and their size."""
    names, freed = [], 0
    for each in discarded.find(state.ledger):
        task = OpenTask.by_id(state, each.task)
        assert task is not None
        names.append(task.name)
        freed += disk_use(task.folder / "discarded")
        # On a full disk this is what makes room for the ledger, so it comes first.
        if not state.dry_run and (task.folder / "discarded").exists():
            remove_tree(task.folder / "old")
            disk.rename(task.folder / "discarded", task.folder / "old")
            remove_tree(task.folder / "old")
        discarded.forget(state.ledger, task.id)
    return names, freed


def _drop_unused_folders(state: State) -> None:
    for row in task_rows.every(state.ledger):
        task, age = OpenTask(state, row), time.time() - row.created
        if (
            row.name.startswith(task_rows.THROWAWAY)
            and age > _ABANDONED_SECONDS
            and not task.running
        ):
            remove_task(task)
    writes.sweep_folders(state)
    if not task_rows.with_copies(state.ledger):
        remove_tree(private_git.objects_folder(state))
