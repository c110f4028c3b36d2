"""Checkpoints and steps in the ledger: patches, each with how much of it still stands."""

import json
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from cowtask.lazy import NamedTuple
from cowtask.runner.errors import TaskError, UsageError
from cowtask.runner.patch import Change, Entry, Patch, dump, load
from cowtask.runner.state.ledger import Ledger

CHECKPOINT = "checkpoint"
# Kinds of step. Those of a turn are WORK; OUTSIDE ones are tied to no turn.
WORK, OUTSIDE, UNDO, REDO = "work", "outside", "undo", "redo"
ROLLBACK, BACK, SYNC = "rollback", "back", "sync"
TAKES_WORK_OUT = (ROLLBACK, BACK, UNDO)
"""The kinds of step whose reversal brings back work of the task's."""

STANDING, UNDONE, KEPT = "standing", "undone", "kept"
"""The states of a landing. KEPT: an undo took back its files, and had to leave its commits."""

Standings = dict[int, dict[str, Entry | None]]
"""By record and path, what stands of a change. A record that moved only git has no paths."""

_IS_CHECKPOINT = f"kind = '{CHECKPOINT}'"
_STANDS = "standing IS NOT before"


class Mark(NamedTuple):
    """What a step did to the standing entry of another record's path. Entries are in text form."""

    record: int
    path: str
    before: str | None
    after: str | None


class Record(NamedTuple):
    """A checkpoint or a step."""

    id: int
    kind: str
    number: int
    task: int
    task_name: str
    turn: int | None
    title: str
    time: float
    trimmed: bool
    overlapping: bool
    calls: list[int]
    """The numbers of the tool calls whose changes it holds."""
    landing: str | None
    """For a checkpoint that landed commits: STANDING, UNDONE or KEPT."""

    @property
    def name(self) -> str:
        return f"{CHECKPOINT if self.kind == CHECKPOINT else 'step'} {self.number}"


class Recorded(NamedTuple):
    """A record's change to one path."""

    before: Entry | None
    after: Entry | None
    standing: Entry | None
    reported: bool


class Reversal(NamedTuple):
    """What a bare redo puts back."""

    id: int
    title: str
    standings: Standings


_COLUMNS = ", ".join(f"records.{column}" for column in Record._fields)


def _record(row: Sequence[object]) -> Record:
    *plain, trimmed, overlapping, calls, landing = row
    numbers = json.loads(str(calls))
    return Record._make((*plain, bool(trimmed), bool(overlapping), numbers, landing))


def _recorded(row: Sequence[str | None]) -> Recorded:
    return Recorded(load(row[0]), load(row[1]), load(row[2]), bool(row[3]))


def _find(ledger: Ledger, condition: str, *values: object) -> list[Record]:
    rows = ledger.rows(f"SELECT {_COLUMNS} FROM records WHERE {condition}", *values)
    return [_record(row) for row in rows]


def _first(ledger: Ledger, condition: str, *values: object) -> Record | None:
    return next(iter(_find(ledger, f"{condition} LIMIT 1", *values)), None)


def by_id(ledger: Ledger, record: int) -> Record | None:
    return _first(ledger, "id = ?", record)


def step(ledger: Ledger, task: int, number: int) -> Record | None:
    return _first(ledger, f"task = ? AND number = ? AND NOT {_IS_CHECKPOINT}", task, number)


def steps(ledger: Ledger, task: int, *, after: int = 0) -> list[Record]:
    condition = f"task = ? AND number > ? AND NOT {_IS_CHECKPOINT} ORDER BY number"
    return _find(ledger, condition, task, after)


def steps_of_turn(ledger: Ledger, task: int, turn: int) -> list[Record]:
    return _find(ledger, "task = ? AND turn = ? ORDER BY number", task, turn)


def newest(ledger: Ledger, task: int) -> Record | None:
    return _first(ledger, "task = ? ORDER BY id DESC", task)


def checkpoint(ledger: Ledger, number: int) -> Record | None:
    return _first(ledger, f"{_IS_CHECKPOINT} AND number = ?", number)


def find_checkpoint(ledger: Ledger, number: int) -> Record:
    if record := checkpoint(ledger, number):
        return record
    raise UsageError(f"there is no checkpoint {number}", hint="`task history` lists them")


def checkpoints(ledger: Ledger) -> list[Record]:
    return _find(ledger, f"{_IS_CHECKPOINT} ORDER BY number")


def newest_checkpoint(ledger: Ledger, task: int) -> Record | None:
    return _first(ledger, f"{_IS_CHECKPOINT} AND task = ? ORDER BY number DESC", task)


