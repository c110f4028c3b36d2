"""An index of a tree's stats, and the walk that finds what has changed since."""

import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from cowtask.sandbox.shadow.rows import Read, Row, pack, read_folder, unpack
from cowtask.sandbox.shadow.sharing import in_batches, on_all_cores
from cowtask.sandbox.tree import Stat, Tree, join

_BATCH = 100

Index = dict[str, Row]
LeaveOut = Callable[[str, Stat, bool], bool]
"""Asked about each changed path, and told whether the old index has it."""


class Survey(NamedTuple):
    rows: Index
    """The rows that differ from the old index."""
    changed: dict[str, Stat | None]
    """Paths that are new or differ. A removed folder stands for all that it held."""


def load(file: Path) -> Index:
    with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as db:
        return {os.fsdecode(path): row for path, row in db.execute("SELECT * FROM folders")}


def save(index: Index, file: Path) -> None:
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("PRAGMA journal_mode = OFF")
        db.execute("PRAGMA synchronous = OFF")
        db.execute("CREATE TABLE folders (path BLOB, row BLOB)")
        rows = ((os.fsencode(path), row) for path, row in index.items())
        db.executemany("INSERT INTO folders VALUES (?, ?)", rows)


def survey(root: Path, old: Index, leave_out: LeaveOut, *, trusted: bool = False) -> Survey:
    """Walk a tree and compare it with an index. Only folders that differ are unpacked.

    A `trusted` tree may be read by its paths, which is what lets all cores share the walk.
    """
    result = Survey({}, {})
    started = time.time_ns()
    ahead = _read_ahead(root, old) if trusted else {}
    with Tree(root) as tree:
        pending = [("", True)]
        while pending:
            folder, indexed = pending.pop()
            old_row = old.get(folder) if indexed else None
            try:
                row, folders = ahead.get(folder) or read_folder(tree.folder(folder))
                row = row or old[folder]
            except (FileNotFoundError, NotADirectoryError):
                row, folders = pack({}), []
            if row == old_row:
                pending += ((join(folder, name), True) for name in folders)
                continue
            was, kept = unpack(old_row), {}
            for name, now in unpack(row).items():
                path, before = join(folder, name), was.get(name)
                known = before is not None and before.is_folder == now.is_folder
                if now != before:
                    if leave_out(path, now, known):
                        continue
                    result.changed[path] = now
                # A stat that cannot be trusted yet is stored as one that nothing will match.
                kept[name] = now if now.settled(started) else now._replace(ctime=-started)
                if now.is_folder:
                    pending.append((path, known))
            result.changed.update({join(folder, name): None for name in was.keys() - kept.keys()})
            if kept != was or old_row is None:
                result.rows[folder] = pack(kept)
    return result


def _read_ahead(root: Path, old: Index) -> dict[str, Read]:
    """Read the known folders on all cores. A row that is as before comes back empty."""

    def read(folders: Sequence[str]) -> dict[str, Read]:
        found = {}
        for folder in folders:
            # Whatever is left out, the walk reads by itself.
            with suppress(OSError):
                fd = os.open(f"{root}/{folder}", os.O_DIRECTORY | os.O_NOFOLLOW)
                try:
                    row, inside = read_folder(fd)
                finally:
                    os.close(fd)
                found[folder] = b"" if row == old[folder] else row, inside
        return found

    ahead: dict[str, Read] = {}
    for part in on_all_cores(read, in_batches(list(old), _BATCH)):
        ahead |= part
    return ahead
