"""Making a new ledger of what can still be read of a damaged one."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from cowtask.runner.errors import DamageError
from cowtask.runner.state.ledger import FORMAT, Ledger, naming_damage
from cowtask.sandbox.paths import file_uri

Tables = dict[str, list[Any]]

BASES, RECORDS = ("overrides", "recorded"), ("records", "changes")
# Half of a checkpoint would undo half a commit, so tables that belong together are kept or lost
# together. The others are kept if they can be read, and have what they refer to.
_TOGETHER = (BASES, RECORDS)
_NEEDS_RECORDS = ("base_changes", "rights", "reversals", "discarded")
_TABLES = (
    "tasks",
    *BASES,
    *RECORDS,
    *_NEEDS_RECORDS,
    "turns",
    "notes",
    "attributes",
    "history",
    "journal",
)


def problems(ledger: Ledger) -> list[str]:
    found = [text for (text,) in ledger.rows("PRAGMA integrity_check") if text != "ok"]
    orphans = {row[0] for row in ledger.rows("PRAGMA foreign_key_check")}
    return found + [f"a row of {table} has no owner" for table in sorted(orphans)]


def is_sound(file: Path) -> bool:
    with suppress(DamageError), naming_damage(file), closing(Ledger(file)) as ledger:
        return not problems(ledger)
    return False


def readable_tables(file: Path) -> tuple[int, Tables]:
    """The damaged ledger's format, and those of its tables that are whole."""
    format = FORMAT
    tables: Tables = {}
    if not file.exists() or not file.stat().st_size:
        return format, tables
    with closing(sqlite3.connect(f"{file_uri(file)}?mode=ro", uri=True)) as db:
        with suppress(sqlite3.Error):
            db.execute("PRAGMA writable_schema = ON")  # Lets a truncated file be read.
            format = db.execute("PRAGMA user_version").fetchone()[0] or FORMAT
        for table in _TABLES:
            with suppress(sqlite3.Error):
                tables[table] = db.execute(f"SELECT * FROM {table} NOT INDEXED").fetchall()
    lost = [table for group in _TOGETHER if not tables.keys() >= set(group) for table in group]
    lost += _NEEDS_RECORDS * (RECORDS[0] in lost)
    return format, {table: rows for table, rows in tables.items() if table not in lost}


def task_row(number: int, created: float, about: Sequence[Any]) -> tuple[Any, ...]:
    """The row of a task that is known only from its copy."""
    name, delta, frozen_at, shadow = about
    return number, name, created, delta, frozen_at, 1, 0, shadow


def rebuild(file: Path, format: int, tables: Tables, used_ids: Iterable[int]) -> None:
    """The rows are put into a ledger of their own format, which is then migrated as usual."""
    Ledger.create(file, format)
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("PRAGMA foreign_keys = ON")
        for table in _TABLES:
            columns = [column[1] for column in db.execute(f"PRAGMA table_info({table})")]
            for row in tables.get(table, ()):
                names, values = ", ".join(columns[: len(row)]), ", ".join("?" * len(row))
                with suppress(sqlite3.IntegrityError):  # What it belonged to is lost.
                    db.execute(f"INSERT INTO {table} ({names}) VALUES ({values})", row)
    with closing(Ledger(file)) as ledger, ledger.transaction(durable=True):
        if not tables.keys() >= set(BASES):
            ledger.run("UPDATE tasks SET marked = 'true'")  # Any copy may hold conflict markers.
        if "records" not in tables:
            ledger.run("UPDATE turns SET checkpoint = NULL")
        ledger.run(
            "UPDATE tasks SET last_step = max(last_step, coalesce((SELECT max(number)"
            " FROM records WHERE task = tasks.id AND kind != 'checkpoint'), 0))"
        )
        # A new task must not take over the folder or the checkpoints of an earlier one.
        owners = (task for (task,) in ledger.rows("SELECT task FROM records"))
        ledger.run("DELETE FROM sqlite_sequence WHERE name = 'tasks'")
        newest = max((0, *used_ids, *owners, *(row[0] for row in tables.get("tasks", ()))))
        ledger.run("INSERT INTO sqlite_sequence VALUES ('tasks', ?)", newest)
