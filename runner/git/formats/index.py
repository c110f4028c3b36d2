"""Git's index file, and which paths it tracks.

pygit2 and dulwich are not used, because both refuse a split or a sparse index that git wrote.
"""

import hashlib
import os
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from weakref import ref

from cowtask import lazy
from cowtask.lazy import NamedTuple
from cowtask.runner.git.formats.folder import LARGE, DiskFolder, Folder, Unreadable, read

GITLINK = 0o160000

_STAT = 40
_EXTENDED = 0x4000
_LONGEST = 0xFFF
_INTENT_TO_ADD = 0x2000
_SKIP_WORKTREE = 0x4000
_LONGEST_PATH = 4096
# Splitting an index costs about as much as this many searches through its raw bytes.
_SEARCHES = 8
# Listing all its folders costs about as much as this many searches among its entries.
_LOOKUPS = 500
# With SHA-1. The flags say where the name begins, and it is padded with NULs to a multiple of 8.
_ANY_ENTRY = rb"(?:.{60}[\x40-\x7f\xc0-\xff].{3}|.{56})(?:.{7}[^\0]|(?!))*+.{8}"
# Where the flags hold only a short length, they say at once where the entry ends.
_BY_LENGTH = b"|".join(rb"[\x%02x-\x%02x].{%d}" % (n - 8, n - 1, n) for n in range(18, 98, 8))
_ENTRY = lazy.pattern(rb"(?s).{60}\0(?:%b)|%b|.+" % (_BY_LENGTH, _ANY_ENTRY))
_CACHED_TREE = lazy.pattern(rb"(?s)([^\0]*)\0(?:-\d+ (\d+)\n|\d+ (\d+)\n(.{20}))")
_RECORDED = struct.Struct(">IIII20xI")


class GitEntry(NamedTuple):
    """What a tree or the index has at a path."""

    mode: int
    oid: str


class Index(NamedTuple):
    """`rows` holds each entry's name and the bytes before the name, in the file's order."""

    rows: list[tuple[bytes, bytes]]
    hash_size: int = 20

    def staged(self) -> dict[bytes, bytes]:
        """Mode and object of each path, in a form that is quick to compare; see `item`."""
        flags = _STAT + self.hash_size
        return {
            name: row[24:28] + row[_STAT:flags]
            for name, row in self.rows
            if not row[flags] & 0x30 and not _extra_flags(row, flags) & _INTENT_TO_ADD
        }

    def unmerged(self) -> set[bytes]:
        flags = _STAT + self.hash_size
        return {name for name, row in self.rows if row[flags] & 0x30}

    def skipped(self) -> set[bytes]:
        """The paths that a sparse checkout leaves out of the work tree."""
        flags = _STAT + self.hash_size
        return {name for name, row in self.rows if _extra_flags(row, flags) & _SKIP_WORKTREE}


