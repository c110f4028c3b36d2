"""A workspace's tasks at a glance: how each stands, and the disk that they use."""

from typing import Literal

from cowtask.lazy import dataclass
from cowtask.runner.review.measures import Measurer, Measures
from cowtask.runner.state import summaries, task_rows
from cowtask.runner.state.places import Presence
from cowtask.runner.state.state import State
from cowtask.runner.state.summaries import LedgerSummary
from cowtask.runner.tasks.latest_run import LatestRun, latest_run
from cowtask.runner.tasks.ports import PublishedPort
from cowtask.runner.tasks.questions import HostQuestion, waiting
from cowtask.runner.tasks.task import Activity, OpenTask
from cowtask.sandbox.shadow.frozen import about

TaskState = Literal[
    "working", "waiting", "serving",
    "failed", "interrupted", "conflict", "committed", "stopped", "finished",
]  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class TaskSummary:
    task: str
    activity: Activity
    running: bool
    changes: int
    turns: int
    title: str | None
    """That of its first turn."""
    shadow: str | None
    isolation: str | None
    created: float
    disk_bytes: int
    """Its copy, its home and its delta, as last measured."""
    problem: str | None
    """Why its changes could not be counted."""
    branch: str | None = None
    """The branch, tag or commit that the task began at; None in a plain folder."""
    base_commit: str | None = None
    """The commit that it started from, or was last synced to."""
    behind: int | None = None
    """How many commits that branch has gained since."""
    state: TaskState = "finished"
    exit_code: int | None = None
    """Of its latest run. None while that lasts, if it was killed, and if there was none."""
    latest_title: str | None = None
    """That of its latest turn."""
    added: int = 0
    removed: int = 0
    """Lines, in all its changes."""
    conflicts: int = 0
    """How many of its changes a commit would refuse, whatever its state."""
    ports: tuple[PublishedPort, ...] = ()
    last_used: float = 0.0
    """When it last had a run, a turn, a step or a commit."""
    resume: str | None = None
    """Unless its latest run finished, the command that goes on with it."""
    landed_on: str | None = None
    """The branch that has its commits from `--branch`. It may have work that is not there yet."""
    questions: tuple[HostQuestion, ...] = ()
    """The hosts that it waits for an answer about. With any, its state is "waiting"."""
    limit: str | None = None
    """The limit that has ended its latest run."""


@dataclass(frozen=True, kw_only=True)
class Overview:
    workspace: str
    tasks: tuple[TaskSummary, ...] = ()
    mirror_bytes: int = 0
    store_bytes: int = 0
    """What undo needs: the contents of steps and checkpoints."""
    presence: Presence = "present"
    moved_to: str | None = None
    """Where the folder of a moved workspace was found."""
    problem: str | None = None
    """In the list of all workspaces: why this one's tasks could not be read."""


def overview(state: State, *, present: bool = True) -> Overview:
    """Without `present`, the state's root only stands in for a workspace that is gone."""
    mirrors = (state.folder / "layers").glob("mirror-*")
    return Overview(
        workspace=str(state.root),
        tasks=task_summaries(state, present=present),
        mirror_bytes=sum(about(mirror)["size"] for mirror in mirrors),
        store_bytes=state.stored_bytes(),
    )


def task_summaries(state: State, *, present: bool = True) -> tuple[TaskSummary, ...]:
    measurer, in_ledger = Measurer(state, present=present), summaries.every(state.ledger)
    tasks = [
        OpenTask(state, row)
        for row in task_rows.every(state.ledger)
        if row.id in in_ledger and not row.name.startswith(task_rows.THROWAWAY)
    ]
    activities = [task.activity for task in tasks]
    signs = [
        measurer.sign(task, in_ledger[task.id].revision, activity != "idle")
        for task, activity in zip(tasks, activities, strict=True)
    ]
    sizes = measurer.disk_bytes(tasks, signs)
    return tuple(
        _summary(task, measurer, in_ledger[task.id], activity, sign, size)
        for task, activity, sign, size in zip(tasks, activities, signs, sizes, strict=True)
    )


def _summary(
    task: OpenTask,
    measurer: Measurer,
    ledger: LedgerSummary,
    activity: Activity,
    sign: str,
    disk_bytes: int,
) -> TaskSummary:
    row, position = task.row, measurer.position(task, sign)
    measures = measurer.measures(task, sign, activity != "idle", ledger.committed_at is not None)
    run, questions = latest_run(task), waiting(task)
    # A run may have begun or ended while the other tasks were measured.
    if (run and run.running) != (activity != "idle"):
        activity = task.activity
    state = "waiting" if questions else _state(activity, run, ledger, measures)
    if activity == "idle" and task.in_try:
        state = "working"  # It waits for its turn, or is being checked.
    return TaskSummary(
        task=task.name,
        activity=activity,
        running=activity != "idle",
        changes=measures.changes,
        turns=ledger.turns,
        title=ledger.first_title,
        shadow=row.shadow or None,
        isolation=row.isolation or None,
        created=row.created,
        disk_bytes=disk_bytes,
        problem=measures.problem,
        branch=position.branch,
        base_commit=position.commit,
        behind=position.behind,
        state=state,
        exit_code=run.exit_code if run else None,
        limit=run.limit if run else None,
        latest_title=ledger.latest_title or (run.title if run else None),
        added=measures.added,
        removed=measures.removed,
        conflicts=measures.conflicts,
        ports=run.ports if run else (),
        last_used=max(ledger.last_used, (run.ended or run.started) if run else 0),
        resume=run.resume if run else None,
        landed_on=measurer.branch_named(ledger.landed_ref),
        questions=questions,
    )


def _state(
    activity: Activity, run: LatestRun | None, ledger: LedgerSummary, measures: Measures
) -> TaskState:
    if activity == "working":
        return "waiting" if run and run.asking else "working"
    if run and run.running:
        if run.serving:
            return "serving"
        # A command that has joined has no turn, though it works.
        return "waiting" if activity == "waiting" and (run.agent or ledger.hooked) else "working"
    if activity == "waiting" and run is None:
        return "waiting"
    pending = measures.changes or measures.git_work or measures.problem
    committed = None if pending else ledger.committed_at
    if run is None:
        # The first release kept no record of its runs, but a killed one left its turn open.
        if ledger.turn_open and not committed:
            return "interrupted"
    elif not (run.stopped or (committed and committed > (run.ended or run.started))):
        if run.interrupted:
            return "interrupted"
        if run.exit_code:
            return "failed"
    if measures.conflicts:
        return "conflict"
    return "committed" if committed else "stopped" if run and run.stopped else "finished"
