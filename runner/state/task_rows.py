"""Tasks in the ledger."""

import json
import time
from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

from cowtask.lazy import NamedTuple
from cowtask.runner.state.ledger import Ledger
from cowtask.sandbox.network.rules import Visit

THROWAWAY = "."
"""Starts the name of a task that cowtask made for itself, which is never listed."""


class Options(TypedDict, total=False):
    """The sandbox options that a task remembers."""

    shadow: str
    isolation: str
    net: str
    allow_hosts: list[str]
    publish: list[list[int]]
    read: list[str]
    secrets: list[str]


class Call(NamedTuple):
    """A tool call that has begun. The ledger holds these, so any command can label its changes."""

    id: str
    title: str
    reported: Sequence[str]
    turn: int | None
    number: int
    """Tells it from every other call in the task."""


class Branch(NamedTuple):
    """The value of HEAD that a task belongs to, and whether it has been committed there."""

    head: str
    committed: bool


class Origin(NamedTuple):
    """What `--from` named. `ref` is the branch that the task follows; empty if there is none."""

    name: str
    ref: str
    commit: str


class Resolution(NamedTuple):
    """How a conflict at a path was resolved. The versions are git's modes and ids."""

    take: str
    """task or mine."""
    committed: Sequence[Any] | None
    """What the task's commits have there. While that lasts, only the file is resolved."""
    uncommitted: Sequence[Any]
    """The commits' version and the file's, before the conflict. That edit stays uncommitted."""


class PendingAgain(NamedTuple):
    """The base's entry before an undo that the copy did not follow, and the newest step then."""

    entry: str | None
    step: int


class TaskRow(NamedTuple):
    """`migrations/` explains each column."""

    id: int
    name: str
    created: float
    delta: str | None
    frozen_at: int
    first_step: int
    last_step: int
    shadow: str
    isolation: str
    options: Options
    settings: dict[str, str]
    git: str
    marked: bool
    branch: Branch | None
    carried: dict[str, int]
    pending_again: dict[str, PendingAgain]
    reported_ignored: list[str]
    visits: list[Visit]
    calls: list[Call]
    origin: Origin | None
    resolved: dict[str, Resolution]


class Columns(TypedDict, total=False):
    """What `update` can set."""

    name: str
    delta: str | None
    frozen_at: int
    first_step: int
    last_step: int
    shadow: str
    isolation: str
    options: Options
    settings: dict[str, str]
    git: str
    marked: bool
    branch: Branch | None
    carried: dict[str, int]
    pending_again: dict[str, PendingAgain]
    reported_ignored: list[str]
    visits: list[Visit]
    calls: list[Call]
    origin: Origin | None
    resolved: dict[str, Resolution]


# The columns that hold JSON, each with what makes its value of that.
_FROM_JSON: dict[str, Any] = {
    "options": dict,
    "settings": dict,
    "marked": bool,
    "branch": lambda fields: fields and Branch(*fields),
    "carried": dict,
    "pending_again": lambda paths: {path: PendingAgain(*each) for path, each in paths.items()},
    "reported_ignored": list,
    "visits": lambda visits: [Visit(*each) for each in visits],
    "calls": lambda calls: [Call(*each) for each in calls],
    "origin": lambda fields: fields and Origin(*fields),
    "resolved": lambda paths: {path: Resolution(*each) for path, each in paths.items()},
}


def _find(ledger: Ledger, condition: str, *values: object) -> list[TaskRow]:
    query = f"SELECT {', '.join(TaskRow._fields)} FROM tasks WHERE {condition} ORDER BY name"
    return [
        TaskRow._make(
            _FROM_JSON[column](json.loads(value)) if column in _FROM_JSON else value
            for column, value in zip(TaskRow._fields, row, strict=True)
        )
        for row in ledger.rows(query, *values)
    ]


def every(ledger: Ledger) -> list[TaskRow]:
    return _find(ledger, "1")


def with_copies(ledger: Ledger) -> list[TaskRow]:
    return _find(ledger, "delta IS NOT NULL")


def named(ledger: Ledger, name: str) -> TaskRow | None:
    return next(iter(_find(ledger, "name = ?", name)), None)


def by_id(ledger: Ledger, task: int) -> TaskRow | None:
    return next(iter(_find(ledger, "id = ?", task)), None)


def names(ledger: Ledger) -> list[str]:
    rows = ledger.rows("SELECT name FROM tasks ORDER BY name")
    return [name for (name,) in rows if not name.startswith(THROWAWAY)]


def others_have_copies(ledger: Ledger, task: int) -> bool:
    return bool(ledger.value("SELECT 1 FROM tasks WHERE delta IS NOT NULL AND id != ?", task))


def add(ledger: Ledger, name: str) -> int:
    with ledger.transaction():
        return ledger.run("INSERT INTO tasks (name, created) VALUES (?, ?)", name, time.time())


def update(ledger: Ledger, task: int, **columns: Unpack[Columns]) -> None:
    assignments = ", ".join(f"{column} = ?" for column in columns)
    values = (json.dumps(value) if name in _FROM_JSON else value for name, value in columns.items())
    with ledger.transaction():
        ledger.run(f"UPDATE tasks SET {assignments} WHERE id = ?", *values, task)


def take_step_number(ledger: Ledger, task: int) -> int:
    ledger.run("UPDATE tasks SET last_step = last_step + 1 WHERE id = ?", task)
    return int(ledger.value("SELECT last_step FROM tasks WHERE id = ?", task))


def remove(ledger: Ledger, task: int) -> None:
    """Its steps go with it, and its checkpoints stay."""
    with ledger.transaction(durable=True):
        ledger.run("DELETE FROM records WHERE task = ? AND kind != 'checkpoint'", task)
        ledger.run("DELETE FROM tasks WHERE id = ?", task)
