"""Finding the changes that take away the user's uncommitted work, and what then keeps that work.

`git commit` on a new branch followed by a switch back, `hg shelve` and `jj new` all move the
user's edits out of the files and into version control. That place is the work's keeper. The
task's changes then delete or revert the user's files, which is safe only if the keeper arrives too.
"""

import hashlib
import os
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from cowtask.lazy import NamedTuple
from cowtask.runner.changes.moves import ListedChange
from cowtask.runner.errors import DamageError
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import LARGE, DiskFolder, Unreadable, read, read_text
from cowtask.runner.git.formats.index import blob_id, item, read_index
from cowtask.runner.git.formats.state import GitState, no_repository, unknown_format
from cowtask.runner.git.private.record import load_state, record_of
from cowtask.runner.git.work import GitChange
from cowtask.runner.patch import Entry, Patch, is_leaf
from cowtask.runner.review.commits import Commits
from cowtask.runner.review.git_verdicts import Reviewed
from cowtask.runner.review.uncommitted import by_repository
from cowtask.runner.state import records
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.paths import ancestors, base_name, join, parent, within
from cowtask.semantic.libgit2 import pygit2


class Keeper(NamedTuple):
    """Where the work is that one change takes away."""

    lines: tuple[GitChange, ...] = ()
    """The branches, tags, HEAD or index that are known to hold it."""
    perhaps: str = ""
    """Otherwise, the name of something that stays in the copy and may hold it.

    With neither, nothing keeps the work, as after `git reset --hard`.
    """


def find(
    task: OpenTask,
    files: Patch,
    items: Sequence[ListedChange],
    git: Sequence[Reviewed],
    others: Sequence[str],
) -> dict[str, Keeper]:
    """By the path of each such item. `others` are folders such as `.hg` that hold new work."""
    with Commits(task, files) as commits:
        search = _Search(task, commits, files, git, others)
        return {each.path: keeper for each in items if (keeper := search.keeper(each)) is not None}


