"""Which paths an index tracks. A tracked path is never ignored."""

import os
from bisect import bisect_left
from functools import cached_property
from pathlib import Path

from cowtask.runner.git.formats.folder import LARGE, DiskFolder, Unreadable, read
from cowtask.runner.git.formats.index import parse_index

# Parsing costs about as much as this many searches through the raw bytes.
_SEARCHES = 16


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
