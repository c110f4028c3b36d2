"""Keeping the state small: dropping what nothing refers to, and trimming the oldest records."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace

from cowtask.runner.errors import TaskError
from cowtask.runner.patches.entry import load
from cowtask.runner.state import discarded, records
from cowtask.runner.state.ledger import Ledger
from cowtask.runner.state.records import Record
from cowtask.runner.state.state import State
from cowtask.runner.tasks import gitwork, rows, swapping
from cowtask.runner.tasks.opened import OpenTask
from cowtask.runner.wording import size, some
from cowtask.sandbox.tree import disk_use, remove_tree


@dataclass(frozen=True, kw_only=True)
class Collected:
    """What garbage collection freed. With `dry_run`, what it would."""

    freed_bytes: int = 0
    kept_bytes: int = 0
    trimmed: tuple[str, ...] = ()
    """The steps and checkpoints that can no longer be undone."""
    dry_run: bool = False
    discarded: tuple[str, ...] = ()
    """The tasks whose rolled-back copies went. A redo then restores only their changes."""


def references(ledger: Ledger) -> dict[int, set[str]]:
    """The blobs that each record needs. Those of the bases and copies are under 0."""
    query = (
        "SELECT record, before, after, standing FROM changes"
        " UNION ALL SELECT record, before, after, NULL FROM base_changes"
        " UNION ALL SELECT 0, entry, NULL, NULL FROM overrides"
        " UNION ALL SELECT 0, entry, NULL, NULL FROM recorded"
    )
    needed: dict[int, set[str]] = {0: set()}
    for record, *entries in ledger.rows(query):
        needed.setdefault(record, set()).update(e.digest for e in map(load, entries) if e)
    needed[0].update(entry.digest for entry in discarded.entries(ledger))
    for _, _, standings in records.reversals(ledger, None):
        for record in standings.keys() & needed.keys():
            needed[record].update(entry.digest for entry in standings[record].values() if entry)
    return needed


def collect(state: State) -> Collected:
    """Collect garbage. The write lock is held."""
    from cowtask.runner.operations.removal import drop

    dry_run, names, freed = state.dry_run, [], 0
    for each in discarded.find(state.ledger):
        task = OpenTask.by_id(state, each.task)
        assert task is not None
        names.append(task.name)
        freed += disk_use(task.folder / "discarded")
        # On a full disk this is what makes room for the ledger, so it comes first.
        if not dry_run and (task.folder / "discarded").exists():
            remove_tree(task.folder / "old")
            remove_tree((task.folder / "discarded").rename(task.folder / "old"))
        discarded.forget(state.ledger, task.id)
    if not dry_run:
        for row in rows.find(state.ledger, "name LIKE ?", rows.THROWAWAY + "%"):
            # A young one may be between two of its checks.
            if not (task := OpenTask(state, row)).running and time.time() - row.created > 3600:
                drop(task)
        swapping.sweep_folders(state)
        if not rows.find(state.ledger, "delta IS NOT NULL"):
            remove_tree(gitwork.objects_folder(state))
    with state.read_lock(alone=True).take(state.waiting):
        result = _collect_blobs(state, dry_run)
    return replace(result, freed_bytes=result.freed_bytes + freed, discarded=tuple(names))


def trim_if_large(state: State) -> None:
    """After a write. It has succeeded, so trouble here must not fail it."""
    with suppress(TaskError, OSError), state.read_lock(alone=True) as lock:
        stored, newest = state.stored_bytes(), records.next_checkpoint(state.ledger)
        # When only the newest records are left, there is nothing to gain until there are newer.
        if stored <= state.settings.keep_bytes or state.cache.get("trimmed") == (stored, newest):
            return
        if state.ledger.value("SELECT 1 FROM journal") or not lock.attempt():
            return
        result = _collect_blobs(state, dry_run=False)
        state.cache.put("trimmed", (result.kept_bytes, newest))
        if result.trimmed:
            limit = size(state.settings.keep_bytes)
            state.observer.notice(
                f"to stay under {limit}, these can no longer be undone: {some(result.trimmed)}"
            )


def _collect_blobs(state: State, dry_run: bool) -> Collected:
    ledger, sizes = state.ledger, state.store.sizes()
    needed = references(ledger)
    users = Counter(digest for digests in needed.values() for digest in digests if digest in sizes)
    kept = sum(sizes[digest] for digest in users)
    trimmed = []
    for record in _oldest_first(ledger):
        if kept <= state.settings.keep_bytes:
            break
        if record.id in needed:
            trimmed.append(record)
            for digest in needed[record.id] & sizes.keys():
                users[digest] -= 1
                kept -= 0 if users[digest] else sizes[digest]
    # A record whose contents all stay for others costs nothing to keep.
    trimmed = [r for r in trimmed if not all(users[d] for d in needed[r.id] & sizes.keys())]
    if not dry_run:
        records.trim(ledger, trimmed)
        state.store.sweep()
        if unused := [digest for digest in sizes if not users[digest]]:
            state.cache.clear()
        for digest in unused:
            state.store.drop(digest)
    names = (
        r.name if r.kind == records.CHECKPOINT else f"{r.name} of {r.task_name}" for r in trimmed
    )
    freed = sum(sizes.values()) - kept
    return Collected(freed_bytes=freed, kept_bytes=kept, trimmed=tuple(names), dry_run=dry_run)


def _oldest_first(ledger: Ledger) -> list[Record]:
    """Steps before checkpoints, and never the newest checkpoint or a task's newest step."""
    everything = records.find(ledger, "NOT trimmed ORDER BY kind = ?, id", records.CHECKPOINT)
    newest = {None if r.kind == records.CHECKPOINT else r.task: r.id for r in everything}
    return [record for record in everything if record.id not in newest.values()]
