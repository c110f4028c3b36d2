"""A cheap sign that a status, a timeline or the history is worth reading again."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress

from cowtask.runner.errors import TaskError
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.state import attempt_records, bases, failed_checks, run_records, task_rows
from cowtask.runner.state.state import State
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.questions import waiting
from cowtask.runner.tasks.scan import scan
from cowtask.runner.tasks.task import OpenTask


def revision(state: State) -> str:
    return hashlib.sha256(ascii(list(_signs(state))).encode()).hexdigest()[:16]


def _signs(state: State) -> Iterator[object]:
    yield state.ledger.revision()
    paths = bases.recorded_paths(state.ledger)
    for row in task_rows.every(state.ledger):
        task = OpenTask(state, row)
        yield row, task.activity, waiting(task), run_records.every(task.folder)
        yield run_records.question(task.folder).exists()
        yield attempt_records.read(task.folder), task.in_try, failed_checks.read(task.folder)
        # Only a running command changes a copy without making a step. Status reports any trouble.
        if task.running:
            with suppress(TaskError, OSError):
                found = scan(task)
                paths.update(found.patch)
                yield sorted(found.patch.items()), private_git.compare(task, found).digest
    # Where the user's branches stand decides whether commits arrive or are diverted.
    with suppress(Unreadable, OSError):
        if dirs := user_repository.git_dirs(state.root):
            yield user_repository.head(dirs.git), sorted(refs.real_refs(dirs).items())
    # The user's own edits there decide what merges and what conflicts.
    for path in sorted(paths | {".cowtask.toml"}):
        with suppress(OSError):
            stat = (state.root / path).lstat()
            yield path, stat.st_ino, stat.st_size, stat.st_ctime_ns
