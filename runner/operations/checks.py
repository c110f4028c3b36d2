"""Checks, run in a sandbox on a throwaway copy of what the workspace would become."""

import os
import tempfile
from dataclasses import dataclass

from cowtask.runner.apply.merge import SYNC_SIDES
from cowtask.runner.apply.plan import plan
from cowtask.runner.operations import rm
from cowtask.runner.patch import Patch
from cowtask.runner.runs.options import SandboxOptions
from cowtask.runner.runs.run import run
from cowtask.runner.runs.setup import Request
from cowtask.runner.settings.model import Check
from cowtask.runner.state import task_rows
from cowtask.runner.state.records import OUTSIDE
from cowtask.runner.tasks import freeze, writes
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import Site

_OUTPUT_BYTES = 4000


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    command: str
    passed: bool
    exit_code: int
    timed_out: bool
    output: str
    """The end of what it printed."""


def make_trial(task: OpenTask, part: Patch) -> str:
    """A throwaway task: the workspace as it is now, with `part` merged in. Returns its name."""
    state, options = task.state, task.row.facts.get("options", {})
    with rm.throwaway(state) as trial:
        task_rows.set_facts(state.ledger, trial.id, options=options | {"publish": []})
        trial = freeze.ready_copy(trial.again(), task.row.shadow)
        planned = plan(state, [part], trial.copy(), SYNC_SIDES)
        planned.refuse_conflicts("the workspace changed while the checks were being prepared")
        writes.to_copy(trial, OUTSIDE, "the commit", planned.patch, lambda: None)
    return trial.name


def run_checks(
    site: Site, trial: str, checks: tuple[Check, ...], *, no_sandbox: bool
) -> tuple[CheckResult, ...]:
    """Run them, with no lock held, and remove the trial."""
    try:
        return tuple(_run(site._replace(subfolder=""), trial, each, no_sandbox) for each in checks)
    finally:
        with site.writing() as state:
            for row in task_rows.find(state.ledger, "name = ?", trial):
                rm.drop(OpenTask(state, row))


def _run(site: Site, trial: str, check: Check, no_sandbox: bool) -> CheckResult:
    site.observer.notice(f"checking: {check.command}")
    with tempfile.TemporaryFile() as log, open(os.devnull) as nothing:
        request = Request(
            argv=("sh", "-c", check.command),
            sandbox=SandboxOptions(no_sandbox=no_sandbox),
            timeout=check.timeout,
            stdio=(nothing.fileno(), log.fileno(), log.fileno()),
        )
        result = run(site, trial, request)
        log.seek(max(0, os.fstat(log.fileno()).st_size - _OUTPUT_BYTES))
        return CheckResult(
            command=check.command,
            passed=result.exit_code == 0,
            exit_code=result.exit_code,
            timed_out=result.timed_out,
            output=log.read().decode(errors="replace"),
        )
