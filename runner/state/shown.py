"""What an editor's folder was given: a small database that lies beside that folder.

It is no part of the ledger, so that a save can still be told from an old file after the task is
gone. It holds contents of its own, since the store may drop a version that a merge still needs.
"""

import json
import os
import sqlite3
from pathlib import Path
from typing import Any

from cowtask.lazy import NamedTuple
from cowtask.runner.patch import FOLDER, Entry, dump, load
from cowtask.sandbox.paths import base_name, parent
from cowtask.sandbox.tree import Stat

VERSIONS_KEPT = 16
"""Of one path, besides the oldest."""
_REMOVED_KEPT = 100
_TABLES = """
    PRAGMA synchronous = EXTRA;
    PRAGMA fullfsync = ON;
    CREATE TABLE IF NOT EXISTS shown (
        folder BLOB, name BLOB, entry TEXT, stat TEXT, checked INTEGER, source TEXT,
        saved INTEGER, ignored INTEGER, dependency INTEGER, PRIMARY KEY (folder, name)
    ) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS kinds ON shown (dependency, entry);
    CREATE TABLE IF NOT EXISTS versions (
        id INTEGER PRIMARY KEY, path BLOB, digest TEXT, raced INTEGER, contents BLOB,
        UNIQUE (path, digest)
    );
    CREATE TABLE IF NOT EXISTS removed (id INTEGER PRIMARY KEY, path BLOB UNIQUE);
    CREATE TABLE IF NOT EXISTS swaps (
        spare TEXT PRIMARY KEY, path BLOB, old TEXT, new TEXT, source TEXT, inode INTEGER,
        mtime INTEGER, dependency INTEGER, done INTEGER
    );
"""


class Row(NamedTuple):
    """A path of the folder, as it was last written or taken in."""

    entry: Entry | None
    """None where the user has deleted a file that must not come back."""
    stat: Stat | None = None
    checked: int = 0
    """Until this time, the file with that stat is known to have held that entry."""
    source: str = ""
    """Names the file that it was made from. Empty if that must be read again."""
    saved: bool = False
    """Whether the user has ever saved it."""
    ignored: bool = False
    """Whether it is a save that no step holds."""
    dependency: bool = False


class Swap(NamedTuple):
    """A file that is to be put in place, replaced or removed."""

    spare: str
    """The name that holds the new file before, and the old file afterwards."""
    path: str
    old: Entry | None
    new: Entry | None
    source: str = ""
    inode: int = 0
    mtime: int = 0
    """These two are the new file's."""
    dependency: bool = False
    done: int = 0
    """When it was found to be done."""


class Version(NamedTuple):
    contents: bytes
    raced: bool
    """Whether it was shown in place of a save that had not been taken in yet."""


