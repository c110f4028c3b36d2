"""The journal: what an apply is about to write, so that it can be finished or reversed."""

import json
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cowtask.runner.patches.entry import Entry, Patch, depth_first, dump, is_folder, is_leaf, load
from cowtask.runner.state.ledger import Ledger
from cowtask.sandbox.paths import ancestors, join

INTENT, WRITING, DONE = "intent", "writing", "done"

Sequel = tuple[str, Any]
"""A name and JSON arguments: work that must follow the commit point, and can be done twice."""


class Write(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None
    spare: str
    """Where the new file waits before it is put in place, and the old one afterwards."""

    @property
    def replaces(self) -> bool:
        return is_leaf(self.old) and is_leaf(self.new)

    @property
    def adds_leaf(self) -> bool:
        return is_leaf(self.new) and not is_leaf(self.old)

    @property
    def drops_leaf(self) -> bool:
        return is_leaf(self.old) and not is_leaf(self.new)

    @property
    def adds_folder(self) -> bool:
        return is_folder(self.new) and not is_folder(self.old)

    @property
    def drops_folder(self) -> bool:
        return is_folder(self.old) and not is_folder(self.new)


class Journal(NamedTuple):
    id: int
    action: str
    task: int | None
    stage: str
    writes: list[Write]
    """Each folder comes before what it holds."""
    sequels: list[Sequel]


def writes_of(patch: Patch) -> list[Write]:
    """A spare lies in the nearest folder that the patch leaves alone: on the same filesystem."""
    token = os.urandom(4).hex()
    writes = []
    for number, path in enumerate(sorted(patch, key=depth_first)):
        folder = next((above for above in ancestors(path) if above not in patch), "")
        writes.append(Write(path, *patch[path], join(folder, f".cowtask-{token}-{number}")))
    return writes


def begin(
    ledger: Ledger, action: str, task: int | None, writes: list[Write], sequels: Sequence[Sequel]
) -> Journal:
    rows = [(path, dump(old), dump(new), spare) for path, old, new, spare in writes]
    with ledger.transaction(durable=bool(writes)):
        number = ledger.run(
            "INSERT INTO journal (action, task, stage, writes, sequels) VALUES (?, ?, ?, ?, ?)",
            *(action, task, INTENT, json.dumps(rows), json.dumps(sequels)),
        )
    return Journal(number, action, task, INTENT, writes, list(sequels))


def advance(
    ledger: Ledger, journal: Journal, stage: str, effects: Callable[[], None] | None = None
) -> None:
    with ledger.transaction(durable=True):
        ledger.run("UPDATE journal SET stage = ? WHERE id = ?", stage, journal.id)
        if effects:
            effects()


def stage_of(ledger: Ledger, journal: Journal) -> str:
    return str(ledger.value("SELECT stage FROM journal WHERE id = ?", journal.id))


def end(ledger: Ledger, journal: Journal) -> None:
    with ledger.transaction():
        ledger.run("DELETE FROM journal WHERE id = ?", journal.id)


def unfinished(ledger: Ledger) -> list[Journal]:
    journals = []
    for *head, writes, sequels in ledger.rows("SELECT * FROM journal ORDER BY id"):
        rows = [Write(path, load(a), load(b), spare) for path, a, b, spare in json.loads(writes)]
        journals.append(Journal._make((*head, rows, json.loads(sequels))))
    return journals
