"""Checks, run in a sandbox on a throwaway copy of what the workspace would become."""

import os
import tempfile
from dataclasses import dataclass

from cowtask.runner.apply.merging import SYNC_SIDES
from cowtask.runner.apply.plan import plan
from cowtask.runner.operations import removal
from cowtask.runner.patches.entry import Patch
from cowtask.runner.runs.options import SandboxOptions
from cowtask.runner.runs.preparing import Request
from cowtask.runner.runs.run import run
from cowtask.runner.settings.model import Check
from cowtask.runner.state.records import OUTSIDE
from cowtask.runner.tasks import freezing, rows, writing
from cowtask.runner.tasks.opened import OpenTask
from cowtask.runner.tasks.session import Site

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
    with removal.throwaway(state) as trial:
        rows.set_facts(state.ledger, trial.id, options=options | {"publish": []})
        trial = freezing.ready_copy(trial.again(), task.row.shadow)
        planned = plan(state, [part], trial.copy(), SYNC_SIDES)
        planned.refuse_conflicts("the workspace changed while the checks were being prepared")
        writing.to_copy(trial, OUTSIDE, "the commit", planned.patch, lambda: None)
    return trial.name


def run_checks(
    site: Site, trial: str, checks: tuple[Check, ...], *, no_sandbox: bool
) -> tuple[CheckResult, ...]:
    """Run them, with no lock held, and remove the trial."""
    try:
        return tuple(_run(site._replace(subfolder=""), trial, each, no_sandbox) for each in checks)
    finally:
        with site.writing() as state:
            for row in rows.find(state.ledger, "name = ?", trial):
                removal.drop(OpenTask(state, row))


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
