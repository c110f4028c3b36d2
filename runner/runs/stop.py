"""`task stop`: ending a task's commands, and keeping what they have changed."""

import time

from cowtask.lazy import dataclass
from cowtask.runner.errors import BusyError, UsageError
from cowtask.runner.state import run_records
from cowtask.runner.tasks import latest_run
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.sandbox.supervise import remote

_PATIENCE_SECONDS, _ASK_AGAIN_SECONDS, _PAUSE = 60.0, 1.0, 0.05


@dataclass(frozen=True, kw_only=True)
class StoppedRun:
    run: int
    title: str
    exit_code: int | None
    """None in a dry run."""
    resume: str
    """The command that resumes its agent, or starts it again."""


@dataclass(frozen=True, kw_only=True)
class Stopped:
    task: str
    runs: tuple[StoppedRun, ...]
    """Empty if nothing was running."""
    dry_run: bool
    attempt: str | None = None
    """For an attempt that was under way, what it was doing: waiting, running or checking."""


def _ask_to_stop(record: run_records.RunRecord) -> None:
    """A run has its record a moment before it can be asked."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (remote.stop(record.folder) or run_records.await_end(record, _PAUSE).ending):
        if time.monotonic() > deadline:
            return


def _await_end(record: run_records.RunRecord) -> run_records.RunRecord:
    """Asking again wakes a shell's background job that has stopped for the terminal since."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (record := run_records.await_end(record, _ASK_AGAIN_SECONDS)).ending:
        if time.monotonic() > deadline:
            break
        remote.stop(record.folder)
    return record


def stop(workspace: OpenWorkspace, name: str, number: int | None, *, dry_run: bool) -> Stopped:
    """Returns once their last steps are recorded."""
    with workspace.reading() as state:
        task = OpenTask.named(state, name)
        records = run_records.every(task.folder)
        if task.running and not records and task.mounted:
            raise BusyError(
                f"an older cowtask runs task {name}, and cannot be asked to stop",
                hint="end it in its own terminal",
            )
    running = [record for record in records if not record.ending]
    chosen = [record for record in running if number in (None, record.number)]
    if number is not None and not chosen:
        known = ", ".join(f"{record.number} ({record.title})" for record in running)
        hint = f"these are: {known}" if known else None
        raise UsageError(f"run {number} of task {name} is not running", hint=hint)
    if not dry_run:
        with clear_errors():
            for record in chosen:
                _ask_to_stop(record)
            chosen = [_await_end(record) for record in chosen]
            run_records.let_sandbox_end(task.folder)
        if late := [record.title for record in chosen if not record.ending]:
            raise BusyError(
                f"{late[0]} was asked to stop, but its run has not ended yet",
                hint=f"it may be recording a large step; `task stop {name}` waits again",
            )
    with workspace.reading() as state:
        task = OpenTask.named(state, name)
        runs = tuple(
            StoppedRun(
                run=record.number,
                title=record.title,
                exit_code=record.exit_code,
                resume=latest_run.resume(task, record),
            )
            for record in chosen
        )
    return Stopped(task=name, runs=runs, dry_run=dry_run)
