"""Not waiting for the disk, in tests that cut no power."""

import _sqlite3
import os
import sqlite3
from functools import partial

from cowtask.sandbox import disk


class _Unsynced(sqlite3.Connection):
    def execute(self, sql, *values):
        if sql.startswith("PRAGMA synchronous ="):
            sql = "PRAGMA synchronous = OFF"
        return super().execute(sql, *values)


def skip_flushes(monkeypatch):
    """For this process only: a `task` command that a test starts flushes as ever."""
    for name in ("flush", "flush_filesystem"):
        monkeypatch.setattr(disk, name, os.fstat)  # A closed descriptor is still an error.
    for module in (sqlite3, _sqlite3):
        monkeypatch.setattr(module, "connect", partial(sqlite3.dbapi2.connect, factory=_Unsynced))
