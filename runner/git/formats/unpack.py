"""Taking objects out of the copy's object folder.

Git libraries open such a folder by path, follow its alternates, map files that a running command
can cut short, and inflate whatever size a header claims. This reads by descriptor, within limits.
"""

import os
import struct
import zlib
from bisect import bisect_left
from contextlib import ExitStack
from functools import cached_property
from typing import BinaryIO

from cowtask.runner.git.formats.folder import Folder, Unreadable

COMMIT, TREE, BLOB, TAG = 1, 2, 3, 4
TYPE_NAMES = {COMMIT: b"commit", TREE: b"tree", BLOB: b"blob", TAG: b"tag"}
NAMED_TYPES = {name: kind for kind, name in TYPE_NAMES.items()}
LARGEST = {COMMIT: 1 << 24, TREE: 1 << 26, BLOB: 1 << 29, TAG: 1 << 24}

_OFFSET_DELTA, _REF_DELTA = 6, 7
_LONGEST_CHAIN = 4096
_MOST_PACKS = 256
_NAMES_AT = 8 + 256 * 4


class CopyObjects:
    """The objects that lie in the copy's own `objects` folder. Nothing returned is verified yet."""

    def __init__(self, git: Folder, closing: ExitStack) -> None:
        self._git = git
        self._closing = closing

    def read(self, oid: str, kind: int | None) -> tuple[int, bytes]:
        limit = LARGEST[kind or COMMIT]
        try:
            if loose := self._git.open(f"objects/{oid[:2]}/{oid[2:]}"):
                with loose:
                    header, _, data = _inflate(loose, 0, limit).partition(b"\0")
                return NAMED_TYPES[header.split()[0]], data
            for index, pack in self._packs:
                if (offset := _find(index, bytes.fromhex(oid))) is not None:
                    return _unpack(index, pack, offset, limit)
        except OverflowError as error:
            raise Unreadable(f"object {oid[:12]} is larger than {limit >> 20} MiB") from error
        except (
            zlib.error,
            struct.error,
            LookupError,
            ValueError,
            OSError,
        ) as error:
            raise Unreadable(f"object {oid[:12]} is damaged") from error
        raise Unreadable(f"object {oid[:12]} is missing")

    @cached_property
    def _packs(self) -> list[tuple[BinaryIO, BinaryIO]]:
        packs = []
        names = [name for name in self._git.entries("objects/pack") if name.endswith(".idx")]
        for name in names[:_MOST_PACKS]:
            index, pack = self._open(name), self._open(name.removesuffix("idx") + "pack")
            if index and pack:
                packs.append((index, pack))
        return packs

    def _open(self, name: str) -> BinaryIO | None:
        file = self._git.open(f"objects/pack/{name}")
        return self._closing.enter_context(file) if file else None


def _at(file: BinaryIO, offset: int, size: int) -> bytes:
    return os.pread(file.fileno(), size, offset)


def _inflate(file: BinaryIO, offset: int, limit: int) -> bytes:
    stream, parts, size, step = zlib.decompressobj(), [], 0, 4096
    while not stream.eof:
        chunk = _at(file, offset, step)
        if not chunk:
            raise ValueError
        parts.append(stream.decompress(chunk, limit - size + 1))
        offset, size, step = offset + len(chunk), size + len(parts[-1]), min(step * 4, 1 << 20)
        if size > limit:
            raise OverflowError
    return b"".join(parts)


def _find(index: BinaryIO, oid: bytes) -> int | None:
    """An object's place in a pack, by the pack's index (version 2)."""
    (count,) = struct.unpack(">I", _at(index, _NAMES_AT - 4, 4))

    def name(position: int) -> bytes:
        return _at(index, _NAMES_AT + 20 * position, 20)

    position = bisect_left(range(count), oid, key=name)
    if position == count or name(position) != oid:
        return None
    offset = int.from_bytes(_at(index, _NAMES_AT + 24 * count + 4 * position, 4))
    if offset >> 31:
        offset = int.from_bytes(_at(index, _NAMES_AT + 28 * count + 8 * (offset & 0x7FFFFFFF), 8))
    return offset


def _unpack(index: BinaryIO, pack: BinaryIO, offset: int, limit: int) -> tuple[int, bytes]:
    deltas: list[int] = []
    while True:
        header = _at(pack, offset, 64)
        kind, (_, at) = header[0] >> 4 & 7, _size(header, 0)
        if kind in TYPE_NAMES:
            break
        if kind == _OFFSET_DELTA:
            distance = header[at] & 0x7F
            while header[at] & 0x80:
                at += 1
                distance = (distance + 1) << 7 | header[at] & 0x7F
            base: int | None = offset - distance
            deltas.append(offset + at + 1)
        else:
            base = _find(index, header[at : at + 20]) if kind == _REF_DELTA else None
            deltas.append(offset + at + 20)
        if base is None or base < 0 or len(deltas) > _LONGEST_CHAIN:
            raise ValueError
        offset = base
    data = _inflate(pack, offset + at, limit)
    for start in reversed(deltas):
        delta = _inflate(pack, start, limit)
        if _size(delta, _size(delta, 0)[1])[0] > limit:
            raise OverflowError
        data = _applied(data, delta)
    return kind, data


def _applied(base: bytes, delta: bytes) -> bytes:
    from dulwich.errors import ApplyDeltaError
    from dulwich.pack import apply_delta

    try:
        return b"".join(apply_delta(base, delta))
    except ApplyDeltaError as error:
        raise ValueError(error) from error


def _size(data: bytes, at: int) -> tuple[int, int]:
    """A number in groups of seven bits, the lowest first, and the place after it."""
    value = 0
    for group in range(9):
        value |= (data[at + group] & 0x7F) << 7 * group
        if not data[at + group] & 0x80:
            return value, at + group + 1
    raise ValueError