def newest_standing(ledger: Ledger, task: int | None) -> Record | None:
    """The newest checkpoint, of this task or of any, that is not wholly undone."""
    standing = f"SELECT 1 FROM changes WHERE record = records.id AND {_STANDS}"
    condition = f"{_IS_CHECKPOINT} AND (?1 IS NULL OR task = ?1)"
    condition += f" AND (EXISTS ({standing}) OR (landing = '{STANDING}' AND NOT trimmed))"
    return _first(ledger, f"{condition} ORDER BY number DESC", task)


def next_checkpoint(ledger: Ledger) -> int:
    return (ledger.value(f"SELECT max(number) FROM records WHERE {_IS_CHECKPOINT}") or 0) + 1


def untrimmed(ledger: Ledger) -> list[Record]:
    """Steps before checkpoints, each oldest first."""
    return _find(ledger, f"NOT trimmed ORDER BY {_IS_CHECKPOINT}, id")


def at_path(ledger: Ledger, path: str, *, after: int = 0) -> list[tuple[Record, Recorded]]:
    """The records with an id above `after` that change a path, oldest first."""
    rows = ledger.rows(
        f"SELECT before, after, standing, reported, {_COLUMNS} FROM changes"
        " CROSS JOIN records ON id = record WHERE path = ? AND record > ? ORDER BY record",
        path,
        after,
    )
    return [(_record(row[4:]), _recorded(row)) for row in rows]


def uncommitted_steps_at(ledger: Ledger, task: int, path: str, first_record: int) -> list[int]:
    """The numbers of the task's own steps that changed a path since it was last committed."""
    rows = ledger.rows(
        "SELECT number FROM changes CROSS JOIN records ON id = record"
        " WHERE path = ?2 AND record >= ?3 AND task = ?1 AND kind NOT IN (?4, ?5) AND number >"
        " coalesce((SELECT step FROM overrides WHERE task = ?1 AND path = ?2), 0)",
        task,
        path,
        first_record,
        CHECKPOINT,
        SYNC,
    )
    return [number for (number,) in rows]


def committed_at(
    ledger: Ledger, path: str, frozen_at: int, *, landings: bool = True
) -> list[Change]:
    """What stands of the commits to a path by the tasks of one freeze, newest first."""
    rows = ledger.rows(
        "SELECT before, standing FROM changes CROSS JOIN records ON records.id = record"
        f" WHERE path = ? AND {_IS_CHECKPOINT} AND (? OR landing IS NULL)"
        " AND task IN (SELECT id FROM tasks WHERE frozen_at = ?) ORDER BY record DESC",
        path,
        landings,
        frozen_at,
    )
    return [Change(load(before), load(standing)) for before, standing in rows]


def paths_taken_back(ledger: Ledger, task: int, first_record: int) -> set[str]:
    """Where an undo, a rollback, going back or a fork at a step may have taken out work."""
    rows = ledger.rows(
        "SELECT DISTINCT path FROM records JOIN changes ON record = id"
        f" WHERE task = ? AND id >= ? AND {_STANDS}"
        " AND (kind IN (?, ?, ?) OR title LIKE 'forked from % at step %')",
        task,
        first_record,
        *TAKES_WORK_OUT,
    )
    return {path for (path,) in rows}


