"""The stats of many names at once, with no Python object made for any of them.

Making those objects takes as long as the system calls do, and a walk has tens of thousands.
"""

import ctypes
import struct
from array import array
from itertools import repeat
from typing import Any

PACKED = struct.Struct("<QQqqI")
"""The fields of a `Stat`."""

# From statx(2), whose structure is the same on every processor. These count 64-bit words.
_WIDTH, _MODE, _INODE, _SIZE, _CTIME, _MTIME = 32, 3, 4, 5, 12, 14
_WANTED = 0x1 | 0x2 | 0x40 | 0x80 | 0x100 | 0x200  # type, mode, mtime, ctime, inode, size
_AS_LSTAT = 0x100 | 0x800  # AT_SYMLINK_NOFOLLOW, AT_NO_AUTOMOUNT
_ROOM = 1024

# Unlike `CDLL`, this does not hand the interpreter over at each call.
_statx = getattr(ctypes.PyDLL(None), "statx", lambda *_: -1)


class Stats:
    """Collects packed stats. One that could not be had is all zeros, as all are without statx."""

    def __init__(self) -> None:
        self._words = array("Q", bytes(_ROOM * _WIDTH * 8))
        self._start = ctypes.c_char.from_buffer(self._words)
        self._slots: list[Any] = []
        self._used = 0
        self._packed = bytearray()

    def add(self, folder: int, names: list[bytes]) -> None:
        while len(names) > (room := _ROOM - self._used):
            self.add(folder, names[:room])
            self._pack()
            names = names[room:]
        first, slots = self._used, self._slots
        self._used += len(names)
        while len(slots) < self._used:
            slots.append(ctypes.byref(self._start, len(slots) * _WIDTH * 8))
        free = slots[first : self._used]
        # The sum only drives the calls, with no loop in Python.
        sum(map(_statx, repeat(folder), names, repeat(_AS_LSTAT), repeat(_WANTED), free))

    def take(self) -> bytearray:
        """All that were added since the last time, in their order."""
        self._pack()
        packed, self._packed = self._packed, bytearray()
        return packed

    def _pack(self) -> None:
        """Each field is moved for all the stats at once, in halves of 32 bits."""
        fields = [self._column(_INODE), self._column(_SIZE), *map(self._times, (_MTIME, _CTIME))]
        halves = [array("I", field)[half::2] for field in fields for half in (0, 1)]
        halves.append(array("I", self._column(_MODE))[1::2])
        packed = array("I", bytes(self._used * PACKED.size))
        for number, half in enumerate(halves):
            packed[number :: len(halves)] = half
        self._packed += packed
        ctypes.memset(ctypes.byref(self._start), 0, self._used * _WIDTH * 8)
        self._used = 0

    def _column(self, word: int) -> bytes:
        return self._words[word : self._used * _WIDTH : _WIDTH].tobytes()

    def _times(self, word: int) -> bytes:
        """A column is read as one long number, so that one multiplication does for all its times.

        A time before 1970 or after 2262 comes out wrong, and may spoil the next one too. Such a
        stat matches no row, so its folder is read in full.
        """
        seconds, rest = (int.from_bytes(self._column(at), "little") for at in (word, word + 1))
        size = self._used * 8
        return (seconds * 10**9 + rest).to_bytes(size + 8, "little")[:size]
