"""`task path`: opening and closing an editor's folder, and what other commands owe to its saves.

Most commands ask only whether a folder is open, so all else is imported when one is.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.lazy import dataclass
from cowtask.runner.errors import TaskError
from cowtask.runner.operations.editor.place import Place, places_of
from cowtask.runner.state import places, task_rows
from cowtask.runner.state.locks import is_held
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.sandbox import disk
from cowtask.sandbox.paths import ancestors

if TYPE_CHECKING:
    from cowtask.runner.operations.apply import Apply
    from cowtask.runner.operations.editor.folder import Folder
    from cowtask.runner.state.shown import Row

_SLICE_SECONDS = 2.0
_ENDING_SECONDS = 10.0


@dataclass(frozen=True, kw_only=True)
class EditorFolder:
    """The ordinary folder that holds a task's copy. It can be used wherever a path can."""

    task: str
    path: str
    open: bool
    """Whether it is open now."""
    was_open: bool
    kept: str | None = None
    """After closing: the folder with files of the user's that are not in the copy, if any."""
    dry_run: bool = False

    def __fspath__(self) -> str:
        return self.path


def open_folder(workspace: OpenWorkspace, name: str, *, dry_run: bool) -> EditorFolder:
    """When this returns, the folder is current but for its dependencies, which follow."""
    from cowtask.runner.operations.apply import Apply
    from cowtask.runner.operations.editor import folder, follower
    from cowtask.runner.operations.editor.refresh import Queue, Reach, refresh

    with Apply(workspace, dry_run=dry_run) as apply:
        task = OpenTask.named(apply.state, name)
        place, state_folder = Place.of(task), apply.state.folder
        was_open = place.is_open
        if not dry_run:
            folder.make(place)
            follower.take_saves(apply, task)
    queue = Queue()
    queue.add("", Reach.SUBFOLDERS)
    while not (dry_run or queue.has_only_dependencies):
        with workspace.reading() as state:
            if not (task := OpenTask.named(state, name)).has_copy:
                break  # It was rolled back just now, which the follower will see.
            with folder.opened(place) as files:
                refresh(task, files, queue, _SLICE_SECONDS, dependencies=False)
    if not dry_run:
        with clear_errors():
            follower.start(state_folder, place)
    return EditorFolder(
        task=name,
        path=str(place.files),
        open=was_open or not dry_run,
        was_open=was_open,
        dry_run=dry_run,
    )


def close_folder(workspace: OpenWorkspace, name: str, *, dry_run: bool) -> EditorFolder:
    from cowtask.runner.operations.apply import Apply

    kept = files = None
    with clear_errors(), ExitStack() as stack:
        with Apply(workspace, dry_run=dry_run) as apply:
            task = OpenTask.named(apply.state, name)
            place = Place.of(task)
            was_open = place.is_open
            if not dry_run and place.top.exists():
                take_saves_of(apply, task)
                stack.callback(_wait_for_end, disk.Descriptor(disk.open_lock(place.follower_lock)))
                files = stack.enter_context(_closed(place))
        # Removing many files takes long, and other commands need not wait for that.
        if files:
            kept = files.clear(lambda path, row: False)
    return EditorFolder(
        task=name,
        path=str(place.files),
        open=was_open and dry_run,
        was_open=was_open,
        kept=str(kept) if kept else None,
        dry_run=dry_run,
    )


def _wait_for_end(follower_lock: disk.Descriptor) -> None:
    deadline = time.monotonic() + _ENDING_SECONDS
    with follower_lock as fd:
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                return fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
            time.sleep(0.02)
    return None


@contextmanager
def _closed(place: Place) -> Iterator["Folder"]:
    from cowtask.runner.operations.editor import folder

    folder.make(place)  # The user may have removed it, or an editor may have made it again.
    with folder.opened(place) as files:
        files.close()
        yield files


def take_saves(
    workspace: OpenWorkspace,
    name: str,
    *,
    writes: bool,
    dry_run: bool = False,
    file: str | None = None,
) -> None:
    """Before a command, so that it sees a save of a moment ago. Also restarts a dead follower.

    A command that `writes` fails if the saves cannot be taken. Any other goes on with a notice.
    One that reads a single `file` looks only on the way to that.
    """
    with clear_errors():
        folder = places.find_state(workspace.root, workspace.home)
    if folder is None or not places_of(folder).exists():
        return
    try:
        _take_saves(workspace, name, dry_run, file)
    except TaskError as error:
        if writes and not dry_run:
            raise
        workspace.observer.notice(f"saves in the editor's folder must wait: {error.message}")


def resume_following(workspace: OpenWorkspace) -> None:
    """Take the saves of all folders whose follower a kill or a reboot has ended, and restart it."""
    with clear_errors():
        state = places.find_state(workspace.root, workspace.home)
        tops = sorted(places_of(state).glob("*")) if state else []
        left = [place for top in tops if (place := Place.at(top)).is_open]
        names = [place.name for place in left if not is_held(place.follower_lock)]
    for name in names:
        take_saves(workspace, name, writes=False)


def _take_saves(workspace: OpenWorkspace, name: str, dry_run: bool, file: str | None) -> None:
    with workspace.reading() as state:
        row = task_rows.named(state.ledger, name)
        if row is None or not (place := Place.of(task := OpenTask(state, row))).is_open:
            return
        from cowtask.runner.operations.apply import Apply
        from cowtask.runner.operations.editor import folder, follower, saves

        among = (
            None
            if file is None
            else {"", *ancestors(os.path.relpath(state.root / state.subfolder / file, state.root))}
        )
        with folder.opened(place) as files:
            waiting = saves.are_waiting(task, files, among)
    if waiting and dry_run:
        workspace.observer.notice("this dry run does not see the latest saves in the editor")
    elif waiting:
        with Apply(workspace) as apply:
            take_saves_of(apply, OpenTask.named(apply.state, name))
    if not dry_run and place.is_open:
        with clear_errors():
            follower.start(state.folder, place)


def take_saves_of(apply: "Apply", task: OpenTask) -> OpenTask:
    """For a command that holds the write lock already. Returns the task as it is afterwards."""
    if apply.dry_run or not Place.of(task).is_open:
        return task
    from cowtask.runner.operations.editor import follower

    # A second try finds the files that were just being renamed or written.
    if not follower.take_saves(apply, task) and not follower.take_saves(apply, task):
        notice = "a file in the editor's folder is still being written, or cannot be read"
        apply.state.observer.notice(f"{notice}; it is not in the copy yet")
    return task.again()


def close_for_removal(task: OpenTask) -> None:
    """Close the folder of a task that is about to go. Saves that were not committed are kept."""
    if not (place := Place.of(task)).top.exists():
        return

    def is_uncommitted(path: str, row: "Row") -> bool:
        with suppress(TaskError, OSError):
            return row.saved and not (task.has_copy and task.base().entry(path) == row.entry)
        return True

    with _closed(place) as files:
        kept = files.clear(is_uncommitted)
    if kept:
        task.state.observer.notice(f"your files from the editor's folder are kept in {kept}")


def close_all(state: Path) -> list[Path]:
    """Close the folders of a workspace that is gone. Returns where their saves are kept."""
    kept = []
    for top in sorted(places_of(state).glob("*")):
        with _closed(Place.at(top)) as files:
            kept.append(files.clear(lambda path, row: row.saved))
    return [folder for folder in kept if folder]
