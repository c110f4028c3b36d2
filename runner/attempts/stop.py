"""`task stop` for attempts, which may also be waiting for their turn or in their checks."""

import time
from collections.abc import Sequence

from cowtask.lazy import replace
from cowtask.runner.errors import BusyError
from cowtask.runner.runs import stop as runs
from cowtask.runner.runs.stop import Stopped
from cowtask.runner.state import attempt_records, run_records
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors

_PATIENCE_SECONDS, _PAUSE = 120.0, 0.025


def stop(workspace: OpenWorkspace, name: str, number: int | None, *, dry_run: bool) -> Stopped:
    """For any task. With `number`, only that run is ended."""
    if number is not None:
        return runs.stop(workspace, name, number, dry_run=dry_run)
    return stop_tasks(workspace, [name], dry_run=dry_run)[0]


def stop_tasks(
    workspace: OpenWorkspace, names: Sequence[str], *, dry_run: bool
) -> tuple[Stopped, ...]:
    """The name of a try stands for its attempts. Returns once their last steps are recorded."""
    with workspace.reading() as state:
        tasks = [OpenTask.named(state, name) for name in attempt_records.expand(state, names)]
        records = {task: attempt_records.read(task.folder) for task in tasks if task.in_try}
        attempts = {task: record for task, record in records.items() if record}
    foreseen = {task: runs.stop(workspace, task.name, None, dry_run=True) for task in attempts}
    if not dry_run:
        with clear_errors():
            # All at once, or the end of one would start the next.
            for token in {record.token for record in attempts.values()}:
                own = (task.name for task, record in attempts.items() if record.token == token)
                attempt_records.ask_to_stop(state.folder, token, own)
            _await_ends(list(attempts))
    found = []
    for task in tasks:
        stopped = runs.stop(workspace, task.name, None, dry_run=dry_run)
        if task in attempts:
            codes = {each.number: each.exit_code for each in run_records.every(task.folder)}
            ended = {
                each.run: replace(each, exit_code=codes.get(each.run))
                for each in foreseen[task].runs
            }
            ended |= {each.run: each for each in stopped.runs}
            stopped = replace(stopped, runs=tuple(ended.values()), attempt=attempts[task].stage)
        found.append(stopped)
    return tuple(found)


def _await_ends(tasks: Sequence[OpenTask]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for task in tasks:
        while task.in_try:
            if time.monotonic() > deadline:
                raise BusyError(
                    f"{task.name} was asked to stop, but has not ended yet",
                    hint="if Ctrl-Z has stopped its `task try`, bring that back with `fg`",
                )
            time.sleep(_PAUSE)
