"""An index of a tree's stats, and the walk that finds what has changed since.

Each folder is one packed row of the index, since reading stats is most of the time of a freeze.
"""

import _sqlite3 as sqlite3
import os
import struct
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import accumulate
from pathlib import Path
from stat import S_IFDIR, S_ISDIR

from cowtask.lazy import NamedTuple
from cowtask.sandbox import disk
from cowtask.sandbox.paths import ancestors, file_uri, join, parent
from cowtask.sandbox.shadow.cores import in_batches, on_all_cores
from cowtask.sandbox.shadow.origins import folder_mark
from cowtask.sandbox.system import native
from cowtask.sandbox.system.stats import PACKED as _STAT
from cowtask.sandbox.system.stats import Stats
from cowtask.sandbox.tree import Stat, Tree

_STAMP = struct.Struct("<Qqq")
_COUNT = struct.Struct("<I")
_BLANK = bytes(_STAMP.size)
_STATS_AT = _STAMP.size + _COUNT.size
_MODE_AT = _STAT.size - 4
_KIND_BITS = bytes(byte & 0xF0 for byte in range(256))
_FOLDER = os.O_DIRECTORY | os.O_NOFOLLOW
_ONLY_TO_STAT = _FOLDER | getattr(os, "O_PATH", 0)
_LATEST = 2**63 - 1
_BATCH = 50
_MANY = 10 * _BATCH
# A row has the right number of fields, so `Stat._make` need not count them.
_as_stat = partial(tuple.__new__, Stat)


Row = bytes
"""A folder's stamp, the count of its entries, their packed stats, and their names between NULs.

While the folder has that stamp, it has those names. A blank stamp says nothing.
"""


def _stamp(own: os.stat_result) -> bytes:
    return _STAMP.pack(own.st_ino, own.st_mtime_ns & _LATEST, own.st_ctime_ns)


def read_folder(fd: int, old: Row, stamped: int | None, started: int) -> Row:
    """On the device `stamped`, a folder's times change whenever its names do.

    Only a folder that is as it was when the walk `started` gets a stamp. So the stamp also vouches
    for what the row of its parent says of it.
    """
    stamp = _stamp(own := os.fstat(fd))
    if own.st_dev == stamped and old.startswith(stamp):
        listed = old[_names_at(old) :]
    else:
        stamp = stamp if own.st_dev == stamped and Stat.of(own).settled(started) else _BLANK
        listed = os.fsencode("\0".join(os.listdir(fd)))
    stats, names = [], []
    lstat, packed, is_folder = os.lstat, _STAT.pack, S_ISDIR
    for name in listed.split(b"\0"):
        try:
            s = lstat(name, dir_fd=fd)
        except FileNotFoundError:
            continue
        names.append(name)
        if is_folder(mode := s.st_mode):
            # A folder's times say nothing that its own row does not.
            stats.append(packed(folder_mark((fd, os.fsdecode(name)), s), 0, 0, 0, mode))
        else:
            stats.append(packed(s.st_ino, s.st_size, s.st_mtime_ns & _LATEST, s.st_ctime_ns, mode))
    return b"".join((stamp, _COUNT.pack(len(names)), *stats, b"\0".join(names)))


def same_entries(row: Row, other: Row) -> bool:
    return row == other or row[_STAMP.size :] == other[_STAMP.size :]


def unpack(row: Row | None) -> dict[str, Stat]:
    if row is None:
        return {}
    end = _names_at(row)
    stats = map(_as_stat, _STAT.iter_unpack(row[_STATS_AT:end]))
    return dict(zip(os.fsdecode(row[end:]).split("\0"), stats, strict=False))


def raw_entries(row: Row | None) -> Iterable[tuple[bytes, tuple[int, ...]]]:
    """Each name with the fields of its `Stat`, at a fraction of the cost of `unpack`."""
    if row is None:
        return ()
    end = _names_at(row)
    return zip(row[end:].split(b"\0"), _STAT.iter_unpack(row[_STATS_AT:end]), strict=False)


def _subfolders(row: Row) -> list[str]:
    return [os.fsdecode(name) for name, fields in raw_entries(row) if S_ISDIR(fields[-1])]


def pack(entries: dict[str, Stat]) -> Row:
    stats = (_STAT.pack(*entry) for entry in entries.values())
    return b"".join((_BLANK, _COUNT.pack(len(entries)), *stats, os.fsencode("\0".join(entries))))


def _names_at(row: Row) -> int:
    count: int = _COUNT.unpack_from(row, _STAMP.size)[0]
    return _STATS_AT + count * _STAT.size


Index = dict[str, Row]
Unreadable = sqlite3.Error
"""What `load` raises for a missing or damaged file."""
LeaveOut = Callable[[str, Stat, bool], bool]
"""Asked about each changed path, and told whether the old index has it."""


class Survey(NamedTuple):
    rows: Index
    """The rows that differ from the old index."""
    changed: dict[str, Stat | None]
    """Paths that are new or differ. A removed folder stands for all that it held."""


def load(file: Path) -> Index:
    with closing(sqlite3.connect(f"{file_uri(file)}?mode=ro", uri=True)) as db:
        return {os.fsdecode(path): row for path, row in db.execute("SELECT * FROM folders")}


