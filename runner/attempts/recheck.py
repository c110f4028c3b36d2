"""`task compare --check`: running the checks again, on the tasks as they are now."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from cowtask.runner.attempts import attempt
from cowtask.runner.attempts.attempt import Order, Watch
from cowtask.runner.attempts.compare import chosen
from cowtask.runner.attempts.supervisor import OnProgress, Supervisor
from cowtask.runner.attempts.try_ import USUAL_JOBS
from cowtask.runner.errors import BusyError, UsageError
from cowtask.runner.operations.apply import Apply
from cowtask.runner.runs.options import SandboxOptions
from cowtask.runner.runs.setup import RunRequest
from cowtask.runner.state import attempt_records
from cowtask.runner.state.attempt_records import AttemptRecord, Result
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.sandbox.confine import isolation


def recheck(
    workspace: OpenWorkspace, names: Sequence[str], *, dry_run: bool, on_progress: OnProgress | None
) -> tuple[str, ...]:
    """Returns the checks. A task that has none of its own is judged by those of the others."""
    with clear_errors(), Supervisor(workspace) as supervisor:
        with Apply(workspace, dry_run=dry_run) as apply:
            tasks = chosen(apply.state, names)
            records = {task: attempt_records.read(task.folder) for task in tasks}
            own = {task: r for task, r in records.items() if r and r.name and r.checks}
            shared = list(dict.fromkeys(check for r in own.values() for check in r.checks))
            shared = shared or list(apply.state.settings.checks)
            if not shared:
                hint = "give `task try` a --check, or set `checks` in the settings"
                raise UsageError("these tasks have no checks", hint=hint)
            for task in tasks:
                _refuse_if_at_work(task)
            model = next(iter(own.values()), AttemptRecord("", 0, "", (), {}, USUAL_JOBS))
            lent: dict[str, Any] = {"checks": shared, "check_folder": model.check_folder}
            for task in () if dry_run else tasks:
                record = records[task] or AttemptRecord("", 0, "", (), model.given, model.jobs)
                record = record if task in own else record._replace(**lent)
                if record.name and record.stage == "running" and record.result.exit_code is None:
                    # Its supervisor was killed, which only its stage has told until now.
                    record = record._replace(result=Result(stopped=True))
                work = partial(_check, _order(task, record), record.result)
                supervisor.add(task, task.name, record, work)
        if not dry_run:
            supervisor.run(model.jobs, first=False, on_progress=on_progress)
    return tuple(check.command for check in shared)


def _refuse_if_at_work(task: OpenTask) -> None:
    if task.in_try or task.activity == "working":
        hint = f"wait for it to end, or stop it with `task stop {task.name}`"
        raise BusyError(f"task {task.name} is still at work, so it cannot be checked", hint=hint)


def _order(task: OpenTask, record: AttemptRecord) -> Order:
    # The agent's code runs here, so it runs unconfined only where the agent itself did.
    level = task.row.isolation
    sandbox = SandboxOptions(no_sandbox=bool(level) and not isolation.named(level).confines)
    return Order(
        task.name,
        RunRequest((), sandbox=sandbox, **record.given),
        record.checks,
        record.check_folder,
    )


def _check(order: Order, result: Result, workspace: OpenWorkspace, watch: Watch) -> Result:
    return attempt.check(workspace, order, watch, result)
