"""A full state folder: finding what fills it, and saying how to make room."""

from collections.abc import Iterator
from contextlib import suppress

from cowtask.runner.errors import TaskError
from cowtask.runner.state import task_rows
from cowtask.runner.state.state import State
from cowtask.runner.tasks.ignores import is_git
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import shell_word, size
from cowtask.sandbox.paths import join

# Enough for any transaction of the ledger that makes room.
_LEAST_BYTES = 512 << 10
# A smaller file is not what fills a disk.
_LARGE_BYTES = 1 << 20


def is_full(state: State) -> bool:
    return state.store.free_bytes() < _LEAST_BYTES


def no_room_for(task: OpenTask, unsaved: dict[str, int]) -> TaskError:
    """The error for changes whose contents cannot be saved."""
    path = max(unsaved, key=unsaved.__getitem__)
    # When the disk is full, the cause may be a file that is ignored, or was saved before.
    if unsaved[path] < _LARGE_BYTES and (cause := explain(task.state)):
        return cause
    return _too_large(task, path, unsaved[path], "there is no room to save")


def explain(state: State) -> TaskError | None:
    """The error that names what fills the state's disk, if that is something of cowtask's."""
    if not is_full(state):
        return None
    tasks = [OpenTask.named(state, name) for name in task_rows.names(state.ledger)]
    if any((task.folder / "discarded").exists() for task in tasks):
        hint = "`task gc` frees the copies that rollbacks have set aside"
        return TaskError(f"the disk of {state.home} is full", hint=hint)
    written = [(length, path, task) for task in tasks for path, length in _written(task)]
    if written:
        length, path, task = max(written, key=lambda each: each[0])
        if length >= _LARGE_BYTES:
            return _too_large(task, path, length, "the disk is filled by")
    return None


def _too_large(task: OpenTask, path: str, length: int, what: str) -> TaskError:
    state = task.state
    drop = f"task rollback {task.name} --only {shell_word(state.typed(path))}"
    return TaskError(
        f"{what} {path} ({size(length)}) of task {task.name}:"
        f" {size(state.store.free_bytes())} are free in {state.home}",
        hint=f"free some space, or give up that change and keep the others: `{drop}`",
        paths=[path],
    )


def _written(task: OpenTask) -> Iterator[tuple[str, int]]:
    folders = [""] * task.has_copy
    while folders:
        folder = folders.pop()
        with suppress(TaskError, OSError):
            for name, stat in task.shadow.touched(folder).items():
                if stat and stat.is_folder and not is_git(name):
                    folders.append(join(folder, name))
                elif stat and stat.is_file:
                    yield join(folder, name), stat.size