class _Search:
    def __init__(
        self,
        task: OpenTask,
        commits: Commits,
        files: Patch,
        git: Sequence[Reviewed],
        others: Sequence[str],
    ) -> None:
        self._task, self._commits, self._git, self._others = task, commits, git, others
        self._uncommitted = by_repository(task, commits, files)
        self._record = cache(lambda name: record_of(private_git.record_folder(task), name))
        self._base = cache(lambda name: _base_state(self._record(name)))
        self._committed = cache(lambda name: _committed_in_index(self._record(name)))
        self._is_repository = cache(lambda name: os.path.lexists(task.state.root / name / ".git"))

    def keeper(self, change: ListedChange) -> Keeper | None:
        path = change.old_path or change.path
        repository = next(filter(self._is_repository, ancestors(path)), "")
        base = self._base(repository)
        readable = bool(base.head) and not unknown_format(base.config)
        perhaps = ""
        for top in (top for top in self._others if within(path, parent(top))):
            # Jujutsu keeps git's HEAD on the last finished commit, so git can tell what is new.
            if readable and top == join(repository, ".jj"):
                perhaps = top
            elif self._may_lose(path, change, top):
                return Keeper(perhaps=top)
        git = [each for each in self._git if each.line.repository == repository]
        if not base.head:
            return None
        unseen = next((each.line for each in git if each.line.may_hide_work), None)
        if readable:
            with suppress(Unreadable):
                return self._in_git(path, change, repository, git, perhaps, unseen)
        if unseen and self._may_lose(path, change, join(repository, ".git")):
            return Keeper(perhaps=_name(unseen))
        return None

    def _in_git(
        self,
        path: str,
        change: ListedChange,
        repository: str,
        git: list[Reviewed],
        other: str,
        unseen: GitChange | None,
    ) -> Keeper | None:
        lines = tuple(each.line for each in git if path in each.keeps)
        loss = self._uncommitted(repository).loss(path, change.after)
        if loss and lines:
            heads = (each.line.values[0] for each in git if each.line.kind == "head")
            branch = refs.short(refs.branch_of(next(heads, self._base(repository).head)) or "")
            checked_out = any(
                line.kind in ("head", "index") or line.name == branch for line in lines
            )
            # Editing the user's lines after committing them is an ordinary edit.
            return None if loss == "rewritten" and checked_out else Keeper(lines)
        if loss and other:
            return Keeper(perhaps=other)
        if loss in ("reverted", "removed") and unseen:
            return Keeper(perhaps=_name(unseen))
        return Keeper() if loss == "reverted" else None

    def _may_lose(self, path: str, change: ListedChange, top: str) -> bool:
        """For version control whose commits cannot be compared with the user's file.

        The file is in no commit of `top`, and the change drops lines of it or goes back to a
        committed version.
        """
        mine, after = (side if is_leaf(side) else None for side in (change.before, change.after))
        # What this task has committed to the workspace is not the user's work.
        for old, new in records.committed_at(
            self._task.state.ledger, path, self._task.row.frozen_at
        ):
            if mine and new and new.digest == mine.digest:
                mine = old if is_leaf(old) else None
        if mine is None or (after and after.digest == mine.digest):
            return False
        if self._is_committed(path, mine, top):
            return False
        old_text, new_text = map(self._commits.text, (mine, after))
        if after is None or old_text is None or new_text is None:
            return True
        dropped = set(old_text.splitlines()) - set(new_text.splitlines())
        return bool(dropped) or self._is_committed(path, after, top)

    def _is_committed(self, path: str, entry: Entry, top: str) -> bool:
        """False too where that cannot be shown, as in Sapling."""
        state, inner = self._task.state, path[len(parent(top)) :].lstrip("/")
        if not state.store.fits(entry):
            return False
        data, folder = state.store.read(entry, path), state.root / top
        with suppress(Unreadable, OSError, struct.error, IndexError, pygit2.GitError):
            match base_name(top):
                case ".git":
                    oid = self._committed(parent(top)).get(os.fsencode(inner), "")
                    texts = (data, data.replace(b"\r\n", b"\n"))
                    return any(oid == blob_id(text, len(oid) // 2) for text in texts)
                case ".hg":
                    return _in_mercurial(folder, inner, data)
                case ".jj":
                    store = folder / "repo/store"
                    git = store / read_text(DiskFolder(store, trusted=True), "git_target")
                    return pygit2.Odb(str(git / "objects")).exists(blob_id(data))
                case ".svn":
                    digest = hashlib.sha1(data).hexdigest()
                    return (folder / f"pristine/{digest[:2]}/{digest}.svn-base").exists()
        return False


def _base_state(record: Path) -> GitState:
    # Status names a damaged record, and the files must stay within reach of `commit --no-git`.
    with suppress(DamageError):
        return load_state(record) or no_repository()
    return no_repository()


def _name(line: GitChange) -> str:
    return (
        join(line.repository, ".git")
        if line.kind == "repository"
        else f"git {line.kind} {line.name}"
    )


def _committed_in_index(record: Path) -> dict[bytes, str]:
    """The blobs of the base's index, unless some may be only staged.

    A commit or a checkout leaves its tree cached in the index, and `git add` clears that.
    """
    folder = DiskFolder(record)
    if not re.search(rb"(?s)TREE.{4}\0\d+ \d+\n", read(folder, "index", LARGE) or b""):
        return {}
    staged = read_index(folder).staged().items()
    return {name: entry.oid for name, value in staged if (entry := item(value))}


def _in_mercurial(folder: Path, path: str, data: bytes) -> bool:
    """A revision's id is the hash of its parents' ids and its text, so none need be unpacked."""

    def escaped(found: re.Match[bytes]) -> bytes:
        byte = found[0]
        return b"_" + byte.lower() if byte.isupper() or byte == b"_" else b"~%02x" % byte[0]

    name = re.sub(rb'[^ -}]|[A-Z_\\:*?"<>|]|(?<![^/])[. ]', escaped, os.fsencode(path))
    log = read(DiskFolder(folder, trusted=True), f"store/data/{os.fsdecode(name)}.i", LARGE) or b""
    ids: list[bytes] = []
    for size, parents, node in _revisions(log):
        named = sorted(ids[number] if number >= 0 else bytes(20) for number in parents)
        if size == len(data) and hashlib.sha1(b"".join((*named, data))).digest() == node:
            return True
        ids.append(node)
    return False


def _revisions(log: bytes) -> Iterator[tuple[int, list[int], bytes]]:
    """The size, the parents' numbers and the id of each revision in the index of a revlog."""
    at, holds_data = 0, log[:2] in (b"\0\1", b"\0\3")
    while at < len(log):
        stored, size, *parents, node = struct.unpack_from(">8xii8xii20s", log, at)
        yield size, parents, node
        at += 64 + (max(stored, 0) if holds_data else 0)