class SortedIndex:
    """An index for finding and replacing a few entries, at little cost for each of the others.

    It takes git's order and name lengths on trust, so what a copy has staged is not read this way.
    """

    _latest: "ref[SortedIndex] | None" = None
    """Weak, so that a long run does not keep it in memory."""

    def __init__(
        self,
        entries: Sequence[bytes] = (),
        hash_size: int = 20,
        trees: bytes = b"",
        data: bytes = b"",
    ) -> None:
        """Each entry is as it stands in a file of version 2 or 3, which may be given as `data`."""
        self._entries, self.hash_size, self._flags = entries, hash_size, _STAT + hash_size
        self._trees, self._data = trees, data

    @classmethod
    def read(cls, folder: Folder) -> "SortedIndex":
        return cls.parse(read(folder, "index", LARGE), folder)

    @classmethod
    def parse(cls, data: bytes | None, folder: Folder) -> "SortedIndex":
        # One command reads the same index in several roles.
        if (known := cls._latest and cls._latest()) and known._data == data:
            return known
        if data and (usual := _split(data)):
            cls._latest = ref(index := cls(usual[0], trees=usual[1], data=data))
            return index
        rows, hash_size = parse_index(data, folder)
        rows.sort(key=lambda row: row[0])
        return cls([_joined(name, row, hash_size) for name, row in rows], hash_size)

    def row(self, name: bytes) -> bytes | None:
        """It begins with the stat that git has recorded."""
        start, stop = self._span(name)
        return self._entries[stop - 1] if start < stop else None

    def entry(self, name: bytes) -> GitEntry | None:
        """What is staged at a path."""
        row = self.row(name)
        return item(row[24:28] + row[_STAT : self._flags]) if row and self._is_staged(row) else None

    def names_from(self, prefix: bytes) -> Iterator[bytes]:
        for at in range(self._span(prefix)[0], len(self._entries)):
            if not (name := self._name(self._entries[at])).startswith(prefix):
                return
            yield name

    def rows(self) -> dict[bytes, bytes]:
        return dict(zip(self._names, self._entries, strict=True))

    def staged(self) -> dict[bytes, bytes]:
        """As `Index.staged`."""
        flags = self._flags
        return {
            name: row[24:28] + row[_STAT:flags]
            for name, row in zip(self._names, self._entries, strict=True)
            if not row[flags] & 0x70 or self._is_staged(row)
        }

    def known_trees(self) -> dict[bytes, bytes]:
        """For each folder whose entries git knows to make a certain tree, that tree.

        A folder ends in a slash, and the top is empty.
        """
        trees: dict[bytes, bytes] = {}
        parents: list[bytes] = []
        # Each folder comes before its subfolders, and says how many it has.
        for name, outdated, count, oid in _CACHED_TREE.findall(self._trees):
            folder = parents.pop() + name + b"/" if parents else b""
            parents += [folder] * int(outdated or count)
            if oid:
                trees[folder] = oid
        return trees

    def without(self, folders: Iterable[bytes]) -> "SortedIndex":
        """Each folder is spelt as in `known_trees`, and lies in none of the others."""
        entries: list[bytes] = []
        position = 0
        # A name's padding does not change its place among folders.
        name = self._name if self._flagged else itemgetter(slice(self._flags + 2, None))
        for folder in sorted(folders):
            start = bisect_left(self._entries, folder, position, key=name)
            entries += self._entries[position:start]
            # "0" is the next byte after the slash.
            after = bisect_left(self._entries, folder[:-1] + b"0", start, key=name)
            position = after if folder else len(self._entries)
        return SortedIndex([*entries, *self._entries[position:]], self.hash_size)

    def stats(self) -> dict[bytes, tuple[int, int, int]]:
        """The size, mtime and ctime that git has recorded for each path."""
        fields = zip(self._names, map(_RECORDED.unpack_from, self._entries), strict=True)
        return {
            name: (size, m * 10**9 + mn, c * 10**9 + cn) for name, (c, cn, m, mn, size) in fields
        }

    def folders(self) -> set[bytes]:
        """All that hold an entry, at any depth."""
        found = {name.rpartition(b"/")[0] for name in self._names}
        level = found
        while level := {folder.rpartition(b"/")[0] for folder in level} - found:
            found |= level
        return found

    def unmerged(self) -> set[bytes]:
        return {self._name(row) for row in self._flagged if row[self._flags] & 0x30}

    def skipped(self) -> set[bytes]:
        return {self._name(row) for row in self._flagged if self._extra(row) & _SKIP_WORKTREE}

    def sparse_folders(self) -> tuple[bytes, ...]:
        """The folders that a sparse index lists in place of their files. Git skips them all."""
        return tuple(sorted(name for name in self.skipped() if name.endswith(b"/")))

    def updated(self, updates: Mapping[str, GitEntry | None], written: int) -> bytes:
        """The file with these paths set or removed. Git rebuilds the caches left out.

        Git distrusts entries as young as the second in which the index was `written`. A newer file
        would make it trust them, so they lose their size, which has the same effect.
        """
        young, skipped, old = min(written, 0xFFFFFFFF).to_bytes(4), self.skipped(), self._entries
        changed = {os.fsencode(path): new for path, new in updates.items()}
        # Each edit puts its rows in the place of the old entries from one position to another.
        edits: list[tuple[int, int, list[bytes]]] = []
        for name, new in sorted(changed.items()):
            edits.append(
                (*self._span(name), [self._row(name, new, name in skipped)] if new else [])
            )
        flagged = [row for row in self._flagged if self._name(row) not in changed]
        flagged += (row for *_, rows in edits for row in rows)
        extended = [row for row in flagged if row[self._flags] & 0x40]
        count = len(old) + sum(len(rows) - (stop - start) for start, stop, rows in edits)
        edits += (
            (at, at + 1, [row[:36] + bytes(4) + row[_STAT:]])
            for at, row in enumerate(old)
            if row[8:12] >= young
        )
        pieces = [
            struct.pack(">4sII", b"DIRC", 3 if extended else 2, count),
            *self._edited(sorted(edits, key=itemgetter(0))),
            b"sdir\0\0\0\0" * any(self._name(row).endswith(b"/") for row in extended),
        ]
        return b"".join((*pieces, _checksum(pieces, self.hash_size)))

    def _row(self, name: bytes, new: GitEntry, skipped: bool) -> bytes:
        # With no stat data, git compares the content the next time it looks.
        row = struct.pack(">24xI12x", new.mode) + bytes.fromhex(new.oid)
        row += struct.pack(">HH", _EXTENDED, _SKIP_WORKTREE) if skipped else b"\0\0"
        return _joined(name, row, self.hash_size)

    def _edited(self, edits: list[tuple[int, int, list[bytes]]]) -> Iterator[bytes | memoryview]:
        """The entries in long runs. Of two edits to one entry, the first counts."""
        old = self._entries
        rest, position = memoryview(self._data)[12:] or memoryview(b"".join(old)), 0
        for start, stop, rows in (*edits, (len(old), len(old), [])):
            if start >= position:
                kept = sum(map(len, old[position:start]))
                yield rest[:kept]
                yield from rows
                rest, position = rest[kept + sum(map(len, old[start:stop])) :], stop

    def _span(self, name: bytes) -> tuple[int, int]:
        start = bisect_left(self._entries, name, key=self._name)
        return start, bisect_right(self._entries, name, start, key=self._name)

    def _name(self, row: bytes) -> bytes:
        return row[self._flags + (4 if row[self._flags] & 0x40 else 2) :].rstrip(b"\0")

    def _extra(self, row: bytes) -> int:
        return row[self._flags + 2] << 8 if row[self._flags] & 0x40 else 0

    def _is_staged(self, row: bytes) -> bool:
        return not (row[self._flags] & 0x30 or self._extra(row) & _INTENT_TO_ADD)

    @cached_property
    def _names(self) -> list[bytes]:
        if self._flagged:
            return list(map(self._name, self._entries))
        start = self._flags + 2
        return [row[start:].rstrip(b"\0") for row in self._entries]

    @cached_property
    def _flagged(self) -> list[bytes]:
        """The few entries that are in conflict or have further flags."""
        flags = self._flags
        return [row for row in self._entries if row[flags] & 0x70]


