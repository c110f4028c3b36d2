"""Recording steps and turns."""

import time
from collections.abc import Collection, Mapping

from cowtask.runner.apply.reading import Reader
from cowtask.runner.patches.entry import Change, dump, load
from cowtask.runner.state import records
from cowtask.runner.tasks.opened import OpenTask
from cowtask.runner.tasks.scan import Scan, scan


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
    ledger, touched = task.state.ledger, (found or scan(task)).touched
    known = dict(ledger.rows("SELECT path, entry FROM recorded WHERE task = ?", task.id))
    patch = {}
    for path, (frozen, entry) in touched.items():
        if path not in known:
            patch[path] = Change(frozen, entry)
        elif known[path] != dump(entry):
            patch[path] = Change(load(known[path]), entry)
    restored = known.keys() - touched.keys()
    for path in restored:
        patch[path] = Change(load(known[path]), Reader(task.state, task.frozen).entry(path))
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
        return add(task, kind, title, patch, turn=turn, reported=reported, facts=facts)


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
    ledger.run("UPDATE tasks SET last_step = last_step + 1 WHERE id = ?", task.id)
    number: int = ledger.value("SELECT last_step FROM tasks WHERE id = ?", task.id)
    step = records.add(
        ledger, kind, number, task.id, title, patch, turn=turn, reported=reported, facts=facts
    )
    if kind == records.ROLLBACK and patch:
        # To redo a rollback is to undo its step.
        standings = {step: {path: change.before for path, change in patch.items()}}
        records.add_reversal(ledger, task.id, "the rollback", standings)
    return number


def catch_up(task: OpenTask, found: Scan | None = None) -> None:
    """Record what no step holds yet, so that the next step is only its own."""
    task.lock_steps()
    turn = open_turn(task) if task.running else None
    kind = records.OUTSIDE if turn is None else records.WORK
    record(task, kind, "changes that belong to no call", turn=turn, found=found)


def open_turn(task: OpenTask) -> int | None:
    query = "SELECT max(number) FROM turns WHERE task = ? AND ended IS NULL"
    number: int | None = task.state.ledger.value(query, task.id)
    return number


def begin_turn(
    task: OpenTask, title: str, agent: str | None = None, session: str | None = None
) -> int:
    """Open a turn. One that an interrupted agent or a killed run left open ends here."""
    ledger = task.state.ledger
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
    with task.state.ledger.transaction():
        query = "UPDATE turns SET ended = ?, reply = ? WHERE task = ? AND ended IS NULL"
        task.state.ledger.run(query, time.time(), reply, task.id)
