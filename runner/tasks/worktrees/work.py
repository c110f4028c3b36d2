"""The work that a worktree or a clone holds. This loads only if the task has one."""

import hashlib
import os
import re
import stat
import struct
from collections.abc import Iterator

from cowtask import lazy
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import (
    LARGE,
    DiskFolder,
    Folder,
    Subfolder,
    Unreadable,
    read,
)
from cowtask.runner.git.formats.index import GITLINK, parse_index
from cowtask.runner.git.private.record import load_state
from cowtask.runner.tasks.ignores import Ignores, outer_rules
from cowtask.runner.tasks.worktree_links import COPY, Places
from cowtask.sandbox.paths import join
from cowtask.sandbox.tree import Stat, Tree, read_small

# Git notes in the index the tree that it equals, and voids that note when anything is staged.
_KNOWN_TREE = lazy.pattern(rb"TREE.{4}\0\d+ \d+\n", re.DOTALL)


def git_folder(places: Places, stored: str) -> Folder:
    return Subfolder(DiskFolder(places.task.folder), stored)


def edits(places: Places, files: Tree, git: str) -> Iterator[str]:
    """The paths that differ from the index: edited, deleted, or untracked and not ignored."""
    folder = git_folder(places, git)
    index = parse_index(read(folder, "index", LARGE), folder)
    written = folder.entries("").get("index")
    skipped = set(map(os.fsdecode, index.skipped()))
    rows = {os.fsdecode(name): row for name, row in index.rows}
    missing = rows.keys() - skipped
    ignores = Ignores(
        lambda path: read_small(files, path),
        lambda: outer_rules(places.task.state.root, places.task.shadow.files),
        places.task.folder / "no index",
        None,
        "",
    )
    holders = {path[:at] for path in rows for at, letter in enumerate(path) if letter == "/"}
    pending = [""]
    while pending:
        above = pending.pop()
        for name, found in sorted(files.listing(above).items()):
            path = join(above, name)
            if path in rows:
                missing.discard(path)
                if _differs(files, path, found, rows[path], index.hash_size, written):
                    yield path
            elif path in holders:
                pending.append(path)
            elif name != ".git" and not ignores.ignored(path, found.is_folder):
                if found.is_folder:
                    pending.append(path)
                else:
                    yield path
    yield from sorted(missing)


def may_have_staged(places: Places, git: str) -> bool:
    data = read(git_folder(places, git), "index", LARGE)
    return data is not None and not _KNOWN_TREE.search(data)


def named_commits(places: Places, git: str = f"{COPY}/.git") -> set[str]:
    """The commits at which the refs of a repository stand."""
    return set(refs.read_refs(git_folder(places, git)).values())


def commits_on_no_branch(places: Places, head: str) -> tuple[str, ...]:
    """The subjects, newest first, of the commits that no ref of the copy or its base reaches."""
    if not re.fullmatch("[0-9a-f]{40}", head) or head in (known := named_commits(places)):
        return ()
    from cowtask.runner.git.store import create_store, open_store

    task = places.task
    record = task.copy_folder / "git"
    if (base := load_state(record)) is None:
        return ()
    if not (record / "store/HEAD").exists():
        create_store(record, [task.state.folder / "objects"], base.shallow)
    known |= {base.head, *base.refs.values(), places.line(f"{COPY}/.git/HEAD")}
    with open_store(record, copy=git_folder(places, f"{COPY}/.git")) as store:
        tips = {tip for tip in known if re.fullmatch("[0-9a-f]{40}", tip)}
        return tuple(store.commit(oid).subject for oid in store.commits(head, tips))


def clone_has_work(places: Places, folder: str) -> bool:
    """Whether it holds anything that cloning the copy again would not give. In doubt it does."""
    git = f"{folder}/.git"
    try:
        values = refs.read_refs(git_folder(places, git))
        fetched = {value for name, value in values.items() if name.startswith("refs/remotes/")}
        tips = {*values.values(), places.line(f"{git}/HEAD"), places.line(f"{git}/ORIG_HEAD")}
        own = {tip for tip in tips if tip and not tip.startswith(refs.SYMBOLIC)} - fetched
        if own - named_commits(places) or may_have_staged(places, git):
            return True
        if places.has(f"{git}/worktrees") or places.has(f"{git}/reftable"):
            return True
        with Tree(places.tree.folder(folder)) as files:
            return any(edits(places, files, git))
    except (Unreadable, OSError):
        return True


def _differs(
    files: Tree, path: str, found: Stat, row: bytes, hash_size: int, written: Stat | None
) -> bool:
    seconds, nanoseconds, mode, size = struct.unpack_from(">8xII8xI8xI", row)
    if mode == GITLINK:
        return False
    if stat.S_IFMT(mode) != stat.S_IFMT(found.mode):
        return True
    if found.is_file and (mode ^ found.mode) & stat.S_IXUSR:
        return True
    if size == found.size & 0xFFFFFFFF:
        # A write in the tick in which the index was written need not change the file's time.
        same_time = divmod(found.mtime, 10**9) == (seconds, nanoseconds)
        if same_time and written and found.mtime < written.mtime:
            return False
    elif size:
        return True
    digest = hashlib.new("sha1" if hash_size == 20 else "sha256", b"blob %d\0" % found.size)
    if found.is_link:
        digest.update(files.link_target(path))
    else:
        with open(files.open(path), "rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.digest() != row[40 : 40 + hash_size]
