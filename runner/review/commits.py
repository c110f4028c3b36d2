"""Reading the task's git commits and staged changes, one by one and taken together.

Git's blobs become entries of the store here, so that they can be labelled, judged and diffed.
"""

import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cache

from cowtask import semantic
from cowtask.lazy import NamedTuple
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import lfs
from cowtask.runner.git.formats.index import GitEntry
from cowtask.runner.git.private.record import load_state, record_of
from cowtask.runner.git.store import ObjectStore, create_store, open_store
from cowtask.runner.git.work import GitChange, GitFileChange
from cowtask.runner.patch import FILE, SYMLINK, Change, Entry, Patch, is_file, is_leaf
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.paths import join


class Commit(NamedTuple):
    """One commit; or, with no `oid`, what is staged."""

    oid: str | None
    subject: str
    files: list[GitFileChange]


class Commits(ExitStack):
    """Reads the objects that were verified when git was compared, and never the copy's own.

    `files` is the task's patch.
    """

    def __init__(self, task: OpenTask, files: Patch) -> None:
        super().__init__()
        self._state, self._record = task.state, private_git.record_folder(task)
        self._files = files
        self._stores: dict[str, ObjectStore] = {}
        # A branch, a tag and HEAD often bring the same commits.
        self._changes_of = cache(lambda repository, oid: self.store(repository).changes_of(oid))

    def store(self, repository: str) -> ObjectStore:
        if repository not in self._stores:
            real = user_repository.git_dirs(self._state.root / repository)
            record = record_of(self._record, repository)
            # A comparison makes the store only when a ref or the index has changed.
            if not (record / "store/HEAD").exists():
                base, objects = load_state(record), private_git.objects_folder(self._state)
                borrowed = (objects, *objects.glob("modules/*"))
                create_store(record, borrowed, base.shallow if base else ())
            self._stores[repository] = self.enter_context(open_store(record, real=real))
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

    def as_files(self, patch: Patch) -> dict[str, Change]:
        """With the task's own files in place of the blobs that git made of them, as LFS does."""

        def file_of(blob: Entry | None, file: Entry | None) -> Entry | None:
            same = blob and file and blob.kind == file.kind and self.alike(blob, file)
            return file._replace(mode=blob.mode) if same and blob and file else blob

        return {
            path: Change(*map(file_of, change, self._files.get(path, (None, None))))
            for path, change in patch.items()
        }

    def overall(self, line: GitChange) -> list[GitFileChange]:
        """What all the commits of a line change together."""
        if line.gained:
            return self.store(line.repository).between(line.old_tip, line.gained[0])
        if not line.oids:
            return list(line.files)
        store, incoming = self.store(line.repository), set(line.oids)
        start: str | None = line.oids[0]
        while start and start in incoming:
            start = next(iter(store.commit(start).parents), None)
        files = store.between(start, line.oids[0])
        return files if start or store.shallow.isdisjoint(incoming) else _unlike_base(line, files)

    def each(self, line: GitChange, *, only_new: bool = False) -> Iterator[Commit]:
        """Oldest first. A merge does not repeat what the commits before it have brought.

        `only_new` leaves out the commits that the user has on another branch.
        """
        if line.kind == "index":
            yield Commit(None, "", list(line.files))
            return
        store = self.store(line.repository)
        brought: set[tuple[str, GitEntry | None]] = set()
        for oid in reversed(line.oids if only_new else line.gained or line.oids):
            commit, files = store.commit(oid), self._changes_of(line.repository, oid)
            if oid in store.shallow:
                files = _unlike_base(line, files)
            if len(commit.parents) > 1:
                files = [file for file in files if (file.path, file.after) not in brought]
            brought.update((file.path, file.after) for file in files)
            yield Commit(oid, commit.subject, files)


def _unlike_base(line: GitChange, files: list[GitFileChange]) -> list[GitFileChange]:
    """A shallow commit seems to add every file. Keep those that differ from the base's."""
    first = {file.path: file.before for file in line.files}
    known = (file._replace(before=first[file.path]) for file in files if file.path in first)
    return [file for file in known if file.before != file.after]
