"""Git's index file, and which paths it tracks.

pygit2 and dulwich are not used, because both refuse a split or a sparse index that git wrote.
"""

import hashlib
import os
import struct
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from cowtask.runner.git.formats.folder import LARGE, DiskFolder, Folder, Unreadable, read

GITLINK = 0o160000

_STAT = 40
_EXTENDED = 0x4000
_LONGEST = 0xFFF
_INTENT_TO_ADD = 0x2000
_SKIP_WORKTREE = 0x4000
_LONGEST_PATH = 4096
# Parsing an index costs about as much as this many searches through its raw bytes.
_SEARCHES = 16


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


class Tracked:
    """The paths in one index file, read when first asked for. An unreadable index has none."""

    def __init__(self, index: Path) -> None:
        self._folder = DiskFolder(index.parent)
        self._name = index.name
        self._searches = 0

    def holds(self, path: str) -> bool:
        """Whether `path`, or anything under it, is in the index."""
        name = os.fsencode(path).rstrip(b"/")
        if not name:
            return bool(self._names)
        if self._surely_lacks(name):
            return False
        return self._next(name) == name or self._next(name + b"/").startswith(name + b"/")

    def _next(self, name: bytes) -> bytes:
        position = bisect_left(self._names, name)
        return self._names[position] if position < len(self._names) else b""

    def _surely_lacks(self, name: bytes) -> bool:
        self._searches += 1
        return self._searches <= _SEARCHES and self._spells_names_out and name not in self._data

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
    def _names(self) -> list[bytes]:
        try:
            return sorted(name for name, _ in parse_index(self._data, self._folder).rows)
        except Unreadable:
            return []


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


def updated(index: Index, updates: Mapping[str, GitEntry | None], written: int) -> bytes:
    """The file for `index` with these paths set or removed. Git rebuilds the caches left out.

    Git distrusts entries as young as the second in which the index was `written`. A newer file
    would make it trust them, so they lose their size, which has the same effect.
    """
    named = {os.fsencode(path): new for path, new in updates.items()}
    skipped = index.skipped()
    young = min(written, 0xFFFFFFFF).to_bytes(4)
    rows = [
        (name, row if row[8:12] < young else row[:36] + bytes(4) + row[_STAT:])
        for name, row in index.rows
        if name not in named
    ]
    for name, new in named.items():
        if new is not None:
            # With no stat data, git compares the content the next time it looks.
            row = struct.pack(">24xI12x", new.mode) + bytes.fromhex(new.oid)
            sparse = struct.pack(">HH", _EXTENDED, _SKIP_WORKTREE)
            rows.append((name, row + (sparse if name in skipped else b"\0\0")))
    rows.sort(key=lambda row: row[0])
    flags = _STAT + index.hash_size
    version = 3 if any(len(row) > flags + 2 for _, row in rows) else 2
    parts = [struct.pack(">4sII", b"DIRC", version, len(rows))]
    for name, row in rows:
        bits = (row[flags] & 0xF0) << 8 | min(len(name), _LONGEST)
        padding = bytes(8 - (len(row) + len(name)) % 8)
        parts.append(row[:flags] + bits.to_bytes(2) + row[flags + 2 :] + name + padding)
    if any(name.endswith(b"/") for name, _ in rows):
        parts.append(b"sdir\0\0\0\0")
    body = b"".join(parts)
    return body + hashlib.new("sha1" if index.hash_size == 20 else "sha256", body).digest()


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
