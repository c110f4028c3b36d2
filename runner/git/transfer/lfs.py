"""Adding the LFS objects that a plan needs to the user's repository, before any ref moves."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.runner.git import locate
from cowtask.runner.git.formats import files, lfs
from cowtask.runner.git.formats.folder import DiskFolder, Unreadable
from cowtask.runner.git.formats.shared_modes import Sharing
from cowtask.runner.git.locate import GitDirs
from cowtask.runner.git.private.record import LFS_OBJECTS

if TYPE_CHECKING:
    from cowtask.runner.git.store import ObjectStore

# git-lfs knows this text as its own, and brings it up to date.
_PRE_PUSH = b'#!/bin/sh\ngit lfs pre-push "$@"\n'


def gather(
    oids: Iterable[str], store: "ObjectStore", record: Path, dirs: GitDirs | None, outgoing: Path
) -> None:
    """Put into `outgoing` what these git objects point to, and the user's repository lacks."""
    verified = record / LFS_OBJECTS
    lent = [path for folder in store.borrowed if (path := folder / lfs.BORROWED).is_dir()]
    if not (lent or verified.is_dir()):
        return
    users = lfs.storage(dirs) / "objects" if dirs else None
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


def install(outgoing: Path, dirs: GitDirs, staged_name: str, sharing: Sharing) -> None:
    if not (sources := sorted(outgoing.glob("lfs-*"))):
        return
    storage = lfs.storage(dirs)
    # git-lfs sweeps up what a kill leaves here.
    sharing.make_folder(storage / "tmp")
    folders: set[Path] = set()
    for source in sources:
        pointer = lfs.Pointer(source.name.removeprefix("lfs-"), source.stat().st_size)
        target = storage / "objects" / pointer.path
        if not pointer.lies_in(storage / "objects"):
            sharing.make_folder(target.parent)
            files.install(source, storage / "tmp" / staged_name, target, 0o666, sharing)
        folders.update(target.parents[:5])
    for folder in folders:
        files.flush_path(folder)


def ensure_pushed(outgoing: Path, dirs: GitDirs, sharing: Sharing) -> None:
    """Without its hook, `git push` would leave the objects behind and say nothing.

    git-lfs installs it whenever it runs, but it may not have run in this repository yet.
    """
    hook = dirs.common / "hooks/pre-push"
    if not any(outgoing.glob("lfs-*")) or hook.is_symlink() or hook.exists():
        return
    settings = dict(locate.settings(dirs))
    if lfs.has_filter(settings) and "core.hookspath" not in settings:
        sharing.make_folder(hook.parent)
        (outgoing / hook.name).write_bytes(_PRE_PUSH)
        files.install(outgoing / hook.name, files.staged_name(hook), hook, 0o777, sharing)
        files.flush_path(hook.parent)
