"""Changing the files of an editor's folder while an editor may save at any moment.

1. No file is overwritten or unlinked. It is swapped with a spare, and stays there until nobody can
   still be writing to it. If it has changed by then, it is a save.
2. A new file and the record of its swap are durable before the swap, and the swap is durable before
   the file counts as shown. So after a kill or a power cut, whatever differs is the user's.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from cowtask.runner.apply.targets import entry_at
from cowtask.runner.operations.editor.place import KEPT, SHOWN, SPARES, Place
from cowtask.runner.patch import SPECIAL, Entry, is_leaf, plain
from cowtask.runner.state.locks import Lock
from cowtask.runner.state.shown import Row, Shown, Swap
from cowtask.sandbox import disk
from cowtask.sandbox.paths import base_name, join, parent
from cowtask.sandbox.system import native
from cowtask.sandbox.tree import Found, Stat, Tree, View, remove_from, remove_tree

GRACE_NS = 2 * 10**9
"""How long a program is given to finish with a file that it has opened."""

_CACHES = {"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis", ".tox"}

# Git looks upwards for a repository, and stops with an error at a file like this one.
_NO_REPOSITORY = b"gitdir: (the folder of `task path` has no repository; use `task shell`)\n"


def is_cache(view: View, folder: str) -> bool:
    """Whether a tool has made this folder, and can make it again."""
    return base_name(folder) in _CACHES or view.find(f"{folder}/CACHEDIR.TAG") is not None


def make(place: Place) -> None:
    """Make an empty folder, unless one is open. The workspace's write lock is held."""
    if place.is_open:
        return
    disk.make_folders(place.top / SPARES, 0o700)
    with Lock(place.lock).take(), disk.Flush() as flush:
        # If the user has removed the whole folder, its files must not count as deleted.
        disk.discard(place.top / SHOWN)
        disk.flush_path(place.top)
        disk.write_file(place.top / ".git", _NO_REPOSITORY)
        disk.make_folders(place.files, 0o700)
        Shown(place.top / SHOWN).close()
        for folder in (place.top, *place.top.parents[:3]):
            with Tree(folder) as tree:
                flush.add(tree.folder(""))


@contextmanager
def opened(place: Place) -> Iterator["Folder"]:
    """The folder, locked, and with all that was interrupted finished or dropped."""
    with ExitStack() as stack:
        stack.enter_context(Lock(place.lock).take())
        os.stat(place.top / SHOWN)  # It may have been closed meanwhile.
        shown = stack.enter_context(closing(Shown(place.top / SHOWN)))
        files, spares = (stack.enter_context(Tree(p)) for p in (place.files, place.top / SPARES))
        folder = Folder(place, shown, files, spares)
        folder.settle()
        yield folder
        shown.commit()


