"""Copying many paths at once, with their modes and times."""

import errno
import os
import stat
from collections.abc import Callable, Sequence
from contextlib import closing
from operator import itemgetter
from pathlib import Path

from cowtask.sandbox import disk, rights
from cowtask.sandbox.shadow import origins
from cowtask.sandbox.system import native
from cowtask.sandbox.tree import Found, Tree

Progress = Callable[[int, int], None]
"""Told how much is done, of how much."""

Items = Sequence[tuple[str, Found]]

OPAQUE = "user.overlay.opaque"
_BLOCK = 4096
_BATCH = 200
_RESERVE = 16 << 20
_BARE = rights.Rights(rights.AS_MADE, rights.AS_MADE, {}, -1)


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
    for path, found in items:
        if found.stat.is_file and found.stat.size:
            with open(found.tree.open(path)) as source:
                return disk.shares_blocks(source.fileno(), target)
    return False


def copy_items(
    items: Items,
    target: Path,
    progress: Progress | None = None,
    *,
    also: Callable[[Tree], None] | None = None,
    layer: bool = False,
    real: Callable[[Found], bool] = lambda _: False,
) -> None:
    """Copy items, among them the folders that they lie in, into a folder that exists.

    `also` adds to the result while its folders are still writable. With `layer`, an overlay's
    whiteouts and opaque folders are kept. `real` says which items lie in the workspace, and so
    have rights for which the copy gets stand-ins.
    """
    from cowtask.sandbox.shadow.cores import in_batches, on_all_cores

    check_space(items, target)
    folders: list[tuple[str, Found]] = []
    leaves: list[tuple[str, Found]] = []
    for item in items:
        (folders if stat.S_ISDIR(item[1].stat.mode) else leaves).append(item)
    folders.sort(key=itemgetter(0))
    with Tree(target) as tree:
        # What is copied must inherit nothing, though the target lies under a default ACL.
        top = rights.of_open(tree.folder(""))
        origins.put(tree.folder(""), {}, top.mode & 0o777, top)
        for path, found in folders:
            disk.make_folder(tree.place(path))
            if layer and is_opaque(found.tree, path):
                disk.set_attribute(tree.folder(path), OPAQUE, b"y")
        copier = _Copier(tree, layer, real)
        batches = in_batches(leaves, _BATCH)
        copied = on_all_cores(lambda batch: copier.copy_leaves(batch), batches)
        with closing(copied):
            for done, _ in enumerate(copied, 1):
                if progress:
                    progress(done, len(batches))
        if also:
            also(tree)
        for path, found in reversed(folders):
            fd, attributes = tree.folder(path), {}
            if source := found.tree.lstat(path):
                attributes = copier.attributes(path, found, found.tree.place(path), source)
                disk.set_times(fd, source.st_atime_ns, source.st_mtime_ns)
            _finish(fd, attributes, _readable(found.stat.mode, 0o500))


def is_opaque(tree: Tree, folder: str) -> bool:
    try:
        return native.attribute(tree.folder(folder), OPAQUE) == b"y"
    except OSError as error:
        if error.errno in (errno.ENODATA, errno.ENOENT, errno.ENOTSUP):
            return False
        raise


def _readable(mode: int, bits: int) -> int:
    # The copy is ours, so what was readable as group or other must be readable as its owner.
    return mode & 0o777 | bits


def _finish(fd: int, attributes: origins.Attributes, mode: int) -> None:
    if attributes:
        origins.put(fd, attributes, mode, _BARE)
    else:
        disk.set_mode(fd, mode)


class _Copier:
    def __init__(self, target: Tree, layer: bool, real: Callable[[Found], bool]) -> None:
        self._target, self._layer, self._real = target, layer, real
        self._unmasked: dict[int, bool] = {}
        """Whether the umask lets a file be made with a mode, which saves a call."""

    def attributes(
        self, path: str, found: Found, source: int | disk.Place, status: os.stat_result
    ) -> dict[str, bytes]:
        had = rights.of(source, status)
        return origins.for_copy(had, path) if self._real(found) else origins.own(had.attributes)

    def copy_leaves(self, items: Items) -> None:
        for path, found in items:
            try:
                if stat.S_ISREG(found.stat.mode):
                    self._copy_file(path, found)
                elif found.stat.is_link:
                    disk.make_link(self._target.place(path), found.tree.link_target(path))
                elif self._layer and stat.S_ISCHR(found.stat.mode):
                    disk.make_whiteout(self._target.place(path))
            except FileNotFoundError:
                continue  # It was removed since the walk, and its stat will not match again.

    def _copy_file(self, path: str, found: Found) -> None:
        reading, original = found.tree.open_and_stat(path)
        try:
            is_plain = rights.are_plain(reading, original)
            attributes = {} if is_plain else self.attributes(path, found, reading, original)
            mode = _readable(original.st_mode, 0o400)
            place = self._target.place(path)
            if (clone := disk.open_clone(reading, place)) is not None:
                with clone:
                    _finish(clone, attributes, mode)
                    disk.set_times(clone, original.st_atime_ns, original.st_mtime_ns)
                return
            writing = disk.create(place, 0o600 if attributes else mode)
            try:
                disk.copy(reading, writing, original.st_size)
                if not attributes and mode not in self._unmasked:
                    self._unmasked[mode] = stat.S_IMODE(os.fstat(writing).st_mode) == mode
                if attributes or not self._unmasked[mode]:
                    _finish(writing, attributes, mode)
                disk.set_times(writing, original.st_atime_ns, original.st_mtime_ns)
            finally:
                os.close(writing)
        finally:
            os.close(reading)
