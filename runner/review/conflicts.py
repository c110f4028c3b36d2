"""Conflicts with the workspace: which a sync can write as markers, and where markers remain."""

from collections.abc import Collection

from cowtask.runner.apply.merge import COMMIT_SIDES, SYNC_SIDES, markers
from cowtask.runner.apply.plan import plan
from cowtask.runner.apply.targets import Reader
from cowtask.runner.patch import Entry, Patch, is_file
from cowtask.runner.state.state import State
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import shell_word


def unmarkable(state: State, patch: Patch, conflicts: Collection[str]) -> tuple[str, ...]:
    """Markers are lines of text, so they cannot hold binary files, symlinks or folders."""
    part = {path: patch[path] for path in conflicts if path in patch}
    if not part:
        return ()
    workspace = Reader(state, state.workspace, exact=True, quick=True)
    planned = plan(state, [part], workspace, COMMIT_SIDES, markers=True)
    return tuple(sorted(planned.conflicts.keys() & part.keys()))


def way_out(task: OpenTask, patch: Patch, conflicts: Collection[str]) -> str:
    state = task.state
    if stuck := unmarkable(state, patch, conflicts):
        only = " ".join(f"--only {shell_word(state.typed(path))}" for path in stuck)
        command = f"task rollback {task.name} {only}"
        return f"`{command}` gives up the task's side of what cannot merge"
    return (
        f"`task sync {task.name} --markers` lets the agent resolve it;"
        f" `task rollback {task.name}` discards the task's changes"
    )


def marked_paths(task: OpenTask, patch: Patch) -> list[str]:
    """The files to which a patch adds such markers."""
    if not task.row.marked:
        return []
    store, signs = task.state.store, (*markers(SYNC_SIDES), *markers(COMMIT_SIDES))

    def count(entry: Entry | None, path: str) -> int:
        readable = entry and is_file(entry) and store.fits(entry)
        return sum(map(store.read(entry, path).count, signs)) if entry and readable else 0

    # Markers can be moved to another file, or come back by a redo, so all files are searched.
    return sorted(path for path, (old, new) in patch.items() if count(new, path) > count(old, path))
