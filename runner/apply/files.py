"""The file operations that writing and reversing share."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from cowtask.runner.apply.journal import Write
from cowtask.runner.apply.reading import entry_at
from cowtask.runner.patches.entry import SYMLINK, Entry, is_folder
from cowtask.runner.state.store import Store
from cowtask.sandbox import disk
from cowtask.sandbox.paths import parent
from cowtask.sandbox.tree import Descriptor, Tree

_OPEN_TO_OWNER = 0o700


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Make an error name the user's path, not a spare or a bare name."""
    try:
        yield
    except OSError as error:
        error.filename, error.filename2 = path, None
        raise


def look(tree: Tree, path: str) -> Entry | None:
    """The entry at a path, by hashing. Its contents are not saved."""
    found = tree.find(path)
    return found and entry_at(path, found, None)


def same_contents(one: Entry | None, other: Entry | None) -> bool:
    if one is None or other is None:
        return one is other
    return (one.kind, one.digest) == (other.kind, other.digest)


def stage(store: Store, tree: Tree, write: Write, entry: Entry, at: str, flush: disk.Flush) -> None:
    """Put an entry's contents at a spare name, ready to take the place of `write.path`."""
    if entry.kind == SYMLINK:
        disk.make_link(tree.place(at), store.read(entry, write.path))
        return
    with store.open(entry, write.path) as source, Descriptor(disk.create(tree.place(at))) as fd:
        disk.copy(source, fd, entry.size)
        if write.replaces and (found := tree.find(write.path)) and found.stat.is_file:
            with tree.open(write.path) as old:
                disk.inherit(old, fd)
        # The file is ours, so only a filesystem that has no modes refuses.
        with suppress(PermissionError):
            disk.set_mode(fd, entry.mode)
        flush.add(fd)


def open_up(tree: Tree, writes: Iterable[Write]) -> None:
    """Let the owner write in the folders whose mode is about to be set anyway."""
    for write in writes:
        if is_folder(write.old) or is_folder(write.new):
            found = tree.find(write.path)
            if found and found.stat.is_folder and ~found.stat.mode & _OPEN_TO_OWNER:
                with naming(write.path):
                    mode = stat.S_IMODE(found.stat.mode) | _OPEN_TO_OWNER
                    disk.set_folder_mode(tree.place(write.path), mode)


def set_folder_mode(tree: Tree, path: str, entry: Entry) -> None:
    with naming(path):
        fd = tree.folder(path)
        # A folder that was made in a setgid folder has that bit, and should keep it.
        disk.set_mode(fd, entry.mode | os.fstat(fd).st_mode & stat.S_ISGID)


def flush_folders(tree: Tree, folders: Iterable[str], flush: disk.Flush) -> None:
    for folder in sorted(set(folders)):
        found = tree.find(folder)
        if found and found.stat.is_folder:
            flush.add(tree.folder(folder))


def spare_folders(writes: Iterable[Write]) -> set[str]:
    return {parent(write.spare) for write in writes}


def all_folders(writes: list[Write]) -> set[str]:
    """Every folder whose names or mode these writes change."""
    own = {write.path for write in writes if is_folder(write.old) or is_folder(write.new)}
    return own | {parent(write.path) for write in writes} | spare_folders(writes)
