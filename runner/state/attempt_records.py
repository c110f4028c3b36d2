"""What is kept of an attempt: one file in its task's folder, which goes with the task.

The process that carries out a try holds one lock for all its attempts. So a record that is not
done while that lock is free is of an attempt that a kill or a reboot ended.
"""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from cowtask.lazy import NamedTuple
from cowtask.runner.settings.model import Check
from cowtask.runner.state import task_rows
from cowtask.runner.state.locks import Lock, is_held
from cowtask.runner.state.state import State
from cowtask.sandbox import disk

Stage = Literal["waiting", "running", "checking", "done"]


class CheckRun(NamedTuple):
    command: str
    passed: bool
    exit_code: int
    timed_out: bool
    output: str


class Result(NamedTuple):
    """What became of an attempt. Its steps and commits are in its task."""

    exit_code: int | None = None
    """None if the command never ran."""
    seconds: float | None = None
    stopped: bool = False
    """Whether the command was stopped."""
    timed_out: bool = False
    limit: str | None = None
    error: str | None = None
    output: str = ""
    checks: Sequence[CheckRun] = ()
    """Empty unless all of them ran to their end."""
    checked: str | None = None
    """The fingerprint of the copy that they ran on."""
    worker: str | None = None
    """The address of the Dask worker that ran it."""
    left_behind: Sequence[str] = ()
    """Lines that say what of its work did not come back from there."""


class AttemptRecord(NamedTuple):
    name: str
    """That of its try. It is empty for another task, of which only checks were run."""
    number: int
    command: str
    """Without its secrets."""
    checks: Sequence[Check]
    given: Mapping[str, Any]
    """The variables and limits with which the checks run."""
    jobs: int
    check_folder: str = ""
    token: str = ""
    """Names the lock of the process that last had it."""
    stage: Stage = "done"
    result: Result = Result()
    ended: float | None = None
    """When it was first done. Later steps are not its command's."""


def read(task_folder: Path) -> AttemptRecord | None:
    """None for a task that is no attempt, and if a power cut has left the record unreadable."""
    try:
        record = AttemptRecord(**json.loads((task_folder / "attempt").read_bytes()))
        result = Result(*record.result)
        return record._replace(
            checks=[Check(*each) for each in record.checks],
            result=result._replace(checks=[CheckRun(*each) for each in result.checks]),
        )
    except (FileNotFoundError, ValueError, TypeError):
        return None


def save(task_folder: Path, record: AttemptRecord) -> None:
    disk.save(task_folder / "attempt", json.dumps(record._asdict()).encode())


def tries(state: State) -> dict[str, list[str]]:
    """The tasks of each try, by their numbers. The newest try comes last."""
    found: dict[str, list[str]] = {}
    for row in sorted(task_rows.every(state.ledger), key=lambda row: row.id):
        record = read(state.folder / "tasks" / str(row.id))
        if record and record.name and not row.name.startswith(task_rows.THROWAWAY):
            found.setdefault(record.name, []).append(row.name)
    return found


def expand(state: State, names: Iterable[str]) -> list[str]:
    """With the attempts in the place of each name that is a try's, and no task's."""
    tasks, names = set(task_rows.names(state.ledger)), list(names)
    known = {} if tasks.issuperset(names) else tries(state)
    found = ([name] if name in tasks else known.get(name, [name]) for name in names)
    return list(dict.fromkeys(task for each in found for task in each))


def lock(state_folder: Path, token: str) -> Lock:
    return Lock(state_folder / f"try-{token}.lock")


def is_under_way(state_folder: Path, record: AttemptRecord | None) -> bool:
    """Whether a process has yet to start the attempt or to finish it."""
    if record is None or record.stage == "done":
        return False
    return is_held(lock(state_folder, record.token).file)


def stop_file(state_folder: Path, token: str) -> Path:
    """The tasks that the holder of that lock is asked to stop, a line for each."""
    return state_folder / f"try-{token}.stop"


def ask_to_stop(state_folder: Path, token: str, tasks: Iterable[str]) -> None:
    lines = "".join(f"{task}\n" for task in tasks).encode()
    disk.write_file(stop_file(state_folder, token), lines, 0o600, os.O_APPEND)


def asked_to_stop(state_folder: Path, token: str) -> list[str]:
    with suppress(FileNotFoundError):
        return stop_file(state_folder, token).read_bytes().decode().split()
    return []
