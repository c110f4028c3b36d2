"""The user's uncommitted work: which git commits hold it, and which changes take it away.

The copy starts with the user's files as they are, so `git add -A` there takes the user's edits
along with the task's. Those edits are how the base's files and index differ from the base's HEAD,
less what this task itself has committed to the workspace. Where lines cannot settle whether a
commit holds them, it is taken to, since the cost of that is only a question.
"""

import stat
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from os import fsencode
from typing import Literal

from cowtask.lazy import NamedTuple
from cowtask.runner.apply.targets import Reader
from cowtask.runner.changes.moves import listing
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import DiskFolder, Unreadable
from cowtask.runner.git.formats.index import GITLINK, GitEntry, SortedIndex
from cowtask.runner.git.private.record import load_state, record_of
from cowtask.runner.git.work import GitFileChange
from cowtask.runner.patch import Change, Entry, Patch, is_file, is_leaf
from cowtask.runner.review.commits import Commits
from cowtask.runner.state import records
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.paths import join, within
from cowtask.semantic.libgit2 import pygit2

Loss = Literal["reverted", "removed", "rewritten"]
"""How the user's work leaves a file: it is as in HEAD, an edit or the file is gone, or the user's
lines were replaced by others."""


class _Edit(NamedTuple):
    """Lines `start` to `stop` of the old text, and the lines that went and came there."""

    start: int
    stop: int
    gone: frozenset[bytes]
    come: frozenset[bytes]


