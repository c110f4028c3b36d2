"""Keeping real secrets out of a bundle: out of its titles, and out of its files."""

import os
import re
from collections.abc import Iterable
from functools import cache

from cowtask.runner.patch import UNKNOWN, Entry, is_file
from cowtask.runner.secrets import masks
from cowtask.runner.secrets.redactor import Redactor
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.tasks import secrets
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox import disk

_MARKER_LINE = re.compile(rb"(?m)^(?:(?:<{7}|>{7}|\|{7})(?: [^\r\n]*)?|={7})(?=\r?$)")


class Secrecy:
    """Knows the values of the workspace's `.env` files, and of the variables that runs withhold."""

    def __init__(self, task: OpenTask) -> None:
        self._state, self._store = task.state, task.state.store
        known = secrets.of(task)
        self._in_files = known.anywhere
        self._held = cache(self._values_in)
        self.text = Redactor(wary=True)
        """Gives a title or a reply without what is known to be a secret or looks like one."""
        self.text.learn(map(os.fsdecode, known.anywhere | known.whole))

    def is_unmasked(self, path: str, entries: Iterable[object]) -> bool:
        """Whether a `.env` file has real values: git tracks it, or the task set them."""
        if not holds_secrets(self._state, path):
            return False
        files = [entry for entry in entries if isinstance(entry, Entry) and is_file(entry)]
        if not all(map(self._store.fits, files)):
            return True
        # A conflict's markers do not parse, so they would count as secrets. As comments they
        # count only if their labels look like one.
        texts = (_MARKER_LINE.sub(rb"# \g<0>", self._store.read(file, path)) for file in files)
        return any(masks.mask(path, text) != text for text in texts)

    def is_held(self, path: str, entries: Iterable[object]) -> bool:
        """Whether any of these versions of a file holds a known value."""
        return any(self._held(path, entry) for entry in entries if isinstance(entry, Entry))

    def _values_in(self, path: str, entry: Entry) -> bool:
        if entry.digest in ("", UNKNOWN) or not self._in_files:
            return False
        overlap, data = max(map(len, self._in_files)), b""
        with open(self._store.open(entry, path), "rb") as file:
            while chunk := file.read(disk.CHUNK):
                data = data[-overlap:] + chunk
                if any(value in data for value in self._in_files):
                    return True
        return False