class Folder:
    def __init__(self, place: Place, shown: Shown, files: Tree, spares: Tree) -> None:
        self.place, self.shown, self.files, self.spares = place, shown, files, spares

    def is_unchanged(self, path: str, row: Row, stat: Stat | None) -> bool:
        """Whether a file or link is still what was shown."""
        if stat is None or row.entry is None:
            return stat is None and row.entry is None
        # The swap itself set the ctime, so that need only be no later than the last check.
        if row.stat == stat._replace(ctime=0) and stat.ctime <= row.checked:
            return True
        now = time.time_ns()
        if stat.is_folder or look(self.files, path) != row.entry:
            return False
        self.shown.put(path, row._replace(stat=stat._replace(ctime=0), checked=trusted(stat, now)))
        return True

    def swap(self, swaps: Sequence[Swap]) -> None:
        """Carry out swaps whose new files are in the spares, and durable."""
        for each in swaps:
            self.shown.put_swap(each)
        self.shown.commit()
        for each in swaps:
            # The user was quicker. The swap is then found not to be done.
            with suppress(FileNotFoundError, FileExistsError, NotADirectoryError):
                spare, target = self.spares.place(each.spare), self.files.place(each.path)
                if each.new is None:
                    disk.rename(target, spare)
                elif each.old is None:
                    disk.rename_new(spare, target)
                else:
                    disk.exchange(spare, target)
        self.settle()

    def settle(self) -> None:
        """Find out which swaps were done, and record their files as shown."""
        swaps = [each for each in self.shown.swaps() if not each.done]
        if not swaps:
            return
        for each in swaps:
            with suppress(FileNotFoundError, NotADirectoryError):
                disk.settle_exchange(self.spares.place(each.spare), self.files.place(each.path))
        with disk.Flush() as flush:
            flush.add(self.spares.folder(""))
            self.flush_folders({parent(each.path) for each in swaps}, flush)
        now = time.time_ns()
        for each in swaps:
            spare = self.spares.find(each.spare)
            done = (not spare or spare.stat.inode != each.inode) if each.new else bool(spare)
            if done:
                self._note_done(each)
            if done and spare:
                self.shown.put_swap(each._replace(done=now))
            else:
                self.shown.drop_swap(each)
        self.shown.commit()

    def _note_done(self, swap: Swap) -> None:
        old = self.shown.get(swap.path)
        if old and old.ignored and swap.old and (found := self.spares.find(swap.spare)):
            self._keep(swap, found)
        if swap.new is None:
            self.shown.forget(swap.path)
            return
        now, found = time.time_ns(), self.files.find(swap.path)
        # A new file was given an earlier mtime, which any write since would have moved up.
        ours = found and found.stat.inode == swap.inode and found.stat.mtime == swap.mtime
        stat = found.stat._replace(ctime=0) if found and ours else None
        saved = bool(old and old.saved)
        row = Row(swap.new, stat, now, swap.source, saved, dependency=swap.dependency)
        self.shown.put(swap.path, row)

    def _keep(self, swap: Swap, found: Found) -> None:
        """Keep a displaced file that no step holds."""
        kept = self.place.top / KEPT / swap.spare / base_name(swap.path)
        disk.make_folders(kept.parent, 0o700)
        spare = self.place.top / SPARES / swap.spare
        if found.stat.is_file:
            # The spare itself stays, since a program may still write to it.
            disk.copy_file(spare, kept.with_name(".new"))
            disk.flush_path(kept.with_name(".new"))
            spare = kept.with_name(".new")
        disk.rename(spare, kept)
        for each in kept.parents[:3]:
            disk.flush_path(each)

    def flush_folders(self, paths: Iterable[str], flush: disk.Flush) -> None:
        for path in paths:
            with suppress(FileNotFoundError, NotADirectoryError):
                flush.add(self.files.folder(path))

    def displaced_saves(self) -> list[Swap]:
        """The swaps whose old file was saved just before, or written to since."""
        found = ((s, look(self.spares, s.spare)) for s in self.shown.swaps() if not s.dependency)
        return [swap for swap, now in found if now != swap.old and is_leaf(now)]

    def sweep(self) -> bool:
        """Remove the spares that can hold no save. Returns whether any must be looked at again."""
        waiting, now = {each.spare: each for each in self.shown.swaps()}, time.time_ns()
        for name in self.spares.names(""):
            swap = waiting.get(name)
            if swap and (now - swap.done < GRACE_NS or is_being_written(self.spares, name)):
                continue
            if swap and look(self.spares, name) != swap.old and (found := self.spares.find(name)):
                if not (swap.dependency or found.stat.is_folder):
                    continue  # It is a save, which has yet to be taken.
                self._keep(swap, found)
            remove_from(self.spares, name)
        for name, swap in list(waiting.items()):
            if not self.spares.find(name):
                self.shown.drop_swap(waiting.pop(name))
                if not self.shown.get(swap.path):
                    self.shown.note_removed(swap.path)
        return bool(waiting)

    def close(self) -> None:
        """End the folder by moving it. A late save or a kill then loses nothing."""
        drafts = self.place.top.parents[2] / "drafts"
        disk.make_folders(drafts, 0o700)
        top = disk.make_unique_folder(drafts)
        self.shown.commit()
        disk.rename(self.place.top, top)
        for each in (drafts, self.place.top.parent):
            disk.flush_path(each)
        with suppress(OSError):
            disk.remove_folder(self.place.top.parent)
        self.place = self.place._replace(top=top)
        self.shown.reopen(top / SHOWN)

    def clear(self, keeps: Callable[[str, Row], bool]) -> Path | None:
        """Remove a closed folder. What is the user's and not in the copy stays where this says."""
        top = self.place.top
        self._prune(keeps)
        self.shown.commit()
        displaced = [s for s in self.shown.swaps() if look(self.spares, s.spare) != s.old]
        for swap in displaced:
            if found := self.spares.find(swap.spare):
                self._keep(swap, found)
        for name in set(os.listdir(top)) - {self.place.name, KEPT}:
            remove_tree(top / name)
        if (top / KEPT).exists():
            disk.rename(top / KEPT, top / f"{self.place.name} earlier")
        for each in (self.place.files, top):
            with suppress(OSError):
                disk.remove_folder(each)
        return top if top.exists() else None

    def _prune(self, keeps: Callable[[str, Row], bool]) -> None:
        folders = [""]
        for folder in folders:
            rows = self.shown.listing(folder)
            with suppress(PermissionError):
                for name, stat in self.files.listing(folder).items():
                    path, row = join(folder, name), rows.get(name)
                    if stat.is_folder and not row and is_cache(self.files, path):
                        remove_from(self.files, path)
                    elif stat.is_folder:
                        folders.append(path)
                    elif row and not keeps(path, row) and self.is_unchanged(path, row, stat):
                        disk.remove(self.files.place(path))
        for folder in reversed(folders[1:]):
            with suppress(OSError):
                disk.remove_folder(self.files.place(folder))


def look(tree: Tree, path: str) -> Entry | None:
    """What stands at a path. A file that cannot be read is like nothing else."""
    found = tree.find(path)
    try:
        return found and plain(entry_at(path, found, None))
    except FileNotFoundError:
        return None
    except PermissionError:
        return Entry(SPECIAL, 0)


def trusted(stat: Stat, read_at: int) -> int:
    """The time for `Row.checked`, of a file that was read from `read_at` on."""
    return stat.ctime if stat.settled(read_at) else 0


def is_being_written(tree: Tree, path: str) -> bool:
    """Whether any program is known to have the file open for writing."""
    with suppress(OSError), tree.open(path) as fd:
        return native.has_writer(fd)
    return False
