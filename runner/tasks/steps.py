"""A task's steps and turns: recording them, finding them, and reading the copy as one left it."""

import json
import time
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from cowtask.runner.apply.step_rights import remember_attributes
from cowtask.runner.apply.targets import Reader
from cowtask.runner.errors import UsageError
from cowtask.runner.other_vcs import system_of
from cowtask.runner.patch import Change, Entry, compose, dump, load
from cowtask.runner.state import records, task_rows
from cowtask.runner.state.records import Record
from cowtask.runner.tasks.scan import Scan, anywhere, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some


class Call(NamedTuple):
    """A tool call that has begun. The ledger holds these, so any command can label its changes."""

    id: str
    title: str
    reported: Sequence[str]
    turn: int | None
    number: int
    """Tells it from every other call in the task."""


def record(
    task: OpenTask,
    kind: str,
    title: str,
    *,
    turn: int | None = None,
    reported: Collection[str] = (),
    facts: Mapping[str, object] | None = None,
    even_if_empty: bool = False,
    found: Scan | None = None,
) -> int | None:
    """Make a step of all that changed in the copy since the last one, and return its number.

    A caller that passes its own scan took the steps lock before making it.
    """
    task.lock_steps()
    ledger = task.state.ledger
    patch, restored = _unrecorded(task, found or scan(task, unsaved=anywhere))
    if not patch and not even_if_empty:
        return None
    with ledger.transaction():
        ledger.run_many(
            "INSERT OR REPLACE INTO recorded VALUES (?, ?, ?)",
            ((task.id, path, dump(patch[path].after)) for path in patch.keys() - restored),
        )
        ledger.run_many(
            "DELETE FROM recorded WHERE task = ? AND path = ?", ((task.id, p) for p in restored)
        )
        patch = {path: change for path, change in patch.items() if change.before != change.after}
        if patch:
            remember_attributes(ledger, task.id, task.shadow, patch)
        return add(task, kind, title, patch, turn=turn, reported=reported, facts=facts)


def _unrecorded(task: OpenTask, found: Scan) -> tuple[dict[str, Change], set[str]]:
    """What changed since the last step, and which of those paths are as they were frozen again."""
    known = dict(task.state.ledger.rows("SELECT path, entry FROM recorded WHERE task = ?", task.id))
    patch = {}
    for path, (frozen, entry) in found.touched.items():
        if path in found.unsaved:
            continue
        if path not in known:
            patch[path] = Change(frozen, entry)
        elif known[path] != dump(entry):
            patch[path] = Change(load(known[path]), entry)
    gone = known.keys() - found.touched.keys() - found.unsaved.keys()
    # The first release recorded the folders of other version control systems too.
    restored = {path for path in gone if not system_of(path)}
    for path in restored:
        patch[path] = Change(load(known[path]), Reader(task.state, task.frozen).entry(path))
    return patch, restored


def is_caught_up(task: OpenTask) -> bool:
    return not _unrecorded(task, scan(task, unsaved=anywhere))[0]


def add(
    task: OpenTask,
    kind: str,
    title: str,
    patch: Mapping[str, Change],
    *,
    turn: int | None = None,
    reported: Collection[str] = (),
    facts: Mapping[str, object] | None = None,
) -> int:
    ledger = task.state.ledger
    if kind in (records.WORK, records.OUTSIDE) and task.in_step:
        kind, turn, facts = records.WORK, open_turn(task), None
        query = "SELECT title FROM turns WHERE task = ? AND number = ?"
        title = ledger.value(query, task.id, turn) or title
        for newest in records.find(ledger, "task = ? ORDER BY id DESC LIMIT 1", task.id):
            if (newest.kind, newest.turn) == (kind, turn):
                records.extend(ledger, newest.id, patch, reported)
                return newest.number
    ledger.run("UPDATE tasks SET last_step = last_step + 1 WHERE id = ?", task.id)
    number: int = ledger.value("SELECT last_step FROM tasks WHERE id = ?", task.id)
    step = records.add(
        ledger, kind, number, task.id, title, patch, turn=turn, reported=reported, facts=facts
    )
    if kind == records.ROLLBACK:
        # To redo a rollback is to undo its step.
        standings = {step: {path: change.before for path, change in patch.items()}}
        records.add_reversal(ledger, task.id, "the rollback", standings)
    return number


def catch_up(task: OpenTask, found: Scan | None = None) -> None:
    """Record what no step holds yet, so that the next step is only its own."""
    task.lock_steps()
    query = "SELECT number, title FROM turns WHERE task = ? AND ended IS NULL AND session IS NULL"
    if calls := running_calls(task):
        _record_calls(task, calls, found or scan(task, unsaved=anywhere))
    elif whole_run := task.state.ledger.rows(query, task.id):
        turn, title = whole_run[0]
        record(task, records.WORK, title, turn=turn, found=found)
    else:
        record(task, records.OUTSIDE, "changes that belong to no call", found=found)


