"""Where a workspace's state lives, also after the workspace was moved."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from cowtask.runner.state.ledger import Ledger
from cowtask.runner.state.locks import Lock
from cowtask.sandbox import disk
from cowtask.sandbox.tree import Tree, remove_tree


def state_home() -> Path:
    data = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    return Path(os.environ.get("COWTASK_HOME") or f"{data}/cowtask").expanduser().resolve()


def identity(folder: Path) -> str:
    """Tells a folder from one that later takes its place, and stays when it is moved.

    That needs the inode's generation. Where the filesystem has none, the path must do.
    """
    facts = os.fsencode(folder)
    with suppress(OSError), Tree(folder) as tree:
        if (generation := disk.generation(tree.folder(""))) is not None:
            facts = b"%d %s" % (os.fstat(tree.folder("")).st_ino, generation)
    return hashlib.sha256(facts).hexdigest()[:12]


def _candidates(root: Path, home: Path) -> Iterator[Path]:
    # A snapshot of a disk has the same inodes, so several folders may share an identity.
    key = identity(root)
    return (home / "workspaces" / f"{key}-{number}" for number in count(1))


def workspace_of(state: Path) -> Path:
    """If that is not known, a path at which nothing can be: the next command then mends it."""
    with suppress(FileNotFoundError):
        if text := (state / "path").read_bytes():
            return Path(os.fsdecode(text))
    return state / "path" / "unknown"


def is_orphan(state: Path) -> bool:
    """Whether the folder that this state belongs to is no longer where it was."""
    root = workspace_of(state)
    return not root.is_dir() or not state.name.startswith(identity(root))


def find_state(root: Path, home: Path) -> Path | None:
    others = []
    for state in _candidates(root, home):
        if not state.exists():
            break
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
