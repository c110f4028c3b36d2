"""Finding the user's uncommitted work in the task's git commits.

The copy starts with the user's files as they are, so `git add -A` there takes the user's edits
along with the task's. Those edits are how the base's files and index differ from the base's HEAD,
less what this task itself has committed to the workspace. Where lines cannot settle whether a
commit holds them, it is taken to, since the cost of that is only a question.
"""

import stat
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from os import fsencode
from typing import NamedTuple

import pygit2

from cowtask.runner.apply.targets import Reader
from cowtask.runner.changes.moves import listing
from cowtask.runner.git import locate
from cowtask.runner.git.comparison.staged import sparse_folders
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import DiskFolder, Unreadable
from cowtask.runner.git.formats.index import GITLINK, GitEntry, Index, item, read_index
from cowtask.runner.git.private.record import load_state, record_of
from cowtask.runner.git.work import GitFileChange
from cowtask.runner.patch import Change, Entry, Patch, is_file, is_leaf
from cowtask.runner.review.git_blobs import Blobs
from cowtask.runner.state import records
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.paths import join, within


class _Edit(NamedTuple):
    """Lines `start` to `stop` of the old text, and the lines that went and came there."""

    start: int
    stop: int
    gone: frozenset[bytes]
    come: frozenset[bytes]


class Uncommitted:
    """The user's uncommitted work in one repository. `files` is the task's patch."""

    def __init__(self, task: OpenTask, blobs: Blobs, repository: str, files: Patch) -> None:
        self._task, self._blobs, self._repository = task, blobs, repository
        self._files = files
        self._record = record_of(private_git.record_folder(task), repository)
        self._state = load_state(self._record)
        self._base, self._copy = task.base(quick=True), task.copy(quick=True)

    def among(self, files: list[GitFileChange]) -> set[str]:
        """The workspace's paths at which one commit, or the index, holds some of that work."""
        if not (self._state and self._state.head):
            return set()  # The command made this repository, so nothing could have been committed.
        patch = self._blobs.patch(self._repository, files)
        renamed = {each.path: each.old_path for each in listing(self._task.state, patch).items}
        found = set()
        for file in files:
            path = join(self._repository, file.path)
            if file.after and file.after.mode == GITLINK:
                held = self._is_users_submodule(path, file.after)
            else:
                old, new = patch[path]
                moved = {renamed.get(path), self._moved.get(path), self._gone.get(_digest(new))}
                origins = (each for each in moved if each and within(each, self._repository))
                held = self._holds(path, path, Change(old, new)) or any(
                    self._holds(path, origin, Change(self._in_head(origin), new))
                    for origin in (origins if new and not old else ())
                )
            if held:
                found.add(path)
        return found

    def _holds(self, path: str, origin: str, change: Change) -> bool:
        """Whether a change at `path` holds what the user did at `origin`."""
        head = self._in_head(origin)
        old, new = change
        for mine in self._versions(origin, head):
            if not (mine and new):
                if mine is new and head:
                    return True
            elif head and _runs(head) != _runs(mine) == _runs(new) != _runs(old or head):
                return True
            elif not self._blobs.alike(head, mine) and _digest(old) != new.digest:
                last = self._copy.entry(path)
                if self._blobs.alike(new, mine) or self._in_lines(origin, head, mine, change, last):
                    return True
        return False

    def _versions(self, path: str, head: Entry | None) -> Iterator[Entry | None]:
        """The user's file and what they had staged, where those hold work of theirs."""
        name = self._name(path)
        staged = self._blobs.entry(self._repository, item(self._staged.get(name)))
        removed = name not in self._stats and not name.startswith(self._collapsed)
        if (staged or removed) and staged != head and not self._committed_since(path, staged):
            yield staged
        mine = self._base.entry(path)
        if not is_leaf(mine):
            listed = self._at(self._tip, path)
            sparse = name in self._skipped or name.startswith(self._collapsed)
            if sparse or (mine and listed and listed.mode == GITLINK):
                return  # No file stands for it, so none was deleted.
            mine = None
        earlier = mine
        for before, after in self._checkpoints(path):
            if self._same(head, earlier):
                return
            earlier = before if _digest(after) == _digest(earlier) else earlier
        if self._same(head, earlier) or self._git_found_clean(path, earlier):
            return
        if not self._committed_since(path, mine):
            # The task's own deletion is no work of the user's.
            yield mine or earlier

    def _in_lines(
        self, origin: str, head: Entry | None, mine: Entry, change: Change, last: Entry | None
    ) -> bool:
        """`last` is the copy's file, which grew from the user's."""
        texts = [self._blobs.text(each) for each in (head, mine, *change, last)]
        whole = [text for text in texts if text is not None]
        if len(whole) < len(texts):
            return not self._blobs.alike(change.after, head)
        heads, users, old, new, copys = whole
        committed = _together(_edits(old, new))
        own = _together(
            [
                edit
                for checkpoint in self._checkpoints(origin)
                for edit in _edits(*(self._blobs.text(side) or b"" for side in checkpoint))
            ]
        )
        kept = set(_lines(copys))
        for edit in _edits(heads, users):
            come, gone = _telling(edit.come - own.come), _telling(edit.gone - own.gone)
            if come & committed.come or (not edit.come and gone & committed.gone):
                return True
            # The task rewrote the user's lines, so only their place can tell.
            if come - kept and any(_touch(edit, other) for other in _edits(heads, new)):
                return True
        return False

    def _is_users_submodule(self, path: str, new: GitEntry) -> bool:
        """The user had it checked out at this commit, which the task did not make."""
        record = record_of(private_git.record_folder(self._task), path)
        inner = load_state(record)
        tip = refs.resolve(inner.head, inner.refs) if inner else self._users_tip(path)
        if tip != new.oid:
            return False
        own = (record / "store").exists() and self._blobs.store(path).is_new(new.oid)
        return not own and self._at(self._tip, path) != new

    def _checkpoints(self, path: str) -> list[Change]:
        """What this task, or one that shares its base by a fork, committed there; newest first."""
        sides = records.committed_at(self._task.state.ledger, path, self._task.row.frozen_at)
        return [Change(*(each if is_leaf(each) else None for each in pair)) for pair in sides]

    def _git_found_clean(self, path: str, entry: Entry | None) -> bool:
        """A filter can make a file differ from its blob in any way, so the index's stat decides."""
        name, found = self._name(path), self._task.frozen.find(path)
        if not (entry and found and name in self._stats) or path in self._task.frozen.rewritten:
            return False
        seconds, nanoseconds, mode, size = struct.unpack_from(">8xII8xI8xI", self._stats[name])
        seen = (seconds * 10**9 + nanoseconds, size, mode & stat.S_IXUSR)
        now = (found.stat.mtime, found.stat.size % 2**32, found.stat.mode & stat.S_IXUSR)
        unstaged = item(self._staged.get(name)) == self._at(self._tip, path)
        return seen == now and unstaged and entry == self._frozen_entry(path)

    def _frozen_entry(self, path: str) -> Entry | None:
        return Reader(self._task.state, self._task.frozen, quick=True).entry(path)

    def _committed_since(self, path: str, entry: Entry | None) -> bool:
        """A sync brings in the files of the user's later commits, but not the commits."""
        if self._real_tip in (None, self._tip):
            return False
        with suppress(Unreadable):
            real = self._at(self._real_tip, path)
            return self._same(self._blobs.entry(self._repository, real), entry)
        return False

    def _same(self, blob: Entry | None, file: Entry | None) -> bool:
        if blob is None or file is None:
            return blob is file
        return _runs(blob) == _runs(file) and self._blobs.alike(blob, file)

    def _in_head(self, path: str) -> Entry | None:
        found = self._at(self._tip, path)
        return self._blobs.entry(self._repository, found)

    def _at(self, commit: str | None, path: str) -> GitEntry | None:
        return self._blobs.store(self._repository).item_at(commit, self._inner(path))

    def _users_tip(self, repository: str) -> str | None:
        with suppress(Unreadable, OSError):
            if dirs := locate.git_dirs(self._task.state.root / repository):
                head = refs.read_head(DiskFolder(dirs.git, trusted=True))
                return refs.resolve(head, refs.real_refs(dirs))
        return None

    def _inner(self, path: str) -> str:
        return path.removeprefix(f"{self._repository}/") if self._repository else path

    def _name(self, path: str) -> bytes:
        return fsencode(self._inner(path))

    @cached_property
    def _tip(self) -> str | None:
        return refs.resolve(self._state.head, self._state.refs) if self._state else None

    @cached_property
    def _real_tip(self) -> str | None:
        return self._users_tip(self._repository)

    @cached_property
    def _index(self) -> Index:
        return read_index(DiskFolder(self._record))

    @cached_property
    def _staged(self) -> dict[bytes, bytes]:
        return self._index.staged()

    @cached_property
    def _stats(self) -> dict[bytes, bytes]:
        return dict(self._index.rows)

    @cached_property
    def _skipped(self) -> set[bytes]:
        return self._index.skipped()

    @cached_property
    def _collapsed(self) -> tuple[bytes, ...]:
        return sparse_folders(self._index)

    @cached_property
    def _moved(self) -> dict[str, str | None]:
        """Where each file that the task moved came from."""
        return {each.path: each.old_path for each in listing(self._task.state, self._files).items}

    @cached_property
    def _gone(self) -> dict[str | None, str]:
        """The files that the task deleted, by digest. A commit may hold one under another name."""
        deleted = ((path, old) for path, (old, new) in self._files.items() if old and not new)
        return {old.digest: path for path, old in deleted if old.size}


