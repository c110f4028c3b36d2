"""Git LFS: the pointers that git stores in place of large files, and where their contents lie."""

import hashlib
import os
from pathlib import Path
from typing import BinaryIO

from cowtask import lazy
from cowtask.lazy import NamedTuple
from cowtask.runner.git.formats.folder import Folder
from cowtask.sandbox import disk

LARGEST_POINTER = 1024
# git-lfs borrows from the `lfs/objects` that lies beside each of git's alternates.
ALTERNATE, BORROWED = "large/objects", "large/lfs/objects"
NOT_SAVED = "saving it failed"
"""Begins the error of a `take` for which cowtask's own disk is to blame, and not the object."""

_POINTER = lazy.pattern(
    rb"version (?:https://(?:git-lfs|hawser)\.github\.com/spec/v1|http://git-media\.io/v/2)[\r\n]+"
    rb"(?:ext-\d-\w+ \S+[\r\n]+)*oid sha256:([0-9a-f]{64})[\r\n]+size \+?(\d+)"
)


class Pointer(NamedTuple):
    oid: str
    size: int

    @property
    def path(self) -> str:
        return path_of(self.oid)

    @property
    def text(self) -> bytes:
        head = "version https://git-lfs.github.com/spec/v1"
        return f"{head}\noid sha256:{self.oid}\nsize {self.size}\n".encode()

    def lies_in(self, folder: Path) -> bool:
        """Whether one of the user's folders has the object. Like git-lfs, this goes by size."""
        try:
            return (folder / self.path).stat().st_size == self.size
        except OSError:
            return False


class Damaged(Exception):
    """An object is not what its pointer says."""


def path_of(oid: str) -> str:
    return f"{oid[:2]}/{oid[2:4]}/{oid}"


def parse_pointer(data: bytes) -> Pointer | None:
    """An empty file has no object, so its pointer counts as none."""
    found = _POINTER.fullmatch(data.strip()) if len(data) <= LARGEST_POINTER else None
    return Pointer(found[1].decode(), int(found[2])) if found and int(found[2]) else None


def has_filter(settings: dict[str, str]) -> bool:
    return bool(settings.get("filter.lfs.process") or settings.get("filter.lfs.clean"))


def take(pointer: Pointer, source: Folder, folder: Path) -> bool:
    """Copy an object into a folder of our own; False if `source` lacks it.

    The copy is what is hashed, since a running command can still change the original.
    """
    original = source.open(pointer.path)
    if original is None:
        return False
    with original:
        if os.fstat(original.fileno()).st_size != pointer.size:
            raise Damaged
        try:
            save(original, pointer, folder / pointer.path)
        except OSError as error:
            raise OSError(error.errno, f"{NOT_SAVED} ({error.strerror})") from error
    return True


def save(original: BinaryIO, pointer: Pointer, target: Path) -> None:
    # Two commands may be at it at once.
    draft = target.with_name(os.urandom(8).hex())
    disk.make_folders(target.parent)
    try:
        with disk.create(draft, 0o666) as copy, draft.open("rb") as written:
            _copy(original, copy, pointer.size)
            if hashlib.file_digest(written, "sha256").hexdigest() != pointer.oid:
                raise Damaged
            disk.flush(copy)
        disk.rename(draft, target)
    finally:
        disk.discard(draft)
    for above in target.parents[:4]:
        disk.flush_path(above)


def _copy(original: BinaryIO, copy: int, size: int) -> None:
    """No more than `size` bytes, however the original grows."""
    if not disk.reflink(original.fileno(), copy):
        while size and (chunk := original.read(min(size, disk.CHUNK))):
            disk.write(copy, chunk)
            size -= len(chunk)
