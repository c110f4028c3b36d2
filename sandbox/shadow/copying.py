"""Copying many paths at once, with their modes and times."""

import errno
import os
import stat
from collections.abc import Callable, Sequence
from contextlib import closing
from operator import itemgetter
from pathlib import Path

from cowtask.sandbox import disk
from cowtask.sandbox.shadow.sharing import in_batches, on_all_cores
from cowtask.sandbox.tree import Found, Tree

Progress = Callable[[int, int], None]
"""Told how much is done, of how much."""

Items = Sequence[tuple[str, Found]]

OPAQUE = "user.overlay.opaque"
_BLOCK = 4096
_BATCH = 200
_RESERVE = 16 << 20


def check_space(items: Items, target: Path) -> None:
    """Refuse at once what would fill the disk half-way."""
    needed = sum(found.stat.size + _BLOCK for _, found in items)
    space = os.statvfs(target)
    free = space.f_bavail * space.f_frsize
    if needed + min(needed, _RESERVE) > free and not _reflinks(items, target):
        sizes = f"it needs {needed / 2**20:,.0f} MiB, and {free / 2**20:,.0f} MiB are free"
        raise OSError(
            errno.ENOSPC, f"Not enough disk space to copy the workspace ({sizes})", target
        )


def _reflinks(items: Items, target: Path) -> bool:
    import tempfile

    for path, found in items:
        if found.stat.is_file and found.stat.size:
            with open(found.tree.open(path)) as source, tempfile.TemporaryFile(dir=target) as trial:
                return disk.reflink(source.fileno(), trial.fileno())
    return False


def copy_items(
    items: Items,
    target: Path,
    progress: Progress | None = None,
    *,
    also: Callable[[Tree], None] | None = None,
    layer: bool = False,
) -> None:
    """Copy items, among them the folders that they lie in, into a folder that exists.

    `also` adds to the result while its folders are still writable. With `layer`, an overlay's
    whiteouts and opaque folders are kept.
    """
    check_space(items, target)
    folders: list[tuple[str, Found]] = []
    leaves: list[tuple[str, Found]] = []
    for item in items:
        (folders if stat.S_ISDIR(item[1].stat.mode) else leaves).append(item)
    folders.sort(key=itemgetter(0))
    with Tree(target) as tree:
        for path, found in folders:
            disk.make_folder(tree.place(path))
            if layer and is_opaque(found.tree, path):
                os.setxattr(tree.folder(path), OPAQUE, b"y")
        batches = in_batches(leaves, _BATCH)
        copied = on_all_cores(lambda batch: _copy_leaves(batch, tree, layer), batches)
        with closing(copied):
            for done, _ in enumerate(copied, 1):
                if progress:
                    progress(done, len(batches))
        if also:
            also(tree)
        for path, found in reversed(folders):
            fd = tree.folder(path)
            if source := found.tree.lstat(path):
                os.utime(fd, ns=(source.st_atime_ns, source.st_mtime_ns))
            disk.set_mode(fd, _readable(found.stat.mode, 0o500))


def is_opaque(tree: Tree, folder: str) -> bool:
    try:
        return os.getxattr(tree.folder(folder), OPAQUE) == b"y"
    except OSError as error:
        if error.errno in (errno.ENODATA, errno.ENOENT, errno.ENOTSUP):
            return False
        raise


def _readable(mode: int, bits: int) -> int:
    # The copy is ours, so what was readable as group or other must be readable as its owner.
    return mode & 0o777 | bits


def _copy_leaves(items: Items, target: Tree, layer: bool) -> None:
    for path, (source, found) in items:
        try:
            if stat.S_ISREG(found.mode):
                _copy_file(source, path, target)
            elif found.is_link:
                disk.make_link(target.place(path), source.link_target(path))
            elif layer and stat.S_ISCHR(found.mode):
                disk.make_whiteout(target.place(path))
        except FileNotFoundError:
            continue  # It was removed since the walk, and its stat will not match again.


def _copy_file(source: Tree, path: str, target: Tree) -> None:
    reading, original = source.open_and_stat(path)
    try:
        writing = disk.create(target.place(path))
        try:
            disk.copy(reading, writing, original.st_size)
            disk.set_mode(writing, _readable(original.st_mode, 0o400))
            os.utime(writing, ns=(original.st_atime_ns, original.st_mtime_ns))
        finally:
            os.close(writing)
    finally:
        os.close(reading)
