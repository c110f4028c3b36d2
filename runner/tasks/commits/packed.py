"""A task's commits apart from its copy: in a bundle, or kept by a rollback or a diversion.

Each commit is its own text and its changes, whose contents are in the store. So it can be made
again with the same id where its parents are, and replayed where they are not.
"""

import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from cowtask.lazy import NamedTuple
from cowtask.runner.errors import TaskError
from cowtask.runner.git.formats import fsck, lfs, refs
from cowtask.runner.git.formats.commits import CommitText
from cowtask.runner.git.formats.folder import DiskFolder, Unreadable
from cowtask.runner.git.formats.index import GITLINK, GitEntry, item, read_index
from cowtask.runner.git.formats.state import read_state
from cowtask.runner.git.formats.unpack import BLOB, COMMIT, TAG
from cowtask.runner.git.private.record import LFS_OBJECTS
from cowtask.runner.git.private.update import GitUpdate, all_refs, ref_moves
from cowtask.runner.git.store import PathClash
from cowtask.runner.git.work import GitChange, GitFileChange, GitWork
from cowtask.runner.patch import FILE, SYMLINK, Entry, Patch, dump, load
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.commits.own_work import OwnWork
from cowtask.runner.tasks.commits.replay import Edit, Replay, with_moves
from cowtask.runner.tasks.commits.repository import Repository, reading_git
from cowtask.runner.tasks.commits.versions import TASK, Version
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox import disk

SUBMODULE = "submodule:"
"""Begins a version that is a submodule's commit. Every other version is an entry."""


class PackedCommit(Struct):
    text: str
    """The commit's object."""
    changes: list[tuple[str, str | None, str | None]]
    """Against its first parent: a path, and its version before and after."""


class PackedCommits(Struct):
    commits: list[PackedCommit]
    """Each after its parents."""
    own: list[str]
    """The ids of those that lead from the task's base to its HEAD, oldest first."""
    branch: str | None
    """The branch that the task was on, unless that was the base's."""
    refs: dict[str, str]
    """Its other branches and its tags."""
    tags: list[str]
    """The objects of its annotated tags."""
    large: list[str]
    """The entries of the LFS objects that the commits bring."""

    def by_id(self) -> dict[str, PackedCommit]:
        return {fsck.object_id(COMMIT, os.fsencode(each.text)): each for each in self.commits}

    def entries(self) -> Iterator[tuple[str, Entry]]:
        """All contents that these commits need, each with a path to name it by."""
        texts = [(p, text) for c in self.commits for p, *sides in c.changes for text in sides]
        for path, text in (*texts, *(("an LFS object", text) for text in self.large)):
            if text and not text.startswith(SUBMODULE) and (entry := load(text)):
                yield path, entry


class Packing(NamedTuple):
    commits: PackedCommits | None
    left: GitWork
    """The git work that it does not hold."""
    on_uncommitted: Sequence[str] = ()
    """The paths at which the user's uncommitted work could not be taken out."""


def pack(task: OpenTask, work: GitWork, files: Patch) -> Packing:
    """The commits of HEAD go without the user's uncommitted work, where it can be taken out."""
    lines = [c for c in work.changes if _can_pack(c)]
    if not any(line.oids or line.kind == "tag" for line in lines):
        return Packing(None, work)
    with reading_git(), Repository(task, *private_git.repository_of(task)) as repository:
        store = repository.store
        own = OwnWork(repository, work, files, repository.attributes_in(task.copy(quick=True)))
        is_sound = not own.is_denied
        chain = own.commits(merges=True) if is_sound else []
        if not own.is_plain(chain):
            replay = Replay(repository, own.base_tip, own.base_tip, TASK)
            own.replay(replay, own.commits(), None, lenient=True)
            chain = replay.made
        others = [c for c in lines if c not in own.checkout_lines and c.kind != "head"]
        oids = dict.fromkeys((*chain, *(oid for line in others for oid in reversed(line.oids))))
        prefixes = {"branch": refs.BRANCHES, "tag": refs.TAGS}
        values = {prefixes[line.kind] + line.name: line.values[0] for line in others}
        tags = [tag for value in values.values() for tag in store.peel(value)[-2::-1]]
        packer = _Packer(repository)
        packed = PackedCommits(
            [packer.commit(oid) for oid in oids],
            chain,
            refs.branch_of(own.head) if own.head != repository.base.head else None,
            values,
            [os.fsdecode(store.read(tag)[1]) for tag in tags],
            sorted(packer.large),
        )
    gone = {*lines, *own.checkout_lines} if is_sound else set(others)
    rest = tuple(c for c in work.changes if c not in gone and c.kind != "objects")
    return Packing(packed, work._replace(changes=rest), sorted(own.on_uncommitted))


