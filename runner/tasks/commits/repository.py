"""The workspace's repository as one task sees it, and the way between files and blobs."""

import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property

from cowtask.runner.apply.targets import Reader, Target
from cowtask.runner.errors import TaskError
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import attributes, config, fsck, lfs, refs
from cowtask.runner.git.formats.folder import DiskFolder, Unreadable
from cowtask.runner.git.formats.index import GITLINK, GitEntry
from cowtask.runner.git.formats.state import GitState
from cowtask.runner.git.formats.unpack import BLOB
from cowtask.runner.git.private.filters import is_cipher
from cowtask.runner.git.private.record import LFS_OBJECTS
from cowtask.runner.git.program import Git, users_objects
from cowtask.runner.git.store import create_store, open_store
from cowtask.runner.git.transfer.plan import UserRefs, read_user_refs
from cowtask.runner.git.user_repository import GitDirs
from cowtask.runner.patch import FILE, SYMLINK, Entry, is_file, is_leaf
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.commits.versions import Version, Versions
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.paths import ancestors, join
from cowtask.semantic.libgit2 import pygit2

ReadFile = Callable[[str], bytes]
"""Gives the attribute files of one tree by their paths, and nothing where it has none."""

_REGULAR, _EXECUTABLE = 0o100644, 0o100755


