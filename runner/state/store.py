"""The store: raw contents, each in a file named by its SHA-256."""

import errno
import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cowtask.runner.errors import DamageError
from cowtask.runner.patch import UNKNOWN, Entry
from cowtask.runner.state.cache import Cache
from cowtask.sandbox import disk
from cowtask.sandbox.disk import Descriptor
from cowtask.sandbox.tree import Tree

READ_LIMIT = 32 << 20
"""Larger contents are only ever streamed: they are not labelled, shown or merged."""
_SMALL = 1 << 16
# A larger file must leave this much of the disk free.
_SPARED = 1 << 20
LARGE = 1 << 20
"""A larger file is compared with the newest few blobs of its size, which is quicker than a hash."""
_COMPARED = 3


def measure(fd: int) -> tuple[str, int]:
    """A file's digest and size, wherever its reading position is."""
    digest, size = hashlib.sha256(), 0
    # Most files are small, and a large buffer costs more to get than they do to read.
    while chunk := os.pread(fd, disk.CHUNK if size >= _SMALL else _SMALL, size):
        digest.update(chunk)
        size += len(chunk)
    return digest.hexdigest(), size


def _are_equal(one: int, other: int) -> bool:
    position = 0
    while (chunk := os.pread(one, disk.CHUNK, position)) == os.pread(other, disk.CHUNK, position):
        if not chunk:
            return True
        position += len(chunk)
    return False


