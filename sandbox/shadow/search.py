"""Searching a trusted tree for a few names, without listing the folders that are as they were.

A folder's stamp changes whenever its names do. So a later search makes one stat for each folder,
and none for any file.
"""

import errno
import os
import stat
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress

from cowtask.sandbox.paths import join
from cowtask.sandbox.shadow.cores import in_batches, on_all_cores
from cowtask.sandbox.system import native
from cowtask.sandbox.tree import Stat, Tree

Listing = tuple[tuple[int, ...], tuple[str, ...], tuple[str, ...]]
"""A folder's stamp, its subfolders, and its wanted names. An empty stamp says nothing."""

Listings = dict[str, Listing]

Pick = Callable[[str, list[os.DirEntry[str]]], Iterable[str]]
"""Gives the wanted names among a folder's entries, of which only a `.git` can be a folder.

It may run in a fork, so it changes nothing.
"""

_BATCH = 40


def search(
    tree: Tree,
    tops: Iterable[str],
    known: Listings,
    wanted: Pick,
    inodes: Collection[int] = (),
) -> Listings:
    """The folders from `tops` down. The names of `inodes` are wanted too. A `.git` is only a name.

    `known` is what an earlier search for the same names and inodes gave.
    """
    root, started = tree.folder(""), time.time_ns()
    # FAT, FUSE and network disks need not keep a folder's times, and have no generations.
    stamped = None if native.generation(root) is None else os.fstat(root).st_dev
    found: Listings = {}

    def list_all(unknown: Sequence[tuple[str, tuple[int, ...]]]) -> Listings:
        return {folder: (stamp, *_list(tree, folder, wanted, inodes)) for folder, stamp in unknown}

    # It goes level by level, so that all cores can share a first search.
    level = list(tops)
    while level:
        listed: Listings = {}
        unknown = []
        for folder in level:
            own = _status(tree, root, folder)
            if own is None or not stat.S_ISDIR(own.st_mode):
                continue
            stamp = (own.st_ino, own.st_mtime_ns, own.st_ctime_ns)
            if (listing := known.get(folder)) and listing[0] == stamp:
                listed[folder] = listing
            else:
                trusted = own.st_dev == stamped and Stat.of(own).settled(started)
                unknown.append((folder, stamp if trusted else ()))
        for part in on_all_cores(list_all, in_batches(unknown, _BATCH)):
            listed |= part
        found |= listed
        level = [join(folder, name) for folder, listing in listed.items() for name in listing[1]]
    return found


def _status(tree: Tree, root: int, folder: str) -> os.stat_result | None:
    try:
        return os.lstat(folder or ".", dir_fd=root)
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:
            return tree.lstat(folder)
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EACCES):
            return None
        raise


def _list(
    tree: Tree, folder: str, wanted: Pick, inodes: Collection[int]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    folders, others = [], []
    with (
        suppress(FileNotFoundError, NotADirectoryError, PermissionError),
        os.scandir(tree.folder(folder)) as entries,
    ):
        for entry in entries:
            if entry.is_dir(follow_symlinks=False) and entry.name != ".git":
                folders.append(entry.name)
            else:
                others.append(entry)
    linked = (entry.name for entry in others if entry.inode() in inodes) if inodes else ()
    return tuple(folders), tuple(sorted({*wanted(folder, others), *linked}))