def folders_named(file: Path, name: str) -> set[str]:
    """The folders with this name, other than one at the top. No row is read."""
    with closing(sqlite3.connect(f"{file_uri(file)}?mode=ro", uri=True)) as db:
        ending = os.fsencode(f"/{name}")
        query = "SELECT path FROM folders WHERE substr(path, ?) = ?"
        return {os.fsdecode(path) for (path,) in db.execute(query, (-len(ending), ending))}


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
    with Tree(root) as tree:
        stamped = _stamped_device(tree) if trusted else None
        read = partial(_read, stamped, started)
        ahead = {} if stamped is None else dict.fromkeys(_untouched(tree, old, stamped), b"")
        if trusted:
            ahead |= _read_ahead(root, {f: row for f, row in old.items() if f not in ahead}, read)
        # A folder is as it was if neither it nor one beneath it was seen to differ.
        doubtful = {folder for folder in old if ahead.get(folder) != b""}
        doubtful |= {above for folder in doubtful for above in ancestors(folder)}
        level, pending = [("", True)], list[tuple[str, bool]]()
        while level or pending:
            if not level:
                level, pending = pending[::-1], []
                # Which new folders are wanted is known only a level at a time.
                if trusted and len(new := {f: b"" for f, indexed in level if not indexed}) > _MANY:
                    ahead |= _read_ahead(root, new, read)
            folder, indexed = level.pop()
            old_row = old.get(folder) if indexed else None
            if old_row and folder and folder not in doubtful:
                continue
            try:
                row = (
                    ahead[folder] if folder in ahead else read(tree.folder(folder), old_row or b"")
                )
            except (FileNotFoundError, NotADirectoryError):
                row = pack({})
            if old_row and not row:
                pending += ((join(folder, name), True) for name in _subfolders(old_row))
                continue
            was, found = unpack(old_row), unpack(row or old[folder])
            kept, above = dict(found), folder and folder + "/"
            for name, now in found.items():
                before, is_folder = was.get(name), S_ISDIR(now.mode)
                known = before is not None and before.is_folder == is_folder
                if now != before:
                    if leave_out(path := above + name, now, known):
                        del kept[name]
                        continue
                    result.changed[path] = now
                if is_folder:
                    pending.append((above + name, known))
                elif not now.settled(started):
                    # A stat that cannot be trusted yet is stored as one that nothing will match.
                    kept[name] = now._replace(ctime=-started)
            result.changed.update({above + name: None for name in was.keys() - kept.keys()})
            if not old and kept == found:
                result.rows[folder] = row
            elif kept != was or old_row is None:
                result.rows[folder] = pack(kept)
    return result


def _stamped_device(tree: Tree) -> int | None:
    """FAT, FUSE and network disks need not keep a folder's times, and have no generations."""
    top = tree.folder("")
    return None if native.generation(top) is None else os.fstat(top).st_dev


def _untouched(tree: Tree, old: Index, device: int) -> set[str]:
    """A quick first look on all cores. Each folder that it names is as its row says."""
    root, stats = tree.folder(""), Stats()

    def look(folders: Sequence[str]) -> tuple[list[str], list[str]]:
        """Those whose rows hold, and those whose own stamps do not."""
        rows, restamped = {}, []
        for folder in folders:
            row = old[folder]
            try:
                fd = os.open(folder or ".", _ONLY_TO_STAT, dir_fd=root)
            except OSError:
                restamped.append(folder)
                continue
            try:
                own = os.fstat(fd)
                if own.st_dev != device or not row.startswith(_stamp(own)):
                    restamped.append(folder)
                    continue
                end = _names_at(row)
                rows[folder] = row[_STATS_AT:end]
                stats.add(fd, row[end:].split(b"\0") if end > _STATS_AT else [])
            finally:
                os.close(fd)
        return _matching(rows, stats.take()), restamped

    parts = list(on_all_cores(look, in_batches(list(old), 2 * _BATCH)))
    # The rights of a folder are in its parent's row, and a change to them changes its own stamp.
    doubted = {parent(folder) for _, restamped in parts for folder in restamped}
    return {folder for same, _ in parts for folder in same} - doubted


def _matching(rows: dict[str, bytes], found: bytearray) -> list[str]:
    """The folders whose stats are those that were found. Of a subfolder only the mode counts."""
    expected, at = b"".join(rows.values()), -1
    kinds = expected[_MODE_AT + 1 :: _STAT.size].translate(_KIND_BITS)
    while (at := kinds.find(S_IFDIR >> 8, at + 1)) >= 0:
        before_mode = slice(at * _STAT.size, at * _STAT.size + _MODE_AT)
        found[before_mode] = expected[before_mode]
    starts = accumulate(map(len, rows.values()), initial=0)
    return [f for f, start in zip(rows, starts, strict=False) if found.startswith(rows[f], start)]


def _read(stamped: int | None, started: int, fd: int, old: Row) -> Row:
    """A row that is as before comes back empty."""
    row = read_folder(fd, old, stamped, started)
    return b"" if old and same_entries(row, old) else row


def _read_ahead(root: Path, old: Index, read: Callable[[int, Row], Row]) -> Index:
    """Read the folders of an index on all cores. Whatever is left out, the walk reads by itself."""

    def read_all(folders: Sequence[str]) -> Index:
        found = {}
        for folder in folders:
            with suppress(OSError), disk.Descriptor(os.open(f"{root}/{folder}", _FOLDER)) as fd:
                found[folder] = read(fd, old[folder])
        return found

    ahead: Index = {}
    for part in on_all_cores(read_all, in_batches(list(old), _BATCH)):
        ahead |= part
    return ahead
