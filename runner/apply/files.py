"""The file operations that writing and reversing share."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress

from cowtask.runner.apply.targets import entry_at, naming
from cowtask.runner.patch import FILE, SYMLINK, Entry, is_folder
from cowtask.runner.state.journal import Write
from cowtask.runner.state.state import State
from cowtask.runner.state.store import LARGE, Store
from cowtask.runner.wording import some
from cowtask.sandbox import disk, rights
from cowtask.sandbox.disk import Descriptor
from cowtask.sandbox.paths import parent
from cowtask.sandbox.rights import AS_MADE, Rights
from cowtask.sandbox.tree import Tree

_OPEN_TO_OWNER = 0o700


def look(tree: Tree, path: str, store: Store | None = None) -> Entry | None:
    """The entry at a path, by hashing, or by comparing with a store's blobs. Nothing is saved."""
    found = tree.find(path)
    if store and found and found.stat.is_file and found.stat.size > LARGE:
        with tree.open(path) as fd:
            if known := store.recognise(fd):
                return Entry(FILE, found.stat.mode & 0o7777, *known)
    return found and entry_at(path, found, None)


def same_contents(one: Entry | None, other: Entry | None) -> bool:
    if one is None or other is None:
        return one is other
    return (one.kind, one.digest) == (other.kind, other.digest)


class Maker:
    """Makes the spares of one write or reversal, and sets the rights of its folders."""

    def __init__(self, state: State, tree: Tree) -> None:
        self._state, self._tree = state, tree
        self._born: dict[str, Rights] = {}
        """What a new spare has, by its folder."""
        self._lost: dict[str, list[str]] = {}

    def stage(
        self, write: Write, entry: Entry, wanted: Rights | None, at: str, flush: disk.Flush
    ) -> None:
        """Put an entry's contents at a spare name, ready to take the place of `write.path`."""
        store, tree = self._state.store, self._tree
        if entry.kind == SYMLINK:
            disk.make_link(tree.place(at), store.read(entry, write.path))
            if wanted and rights.give_to_link(tree.place(at), wanted):
                flush.add_filesystem(tree.place(at)[0])  # A link cannot be opened to flush it.
            return
        with store.open(entry, write.path) as source, Descriptor(disk.create(tree.place(at))) as fd:
            disk.copy(source, fd, entry.size)
            if (born := self._born.get(parent(at))) is None:
                born = self._born[parent(at)] = rights.of_open(fd)
            if wanted is None and (found := tree.find(write.path)) and found.stat.is_file:
                wanted = rights.at(tree, write.path)
            self._give(write.path, fd, wanted or born, entry.mode, born)
            flush.add(fd)

    def finish_folder(self, path: str, entry: Entry, wanted: Rights | None) -> None:
        with naming(path):
            fd = self._tree.folder(path)
            now = rights.of_open(fd)
            # A folder that was made in a setgid folder has that bit, and should keep it.
            special = wanted.mode & 0o7000 if wanted else entry.mode | now.mode & stat.S_ISGID
            mode = entry.mode & 0o777 | special
            if (wanted or now).same(now):
                if mode != now.mode:
                    disk.set_mode(fd, mode)
            else:
                self._give(path, fd, wanted or now, mode, now)

    def _give(self, path: str, fd: int, wanted: Rights, mode: int, now: Rights) -> None:
        for part in rights.give(fd, wanted, mode, now):
            self._lost.setdefault(part, []).append(path)

    def tell(self) -> None:
        for part, paths in self._lost.items():
            self._state.observer.notice(f"the system did not let {some(paths)} keep the {part}")


def make_folder(tree: Tree, path: str, entry: Entry, wanted: Rights | None) -> None:
    """A new folder is private until it has its rights, unless it inherits all of them."""
    # Outside a group, one can inherit a setgid bit but loses it by any chmod.
    mode = _OPEN_TO_OWNER
    if wanted and wanted.owner == AS_MADE and wanted.mode & stat.S_ISGID:
        handed_down = os.fstat(tree.place(path)[0]).st_gid == wanted.group
        if handed_down and wanted.group not in (os.getegid(), *os.getgroups()):
            mode |= entry.mode & 0o777
    disk.make_folder(tree.place(path), mode)


def shelters(writes: Iterable[Write]) -> list[str]:
    return sorted({write.shelter for write in writes if write.shelter})


def make_shelters(tree: Tree, writes: Iterable[Write]) -> None:
    for shelter in shelters(writes):
        with naming(parent(shelter)), suppress(FileExistsError):
            disk.make_folder(tree.place(shelter))


def open_up(tree: Tree, writes: Iterable[Write]) -> None:
    """Let the owner write in the folders whose mode is about to be set anyway.

    Until then, others may do there only what they may do both before and after.
    """
    for write in writes:
        if is_folder(write.old) or is_folder(write.new):
            found = tree.find(write.path)
            if found and found.stat.is_folder:
                mode = stat.S_IMODE(found.stat.mode)
                if (wanted := mode & ~_changing_bits(write) | _OPEN_TO_OWNER) != mode:
                    with naming(write.path):
                        disk.set_folder_mode(tree.place(write.path), wanted)


def _changing_bits(write: Write) -> int:
    if not (write.old and write.new and is_folder(write.old) and is_folder(write.new)):
        return 0
    old, new = write.rights
    return 0o077 if old and new and not old.same(new) else (write.old.mode ^ write.new.mode) & 0o077


def flush_folders(tree: Tree, folders: Iterable[str], flush: disk.Flush) -> None:
    for folder in sorted(set(folders)):
        found = tree.find(folder)
        if found and found.stat.is_folder:
            flush.add(tree.folder(folder))


def spare_folders(writes: list[Write]) -> set[str]:
    folders = {parent(write.spare) for write in writes}
    return folders | set(map(parent, shelters(writes)))


def all_folders(writes: list[Write]) -> set[str]:
    """Every folder whose names or mode these writes change."""
    own = {write.path for write in writes if is_folder(write.old) or is_folder(write.new)}
    return own | {parent(write.path) for write in writes} | spare_folders(writes)
