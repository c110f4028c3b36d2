"""The whole contents on either side of a change, and what the workspace has there now."""

from typing import Literal

from cowtask.runner.apply.reading import Reader
from cowtask.runner.errors import TaskError, UsageError
from cowtask.runner.patches.entry import FILE, SYMLINK, UNKNOWN, Entry
from cowtask.runner.review.values import FileChange
from cowtask.runner.state.state import State
from cowtask.runner.state.store import READ_LIMIT
from cowtask.runner.tasks.masking import masked
from cowtask.runner.wording import size

Side = Literal["before", "after", "workspace"]


def contents(state: State, change: FileChange, side: Side) -> bytes | None:
    path, entry = change.path, None
    if side == "before":
        entry = Entry(change.old_kind or "", 0, change.old_digest or "", change.old_size)
    elif side == "after":
        entry = Entry(change.kind or "", 0, change.digest or "", change.size)
    elif side == "workspace":
        reader = Reader(state, state.workspace, quick=True)
        # A moved file still has its old name there, unless the user moved it too.
        path = next((each for each in reversed(change.paths) if reader.entry(each)), path)
        entry = masked(state, path, reader.entry(path))
    else:
        raise UsageError(f"a side is before, after or workspace, not {side!r}")
    if entry is None or entry.kind not in (FILE, SYMLINK):
        return None
    if entry.digest == UNKNOWN:
        raise TaskError(f"{path} is ignored, and the workspace's has changed since", paths=[path])
    if not state.store.fits(entry):
        raise TaskError(f"{path} is larger than {size(READ_LIMIT)}", paths=[path])
    return state.store.read(entry, path)