class Shown:
    """Changes last only after `commit`."""

    def __init__(self, file: Path) -> None:
        self._db = sqlite3.connect(file)
        self._db.executescript(_TABLES)

    def close(self) -> None:
        self._db.close()

    def reopen(self, file: Path) -> None:
        """After it was moved, since SQLite finds its journal by the path."""
        self._db.close()
        self._db = sqlite3.connect(file)

    def commit(self) -> None:
        self._db.commit()

    def _run(self, query: str, *values: object) -> list[Any]:
        return self._db.execute(query, values).fetchall()

    def listing(self, folder: str) -> dict[str, Row]:
        rows = self._run("SELECT * FROM shown WHERE folder = ?", os.fsencode(folder))
        return {os.fsdecode(name): _row(*fields) for _, name, *fields in rows}

    def get(self, path: str) -> Row | None:
        rows = self._run("SELECT * FROM shown WHERE folder = ? AND name = ?", *_key(path))
        return _row(*rows[0][2:]) if rows else None

    def put(self, path: str, row: Row) -> None:
        fields = (dump(row.entry), row.stat and json.dumps(row.stat), *row[2:])
        self._run("REPLACE INTO shown VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *_key(path), *fields)

    def forget(self, path: str) -> None:
        """Forget a path and all that is under it."""
        top = os.fsencode(path)
        self._run("DELETE FROM shown WHERE folder = ? AND name = ?", *_key(path))
        self._run("DELETE FROM shown WHERE folder = ?", top)
        self._run("DELETE FROM shown WHERE folder >= ? AND folder < ?", top + b"/", top + b"0")

    def paths(self, kind: str = FOLDER) -> list[str]:
        """All of one kind, outside the dependencies."""
        query = "SELECT folder, name FROM shown WHERE dependency = 0 AND entry > ? AND entry < ?"
        rows = self._run(query, f"{kind}:", f"{kind};")
        return [os.fsdecode(folder + b"/" + name if folder else name) for folder, name in rows]

    def versions(self, path: str) -> dict[str, Version]:
        """What an editor may have read at a path, by digest and newest first."""
        query = "SELECT digest, contents, raced FROM versions WHERE path = ? ORDER BY id DESC"
        rows = self._run(query, os.fsencode(path))
        return {digest: Version(contents, bool(raced)) for digest, contents, raced in rows}

    def add_version(self, path: str, digest: str, contents: bytes) -> None:
        key = os.fsencode(path)
        self._run("REPLACE INTO versions VALUES (NULL, ?, ?, 0, ?)", key, digest, contents)
        # The oldest stays, since an editor may have had the file open for all that time.
        self._run(
            "DELETE FROM versions WHERE id IN"
            " (SELECT id FROM versions WHERE path = ?1 ORDER BY id DESC LIMIT -1 OFFSET ?2)"
            " AND id > (SELECT min(id) FROM versions WHERE path = ?1)",
            key,
            VERSIONS_KEPT,
        )

    def mark_raced(self, path: str, digest: str) -> None:
        query = "UPDATE versions SET raced = 1 WHERE path = ? AND digest = ?"
        self._run(query, os.fsencode(path), digest)

    def drop_versions(self, path: str) -> None:
        """All but those of displaced files, to which a write may still come."""
        self._run(
            "DELETE FROM versions WHERE path = ?1"
            " AND NOT EXISTS (SELECT 1 FROM swaps WHERE path = ?1 AND instr(old, digest))",
            os.fsencode(path),
        )

    def note_removed(self, path: str) -> None:
        """Its versions stay for a while: it may come back while an editor still holds one."""
        self._run("REPLACE INTO removed VALUES (NULL, ?)", os.fsencode(path))
        query = "SELECT path FROM removed ORDER BY id DESC LIMIT -1 OFFSET ?"
        for (old,) in self._run(query, _REMOVED_KEPT):
            self._run("DELETE FROM removed WHERE path = ?", old)
            if not self.get(os.fsdecode(old)):
                self.drop_versions(os.fsdecode(old))

    def swaps(self) -> list[Swap]:
        """Oldest first."""
        rows = self._run("SELECT * FROM swaps ORDER BY done")
        return [
            Swap(spare, os.fsdecode(path), load(old), load(new), *more)
            for spare, path, old, new, *more in rows
        ]

    def put_swap(self, swap: Swap) -> None:
        fields = (swap.spare, os.fsencode(swap.path), dump(swap.old), dump(swap.new), *swap[4:])
        self._run("REPLACE INTO swaps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *fields)

    def drop_swap(self, swap: Swap) -> None:
        self._run("DELETE FROM swaps WHERE spare = ?", swap.spare)


def _key(path: str) -> tuple[bytes, bytes]:
    return os.fsencode(parent(path)), os.fsencode(base_name(path))


def _row(entry: str | None, stat: str | None, checked: int, source: str, *flags: int) -> Row:
    known = Stat(*json.loads(stat)) if stat else None
    return Row(load(entry), known, checked, source, *map(bool, flags))
