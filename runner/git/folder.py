"""Reading a git folder that may hold anything."""

import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Protocol

SMALL = 1 << 20
LARGE = 1 << 28
_DEEPEST = 64
_NOT_THERE = (errno.ENOENT, errno.ENOTDIR)


class Unreadable(Exception):
    """Part of a repository is damaged, too large, or not the kind of file that belongs there."""


class Folder(Protocol):
    """Files by their path from a root."""

    def open(self, path: str) -> BinaryIO | None:
        """The regular file at `path`, or None if nothing is there. Anything else is Unreadable."""

    def entries(self, path: str) -> dict[str, os.stat_result]:
        """What the folder at `path` holds; nothing if it is missing."""


class DiskFolder:
    """A folder on disk. Unless it is `trusted`, no symlink at or under `root` is followed."""

    def __init__(self, root: Path, *, trusted: bool = False) -> None:
        self._root = root
        self._trusted = trusted
        self._flags = os.O_RDONLY | os.O_NONBLOCK | (0 if trusted else os.O_NOFOLLOW)

    def open(self, path: str) -> BinaryIO | None:
        descriptor = self._descend(path, stat.S_IFREG)
        return None if descriptor is None else os.fdopen(descriptor, "rb")

    def entries(self, path: str) -> dict[str, os.stat_result]:
        descriptor = self._descend(path, stat.S_IFDIR)
        if descriptor is None:
            return {}
        found = {}
        try:
            for name in os.listdir(descriptor):
                try:
                    found[name] = os.lstat(name, dir_fd=descriptor)
                except FileNotFoundError:
                    continue
        except OSError as error:
            raise Unreadable(f"{path or '.git'}: {error.strerror}") from error
        finally:
            os.close(descriptor)
        return found

    def _descend(self, path: str, kind: int) -> int | None:
        names = [str(self._root), *filter(None, path.split("/"))]
        parent = None
        try:
            for depth, name in enumerate(names, 1):
                wanted = kind if depth == len(names) else stat.S_IFDIR
                # Looking first keeps a pipe unopened; looking again catches a swap in between.
                _expect(os.stat(name, dir_fd=parent, follow_symlinks=self._trusted), wanted, name)
                above, parent = parent, os.open(name, self._flags, dir_fd=parent)
                if above is not None:
                    os.close(above)
                _expect(os.fstat(parent), wanted, name)
            found, parent = parent, None
            return found
        except OSError as error:
            if error.errno in _NOT_THERE:
                return None
            raise Unreadable(f"{path or '.git'}: {error.strerror}") from error
        finally:
            if parent is not None:
                os.close(parent)


class Subfolder:
    """The part of another folder that lies under `prefix`."""

    def __init__(self, outer: Folder, prefix: str) -> None:
        self._outer = outer
        self._prefix = prefix

    def open(self, path: str) -> BinaryIO | None:
        return self._outer.open(join(self._prefix, path))

    def entries(self, path: str) -> dict[str, os.stat_result]:
        return self._outer.entries(join(self._prefix, path))


def join(*parts: str) -> str:
    return "/".join(filter(None, parts))


def read(folder: Folder, path: str, limit: int = SMALL) -> bytes | None:
    """The whole file, or None if it is missing."""
    file = folder.open(path)
    if file is None:
        return None
    with file:
        size = os.fstat(file.fileno()).st_size
        if size > limit:
            raise Unreadable(f"{path} is too large")
        return file.read(size)


def read_text(folder: Folder, path: str, limit: int = SMALL) -> str:
    """The file as text that encodes back to the same bytes; empty if it is missing."""
    return os.fsdecode(read(folder, path, limit) or b"")


def walk(folder: Folder, path: str) -> Iterator[tuple[str, os.stat_result]]:
    """Everything under `path` that is not a folder."""
    if path.count("/") > _DEEPEST:
        raise Unreadable(f"{path.partition('/')[0]} is nested too deeply")
    for name, status in sorted(folder.entries(path).items()):
        if stat.S_ISDIR(status.st_mode):
            yield from walk(folder, join(path, name))
        else:
            yield join(path, name), status


def _expect(status: os.stat_result, kind: int, name: str) -> None:
    if stat.S_IFMT(status.st_mode) != kind:
        noun = "folder" if kind == stat.S_IFDIR else "file"
        raise Unreadable(f"{os.path.basename(name)} is not a plain {noun}")
