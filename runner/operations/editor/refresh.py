"""Bringing a copy's changes into the editor's folder. A path with a pending save is left alone."""

import hashlib
import heapq
import os
import time
from contextlib import suppress
from enum import IntEnum

from cowtask.runner.operations.editor.folder import Folder, is_cache
from cowtask.runner.operations.editor.source import Item, Source, Zone
from cowtask.runner.patch import FILE, FOLDER, SYMLINK, Entry, is_folder
from cowtask.runner.policy.builtin import destination
from cowtask.runner.state.shown import Row, Swap
from cowtask.runner.state.store import READ_LIMIT, measure
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox import disk
from cowtask.sandbox.paths import join, parent
from cowtask.sandbox.tree import TICK_NS, Stat, remove_from

A_FOLDER = Entry(FOLDER, 0o755)
"""Folders are shown with this mode, so that the copy cannot close one."""


class Reach(IntEnum):
    """How far below a folder to compare. A new folder is always filled."""

    FILES = 0
    SUBFOLDERS = 1
    DEPENDENCIES = 2


class Queue:
    """Folders to compare. What has just changed goes first, and dependencies go last."""

    _RANKS = (0, 1000, 1000)
    _LAST = 1_000_000

    def __init__(self) -> None:
        self._heap: list[tuple[int, str, Reach]] = []
        self._waiting: set[tuple[int, str, Reach]] = set()

    def __bool__(self) -> bool:
        return bool(self._heap)

    @property
    def has_only_dependencies(self) -> bool:
        return not self._heap or self._heap[0][0] >= self._LAST

    def add(self, folder: str, reach: Reach = Reach.FILES, rank: int | None = None) -> None:
        item = (self._RANKS[reach] if rank is None else rank, folder, reach)
        if item not in self._waiting:
            self._waiting.add(item)
            heapq.heappush(self._heap, item)

    def add_dependency(self, folder: str, reach: Reach) -> None:
        self.add(folder, reach, self._LAST)

    def pop(self) -> tuple[int, str, Reach]:
        self._waiting.remove(item := heapq.heappop(self._heap))
        return item


def refresh(
    task: OpenTask, folder: Folder, queue: Queue, seconds: float, *, dependencies: bool = True
) -> None:
    """Work on the queue for about that long, so that other commands get their turn at the locks."""
    deadline = time.monotonic() + seconds
    with disk.Flush() as flush:
        batch = _Batch(Source(task), folder, queue, flush)
        while queue and (dependencies or not queue.has_only_dependencies):
            # The copy is changing, and may be closed in places.
            with suppress(PermissionError, FileNotFoundError, NotADirectoryError):
                batch.compare(*queue.pop())
            if time.monotonic() > deadline:
                break
        batch.check_links()
        if batch.swaps:
            flush.add(folder.spares.folder(""))
    # Removals go first, since a file may be harmless only while another is absent.
    folder.swap(sorted(batch.swaps.values(), key=lambda swap: swap.new is not None))
    batch.remove_folders()