def _can_pack(line: GitChange) -> bool:
    named = line.kind in ("branch", "tag", "head") and not line.repository
    return named and bool(line.values) and line.verdict != "deny"


class _Packer:
    def __init__(self, repository: Repository) -> None:
        self._repository, self._store = repository, repository.task.state.store
        self.large: set[str] = set()

    def commit(self, oid: str) -> PackedCommit:
        store = self._repository.store
        changes = [(p, self._text(old), self._text(new)) for p, old, new in store.changes_of(oid)]
        return PackedCommit(os.fsdecode(store.read(oid)[1]), changes)

    def _text(self, version: Version) -> str | None:
        if version is None or version.mode == GITLINK:
            return version and SUBMODULE + version.oid
        data, kept = self._repository.store.content(version), self._repository.record / LFS_OBJECTS
        if (pointer := lfs.parse_pointer(data)) and pointer.lies_in(kept):
            with (kept / pointer.path).open("rb") as file:
                self.large.add(dump(Entry(FILE, 0o644, *self._store.put_file(file.fileno()))) or "")
        contents = self._store.put(data), len(data)
        if stat.S_ISLNK(version.mode):
            return dump(Entry(SYMLINK, 0o777, *contents))
        return dump(Entry(FILE, 0o755 if version.mode & stat.S_IXUSR else 0o644, *contents))


class Unpacked(NamedTuple):
    write: private_git.GitWrite | None
    commits: int
    left: list[str]
    """What could not be given to the copy, and why."""


def unpack(task: OpenTask, packed: PackedCommits) -> Unpacked:
    """The update that gives a copy these commits. Its own go on top of what it has checked out."""
    try:
        with Repository(task, *private_git.repository_of(task)) as repository:
            return _Unpacker(repository, packed).result()
    except TaskError as error:
        return Unpacked(None, 0, [f"git commits, since {error.message}"])
    except (Unreadable, PathClash) as error:
        return Unpacked(None, 0, [f"git commits that are not sound: {error}"])


