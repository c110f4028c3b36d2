"""Telling whether the copy's file has taken back a change that a git commit holds."""

import hashlib
import os
import stat
from functools import cached_property
from pathlib import Path

from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import lfs
from cowtask.runner.git.formats.folder import Folder, Unreadable
from cowtask.runner.git.formats.fsck import object_id
from cowtask.runner.git.formats.index import GITLINK, GitEntry
from cowtask.runner.git.formats.unpack import BLOB
from cowtask.runner.git.private.filters import load_known
from cowtask.runner.git.private.record import LFS_OBJECTS
from cowtask.runner.git.store import ObjectStore
from cowtask.runner.git.transfer.plan import FileCommit
from cowtask.runner.git.user_repository import GitDirs
from cowtask.runner.git.work import GitFileChange
from cowtask.semantic.libgit2 import pygit2

_LARGEST_READ = 16 << 20


class Smudged:
    """What the work tree has for a blob that a filter has made."""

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
        users = [user_repository.lfs_storage(self._dirs) / "objects"] if self._dirs else []
        lent = (folder / lfs.BORROWED for folder in self._store.borrowed)
        return [self._record / LFS_OBJECTS, *users, *lent]


def _pointer_to(copy: Folder, path: str, sizes: set[int]) -> tuple[int, lfs.Pointer] | None:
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


def is_undone(change: GitFileChange, path: str, choice: FileCommit, smudged: Smudged) -> bool:
    """`path` is the file's in the workspace. Editing further is fine; going back is not.

    Single hunks count only where the user took something back, since an edit can remove a line
    that a commit added.
    """
    _, before, after = change
    if any(item and item.mode == GITLINK for item in (before, after)):
        return False
    pointers = {
        item: found for item in (before, after) if item and (found := smudged.pointer(item))
    }
    if pointers and choice.copy:
        large = _pointer_to(choice.copy, path, {pointer.size for pointer in pointers.values()})
        same = {item for item, pointer in pointers.items() if large == (item.mode, pointer)}
        # A file that has only left LFS is as it was before, and as it is after.
        if same and (after is None or after in pointers):
            return after not in same
    if (now := choice.content(path)) is None:
        return before is None and after is not None
    mode, oid = now[0], object_id(BLOB, now[1])
    if after and after.mode == mode and oid in smudged.ids(after):
        return False
    if before and before.mode == mode and oid in smudged.ids(before):
        return True
    if before and after and after.mode != before.mode == mode:
        return True
    partly = choice.taken_back(path)
    old, new = smudged.content(before), smudged.content(after)
    if old is None or new is None:
        return partly
    # Git may store other line endings than the file has.
    old, new, text = (data.replace(b"\r\n", b"\n") for data in (old, new, now[1]))
    if text == new:
        return False
    if text == old or not partly:
        return text == old
    committed = _hunks(old, new)
    removed = {line for lines, _ in committed for line in lines}
    added = {line for _, lines in committed for line in lines}
    return any(
        (gone or back) and gone <= added and back <= removed for gone, back in _hunks(new, text)
    )


def _hunks(old: bytes, new: bytes) -> list[tuple[set[bytes], set[bytes]]]:
    """The lines that each hunk removes and adds. Blank lines prove nothing, and are left out."""
    hunks = []
    for hunk in pygit2.Patch.create_from(old, new, context_lines=0).hunks:
        lines = [(line.origin, line.raw_content.rstrip()) for line in hunk.lines]
        gone, come = ({text for sign, text in lines if sign == side and text} for side in "-+")
        hunks.append((gone, come))
    return hunks
