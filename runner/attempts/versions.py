"""One task's version of the files, and how it differs from another's."""

import hashlib

from cowtask.runner.apply.targets import Target
from cowtask.runner.patch import SPECIAL, Change, Entry, dump
from cowtask.runner.tasks.scan import Scan, scan
from cowtask.runner.tasks.task import OpenTask


def fingerprint(task: OpenTask, found: Scan) -> str:
    """Differs once the copy's files do, apart from ignored ones. A commit leaves it alone."""
    files = sorted((path, dump(change.after)) for path, change in found.touched.items())
    return hashlib.sha256(ascii((task.row.delta, files)).encode()).hexdigest()


def between(old: OpenTask, new: OpenTask) -> dict[str, Change]:
    """The patch from one copy to the other, at the paths that either task has changed."""
    scans = scan(old), scan(new)
    paths = {path for found in scans for path in (*found.patch, *found.touched)}
    before, after = _files(old), _files(new)
    changes = {path: Change(_entry(before, path), _entry(after, path)) for path in paths}
    return {path: change for path, change in changes.items() if change.before != change.after}


def _files(task: OpenTask) -> Target:
    if task.has_copy:
        return task.copy()
    from cowtask.runner.tasks.freeze import MaskedWorkspace

    return MaskedWorkspace(task.state)


def _entry(files: Target, path: str) -> Entry | None:
    entry = files.entry(path)
    return None if entry and entry.kind == SPECIAL else entry
