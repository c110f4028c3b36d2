"""Tasks in the ledger."""

import json
import os
import re
import time
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from cowtask.runner.errors import UsageError
from cowtask.runner.state.ledger import Ledger

DEFAULT = "default"
INSIDE = "COWTASK_INSIDE"
"""The variable that tells a command which task it runs in."""
THROWAWAY = "."
"""Starts the name of a task that cowtask made for itself, which is never listed."""

_NAME = r"\w[\w.-]{0,63}"


class TaskRow(NamedTuple):
    id: int
    name: str
    created: float
    delta: str | None
    frozen_at: int
    first_step: int
    last_step: int
    shadow: str
    isolation: str
    facts: dict[str, Any]


def find(ledger: Ledger, condition: str = "1", *values: object) -> list[TaskRow]:
    rows = ledger.rows(f"SELECT * FROM tasks WHERE {condition} ORDER BY name", *values)
    return [TaskRow._make((*row[:-1], json.loads(row[-1]))) for row in rows]


def names(ledger: Ledger) -> list[str]:
    rows = ledger.rows("SELECT name FROM tasks ORDER BY name")
    return [name for (name,) in rows if not name.startswith(THROWAWAY)]


def choose_name(existing: list[str], name: str | None, *, create: bool) -> str:
    """The task that is meant: the named one, else $COWTASK_TASK, else the only one."""
    name = os.environ.get("COWTASK_TASK") or None if name is None else name
    if name is None and len(existing) > 1:
        raise UsageError(
            f"there are several tasks: {', '.join(existing)}",
            hint="name one, or set COWTASK_TASK",
        )
    if name is None and not existing and not create:
        if inside := os.environ.get(INSIDE):
            message = f"this is the copy of task {inside}, from where no task can be seen"
            raise UsageError(message, hint="leave it with `exit`, or use another terminal")
        raise UsageError("this workspace has no task", hint="start one: `task run -- COMMAND`")
    name = (existing or [DEFAULT])[0] if name is None else name
    if name not in existing:
        if not create:
            raise no_such_task(name, existing)
        check_name(name)
    return name


def check_name(name: str) -> None:
    # A name also becomes part of a git branch's.
    if not re.fullmatch(_NAME, name) or ".." in name or name.endswith((".", ".lock")):
        raise UsageError(
            f"{name!r} cannot name a task",
            hint="use up to 64 letters, digits, dashes, underscores and inner dots",
        )


def no_such_task(name: str, existing: list[str]) -> UsageError:
    hint = f"the tasks are: {', '.join(existing)}" if existing else "this workspace has no task"
    return UsageError(f"there is no task {name}", hint=hint)


def refuse_taken(ledger: Ledger, name: str) -> None:
    if find(ledger, "name = ?", name):
        raise UsageError(f"there is already a task {name}", hint="choose another name")


def add(ledger: Ledger, name: str) -> int:
    refuse_taken(ledger, name)
    with ledger.transaction():
        return ledger.run("INSERT INTO tasks (name, created) VALUES (?, ?)", name, time.time())


def update(ledger: Ledger, task: int, **columns: object) -> None:
    assignments = ", ".join(f"{column} = ?" for column in columns)
    with ledger.transaction():
        ledger.run(f"UPDATE tasks SET {assignments} WHERE id = ?", *columns.values(), task)


def set_facts(ledger: Ledger, task: int, **facts: object) -> None:
    with ledger.transaction():
        known = json.loads(ledger.value("SELECT facts FROM tasks WHERE id = ?", task))
        update(ledger, task, facts=json.dumps(known | facts))


def replace_facts(
    ledger: Ledger, task: int, facts: Mapping[str, object], *, but: Collection[str]
) -> None:
    (row,) = find(ledger, "id = ?", task)
    new = {name: value for name, value in facts.items() if name not in but}
    kept = {name: value for name, value in row.facts.items() if name in but}
    update(ledger, task, facts=json.dumps(new | kept))
