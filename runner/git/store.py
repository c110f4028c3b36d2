"""A repository of the task's own, which holds the copy's objects once they are verified.

libgit2 works only here, on verified objects and the user's own, never on the copy.
"""

import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property, lru_cache
from pathlib import Path

from cowtask import lazy
from cowtask.lazy import NamedTuple
from cowtask.runner.git.formats import fsck
from cowtask.runner.git.formats.folder import Folder, Unreadable
from cowtask.runner.git.formats.index import GITLINK, GitEntry
from cowtask.runner.git.formats.unpack import BLOB, COMMIT, TAG, TREE, TYPE_NAMES, CopyObjects
from cowtask.runner.git.user_repository import GitDirs
from cowtask.runner.git.work import GitFileChange
from cowtask.sandbox import disk
from cowtask.sandbox.paths import join
from cowtask.semantic.libgit2 import pygit2

MOST_COMMITS = 5_000
# A few small trees that name each other can stand for billions of paths.
_MOST_PATHS = 1_000_000
_DEEPEST = 200
_EMPTY_TREE = fsck.object_id(TREE, b"")
_TREE_ENTRY = lazy.pattern(rb"([0-7]+) ([^\0]*)\0(.{20})", re.DOTALL)

Ask = Callable[[str], tuple[int, bytes] | None]
"""Gives an object's type and data, if it has them."""


class StoredCommit(NamedTuple):
    tree: str
    parents: tuple[str, ...]
    subject: str


class PathClash(Exception):
    """A tree would have both a file and a folder at this path."""


