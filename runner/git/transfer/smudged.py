"""What the work tree has for a blob that a filter has made."""

import hashlib
import os
import stat
from functools import cached_property
from pathlib import Path

from cowtask.runner.git.formats import lfs
from cowtask.runner.git.formats.folder import Folder, Unreadable
from cowtask.runner.git.formats.index import GitEntry
from cowtask.runner.git.locate import GitDirs
from cowtask.runner.git.private.filters import load_known
from cowtask.runner.git.private.record import LFS_OBJECTS
from cowtask.runner.git.store import ObjectStore

_LARGEST_READ = 16 << 20


class Smudged:
    def __init__(self, store: ObjectStore, record: Path, dirs: GitDirs | None) -> None:
        self._store, self._record, self._dirs = store, record, dirs

    def pointer(self, item: GitEntry | None) -> lfs.Pointer | None:
        if item is None or not stat.S_ISREG(item.mode):
            return None
        return lfs.parse_pointer(self._store.small(item.oid, lfs.LARGEST_POINTER) or b"")

    def ids(self, item: GitEntry) -> set[str]:
        """The ids that git would give a file which has this blob's contents, with no filter."""
        return {item.oid, self._plain.get(item.oid, item.oid)}

    def content(self, item: GitEntry | None) -> bytes | None:
        """None if it is encrypted, too large to compare by lines, or not at hand."""
        if item is None:
            return b""
        if (pointer := self.pointer(item)) is None:
            return self._store.content(item) if len(self.ids(item)) == 1 else None
        found = (folder / pointer.path for folder in self._folders if pointer.lies_in(folder))
        file = next(found, None)
        return file.read_bytes() if file and pointer.size <= _LARGEST_READ else None

    @cached_property
    def _plain(self) -> dict[str, str]:
        return load_known(self._record).plain

    @cached_property
    def _folders(self) -> list[Path]:
        users = [lfs.storage(self._dirs) / "objects"] if self._dirs else []
        lent = (folder / lfs.BORROWED for folder in self._store.borrowed)
        return [self._record / LFS_OBJECTS, *users, *lent]


def pointer_to(copy: Folder, path: str, sizes: set[int]) -> tuple[int, lfs.Pointer] | None:
    """The mode of a file, and the pointer that git-lfs would make, if it has one of these sizes."""
    try:
        file = copy.open(path)
    except Unreadable:
        return None
    if file is None:
        return None
    with file:
        found = os.fstat(file.fileno())
        if found.st_size not in sizes:
            return None
        mode = 0o100755 if found.st_mode & stat.S_IXUSR else 0o100644
        digest = hashlib.sha256()
        while chunk := file.read(1 << 20):
            digest.update(chunk)
        return mode, lfs.Pointer(digest.hexdigest(), found.st_size)
