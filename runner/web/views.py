"""What the page is told about tasks and checkpoints."""

import hashlib
from contextlib import suppress
from functools import lru_cache
from typing import Any

from cowtask.runner import (
    Checkpoint,
    FileChange,
    StaleReviewError,
    Status,
    Task,
    TaskError,
    TaskSummary,
    Workspace,
)
from cowtask.runner.web.page_state import PageState
from cowtask.runner.web.standing import standing
from cowtask.sandbox.confine import isolation

_MARKED = "conflict markers remain"


def key_of(change: FileChange) -> str:
    """Names one version of one change, so a mark or a tick ends when the file changes again."""
    return hashlib.sha256(ascii((change.paths, change.fingerprint)).encode()).hexdigest()[:24]


def conflicts_with_workspace(change: FileChange) -> bool:
    """Conflict markers alone do not count, since the copy then holds both sides already."""
    return any(why != _MARKED for why in change.conflicts)


class PageViews:
    """Remembers the changes that it last sent to the page, and serves the files of no others."""

    def __init__(self, workspace: Workspace, page_state: PageState) -> None:
        self._workspace, self._page_state = workspace, page_state
        self._shown: dict[str, dict[str, FileChange]] = {}
        self._of_step = lru_cache(maxsize=4)(self._read_step)

    def tasks(self) -> dict[str, Any]:
        return {"tasks": [self._summary(each) for each in self._workspace.overview().tasks]}

    def _summary(self, summary: TaskSummary) -> dict[str, Any]:
        try:
            opened = self._workspace.task(summary.task)
            status = opened.status()
        except TaskError as error:
            return vars(summary) | {"standing": "damaged", "problem": error.message}
        return vars(summary) | {
            "standing": "asking" if summary.questions else self._standing(opened, status),
            "added": sum(change.added for change in status.changes),
            "removed": sum(change.removed for change in status.changes),
            "other_tasks": sorted({n for change in status.changes for n in change.other_tasks}),
        }

    def task(self, task: str) -> dict[str, Any]:
        opened = self._workspace.task(task)
        status, timeline = opened.status(), opened.timeline()
        questions, run = opened.questions(), opened.latest_run()
        agents = [turn for turn in timeline.turns if turn.agent]
        shown = self._shown[task] = {key_of(change): change for change in status.changes}
        word = "asking" if questions else self._standing(opened, status)
        if word in ("ready", "unchecked") and self._has_failed_its_try(task):
            word = "check-failed"
        return vars(status) | {
            "changes": [self._described(key, change) for key, change in shown.items()],
            "standing": word,
            "questions": questions,
            "reviewed": sorted(self._page_state.reviewed(task) & shown.keys()),
            "weakness": isolation.named(status.isolation).weakness,
            "turns": timeline.turns,
            "steps": timeline.steps,
            "notes": opened.queued_notes(),
            "own_notes": list(opened.notes().items()),
            # An agent that waits for its first prompt has no turn yet.
            "hears_notes": bool(agents and agents[-1].hooked)
            or bool(run and run.running and run.agent and status.activity == "waiting"),
            "limit": run and run.limit,
            "ports": run.ports if run else (),
            "detached_runs": opened.detached_runs(),
            "checkpoints": self._checkpoints(task),
        }

    def _has_failed_its_try(self, task: str) -> bool:
        if not any(task in attempts for attempts in self._workspace.tries().values()):
            return False
        return self._workspace.compare([task]).attempts[0].state == "failed"

    def _checkpoints(self, task: str) -> list[Checkpoint]:
        return [each for each in self._workspace.checkpoints() if each.task == task]

    def _standing(self, task: Task, status: Status) -> str:
        def settled_at() -> float:
            return max((each.time for each in self._checkpoints(task.name)), default=0)

        return standing(status, task.latest_run(), settled_at)

    def git_commit(self, task: str, commit: str) -> list[dict[str, Any]]:
        """The files that one of the task's git commits changes."""
        rows = []
        for diff in self._workspace.task(task).diff(commits=commit):
            facts = ("path", "change", "origin", "kind", "old_kind", "yours")
            rows.append({name: getattr(diff, name) for name in facts})
        return rows

    def _described(self, key: str, change: FileChange) -> dict[str, Any]:
        # A conflict shows the user's side too, so it must be drawn anew when that is edited.
        edits = []
        for path in change.paths if conflicts_with_workspace(change) else ():
            with suppress(OSError):
                edits.append((self._workspace.root / path).lstat().st_ctime)
        return vars(change) | {
            "key": key,
            "clashes": conflicts_with_workspace(change),
            "marked": _MARKED in change.conflicts,
            "edited_in_workspace": edits,
        }

    def history(self) -> dict[str, Any]:
        history = self._workspace.history()
        return vars(history) | {"checkpoints": self._workspace.checkpoints()}

    def change(self, name: str, key: str) -> FileChange:
        if change := self._shown.get(name, {}).get(key):
            return change
        raise StaleReviewError("this file has changed again", hint="the page is catching up")

    def step_change(self, name: str, step: int, path: str) -> FileChange:
        if change := self._of_step(name, step, self._workspace.revision()).get(path):
            return change
        raise TaskError(f"step {step} did not change {path}", paths=[path])

    def _read_step(self, name: str, step: int, revision: str) -> dict[str, FileChange]:
        return {each.path: each for each in self._workspace.task(name).status(step=step).changes}

    def mark(self, task: str, key: str, on: bool) -> None:
        self.change(task, key)
        self._page_state.mark(task, key, on, self._shown[task])
