"""The tables in which a reftable repository keeps its refs.

Neither library is used: pygit2 cannot open such a repository, and dulwich refuses the tables of a
SHA-256 repository and loses a HEAD that names a very long branch.
"""

import os
import zlib
from pathlib import Path

from cowtask.runner.git.formats.folder import GitDirs, Unreadable

# The lengths of a table's header and footer, by its version. The footer begins with the header.
_LENGTHS = {b"REFT\1": (24, 68), b"REFT\2": (28, 72)}
_DELETION, _SYMBOLIC = 0, 3
_ATTEMPTS = 5
# Where a table's header has the numbers of its first and its last update.
_FIRST, _LAST = slice(8, 16), slice(16, 24)


def as_one_stack(dirs: GitDirs) -> dict[str, bytes]:
    """The files for the `reftable` folder of a copy, by name.

    A linked worktree keeps HEAD in a stack of tables of its own. The copy is no linked worktree,
    so it gets one stack, with the worktree's tables on top of the shared ones.
    """
    tables = read_stack(dirs.common)
    if dirs.git != dirs.common:
        newest = max((int.from_bytes(table[_LAST]) for table in tables), default=0)
        tables += [_renumbered(table, newest) for table in read_stack(dirs.git)]
    files = {}
    for number, table in enumerate(tables):
        first, last = (int.from_bytes(table[field]) for field in (_FIRST, _LAST))
        files[f"{first:#014x}-{last:#014x}-{number:08x}.ref"] = table
    return files | {"tables.list": "".join(f"{name}\n" for name in files).encode()}


def read_stack(git: Path) -> list[bytes]:
    """The tables in one of the user's git folders, oldest first."""
    folder = git / "reftable"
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


def _lengths(table: bytes) -> tuple[int, int]:
    """The lengths of the table's header and footer."""
    if table[:5] not in _LENGTHS:
        raise Unreadable("a table of refs is damaged")
    return _LENGTHS[table[:5]]


def read_head(git: Path) -> str:
    """What the file HEAD would hold in another repository; empty if it cannot be read."""
    try:
        return next(filter(None, map(_head_in, reversed(read_stack(git)))), "")
    except (Unreadable, OSError, IndexError):
        return ""


def _renumbered(table: bytes, by: int) -> bytes:
    """The table with its updates numbered later. Its refs count from the header's number."""
    head, foot = _lengths(table)
    header = bytearray(table[:head])
    for field in (_FIRST, _LAST):
        header[field] = (int.from_bytes(table[field]) + by).to_bytes(8)
    footer = bytes(header) + table[head - foot : -4]
    return bytes(header) + table[head:-foot] + footer + zlib.crc32(footer).to_bytes(4)


def _head_in(table: bytes) -> str:
    """Names are sorted, and only a few come before HEAD, so it lies in the first block."""
    start, _ = _lengths(table)
    if table[start : start + 1] != b"r":
        return ""
    hash_size = 32 if table[24:start] == b"s256" else 20
    length = int.from_bytes(table[start + 1 : start + 4])
    end = length - 2 - 3 * int.from_bytes(table[length - 2 : length])
    at, name = start + 4, b""
    while at < end and name < b"HEAD":
        kept, at = _number(table, at)
        packed, at = _number(table, at)
        added, kind = divmod(packed, 8)
        name = name[:kept] + table[at : at + added]
        _, at = _number(table, at + added)
        size, at = _number(table, at) if kind == _SYMBOLIC else (kind * hash_size, at)
        value, at = table[at : at + size], at + size
        if name == b"HEAD" and kind != _DELETION:
            return f"ref: {os.fsdecode(value)}" if kind == _SYMBOLIC else value[:hash_size].hex()
    return ""


def _number(data: bytes, at: int) -> tuple[int, int]:
    value = data[at] & 0x7F
    while data[at] & 0x80:
        at += 1
        value = (value + 1) << 7 | data[at] & 0x7F
    return value, at + 1