class _Unpacker:
    def __init__(self, repository: Repository, packed: PackedCommits) -> None:
        self._repository, self._store, self._packed = repository, repository.store, packed
        self._texts = packed.by_id()
        self._objects: list[str] = []

    def result(self) -> Unpacked:
        task, packed, base = self._repository.task, self._packed, self._repository.base
        git = DiskFolder(task.copy_folder / private_git.PARTS[0])
        copy, staged = read_state(git), read_index(git).staged()
        if copy.unfinished or not copy.head:
            raise TaskError("git in the copy is in the middle of something")
        for oid, commit in self._texts.items():
            self._remake(oid, commit)
        for text in map(os.fsencode, packed.tags):
            fsck.check_object(fsck.object_id(TAG, text), TAG, text)
            self._objects.append(self._store.put(TAG, text))
        values, left = all_refs(copy), []
        for ref, value in packed.refs.items():
            if why := self._obstacle(ref, value, values):
                left.append(f"{refs.short(ref)}, since {why}")
            else:
                values[ref] = value
        tip, branch = self._own_commits(copy.tip), refs.branch_of(copy.head)
        if packed.branch and tip and not self._obstacle(packed.branch, tip, values):
            values["HEAD"], branch = refs.SYMBOLIC + packed.branch, packed.branch
        values |= {branch or "HEAD": tip} if tip else {}
        changes = self._store.between(copy.tip, tip)
        index = {path: (item(staged.get(os.fsencode(path))), new) for path, _, new in changes}
        moves, start = ref_moves(all_refs(copy), values), (base.start, base.start)
        update = GitUpdate("", "", moves, index, {}, {}, start, (copy.tip, tip), [])
        large = {e.digest: e for e in filter(None, map(load, packed.large))}
        files = {f"lfs/objects/{lfs.path_of(digest)}": entry for digest, entry in large.items()}
        write = private_git.GitWrite([update], self._objects, files=files) if moves else None
        return Unpacked(write, len(packed.commits), left)

    def _remake(self, oid: str, commit: PackedCommit) -> None:
        """With its own id, if the repository has its parents."""
        data = os.fsencode(commit.text)
        fsck.check_object(oid, COMMIT, data)
        tree, *parents = data.partition(b"\nauthor ")[0].decode().split()[1::2]
        if not all(map(self._store.repository.odb.exists, parents)):
            return
        old = self._store.commit(parents[0]).tree if parents else None
        changes = {path: _version(self._repository, path, new) for path, _, new in commit.changes}
        # Another git may have written the same files as another tree.
        if self._store.tree_with(old, changes) == tree:
            self._store.put(COMMIT, data)
            self._objects += self._store.objects_of(oid)

    def _obstacle(self, ref: str, value: str, values: dict[str, str]) -> str | None:
        if not refs.brought_over(ref, None, value):
            return "git does not allow its name"
        if ref in values or refs.clashes(ref, values):
            return "this repository has that name already" if values.get(ref) != value else None
        with suppress(Unreadable):
            self._store.peel(value)
            return None
        return "this repository lacks the commits that it builds on"

    def _own_commits(self, onto: str | None) -> str | None:
        own, store = self._packed.own, self._store
        if not own or not self._texts.keys() >= set(own):
            return onto
        if all(map(store.repository.odb.exists, own)) and store.commit(own[0]).parents[:1] == (
            (onto,) if onto else ()
        ):
            return own[-1]
        replay = Replay(self._repository, onto, onto, TASK)
        replay_own(self._repository, self._packed, replay, None, {})
        self._objects += (each for oid in replay.made for each in store.objects_of(oid))
        return replay.tip


def replay_own(
    repository: Repository,
    packed: PackedCommits,
    replay: Replay,
    committer: bytes | None,
    takes: Mapping[str, str],
) -> set[str]:
    """Replay the commits of the task's HEAD. `takes` resolves conflicts. Returns the paths."""
    by_id, paths = packed.by_id(), set[str]()
    for commit in (by_id[oid] for oid in packed.own):
        if commit.text.partition("\nauthor ")[0].count("\nparent ") > 1:
            continue
        changes = [
            GitFileChange(path, _version(repository, path, old), _version(repository, path, new))
            for path, old, new in commit.changes
        ]
        moved = with_moves(repository, changes)
        replay.add(
            Edit(path, ((old, new),), origin, takes.get(path)) for path, old, new, origin in moved
        )
        if replay.has_changes() or not changes:
            text = CommitText.parse(os.fsencode(commit.text))
            replay.commit(text._replace(committer=committer or text.committer))
        paths.update(change.path for change in changes)
    return paths


def _version(repository: Repository, path: str, text: str | None) -> Version:
    if text is None or text.startswith(SUBMODULE):
        return GitEntry(GITLINK, text.removeprefix(SUBMODULE)) if text else None
    entry = load(text)
    assert entry is not None
    oid = repository.store.put(BLOB, repository.task.state.store.read(entry, path))
    mode = 0o100755 if entry.mode & stat.S_IXUSR else 0o100644
    return GitEntry(stat.S_IFLNK if entry.kind == SYMLINK else mode, oid)


def for_ledger(task: OpenTask, packed: PackedCommits) -> dict[str, Any]:
    """As JSON, with the digests that it needs. Their contents are made durable."""
    entries = [entry for _, entry in packed.entries()]
    with disk.Flush() as flush:
        task.state.store.flush(entries, flush)
    return {"packed": msgspec.to_builtins(packed), "blobs": sorted({e.digest for e in entries})}


def from_ledger(part: Mapping[str, Any]) -> PackedCommits:
    return msgspec.convert(part["packed"], PackedCommits)
