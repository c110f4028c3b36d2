"""Where tasks meet git: the private `.git`, and what the command did in it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from cowtask.lazy import NamedTuple
from cowtask.runner.errors import DamageError, TaskError, UsageError
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import config
from cowtask.runner.git.formats.folder import GitDirs, ViewFolder
from cowtask.runner.git.formats.state import GitState, unknown_format
from cowtask.runner.git.private.record import load_state
from cowtask.runner.git.work import GitWork as GitWork
from cowtask.runner.git.work import left_behind
from cowtask.runner.patch import Entry
from cowtask.runner.state import task_rows
from cowtask.runner.state.state import State
from cowtask.runner.tasks.scan import Scan
from cowtask.runner.tasks.task import OpenTask

if TYPE_CHECKING:
    from cowtask.runner.git.private.update import GitUpdate

PARTS = ("files/.git", "git")
"""The private `.git` and the record of its start, from a copy's folder."""


class GitWrite(NamedTuple):
    """What a step writes to the copy's `.git`, along with its files."""

    updates: "list[GitUpdate]"
    objects: Sequence[str] = ()
    """Those that the copy needs from the store of its record."""
    lend: bool = False
    """Whether the copy must be able to read the objects that the user has now."""
    files: Mapping[str, Entry] = MappingProxyType({})
    """Further files for its git folder, such as LFS objects."""


def objects_folder(state: State) -> Path:
    return state.folder / "objects"


def record_folder(task: OpenTask) -> Path:
    return _places(task.copy_folder)[1]


def _places(copy: Path) -> tuple[Path, Path]:
    return copy / PARTS[0], copy / PARTS[1]


def repository_of(task: OpenTask) -> tuple[GitDirs, GitState]:
    """The user's repository, and the state of git in the task's base."""
    dirs = user_repository.git_dirs(task.state.root)
    base = load_state(record_folder(task)) if task.has_copy else None
    if not (dirs and base and base.head):
        raise UsageError(
            f"task {task.name} was not begun in a git repository"
            if dirs
            else "this workspace is no git repository",
            hint=f"`task commit {task.name}` applies its changes",
        )
    if why := unknown_format_of(dirs):
        raise TaskError(
            f"cowtask cannot make commits in this repository, which has {why}",
            hint=f"`task commit {task.name}` applies the task's files",
        )
    return dirs, base


def unknown_format_of(dirs: GitDirs) -> str | None:
    return unknown_format(config.grouped(user_repository.local_settings(dirs)))


def fingerprint(state: State) -> str:
    from cowtask.runner.git.private import repository

    return repository.fingerprint(state.root)


def make(task: OpenTask, copy: Path, nested: Sequence[str], *, under_way: bool) -> None:
    """Give a task's next copy its `.git`. The task has no git work of its own."""
    from cowtask.runner.git.private import repository
    from cowtask.runner.state import discarded

    state = task.state
    others = task_rows.others_have_copies(state.ledger, task.id) or discarded.find(state.ledger)
    objects = objects_folder(state)
    repository.make_private(
        state.root, *_places(copy), objects, alone=not others, nested=nested, under_way=under_way
    )


def config_updates(task: OpenTask) -> Sequence[object]:
    """What would give a task's copy the git settings that the user has now."""
    from cowtask.runner.git.private import config_file

    return list(config_file.updates(task.state.root, *_places(task.copy_folder)))


def update_config(state: State, arguments: Any) -> None:
    from cowtask.runner.git.private import config_file

    number, updates = arguments
    if task := OpenTask.by_id(state, number):
        for fields in updates:
            if why := config_file.write(config_file.Update(*fields), *_places(task.copy_folder)):
                state.observer.notice(
                    f"task {task.name} keeps its old git settings,"
                    f" since its .git cannot be written ({why})"
                )


def start(state: State, arguments: Any) -> None:
    from cowtask.runner.git.private import update

    number, fields = arguments
    if task := OpenTask.by_id(state, number):
        update.start_copy(fields, *_places(task.copy_folder))


def fork(task: OpenTask, copy: Path) -> None:
    from cowtask.runner.git.private import repository

    repository.fork_private(*_places(task.copy_folder), *_places(copy))


def compare(task: OpenTask, found: Scan) -> GitWork:
    if not task.has_copy:
        return GitWork()
    from cowtask.runner.git.comparison.compare import compare
    from cowtask.runner.git.comparison.repositories import Views
    from cowtask.runner.tasks.worktrees.report import with_worktrees

    views = Views(task.state.root, ViewFolder(task.shadow), ViewFolder(task.frozen))
    places = (*_places(task.copy_folder), objects_folder(task.state))
    try:
        work = compare(*places, found.nested_git, views)
    except DamageError:
        # The files must stay within reach of `commit --no-git` and of rollback.
        line = left_behind("cannot be compared, since the task's record of it is damaged")
        work = GitWork((line,), own_work=True, digest="damaged")
    return with_worktrees(task, found, work)


def finish(state: State, arguments: Any) -> None:
    from cowtask.runner.git.transfer.finish import finish

    made, foreseen = arguments
    for part in made["repositories"]:
        # The workspace may have been moved since a kill.
        part["worktree"] = str(state.root / part["name"])
    for note in finish(made):
        if note not in foreseen:
            state.observer.notice(note)
