"""The process that keeps one editor's folder current. It ends when that is closed.

It knows nothing that the folder's record does not, so it may be killed at any time. File events say
only where to look first: once they go quiet, everything is compared.
"""

import os
import subprocess
import sys
import time
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cowtask.runner.errors import TaskError
from cowtask.runner.observer import Observer
from cowtask.runner.operations.apply import Apply
from cowtask.runner.operations.editor import saves
from cowtask.runner.operations.editor.folder import opened
from cowtask.runner.operations.editor.place import SPARES, Place
from cowtask.runner.operations.editor.refresh import Queue, Reach, refresh
from cowtask.runner.state import places, task_rows
from cowtask.runner.state.locks import Lock, is_held
from cowtask.runner.state.state import State
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.sandbox import disk
from cowtask.sandbox.paths import parent, within
from cowtask.sandbox.system import file_events
from cowtask.sandbox.tree import Tree

_GATHER_SECONDS = 0.1
_SLICE_SECONDS = 0.25
_SOON_SECONDS = 0.5
_QUIET_SECONDS = 1.5
_IDLE_SECONDS = 30.0
_REST = 20
"""After comparing everything, it rests this many times as long before it does so again."""
_MOST_COMPLAINTS = 20
_ANYTHING = "/"
"""Stands for the paths of events that were lost."""


def start(state: Path, place: Place) -> None:
    """Start a follower unless one runs. It has a session of its own, and none of our streams."""
    if is_held(place.follower_lock):
        return
    command = [sys.executable, "-P", "-m", __name__, str(state), str(place.top), place.name]
    with disk.create(place.log, flags=os.O_TRUNC | os.O_APPEND) as log:
        code = subprocess.call(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            start_new_session=True,
        )
    if code:
        message = f"the process that keeps the folder of task {place.name} current did not start"
        raise TaskError(message, hint=f"{place.log} says why")


def take_saves(apply: Apply, task: OpenTask, among: Collection[str] | None = None) -> bool:
    """Returns False if some are still being made."""
    task.lock_steps()
    task = apply.with_copy(task.again())
    with opened(Place.of(task)) as folder:
        return saves.take(apply, task, folder, among)