class Store:
    """Blobs are not flushed when they are put; apply checks and flushes those that it needs."""

    def __init__(self, folder: Path, cache: Cache) -> None:
        self._folder, self._tree, self._cache = folder, Tree(folder), cache
        self._whole: set[str] = set()
        self.added_bytes = 0

    def close(self) -> None:
        self._tree.close()

    def put(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        if not self.is_whole(digest):
            with self._incoming() as (name, fd):
                disk.write(fd, data)
                self._keep(name, digest, len(data))
        return digest

    def put_file(self, source: int) -> tuple[str, int]:
        head = os.pread(source, _SMALL, 0)
        if not os.pread(source, 1, len(head)):
            return self.put(head), len(head)
        if known := self.recognise(source):
            return known
        size = os.fstat(source).st_size
        # The copy must be hashed anyway, so a large file is hashed first only if room is short.
        if size <= LARGE or size + _SPARED > self.free_bytes():
            self._check_room(source)
            digest, size = measure(source)
            if self.is_whole(digest):
                return digest, size
        with self._incoming() as (name, fd):
            disk.copy(source, fd)
            # The source may be changing, so the name comes from what was really copied.
            with self._tree.open(f"incoming/{name}") as copied:
                digest, size = measure(copied)
            self._keep(name, digest, size)
        return digest, size

    def recognise(self, source: int) -> tuple[str, int] | None:
        """A large file's digest and size, if it has the bytes of a blob that was hashed lately."""
        size = os.fstat(source).st_size
        for digest, changed_at in self._hashed(size):
            # A blob that was written to since, or cannot be read, says nothing about this file.
            with suppress(OSError), self._tree.open(f"blobs/{digest}") as blob:
                if _are_equal(source, blob) and os.fstat(blob).st_ctime_ns == changed_at:
                    return digest, size
        return None

    def _hashed(self, size: int) -> list[tuple[str, int]]:
        """The cache ends with the boot, so it names no blob that a power cut has emptied."""
        return (size > LARGE and self._cache.get(f"hashed blobs of {size}")) or []

    def _note_whole(self, digest: str, size: int) -> None:
        self._whole.add(digest)
        if size > LARGE and (stat := self._tree.lstat(f"blobs/{digest}")):
            others = [each for each in self._hashed(size) if each[0] != digest]
            newest = [(digest, stat.st_ctime_ns), *others][:_COMPARED]
            self._cache.put(f"hashed blobs of {size}", newest)

    def free_bytes(self) -> int:
        space = os.statvfs(self._folder)
        # Some network and FUSE disks give no size at all.
        return space.f_bavail * space.f_frsize if space.f_blocks else 1 << 62

    def _check_room(self, source: int) -> None:
        """Refuse at once, and without filling the disk, a file that cannot be saved."""
        size = os.fstat(source).st_size
        if size <= _SPARED or size + _SPARED <= self.free_bytes() or size in self.sizes().values():
            return
        with disk.scratch_file(self._folder) as trial:
            if not disk.reflink(source, trial.fileno()):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def put_chunks(self, chunks: Iterable[bytes]) -> tuple[str, int]:
        digest, size = hashlib.sha256(), 0
        with self._incoming() as (name, fd):
            for chunk in chunks:
                disk.write(fd, chunk)
                digest.update(chunk)
                size += len(chunk)
            self._keep(name, digest.hexdigest(), size)
        return digest.hexdigest(), size

    def fits(self, entry: Entry) -> bool:
        return entry.size <= READ_LIMIT and entry.digest != UNKNOWN

    def read(self, entry: Entry, path: str, *, quick: bool = False) -> bytes:
        """`quick` is for showing. It trusts a large blob that is as it was when it was hashed."""
        with open(self.open(entry, path), "rb", buffering=0) as file:
            data = file.read()
            hashed = self._hashed(len(data)) if quick else []
            if hashed and (entry.digest, os.fstat(file.fileno()).st_ctime_ns) in hashed:
                return data
        if entry.digest not in self._whole:
            if hashlib.sha256(data).hexdigest() != entry.digest:
                raise _damaged(path)
            self._note_whole(entry.digest, len(data))
        return data

    def open(self, entry: Entry, path: str) -> Descriptor:
        try:
            return self._tree.open(f"blobs/{entry.digest}")
        except FileNotFoundError:
            raise _damaged(path) from None

    def is_whole(self, digest: str) -> bool:
        if digest not in self._whole:
            with suppress(FileNotFoundError), self._tree.open(f"blobs/{digest}") as blob:
                if (found := measure(blob))[0] == digest:
                    self._note_whole(*found)
        return digest in self._whole

    def require(self, entry: Entry | None, path: str) -> None:
        if entry and entry.digest and not self.is_whole(entry.digest):
            raise _damaged(path)

    def flush(self, entries: Iterable[Entry | None], flush: disk.Flush) -> None:
        for digest in sorted({entry.digest for entry in entries if entry} - {"", UNKNOWN}):
            if flush.covers(self._tree.folder("blobs")):
                break
            with self._tree.open(f"blobs/{digest}") as blob:
                flush.add(blob)
        # A blob was renamed from `incoming` to `blobs`, so both folders need the flush.
        flush.add(self._tree.folder("incoming"))
        flush.add(self._tree.folder("blobs"))

    def sizes(self) -> dict[str, int]:
        return {digest: found.size for digest, found in self._tree.listing("blobs").items()}

    def drop(self, digest: str) -> None:
        self._whole.discard(digest)
        disk.remove(self._tree.place(f"blobs/{digest}"))

    def leftovers(self) -> list[str]:
        return self._tree.names("incoming")

    def sweep(self) -> None:
        """Remove half-written blobs. Nobody else may be using the store."""
        for name in self.leftovers():
            disk.remove(self._tree.place(f"incoming/{name}"))

    @contextmanager
    def _incoming(self) -> Iterator[tuple[str, int]]:
        name = os.urandom(8).hex()
        fd = disk.create(self._tree.place(f"incoming/{name}"))
        try:
            yield name, fd
        except BaseException:
            with suppress(OSError):
                disk.remove(self._tree.place(f"incoming/{name}"))
            raise
        finally:
            os.close(fd)

    def _keep(self, name: str, digest: str, size: int) -> None:
        if self.is_whole(digest):
            # Another process was quicker, and may have flushed its blob already.
            disk.remove(self._tree.place(f"incoming/{name}"))
            return
        disk.rename(self._tree.place(f"incoming/{name}"), self._tree.place(f"blobs/{digest}"))
        self._note_whole(digest, size)
        self.added_bytes += size


def _damaged(path: str) -> DamageError:
    message = f"the saved contents of {path} are missing or damaged"
    return DamageError(message, hint="`task check` lists all that is damaged", paths=[path])
