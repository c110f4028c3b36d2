"""Finding the conflict markers that a sync or an import wrote into a copy."""

from cowtask.runner.apply.merging import COMMIT_SIDES, SYNC_SIDES, markers
from cowtask.runner.patches.entry import Entry, Patch, is_file
from cowtask.runner.tasks.opened import OpenTask


def marked_paths(task: OpenTask, patch: Patch) -> list[str]:
    """The files to which a patch adds such markers."""
    if not task.row.facts.get("marked"):
        return []
    store, signs = task.state.store, (*markers(SYNC_SIDES), *markers(COMMIT_SIDES))

    def count(entry: Entry | None, path: str) -> int:
        readable = entry and is_file(entry) and store.fits(entry)
        return sum(map(store.read(entry, path).count, signs)) if entry and readable else 0

    # Markers can be moved to another file, or come back by a redo, so all files are searched.
    return sorted(path for path, (old, new) in patch.items() if count(new, path) > count(old, path))
