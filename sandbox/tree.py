"""Reading a folder by descriptors, so that no link in it is followed and no pipe is opened."""

import errno
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from cowtask.lazy import NamedTuple
from cowtask.sandbox import disk
from cowtask.sandbox.disk import Descriptor, Place
from cowtask.sandbox.paths import ancestors, join

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_ABSENT = {errno.ENOENT, errno.ENOTDIR, errno.ELOOP}
_KEPT_OPEN = 32
TICK_NS = 20_000_000


class Stat(NamedTuple):
    """The fields by which a file may be trusted not to have changed."""

    inode: int
    size: int
    mtime: int
    ctime: int
    mode: int

    @classmethod
    def of(cls, result: os.stat_result) -> "Stat":
        return cls(
            result.st_ino, result.st_size, result.st_mtime_ns, result.st_ctime_ns, result.st_mode
        )

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def is_special(self) -> bool:
        return stat.S_IFMT(self.mode) not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)

    def settled(self, now: int | None = None) -> bool:
        """Whether a later write must change this stat; one in the same clock tick need not."""
        tick = TICK_NS if self.ctime % 10**9 else 2 * 10**9
        return self.ctime + tick < (now or time.time_ns())


class Found(NamedTuple):
    """Where a path of a view really lies."""

    tree: "Tree"
    stat: Stat


class View(Protocol):
    """A tree of paths, which may be put together from several folders."""

    def find(self, path: str) -> Found | None: ...

    def names(self, folder: str) -> list[str]: ...


def walk(view: View, top: str = "") -> Iterator[tuple[str, Found]]:
    """Everything under a folder, each folder before what it holds."""
    folders = [top]
    while folders:
        folder = folders.pop()
        for name in view.names(folder):
            path = join(folder, name)
            if found := view.find(path):
                yield path, found
                if found.stat.is_folder:
                    folders.append(path)


def read_small(view: View, path: str, limit: int = 16 << 20) -> bytes | None:
    """A regular file's contents; None for anything else, or above the limit."""
    found = view.find(path)
    if found is None or not found.stat.is_file or found.stat.size > limit:
        return None
    with open(found.tree.open(path), "rb") as file:
        return file.read(limit)


class Tree:
    """A real folder. Paths are relative to it, with "" for the folder itself."""

    def __init__(self, root: Path | int) -> None:
        self._root = os.dup(root) if isinstance(root, int) else os.open(root, os.O_DIRECTORY)
        self._open: dict[str, int] = {}

    def __enter__(self) -> "Tree":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.forget()
        os.close(self._root)

    def forget(self) -> None:
        """Drop the open folders, after some were removed or made anew."""
        while self._open:
            os.close(self._open.popitem()[1])

    def folder(self, path: str) -> int:
        """A folder's descriptor, which stays valid for the next few calls."""
        if not path:
            return self._root
        fd = self._open.pop(path, None)
        if fd is None:
            fd = self._descend(path)
            if len(self._open) >= _KEPT_OPEN:
                os.close(self._open.pop(next(iter(self._open))))
        self._open[path] = fd
        return fd

    def _descend(self, path: str) -> int:
        known = next((above for above in ancestors(path) if above in self._open), "")
        fd = start = self._open[known] if known else self._root
        for name in path[len(known) :].lstrip("/").split("/"):
            above = fd
            try:
                if name == "..":
                    raise PermissionError(errno.EACCES, "the path leads out of its folder")
                fd = os.open(name, _FOLDER, dir_fd=above)
            except OSError as error:
                error.filename = path
                raise
            finally:
                if above != start:
                    os.close(above)
        return fd

    def place(self, path: str) -> Place:
        folder, _, name = path.rpartition("/")
        return self.folder(folder), name

    def lstat(self, path: str) -> os.stat_result | None:
        try:
            folder, name = self.place(path)
            return os.lstat(name or ".", dir_fd=folder)
        except OSError as error:
            if error.errno in _ABSENT:
                return None
            error.filename = path
            raise

    def find(self, path: str) -> Found | None:
        result = self.lstat(path)
        return None if result is None else Found(self, Stat.of(result))

    def names(self, folder: str) -> list[str]:
        try:
            # A descriptor of its own, since duplicates share a reading position.
            fd = os.open(".", _FOLDER, dir_fd=self.folder(folder))
        except OSError as error:
            if error.errno in _ABSENT:
                return []
            error.filename = folder
            raise
        try:
            return os.listdir(fd)
        finally:
            os.close(fd)

    def listing(self, folder: str) -> dict[str, Stat]:
        found = {}
        if names := self.names(folder):
            fd = self.folder(folder)
            for name in names:
                try:
                    found[name] = Stat.of(os.lstat(name, dir_fd=fd))
                except FileNotFoundError:
                    continue
        return found

    def open(self, path: str) -> Descriptor:
        """Open a regular file for reading."""
        return Descriptor(self.open_and_stat(path)[0])

    def open_and_stat(self, path: str) -> tuple[int, os.stat_result]:
        try:
            folder, name = self.place(path)
            fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        except OSError as error:
            error.filename = path
            raise
        if not stat.S_ISREG((status := os.fstat(fd)).st_mode):
            os.close(fd)
            raise FileNotFoundError(errno.ENOENT, "No longer a regular file", path)
        return fd, status

    def link_target(self, path: str) -> bytes:
        folder, name = self.place(path)
        return os.readlink(os.fsencode(name), dir_fd=folder)


def remove_tree(top: Path) -> None:
    """Remove a folder, however deep it is and whatever modes it holds."""
    if top.parent.is_dir():
        with Tree(top.parent) as tree:
            remove_from(tree, top.name)


def remove_from(tree: Tree, top: str) -> None:
    """The same for a path of a tree, so that no link on the way to it is followed."""
    pending, emptied = [top], []
    while pending:
        path = pending.pop()
        found = tree.find(path)
        if found and found.stat.is_folder:
            if found.stat.mode & 0o700 != 0o700:
                disk.set_folder_mode(tree.place(path), 0o700)
            emptied.append(path)
            pending += (join(path, name) for name in tree.names(path))
        elif found:
            disk.remove(tree.place(path))
    for path in reversed(emptied):
        disk.remove_folder(tree.place(path))
    tree.forget()


@contextmanager
def temporary_folder(above: Path | str, prefix: str = "") -> Iterator[Path]:
    """A private folder that is removed, as far as it can be, when the block ends."""
    folder = disk.make_unique_folder(above, prefix)
    try:
        yield folder
    finally:
        with suppress(OSError):
            remove_tree(folder)


def disk_use(top: Path) -> int:
    """Hard links share their blocks with a file that would be there anyway."""
    total, folders = 0, [str(top)]
    while folders:
        try:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    found = entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    elif found.st_nlink > 1:
                        continue
                    total += found.st_blocks * 512
        except OSError:
            continue
    return total