class ObjectStore:
    """`first` is asked for each object before libgit2 is, which then need not load."""

    def __init__(self, folder: Path, copy: CopyObjects | None, first: Ask | None = None) -> None:
        self._first = first
        self._folder = folder
        self._copy = copy
        self.shallow = set((folder / "shallow").read_text().split())
        self._paths_left = _MOST_PATHS
        self._tree = lru_cache(256)(self.entries)
        self._commit = lru_cache(16)(self._read_commit)

    @cached_property
    def repository(self) -> "pygit2.Repository":
        try:
            return pygit2.Repository(str(self._folder), pygit2.enums.RepositoryOpenFlag.NO_SEARCH)
        except pygit2.GitError as error:
            # libgit2 reads the user's global config, which may be broken.
            raise Unreadable(str(error)) from error

    def close(self) -> None:
        if "repository" in vars(self):
            self.repository.free()

    def read(self, oid: str, kind: int | None = None) -> tuple[int, bytes]:
        """An object of the given type, taken from the copy and verified if it is new."""
        try:
            known = (self._first and self._first(oid)) or self.repository.odb.read(oid)
            found, data = int(known[0]), known[1]
        except (KeyError, ValueError, OSError, pygit2.GitError) as error:
            if self._copy is None:
                raise Unreadable(f"object {oid[:12]} is missing") from error
            found, data = self._copy.read(oid, kind)
            fsck.check_object(oid, found, data)
            # The store is not flushed, so a crash may have left an empty file under this name.
            disk.discard(self._loose(oid))
            disk.delegate(self.repository.odb.write, pygit2.enums.ObjectType(found), data)
        if kind not in (None, found):
            raise Unreadable(f"object {oid[:12]} is not a {TYPE_NAMES[kind or COMMIT].decode()}")
        return found, data

    def put(self, kind: int, data: bytes) -> str:
        """Add an object that cowtask has made."""
        oid = fsck.object_id(kind, data)
        try:
            self.repository.odb.read(oid)
        except (KeyError, ValueError, OSError, pygit2.GitError):
            disk.discard(self._loose(oid))
            disk.delegate(self.repository.odb.write, pygit2.enums.ObjectType(kind), data)
        return oid

    def tree_with(
        self, tree: str | None, changes: Mapping[str, GitEntry | None], folder: str = ""
    ) -> str:
        """Make the tree that differs from `tree` by these files. Raises PathClash."""
        entries = dict(self._tree(tree))
        below: dict[str, dict[str, GitEntry | None]] = {}
        for path, item in changes.items():
            name, slash, rest = path.partition("/")
            if slash:
                below.setdefault(name, {})[rest] = item
            elif item is None and not _is_tree(entries.get(name)):
                entries.pop(name, None)
        for name, inner in below.items():
            old = entries.get(name)
            if old and not _is_tree(old):
                if any(inner.values()):
                    raise PathClash(join(folder, name))
                continue
            new = self.tree_with(old.oid if old else None, inner, join(folder, name))
            entries[name] = GitEntry(stat.S_IFDIR, new)
            if new == _EMPTY_TREE:
                del entries[name]
        for name, item in changes.items():
            if item and "/" not in name:
                if _is_tree(entries.get(name)):
                    raise PathClash(join(folder, name))
                entries[name] = item
        # Git sorts a folder as if its name ended in a slash.
        rows = sorted(
            (os.fsencode(name) + b"/" * _is_tree(item), item) for name, item in entries.items()
        )
        return self.put(
            TREE,
            b"".join(
                b"%o %b\0%b" % (item.mode, name.removesuffix(b"/"), bytes.fromhex(item.oid))
                for name, item in rows
            ),
        )

    def listing(self, commit: str) -> dict[str, GitEntry]:
        """Every file of one of the user's commits."""
        rows = self.as_staged(commit)[0].items()
        return {os.fsdecode(name): GitEntry(int.from_bytes(r[:4]), r[4:].hex()) for name, r in rows}

    def as_staged(
        self, commit: str, known: Mapping[bytes, bytes] | None = None
    ) -> tuple[dict[bytes, bytes], list[bytes]]:
        """The same in the form of `Index.staged`, which is quicker to make and to compare.

        The folders that have the trees in `known` are not read. They are the second result.
        """
        files, same, folders = {}, [], [(b"", bytes.fromhex(self.commit(commit).tree))]
        while folders:
            folder, tree = folders.pop()
            if known and known.get(folder) == tree:
                same.append(folder)
                continue
            for mode, name, oid in _TREE_ENTRY.findall(self.read(tree.hex(), TREE)[1]):
                if (bits := int(mode, 8)) == stat.S_IFDIR:
                    folders.append((folder + name + b"/", oid))
                else:
                    files[folder + name] = bits.to_bytes(4) + oid
        return files, same

    def objects_of(self, commit: str) -> Iterator[str]:
        """A commit, and the trees and blobs that its first parent lacks."""
        trees = {self.commit(commit).tree}
        changes = self.changes_of(commit, trees)
        yield from (commit, *trees)
        yield from (new.oid for _, _, new in changes if new and new.mode != GITLINK)

    def content(self, item: GitEntry) -> bytes:
        """A file's bytes, a symlink's target, or the commit that a submodule is at."""
        return f"{item.oid}\n".encode() if item.mode == GITLINK else self.read(item.oid, BLOB)[1]

    def small(self, oid: str, limit: int) -> bytes | None:
        """A blob that is here already, unless it is larger than `limit`."""
        try:
            kind, size = self.repository.odb.read_header(oid)
        except (KeyError, ValueError, OSError, pygit2.GitError):
            return None
        return self.read(oid)[1] if kind == BLOB and size <= limit else None

    @property
    def borrowed(self) -> list[Path]:
        """The object folders that hold what the base has."""
        listed = (self._folder / "objects/info/alternates").read_bytes()
        return [Path(os.fsdecode(line)) for line in listed.splitlines()]

    def commit(self, oid: str) -> StoredCommit:
        commit = self._commit(oid)
        return commit._replace(parents=()) if oid in self.shallow else commit

    def recorded_parents(self, oid: str) -> tuple[str, ...]:
        """The parents that a commit names, even where a shallow history ends."""
        return self._commit(oid).parents

    def peel(self, oid: str) -> list[str]:
        """The annotated tags that lead from `oid` to a commit, and last that commit."""
        chain, (kind, data) = [oid], self.read(oid)
        while kind == TAG:
            _, target, _, name = data.split(maxsplit=4)[:4]
            chain.append(target.decode())
            kind, data = self.read(chain[-1], TAG if name == b"tag" else COMMIT)
        if kind != COMMIT:
            raise Unreadable(f"object {oid[:12]} is not a commit")
        return chain

    def is_new(self, oid: str) -> bool:
        """Whether an object that was read came from the copy."""
        return self._loose(oid).exists()

    def is_users(self, oid: str) -> bool:
        """Whether the user's repository has an object."""
        return self.repository.odb.exists(oid) and not self.is_new(oid)

    def commits(self, tip: str, known: Collection[str]) -> list[str]:
        """The commits that `tip` reaches and no `known` object does, newest first."""
        waiting, taken = [tip], set()
        while waiting:
            oid = waiting.pop()
            if oid not in taken and oid not in known:
                parents = self.commit(oid).parents
                if self.is_new(oid):
                    taken.add(oid)
                    waiting += parents
            if len(taken) > MOST_COMMITS:
                raise Unreadable(f"there are more than {MOST_COMMITS:,} new commits")
        with _history():
            order = pygit2.enums.SortMode
            walker = self.repository.walk(tip, order.TOPOLOGICAL | order.TIME)
            for oid in known:
                try:
                    walker.hide(oid)
                except (KeyError, ValueError, pygit2.GitError):
                    continue  # Not a commit, or a ref that was broken already.
            return [str(commit.id) for commit in walker]

    def descends(self, new: str, old: str) -> bool:
        with _history():
            return new == old or self.repository.descendant_of(new, old)

    def merge_base(self, one: str, other: str) -> str | None:
        with _history():
            found = self.repository.merge_base(one, other)
        return str(found) if found else None

    def changes_of(self, oid: str, trees: set[str] | None = None) -> list[GitFileChange]:
        """What a commit changes in its first parent."""
        return self.between(next(iter(self.commit(oid).parents), None), oid, trees)

    def between(
        self, old: str | None, new: str | None, trees: set[str] | None = None
    ) -> list[GitFileChange]:
        """How two commits' files differ. `trees` gains the trees of `new` that differ."""
        before, after = (self.commit(oid).tree if oid else None for oid in (old, new))
        return list(self._diff("", before, after, set() if trees is None else trees))

    def item_at(self, commit: str | None, path: str) -> GitEntry | None:
        """The file that a commit has at `path`."""
        item = self._at(commit, path)
        return None if _is_tree(item) else item

    def has_folder(self, commit: str, path: str) -> bool:
        return _is_tree(self._at(commit, path))

    def _at(self, commit: str | None, path: str) -> GitEntry | None:
        item = GitEntry(stat.S_IFDIR, self.commit(commit).tree) if commit else None
        for name in path.split("/"):
            item = self._tree(item.oid).get(name) if item and _is_tree(item) else None
        return item

    def files_in(self, folder: str, tree: str) -> dict[str, GitEntry]:
        """Every file of the tree that stands at `folder`."""
        return {path: new for path, _, new in self._diff(folder, None, tree, set()) if new}

    def verify(self, files: Iterable[GitFileChange]) -> set[str]:
        """Verify and store the files that these changes bring, and return their ids."""
        blobs = set()
        for path, _, after in files:
            if after is not None:
                fsck.check_entry(path, after)
                fsck.check_content(path, self.content(after))
                if after.mode != GITLINK:
                    blobs.add(after.oid)
        return blobs

    def _read_commit(self, oid: str) -> StoredCommit:
        header, _, message = self.read(oid, COMMIT)[1].partition(b"\n\n")
        tree, *parents = header.partition(b"\nauthor ")[0].decode().split()[1::2]
        subject = message.strip().partition(b"\n")[0][:200].decode(errors="replace")
        return StoredCommit(tree, tuple(parents), subject)

    def _diff(
        self, folder: str, old: str | None, new: str | None, trees: set[str]
    ) -> Iterator[GitFileChange]:
        if old == new:
            return
        before, after = self._tree(old), self._tree(new)
        trees.update([new] if new else [])
        for name in sorted({name for name, _ in before.items() ^ after.items()}):
            path, pair = join(folder, name), (before.get(name), after.get(name))
            self._paths_left -= 1
            if self._paths_left < 0 or path.count("/") > _DEEPEST:
                raise Unreadable("the commits change too many paths")
            if pair[1] is not None:
                fsck.check_entry(path, pair[1])
            was, now = (item if item and item.mode != stat.S_IFDIR else None for item in pair)
            if was or now:
                yield GitFileChange(path, was, now)
            below = [item.oid if item and item.mode == stat.S_IFDIR else None for item in pair]
            yield from self._diff(path, below[0], below[1], trees)

    def entries(self, oid: str | None) -> dict[str, GitEntry]:
        """What one tree holds, by name."""
        entries = _TREE_ENTRY.findall(self.read(oid, TREE)[1]) if oid else []
        return {os.fsdecode(name): GitEntry(int(mode, 8), raw.hex()) for mode, name, raw in entries}

    def _loose(self, oid: str) -> Path:
        return self._folder / "objects" / oid[:2] / oid[2:]


