"""A workspace's tasks at a glance, and the disk that they use."""

from contextlib import suppress
from dataclasses import dataclass

from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.errors import TaskError
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.state import task_rows, turns
from cowtask.runner.state.state import State
from cowtask.runner.tasks import branches
from cowtask.runner.tasks.scan import scan
from cowtask.runner.tasks.task import Activity, OpenTask
from cowtask.runner.tasks.workspace import clear_errors
from cowtask.sandbox.shadow.frozen import about
from cowtask.sandbox.tree import disk_use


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
    """Its copy, its home and its delta."""
    problem: str | None
    """Why its changes could not be counted."""
    branch: str | None = None
    """The branch, tag or commit that the task began at; None in a plain folder."""
    base_commit: str | None = None
    """The commit that it started from, or was last synced to."""
    behind: int | None = None
    """How many commits that branch has gained since."""


@dataclass(frozen=True, kw_only=True)
class Overview:
    workspace: str
    tasks: tuple[TaskSummary, ...] = ()
    mirror_bytes: int = 0
    store_bytes: int = 0
    """What undo needs: the contents of steps and checkpoints."""


def overview(state: State) -> Overview:
    mirrors = (state.folder / "layers").glob("mirror-*")
    users: dict[str, str] = {}
    with suppress(Unreadable):
        users = refs.real_refs(dirs) if (dirs := user_repository.git_dirs(state.root)) else {}
    return Overview(
        workspace=str(state.root),
        tasks=tuple(
            _summary(OpenTask.named(state, name), users) for name in task_rows.names(state.ledger)
        ),
        mirror_bytes=sum(about(mirror)["size"] for mirror in mirrors),
        store_bytes=state.stored_bytes(),
    )


def _summary(task: OpenTask, users: dict[str, str]) -> TaskSummary:
    state, row, activity = task.state, task.row, task.activity
    changes, problem, position = 0, None, branches.position(task, users)
    try:
        with clear_errors():
            changes = len(changed_paths(state, scan(task).patch))
    except TaskError as error:
        problem = error.message
    titles = [turn.title for turn in turns.every(state.ledger, task.id)]
    delta = disk_use(state.folder / "layers" / row.delta) if row.delta else 0
    return TaskSummary(
        task=task.name,
        activity=activity,
        running=activity != "idle",
        changes=changes,
        turns=len(titles),
        title=titles[0] if titles else None,
        shadow=row.shadow or None,
        isolation=row.isolation or None,
        created=row.created,
        disk_bytes=disk_use(task.folder) + delta,
        problem=problem,
        branch=position.branch,
        base_commit=position.commit,
        behind=position.behind,
    )
