"""A task during one operation: its name, its row, its folders, its base and its copy."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from cowtask.runner.apply.targets import Overridden, Reader, Target
from cowtask.runner.errors import BusyError, DamageError, UsageError
from cowtask.runner.patch import Entry
from cowtask.runner.state import bases, records, run_records, task_rows, turns
from cowtask.runner.state.ledger import REPAIR, Ledger
from cowtask.runner.state.locks import Lock, is_held
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.state.state import State
from cowtask.runner.tasks.sparse import Sparse, WholeCopy
from cowtask.sandbox import disk
from cowtask.sandbox.shadow.frozen import Frozen
from cowtask.sandbox.shadow.shadows import Shadow, shadow_type

DEFAULT = "default"
INSIDE = "COWTASK_INSIDE"
"""The variable that tells a command which task it runs in."""

_NAME = r"\w[\w.-]{0,63}"

Activity = Literal["idle", "waiting", "working"]
"""No sandbox runs; one does, and it only serves or waits for a prompt; or a turn is open."""


class OpenTask:
    """Remembers what it has read. After a write, `again` gives a fresh one."""

    def __init__(self, state: State, row: task_rows.TaskRow) -> None:
        self.state, self.row = state, row
        self.id, self.name = row.id, row.name
        self.folder = state.folder / "tasks" / str(row.id)
        # Without namespaces a command sees this path, so it stays the same through new freezes.
        self.copy_folder = self.folder / "copy"
        self.home = self.folder / "home"
        self.runtime = self.folder / "run"

    @classmethod
    def named(cls, state: State, name: str) -> "OpenTask":
        if row := task_rows.named(state.ledger, name):
            return cls(state, row)
        raise no_such_task(name, task_rows.names(state.ledger))

    @classmethod
    def by_id(cls, state: State, task: int) -> "OpenTask | None":
        return cls(state, row) if (row := task_rows.by_id(state.ledger, task)) else None

    def again(self) -> "OpenTask":
        return self.named(self.state, self.name)

    @property
    def has_copy(self) -> bool:
        """False before the first run and after a rollback: the next run freezes anew."""
        return self.row.delta is not None

    @cached_property
    def frozen(self) -> Frozen:
        try:
            delta = self.state.folder / "layers" / str(self.row.delta)
            withheld = partial(holds_secrets, self.state)
            return self.state.enter_context(Frozen(delta, self.state.root, withheld))
        except (FileNotFoundError, ValueError):
            raise self.damaged("base") from None

    @cached_property
    def shadow(self) -> Shadow:
        try:
            shadow = shadow_type(self.row.shadow)(self.copy_folder, self.frozen)
        except FileNotFoundError:
            raise self.damaged("copy") from None
        return self.state.enter_context(closing(shadow))

    def damaged(self, part: str) -> DamageError:
        return DamageError(
            f"the {part} of task {self.name} is missing or damaged",
            hint=REPAIR,
        )

    @cached_property
    def overrides(self) -> dict[str, Entry | None]:
        return bases.overrides(self.state.ledger, self.id)

    @cached_property
    def first_record(self) -> int:
        """The id of the first step since the task was last frozen."""
        first = records.step(self.state.ledger, self.id, self.row.first_step)
        return first.id if first else 0

    def override(self, entries: Mapping[str, Entry | None], *, steps_ahead: int = 0) -> None:
        """Advance the base."""
        bases.override(self.state.ledger, self.id, entries, steps_ahead=steps_ahead)

    def base(self, *, quick: bool = False) -> Target:
        return Overridden(Reader(self.state, self.frozen, quick=quick), self.overrides)

    def copy(self, *, quick: bool = False) -> Target:
        return WholeCopy(Reader(self.state, self.shadow, quick=quick), self.sparse)

    @cached_property
    def sparse(self) -> Sparse:
        parts = self.copy_folder, self.shadow, self.frozen, self.overrides
        return Sparse(self.state, self.name, *parts)

    def describe_copy(self) -> None:
        """Leave in the copy's folder what a repair needs to know of it without the ledger."""
        row, file = self.row, self.copy_folder / "about"
        about = json.dumps([row.name, row.delta, row.frozen_at, row.shadow]).encode()
        with suppress(OSError):
            if self.has_copy and not (file.exists() and file.read_bytes() == about):
                disk.save(file, about)

    def _lock_file(self, name: str) -> Path:
        disk.make_folders(self.folder)
        return self.folder / f"{name}.lock"

    def run_lock(self) -> Lock:
        """Held from a run's start until its last step is recorded."""
        return Lock(self._lock_file("run"))

    def mount_lock(self) -> Lock:
        """Held for as long as a sandbox has the copy. A second mount would corrupt the first."""
        return Lock(self._lock_file("mount"))

    def turn_lock(self) -> Lock:
        """Held while a program has a step open."""
        return Lock(self._lock_file("turn"))

    def let_run_finish(self) -> None:
        """Wait for a run whose sandbox has ended, and that is recording its last step."""
        if not self.mounted:
            self.run_lock().take().release()

    def lock_steps(self) -> None:
        """Keep others from recording a step, until this operation ends."""
        if not self.state.dry_run:
            self.state.hold(Lock(self._lock_file("steps")))

    @property
    def running(self) -> bool:
        return is_held(self.folder / "run.lock")

    @property
    def mounted(self) -> bool:
        return is_held(self.folder / "mount.lock")

    @property
    def in_step(self) -> bool:
        return is_held(self.folder / "turn.lock")

    @property
    def in_try(self) -> bool:
        """Whether it is an attempt that waits, runs or is being checked."""
        if not (self.folder / "attempt").exists():
            return False
        from cowtask.runner.state import attempt_records

        return attempt_records.is_under_way(self.state.folder, attempt_records.read(self.folder))

    @property
    def activity(self) -> Activity:
        if self.in_step:
            return "working"
        if not self.running:
            return "idle"
        ledger = self.state.ledger
        turn = turns.open_one(ledger, self.id)
        runs = run_records.every(self.folder)
        if turn and (turn.agent or turn.session is not None) and not is_abandoned(turn, runs):
            return "working"
        owner = run_records.owner(runs)
        if not (owner and (owner.serving or owner.ending)):
            if turn and not is_abandoned(turn, runs):
                return "working"
            # It may have been taken for a server, and have closed its port since.
            runs = [owner] if owner and not owner.agent else []
        # A command may be at work without a turn, and then only its end tells that it is done.
        at_work = (run for run in runs if not (run.ending or run.serving or run.hooked))
        busy = any(not turns.hooks_heard_since(ledger, self.id, run.started) for run in at_work)
        return "working" if busy else "waiting"

    def refuse_open_turn(self, force: bool) -> None:
        if force or self.activity != "working":
            return
        hint = "wait for it to end, or pass `--force` if it was interrupted"
        if any(run.writes and not run.ending for run in run_records.every(self.folder)):
            hint += f"; if it is a server, say so: `task run {self.name} --publish PORT -- true`"
        raise BusyError(f"task {self.name} is in the middle of a turn", hint=hint)


def is_abandoned(turn: turns.TurnRow, runs: list[run_records.RunRecord]) -> bool:
    """Whether the turn is that of an agent that was killed, while its sandbox goes on."""
    own = [run for run in runs if turn.agent and run.agent == turn.agent]
    if not any(run.joined and not run.ended and run.started <= turn.started for run in own):
        return False
    shells = [run for run in runs if run.hooked and not run.agent]
    return all(run.ending for run in (*own, *shells))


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