class Uncommitted:
    """The user's uncommitted work in one repository. `files` is the task's patch."""

    def __init__(self, task: OpenTask, commits: Commits, repository: str, files: Patch) -> None:
        self._task, self._commits, self._repository = task, commits, repository
        self._files = files
        self._record = record_of(private_git.record_folder(task), repository)
        self._state = load_state(self._record)
        self._base, self._copy = task.base(quick=True), task.copy(quick=True)

    def among(self, files: list[GitFileChange]) -> dict[str, str]:
        """The workspace's paths at which one commit, or the index, holds some of that work.

        With each comes the path at which the user has it, which differs after a move.
        """
        if not (self._state and self._state.head):
            return {}  # The command made this repository, so nothing could have been committed.
        patch = self._commits.patch(self._repository, files)
        renamed = {each.path: each.old_path for each in listing(self._task.state, patch).items}
        found = {}
        for file in files:
            path = join(self._repository, file.path)
            if file.after and file.after.mode == GITLINK:
                if self._is_users_submodule(path, file.after):
                    found[path] = path
                continue
            old, new = patch[path]
            if self._holds(path, path, Change(old, new)):
                found[path] = path
            moved = (renamed.get(path), self._moved.get(path), self._gone.get(_digest(new)))
            for origin in filter(None, moved if new and not old else ()):
                inside = within(origin, self._repository)
                if inside and self._holds(path, origin, Change(self._in_head(origin), new)):
                    found[path] = origin
        return found

    def loss(self, path: str, after: Entry | None) -> Loss | None:
        """What becomes of the work in the user's file at `path`, if `after` takes its place."""
        if not (self._state and self._state.head):
            return None
        head, after = self._in_head(path), after if is_leaf(after) else None
        for mine in self._users_file(path, head):
            if self._same(head, after) or not after:
                return "reverted" if mine and after else "removed"
            if not mine or self._commits.alike(mine, after) or self._commits.alike(head, mine):
                return None
            heads, users, new = map(self._commits.text, (head, mine, after))
            if heads is None or users is None or new is None:
                return "rewritten"
            own, kept, left = self._own_lines(path), set(_lines(new)), _edits(heads, new)
            losses: set[Loss] = set()
            for edit in _edits(heads, users):
                lacking = _significant(edit.come - own.come) - kept
                deleted = not edit.come and edit.gone - own.gone
                if (lacking or deleted) and not any(_touch(edit, other) for other in left):
                    return "removed"
                if lacking:
                    losses.add("rewritten")
            return next(iter(losses), None)
        return None

    def is_staged_work(self, path: str) -> bool:
        """Whether the user's index has something at `path` that their HEAD has not."""
        return self._index.entry(self._name(path)) not in (None, self._at(self._tip, path))

    def _holds(self, path: str, origin: str, change: Change) -> bool:
        """Whether a change at `path` holds what the user did at `origin`."""
        head = self._in_head(origin)
        old, new = change
        for mine in self._versions(origin, head):
            if not (mine and new):
                if mine is new and head:
                    return True
            elif head and _is_executable(head) != _is_executable(mine) == _is_executable(
                new
            ) != _is_executable(old or head):
                return True
            elif not self._commits.alike(head, mine) and _digest(old) != new.digest:
                last = self._copy.entry(path)
                if self._commits.alike(new, mine) or self._in_lines(
                    origin, head, mine, change, last
                ):
                    return True
        return False

    def _versions(self, path: str, head: Entry | None) -> Iterator[Entry | None]:
        """The user's file and what they had staged, where those hold work of theirs."""
        name = self._name(path)
        staged = self._commits.entry(self._repository, self._index.entry(name))
        removed = not self._index.row(name) and not name.startswith(self._collapsed)
        if (staged or removed) and staged != head and not self._committed_since(path, staged):
            yield staged
        yield from self._users_file(path, head)

    def _users_file(self, path: str, head: Entry | None) -> Iterator[Entry | None]:
        """The base's file, if it holds work of the user's. None stands for their deletion."""
        name = self._name(path)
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
        texts = [self._commits.text(each) for each in (head, mine, *change, last)]
        whole = [text for text in texts if text is not None]
        if len(whole) < len(texts):
            return not self._commits.alike(change.after, head)
        heads, users, old, new, copys = whole
        committed = _together(_edits(old, new))
        own = self._own_lines(origin)
        kept = set(_lines(copys))
        for edit in _edits(heads, users):
            come, gone = _significant(edit.come - own.come), _significant(edit.gone - own.gone)
            if come & committed.come or (not edit.come and gone & committed.gone):
                return True
            # The task rewrote the user's lines, so only their place can tell.
            if come - kept and any(_touch(edit, other) for other in _edits(heads, new)):
                return True
        return False

    def _own_lines(self, path: str) -> _Edit:
        """The lines that this task's earlier commits to the workspace removed and added."""
        return _together(
            [
                edit
                for checkpoint in self._checkpoints(path)
                for edit in _edits(*(self._commits.text(side) or b"" for side in checkpoint))
            ]
        )

    def _is_users_submodule(self, path: str, new: GitEntry) -> bool:
        """Whether the user had the submodule at this commit, without having committed that."""
        record = record_of(private_git.record_folder(self._task), path)
        inner = load_state(record)
        tip = refs.resolve(inner.head, inner.refs) if inner else self._users_tip(path)
        if tip != new.oid:
            return False
        own = (record / "store").exists() and self._commits.store(path).is_new(new.oid)
        return not own and self._at(self._tip, path) != new

    def _checkpoints(self, path: str) -> list[Change]:
        """What this task, or one that shares its base by a fork, committed there; newest first."""
        sides = records.committed_at(self._task.state.ledger, path, self._task.row.frozen_at)
        return [Change(*(each if is_leaf(each) else None for each in pair)) for pair in sides]

    def _git_found_clean(self, path: str, entry: Entry | None) -> bool:
        """A filter can make a file differ from its blob in any way, so the index's stat decides."""
        name, found = self._name(path), self._task.frozen.find(path)
        row = self._index.row(name)
        if not (entry and found and row) or path in self._task.frozen.rewritten:
            return False
        seconds, nanoseconds, mode, size = struct.unpack_from(">8xII8xI8xI", row)
        seen = (seconds * 10**9 + nanoseconds, size, mode & stat.S_IXUSR)
        now = (found.stat.mtime, found.stat.size % 2**32, found.stat.mode & stat.S_IXUSR)
        unstaged = self._index.entry(name) == self._at(self._tip, path)
        return seen == now and unstaged and entry == self._frozen_entry(path)

    def _frozen_entry(self, path: str) -> Entry | None:
        return Reader(self._task.state, self._task.frozen, quick=True).entry(path)

    def _committed_since(self, path: str, entry: Entry | None) -> bool:
        """A sync brings in the files of the user's later commits, but not the commits."""
        if self._real_tip in (None, self._tip):
            return False
        with suppress(Unreadable):
            real = self._at(self._real_tip, path)
            return self._same(self._commits.entry(self._repository, real), entry)
        return False

    def _same(self, blob: Entry | None, file: Entry | None) -> bool:
        if blob is None or file is None:
            return blob is file
        return _is_executable(blob) == _is_executable(file) and self._commits.alike(blob, file)

    def _in_head(self, path: str) -> Entry | None:
        found = self._at(self._tip, path)
        return self._commits.entry(self._repository, found)

    def _at(self, commit: str | None, path: str) -> GitEntry | None:
        return self._commits.store(self._repository).item_at(commit, self._inner(path))

    def _users_tip(self, repository: str) -> str | None:
        with suppress(Unreadable, OSError):
            if dirs := user_repository.git_dirs(self._task.state.root / repository):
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
    def _index(self) -> SortedIndex:
        return SortedIndex.read(DiskFolder(self._record))

    @cached_property
    def _skipped(self) -> set[bytes]:
        return self._index.skipped()

    @cached_property
    def _collapsed(self) -> tuple[bytes, ...]:
        return self._index.sparse_folders()

    @cached_property
    def _moved(self) -> dict[str, str | None]:
        """Where each file that the task moved came from."""
        return {each.path: each.old_path for each in listing(self._task.state, self._files).items}

    @cached_property
    def _gone(self) -> dict[str | None, str]:
        """The files that the task deleted, by digest. A commit may hold one under another name."""
        deleted = ((path, old) for path, (old, new) in self._files.items() if old and not new)
        return {old.digest: path for path, old in deleted if old.size}


def by_repository(task: OpenTask, commits: Commits, files: Patch) -> Callable[[str], Uncommitted]:
    """Gives each repository's `Uncommitted`, and makes it only once."""
    return cache(lambda repository: Uncommitted(task, commits, repository, files))


def _digest(entry: Entry | None) -> str | None:
    return entry.digest if entry else None


def _is_executable(entry: Entry) -> bool:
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


def _significant(lines: frozenset[bytes]) -> frozenset[bytes]:
    """Blank lines and lone brackets are in everyone's edits, so they count only on their own."""
    return frozenset(line for line in lines if line.strip(b"{}[]();,")) or lines


def _touch(one: _Edit, other: _Edit) -> bool:
    return one.start <= other.stop and other.start <= one.stop
