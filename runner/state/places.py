"""Where a workspace's state lives, also after the workspace was moved."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import count, islice
from pathlib import Path
from typing import Literal

from cowtask.runner.state.ledger import Ledger
from cowtask.runner.state.locks import Lock
from cowtask.sandbox import disk
from cowtask.sandbox.system import mounts, native
from cowtask.sandbox.tree import Tree, remove_tree

Presence = Literal["present", "moved", "unreachable", "deleted"]
"""A workspace is in its place; was found nearby; may be on a disk that is not mounted; or is none
of those. A folder that was moved far away, or to another disk, also looks deleted."""

_MOST_SEARCHED = 2000
_REMOVABLE = ("/media", "/run/media", "/Volumes")


def state_home() -> Path:
    data = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    return Path(os.environ.get("COWTASK_HOME") or f"{data}/cowtask").expanduser().resolve()


def identity(folder: Path) -> str:
    """Tells a folder from one that later takes its place, and stays when it is moved.

    That needs the inode's generation. Where the filesystem has none, the path must do.
    """
    facts = os.fsencode(folder)
    with suppress(OSError), Tree(folder) as tree:
        if (generation := native.generation(tree.folder(""))) is not None:
            facts = b"%d %s" % (os.fstat(tree.folder("")).st_ino, generation)
        else:
            facts = native.one_spelling(tree.folder(""), facts)
    return hashlib.sha256(facts).hexdigest()[:12]


def _candidates(root: Path, home: Path) -> Iterator[Path]:
    # A snapshot of a disk has the same inodes, so several folders may share an identity.
    key = identity(root)
    return (home / "workspaces" / f"{key}-{number}" for number in count(1))


def every_state(home: Path, key: str = "") -> list[Path]:
    """The states of all workspaces, or of those with one identity."""
    try:
        names = os.listdir(home / "workspaces")
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [home / "workspaces" / n for n in sorted(names) if "-" in n and n.startswith(key)]


def workspace_of(state: Path) -> Path:
    """If that is not known, a path at which nothing can be: the next command then mends it."""
    with suppress(FileNotFoundError):
        if text := (state / "path").read_bytes():
            return Path(os.fsdecode(text))
    return state / "path" / "unknown"


def is_orphan(state: Path) -> bool:
    """Whether the folder that this state belongs to is no longer where it was."""
    root = workspace_of(state)
    return not os.path.isdir(root) or not state.name.startswith(identity(root))


def presence(state: Path) -> tuple[Presence, Path | None]:
    """What has become of a state's workspace, and where it is if it was moved."""
    if not is_orphan(state):
        return "present", None
    root = workspace_of(state)
    nearest = next(above for above in root.parents if os.path.isdir(above))
    for folder in islice(_nearby(nearest), _MOST_SEARCHED):
        # Without generations an identity is a path's, and no other folder has it.
        if state.name.startswith(identity(folder)):
            return "moved", folder
    # An unmounted disk leaves an empty folder where it was, or takes that folder along.
    try:
        hollow = not os.listdir(root if os.path.isdir(root) else root.parent)
    except OSError:
        hollow = True
    removable = any(map(root.is_relative_to, _REMOVABLE))
    return "unreachable" if hollow or removable else "deleted", None


def _nearby(start: Path) -> Iterator[Path]:
    """The folders around one, nearest first, on its filesystem."""
    folders, seen, device = [start], {start}, start.stat().st_dev
    for folder in folders:
        yield folder
        around = [folder.parent] if start.is_relative_to(folder) else []
        with suppress(OSError), os.scandir(folder) as entries:
            if folder.stat().st_dev == device:
                inner = (each for each in islice(entries, _MOST_SEARCHED) if each.name != ".git")
                around += (Path(each) for each in inner if each.is_dir(follow_symlinks=False))
        # A mount point is not entered, since a network disk that is gone may never answer.
        fresh = [each for each in around if each not in seen and str(each) not in _mount_points()]
        folders += fresh
        seen.update(fresh)


@cache
def _mount_points() -> frozenset[str]:
    return frozenset(mount.point for mount in mounts.table())


def find_state(root: Path, home: Path) -> Path | None:
    others = []
    for state in every_state(home, identity(root)):
        if workspace_of(state) == root:
            return state
        others.append(state)
    for state in others:
        if is_orphan(state):
            _write_path(state, root)
            return state
        if workspace_of(state).samefile(root):
            return state
    return None


def make_state(root: Path, home: Path) -> Path:
    root.stat()  # A run can outlast its workspace, and must not leave a second state behind.
    disk.make_folders(home, 0o700)
    disk.make_folders(home / "workspaces", 0o700)
    with Lock(home / "lock").take():
        if state := find_state(root, home):
            return state
        new = home / "workspaces" / "new"
        remove_tree(new)
        disk.make_folder(new)
        for name in ("blobs", "incoming", "layers", "tasks"):
            disk.make_folder(new / name, 0o777)
        Ledger.create(new / "ledger.db")
        _write_path(new, root)
        state = next(path for path in _candidates(root, home) if not path.exists())
        disk.rename(new, state)
        with disk.Flush() as flush:
            for folder in (state, state.parent, home):
                with Tree(folder) as tree:
                    flush.add(tree.folder(""))
        return state


def remove_state(state: Path) -> None:
    """Remove a workspace's state whole. The caller holds the lock of the state folder."""
    gone = state.with_name("gone")
    remove_tree(gone)
    # A head that stayed would not fit the history of a later workspace with the same identity.
    disk.discard(state.parent.parent / "keys" / f"{state.name}.head")
    disk.rename(state, gone)
    remove_tree(gone)


def _write_path(state: Path, root: Path) -> None:
    write_durably(state / "path", os.fsencode(root))


def write_durably(file: Path, data: bytes) -> None:
    """Replace a small file, all or nothing."""
    with Tree(file.parent) as tree:
        new = tree.place(f"{file.name}.new")
        if disk.exists(new):
            disk.remove(new)
        with disk.create(new) as fd:
            disk.write(fd, data)
            disk.flush(fd)
        disk.rename(new, tree.place(file.name))
        disk.flush(tree.folder(""))
