"""A folder's stats as one row of an index. Reading them is most of the time of a freeze."""

import os
import stat
import struct

from cowtask.sandbox.tree import Stat

Row = bytes
"""A folder's entries: their count, their packed stats, then their names with NULs between."""

Read = tuple[Row, list[str]]
"""A row, and the folder's subfolders."""

_COUNT = struct.Struct("<I")
_STAT = struct.Struct("<QQqqI")
_LATEST = 2**63 - 1


def _row_of(stats: list[bytes], names: list[str]) -> Row:
    return _COUNT.pack(len(names)) + b"".join(stats) + os.fsencode("\0".join(names))


def read_folder(fd: int) -> Read:
    stats, names, folders = [], [], []
    lstat, packed, is_folder = os.lstat, _STAT.pack, stat.S_ISDIR
    for name in os.listdir(fd):
        try:
            s = lstat(name, dir_fd=fd)
        except FileNotFoundError:
            continue
        names.append(name)
        if is_folder(mode := s.st_mode):
            # A folder's times say nothing that its own row does not.
            stats.append(packed(0, 0, 0, 0, mode))
            folders.append(name)
        else:
            stats.append(packed(s.st_ino, s.st_size, s.st_mtime_ns & _LATEST, s.st_ctime_ns, mode))
    return _row_of(stats, names), folders


def unpack(row: Row | None) -> dict[str, Stat]:
    if row is None:
        return {}
    end = _COUNT.size + _COUNT.unpack_from(row)[0] * _STAT.size
    stats = map(Stat._make, _STAT.iter_unpack(row[_COUNT.size : end]))
    return dict(zip(os.fsdecode(row[end:]).split("\0"), stats, strict=False))


def pack(entries: dict[str, Stat]) -> Row:
    return _row_of([_STAT.pack(*entry) for entry in entries.values()], list(entries))
