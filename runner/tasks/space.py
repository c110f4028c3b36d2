"""A full state folder: finding what fills it, and saying how to make room."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from cowtask.runner.errors import TaskError
from cowtask.runner.state import task_rows
from cowtask.runner.state.state import State
from cowtask.runner.tasks.ignores import is_git
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.worktree_links import PART
from cowtask.runner.wording import shell_word, size
from cowtask.sandbox.paths import ancestors, join
from cowtask.sandbox.tree import Tree, disk_use, walk

# Enough for any transaction of the ledger that makes room.
_LEAST_BYTES = 512 << 10
# A smaller file is not what fills a disk.
LARGE_BYTES = 1 << 20
# The least room that a file takes.
_BLOCK_BYTES = 4096


def is_full(state: State) -> bool:
    return state.store.free_bytes() < _LEAST_BYTES


def no_room_for(task: OpenTask, unsaved: dict[str, int]) -> TaskError:
    """The error for changes whose contents cannot be saved."""
    path = max(unsaved, key=unsaved.__getitem__)
    # When the disk is full, the cause may be a file that is ignored, or was saved before.
    if unsaved[path] < LARGE_BYTES and (cause := explain(task.state)):
        return cause
    return _too_large(task, path, unsaved[path], "there is no room to save")


def explain(state: State) -> TaskError | None:
    """The error that names what fills the state's disk, if that is something of cowtask's."""
    if not is_full(state):
        return None
    tasks = [OpenTask.named(state, name) for name in task_rows.names(state.ledger)]
    causes = [cause for task in tasks for cause in _causes(task)]
    length, error = max(causes, key=lambda cause: cause[0], default=(0, None))
    return error if length >= LARGE_BYTES else None


def taken_by(task: OpenTask, top: str) -> int:
    """The size of what the task wrote at a path."""
    found = task.shadow.find(top)
    if found and found.stat.is_folder:
        return sum(length for _, length in _written(task, top))
    return found.stat.size if found else 0


def rollback_command(task: OpenTask, paths: Iterable[str]) -> str:
    only = (f" --only {shell_word(task.state.typed(path))}" for path in paths)
    return f"task rollback {task.name}{''.join(only)}"


def _causes(task: OpenTask) -> Iterator[tuple[int, TaskError]]:
    """Each part of a task that can fill a disk: its size, and the error that would name it."""

    def cause(length: int, what: str, hint: str) -> tuple[int, TaskError]:
        message = f"the disk of {task.state.home} is filled by {what} ({size(length)})"
        return length, TaskError(message, hint=f"free some space, or {hint}")

    what = f"the copy that the rollback of task {task.name} set aside"
    hint = "delete all copies that were set aside, with their git work: `task gc`"
    yield cause(disk_use(task.folder / "discarded"), what, hint)
    give_up = f"give up the task's changes and git work: `task rollback {task.name} && task gc`"
    yield cause(disk_use(task.copy_folder / "files/.git"), f".git of task {task.name}", give_up)
    path, length = _heaviest(_written(task, "") if task.has_copy else ())
    if path:
        yield length, _too_large(task, path, length, "the disk is filled by")
    else:
        yield cause(length, f"many small files of task {task.name}", give_up)
    temporary = task.copy_folder / PART / "files"
    for folder in (task.home / "files", *task.home.glob("layers/*/upper"), temporary):
        path, length = _heaviest(_files_in(folder))
        place = shell_word(str(folder / path))
        hint = f"delete it: `rm {place}`"
        if (folder / path).is_dir():
            hint = f"delete what you do not need in {place}"
        what = f"{path or 'files'} in the home or /tmp of task {task.name}"
        yield cause(length, what, hint)


def _heaviest(files: Iterable[tuple[str, int]]) -> tuple[str, int]:
    """A large file, or else the deepest folder that holds most of the small ones."""
    sizes = dict(files)
    largest = max(sizes, key=sizes.__getitem__, default="")
    if sizes.get(largest, 0) >= LARGE_BYTES:
        return largest, sizes[largest]
    totals = Counter({"": 0})
    for path, length in sizes.items():
        totals.update(dict.fromkeys((*ancestors(path), ""), length))
    folder = max((path for path in totals if 2 * totals[path] >= totals[""]), key=len)
    return folder, totals[folder]


def _too_large(task: OpenTask, path: str, length: int, what: str) -> TaskError:
    state = task.state
    drop = rollback_command(task, [path])
    return TaskError(
        f"{what} {path} ({size(length)}) of task {task.name}:"
        f" {size(state.store.free_bytes())} are free in {state.home}",
        hint=f"free some space, or give up that change and keep the others: `{drop}`",
        paths=[path],
    )


def _files_in(top: Path) -> Iterator[tuple[str, int]]:
    with suppress(OSError), Tree(top) as tree:
        for path, found in walk(tree):
            if found.stat.is_file:
                yield path, max(found.stat.size, _BLOCK_BYTES)


def _written(task: OpenTask, top: str) -> Iterator[tuple[str, int]]:
    folders = [top]
    while folders:
        folder = folders.pop()
        with suppress(TaskError, OSError):
            for name, stat in task.shadow.touched(folder).items():
                if stat and stat.is_folder and not is_git(name):
                    folders.append(join(folder, name))
                elif stat and stat.is_file:
                    yield join(folder, name), max(stat.size, _BLOCK_BYTES)
