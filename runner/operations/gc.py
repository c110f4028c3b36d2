"""Keeping the state small: dropping what nothing refers to, and trimming the oldest records."""

import time
from dataclasses import replace

from cowtask.runner.state import discarded, task_rows
from cowtask.runner.state.garbage import Collected, _collect_blobs
from cowtask.runner.state.state import State
from cowtask.runner.tasks import private_git, writes
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.tree import disk_use, remove_tree


def collect(state: State) -> Collected:
    """Collect garbage. The write lock is held."""
    from cowtask.runner.operations.rm import drop

    dry_run, names, freed = state.dry_run, [], 0
    for each in discarded.find(state.ledger):
        task = OpenTask.by_id(state, each.task)
        assert task is not None
        names.append(task.name)
        freed += disk_use(task.folder / "discarded")
        # On a full disk this is what makes room for the ledger, so it comes first.
        if not dry_run and (task.folder / "discarded").exists():
            remove_tree(task.folder / "old")
            remove_tree((task.folder / "discarded").rename(task.folder / "old"))
        discarded.forget(state.ledger, task.id)
    if not dry_run:
        for row in task_rows.find(state.ledger, "name LIKE ?", task_rows.THROWAWAY + "%"):
            # A young one may be between two of its checks.
            if not (task := OpenTask(state, row)).running and time.time() - row.created > 3600:
                drop(task)
        writes.sweep_folders(state)
        if not task_rows.find(state.ledger, "delta IS NOT NULL"):
            remove_tree(private_git.objects_folder(state))
    with state.read_lock(alone=True).take(state.waiting):
        result = _collect_blobs(state, dry_run)
    return replace(result, freed_bytes=result.freed_bytes + freed, discarded=tuple(names))
