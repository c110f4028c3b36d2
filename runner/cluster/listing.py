"""A task's base, named by content, and the contents that a worker asks for.

A folder's contents are the list of its items, so one digest names the whole base, and a worker
that has an earlier base lacks only the changed files and the folders above them. Of git, the
commit that is checked out goes along. Most of its blobs are files of the base, and go only once.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import BinaryIO

from cowtask.lazy import NamedTuple
from cowtask.runner.cluster import messages
from cowtask.runner.cluster.messages import GIT_OBJECT, Base, Git, Item, Wanted
from cowtask.runner.errors import TaskError
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import lfs
from cowtask.runner.git.formats.index import GITLINK, Tracked, blob_id
from cowtask.runner.git.formats.state import GitState
from cowtask.runner.git.formats.unpack import BLOB, COMMIT, TREE
from cowtask.runner.git.store import ObjectStore
from cowtask.runner.other_vcs import system_of
from cowtask.runner.patch import FILE, FOLDER, SYMLINK
from cowtask.runner.secrets import masks
from cowtask.runner.tasks import private_git, secrets
from cowtask.runner.tasks.commits.repository import Repository, reading_git
from cowtask.runner.tasks.ignores import base_ignores, is_git, outer_rules
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some
from cowtask.sandbox import disk
from cowtask.sandbox.paths import ancestors, base_name, join, parent

PIECE_BYTES = 4 << 20
_CACHE_KEY = "cluster contents"
_GIT_SETTINGS = (
    *(f"{who}.{what}" for who in ("user", "author", "committer") for what in ("name", "email")),
    *("core.autocrlf", "core.eol", "core.filemode", "core.symlinks"),
)


class _File(NamedTuple):
    path: str


class _Blob(NamedTuple):
    oid: str


class _Facts(NamedTuple):
    """Of one file's contents."""

    digest: str
    size: int
    oid: str
    holds_secret: bool


def masked_values(task: OpenTask) -> frozenset[bytes]:
    """The real values behind the task's masks that could not be in a text by chance."""
    return secrets.of(task).anywhere & secrets.real_values(task)


class Listing:
    def __init__(self, task: OpenTask, masked: frozenset[bytes]) -> None:
        """Refuses a base in which a file holds one of the `masked` values."""
        self._sources: dict[str, bytes | _File | _Blob] = {}
        self._folders: dict[str, list[Item]] = defaultdict(list)
        self._leaves: dict[str, tuple[Item, str]] = {}
        """By path, with the id that each would have as a blob."""
        leaking = self._add_files(task, masked)
        with reading_git(), ExitStack() as held:
            state, uncommitted = _git_state(task), set(self._leaves)
            if state and state.tip:
                store = _open_git(task, held)
                uncommitted -= self._add_commit(store, state.tip)
                leaking = [p for p in leaking if not _is_committed(task, store, state, p, masked)]
        if leaking:
            raise TaskError(
                f"the real value of a masked secret is in {some(leaking)}, and would travel",
                hint="take it out, have git ignore the file, or name it in `secret_files`",
                paths=leaking,
            )
        git = state and _git(task, state, self._leaves)
        # Untracked, such a file could count as ignored or secret there, and its edits would stay.
        index = Tracked(task.copy_folder / "git" / "index")
        for path in uncommitted if git else ():
            self._leaves[path][0].added = index.holds(path)
        self.base = Base(task.state.root.name, self._close_folders(), git)

    def pieces(self, task: OpenTask, wanted: Wanted) -> bytes:
        """The answer to a worker. It can have nothing but what is listed."""
        pieces, room, offset = [], PIECE_BYTES, wanted.offset
        with reading_git(), ExitStack() as held:
            store = None
            for digest in wanted.digests:
                source = self._sources.get(digest)
                if source is None:
                    raise TaskError("a worker has asked for something that is not in the base")
                if isinstance(source, _File):
                    with _open(task, source.path) as file:
                        file.seek(offset)
                        piece = file.read(room)
                else:
                    if isinstance(source, _Blob):
                        store = store or _open_git(task, held)
                        source = store.read(source.oid)[1]
                    piece = source[offset : offset + room]
                pieces.append(piece)
                room, offset = room - len(piece), 0
                if not room:
                    break
        return messages.pack_pieces(pieces)

    def _add_files(self, task: OpenTask, masked: frozenset[bytes]) -> list[str]:
        """Returns the paths that hold a masked value."""
        cache, leaking = task.state.cache, []
        basis = hashlib.sha256(b"\0".join(sorted(masked))).hexdigest()
        known, seen = (cache.get(_CACHE_KEY) or {}).get(basis, {}), {}
        for path, kind, mode, identity in _travelling(task):
            item = Item(base_name(path), kind, mode, "", 0)
            self._folders[parent(path)].append(item)
            if kind == FOLDER:
                self._folders[path] = []
                continue
            if kind == SYMLINK:
                target = _read(task, path)
                item.digest, item.size = self._add(target), len(target)
                self._leaves[path] = item, blob_id(target)
                continue
            facts = _Facts(*known.get(identity) or _examine(task, path, masked))
            seen[identity] = tuple(facts)
            item.digest, item.size = facts.digest, facts.size
            self._sources[facts.digest], self._leaves[path] = _File(path), (item, facts.oid)
            leaking += [path] * facts.holds_secret
        if seen != known:
            cache.put(_CACHE_KEY, {basis: seen})
        return sorted(leaking)

    def _add_commit(self, store: ObjectStore, commit: str) -> set[str]:
        """Returns its paths."""

        def add(folder: str, kind: int, oid: str) -> None:
            data = store.read(oid, kind)[1]
            digest = hashlib.sha256(data).hexdigest()
            self._sources.setdefault(digest, _Blob(oid) if kind == BLOB else data)
            nearest = next((f for f in (folder, *ancestors(folder)) if f in self._folders), "")
            self._folders[nearest].append(Item("", GIT_OBJECT, kind, digest, len(data)))

        add("", COMMIT, commit)
        trees, paths = [("", store.commit(commit).tree)], set()
        for folder, tree in trees:
            add(folder, TREE, tree)
            for name, (mode, oid) in store.entries(tree).items():
                item, as_blob = self._leaves.get(path := join(folder, name), (None, ""))
                if mode == 0o40000:
                    trees.append((path, oid))
                    continue
                paths.add(path)
                if item and as_blob == oid:
                    item.committed = True
                elif mode != GITLINK:
                    add(folder, BLOB, oid)
        return paths

    def _close_folders(self) -> Item:
        """Give each folder its digest, the deepest first. Returns the top."""
        top = Item("", FOLDER, 0o755, "", 0)
        items = {"": top} | {
            join(folder, item.name): item
            for folder, inside in self._folders.items()
            for item in inside
            if item.kind == FOLDER
        }
        for path in sorted(items, key=len, reverse=True):
            text = messages.encode(sorted(self._folders[path], key=lambda i: (i.name, i.digest)))
            items[path].digest, items[path].size = self._add(text), len(text)
        self._folders.clear()
        self._leaves.clear()
        return top

    def _add(self, data: bytes) -> str:
        self._sources[digest := hashlib.sha256(data).hexdigest()] = data
        return digest


