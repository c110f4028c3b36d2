"""The journal: what an apply is about to write, so that it can be finished or reversed."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from cowtask.lazy import NamedTuple
from cowtask.runner.patch import (
    FOLDER,
    Change,
    Entry,
    Patch,
    depth_first,
    dump,
    is_folder,
    is_leaf,
    load,
)
from cowtask.runner.state.ledger import Ledger
from cowtask.sandbox import rights
from cowtask.sandbox.paths import ancestors, base_name, join, parent
from cowtask.sandbox.rights import Rights

INTENT, WRITING, DONE = "intent", "writing", "done"

FollowUp = tuple[str, Any]
"""A name and JSON arguments: work that must follow the commit point, and can be done twice."""


_SPARE = ".cowtask-"


class RightsChange(NamedTuple):
    before: Rights | None = None
    after: Rights | None = None


RightsPatch = Mapping[str, RightsChange]


class Write(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None
    spare: str
    """Where the new file waits before it is put in place, and the old one afterwards."""
    rights: RightsChange = RightsChange()
    """Where they are not known, a file takes those of the one that it replaces."""

    @property
    def shelter(self) -> str | None:
        """The private folder that holds the spare, if the path lies in a closed folder."""
        return None if base_name(self.spare).startswith(_SPARE) else parent(self.spare)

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
    follow_ups: list[FollowUp]


def writes_of(patch: Patch, given: RightsPatch | None = None) -> list[Write]:
    """A spare lies in the nearest folder that the patch leaves alone: on the same filesystem."""
    given, patch = given or {}, dict(patch)
    for path in given.keys() - patch.keys():
        # A folder that changes only its rights.
        patch[path] = Change(*(side and Entry(FOLDER, side.mode) for side in given[path]))
    closed = {path for path, change in patch.items() if _is_closed(change, given.get(path))}
    name = _SPARE + os.urandom(4).hex()
    writes = []
    for number, path in enumerate(sorted(patch, key=depth_first)):
        folder = next((above for above in ancestors(path) if above not in patch), "")
        # The spare lies outside the file's private folders, so it needs a private folder of its
        # own.
        sheltered = any(above in closed for above in ancestors(path) if len(above) > len(folder))
        spare = join(folder, f"{name}/{number}" if sheltered else f"{name}-{number}")
        writes.append(Write(path, *patch[path], spare, given.get(path, RightsChange())))
    return writes


def _is_closed(change: Change, given: RightsChange | None) -> bool:
    """Whether it is a folder that somebody may not enter, before or after."""
    modes = [entry.mode for entry in change if entry and is_folder(entry)]
    has_acl = any(side and side.acl for side in given or ())
    return any(has_acl or ~mode & 0o011 for mode in modes)


def begin(
    ledger: Ledger,
    action: str,
    task: int | None,
    writes: list[Write],
    follow_ups: Sequence[FollowUp],
) -> Journal:
    rows = [
        (path, dump(old), dump(new), spare, *map(rights.dump, given))
        for path, old, new, spare, given in writes
    ]
    with ledger.transaction(durable=bool(writes)):
        number = ledger.run(
            "INSERT INTO journal (action, task, stage, writes, follow_ups) VALUES (?, ?, ?, ?, ?)",
            action,
            task,
            INTENT,
            json.dumps(rows),
            json.dumps(follow_ups),
        )
    return Journal(number, action, task, INTENT, writes, list(follow_ups))


def advance(
    ledger: Ledger, journal: Journal, stage: str, update_ledger: Callable[[], None] | None = None
) -> None:
    with ledger.transaction(durable=True):
        ledger.run("UPDATE journal SET stage = ? WHERE id = ?", stage, journal.id)
        if update_ledger:
            update_ledger()


def any_unfinished(ledger: Ledger) -> bool:
    return bool(ledger.value("SELECT 1 FROM journal"))


def stage_of(ledger: Ledger, journal: Journal) -> str:
    return str(ledger.value("SELECT stage FROM journal WHERE id = ?", journal.id))


def end(ledger: Ledger, journal: Journal) -> None:
    with ledger.transaction():
        ledger.run("DELETE FROM journal WHERE id = ?", journal.id)


def unfinished(ledger: Ledger) -> list[Journal]:
    journals = []
    for *head, writes, follow_ups in ledger.rows("SELECT * FROM journal ORDER BY id"):
        rows = [
            Write(path, load(old), load(new), spare, RightsChange(*map(rights.load, given)))
            for path, old, new, spare, *given in json.loads(writes)
        ]
        journals.append(Journal._make((*head, rows, json.loads(follow_ups))))
    return journals
