"""`task show`: reading single files and folders of a task. No symlink is followed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from cowtask.lazy import dataclass
from cowtask.runner.apply.targets import Overridden, Reader
from cowtask.runner.changes.selectors import workspace_path
from cowtask.runner.errors import UsageError
from cowtask.runner.operations.path import take_saves
from cowtask.runner.other_vcs import folder_kind
from cowtask.runner.patch import FILE, FOLDER, SPECIAL, SYMLINK, Entry
from cowtask.runner.tasks.ignores import is_git
from cowtask.runner.tasks.steps import entries_at
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.sandbox.paths import join
from cowtask.sandbox.tree import View


@dataclass(frozen=True, kw_only=True)
class FileInfo:
    """What stands at a path of a task."""

    path: str
    """Relative to the workspace."""
    kind: str
    """file, symlink, folder or special."""
    mode: int
    size: int
    link: str | None
    """Where a symlink points."""
    modified: float | None
    """None for what is known only from a step or a commit."""


class _Version:
    """The copy now, its base (step 0), or the copy as a step left it."""

    def __init__(self, task: OpenTask, step: int | None) -> None:
        self._task, self._store = task, task.state.store
        self._view: View = task.shadow if step is None else task.frozen
        self._entries = {} if step is None else entries_at(task, step)
        self._where = "its copy" if step is None else "its base" if step == 0 else f"step {step}"

    def info(self, path: str) -> FileInfo | None:
        if path in self._entries:
            entry = self._entries[path]
            return entry and self._described(path, entry)
        if (found := self._view.find(path)) is None:
            return None
        stat = found.stat
        leaf = FILE if stat.is_file else SYMLINK if stat.is_link else SPECIAL
        return FileInfo(
            path=path,
            kind=FOLDER if stat.is_folder else leaf,
            mode=stat.mode & 0o777,
            size=0 if stat.is_folder else stat.size,
            link=os.fsdecode(found.tree.link_target(path)) if stat.is_link else None,
            modified=stat.mtime / 1e9,
        )

    def listing(self, folder: str) -> tuple[FileInfo, ...]:
        self._require(folder, (FOLDER,))
        names = Overridden(Reader(self._task.state, self._view), self._entries).names(folder)
        names = [name for name in names if not is_git(name) and not folder_kind(name)]
        found = (self.info(join(folder, name)) for name in sorted(names))
        return tuple(info for info in found if info)

    def open(self, path: str) -> BinaryIO:
        self._require(path, (FILE, SYMLINK))
        if path not in self._entries and (found := self._view.find(path)) and found.stat.is_file:
            return open(found.tree.open(path), "rb")
        entry = Overridden(Reader(self._task.state, self._view), self._entries).entry(path)
        if entry is None:
            raise UsageError(f"the running command has just removed {path}", paths=[path])
        self._store.require(entry, path)
        return open(self._store.open(entry, path), "rb")

    def _described(self, path: str, entry: Entry) -> FileInfo:
        link = os.fsdecode(self._store.read(entry, path)) if entry.kind == SYMLINK else None
        return FileInfo(
            path=path, kind=entry.kind, mode=entry.mode, size=entry.size, link=link, modified=None
        )

    def _require(self, path: str, kinds: tuple[str, ...]) -> None:
        info = self.info(path)
        if info is None or info.kind not in kinds:
            what = f"no {kinds[0]}" if info is None else f"a {info.kind}, not a {kinds[0]}, at"
            message = f"task {self._task.name} has {what} {path or '.'} in {self._where}"
            raise UsageError(message, paths=[path])


def open_file(workspace: OpenWorkspace, name: str, typed: str, step: int | None) -> BinaryIO:
    if step is None:
        take_saves(workspace, name, writes=False, file=typed)
    with _looking(workspace, name, typed, step) as (version, path):
        return version.open(path)


def stat(workspace: OpenWorkspace, name: str, typed: str, step: int | None) -> FileInfo | None:
    with _looking(workspace, name, typed, step) as (version, path):
        return version.info(path)


def listing(
    workspace: OpenWorkspace, name: str, typed: str, step: int | None
) -> tuple[FileInfo, ...]:
    with _looking(workspace, name, typed, step) as (version, path):
        return version.listing(path)


@contextmanager
def _looking(
    workspace: OpenWorkspace, name: str, typed: str, step: int | None
) -> Iterator[tuple[_Version, str]]:
    while True:
        with workspace.reading() as state:
            task, path = OpenTask.named(state, name), workspace_path(state, typed)
            if task.has_copy:
                yield _Version(task, step), path
                return
        # After a rollback a task has no copy until it is needed.
        from cowtask.runner.operations.apply import Apply

        with Apply(workspace) as apply:
            apply.with_copy(OpenTask.named(apply.state, name))
