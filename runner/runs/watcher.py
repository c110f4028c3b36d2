"""Closing a step whenever writing goes quiet, in a long run without hooks.

File events only give the timing. What they miss is in the next step, or in the run's last.
"""

import threading
import time
from collections.abc import Callable

from cowtask.runner.tasks.ignores import copy_ignores, is_git
from cowtask.runner.tasks.steps import QUIET_SECONDS
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.tasks.worktree_links import is_worktree
from cowtask.sandbox.paths import join
from cowtask.sandbox.system import file_events

LONG_SECONDS = 2.0
_BUSY_SECONDS = 5.0
# Each takes one of the user's inotify watches. Shallow folders come first.
_MOST_FOLDERS = 4000


class Watcher:
    def __init__(
        self,
        workspace: OpenWorkspace,
        name: str,
        close_step: Callable[[], None],
        keeps_writing: Callable[[], None],
    ) -> None:
        """`keeps_writing` is called every few seconds, for as long as writing does not go quiet."""
        self._keeps_writing = keeps_writing
        self._busy_since: float | None = None
        self._workspace, self._name, self._close_step = workspace, name, close_step
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None
        self._events: file_events.FileEvents | None = None

    def start(self) -> None:
        """It can be started again after `stop` and `wait`."""
        self._stop.clear()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        if events := self._events:
            events.wake()

    def wait(self) -> None:
        if self._thread:
            self._thread.join()

    def _run(self) -> None:
        self._stop.wait(LONG_SECONDS)
        try:
            while not self._stop.is_set():
                try:
                    self._watch(*self._folders())
                # A folder went before it could be watched, or new ones may have been missed.
                except (FileNotFoundError, file_events.Overflow):
                    self._stop.wait(QUIET_SECONDS)
        except Exception as error:
            self._workspace.observer.notice(
                f"cannot watch the copy ({error}), so the rest of this run is one step"
            )

    def _watch(self, top: str, folders: list[str]) -> None:
        """Watch these folders, but not their subfolders, until the set of folders changes."""
        # What was written before the watch began is unknown.
        written: float | None = time.monotonic()
        with file_events.watch(top, folders) as events:
            self._events = events
            while not self._stop.is_set():
                batch = events.wait(QUIET_SECONDS / 2 if written else None)
                if paths := self._reviewed(batch):
                    written = time.monotonic()
                    self._busy_since = self._busy_since or written
                    if written - self._busy_since >= _BUSY_SECONDS:
                        self._busy_since = written
                        self._keeps_writing()
                    if any(paths.values()):
                        return
                elif written and time.monotonic() - written >= QUIET_SECONDS:
                    written = self._busy_since = None
                    self._close_step()
                if batch:
                    self._stop.wait(QUIET_SECONDS / 2)  # The next events gather meanwhile.

    def _reviewed(self, paths: set[str]) -> dict[str, bool]:
        """Those that are not ignored, and whether each is a folder."""
        paths = {path for path in paths if path and not is_git(path)}
        if not paths:
            return {}
        with self._workspace.reading() as state:
            task = OpenTask.named(state, self._name)
            found = {path: task.shadow.files.find(path) for path in paths}
            kinds = {path: bool(each and each.stat.is_folder) for path, each in found.items()}
            with copy_ignores(task) as ignores:
                return {p: kind for p, kind in kinds.items() if not ignores.ignored(p, kind)}

    def _folders(self) -> tuple[str, list[str]]:
        """Where the command's writes land, and the folders there that are not ignored."""
        folders = [""]
        with self._workspace.reading() as state:
            task = OpenTask.named(state, self._name)
            with copy_ignores(task) as ignores:
                for folder in folders:
                    if len(folders) >= _MOST_FOLDERS or self._stop.is_set():
                        break
                    for name, stat in task.shadow.files.listing(folder).items():
                        path = join(folder, name)
                        counts = stat.is_folder and not is_git(path)
                        if (
                            counts
                            and not ignores.ignored(path, True)
                            and not is_worktree(task, path)
                        ):
                            folders.append(path)
        return str(task.copy_folder / "files"), folders[:_MOST_FOLDERS]
