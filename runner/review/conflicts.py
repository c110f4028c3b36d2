"""Which conflicts with the workspace a sync can write as markers, and the way out of the others."""

from collections.abc import Collection

from cowtask.runner.apply.merging import COMMIT_SIDES
from cowtask.runner.apply.plan import plan
from cowtask.runner.apply.reading import Reader
from cowtask.runner.patches.entry import Patch
from cowtask.runner.state.state import State
from cowtask.runner.tasks.opened import OpenTask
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
