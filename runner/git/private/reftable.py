"""Giving the copy the refs of a reftable repository.

A linked worktree keeps HEAD in a stack of tables of its own. The copy is no linked worktree, so
it gets one stack, with the worktree's tables on top of the shared ones.
"""

import os
import zlib
from pathlib import Path

from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.git.locate import GitDirs

# The lengths of a table's header and footer, by its version. The footer begins with the header.
_LENGTHS = {b"REFT\1": (24, 68), b"REFT\2": (28, 72)}
_FIRST, _LAST = slice(8, 16), slice(16, 24)
_ATTEMPTS = 5


def copy_tables(dirs: GitDirs, git: Path) -> None:
    tables = _stack(dirs.common / "reftable")
    if dirs.git != dirs.common:
        newest = max((int.from_bytes(table[_LAST]) for table in tables), default=0)
        tables += [_later(table, newest) for table in _stack(dirs.git / "reftable")]
    (git / "reftable").mkdir(exist_ok=True)
    names = []
    for number, table in enumerate(tables):
        first, last = (int.from_bytes(table[field]) for field in (_FIRST, _LAST))
        names.append(f"{first:#014x}-{last:#014x}-{number:08x}.ref")
        (git / "reftable" / names[-1]).write_bytes(table)
    (git / "reftable/tables.list").write_text("".join(f"{name}\n" for name in names))


def _stack(folder: Path) -> list[bytes]:
    """The tables, oldest first."""
    for _ in range(_ATTEMPTS):
        try:
            names = (folder / "tables.list").read_bytes().split()
        except FileNotFoundError:
            return []
        try:
            return [(folder / os.fsdecode(name)).read_bytes() for name in names]
        except FileNotFoundError:
            continue  # Git has just merged some, and the list names the new one by now.
    raise Unreadable("a table of refs is missing")


def _later(table: bytes, by: int) -> bytes:
    """The table with its updates numbered later. Its refs count from the header's number."""
    if table[:5] not in _LENGTHS:
        raise Unreadable("a table of refs is damaged")
    head, foot = _LENGTHS[table[:5]]
    header = bytearray(table[:head])
    for field in (_FIRST, _LAST):
        header[field] = (int.from_bytes(table[field]) + by).to_bytes(8)
    footer = bytes(header) + table[head - foot : -4]
    return bytes(header) + table[head:-foot] + footer + zlib.crc32(footer).to_bytes(4)