def _travelling(task: OpenTask) -> Iterator[tuple[str, str, int, object]]:
    """Each path with its kind, its mode, and a value that differs once its contents do."""
    frozen, base, folders = task.frozen, task.base(), [""]
    rewritten = set(frozen.rewritten)
    with base_ignores(task) as ignores:
        for folder in folders:
            for name in base.names(folder):
                path = join(folder, name)
                if is_git(path) or system_of(path) or path in frozen.live:
                    continue
                identity: object
                if entry := task.overrides.get(path):
                    kind, mode, identity = entry.kind, entry.mode, entry.digest
                elif found := frozen.find(path):
                    stat, identity = found.stat, tuple(found.stat)
                    kind = FOLDER if stat.is_folder else SYMLINK if stat.is_link else FILE
                    mode = stat.mode & 0o777
                else:
                    continue
                # A program may need its `.env` to start, and the base has only masks in that.
                is_masked = kind != FOLDER and (path in rewritten or masks.holds_secrets(name))
                if is_masked or not ignores.ignored(path, kind == FOLDER):
                    folders += [path] * (kind == FOLDER)
                    yield path, kind, mode, identity


def _open(task: OpenTask, path: str) -> BinaryIO:
    if entry := task.overrides.get(path):
        return open(task.state.store.open(entry, path), "rb")
    if found := task.frozen.find(path):
        return open(found.tree.open(path), "rb")
    raise task.damaged("base")


def _read(task: OpenTask, path: str) -> bytes:
    """A file's contents, or a link's target."""
    if path not in task.overrides and (found := task.frozen.find(path)) and found.stat.is_link:
        return found.tree.link_target(path)
    with _open(task, path) as file:
        return file.read()


def _examine(task: OpenTask, path: str, masked: frozenset[bytes]) -> _Facts:
    overlap, data, holds_secret = max(map(len, masked), default=1), b"", False
    with _open(task, path) as file:
        size = os.fstat(file.fileno()).st_size
        digest, oid = hashlib.sha256(), hashlib.sha1(b"blob %d\0" % size)
        while chunk := file.read(min(disk.CHUNK, size + 1)):
            digest.update(chunk)
            oid.update(chunk)
            if masked:
                data = data[-overlap:] + chunk
                holds_secret = holds_secret or any(value in data for value in masked)
    return _Facts(digest.hexdigest(), size, oid.hexdigest(), holds_secret)


def _is_committed(
    task: OpenTask, store: ObjectStore, state: GitState, path: str, masked: frozenset[bytes]
) -> bool:
    """What git has is not masked from a task either, such as a sample's password in `.env`."""
    item = store.item_at(state.tip, path)
    committed = store.content(item) if item else b""
    return not _examine(task, path, frozenset(v for v in masked if v not in committed)).holds_secret


def _open_git(task: OpenTask, held: ExitStack) -> ObjectStore:
    return held.enter_context(Repository(task, *private_git.repository_of(task))).store


def _git_state(task: OpenTask) -> GitState | None:
    if not (dirs := user_repository.git_dirs(task.state.root)):
        return None
    if why := private_git.unknown_format_of(dirs):
        task.state.observer.notice(f"workers get the files without git, since it has {why}")
        return None
    return private_git.repository_of(task)[1]


def _git(task: OpenTask, state: GitState, paths: Iterable[str]) -> Git:
    in_force = dict(user_repository.settings(private_git.repository_of(task)[0]))
    settings = [(key, in_force[key]) for key in _GIT_SETTINGS if key in in_force]
    excludes = b"\n".join(text or b"" for text in outer_rules(task.state.root))
    attributes = (path for path in paths if base_name(path) == ".gitattributes")
    has_lfs = lfs.has_filter(in_force) and any(b"filter=lfs" in _read(task, p) for p in attributes)
    return Git(state.head, state.tip, settings, os.fsdecode(excludes), has_lfs)