class Tracked:
    """The paths in one index file, read when first asked for. An unreadable index has none."""

    def __init__(self, index: Path) -> None:
        self._folder = DiskFolder(index.parent)
        self._name = index.name
        self._searches = 0

    def holds(self, path: str) -> bool:
        """Whether `path`, or anything under it, is in the index."""
        name = os.fsencode(path).rstrip(b"/")
        if not self._data or (name and self._surely_lacks(name)):
            return False
        index = self._index
        if self._searches > _LOOKUPS and name in self._folders:
            return True
        return bool(index.row(name)) or any(index.names_from(name and name + b"/"))

    def _surely_lacks(self, name: bytes) -> bool:
        self._searches += 1
        return self._searches <= _SEARCHES and self._spells_names_out and name not in self._data

    @cached_property
    def _folders(self) -> set[bytes]:
        return self._index.folders()

    @cached_property
    def _spells_names_out(self) -> bool:
        """Version 4 shares prefixes between names, and a split index keeps names elsewhere."""
        try:
            beside = self._folder.entries("")
        except Unreadable:
            return False
        split = any(name.startswith("sharedindex.") for name in beside)
        return not split and self._data[4:8] != b"\0\0\0\4"

    @cached_property
    def _data(self) -> bytes:
        try:
            return read(self._folder, self._name, LARGE) or b""
        except Unreadable:
            return b""

    @cached_property
    def _index(self) -> SortedIndex:
        try:
            return SortedIndex.parse(self._data, self._folder)
        except Unreadable:
            return SortedIndex()


def is_index_file(name: str) -> bool:
    return name == "index" or name.startswith("sharedindex.")


def item(staged: bytes | None) -> GitEntry | None:
    return GitEntry(int.from_bytes(staged[:4]), staged[4:].hex()) if staged else None


def blob_id(data: bytes, hash_size: int = 20) -> str:
    digest = hashlib.new("sha1" if hash_size == 20 else "sha256", b"blob %d\0" % len(data))
    digest.update(data)
    return digest.hexdigest()


def read_index(folder: Folder, name: str = "index") -> Index:
    """The index in a git folder; an empty one if there is none."""
    return parse_index(read(folder, name, LARGE), folder)


def parse_index(data: bytes | None, folder: Folder) -> Index:
    if data is None:
        return Index([])
    # Only the config says which hash is in use, but only one of them makes the lengths agree.
    for hash_size in (20, 32):
        try:
            rows, link = _parse(data, hash_size)
            return Index(_with_shared(rows, link, hash_size, folder), hash_size)
        except (ValueError, IndexError, struct.error):
            continue
    raise Unreadable("the index is damaged")


def _checksum(pieces: Iterable[bytes | memoryview], hash_size: int) -> bytes:
    digest = hashlib.new("sha1" if hash_size == 20 else "sha256")
    for piece in pieces:
        digest.update(piece)
    return digest.digest()