class _Batch:
    def __init__(self, source: Source, folder: Folder, queue: Queue, flush: disk.Flush) -> None:
        self._source, self._folder, self._queue, self._flush = source, folder, queue, flush
        self._shown, self._files = folder.shown, folder.files
        self.swaps: dict[str, Swap] = {}
        self._links: dict[str, str] = {}
        self._emptied: list[str] = []
        self._giving_way: set[str] = set()

    def compare(self, rank: int, folder: str, reach: Reach) -> None:
        own = self._shown.get(folder)
        if folder and not (own and is_folder(own.entry)):
            return
        rows, here = self._shown.listing(folder), self._files.listing(folder)
        items = self._source.listing(folder, rows)
        for name in rows.keys() | items.keys():
            path, item = join(folder, name), items.get(name)
            row, stat = rows.get(name), here.get(name)
            if path in self.swaps or (row and row.saved and self._source.holds_back(path)):
                continue
            if row and row.entry is None:
                self._shown.forget(path)
                row = None
            if row and (item is None or (item.kind == FOLDER) != is_folder(row.entry)):
                self._remove(path, row, stat)
                self._giving_way.update([path] if item else [])
            elif item and item.kind == FOLDER:
                self._subfolder(path, item, row, stat, rank, reach)
            elif item is None or (row and row.source and row.source == item.source):
                continue
            elif self._folder.is_unchanged(path, row or Row(None), stat):
                with suppress(PermissionError, FileNotFoundError):
                    self._leaf(path, item, row, stat)

    def _subfolder(
        self, path: str, item: Item, row: Row | None, stat: Stat | None, rank: int, reach: Reach
    ) -> None:
        if row is None and stat is None:
            with suppress(FileExistsError):
                disk.make_folder(self._files.place(path), A_FOLDER.mode)
            self._folder.flush_folders([parent(path)], self._flush)
        elif stat is None or not stat.is_folder:
            return
        dependency = item.zone is Zone.DEPENDENCY
        new = Row(A_FOLDER, source=item.zone.name, dependency=dependency)
        if row != new:
            self._shown.put(path, new)
            reach = max(reach, Reach.DEPENDENCIES if dependency else Reach.SUBFOLDERS)
        if dependency and reach is Reach.DEPENDENCIES:
            self._queue.add_dependency(path, reach)
        elif not dependency and reach:
            self._queue.add(path, reach, rank + 1)

    def _leaf(self, path: str, item: Item, row: Row | None, stat: Stat | None) -> None:
        old, spare = row and row.entry, self._folder.spares.place(os.urandom(8).hex())
        if item.kind == FILE:
            new = self._stage_file(path, item, old, spare)
        elif (target := self._source.link_target(path, item)) is not None:
            data = os.fsencode(target)
            new = Entry(SYMLINK, 0o777, hashlib.sha256(data).hexdigest(), len(data))
            if new != old:
                disk.make_link(spare, data)
                self._links[path] = target
        else:
            return self._remove(path, row, stat) if row else None
        dependency = item.zone is Zone.DEPENDENCY
        if new == old and (row := self._shown.get(path)):
            return self._shown.put(path, row._replace(source=item.source, dependency=dependency))
        made = os.lstat(spare[1], dir_fd=spare[0])
        identity = made.st_ino, made.st_mtime_ns
        self.swaps[path] = Swap(spare[1], path, old, new, item.source, *identity, dependency)
        return None

    def _stage_file(self, path: str, item: Item, old: Entry | None, spare: disk.Place) -> Entry:
        mode = item.mode | 0o400
        with self._source.open(path, item) as source:
            if old and old == Entry(FILE, mode, *measure(source)):
                return old
            with disk.create(spare) as fd:
                disk.copy(source, fd)
                disk.set_mode(fd, mode)
                # A save within this tick of the clock must still change the mtime.
                earlier = time.time_ns() - 2 * TICK_NS
                disk.set_times(fd, earlier, earlier)
                self._flush.add(fd)
        # The source may be changing, so the entry comes from what was really copied.
        with self._folder.spares.open(spare[1]) as copied:
            new = Entry(FILE, mode, *measure(copied))
            # Only a version that can be merged is of use later.
            mergeable = new.size <= READ_LIMIT and b"\0" not in os.pread(copied, 8000, 0)
            if mergeable and item.zone is not Zone.DEPENDENCY:
                self._shown.add_version(path, new.digest, os.pread(copied, new.size, 0))
        return new

    def _remove(self, top: str, row: Row, stat: Stat | None) -> None:
        pending = [(top, row, stat)]
        while pending:
            path, row, stat = pending.pop()
            if stat is None:
                self._shown.forget(path)
            elif is_folder(row.entry):
                if stat.is_folder:
                    self._emptied.append(path)
                    here, rows = self._files.listing(path), self._shown.listing(path)
                    pending += ((join(path, n), each, here.get(n)) for n, each in rows.items())
            elif row.saved and self._source.holds_back(path):
                continue
            elif self._folder.is_unchanged(path, row, stat):
                spare = os.urandom(8).hex()
                self.swaps[path] = Swap(spare, path, row.entry, None, dependency=row.dependency)

    def check_links(self) -> None:
        """A new link can lead any other out of the folder, by way of a link of the user's."""
        if not self._links:
            return
        links = {}
        for path in self._shown.paths(SYMLINK):
            if path not in self.swaps and (found := self._files.find(path)) and found.stat.is_link:
                links[path] = os.fsdecode(self._files.link_target(path))
        links |= self._links
        after = dict.fromkeys(self.swaps) | links
        for path, target in links.items():
            if self._source.zone(path) is Zone.DEPENDENCY:
                continue
            end = destination(self._folder.place.files, path, target, after)
            if end is None and not self._source.is_users_link(path, target):
                self.swaps.pop(path, None)
                if (row := self._shown.get(path)) and (found := self._files.find(path)):
                    self._remove(path, row, found.stat)

    def remove_folders(self) -> None:
        """A folder that still holds something of the user's stays, and is tried again later."""
        for path in reversed(self._emptied):
            with suppress(OSError):
                for name, stat in self._files.listing(path).items():
                    if stat.is_folder and is_cache(self._files, join(path, name)):
                        remove_from(self._files, join(path, name))
                disk.remove_folder(self._files.place(path))
                self._shown.forget(path)
        self._files.forget()
        with disk.Flush() as flush:
            self._folder.flush_folders({parent(path) for path in self._emptied}, flush)
        for path in self._giving_way:
            if not self._shown.get(path):
                self._queue.add(parent(path))
