"""A cheap sign that a status, a timeline or the history is worth reading again."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress

from cowtask.runner.errors import TaskError
from cowtask.runner.state import task_rows
from cowtask.runner.state.state import State
from cowtask.runner.tasks.scan import scan
from cowtask.runner.tasks.task import OpenTask

_QUERIES = (
    "SELECT max(id), max(time), count(*), sum(trimmed) FROM records",
    "SELECT max(id), count(*) FROM notes",
    "SELECT count(*), count(ended), count(reply), count(checkpoint) FROM turns",
    "SELECT count(*) FROM overrides",
    "SELECT count(*) FROM history",
)


def revision(state: State) -> str:
    return hashlib.sha256(ascii(list(_signs(state))).encode()).hexdigest()[:16]


def _signs(state: State) -> Iterator[object]:
    yield from map(state.ledger.rows, _QUERIES)
    paths = {path for (path,) in state.ledger.rows("SELECT path FROM recorded")}
    for row in task_rows.find(state.ledger):
        task = OpenTask(state, row)
        yield row, task.activity
        # Only a running command changes a copy without making a step. Status reports any trouble.
        if task.running:
            with suppress(TaskError, OSError):
                patch = scan(task).patch
                paths.update(patch)
                yield sorted(patch.items())
    # The user's own edits there decide what merges and what conflicts.
    for path in sorted(paths | {".cowtask.toml"}):
        with suppress(OSError):
            found = (state.root / path).lstat()
            yield path, found.st_ino, found.st_size, found.st_ctime_ns
