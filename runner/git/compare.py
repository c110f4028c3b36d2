"""Comparing the copy's git state with the base's."""

import hashlib
from collections.abc import Collection
from pathlib import Path

from cowtask.runner.git import refs
from cowtask.runner.git.folder import DiskFolder, Unreadable
from cowtask.runner.git.record import load_state
from cowtask.runner.git.state import no_repository, read_state
from cowtask.runner.git.work import GitChange, GitWork


def compare(git: Path, record: Path, objects: Path, nested: Collection[str] = ()) -> GitWork:
    base = load_state(record) or no_repository()
    try:
        copy = read_state(DiskFolder(git))
    except Unreadable as error:
        return GitWork((GitChange("repository", ".git", str(error), stays=True),), True)
    changes = tuple(
        GitChange("branch" if name.startswith(refs.BRANCHES) else "tag", refs.short(name), "moved")
        for name in sorted(base.refs.keys() | copy.refs.keys())
        if base.refs.get(name) != copy.refs.get(name)
    )
    digest = hashlib.sha256(ascii(copy).encode()).hexdigest() if changes else ""
    return GitWork(changes, bool(changes), digest)
