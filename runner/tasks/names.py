"""The names of tasks: which are allowed, and which task a command means."""

import os
import re

from cowtask.runner.errors import UsageError
from cowtask.runner.state import task_rows
from cowtask.runner.state.ledger import Ledger

DEFAULT = "default"
INSIDE = "COWTASK_INSIDE"
"""The variable that tells a command which task it runs in."""

_NAME = r"\w[\w.-]{0,63}"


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
    if task_rows.named(ledger, name):
        raise UsageError(f"there is already a task {name}", hint="choose another name")