def turns_after(ledger: Ledger, task: int, record: int, first_step: int) -> list[tuple[int, str]]:
    """Pairs of a turn and a path at which its change stands, from the steps after a record."""
    return ledger.rows(
        "SELECT turn, path FROM records JOIN changes ON record = id WHERE task = ? AND id > ?"
        f" AND number >= ? AND turn IS NOT NULL AND {_STANDS}",
        task,
        record,
        first_step,
    )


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
    calls: Sequence[int] = (),
    marks: Sequence[Mark] = (),
    base: Patch | None = None,
) -> int:
    """`base` is what a step did to its task's base. Returns the record's id."""
    record = ledger.run(
        "INSERT INTO records (kind, number, task, task_name, turn, title, time, overlapping, calls,"
        " marks) SELECT ?, ?, id, name, ?, ?, ?, ?, ?, ? FROM tasks WHERE id = ?",
        kind,
        number,
        turn,
        title,
        time.time(),
        len(calls) > 1,
        json.dumps(calls),
        json.dumps(marks),
        task,
    )
    ledger.run_many(
        "INSERT INTO changes VALUES (?1, ?2, ?3, ?4, ?4, ?5)",
        ((record, p, dump(old), dump(new), p in reported) for p, (old, new) in patch.items()),
    )
    ledger.run_many(
        "INSERT INTO base_changes VALUES (?, ?, ?, ?)",
        ((record, path, dump(old), dump(new)) for path, (old, new) in (base or {}).items()),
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


def set_as_imported(
    ledger: Ledger, record: int, *, time: float, trimmed: bool, overlapping: bool
) -> None:
    query = "UPDATE records SET time = ?, trimmed = ?, overlapping = ? WHERE id = ?"
    ledger.run(query, time, trimmed, overlapping, record)


def remove(ledger: Ledger, removed: Iterable[Record]) -> None:
    ledger.run_many("DELETE FROM records WHERE id = ?", ((record.id,) for record in removed))


def trim(ledger: Ledger, trimmed: Iterable[Record]) -> None:
    """Drop what these records changed. They stay listed, and can no longer be undone."""
    ids = [(record.id,) for record in trimmed]
    with ledger.transaction(durable=True):
        ledger.run_many("UPDATE records SET trimmed = 1 WHERE id = ?", ids)
        for table in ("changes", "base_changes", "rights"):
            ledger.run_many(f"DELETE FROM {table} WHERE record = ?", ids)


def changes(ledger: Ledger, record: Record) -> dict[str, Recorded]:
    if record.trimmed:
        raise TaskError(
            f"the contents of {record.name} were dropped to save space, or by a repair",
            hint="to keep more from now on, raise the setting `keep`",
        )
    query = "SELECT path, before, after, standing, reported FROM changes WHERE record = ?"
    return {row[0]: _recorded(row[1:]) for row in ledger.rows(query, record.id)}


def patch(ledger: Ledger, record: Record) -> dict[str, Change]:
    return {path: Change(c.before, c.after) for path, c in changes(ledger, record).items()}


def base_patch(ledger: Ledger, record: Record) -> dict[str, Change]:
    """What a step did to its task's base."""
    rows = ledger.rows("SELECT path, before, after FROM base_changes WHERE record = ?", record.id)
    return {path: Change(load(before), load(after)) for path, before, after in rows}


def marks(ledger: Ledger, record: Record) -> list[Mark]:
    text = ledger.value("SELECT marks FROM records WHERE id = ?", record.id)
    return [Mark(*fields) for fields in json.loads(text)]


def git_part(ledger: Ledger, record: Record) -> Any:
    """As JSON: a checkpoint's landing, a rollback's commits, or a step's updates of the `.git`."""
    return json.loads(ledger.value("SELECT git FROM records WHERE id = ?", record.id) or "null")


def set_git_part(ledger: Ledger, record: int, part: object) -> None:
    ledger.run("UPDATE records SET git = ? WHERE id = ?", json.dumps(part), record)


def blobs_of_commits(ledger: Ledger) -> Iterator[tuple[int, str]]:
    """Pairs of a record's id and a digest, for the commits that were rolled back or diverted."""
    query = "SELECT records.id, value FROM records, json_each(git, '$.blobs') WHERE NOT trimmed"
    yield from ledger.rows(query)


def set_landing(ledger: Ledger, record: int, state: str) -> None:
    ledger.run("UPDATE records SET landing = ? WHERE id = ?", state, record)


def checkpoints_of(ledger: Ledger, task: int) -> list[Record]:
    """Those that still have their contents, oldest first."""
    return _find(ledger, f"{_IS_CHECKPOINT} AND task = ? AND NOT trimmed ORDER BY id", task)


def landings(ledger: Ledger, task: int) -> list[Record]:
    """A task's checkpoints whose commits were not taken back, newest first."""
    return _find(ledger, "task = ? AND landing != ? ORDER BY id DESC", task, UNDONE)


def set_standing(ledger: Ledger, standings: Standings) -> None:
    query = "UPDATE changes SET standing = ?3 WHERE record = ?1 AND path = ?2"
    ledger.run_many(query, _flat(standings))


def add_reversal(ledger: Ledger, task: int, title: str, standings: Standings) -> None:
    only_git = ([record, None, None] for record, entries in standings.items() if not entries)
    query = "INSERT INTO reversals (task, title, standings) VALUES (?, ?, ?)"
    ledger.run(query, task, title, json.dumps([*_flat(standings), *only_git]))


def reversals(ledger: Ledger, task: int | None) -> Iterator[Reversal]:
    """Those of one task or of all, newest first."""
    query = "SELECT id FROM reversals WHERE ?1 IS NULL OR task = ?1 ORDER BY id DESC"
    for (number,) in ledger.rows(query, task):
        title, text = ledger.rows("SELECT title, standings FROM reversals WHERE id = ?", number)[0]
        standings: Standings = {}
        for record, path, entry in json.loads(text):
            standings.setdefault(record, {}).update({path: load(entry)} if path else {})
        yield Reversal(number, title, standings)


def _flat(standings: Standings) -> Iterator[tuple[int, str, str | None]]:
    for record, entries in standings.items():
        for path, entry in entries.items():
            yield record, path, dump(entry)
