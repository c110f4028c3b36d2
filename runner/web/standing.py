"""The word that the page shows beside a task's name. "ready" is only for what Commit would do."""

from collections.abc import Callable

from cowtask.runner import LatestRun, Status

_TIMED_OUT = 124


def standing(status: Status, run: LatestRun | None, committed_at: Callable[[], float]) -> str:
    """`committed_at` gives the time of the task's newest checkpoint, or 0."""
    if status.activity == "working":
        return "prompting" if run and run.asking else "working"
    # A commit leaves a denied file in the copy, so its conflict is in nobody's way.
    if any(change.conflicts and change.verdict != "deny" for change in status.changes):
        return "conflict"
    git = [line for line in status.git if line.kind != "objects"]
    ending = _bad_ending(status, run)
    if run and ending and (status.changes or git or committed_at() < (run.ended or run.started)):
        return ending
    if status.failed_checks:
        return "check-failed"
    if status.verdict != "pass":
        return "held"
    if status.activity == "waiting":
        return "serving" if run and run.serving else "waiting"
    if any(line.forecast == "diverted" for line in git):
        return "diverts"
    only_stays = git and not status.changes and all(line.stays for line in git)
    # Refs that a fetch has moved are nobody's work.
    if only_stays or any(
        line.forecast == "left" or (line.stays and line.kind != "ref") for line in git
    ):
        return "stays"
    if not (status.changes or git):
        return "empty"
    return "unchecked" if status.checks else "ready"


def _bad_ending(status: Status, run: LatestRun | None) -> str | None:
    if run is None or status.ending in (None, "finished"):
        return None
    if run.limit:
        return "limited"
    return "timed-out" if status.exit_code == _TIMED_OUT else status.ending
