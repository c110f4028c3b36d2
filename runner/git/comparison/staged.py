"""What the command staged: how its index differs from the base's, beyond what it committed."""

import os
from collections.abc import Iterable

from cowtask.runner.git.comparison.repositories import Repository
from cowtask.runner.git.formats.folder import LARGE, DiskFolder, read
from cowtask.runner.git.formats.index import GitEntry, Index, item, parse_index
from cowtask.runner.git.work import GitFileChange


def staged_changes(
    repository: Repository, committed: Iterable[GitFileChange]
) -> tuple[list[GitFileChange], list[str]]:
    """The staged changes, and the paths with conflicts that the base did not have."""
    expected: dict[bytes, GitEntry | None] = {os.fsencode(path): new for path, _, new in committed}
    folders = (DiskFolder(repository.record), repository.copy)
    # The copy's starts with the base's time, and git never writes one without changing that.
    first, now = (folder.entries("").get("index") for folder in folders)
    if first and now and (first.size, first.mtime) == (now.size, now.mtime) and not expected:
        return [], []
    old, new = (read(folder, "index", LARGE) for folder in folders)
    if old == new and not expected:
        return [], []
    base, copy = parse_index(old, folders[0]), parse_index(new, folders[1])
    before, after = base.staged(), copy.staged()
    unmerged, collapsed = copy.unmerged(), sparse_folders(base) + sparse_folders(copy)
    names = {name for name, _ in before.items() ^ after.items()} | expected.keys()
    changes = [
        GitFileChange(
            os.fsdecode(name), expected.get(name, item(before.get(name))), item(after.get(name))
        )
        for name in sorted(names - unmerged)
        if not name.startswith(collapsed)
    ]
    conflicts = sorted(map(os.fsdecode, unmerged - base.unmerged()))
    return [change for change in changes if change.before != change.after], conflicts


def sparse_folders(index: Index) -> tuple[bytes, ...]:
    """The folders that a sparse index lists in place of their files."""
    return tuple(name for name, _ in index.rows if name.endswith(b"/"))
