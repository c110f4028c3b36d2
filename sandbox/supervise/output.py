"""The kept output of a detached command: its last few megabytes.

It lies in files that are named for the offset at which they begin. So a reader needs no lock, never
holds the command up, and can tell how much it has missed.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cowtask.sandbox import disk

PART_BYTES = 1 << 20
KEPT_PARTS = 4
"""Beside the one that is being written."""
USUAL_SIZE = (24, 80)

_PREFIX = "output-"


class Writer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._start = self._end = 0

    def note_size(self, size: tuple[int, int]) -> None:
        with suppress(OSError):
            disk.save(self._folder / "size", b"%d %d" % size)

    def add(self, data: bytes) -> None:
        """On a full disk the output is lost, and the command goes on."""
        try:
            if self._end - self._start >= PART_BYTES:
                self._start = self._end
                for start in _starts(self._folder)[:-KEPT_PARTS]:
                    disk.discard(_part(self._folder, start))
            disk.write_file(_part(self._folder, self._start), data, 0o600, os.O_APPEND)
        except OSError:
            self._start = self._end + len(data)
        self._end += len(data)


class Reader:
    def __init__(self, folder: Path) -> None:
        self._folder, self._offset = folder, 0

    def news(self) -> Iterator[tuple[int, bytes]]:
        """What is new since the last call, each piece with the count of bytes lost before it."""
        for start in _starts(self._folder):
            data = b""
            with suppress(FileNotFoundError), open(_part(self._folder, start), "rb") as file:
                file.seek(max(0, self._offset - start))
                data = file.read()
            if data:
                lost = max(0, start - self._offset)
                self._offset += lost + len(data)
                yield lost, data


def size(folder: Path) -> tuple[int, int]:
    """The rows and columns of the terminal for which the last output was written."""
    with suppress(FileNotFoundError, ValueError):
        rows, columns = map(int, (folder / "size").read_bytes().split())
        return rows, columns
    return USUAL_SIZE


def _part(folder: Path, start: int) -> Path:
    return folder / f"{_PREFIX}{start}"


def _starts(folder: Path) -> list[int]:
    return sorted(int(file.name.removeprefix(_PREFIX)) for file in folder.glob(f"{_PREFIX}*"))
