"""Where a task's base and copy differ from its frozen layers.

An override is an entry of the base. A recorded entry is one that the copy had at its newest step.
"""

from collections.abc import Iterable, Mapping

from cowtask.runner.patch import Entry, dump, load
from cowtask.runner.state.ledger import Ledger
from cowtask.runner.state.task_rows import THROWAWAY

Entries = dict[str, Entry | None]


def overrides(ledger: Ledger, task: int) -> Entries:
    query = "SELECT path, entry FROM overrides WHERE task = ?"
    return {path: load(entry) for path, entry in ledger.rows(query, task)}


def override_steps(ledger: Ledger, task: int) -> dict[str, int]:
    """For each override, the newest step that it takes into account."""
    return dict(ledger.rows("SELECT path, step FROM overrides WHERE task = ?", task))


def overridden_since(ledger: Ledger, task: int, step: int) -> bool:
    return bool(ledger.value("SELECT 1 FROM overrides WHERE task = ? AND step >= ?", task, step))


def override(
    ledger: Ledger, task: int, entries: Mapping[str, Entry | None], *, steps_ahead: int = 0
) -> None:
    """Advance the base. `steps_ahead` counts steps that are in it but not yet recorded."""
    ledger.run_many(
        "REPLACE INTO overrides SELECT id, ?, ?, last_step + ? FROM tasks WHERE id = ?",
        ((path, dump(entry), steps_ahead, task) for path, entry in entries.items()),
    )


def forget_overrides(ledger: Ledger, task: int, paths: Iterable[str]) -> None:
    """Let the base be as it was frozen at these paths."""
    with ledger.transaction():
        query = "DELETE FROM overrides WHERE task = ? AND path = ?"
        ledger.run_many(query, ((task, path) for path in paths))


def forget(ledger: Ledger, task: int) -> None:
    """The task has no base and no copy from now on, until it is frozen again."""
    ledger.run("DELETE FROM overrides WHERE task = ?", task)
    ledger.run("DELETE FROM recorded WHERE task = ?", task)
    ledger.run(
        "UPDATE tasks SET delta = NULL, first_step = last_step + 1, pending_again = '{}',"
        " resolved = '{}' WHERE id = ?",
        task,
    )


def recorded(ledger: Ledger, task: int) -> Entries:
    query = "SELECT path, entry FROM recorded WHERE task = ?"
    return {path: load(entry) for path, entry in ledger.rows(query, task)}


def is_recorded(ledger: Ledger, task: int, path: str) -> bool:
    return bool(ledger.value("SELECT 1 FROM recorded WHERE task = ? AND path = ?", task, path))


def record(ledger: Ledger, task: int, entries: Entries, as_frozen: Iterable[str]) -> None:
    """Note the copy's new entries, and the paths at which it is as it was frozen again."""
    rows = ((task, path, dump(entry)) for path, entry in entries.items())
    ledger.run_many("REPLACE INTO recorded VALUES (?, ?, ?)", rows)
    query = "DELETE FROM recorded WHERE task = ? AND path = ?"
    ledger.run_many(query, ((task, path) for path in as_frozen))


def record_only_the_base(ledger: Ledger, task: int) -> None:
    """The task's next step then holds all in which its copy differs from its base."""
    ledger.run("DELETE FROM recorded WHERE task = ?", task)
    ledger.run("INSERT INTO recorded SELECT task, path, entry FROM overrides WHERE task = ?", task)


def recorded_paths(ledger: Ledger) -> set[str]:
    """Those of all tasks."""
    return {path for (path,) in ledger.rows("SELECT path FROM recorded")}


def changed_by_others(ledger: Ledger, task: int) -> list[tuple[str, str]]:
    """Pairs of another task's name and a path at which it has an uncommitted change."""
    return ledger.rows(
        "SELECT name, recorded.path FROM tasks JOIN recorded ON recorded.task = id"
        " LEFT JOIN overrides ON overrides.task = id AND overrides.path = recorded.path"
        " WHERE id != ? AND name NOT LIKE ?"
        " AND (overrides.path IS NULL OR overrides.entry IS NOT recorded.entry) ORDER BY name",
        task,
        f"{THROWAWAY}%",
    )
