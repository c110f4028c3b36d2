"""Reading the files of a git folder.

A command can put anything in the copy's `.git`. So a `Folder` follows no link, opens only plain
files, and is read up to a stated size. Only `text_of` does without that, for the user's own files.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Protocol

from cowtask.lazy import NamedTuple
from cowtask.sandbox.paths import join
from cowtask.sandbox.tree import Stat, View

SMALL = 1 << 20
LARGE = 1 << 28
_DEEPEST = 64
_NOT_THERE = (errno.ENOENT, errno.ENOTDIR)


class Unreadable(Exception):
    """Part of a repository is damaged, too large, or not the kind of file that belongs there."""


class GitDirs(NamedTuple):
    """`git` has HEAD and the index, `common` the rest. They differ in a linked worktree."""

    git: Path
    common: Path


class Folder(Protocol):
    """Files by their path from a root."""

    def open(self, path: str) -> BinaryIO | None:
        """The regular file at `path`, or None if nothing is there. Anything else is Unreadable."""

    def entries(self, path: str) -> dict[str, Stat]:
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

    def entries(self, path: str) -> dict[str, Stat]:
        descriptor = self._descend(path, stat.S_IFDIR)
        if descriptor is None:
            return {}
        found = {}
        try:
            with _reading(path):
                for name in os.listdir(descriptor):
                    with suppress(FileNotFoundError):
                        found[name] = Stat.of(os.lstat(name, dir_fd=descriptor))
        finally:
            os.close(descriptor)
        return found

    def _descend(self, path: str, kind: int) -> int | None:
        names = [str(self._root), *filter(None, path.split("/"))]
        parent = None
        try:
            for depth, name in enumerate(names, 1):
                wanted = kind if depth == len(names) else stat.S_IFDIR
                # The check before opening keeps a pipe from being opened. The check after it
                # notices a file that was replaced in between.
                _expect(
                    os.stat(name, dir_fd=parent, follow_symlinks=self._trusted).st_mode,
                    wanted,
                    name,
                )
                above, parent = parent, os.open(name, self._flags, dir_fd=parent)
                if above is not None:
                    os.close(above)
                _expect(os.fstat(parent).st_mode, wanted, name)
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

    def entries(self, path: str) -> dict[str, Stat]:
        return self._outer.entries(join(self._prefix, path))


class ViewFolder:
    """A shadow or a frozen base, whose files may lie in several layers."""

    def __init__(self, view: View) -> None:
        self._view = view

    def open(self, path: str) -> BinaryIO | None:
        with _reading(path):
            found = self._view.find(path)
            if found is None:
                return None
            _expect(found.stat.mode, stat.S_IFREG, path)
            return os.fdopen(found.tree.open(path), "rb")

    def entries(self, path: str) -> dict[str, Stat]:
        with _reading(path):
            if folder := self._view.find(path) if path else None:
                _expect(folder.stat.mode, stat.S_IFDIR, path)
            found = {name: self._view.find(join(path, name)) for name in self._view.names(path)}
        return {name: entry.stat for name, entry in found.items() if entry}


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


def text_of(file: Path) -> str:
    """One of the user's small files; empty if there is none to read."""
    try:
        return os.fsdecode(file.read_bytes()) if file.is_file() else ""
    except OSError:
        return ""


def walk(folder: Folder, path: str) -> Iterator[tuple[str, Stat]]:
    """Everything under `path` that is not a folder."""
    if path.count("/") > _DEEPEST:
        raise Unreadable(f"{path.partition('/')[0]} is nested too deeply")
    for name, status in sorted(folder.entries(path).items()):
        if status.is_folder:
            yield from walk(folder, join(path, name))
        else:
            yield join(path, name), status


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unreadable(f"{path or '.git'}: {error.strerror}") from error


def _expect(mode: int, kind: int, name: str) -> None:
    if stat.S_IFMT(mode) != kind:
        noun = "folder" if kind == stat.S_IFDIR else "file"
        raise Unreadable(f"{os.path.basename(name)} is not a plain {noun}")
