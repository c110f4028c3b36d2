"""Ending a journal: reverse it unless it reached the commit point, and sweep its spares.

Every decision is made by hashing what is there, so this can be interrupted and run again.
A file that matches neither side is somebody's work, and is kept.
"""

import errno
from contextlib import suppress
from itertools import count

from cowtask.runner.apply import files
from cowtask.runner.apply.files import look, same_contents
from cowtask.runner.apply.targets import naming
from cowtask.runner.patch import Entry, is_folder, is_leaf
from cowtask.runner.state import journal
from cowtask.runner.state.journal import Journal, Write
from cowtask.runner.state.ledger import LedgerError
from cowtask.runner.state.state import State
from cowtask.sandbox import disk, rights
from cowtask.sandbox.paths import base_name, join, parent
from cowtask.sandbox.rights import Rights
from cowtask.sandbox.shadow.spelling import is_spelt_so, spelt_twice
from cowtask.sandbox.tree import Tree

_DRAFT = "+"


def settle(state: State, tree: Tree, entry: Journal) -> bool:
    """Returns whether the journal's writes stand."""
    stage = journal.stage_of(state.ledger, entry)
    tree.forget()
    if stage == journal.WRITING:
        _Reversal(state, tree, entry.writes).run()
        _note_reversed(state, tree, entry)
    for write in entry.writes:
        with naming(write.path):
            if stage == journal.DONE and _written_late(tree, write):
                _keep(state, tree, write)
            _remove(tree, write.spare)
    for shelter in files.shelters(entry.writes):
        _remove_if_empty(tree, shelter)
    tree.forget()
    with disk.Flush() as flush:
        files.flush_folders(tree, files.spare_folders(entry.writes), flush)
    return stage == journal.DONE


def _note_reversed(state: State, tree: Tree, entry: Journal) -> None:
    """Record that the reversal is complete, before the spares are removed.

    Without the spares, a second reversal would take away a user's file that has the new contents.
    """
    try:
        journal.advance(state.ledger, entry, journal.INTENT)
    except LedgerError:
        # These spares may have filled the disk, so remove those that no second reversal needs.
        for write in entry.writes:
            if not is_leaf(write.new) or not _is_new(look(tree, write.path), write):
                _remove(tree, write.spare)
        raise


def _is_new(entry: Entry | None, write: Write) -> bool:
    if same_contents(write.old, write.new):
        return entry == write.new
    return same_contents(entry, write.new)


def _remove(tree: Tree, path: str) -> None:
    if tree.find(path):
        disk.remove(tree.place(path))


def _remove_if_empty(tree: Tree, folder: str) -> None:
    try:
        disk.remove_folder(tree.place(folder))
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.ENOENT, errno.ENOTDIR):
            raise


def _written_late(tree: Tree, write: Write) -> bool:
    """Whether a program that had the old file open wrote to it after it was displaced."""
    found = tree.find(write.spare)
    # The rename set its ctime. Only a later write can have brought its mtime up to that.
    if found is None or found.stat.mtime < found.stat.ctime:
        return False
    return _is_foreign(look(tree, write.spare), write)


def _is_foreign(entry: Entry | None, write: Write) -> bool:
    return entry is not None and not any(same_contents(entry, e) for e in (write.old, write.new))


def _keep(state: State, tree: Tree, write: Write) -> None:
    """Keep the version that is at the spare, under a name beside the file, and say so."""
    stem = join(parent(write.shelter or write.spare), base_name(write.path)[:56] + ".cowtask-kept")
    names = (stem + (f"-{number}" if number else "") for number in count())
    name = next(name for name in names if tree.find(name) is None)
    if write.shelter and (found := tree.find(write.spare)) and found.stat.is_file:
        # The file leaves a private folder, so its own mode must now keep other users out.
        with tree.open(write.spare) as fd, suppress(PermissionError):
            disk.set_mode(fd, found.stat.mode & 0o700)
    disk.rename_new(tree.place(write.spare), tree.place(name))
    state.observer.notice(f"{write.path} was edited meanwhile; its other version is kept as {name}")


