"""Access rights in the ledger: of a checkpoint's paths, and of the versions that steps hold."""

from collections.abc import Iterable, Mapping

from cowtask.runner.patch import Entry, dump
from cowtask.runner.state.journal import RightsChange, RightsPatch
from cowtask.runner.state.ledger import Ledger
from cowtask.sandbox import rights
from cowtask.sandbox.rights import Rights


def add_to_checkpoint(
    ledger: Ledger, record: int, patch: RightsPatch, origins: Mapping[str, str]
) -> None:
    """`origins` has, for each path, the one at which its file stood before."""
    rows = ((record, p, *map(rights.dump, change), origins.get(p)) for p, change in patch.items())
    ledger.run_many("INSERT INTO rights VALUES (?, ?, ?, ?, ?)", rows)


def of_checkpoint(ledger: Ledger, record: int) -> list[tuple[str, RightsChange, str | None]]:
    """Each path, with its rights before and after, and its origin."""
    rows = ledger.rows("SELECT path, before, after, origin FROM rights WHERE record = ?", record)
    return [(p, RightsChange(*map(rights.load, sides)), origin) for p, *sides, origin in rows]


def update_checkpoint(ledger: Ledger, record: int, patch: RightsPatch) -> None:
    """A side that is None stays as it is."""
    ledger.run_many(
        "UPDATE rights SET before = coalesce(?, before), after = coalesce(?, after)"
        " WHERE record = ? AND path = ?",
        ((*map(rights.dump, change), record, path) for path, change in patch.items()),
    )


def add_versions(ledger: Ledger, task: int, versions: Iterable[tuple[str, Entry, Rights]]) -> None:
    rows = ((path, dump(entry), task, rights.dump(held)) for path, entry, held in versions)
    ledger.run_many("REPLACE INTO attributes VALUES (?, ?, ?, ?)", rows)


def of_version(ledger: Ledger, task: int, path: str, entry: Entry) -> Rights | None:
    """As this task's copy had them, or else another's."""
    query = "SELECT rights FROM attributes WHERE path = ? AND entry = ? ORDER BY task != ? LIMIT 1"
    return rights.load(ledger.value(query, path, dump(entry), task))
