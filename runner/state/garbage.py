"""Keeping the store small: dropping unneeded blobs, and trimming the oldest records."""

from collections import Counter
from contextlib import suppress

from cowtask.lazy import dataclass
from cowtask.runner.errors import TaskError
from cowtask.runner.patch import load
from cowtask.runner.state import discarded, journal, records
from cowtask.runner.state.ledger import Ledger
from cowtask.runner.state.records import Record
from cowtask.runner.state.state import State
from cowtask.runner.wording import size, some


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
    for record, digest in records.blobs_of_commits(ledger):
        needed.setdefault(record, set()).add(digest)
    needed[0].update(entry.digest for entry in discarded.entries(ledger))
    for _, _, standings in records.reversals(ledger, None):
        for record in standings.keys() & needed.keys():
            needed[record].update(entry.digest for entry in standings[record].values() if entry)
    return needed


def trim_if_large(state: State) -> None:
    """After a write. It has succeeded, so trouble here must not fail it."""
    with suppress(TaskError, OSError), state.read_lock(alone=True) as lock:
        stored, newest = state.stored_bytes(), records.next_checkpoint(state.ledger)
        # When only the newest records are left, there is nothing to gain until there are newer.
        if stored <= state.settings.keep_bytes or state.cache.get("trimmed") == (stored, newest):
            return
        if journal.any_unfinished(state.ledger) or not lock.attempt():
            return
        result = collect_blobs(state)
        state.cache.put("trimmed", (result.kept_bytes, newest))
        if result.trimmed:
            limit = size(state.settings.keep_bytes)
            state.observer.notice(
                f"to stay under {limit}, these can no longer be undone: {some(result.trimmed)}"
            )


def collect_blobs(state: State) -> Collected:
    """Unless this is a dry run, nobody else may be using the store."""
    dry_run = state.dry_run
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
    everything = records.untrimmed(ledger)
    newest = {None if r.kind == records.CHECKPOINT else r.task: r.id for r in everything}
    return [record for record in everything if record.id not in newest.values()]
