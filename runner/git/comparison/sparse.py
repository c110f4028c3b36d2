"""Which tracked files a sparse checkout leaves out of a copy, and which it left out of the base."""

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from cowtask.runner.git.comparison.repositories import Repository
from cowtask.runner.git.formats import wildmatch
from cowtask.runner.git.formats.folder import LARGE, DiskFolder, Unreadable
from cowtask.runner.git.formats.index import GitEntry, Index, item, read_index
from cowtask.runner.git.private.record import load_state
from cowtask.sandbox.paths import ancestors, base_name
from cowtask.sandbox.tree import Found, read_small

if TYPE_CHECKING:
    from cowtask.runner.git.store import ObjectStore


class Checkout:
    """One repository's index, in the base and in the copy. Paths start at its work tree."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._written = repository.copy.entries("").get("index")
        base, self._index = read_index(DiskFolder(repository.record)), read_index(repository.copy)
        before, now = base.staged(), self._index.staged()
        # A folder that both sparse indexes list alike has files on neither side.
        alike = {name for name, _ in before.items() & now.items() if name.endswith(b"/")}
        self.before, self.skipped_before = self._files(base, before, alike, {})
        self.now, self.skipped = self._files(self._index, now, alike, self.before)
        self.folders = {folder for path in self.skipped for folder in ancestors(path)}
        """Those that hold a file which the copy leaves out."""
        self.folders_before = {folder for path in self.skipped_before for folder in ancestors(path)}

    def content(self, entry: GitEntry) -> bytes:
        with self._store() as store:
            return store.content(entry)

    def is_unedited(self, path: str, found: Found, place: str) -> bool:
        """Whether a file is what the index has. `place` is its path in the tree where it lies."""
        wanted, status = self.now[path], found.stat
        if status.is_link:
            return wanted == GitEntry(stat.S_IFLNK, self._blob_id(found.tree.link_target(place)))
        if wanted.mode != (0o100755 if status.mode & stat.S_IXUSR else 0o100644):
            return False
        # The index's note of size and time holds whatever filter the file has passed.
        row = self._rows.get(os.fsencode(path), bytes(40))
        mtime = int.from_bytes(row[8:12]) * 10**9 + int.from_bytes(row[12:16])
        noted = (mtime, int.from_bytes(row[36:40])) == (status.mtime, status.size)
        if noted and self._written and mtime < self._written.mtime:
            return True
        data = read_small(found.tree, place, LARGE)
        # Git may store other line endings than the file has.
        texts = () if data is None else (data, data.replace(b"\r\n", b"\n")) if noted else (data,)
        return wanted.oid in map(self._blob_id, texts)

    @cached_property
    def _rows(self) -> dict[bytes, bytes]:
        return dict(self._index.rows)

    def _blob_id(self, data: bytes) -> str:
        name = "sha1" if self._index.hash_size == 20 else "sha256"
        return hashlib.new(name, b"blob %d\0%b" % (len(data), data)).hexdigest()

    def _files(
        self,
        index: Index,
        staged: dict[bytes, bytes],
        alike: set[bytes],
        known: dict[str, GitEntry],
    ) -> tuple[dict[str, GitEntry], set[str]]:
        """Every file, and the skipped ones. A folder that cannot be read has the `known` files."""
        files = {os.fsdecode(n): entry for n in staged.keys() - alike if (entry := item(staged[n]))}
        folders = {path: files.pop(path).oid for path in list(files) if path.endswith("/")}
        skipped = files.keys() & map(os.fsdecode, index.skipped())
        inside: dict[str, GitEntry] = {}
        try:
            if folders:
                with self._store() as store:
                    for folder, tree in folders.items():
                        inside |= store.files_in(folder.rstrip("/"), tree)
        except Unreadable:
            prefixes = tuple(folders)
            inside = {path: entry for path, entry in known.items() if path.startswith(prefixes)}
        # An index is the command's to write, and may name any path.
        skipped = {path for path in skipped | inside.keys() if _is_allowed(path)}
        return files | inside, skipped

    @contextmanager
    def _store(self) -> Iterator["ObjectStore"]:
        from cowtask.runner.git.store import create_store, open_store

        _, copy, record, trusted = self._repository[:4]
        if self._index.hash_size != 20:
            raise Unreadable("its objects have a format that cannot be read")
        if not (record / "store/HEAD").exists():
            state = load_state(record)
            create_store(record, trusted, state.shallow if state else ())
        with open_store(record, copy=copy) as store:
            yield store


def is_converted(path: str, attributes: bytes) -> bool:
    """Whether a line of this attributes file may make a file differ from its blob."""
    for line in attributes.splitlines():
        if re.search(rb"\s(?:filter=|ident\b|working-tree-encoding=|eol=crlf)", line):
            pattern = line.split()[0]
            name = path if b"/" in pattern else base_name(path)
            if wildmatch.matches(pattern.removeprefix(b"/"), os.fsencode(name)):
                return True
    return False


def _is_allowed(path: str) -> bool:
    return {"", ".", "..", ".git"}.isdisjoint(path.lower().split("/"))
