"""Checks, run in a sandbox on a throwaway copy of what the workspace would become."""

import os

from cowtask.lazy import dataclass
from cowtask.runner.apply.merge import SYNC_SIDES
from cowtask.runner.apply.plan import Part
from cowtask.runner.operations import rm
from cowtask.runner.operations.apply import Apply, ToCopy
from cowtask.runner.patch import Patch
from cowtask.runner.runs.options import SandboxOptions
from cowtask.runner.runs.run import run
from cowtask.runner.runs.setup import RunRequest
from cowtask.runner.settings.model import Check
from cowtask.runner.state import task_rows
from cowtask.runner.state.records import OUTSIDE
from cowtask.runner.state.task_rows import Origin
from cowtask.runner.tasks import freeze, questions
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.sandbox import disk

_OUTPUT_BYTES = 4000


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    command: str
    passed: bool
    exit_code: int
    timed_out: bool
    output: str
    """The end of what it printed."""


def make_trial(apply: Apply, task: OpenTask, patch: Patch, origin: Origin | None) -> str:
    """A throwaway task: the workspace or an origin, with a patch merged in. Returns its name."""
    with rm.throwaway(apply.state) as trial:
        task_rows.update(apply.state.ledger, trial.id, options=task.row.options | {"publish": []})
        task_rows.update(apply.state.ledger, trial.id, origin=origin)
        questions.inherit_answers(task, trial)
        trial = freeze.ready_copy(trial.again(), task.row.shadow)
        refusal = "the workspace changed while the checks were being prepared"
        apply.to_copy(trial, ToCopy(OUTSIDE, "the commit", [Part(patch)], SYNC_SIDES, refusal))
    return trial.name


def run_checks(
    workspace: OpenWorkspace, trial: str, checks: tuple[Check, ...], *, no_sandbox: bool
) -> tuple[CheckResult, ...]:
    """Run them, with no lock held, and remove the trial."""
    try:
        return tuple(
            _run(workspace._replace(subfolder=""), trial, each, no_sandbox) for each in checks
        )
    finally:
        with Apply(workspace) as apply:
            if row := task_rows.named(apply.state.ledger, trial):
                rm.remove_task(OpenTask(apply.state, row))


def _run(workspace: OpenWorkspace, trial: str, check: Check, no_sandbox: bool) -> CheckResult:
    workspace.observer.notice(f"checking: {check.command}")
    with disk.scratch_file() as log, open(os.devnull) as nothing:
        request = RunRequest(
            argv=("sh", "-c", check.command),
            sandbox=SandboxOptions(no_sandbox=no_sandbox),
            timeout=check.timeout,
            stdio=(nothing.fileno(), log.fileno(), log.fileno()),
        )
        result = run(workspace, trial, request)
        log.seek(max(0, os.fstat(log.fileno()).st_size - _OUTPUT_BYTES))
        return CheckResult(
            command=check.command,
            passed=result.exit_code == 0,
            exit_code=result.exit_code,
            timed_out=result.timed_out,
            output=log.read().decode(errors="replace"),
        )
