"""Remembered answers: digests by stat, labels, ignore rules, merges.

Nothing here is needed. It is never flushed and speaks of blobs that may not be either, so each
boot has a cache of its own.
"""

import _sqlite3 as sqlite3
import marshal
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cowtask.runner.state import connections
from cowtask.sandbox import disk
from cowtask.sandbox.system import native

# The parsers' failures are all read at once, so only the newest are kept.
_FAILURES_KEPT = 1000


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = folder / f"cache-{native.boot_id()}"
        self._new: dict[str, object] = {}
        self._db: sqlite3.Connection | None = None
        self._key: connections.Key | None = None

    def _connection(self) -> sqlite3.Connection:
        if self._db is None:
            key = None
            try:
                key = str(self._file), self._file.stat().st_ino
            except FileNotFoundError:
                for old in self._folder.glob("cache-*"):
                    if not old.name.startswith(self._file.name):
                        disk.discard(old)
            self._db = connections.take(key) if key else None
            if self._db is None:
                self._db = sqlite3.connect(self._file, timeout=2, check_same_thread=False)
                self._db.execute("PRAGMA synchronous = OFF")
                self._db.execute(
                    "CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, value BLOB)"
                )
            self._key = key
        return self._db

    def get(self, key: str) -> Any:
        if key in self._new:
            return self._new[key]
        with suppress(sqlite3.Error, ValueError):
            query = "SELECT value FROM answers WHERE key = ?"
            for (value,) in self._connection().execute(query, (os.fsencode(key),)).fetchall():
                return marshal.loads(value)
        return None

    def get_many(self, keys: Iterable[str]) -> list[Any]:
        """In one transaction, since most of a lookup is taking SQLite's lock."""
        with suppress(sqlite3.Error):
            self._connection().execute("BEGIN")
        try:
            return [self.get(key) for key in keys]
        finally:
            if self._db:
                self._db.rollback()

    def put(self, key: str, value: object) -> None:
        """Takes plain values only: no named tuples."""
        self._new[key] = value

    def save(self) -> None:
        rows = [(os.fsencode(key), marshal.dumps(value)) for key, value in self._new.items()]  # type: ignore[arg-type]
        self._new.clear()
        if rows:
            with suppress(sqlite3.Error), self._connection() as db:
                db.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", rows)

    def clear(self) -> None:
        """Forget everything. Nobody else may be using the cache."""
        self._new.clear()
        self._key = None  # Or a kept connection would hold on to the room of the file.
        self.close()
        disk.discard(self._file)

    def close(self) -> None:
        self.save()
        if self._db and self._key:
            connections.give_back(self._key, self._db)
        elif self._db:
            self._db.close()
        self._db = self._key = None


@contextmanager
def remembering_failures(cache: Cache) -> Iterator[None]:
    """Keeps what the parsers fail on for later commands. Put it around each call that may parse."""
    from cowtask.semantic import LABELS_VERSION, failures

    key = f"parser failures {LABELS_VERSION}"
    saved = cache.get(key) or {}
    failures.known.update(saved)
    try:
        yield
    finally:
        if len(failures.known) > len(saved):
            cache.put(key, dict(list(failures.known.items())[-_FAILURES_KEPT:]))
