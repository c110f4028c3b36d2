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
    # A task with an origin follows that, so a sync would not bring the workspace's side.
    if task.row.origin or len(unmarkable(task.state, patch, conflicts)) == len(conflicts):
        return how_to_resolve(task, conflicts)
    markers = f"`task sync {task.name} --markers` lets the agent resolve it"
    return f"{markers}; {how_to_resolve(task, conflicts)}"


def how_to_resolve(task: OpenTask, conflicts: Collection[str]) -> str:
    typed = task.state.typed(min(conflicts))
    path = shell_word(f"./{typed}" if typed.startswith("-") else typed)
    return f"`task resolve {task.name} {path} --take task` settles a file; --take mine keeps yours"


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
