"""`task gc --deleted`: freeing the state of workspaces that are gone.

Nothing tells a deleted folder for certain from one that was moved to another disk, or whose disk is
not mounted. So how much may go depends on how plainly the user asks:

| The workspace's state holds | It goes if the workspace |
|---|---|
| no task and no checkpoint | looks deleted, or is named |
| those, but no uncommitted work | is named; or looks deleted, with `force` |
| uncommitted work | is named or looks deleted, with `force` |
| a running command | is named, with `force`, which ends the command |

The state of a workspace that was found elsewhere never goes.
"""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from cowtask.lazy import dataclass
from cowtask.runner.errors import BusyError, TaskError, UsageError
from cowtask.runner.observer import Observer
from cowtask.runner.operations.path import close_all
from cowtask.runner.operations.rm import losses
from cowtask.runner.review.workspaces import without_workspace
from cowtask.runner.state import journal, places, records, run_records, task_rows
from cowtask.runner.state.locks import Lock, is_held
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import clear_errors
from cowtask.runner.wording import counted, shell_word, some
from cowtask.sandbox.tree import disk_use, remove_tree

_PATIENCE_SECONDS = 30.0


@dataclass(frozen=True, kw_only=True)
class DeletedWorkspace:
    """A workspace whose folder is gone, and what became of its state."""

    workspace: str
    presence: places.Presence
    disk_bytes: int
    freed: bool
    """With `dry_run`, whether it would be."""
    reason: str | None = None
    """Why it was kept."""
    hint: str | None = None


def gc_deleted(
    workspaces: Sequence[str | Path] = (),
    *,
    force: bool = False,
    dry_run: bool = False,
    observer: Observer | None = None,
) -> tuple[DeletedWorkspace, ...]:
    """Free the state of deleted workspaces: the named ones, all or none; or else all that can go.

    Unless it is named, a workspace's tasks and undo data go only with `force`, since it may merely
    have been moved. Uncommitted work always takes `force`.
    """
    given = [workspaces] if isinstance(workspaces, str | Path) else workspaces
    observer = observer or Observer()
    with clear_errors(), ExitStack() as locks:
        home = places.state_home()
        gone = [folder for folder in places.every_state(home) if places.is_orphan(folder)]
        chosen = list(dict.fromkeys(f for path in given for f in _named(gone, path))) or gone
        stopping = bool(given) and force
        if stopping and not dry_run:
            # Whatever else refuses must do so before a run is ended.
            for folder in chosen:
                _judge(folder, observer, named=True, force=True, stopping=True)
            for folder in chosen:
                _stop_runs(folder)
        if chosen and not dry_run:
            locks.enter_context(Lock(home / "lock").take(observer.notice))
        results = []
        for folder in (each for each in chosen if each.exists()):
            result = _judge(
                folder, observer, named=bool(given), force=force, stopping=stopping and dry_run
            )
            results.append((folder, result))
        if not dry_run:
            for folder, result in results:
                if result.freed:
                    _free(folder, observer)
            remove_tree(home / "workspaces" / "gone")
        return tuple(sorted((result for _, result in results), key=lambda each: each.workspace))


def _named(gone: list[Path], path: str | Path) -> list[Path]:
    spellings = {Path(os.path.abspath(path)), Path(path).resolve()}
    if found := [folder for folder in gone if places.workspace_of(folder) in spellings]:
        return found
    raise UsageError(
        f"{path} is not a deleted workspace", hint="`task list --all` shows them", paths=[str(path)]
    )


def _judge(
    folder: Path, observer: Observer, *, named: bool, force: bool, stopping: bool
) -> DeletedWorkspace:
    """With `stopping`, its runs are about to be ended."""
    root, (presence, moved_to) = places.workspace_of(folder), places.presence(folder)
    frees = f"task gc --deleted {shell_word(str(root))}"
    reason = hint = None
    try:
        if presence in ("present", "moved"):
            there = shell_word(str(moved_to or root))
            raise TaskError(f"it is now at {moved_to or root}", hint=f"see `task -C {there} list`")
        if not stopping and _is_busy(folder):
            raise BusyError("a command is running in it", hint=f"`{frees} --force` ends that too")
        if not force and (work := _uncommitted(folder, observer)):
            raise TaskError(work, hint=f"`{frees} --force` frees it all the same")
        if not named and presence == "unreachable":
            raise TaskError("its disk may not be mounted", hint=f"`{frees}` frees it")
        if not (named or force) and (held := _held(folder, observer)):
            why = f"it has {held}, and may only have been moved"
            raise TaskError(why, hint=f"`{frees}` frees it")
    except TaskError as error:
        if named:
            message = f"the state of {root} is kept: {error.message}"
            raise type(error)(message, hint=error.hint, paths=[str(root)]) from None
        reason, hint = error.message, error.hint
    return DeletedWorkspace(
        workspace=str(root),
        presence=presence,
        disk_bytes=disk_use(folder),
        freed=reason is None,
        reason=reason,
        hint=hint,
    )


def _is_busy(folder: Path) -> bool:
    """It asks the locks alone, since the ledger may be damaged."""
    locks = (
        lock for name in ("run", "mount", "turn") for lock in folder.glob(f"tasks/*/{name}.lock")
    )
    return any(map(is_held, (folder / "write.lock", *locks)))


def _stop_runs(folder: Path) -> None:
    """`task stop` cannot reach them, since there is no folder to give it in."""
    from cowtask.sandbox.supervise import remote

    for task in folder.glob("tasks/*"):
        running = [record for record in run_records.every(task) if not record.ending]
        for record in running:
            remote.stop(record.folder)
        for record in running:
            run_records.await_end(record, _PATIENCE_SECONDS)
        run_records.let_sandbox_end(task)


def _uncommitted(folder: Path, observer: Observer) -> str | None:
    """What exists nowhere else. What cannot be read counts as such."""
    try:
        with without_workspace(folder, observer) as state:
            state.hold(state.read_lock())
            if journal.any_unfinished(state.ledger):
                return "a write to it was interrupted, and only its state can finish that"
            tasks = (OpenTask.named(state, name) for name in task_rows.names(state.ledger))
            names = [task.name for task in tasks if losses(task)[0]]
    except TaskError as error:
        return f"its tasks may hold uncommitted work, and cannot be read: {error.message}"
    return f"there is uncommitted work in {some(names)}" if names else None


def _held(folder: Path, observer: Observer) -> str:
    with without_workspace(folder, observer) as state:
        counts = {
            "task": len(task_rows.names(state.ledger)),
            "checkpoint": len(records.checkpoints(state.ledger)),
        }
    return " and ".join(counted(count, noun) for noun, count in counts.items() if count)


def _free(folder: Path, observer: Observer) -> None:
    with Lock(folder / "write.lock").take(observer.notice), Lock(folder / "read.lock").take():
        # A command in the folder's new place may have claimed the state meanwhile.
        if not places.is_orphan(folder):
            raise BusyError(f"{places.workspace_of(folder)} has just been used", hint="try again")
        for kept in close_all(folder):
            observer.notice(f"your files from an editor's folder are kept in {kept}")
        places.remove_state(folder)
