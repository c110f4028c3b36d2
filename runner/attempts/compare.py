"""`task compare`: tasks side by side, and the symbols on which they agree."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cowtask.lazy import dataclass, replace
from cowtask.runner.attempts.agreement import ComparedSymbol, agreement
from cowtask.runner.attempts.states import AttemptState, state_of
from cowtask.runner.attempts.versions import fingerprint
from cowtask.runner.errors import TaskError, UsageError
from cowtask.runner.git.work import GitWork
from cowtask.runner.operations.commit_checks import CheckResult
from cowtask.runner.settings.model import Verdict
from cowtask.runner.state import attempt_records, records, turns
from cowtask.runner.state.attempt_records import AttemptRecord, Result
from cowtask.runner.state.state import State
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.latest_run import LatestRun, latest_run
from cowtask.runner.tasks.scan import Scan, scan
from cowtask.runner.tasks.task import OpenTask, no_such_task
from cowtask.runner.tasks.workspace import OpenWorkspace

if TYPE_CHECKING:
    from cowtask.runner.changes.labels import Labelled


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One column of a comparison. It may be any task."""

    task: str
    state: AttemptState
    command: str
    exit_code: int | None = None
    """None until its command has ended, and if that never ran."""
    passed: bool = False
    """Its command succeeded, and so did every check, on the files that it has now."""
    checks: tuple[CheckResult, ...] = ()
    stale: bool = False
    """Whether its files have changed since those checks."""
    edited_tests: tuple[str, ...] = ()
    """The tests that it changed or deleted, and other files that decide what a check says."""
    verdict: Verdict = "pass"
    reasons: tuple[str, ...] = ()
    """Why policy would not let a commit of it pass."""
    files: int = 0
    added: int = 0
    removed: int = 0
    seconds: float | None = None
    """Of its command, without the checks."""
    tokens: int | None = None
    price: float | None = None
    timed_out: bool = False
    limit: str | None = None
    error: str | None = None
    """Why its command or its checks could not be run, or its copy not be read."""
    output: str = ""
    """The end of what its command printed."""
    worker: str | None = None
    """The address of the Dask worker that ran it, if it was tried on a cluster."""
    left_behind: tuple[str, ...] = ()
    """What of its work did not come back from that worker, apart from ignored files."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    name: str | None
    """That of the try, if all the tasks are attempts of one."""
    attempts: tuple[Attempt, ...]
    symbols: tuple[ComparedSymbol, ...] = ()
    checks: tuple[str, ...] = ()
    """The commands that judge them, whether or not they have run."""
    dry_run: bool = False


def chosen(state: State, names: Sequence[str]) -> list[OpenTask]:
    """The name of a try stands for its attempts, and no name for those of the newest."""
    tries = attempt_records.tries(state)
    if not names and not tries:
        hint = "name the tasks to compare, or start some: `task try NAME -- COMMAND`"
        raise UsageError("this workspace has no attempts", hint=hint)
    if len(names) < 2 and (name := names[0] if names else list(tries)[-1]) in tries:
        names = tries[name]
    return [OpenTask.named(state, name) for name in attempt_records.expand(state, names)]


def task_names(workspace: OpenWorkspace, names: Sequence[str]) -> list[str]:
    if not workspace.known:
        return []
    with workspace.reading() as state:
        return [task.name for task in chosen(state, names)]


def compare(workspace: OpenWorkspace, names: Sequence[str]) -> Comparison:
    if not workspace.known:
        raise no_such_task(names[0], []) if names else UsageError("this workspace has no task")
    with workspace.reading() as state:
        tasks = chosen(state, names)
        standings = [_standing(task) for task in tasks]
        checks = tuple(dict.fromkeys(c.command for record, _ in standings for c in record.checks))
        columns = [
            _column(task, *each, checks) for task, each in zip(tasks, standings, strict=True)
        ]
        tries = {record.name or None for record, _ in standings}
        return Comparison(
            name=tries.pop() if len(tries) == 1 else None,
            attempts=tuple(attempt for attempt, _ in columns),
            symbols=agreement(state, {attempt.task: items for attempt, items in columns}),
            checks=checks,
        )


def _standing(task: OpenTask) -> tuple[AttemptRecord, bool]:
    """Its record, and whether it is under way. Of another task, the latest run tells."""
    # In this order, an attempt that ends in between is not taken for one that was killed.
    under_way = task.in_try
    record = attempt_records.read(task.folder) or AttemptRecord("", 0, "", (), {}, 1)
    if (record.name and under_way) or not (run := latest_run(task)):
        return record, under_way
    if record.name:
        return _continued(task, record, run), run.running
    result = record.result._replace(
        exit_code=run.exit_code,
        seconds=run.ended - run.started if run.ended else None,
        stopped=run.stopped or run.interrupted,
        limit=run.limit,
    )
    stage = "running" if run.running else record.stage
    return record._replace(command=run.title, stage=stage, result=result), under_way or run.running


def _continued(task: OpenTask, record: AttemptRecord, run: LatestRun) -> AttemptRecord:
    """A later run may finish what an attempt's command left undone, but never fails it."""
    result = record.result
    if run.running:
        return record._replace(stage="running")
    if run.exit_code != 0 or run.stopped or (result.exit_code == 0 and not result.stopped):
        return record
    ledger, since = task.state.ledger, record.ended or run.started
    later = (step for step in records.steps(ledger, task.id) if step.time > since)
    if not any(step.kind == records.WORK and records.patch(ledger, step) for step in later):
        return record  # The user has only looked around.
    seconds = (result.seconds or 0) + (run.ended or run.started) - run.started
    finished = Result(0, seconds, checks=result.checks, checked=result.checked)
    finished = finished._replace(worker=result.worker, left_behind=result.left_behind)
    return record._replace(stage="done", result=finished)


