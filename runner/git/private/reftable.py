"""Giving the copy the refs of a reftable repository.

A linked worktree keeps HEAD in a stack of tables of its own. The copy is no linked worktree, so
it gets one stack, with the worktree's tables on top of the shared ones.
"""

import zlib
from pathlib import Path

from cowtask.runner.git.formats.reftable import lengths, read_stack
from cowtask.runner.git.locate import GitDirs

_FIRST, _LAST = slice(8, 16), slice(16, 24)


def copy_tables(dirs: GitDirs, git: Path) -> None:
    tables = read_stack(dirs.common)
    if dirs.git != dirs.common:
        newest = max((int.from_bytes(table[_LAST]) for table in tables), default=0)
        tables += [_later(table, newest) for table in read_stack(dirs.git)]
    (git / "reftable").mkdir(exist_ok=True)
    names = []
    for number, table in enumerate(tables):
        first, last = (int.from_bytes(table[field]) for field in (_FIRST, _LAST))
        names.append(f"{first:#014x}-{last:#014x}-{number:08x}.ref")
        (git / "reftable" / names[-1]).write_bytes(table)
    (git / "reftable/tables.list").write_text("".join(f"{name}\n" for name in names))


def _later(table: bytes, by: int) -> bytes:
    """The table with its updates numbered later. Its refs count from the header's number."""
    head, foot = lengths(table)
    header = bytearray(table[:head])
    for field in (_FIRST, _LAST):
        header[field] = (int.from_bytes(table[field]) + by).to_bytes(8)
    footer = bytes(header) + table[head - foot : -4]
    return bytes(header) + table[head:-foot] + footer + zlib.crc32(footer).to_bytes(4)
