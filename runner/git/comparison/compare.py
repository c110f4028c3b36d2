"""Comparing the copy's git state with the base's, by meaning."""

import hashlib
import json
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from cowtask.runner.git.comparison.repositories import Repository, Views, find_repository, worktrees
from cowtask.runner.git.formats.folder import DiskFolder, Unreadable, walk
from cowtask.runner.git.work import DELETED, GitChange, GitWork, change_from_json, left_behind
from cowtask.sandbox import disk
from cowtask.sandbox.system import native
from cowtask.sandbox.tree import Stat

# Raise this when more is verified, so that no answer of an earlier release is taken on trust.
_EDITION = 3


def compare(
    git: Path, record: Path, objects: Path, nested: Collection[str], views: Views
) -> GitWork:
    """The git work of the copy whose private `.git` is `git`.

    `nested` are the copy's changed paths that lie in a nested `.git`.

    Every object that the answer names is verified and kept in `record`, so commit needs nothing
    more from the copy.
    """
    changes: list[GitChange] = []
    for worktree in worktrees(record, nested):
        try:
            found = _remembered(find_repository(worktree, git, record, objects, nested, views))
        except Unreadable as error:
            found = [left_behind(f"cannot be read: {error}")]
        changes += (change._replace(repository=worktree) for change in found)
    if not changes:
        return GitWork()
    digest = hashlib.sha256(json.dumps(changes).encode()).hexdigest()
    return GitWork(tuple(changes), any(map(_would_be_lost, changes)), digest)


def _would_be_lost(change: GitChange) -> bool:
    if change.kind == "ref":
        return not change.name.startswith("refs/remotes/")
    return bool(change.values) if change.kind == "stash" else change.summary != DELETED


def _remembered(repository: Repository) -> list[GitChange]:
    """The repository's lines, from the last comparison if no file of git's has changed since."""
    memo = repository.record / "compared.json"
    started = time.time_ns()
    watched = list(_watched(repository))
    # The verified objects are not flushed, so after a reboot they must be looked at again.
    facts = (_EDITION, native.boot_id(), watched, _base_stamp(repository))
    key = hashlib.sha256(ascii(facts).encode()).hexdigest()
    with suppress(OSError, ValueError, TypeError):
        remembered_key, rows = json.loads(memo.read_bytes())
        if remembered_key == key:
            return [change_from_json(row) for row in rows]
    from cowtask.runner.git.comparison.lines import describe

    changes = describe(repository)
    # An LFS object can turn up, or find room, with no change to anything that is watched.
    lacking = any("LFS object" in reason for change in changes for reason in change.reasons)
    if watched and not lacking and all(status.settled(started) for _, status in watched):
        # Only time is lost if this fails, and status must work on a full disk.
        with suppress(OSError):
            disk.save(memo, json.dumps([key, changes]).encode())
    return changes


def _watched(repository: Repository) -> Iterator[tuple[str, Stat]]:
    copy = repository.copy
    top = copy.entries("")
    yield from sorted(top.items())
    for name in ("objects", "logs/refs"):
        yield from sorted(copy.entries(name).items())
    for name in ("refs", "hooks", "reftable"):
        # If one of these is no folder, `top` has its stat already.
        with suppress(Unreadable):
            yield from walk(copy, name)


def _base_stamp(repository: Repository) -> list[tuple[int, int]]:
    found = DiskFolder(repository.record, trusted=True).entries("")
    return [(found[n].inode, found[n].mtime) for n in ("state.json", "index") if n in found]