class _Reversal:
    def __init__(self, state: State, tree: Tree, writes: list[Write]) -> None:
        self._state, self._tree, self._writes = state, tree, writes
        self._ambiguous = spelt_twice(write.path for write in writes)
        self._maker = files.Maker(state, tree)

    def run(self) -> None:
        tree, writes = self._tree, self._writes
        for write in {write.shelter: write for write in writes}.values():
            with suppress(FileNotFoundError, NotADirectoryError):
                files.make_shelters(tree, [write])
        files.open_up(tree, writes)
        for write in reversed(writes):
            with naming(write.path):
                self._take_away(write)
        tree.forget()
        for write in writes:
            with naming(write.path):
                self._put_back(write)
                # An edit may have come between looking at the file and moving it.
                if _is_foreign(look(tree, write.spare), write):
                    _keep(self._state, tree, write)
        with disk.Flush() as flush:
            files.flush_folders(tree, files.all_folders(writes), flush)
            for write in reversed(writes):
                if write.old and is_folder(write.old) and is_folder(look(tree, write.path)):
                    self._maker.finish_folder(write.path, write.old, self._old_rights(write))
        self._maker.tell()

    def _old_rights(self, write: Write) -> Rights | None:
        """A folder whose rights this write never touched keeps what the user has set since."""
        old, new = write.rights
        if old and new and is_folder(write.new) and old.same(new):
            now = rights.at(self._tree, write.path)
            return now and now._replace(mode=old.mode)
        return old

    def _there(self, path: str) -> bool:
        if path in self._ambiguous and not is_spelt_so(self._tree.names, path):
            return False
        return self._tree.find(path) is not None

    def _take_away(self, write: Write) -> None:
        tree = self._tree
        if not self._there(write.path):
            return
        if write.adds_folder and is_folder(look(tree, write.path)):
            _remove_if_empty(tree, write.path)
        elif write.adds_leaf and same_contents(look(tree, write.path), write.new):
            # While the spare is there this is someone else's file, unless it is a link to it.
            spare, placed = tree.find(write.spare), tree.find(write.path)
            if spare is None:
                disk.rename(tree.place(write.path), tree.place(write.spare))
            elif placed and spare.stat.inode == placed.stat.inode:
                disk.remove(tree.place(write.path))

    def _put_back(self, write: Write) -> None:
        tree = self._tree
        if write.drops_folder and not self._there(write.path):
            with suppress(FileNotFoundError, NotADirectoryError):
                disk.make_folder(tree.place(write.path))
        if not is_leaf(write.old):
            return
        _remove(tree, write.spare + _DRAFT)
        if write.replaces:
            with suppress(FileNotFoundError, NotADirectoryError):
                disk.settle_exchange(tree.place(write.spare), tree.place(write.path))
        now = look(tree, write.path) if self._there(write.path) else None
        spare = look(tree, write.spare)
        if write.replaces and _is_new(spare, write):
            return  # It was never put in place, or is back already.
        if now == write.old and (spare is None or same_contents(spare, now)):
            return
        if _is_new(now, write) if write.replaces else now is None:
            with suppress(FileNotFoundError, NotADirectoryError):
                if spare is None:
                    self._restore_spare(write)
                move = disk.exchange if write.replaces else disk.rename_new
                move(tree.place(write.spare), tree.place(write.path))
                return
        if tree.find(write.spare):
            _keep(self._state, tree, write)

    def _restore_spare(self, write: Write) -> None:
        """The spare is gone, as after `git clean`: take the old contents from the store."""
        assert write.old is not None
        tree, store, draft = self._tree, self._state.store, write.spare + _DRAFT
        if not store.is_whole(write.old.digest):
            # Refusing would stop every later command, and bring nothing back.
            self._state.observer.notice(f"{write.path} cannot be put back: its copies are gone")
            return
        with disk.Flush() as flush:
            self._maker.stage(write, write.old, write.rights.before, draft, flush)
        disk.rename(tree.place(draft), tree.place(write.spare))
