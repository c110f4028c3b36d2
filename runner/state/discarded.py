"""What the ledger knew of a copy that a rollback has set aside, so that a redo can put it back."""

import json

from cowtask.lazy import NamedTuple
from cowtask.runner.patch import Entry, load
from cowtask.runner.state.ledger import Ledger

_OF_THE_COPY = (
    "delta, frozen_at, first_step, shadow, git, marked, branch, carried, pending_again,"
    " reported_ignored, resolved"
)


class Discarded(NamedTuple):
    task: int
    record: int
    """The id of the rollback's step."""
    reversal: int
    delta: str


def find(ledger: Ledger, task: int | None = None) -> list[Discarded]:
    query = "SELECT task, record, reversal, delta FROM discarded WHERE ?1 IS NULL OR task = ?1"
    return [Discarded(*row) for row in ledger.rows(query, task)]


def add(ledger: Ledger, task: int) -> None:
    """Remember the task's base. Its newest step and its newest reversal are the rollback's."""
    overrides = ledger.rows("SELECT path, entry, step FROM overrides WHERE task = ?", task)
    recorded = ledger.rows("SELECT path, entry FROM recorded WHERE task = ?", task)
    ledger.run(
        f"REPLACE INTO discarded (task, record, reversal, {_OF_THE_COPY}, overrides, recorded)"
        " SELECT id, (SELECT max(id) FROM records WHERE task = ?1),"
        f" (SELECT max(id) FROM reversals WHERE task = ?1), {_OF_THE_COPY}, ?2, ?3"
        " FROM tasks WHERE id = ?1",
        task,
        json.dumps(overrides),
        json.dumps(recorded),
    )


def restore(ledger: Ledger, task: int) -> None:
    """Give the task that base again, in place of none."""
    query = "SELECT overrides, recorded FROM discarded WHERE task = ?"
    overrides, recorded = map(json.loads, ledger.rows(query, task)[0])
    ledger.run(
        f"UPDATE tasks SET ({_OF_THE_COPY}) ="
        f" (SELECT {_OF_THE_COPY} FROM discarded WHERE task = ?1) WHERE id = ?1",
        task,
    )
    ledger.run_many("INSERT INTO overrides VALUES (?, ?, ?, ?)", ((task, *r) for r in overrides))
    ledger.run_many("INSERT INTO recorded VALUES (?, ?, ?)", ((task, *r) for r in recorded))
    forget(ledger, task)


def forget(ledger: Ledger, task: int) -> None:
    with ledger.transaction(durable=True):
        ledger.run("DELETE FROM discarded WHERE task = ?", task)


def entries(ledger: Ledger) -> list[Entry]:
    """Those whose contents the discarded copies need."""
    texts = (
        text for row in ledger.rows("SELECT overrides, recorded FROM discarded") for text in row
    )
    return [entry for text in texts for row in json.loads(text) if (entry := load(row[1]))]
