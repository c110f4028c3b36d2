"""A folder's stats as one row of an index. Reading them is most of the time of a freeze."""

import os
import stat
import struct

from cowtask.sandbox.shadow.origins import folder_mark
from cowtask.sandbox.tree import Stat

Row = bytes
"""A folder's stamp, the count of its entries, their packed stats, and their names between NULs.

While the folder has that stamp, it has those names. A blank stamp says nothing.
"""

Read = tuple[Row, list[str]]
"""A row, and the folder's subfolders."""

_STAMP = struct.Struct("<Qqq")
_COUNT = struct.Struct("<I")
_STAT = struct.Struct("<QQqqI")
_BLANK = bytes(_STAMP.size)
_STATS_AT = _STAMP.size + _COUNT.size
_LATEST = 2**63 - 1


def read_folder(fd: int, old: Row, stamped: int | None) -> Read:
    """On the device `stamped`, a folder's times change whenever its names do."""
    own = os.fstat(fd)
    stamp = _STAMP.pack(own.st_ino, own.st_mtime_ns & _LATEST, own.st_ctime_ns)
    if own.st_dev == stamped and old.startswith(stamp):
        listed = old[_names_at(old) :]
    else:
        stamp = stamp if own.st_dev == stamped and Stat.of(own).settled() else _BLANK
        listed = os.fsencode("\0".join(os.listdir(fd)))
    stats, names, folders = [], [], []
    lstat, packed, is_folder = os.lstat, _STAT.pack, stat.S_ISDIR
    for name in listed.split(b"\0"):
        try:
            s = lstat(name, dir_fd=fd)
        except FileNotFoundError:
            continue
        names.append(name)
        if is_folder(mode := s.st_mode):
            # A folder's times say nothing that its own row does not.
            stats.append(packed(folder_mark((fd, os.fsdecode(name)), s), 0, 0, 0, mode))
            folders.append(os.fsdecode(name))
        else:
            stats.append(packed(s.st_ino, s.st_size, s.st_mtime_ns & _LATEST, s.st_ctime_ns, mode))
    return b"".join((stamp, _COUNT.pack(len(names)), *stats, b"\0".join(names))), folders


def same_entries(row: Row, other: Row) -> bool:
    return row == other or row[_STAMP.size :] == other[_STAMP.size :]


def unpack(row: Row | None) -> dict[str, Stat]:
    if row is None:
        return {}
    end = _names_at(row)
    stats = map(Stat._make, _STAT.iter_unpack(row[_STATS_AT:end]))
    return dict(zip(os.fsdecode(row[end:]).split("\0"), stats, strict=False))


def pack(entries: dict[str, Stat]) -> Row:
    stats = (_STAT.pack(*entry) for entry in entries.values())
    return b"".join((_BLANK, _COUNT.pack(len(entries)), *stats, os.fsencode("\0".join(entries))))


def _names_at(row: Row) -> int:
    count: int = _COUNT.unpack_from(row, _STAMP.size)[0]
    return _STATS_AT + count * _STAT.size