class _Events:
    """Watches folders one by one, since a recursive watch would follow the copy's links."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self._events: file_events.FileEvents | None = None
        self._watched: dict[str, int] = {}
        self._early: set[str] = set()
        self.complete = False
        """False if changes may go unreported, as when the system has no more watches to give."""

    def watch(self, folders: dict[str, int]) -> list[str]:
        """Takes paths with their inodes. Returns those that were not watched until now."""
        new = [path for path, inode in folders.items() if self._watched.get(path) != inode]
        if not new and (self.complete or folders == self._watched):
            return []
        top = str(self._top)
        try:
            events = file_events.watch(top, [path[len(top) + 1 :] for path in folders])
        except FileNotFoundError:
            self.complete = False
            return new
        except (OSError, RuntimeError, UnicodeError):
            events = None
        if self._events:
            self._early |= self._next(0)
        if self._events:
            self._events.close()
        self._events, self._watched, self.complete = events, folders, events is not None
        return new

    def wait(self, seconds: float) -> set[str]:
        paths, self._early = self._early, set()
        paths |= self._next(0 if paths else max(seconds, 0))
        if paths:
            time.sleep(_GATHER_SECONDS)  # A save is several events.
            paths |= self._next(0)
        for path in paths:
            # If it was removed, a new folder there may get the same inode.
            self._watched.pop(path, None)
        return paths

    def _next(self, seconds: float) -> set[str]:
        if self._events is None:
            time.sleep(seconds)
            return set()
        try:
            return {f"{self._top}/{path}" for path in self._events.wait(seconds)}
        except (file_events.Overflow, OSError, RuntimeError):
            self._events.close()
            self._events, self._watched, self.complete = None, {}, False
            return {_ANYTHING}


class _Follower:
    def __init__(self, state: Path, place: Place) -> None:
        self._state, self._place, self._home = state, place, state.parent.parent
        self._lock_inode = place.follower_lock.stat().st_ino
        self._events, self._queue = _Events(self._home), Queue()
        self._copy = Path("/")
        self._saved_in: set[str] | None = None
        """The folders in which to look for saves; None for all."""
        self._reach = Reach.DEPENDENCIES
        self._compare_at: float | None = 0.0
        """When everything is to be compared next."""
        self._rested_at = 0.0
        self._began: float | None = None
        """The processor time at which the running comparison of everything began."""
        self._due: float | None = None
        """When to go on with work that is left over."""
        self._failed = False
        self._complaints: set[str] = set()

    def run(self) -> None:
        delay = _SOON_SECONDS
        while workspace := self._workspace():
            if self._compare_at is not None and self._compare_at <= time.monotonic():
                self._queue.add("", self._reach)
                self._saved_in, self._compare_at, self._reach = None, None, Reach.SUBFOLDERS
                self._began = time.process_time()
            self._due, self._failed = None, False
            # A save that cannot be taken waits in the folder, which must follow all the same.
            for work in (self._take_saves, self._refresh):
                with self._surviving():
                    work(workspace)
            delay = min(2 * delay, _IDLE_SECONDS) if self._failed else _SOON_SECONDS / 2
            if self._failed:
                self._compare_at = time.monotonic() + delay
            self._wait()

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """Trouble such as a full disk may pass. The next command meets it too, and reports it."""
        try:
            yield
        except Exception as error:
            self._failed = True
            if repr(error) not in self._complaints and len(self._complaints) < _MOST_COMPLAINTS:
                self._complaints.add(repr(error))
                with suppress(OSError):
                    traceback.print_exc()

    def _workspace(self) -> OpenWorkspace | None:
        """None once there is nothing left to follow."""
        with suppress(OSError):
            mine = self._place.follower_lock.stat().st_ino == self._lock_inode
            if mine and self._place.is_open and not places.is_orphan(self._state):
                return OpenWorkspace(places.workspace_of(self._state), "", self._home, Observer())
        return None

    def _task(self, state: State) -> OpenTask:
        row = task_rows.named(state.ledger, self._place.name)
        if row is None or Place.of(task := OpenTask(state, row)) != self._place:
            raise SystemExit
        return task

    def _take_saves(self, workspace: OpenWorkspace) -> None:
        with workspace.reading() as state:
            task = self._task(state)
            with opened(self._place) as folder:
                waiting = not task.has_copy or saves.are_waiting(task, folder, self._saved_in)
                for swap in folder.displaced_saves() if waiting else ():
                    self._queue.add(parent(swap.path))
        if waiting:
            with Apply(workspace) as apply:
                if not take_saves(apply, self._task(apply.state), self._saved_in):
                    self._due = time.monotonic() + _SOON_SECONDS
                    return
        self._saved_in = set()

    def _refresh(self, workspace: OpenWorkspace) -> None:
        with workspace.reading() as state:
            task = self._task(state)
            if not task.has_copy:
                self._due = None if self._failed else 0.0
                return
            with opened(self._place) as folder:
                refresh(task, folder, self._queue, _SLICE_SECONDS)
                displaced = folder.sweep()
                folders = ["", *folder.shown.paths()]
            self._watch(task, folders)
        now = time.monotonic()
        if self._began is not None and self._queue.has_only_dependencies:
            self._rested_at, self._began = now + _REST * (time.process_time() - self._began), None
        if not self._events.complete and self._compare_at is None:
            self._compare_at = max(now + _SOON_SECONDS, self._rested_at)
        if self._queue:
            self._due = 0.0
        elif displaced and not self._failed:
            self._due = now + _SOON_SECONDS

    def _watch(self, task: OpenTask, folders: list[str]) -> None:
        self._copy = task.copy_folder / "files"
        watched = {}
        with Tree(self._place.files) as files:
            for top, tree in ((self._place.files, files), (self._copy, task.shadow.files)):
                for path in folders:
                    with suppress(PermissionError):
                        if (found := tree.find(path)) and found.stat.is_folder:
                            watched[f"{top}/{path}".removesuffix("/")] = found.stat.inode
        top = self._place.top
        for each in (top, top / SPARES, task.folder, self._home, self._home / "keys"):
            with suppress(FileNotFoundError):
                watched[str(each)] = each.stat().st_ino
        # What happened there before the watch began is unknown.
        for path in self._events.watch(watched):
            if path == str(self._home / "keys") and self._compare_at is None:
                self._compare_at = time.monotonic() + _SOON_SECONDS
            self._look_in(path)

    def _look_in(self, folder: str) -> bool:
        """Returns whether that is a folder of the editor's or of the copy."""
        for top in (str(self._place.files), str(self._copy)):
            if within(folder, top):
                self._queue.add(path := folder[len(top) + 1 :])
                if self._saved_in is not None and top != str(self._copy):
                    self._saved_in.add(path)
                return True
        return False

    def _wait(self) -> None:
        """Until there is something to do."""
        while self._workspace():
            times = [each for each in (self._due, self._compare_at) if each is not None]
            left = min(times) - time.monotonic() if times else _IDLE_SECONDS
            news = [self._hear(path) for path in self._events.wait(min(left, _IDLE_SECONDS))]
            if any(news) or (times and min(times) <= time.monotonic()):
                return

    def _hear(self, path: str) -> bool:
        """Returns whether the event calls for work now."""
        folder, now = os.path.dirname(path), time.monotonic()
        if self._look_in(folder):
            if self._compare_at != 0:
                self._compare_at = max(now + _QUIET_SECONDS, self._rested_at)
            return True
        # The copy was replaced, or a commit has changed what the user's side is.
        keys = self._home / "keys"
        head = keys / f"{self._state.name}.head"
        if path == _ANYTHING or Path(path) in (self._copy.parent, keys, head):
            self._compare_at, self._reach = 0.0, Reach.DEPENDENCIES
            return True
        return folder == str(self._place.top / SPARES)


def main(state: str, top: str, name: str) -> None:
    place = Place(Path(top), name)
    lock = Lock(place.follower_lock)
    # Asking whether the lock is held takes it for a moment.
    for _ in range(10):
        if lock.attempt():
            break
        time.sleep(0.02)
    else:
        return
    disk.write_file(place.follower_lock, b"")  # It names the process, and still names the last one.
    follower = _Follower(Path(state), place)
    # The caller waits for this process only, and so knows that the lock is taken.
    if os.fork():
        os._exit(0)
    disk.write_file(place.follower_lock, b"%d\n" % os.getpid())
    follower.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
