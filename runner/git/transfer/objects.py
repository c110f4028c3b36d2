"""Adding the objects that a plan needs to the user's repository, before any ref moves.

Git's objects go as one pack, and those of LFS as files. Both are first gathered in the folder
`outgoing` of the task's record.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import files, lfs, refs
from cowtask.runner.git.formats.files import Sharing, sharing_of
from cowtask.runner.git.formats.folder import DiskFolder, Unreadable
from cowtask.runner.git.formats.index import GITLINK
from cowtask.runner.git.private.record import LFS_OBJECTS, folder_name
from cowtask.runner.git.store import ObjectStore
from cowtask.runner.git.transfer.plan import RepositoryPlan
from cowtask.runner.git.user_repository import GitDirs
from cowtask.sandbox import disk
from cowtask.sandbox.tree import remove_tree
from cowtask.semantic.libgit2 import pygit2

# git-lfs knows this text as its own, and brings it up to date.
_PRE_PUSH = b'#!/bin/sh\ngit lfs pre-push "$@"\n'


def write_pack(plan: RepositoryPlan, dirs: GitDirs | None, store: ObjectStore) -> None:
    """Pack what the user's repository lacks, into the record."""
    outgoing = _outgoing(plan)
    remove_tree(outgoing)
    disk.make_folder(outgoing, 0o777)
    real = pygit2.Odb(str(dirs.common / "objects")) if dirs else pygit2.Odb()
    known = set()
    if dirs:
        # Going by the user's refs as they are now also restores what their `git gc` has dropped.
        known = {value for value in refs.real_refs(dirs).values() if not refs.branch_of(value)}
    builder = pygit2.PackBuilder(store.repository)
    needed = dict.fromkeys(_needed(plan, known, store))
    plan["shallow"] = [
        oid
        for oid in sorted(store.shallow & needed.keys())
        if not all(map(real.exists, store.recorded_parents(oid)))
    ]
    for oid in needed:
        if not real.exists(oid):
            builder.add(pygit2.Oid(hex=oid))
    if len(builder):
        disk.delegate(builder.write, outgoing)
    _gather_lfs(needed, store, Path(plan["record"]), dirs, outgoing)
    # A new repository gets its objects after the commit point, and its record may be new too.
    above = outgoing.parents[: 4 if plan["create"] else 1]
    for path in (*outgoing.iterdir(), outgoing, *above):
        disk.flush_path(path)


def install_pack(plan: RepositoryPlan, dirs: GitDirs) -> None:
    folder = dirs.common / "objects/pack"
    sharing = sharing_of(user_repository.settings(dirs))
    sharing.make_folder(folder)
    # Git's own gc sweeps up names that begin like this.
    staged = folder / f"tmp_pack_{folder_name(plan['record'])}"
    _install_lfs(_outgoing(plan), dirs, staged.name, sharing)
    # Git finds a pack by its index, so that must appear last.
    for source in sorted(_outgoing(plan).glob("pack-*"), key=lambda path: path.suffix == ".idx"):
        if not (folder / source.name).exists():
            files.install(source, staged, folder / source.name, 0o444, sharing)
    disk.flush_path(folder)


def _outgoing(plan: RepositoryPlan) -> Path:
    return Path(plan["record"], "outgoing")


def _needed(plan: RepositoryPlan, known: set[str], store: ObjectStore) -> Iterator[str]:
    for move in plan["moves"]:
        if move["new"] is None or refs.branch_of(move["new"]):
            continue
        *annotations, tip = store.peel(move["new"])
        yield from annotations
        for commit in store.commits(tip, known):
            yield from store.objects_of(commit)
        known = known | {tip}
    yield from (new[1] for _, _, new in plan["index"] if new and new[0] != GITLINK)


def _gather_lfs(
    oids: Iterable[str], store: ObjectStore, record: Path, dirs: GitDirs | None, outgoing: Path
) -> None:
    """Put into `outgoing` what these git objects point to, and the user's repository lacks."""
    verified = record / LFS_OBJECTS
    lent = [path for folder in store.borrowed if (path := folder / lfs.BORROWED).is_dir()]
    if not (lent or verified.is_dir()):
        return
    users = user_repository.lfs_storage(dirs) / "objects" if dirs else None
    texts = (store.small(oid, lfs.LARGEST_POINTER) or b"" for oid in oids)
    for pointer in set(filter(None, map(lfs.parse_pointer, texts))):
        if users and pointer.lies_in(users):
            continue
        # The user has pruned such an object since the task began.
        for folder in lent:
            if pointer.lies_in(folder) and not pointer.lies_in(verified):
                try:
                    lfs.take(pointer, DiskFolder(folder, trusted=True), verified)
                except lfs.Damaged as error:
                    raise Unreadable(f"LFS object {pointer.oid[:12]} is damaged") from error
        if pointer.lies_in(verified):
            files.link_or_copy(verified / pointer.path, outgoing / f"lfs-{pointer.oid}")


def _install_lfs(outgoing: Path, dirs: GitDirs, staged_name: str, sharing: Sharing) -> None:
    if not (sources := sorted(outgoing.glob("lfs-*"))):
        return
    storage = user_repository.lfs_storage(dirs)
    # git-lfs sweeps up what a kill leaves here.
    sharing.make_folder(storage / "tmp")
    folders = {storage / "tmp"}  # A rename is safe only once both of its folders are flushed.
    for source in sources:
        pointer = lfs.Pointer(source.name.removeprefix("lfs-"), source.stat().st_size)
        target = storage / "objects" / pointer.path
        if not pointer.lies_in(storage / "objects"):
            sharing.make_folder(target.parent)
            files.install(source, storage / "tmp" / staged_name, target, 0o666, sharing)
        folders.update(target.parents[:5])
    for folder in folders:
        disk.flush_path(folder)


def ensure_pushed(outgoing: Path, dirs: GitDirs, sharing: Sharing) -> None:
    """Without its hook, `git push` would leave the objects behind and say nothing.

    git-lfs installs it whenever it runs, but it may not have run in this repository yet.
    """
    hook = dirs.common / "hooks/pre-push"
    if not any(outgoing.glob("lfs-*")) or hook.is_symlink() or hook.exists():
        return
    settings = dict(user_repository.settings(dirs))
    if lfs.has_filter(settings) and "core.hookspath" not in settings:
        sharing.make_folder(hook.parent)
        disk.write_file(outgoing / hook.name, _PRE_PUSH)
        files.install(outgoing / hook.name, files.staged_name(hook), hook, 0o777, sharing)
        disk.flush_path(hook.parent)
