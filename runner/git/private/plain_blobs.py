"""Telling the stand-in filter what the user's filtered blobs look like in the work tree."""

import os
import stat
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import attributes, gitcrypt, refs
from cowtask.runner.git.formats.folder import DiskFolder, Unreadable
from cowtask.runner.git.formats.index import GitEntry, blob_id, item, read_index
from cowtask.runner.git.formats.state import GitState, no_repository, unknown_format
from cowtask.runner.git.private import stand_in
from cowtask.runner.git.private.filters import Filter, Known, save_known
from cowtask.runner.git.private.record import load_state
from cowtask.runner.git.user_repository import GitDirs
from cowtask.sandbox import disk
from cowtask.semantic.libgit2 import pygit2

if TYPE_CHECKING:
    from cowtask.runner.git.store import ObjectStore

_MOST_TIPS = 32


def write_plain(
    filters: list[Filter], dirs: GitDirs, worktree: Path, git: Path, record: Path, shared: Path
) -> None:
    """Give the stand-in the plain contents of the blobs that the command is likely to check out.

    With git-crypt's key, those are what is staged and what the branches' tips have. For other
    filters they are each file that has not changed since the index saw it.
    """
    unlocked = {each.name: each for each in filters if not each.locked}
    named = attributes.in_workspace(worktree, user_repository.attribute_files(worktree, dirs))
    index = read_index(DiskFolder(record))
    folder, known = git / stand_in.FOLDER, Known({each.name: each for each in filters}, {}, [])

    def keep(driver: str, blob: str, data: bytes) -> None:
        known.plain[blob] = plain = blob_id(data, index.hash_size)
        if unlocked[driver].encrypts and data:
            known.secret.append(plain)
        disk.write_file(folder / "plain" / blob, data)
        disk.write_file(folder / "stored" / f"{unlocked[driver].file_name}-{plain}", blob.encode())

    rows, staged = dict(index.rows), []
    for name, entry in index.staged().items() if unlocked else ():
        path = os.fsdecode(name)
        if (driver := named.filter_of(path)) in unlocked and (found := item(entry)):
            staged.append((path, found, driver))

    base = load_state(record) or no_repository()
    keys = {driver: some for driver in unlocked if (some := gitcrypt.read_keys(dirs, driver))}
    if keys and not unknown_format({k: v for k, v in base.config.items() if "refstorage" not in k}):
        from cowtask.runner.git.store import create_store, open_store

        create_store(record, (shared,), base.shallow)
        with open_store(record) as store:
            others = [(path, found, named.filter_of(path)) for path, found in _at_tips(base, store)]
            for found, driver in {(found, driver) for _, found, driver in (*staged, *others)}:
                with suppress(Unreadable):
                    data = store.content(found) if driver in keys else b""
                    if (plain := gitcrypt.decrypt(data, keys.get(driver, ()))) is not None:
                        keep(driver, found.oid, plain)
    for path, found, driver in staged:
        if found.oid not in known.plain and stat.S_ISREG(found.mode):
            plain = _if_unchanged(worktree / path, rows[os.fsencode(path)])
            if plain is not None:
                keep(driver, found.oid, plain)
    secret_paths = [path for path, _, driver in staged if unlocked[driver].encrypts]
    save_known(record, known._replace(secret_paths=secret_paths))


def _at_tips(base: GitState, store: "ObjectStore") -> Iterator[tuple[str, GitEntry]]:
    """The files of HEAD, and those that differ in the newest branches and stashes."""

    def commit(value: str) -> pygit2.Commit | None:
        oid = refs.resolve(value, base.refs)
        with suppress(ValueError, OSError, pygit2.GitError):
            if oid and isinstance(found := store.repository.get(oid), pygit2.Commit):
                return found
        return None

    branches = (v for k, v in base.refs.items() if k.startswith((refs.BRANCHES, "refs/remotes/")))
    tips = filter(None, map(commit, {*branches, *base.stash}))
    newest = sorted(tips, key=lambda tip: -tip.commit_time)[:_MOST_TIPS]
    previous = None
    for tip in filter(None, (commit(base.head), *newest)):
        # A partial clone may lack trees.
        with suppress(KeyError, OSError, pygit2.GitError):
            diff = tip.tree.diff_to_tree(previous) if previous else tip.tree.diff_to_tree()
            previous = previous or tip.tree
            for file in (delta.old_file for delta in diff.deltas):
                if stat.S_ISREG(file.mode):
                    yield os.fsdecode(file.raw_path), GitEntry(int(file.mode), str(file.id))


def _if_unchanged(file: Path, row: bytes) -> bytes | None:
    """The file's contents, if its time and size are those in its row of the index."""
    seconds, nanoseconds, size = struct.unpack_from(">8xII20xI", row)
    with suppress(OSError):
        found = file.lstat()
        whole, rest = divmod(found.st_mtime_ns, 10**9)
        # A young row loses its size when the index is rewritten, and some gits keep only seconds.
        same = seconds == whole and nanoseconds in (0, rest) and size in (0, found.st_size)
        if same and stat.S_ISREG(found.st_mode):
            return file.read_bytes()
    return None
