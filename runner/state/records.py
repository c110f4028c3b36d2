"""Checkpoints and steps in the ledger: patches, each with how much of it still stands."""

import json
import time
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from cowtask.runner.errors import TaskError
from cowtask.runner.patch import Change, Entry, Patch, dump, load
from cowtask.runner.state.ledger import Ledger

CHECKPOINT = "checkpoint"
# Kinds of step. Those of a turn are WORK; OUTSIDE ones are tied to no turn.
WORK, OUTSIDE, UNDO, REDO = "work", "outside", "undo", "redo"
ROLLBACK, BACK, SYNC = "rollback", "back", "sync"

Standings = dict[int, dict[str, Entry | None]]
"""By record and path, what stands of a change."""


class Record(NamedTuple):
    id: int
    kind: str
    number: int
    task: int
    task_name: str
    turn: int | None
    title: str
    time: float
    trimmed: bool
    facts: dict[str, Any]

    @property
    def name(self) -> str:
        return f"{CHECKPOINT if self.kind == CHECKPOINT else 'step'} {self.number}"


class Recorded(NamedTuple):
    before: Entry | None
    after: Entry | None
    standing: Entry | None
    reported: bool


def find(ledger: Ledger, condition: str, *values: object) -> list[Record]:
    rows = ledger.rows(f"SELECT * FROM records WHERE {condition}", *values)
    return [Record._make((*row[:8], bool(row[8]), json.loads(row[9]))) for row in rows]


def steps(ledger: Ledger, task: int, condition: str = "1", *values: object) -> list[Record]:
    where = f"task = ? AND kind != '{CHECKPOINT}' AND {condition} ORDER BY number"
    return find(ledger, where, task, *values)


def checkpoints(ledger: Ledger, condition: str = "1", *values: object) -> list[Record]:
    return find(ledger, f"kind = '{CHECKPOINT}' AND {condition} ORDER BY number", *values)


def next_checkpoint(ledger: Ledger) -> int:
    query = f"SELECT max(number) FROM records WHERE kind = '{CHECKPOINT}'"
    return (ledger.value(query) or 0) + 1


def newest_standing(ledger: Ledger, task: int | None) -> Record | None:
    standing = "SELECT 1 FROM changes WHERE record = records.id AND standing IS NOT before"
    condition = f"kind = '{CHECKPOINT}' AND (?1 IS NULL OR task = ?1) AND EXISTS ({standing})"
    return next(iter(find(ledger, f"{condition} ORDER BY number DESC LIMIT 1", task)), None)


def add(
    ledger: Ledger,
    kind: str,
    number: int,
    task: int,
    title: str,
    patch: Patch,
    *,
    turn: int | None = None,
    reported: Collection[str] = (),
    facts: Mapping[str, object] | None = None,
) -> int:
    record = ledger.run(
        "INSERT INTO records (kind, number, task, task_name, turn, title, time, facts)"
        " SELECT ?, ?, id, name, ?, ?, ?, ? FROM tasks WHERE id = ?",
        *(kind, number, turn, title, time.time(), json.dumps(facts or {}), task),
    )
    ledger.run_many(
        "INSERT INTO changes VALUES (?1, ?2, ?3, ?4, ?4, ?5)",
        (
            (record, path, dump(old), dump(new), path in reported)
            for path, (old, new) in patch.items()
        ),
    )
    return record


def extend(ledger: Ledger, record: int, patch: Patch, reported: Collection[str]) -> None:
    """Add later changes to a record that nothing has followed yet."""
    ledger.run_many(
        "INSERT INTO changes VALUES (?1, ?2, ?3, ?4, ?4, ?5) ON CONFLICT (record, path)"
        " DO UPDATE SET after = ?4, standing = ?4, reported = reported OR ?5",
        ((record, p, dump(old), dump(new), p in reported) for p, (old, new) in patch.items()),
    )
    ledger.run("DELETE FROM changes WHERE record = ? AND before IS after", record)
    ledger.run("UPDATE records SET time = ? WHERE id = ?", time.time(), record)


def changes(ledger: Ledger, record: Record) -> dict[str, Recorded]:
    if record.trimmed:
        raise TaskError(
            f"the contents of {record.name} were dropped to save space, or by a repair",
            hint="raise the size that the settings allow, to keep more",
        )
    query = "SELECT path, before, after, standing, reported FROM changes WHERE record = ?"
    return {
        path: Recorded(load(before), load(after), load(standing), bool(reported))
        for path, before, after, standing, reported in ledger.rows(query, record.id)
    }


def patch(ledger: Ledger, record: Record) -> dict[str, Change]:
    return {path: Change(c.before, c.after) for path, c in changes(ledger, record).items()}


def base_patch(ledger: Ledger, record: Record) -> dict[str, Change]:
    """What a step did to its task's base."""
    rows = ledger.rows("SELECT path, before, after FROM base_changes WHERE record = ?", record.id)
    return {path: Change(load(before), load(after)) for path, before, after in rows}


def add_base_patch(ledger: Ledger, task: int, step: int, patch: Patch) -> None:
    (record,) = steps(ledger, task, "number = ?", step)
    ledger.run_many(
        "INSERT INTO base_changes VALUES (?, ?, ?, ?)",
        ((record.id, path, dump(old), dump(new)) for path, (old, new) in patch.items()),
    )


def trim(ledger: Ledger, trimmed: Iterable[Record]) -> None:
    """Drop what these records changed. They stay listed, and can no longer be undone."""
    ids = [(record.id,) for record in trimmed]
    with ledger.transaction(durable=True):
        ledger.run_many("UPDATE records SET trimmed = 1 WHERE id = ?", ids)
        for table in ("changes", "base_changes", "rights"):
            ledger.run_many(f"DELETE FROM {table} WHERE record = ?", ids)


def set_standing(ledger: Ledger, standings: Standings) -> None:
    ledger.run_many(
        "UPDATE changes SET standing = ?3 WHERE record = ?1 AND path = ?2", _flat(standings)
    )


def add_reversal(ledger: Ledger, task: int, title: str, standings: Standings) -> None:
    query = "INSERT INTO reversals (task, title, standings) VALUES (?, ?, ?)"
    ledger.run(query, task, title, json.dumps(list(_flat(standings))))


def reversals(ledger: Ledger, task: int | None) -> Iterable[tuple[int, str, Standings]]:
    """What bare redos would put back, newest first."""
    query = "SELECT id FROM reversals WHERE ?1 IS NULL OR task = ?1 ORDER BY id DESC"
    for (number,) in ledger.rows(query, task):
        title, text = ledger.rows("SELECT title, standings FROM reversals WHERE id = ?", number)[0]
        standings: Standings = {}
        for record, path, entry in json.loads(text):
            standings.setdefault(record, {})[path] = load(entry)
        yield number, title, standings


def _flat(standings: Standings) -> Iterable[tuple[int, str, str | None]]:
    for record, entries in standings.items():
        for path, entry in entries.items():
            yield record, path, dump(entry)
