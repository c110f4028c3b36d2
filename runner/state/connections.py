"""SQLite connections that wait for the next operation, while something asks to keep them.

A run has half a dozen operations and one for each hook, and a connection takes a millisecond to
open. SQLite also flushes whenever the last connection to a ledger closes.
"""

import os
from _sqlite3 import Connection
from collections.abc import Iterator
from contextlib import contextmanager, suppress

Key = tuple[str, int]
"""A file's path and inode. So a file that a repair or gc has replaced is opened anew."""

_MOST_IDLE = 8

# Each change to these is a single call, so threads need no lock.
_idle: dict[str, tuple[int, Connection]] = {}
_keepers: list[None] = []


@contextmanager
def kept_open() -> Iterator[None]:
    """Within the block, ledgers stay open between calls. No lock is held by that."""
    _keepers.append(None)
    try:
        yield
    finally:
        _keepers.pop()
        if not _keepers:
            _close_idle()


def take(key: Key) -> Connection | None:
    inode, db = _idle.pop(key[0], (0, None))
    if db and inode != key[1]:
        db.close()
        return None
    return db


def give_back(key: Key, db: Connection) -> None:
    if not _keepers or db.in_transaction or _idle.setdefault(key[0], (key[1], db))[1] is not db:
        db.close()
    elif not _keepers or len(_idle) > _MOST_IDLE:  # The last keeper may just have left.
        _close_idle()


def _close_idle() -> None:
    with suppress(KeyError):
        while True:
            _idle.popitem()[1][1].close()


# SQLite's locks do not pass through a fork.
os.register_at_fork(before=_close_idle)
