"""`task rm`: removing tasks. Their checkpoints stay."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress

from cowtask.lazy import dataclass
from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.errors import BusyError, TaskError, UsageError
from cowtask.runner.operations import path
from cowtask.runner.operations.apply import Apply
from cowtask.runner.state import attempt_records, task_rows
from cowtask.runner.state.state import State
from cowtask.runner.tasks import other_vcs, private_git, space, writes
from cowtask.runner.tasks.branches import landed_on
from cowtask.runner.tasks.scan import anywhere, scan
from cowtask.runner.tasks.task import OpenTask, no_such_task
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.runner.wording import counted, shell_word, some
from cowtask.sandbox.tree import remove_tree


@dataclass(frozen=True, kw_only=True)
class KeptTask:
    """A task that a filter chose, and that could not go."""

    task: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Removal:
    tasks: tuple[str, ...] = ()
    """Those that were removed; with `dry_run`, those that would be."""
    kept: tuple[KeptTask, ...] = ()
    dry_run: bool = False


def rm(workspace: OpenWorkspace, name: str, *, dry_run: bool, force: bool) -> None:
    remove_tasks(workspace, [name], committed=False, older_than=None, dry_run=dry_run, force=force)


def remove_tasks(
    workspace: OpenWorkspace,
    names: Sequence[str] | None,
    *,
    committed: bool,
    older_than: float | None,
    dry_run: bool,
    force: bool,
) -> Removal:
    """Every task is checked before any goes. With no names, the filters choose among all."""
    filtered = committed or older_than is not None
    if names is None and not filtered:
        raise UsageError("name the tasks to remove, or choose them by `committed` or `older_than`")
    if older_than is not None and not older_than >= 0:
        raise UsageError("`older_than` must be a number of seconds, 0 or more")
    if not workspace.known:
        if names:
            raise no_such_task(names[0], [])
        return Removal(dry_run=dry_run)
    with Apply(workspace, dry_run=dry_run) as apply:
        state = apply.state
        chosen = attempt_records.expand(
            state, task_rows.names(state.ledger) if names is None else names
        )
        tasks = [OpenTask.named(state, name) for name in chosen]
        if filtered:
            for task in tasks:
                # A save in the editor is work and use. One that cannot be taken is kept below.
                with suppress(TaskError), clear_errors():
                    path.take_saves_of(apply, task)
            matching = _matching(state, committed, older_than)
            tasks = [task.again() for task in tasks if task.name in matching]
        going, kept = [], []
        for task in tasks:
            try:
                with clear_errors() if filtered else nullcontext():
                    _refuse_if_in_use(task)
                    if not force:
                        _refuse_loss(path.take_saves_of(apply, task))
            except TaskError as error:
                if not filtered:
                    raise
                kept.append(KeptTask(task=task.name, reason=error.message))
            else:
                going.append(task)
        if going and not dry_run:
            _remove(state, going)
        return Removal(tasks=tuple(task.name for task in going), kept=tuple(kept), dry_run=dry_run)


def _matching(state: State, committed: bool, older_than: float | None) -> set[str]:
    from cowtask.runner.review.list import task_summaries

    now = time.time()
    return {
        each.task
        for each in task_summaries(state)
        if not committed or each.state == "committed"
        if older_than is None or now - each.last_used > older_than
    }


def _refuse_if_in_use(task: OpenTask) -> None:
    if task.in_try and (record := attempt_records.read(task.folder)):
        raise BusyError(
            f"task {task.name} is an attempt that is still {record.stage}",
            hint=f"stop it first: `task stop {record.name or task.name}`",
        )
    if task.running:
        raise BusyError(
            f"a command is running in task {task.name}, and would lose its copy",
            hint=f"end that command first: `task stop {task.name}`",
        )
    if task.in_step:
        raise BusyError(f"a program has a step open in task {task.name}", hint="let it end first")


def losses(task: OpenTask) -> tuple[list[str], tuple[str, ...]]:
    """What would be lost with a task, in words; and the paths of its uncommitted changes."""
    with task.state.apart() as state:
        return _losses(OpenTask(state, task.row))


def _losses(task: OpenTask) -> tuple[list[str], tuple[str, ...]]:
    found = scan(task, unsaved=anywhere)
    paths = (*changed_paths(task.state, found.patch), *found.unsaved)
    git = private_git.compare(task, found)
    lost = [f"{counted(len(paths), 'uncommitted change')} ({some(paths)})"] if paths else []
    if secrets := found.edited_secrets:
        lost.append(f"its edits of the ignored {some(secrets)}")
    if git.own_work:
        lost.append(f"its git work ({some(git.names())})")
    lost += (f"its {work}" for work in other_vcs.losses(task, found.other_vcs))
    return lost, paths


def _refuse_loss(task: OpenTask) -> None:
    lost, paths = losses(task)
    if not lost:
        return
    message = f"removing task {task.name} would lose {' and '.join(lost)}"
    look = f"`task status {task.name}` shows it"
    if branch := landed_on(task):
        message += f", but for what has landed on {branch}"
        # Without a message, what a task with commits has left uncommitted would not count.
        again = f"task commit {task.name} --branch {shell_word(branch)} -m Rest --dry-run"
        look = f"`{again}` shows what that branch lacks"
    raise TaskError(message, hint=f"{look}; `--force` removes it all the same", paths=paths)


def remove_task(task: OpenTask) -> None:
    _forget(task.state, [task])


def _remove(state: State, tasks: Sequence[OpenTask]) -> None:
    for task in tasks:
        if space.is_full(state):
            # The ledger cannot even forget the task until there is some room.
            with state.read_lock(alone=True).take(state.waiting):
                for part in (task.copy_folder, task.folder / "discarded", task.home):
                    remove_tree(part)
        path.close_for_removal(task.again())  # This needs some room too.
    _forget(state, tasks)


def _forget(state: State, tasks: Sequence[OpenTask]) -> None:
    with state.read_lock(alone=True).take(state.waiting), state.ledger.transaction(durable=True):
        for task in tasks:
            task_rows.remove(state.ledger, task.id)
    writes.sweep_folders(state)


@contextmanager
def throwaway(state: State) -> Iterator[OpenTask]:
    """A new task that is listed nowhere until it is renamed, and goes if the block fails."""
    name = task_rows.THROWAWAY + os.urandom(6).hex()
    task_rows.add(state.ledger, name)
    task = OpenTask.named(state, name)
    try:
        yield task
    except BaseException:
        if not state.dry_run:
            remove_task(task)
        raise