def _is_tree(item: GitEntry | None) -> bool:
    return item is not None and item.mode == stat.S_IFDIR


def create_store(record: Path, trusted: Iterable[Path], shallow: Iterable[str]) -> None:
    """Make the store, or bring up to date what it borrows from and where its history ends."""
    folder = record / "store"
    for name in ("objects/info", "objects/pack", "refs"):
        disk.make_folders(folder / name)
    borrowed = "".join(f"{path}\n" for path in trusted if path.is_dir())
    disk.save(folder / "objects/info/alternates", os.fsencode(borrowed))
    disk.save(folder / "shallow", "".join(f"{oid}\n" for oid in shallow).encode())
    disk.save(folder / "HEAD", b"ref: refs/heads/none\n")


@contextmanager
def open_store(
    record: Path, *, copy: Folder | None = None, real: GitDirs | None = None
) -> Iterator[ObjectStore]:
    """Open the store. It also reads new objects from `copy`, and the user's own from `real`."""
    with ExitStack() as closing:
        store = ObjectStore(record / "store", CopyObjects(copy, closing) if copy else None)
        closing.callback(store.close)
        objects = store.repository.odb
        if real:
            objects.add_disk_alternate(str(real.common / "objects"))
        yield store


@contextmanager
def _history() -> Iterator[None]:
    try:
        yield
    except (KeyError, ValueError, pygit2.GitError) as error:
        raise Unreadable("part of the history is missing") from error
