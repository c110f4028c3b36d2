"""Git's blobs as entries of the store, so that they can be labelled, judged and diffed."""

import stat
from collections.abc import Iterable
from contextlib import ExitStack

from cowtask import semantic
from cowtask.runner.git import locate
from cowtask.runner.git.formats import lfs
from cowtask.runner.git.formats.index import GitEntry
from cowtask.runner.git.private.record import record_of
from cowtask.runner.git.store import ObjectStore, open_store
from cowtask.runner.git.work import GitFileChange
from cowtask.runner.patch import FILE, SYMLINK, Change, Entry, is_file, is_leaf
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.paths import join


class Blobs(ExitStack):
    """Reads the objects that were verified when git was compared, and never the copy's own."""

    def __init__(self, task: OpenTask) -> None:
        super().__init__()
        self._state, self._record = task.state, private_git.record_folder(task)
        self._stores: dict[str, ObjectStore] = {}

    def store(self, repository: str) -> ObjectStore:
        if repository not in self._stores:
            real = locate.git_dirs(self._state.root / repository)
            opening = open_store(record_of(self._record, repository), real=real)
            self._stores[repository] = self.enter_context(opening)
        return self._stores[repository]

    def entry(self, repository: str, item: GitEntry | None) -> Entry | None:
        """A blob as an entry of the store."""
        if item is None:
            return None
        key = f"git blob {item.mode:o} {item.oid}"
        if not (known := self._state.cache.get(key)):
            data = self.store(repository).content(item)
            known = self._state.store.put(data), len(data)
            self._state.cache.put(key, known)
        if stat.S_ISLNK(item.mode):
            return Entry(SYMLINK, 0o777, *known)
        return Entry(FILE, 0o755 if item.mode & stat.S_IXUSR else 0o644, *known)

    def patch(self, repository: str, files: Iterable[GitFileChange]) -> dict[str, Change]:
        return {
            join(repository, path): Change(self.entry(repository, old), self.entry(repository, new))
            for path, old, new in files
        }

    def alike(self, blob: Entry | None, file: Entry | None) -> bool:
        """Whether git would store the file's contents as this blob."""
        if blob is None or file is None:
            return blob is file
        if blob.digest == file.digest or not is_file(blob):
            return blob.digest == file.digest
        if digest := self._points_to(blob):
            return digest == file.digest
        text = self.text(blob)
        return text is not None and text == self.text(file)

    def text(self, entry: Entry | None) -> bytes | None:
        """With plain line endings. None for what has no lines to compare."""
        if entry is None or not is_leaf(entry):
            return b""
        if not self._state.store.fits(entry) or self._points_to(entry):
            return None
        data = self._state.store.read(entry, "")
        return None if semantic.is_binary(data) else data.replace(b"\r\n", b"\n")

    def _points_to(self, entry: Entry) -> str | None:
        """The digest of the file that an LFS pointer stands for."""
        if entry.size > lfs.LARGEST_POINTER or not self._state.store.fits(entry):
            return None
        pointer = lfs.parse_pointer(self._state.store.read(entry, ""))
        return pointer.oid if pointer else None