class Repository(ExitStack):
    """Reads the user's objects and the copy's verified ones, and never the copy itself.

    One that is for a `checkout` reads only the user's, and is quicker to open.
    """

    def __init__(
        self, task: OpenTask, dirs: GitDirs, base: GitState, *, checkout: bool = False
    ) -> None:
        super().__init__()
        self.task, self.dirs, self.base = task, dirs, base
        self.record = private_git.record_folder(task)
        ends = {*base.shallow, *refs.read_shallow(DiskFolder(dirs.common, trusted=True))}
        known = user_repository.text_of(self.record / "store/shallow").split()
        if not (self.record / "store/HEAD").exists() or not ends <= set(known):
            shared = private_git.objects_folder(task.state)
            create_store(self.record, [shared], sorted({*ends, *known}))
        with reading_git():
            self.store = self.enter_context(
                users_objects(self.record, dirs) if checkout else open_store(self.record, real=dirs)
            )
        self.versions = Versions(task.state, self.store)
        self.git = Git(task.state.root, dirs, self.record, self.store)
        self._large: dict[lfs.Pointer, Entry] = {}

    @cached_property
    def users(self) -> UserRefs:
        return read_user_refs(self.dirs)

    @property
    def users_tip(self) -> str | None:
        return refs.resolve(self.users.refs["HEAD"], self.users.refs)

    def attributes_in(self, target: Target) -> ReadFile:
        def read(path: str) -> bytes:
            entry, store = target.entry(path), self.task.state.store
            return store.read(entry, path) if entry and is_file(entry) else b""

        return read

    def attributes_at(self, commit: str | None) -> ReadFile:
        def read(path: str) -> bytes:
            item = self.store.item_at(commit, path)
            return self.store.content(item) if item and stat.S_ISREG(item.mode) else b""

        return read

    def to_blobs(
        self, files: Mapping[str, Entry | None], read: ReadFile, like: str | None
    ) -> dict[str, Version]:
        """What `git add` would make of these files, with the commit `like` checked out."""
        store, rules = self.task.state.store, attributes.Attributes(read, self._outer)
        blobs: dict[str, Version] = dict.fromkeys(files)
        converting: dict[str, bytes] = {}
        for path, entry in files.items():
            if entry is None or not is_leaf(entry):
                continue
            if fsck.reaches_git(path):
                raise TaskError(f"git does not allow the path {path}", paths=[path])
            if entry.kind == SYMLINK:
                blobs[path] = GitEntry(stat.S_IFLNK, self.store.put(BLOB, store.read(entry, path)))
                continue
            if self._is_in_lfs(rules, path):
                oid = self.store.put(BLOB, self._pointer_to(entry, path))
            elif self._converts(rules, path):
                converting[path], oid = store.read(entry, path), ""
            else:
                oid = self.store.put(BLOB, store.read(entry, path))
            blobs[path] = GitEntry(self._mode(entry, path, like), oid)
        if converting:
            old = {path: self.store.item_at(like, path) for path in converting}
            made = self.git.to_blobs(converting, old, _attribute_files(read, converting))
            blobs |= {p: item._replace(oid=made[p]) for p in made if (item := blobs[p])}
        return blobs

    def to_files(self, blobs: Mapping[str, Version], read: ReadFile) -> dict[str, Entry | None]:
        """What `git checkout` would make of these blobs. No LFS object is fetched."""
        store, rules = self.task.state.store, attributes.Attributes(read, self._outer)
        plain = {p: item for p, item in blobs.items() if item and stat.S_ISREG(item.mode)}
        large = {path for path in plain if self._is_in_lfs(rules, path)}
        converting = {
            path: item
            for path, item in plain.items()
            if path not in large and self._converts(rules, path, checkout=True)
        }
        made = (
            self.git.to_files(converting, _attribute_files(read, converting)) if converting else {}
        )
        files: dict[str, Entry | None] = dict.fromkeys(blobs)
        for path, item in blobs.items():
            if item is None or item.mode == GITLINK:
                continue
            data = made[path] if path in made else self.store.content(item)
            contents = self._large_file(data) if path in large else None
            contents = contents or (store.put(data), len(data))
            if path in plain:
                files[path] = Entry(FILE, 0o755 if item.mode & stat.S_IXUSR else 0o644, *contents)
            else:
                files[path] = Entry(SYMLINK, 0o777, *contents)
        return files

    def users_files(self, paths: Iterable[str]) -> dict[str, Version]:
        """The workspace's files as blobs."""
        workspace = Reader(self.task.state, self.task.state.workspace)
        files = {path: workspace.entry(path) for path in paths}
        return self.to_blobs(files, self.attributes_in(workspace), self.users_tip)

    def keep_large_files(self) -> None:
        """Save the LFS objects of the new pointers, so that they arrive with their commits."""
        kept, users = self.record / LFS_OBJECTS, user_repository.lfs_storage(self.dirs) / "objects"
        for pointer, entry in self._large.items():
            if not (pointer.lies_in(kept) or pointer.lies_in(users)):
                with open(self.task.state.store.open(entry, pointer.oid), "rb") as file:
                    lfs.save(file, pointer, kept / pointer.path)

    @cached_property
    def _outer(self) -> tuple[bytes, bytes]:
        return user_repository.attribute_files(self.task.state.root, self.dirs)

    def _is_in_lfs(self, rules: attributes.Attributes, path: str) -> bool:
        """git-lfs is not run, since it would write in the user's repository, or fetch."""
        return rules.filter_of(path) == "lfs" and lfs.has_filter(self.git.settings)

    def _converts(self, rules: attributes.Attributes, path: str, *, checkout: bool = False) -> bool:
        settings, name = self.git.settings, rules.filter_of(path)
        usable = any(settings.get(f"filter.{name}.{action}") for action in ("clean", "process"))
        if is_cipher(name) and not usable and not checkout:
            raise TaskError(
                f"{path} must be encrypted by the filter {name}, which your git does not have",
                hint="unlock the repository first",
                paths=[path],
            )
        line_ends = settings.get("core.autocrlf", "")
        return rules.may_convert(path) or line_ends == "input" or config.is_true(line_ends)

    def _mode(self, entry: Entry, path: str, like: str | None) -> int:
        if config.is_true(self.git.settings.get("core.filemode", "true")):
            return _EXECUTABLE if entry.mode & stat.S_IXUSR else _REGULAR
        old = self.store.item_at(like, path)
        return old.mode if old and stat.S_ISREG(old.mode) else _REGULAR

    def _pointer_to(self, entry: Entry, path: str) -> bytes:
        if entry.size <= lfs.LARGEST_POINTER:
            data = self.task.state.store.read(entry, path)
            if not data or lfs.parse_pointer(data):
                return data
        self._large[pointer := lfs.Pointer(entry.digest, entry.size)] = entry
        return pointer.text

    def _large_file(self, data: bytes) -> tuple[str, int] | None:
        if (pointer := lfs.parse_pointer(data)) is None:
            return None
        if self.task.state.store.is_whole(pointer.oid):
            return pointer
        for folder in (
            user_repository.lfs_storage(self.dirs) / "objects",
            self.record / LFS_OBJECTS,
        ):
            if pointer.lies_in(folder):
                with (folder / pointer.path).open("rb") as file:
                    return self.task.state.store.put_file(file.fileno())
        return None


@contextmanager
def reading_git() -> Iterator[None]:
    try:
        yield
    except (Unreadable, pygit2.GitError) as error:
        hint = "see whether `git fsck` passes; a partial clone may have to fetch more first"
        raise TaskError(f"cannot use the git repository: {error}", hint=hint) from error


def _attribute_files(read: ReadFile, paths: Iterable[str]) -> dict[str, bytes]:
    folders = {"", *(above for path in paths for above in ancestors(path))}
    names = (join(folder, attributes.NAME) for folder in folders)
    return {name: text for name in names if (text := read(name))}