def _column(
    task: OpenTask, record: AttemptRecord, under_way: bool, checks: Sequence[str]
) -> "tuple[Attempt, list[Labelled]]":
    result, rows = record.result, turns.every(task.state.ledger, task.id)
    tokens = [row.tokens for row in rows if row.tokens is not None]
    prices = [row.price for row in rows if row.price is not None]
    attempt = Attempt(
        task=task.name,
        state="failed",
        command=record.command,
        exit_code=result.exit_code,
        checks=tuple(CheckResult(**each._asdict()) for each in result.checks),
        seconds=result.seconds,
        tokens=sum(tokens) if tokens else None,
        price=sum(prices) if prices else None,
        timed_out=result.timed_out,
        limit=result.limit,
        error=result.error,
        output=result.output,
        worker=result.worker,
        left_behind=tuple(result.left_behind),
    )
    try:
        found = scan(task)
        stale = bool(result.checks) and result.checked != fingerprint(task, found)
        state = state_of(record, under_way=under_way, stale=stale)
        attempt = replace(attempt, state=state, stale=stale, passed=state == "passed")
        git = private_git.compare(task, found)
        return (
            _reviewed(attempt, task, found, git, checks)
            if found.patch or git.changes
            else (attempt, [])
        )
    except TaskError as error:
        # One attempt that has made its copy unreadable must not hide the others.
        return replace(attempt, state="failed", passed=False, error=error.message), []


def _reviewed(
    attempt: Attempt, task: OpenTask, found: Scan, git: GitWork, checks: Sequence[str]
) -> "tuple[Attempt, list[Labelled]]":
    """As a status judges it, without the look at every other task, which only warns."""
    from cowtask.runner.attempts.judges import edited_tests
    from cowtask.runner.changes.code import Code
    from cowtask.runner.policy import strictest
    from cowtask.runner.review import breaks, git_work, verdicts

    patch = found.patch
    asking = breaks.objections(task, breaks.with_workspace(task, Code(task.state, patch)))
    judged = git_work.judge_files(task, found, git, verdicts.judge(task.state, patch, asking))
    lines = git_work.forecast(task, git, patch, judged, asking)
    items = [each for each, _ in judged.items]
    said = [(each.item.path, *judgement) for each, judgement in judged.items]
    said += [("git", line.verdict, line.reasons) for line in lines]
    reasons = (f"{what}: {'; '.join(why)}" for what, verdict, why in said if verdict != "pass")
    attempt = replace(
        attempt,
        edited_tests=edited_tests(items, checks),
        verdict=strictest([verdict for _, verdict, _ in said]),
        reasons=tuple(reasons),
        files=len(items),
        added=sum(each.labels.added for each in items),
        removed=sum(each.labels.removed for each in items),
    )
    return attempt, items