def _record_calls(task: OpenTask, calls: Sequence[Call], found: Scan) -> None:
    ledger, turn = task.state.ledger, calls[-1].turn
    numbers = [call.number for call in calls]
    with ledger.transaction():
        step = record(
            task,
            records.OUTSIDE if turn is None else records.WORK,
            some((call.title for call in calls), 3),
            turn=turn,
            reported={path for call in calls for path in call.reported},
            facts={"calls": numbers, "overlapping": len(calls) > 1},
            found=found,
        )
        if step:
            last_two = records.steps(ledger, task.id, "number >= ?", step - 1)
            if set(numbers) <= set(last_two[0].facts.get("calls", ())) and len(last_two) == 2:
                _fold(task, *last_two)


def _fold(task: OpenTask, earlier: records.Record, new: records.Record) -> None:
    """Make a step that was just recorded part of the one before it, which has the same calls."""
    ledger = task.state.ledger
    in_base = "SELECT 1 FROM overrides WHERE task = ? AND step >= ?"
    if earlier.trimmed or ledger.value(in_base, task.id, earlier.number):
        return
    reported = {path for path, each in records.changes(ledger, new).items() if each.reported}
    records.extend(ledger, earlier.id, records.patch(ledger, new), reported)
    ledger.run("DELETE FROM records WHERE id = ?", new.id)
    task_rows.update(ledger, task.id, last_step=earlier.number)


def running_calls(task: OpenTask) -> list[Call]:
    # Not from the task's row, which may have been read before the steps lock was taken.
    facts = json.loads(task.state.ledger.value("SELECT facts FROM tasks WHERE id = ?", task.id))
    return [Call(*fields) for fields in facts.get("calls", ())]


def set_running_calls(task: OpenTask, calls: Sequence[Call]) -> None:
    task_rows.set_facts(task.state.ledger, task.id, calls=calls)


def open_turn(task: OpenTask) -> int | None:
    query = "SELECT max(number) FROM turns WHERE task = ? AND ended IS NULL"
    number: int | None = task.state.ledger.value(query, task.id)
    return number


def begin_turn(
    task: OpenTask, title: str, agent: str | None = None, session: str | None = None
) -> int:
    """Open a turn. One that an interrupted agent or a killed run left open ends here.

    A turn without a session is a whole run, and owns whatever changes while it is open.
    """
    ledger = task.state.ledger
    if task.in_step and (held := open_turn(task)):
        return held
    with ledger.transaction():
        end_turn(task)
        newest = ledger.value("SELECT max(number) FROM turns WHERE task = ?", task.id)
        number: int = (newest or 0) + 1
        ledger.run(
            "INSERT INTO turns (task, number, title, agent, session, started)"
            " VALUES (?, ?, ?, ?, ?, ?)",
            *(task.id, number, title, agent, session, time.time()),
        )
    return number


def end_turn(task: OpenTask, reply: str | None = None) -> None:
    if task.in_step:
        return  # The program that holds the step ends its turn.
    with task.state.ledger.transaction():
        task.state.ledger.run(
            "UPDATE turns SET ended = ?, reply = coalesce(?, reply)"
            " WHERE task = ? AND ended IS NULL",
            *(time.time(), reply, task.id),
        )
        if running_calls(task):
            set_running_calls(task, ())


def has_steps(task: OpenTask, turn: int) -> bool:
    return bool(records.steps(task.state.ledger, task.id, "turn = ?", turn))


def find_steps(task: OpenTask, step: int | None, turn: int | None) -> list[Record]:
    """One step, or those of a turn, oldest first."""
    if step is not None and turn is not None:
        raise UsageError("give only one of --step and --turn")
    ledger, hint = task.state.ledger, f"`task steps {task.name}` lists them"
    if step is not None:
        if found := records.steps(ledger, task.id, "number = ?", step):
            return found
        raise UsageError(f"task {task.name} has no step {step}", hint=hint)
    if not ledger.value("SELECT 1 FROM turns WHERE task = ? AND number = ?", task.id, turn):
        raise UsageError(f"task {task.name} has no turn {turn}", hint=hint)
    return records.steps(ledger, task.id, "turn = ?", turn)


def steps_after(task: OpenTask, step: int) -> list[Record]:
    """Step 0 is the base."""
    if step:
        find_steps(task, step, None)
    return records.steps(task.state.ledger, task.id, "number > ?", step)


def patch_of(task: OpenTask, step: int | None, turn: int | None) -> dict[str, Change]:
    return compose(records.patch(task.state.ledger, each) for each in find_steps(task, step, turn))


def entries_at(task: OpenTask, step: int) -> dict[str, Entry | None]:
    """Where the base (step 0), or the copy as a step left it, differs from the frozen layers."""
    if step == 0:
        return task.overrides
    query = "SELECT path, entry FROM recorded WHERE task = ?"
    entries = {path: load(entry) for path, entry in task.state.ledger.rows(query, task.id)}
    for later in reversed(steps_after(task, step)):
        entries.update({p: c.before for p, c in records.patch(task.state.ledger, later).items()})
    # Its own changes are known even if the task was frozen anew since.
    entries.update({path: change.after for path, change in patch_of(task, step, None).items()})
    return entries
