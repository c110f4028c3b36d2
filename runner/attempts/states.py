"""How an attempt stands, in one word."""

from typing import Literal

from cowtask.lazy import dataclass
from cowtask.runner.state.attempt_records import AttemptRecord

AttemptState = Literal[
    "waiting",
    "running",
    "checking",
    "passed",
    "failed",
    "stale",
    "unchecked",
    "stopped",
    "skipped",
    "interrupted",
]


@dataclass(frozen=True, kw_only=True)
class AttemptProgress:
    """How an attempt stands while its try goes on."""

    task: str
    state: AttemptState
    seconds: float
    """Since it was started, with its checks."""
    detail: str
    """The last line that it has printed, or why it did not pass."""


def state_of(record: AttemptRecord, *, under_way: bool, stale: bool = False) -> AttemptState:
    result = record.result
    if record.stage != "done":
        if under_way:
            return record.stage
        if result.exit_code is None and record.name:
            return "interrupted"
    if result.stopped:
        return "stopped"
    if result.exit_code or result.error:
        return "failed"
    if result.exit_code is None and record.name:
        return "skipped"
    if (record.checks or result.exit_code is None) and not result.checks:
        return "unchecked"
    if stale:
        return "stale"
    return "passed" if all(each.passed for each in result.checks) else "failed"


def why_failed(record: AttemptRecord) -> str:
    result = record.result
    if result.error or result.stopped:
        return result.error or ""
    if result.timed_out or result.limit:
        return f"over its {result.limit} limit" if result.limit else "timed out"
    if result.exit_code:
        return f"exit {result.exit_code}"
    return ", ".join(each.command for each in result.checks if not each.passed)