def _digest(entry: Entry | None) -> str | None:
    return entry.digest if entry else None


def _runs(entry: Entry) -> bool:
    return is_file(entry) and bool(entry.mode & stat.S_IXUSR)


def _lines(text: bytes) -> list[bytes]:
    return [line.strip() for line in text.split(b"\n")]


def _edits(old: bytes, new: bytes) -> list[_Edit]:
    edits = []
    for hunk in pygit2.Patch.create_from(old, new, context_lines=0).hunks:
        lines = [(line.origin, line.raw_content.strip()) for line in hunk.lines]
        gone, come = (frozenset(text for sign, text in lines if sign == side) for side in "-+")
        start = hunk.old_start - bool(hunk.old_lines)
        edits.append(_Edit(start, start + hunk.old_lines, gone, come))
    return edits


def _together(edits: list[_Edit]) -> _Edit:
    gone = frozenset(line for edit in edits for line in edit.gone)
    return _Edit(0, 0, gone, frozenset(line for edit in edits for line in edit.come))


def _telling(lines: frozenset[bytes]) -> frozenset[bytes]:
    """Blank lines and lone brackets are in everyone's edits, so they count only on their own."""
    return frozenset(line for line in lines if line.strip(b"{}[]();,")) or lines


def _touch(one: _Edit, other: _Edit) -> bool:
    return one.start <= other.stop and other.start <= one.stop