def _joined(name: bytes, row: bytes, hash_size: int) -> bytes:
    flags = _STAT + hash_size
    bits = (row[flags] & 0xF0) << 8 | min(len(name), _LONGEST)
    padding = bytes(8 - (len(row) + len(name)) % 8)
    return row[:flags] + bits.to_bytes(2) + row[flags + 2 :] + name + padding


def _split(data: bytes) -> tuple[list[bytes], bytes] | None:
    """The entries and git's cache of trees, if this is the usual kind of index and is whole."""
    if not data.startswith((b"DIRC\0\0\0\2", b"DIRC\0\0\0\3")):
        return None
    end, count = len(data) - 20, int.from_bytes(data[8:12])
    if _checksum([memoryview(data)[:end]], 20) != data[end:]:
        return None
    entries = _ENTRY.findall(data, 12, end)[:count]
    if len(entries) != count or (entries and (len(entries[-1]) < 64 or len(entries[-1]) % 8)):
        return None
    at, trees = 12 + sum(map(len, entries)), b""
    while at < end and (data[at : at + 1].isupper() or data.startswith(b"sdir", at)):
        start, at = at, at + 8 + int.from_bytes(data[at + 4 : at + 8])
        trees = data[start + 8 : at] if data.startswith(b"TREE", start) else trees
    return (entries, trees) if at == end else None


def _extra_flags(row: bytes, flags: int) -> int:
    return row[flags + 2] << 8 if len(row) > flags + 2 else 0


def _parse(data: bytes, hash_size: int) -> tuple[list[tuple[bytes, bytes]], bytes]:
    magic, version, count = struct.unpack_from(">4sII", data)
    if magic != b"DIRC" or version not in (2, 3, 4):
        raise ValueError
    rows = []
    at, name, fixed, room = 12, b"", _STAT + hash_size + 2, LARGE
    for _ in range(count):
        start = at + fixed
        bits = data[start - 2] << 8 | data[start - 1]
        if bits & _EXTENDED:
            start += 2
        row = data[at:start]
        if version == 4:
            dropped, start = _varint(data, start)
            end = data.index(0, start)
            name, at = name[: len(name) - dropped] + data[start:end], end + 1
            # With shared prefixes, a small file can hold names that would fill the memory.
            room -= len(name)
            if room < 0:
                raise ValueError
        else:
            end = data.index(0, start)
            name, at = data[start:end], at + ((end - at + 8) & ~7)
        if len(name) != bits & _LONGEST and not _LONGEST <= len(name) <= _LONGEST_PATH:
            raise ValueError
        rows.append((name, row))
    link = b""
    while at < len(data) - hash_size:
        kind, size = struct.unpack_from(">4sI", data, at)
        if kind == b"link":
            link = data[at + 8 : at + 8 + size]
        elif kind != b"sdir" and not kind[:1].isupper():
            raise ValueError
        at += 8 + size
    if at != len(data) - hash_size:
        raise ValueError
    return rows, link


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = data[at] & 0x7F
    while data[at] & 0x80 and value <= _LONGEST_PATH:
        at += 1
        value = (value + 1) << 7 | data[at] & 0x7F
    return value, at + 1


def _with_shared(
    rows: list[tuple[bytes, bytes]], link: bytes, hash_size: int, folder: Folder
) -> list[tuple[bytes, bytes]]:
    """A split index names a shared one, and says which of its entries it drops or replaces."""
    if not any(link[:hash_size]):
        return rows
    data = read(folder, f"sharedindex.{link[:hash_size].hex()}", LARGE)
    shared, _ = _parse(data or b"", hash_size)
    second = hash_size + 12 + 8 * struct.unpack_from(">I", link, hash_size + 4)[0]
    dropped = set(_set_bits(link, hash_size, len(shared)))
    replaced = list(_set_bits(link, second, len(shared)))
    for position, (_, row) in zip(replaced, rows, strict=False):
        shared[position] = (shared[position][0], row)
    kept = [row for position, row in enumerate(shared) if position not in dropped]
    flags = _STAT + hash_size
    return sorted(kept + rows[len(replaced) :], key=lambda row: (row[0], row[1][flags] & 0x30))


def _set_bits(data: bytes, at: int, limit: int) -> Iterator[int]:
    """Decode an EWAH bitmap: each marker word gives a run of like words, then literal ones."""
    (count,) = struct.unpack_from(">I", data, at + 4)
    words = struct.unpack_from(f">{count}Q", data, at + 8)
    position = cursor = 0
    while cursor < count:
        marker = words[cursor]
        run, literals = (marker >> 1 & 0xFFFFFFFF) * 64, marker >> 33
        if marker & 1:
            yield from range(position, min(position + run, limit))
        position += run
        for word in words[cursor + 1 : cursor + 1 + literals]:
            yield from (position + bit for bit in range(64) if word >> bit & 1)
            position += 64
        cursor += 1 + literals
