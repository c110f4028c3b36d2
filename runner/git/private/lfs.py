"""Letting git-lfs in the copy read the user's objects, which it must never be able to change.

They are borrowed as git's own are, from a read-only folder of hard links.
"""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cowtask import lazy
from cowtask.runner.errors import TaskError
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import lfs
from cowtask.runner.git.private.objects import SETTLED_NS, copy_durably, object_folders
from cowtask.runner.git.private.record import LFS_LEFT_OUT
from cowtask.runner.git.user_repository import GitDirs
from cowtask.sandbox import disk

_OID = lazy.pattern(r"[0-9a-f]{64}")
_MEMO = "large/linked.json"
# Each link costs every task a few blocks.
_MOST_LINKS = 1_000


def stored_elsewhere(dirs: GitDirs) -> bool:
    return not all(folder.resolve().is_relative_to(dirs.common) for folder in _sources(dirs))


def stamps(dirs: GitDirs) -> list[tuple[str, int]]:
    """Times that change as objects arrive, for each passes through `tmp` or `incomplete`."""
    found = []
    for folder in _sources(dirs):
        beside = (folder.with_name(name) for name in ("tmp", "incomplete"))
        for path in (folder, *beside, *(folder / name for name in sorted(_names(folder)))):
            with suppress(OSError):
                found.append((str(path), path.stat().st_mtime_ns))
    return found


def lend_objects(dirs: GitDirs, git: Path, record: Path, shared: Path, *, alone: bool) -> None:
    """If this copy is `alone` in using `shared`, what the user has pruned is dropped there too."""
    if not _sources(dirs):
        return
    oids, complete = _share(dirs, shared, alone=alone)
    if not complete:
        disk.touch(record / LFS_LEFT_OUT)
    alternate = os.fsencode(f"{shared / lfs.ALTERNATE}\n")
    disk.write_file(git / "objects/info/alternates", alternate, flags=os.O_APPEND)
    # `git lfs fsck` and `git lfs push` look only in the repository's own folder.
    for path in map(lfs.path_of, oids):
        disk.make_folders((git / "lfs/objects" / path).parent)
        disk.make_link(git / "lfs/objects" / path, shared / lfs.BORROWED / path)


def unlink_from_user(objects: Path) -> None:
    """Turn the hard links into copies, for a command that nothing keeps from writing to them."""
    for shared in (objects, *objects.glob("modules/*")):
        paths = _listing(shared / lfs.BORROWED).values()
        linked = [(path, path) for path in paths if os.stat(path).st_nlink > 1]
        try:
            copy_durably(linked, shared / f"large/copying-{os.getpid()}")
        except OSError as error:
            raise TaskError(
                f"cannot copy your Git LFS objects for a run without a sandbox: {error}",
                hint="a run in a sandbox needs no copy of them",
            ) from error


def _sources(dirs: GitDirs) -> list[Path]:
    """The user's folder of objects, and those that it borrows from."""
    borrowed = (path.with_name("lfs") for path in object_folders(dirs.common / "objects")[1:])
    folders = (folder / "objects" for folder in (user_repository.lfs_storage(dirs), *borrowed))
    return [folder for folder in folders if os.path.isdir(folder)]


def _share(dirs: GitDirs, shared: Path, *, alone: bool) -> tuple[list[str], bool]:
    """Fill `shared`. Returns the objects that the copy gets a link to, and whether it is whole."""
    started, now = time.time_ns(), stamps(dirs)
    key = ascii((now, alone))
    with suppress(OSError, ValueError):
        remembered, oids = json.loads((shared / _MEMO).read_bytes())
        if remembered == key:
            return oids, True
    disk.discard(shared / _MEMO)
    disk.make_folders(shared / lfs.ALTERNATE)
    folder = shared / lfs.BORROWED
    disk.make_folders(folder)
    users = {oid: path for top in _sources(dirs)[::-1] for oid, path in _listing(top).items()}
    present = _listing(folder)
    for oid in present.keys() - users.keys() if alone else ():
        disk.remove(present[oid])
    missing = {users[oid]: f"{folder}/{lfs.path_of(oid)}" for oid in users.keys() - present.keys()}
    complete = _link_or_copy(missing, shared)
    oids = list(users.keys() & _listing(folder).keys()) if len(users) <= _MOST_LINKS else []
    if complete and all(stamp < started - SETTLED_NS for _, stamp in now):
        disk.save(shared / _MEMO, json.dumps([key, oids]).encode())
    return oids, complete


def _link_or_copy(targets: dict[str, str], shared: Path) -> bool:
    """Copies take at most half of the free space, newest first. Returns whether all got there."""
    unlinked = []
    for origin, target in targets.items():
        disk.make_folders(os.path.dirname(target))
        # The user's git-lfs may prune at any time.
        with suppress(FileNotFoundError):
            try:
                disk.hard_link(os.path.realpath(origin), target)
            except OSError:
                unlinked.append((origin, os.stat(origin)))
    copies, room = [], shutil.disk_usage(shared).free // 2
    for origin, status in sorted(unlinked, key=lambda each: -each[1].st_mtime_ns):
        if status.st_size <= room and os.access(origin, os.R_OK):
            copies.append((origin, targets[origin]))
            room -= status.st_size
    copy_durably(copies, shared / f"large/copying-{os.getpid()}")
    return len(copies) == len(unlinked)


def _listing(top: Path) -> dict[str, str]:
    return {
        name: f"{folder}/{name}"
        for folder in _leaves(top)
        for name in _names(folder)
        if _OID.fullmatch(name) and f"{folder}/{name}".endswith(lfs.path_of(name))
    }


def _leaves(top: Path) -> Iterator[str]:
    for first in _names(top):
        yield from (f"{top}/{first}/{second}" for second in _names(f"{top}/{first}"))


def _names(folder: Path | str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
