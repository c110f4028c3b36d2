"""Giving the user's notes to a command that has no hooks, in a file.

A run of the tests must not use up the notes that were meant for an agent, and an agent must not
get the same note in every run. So the notes that a run began with count as told once it has ended,
but only if it opened the file. The kernel says whether it did. Where it cannot, the notes stay.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from cowtask.runner.state import notes
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.spec import Command

VARIABLE = "COWTASK_NOTES"
_IN_OPEN = 0x20


class NotesFile:
    """The file of notes, as one run sees it."""

    def __init__(self) -> None:
        self._newest = 0
        self._events: BinaryIO | None = None

    def offer(self, task: OpenTask, command: Command) -> Command:
        """The command, with the variable that names the file."""
        self.close()
        file = notes.file_of(task.state.ledger, task.id)
        # On a full disk the run must still start, since it may be the one that makes room.
        with suppress(OSError):
            self._newest = notes.write_file(task.state.ledger, task.id)
            if self._newest:
                self._events = _watch_opens(file.parent)
        return command._replace(env={**command.env, VARIABLE: str(file)})

    def settle(self, task: OpenTask) -> None:
        """The command has ended."""
        name, opened = os.fsencode(notes.FILE_NAME) + b"\0", False
        while self._events and not opened and (events := self._events.read(1 << 16)):
            opened = name in events
        self.close()
        if opened:
            notes.drop_users_words(task.state.ledger, task.id, self._newest)

    def close(self) -> None:
        if self._events:
            self._events.close()
            self._events = None


def _watch_opens(folder: Path) -> BinaryIO | None:
    """A stream of events, each of which ends in the name of a file that was opened."""
    if sys.platform != "linux":
        return None
    import ctypes

    libc = ctypes.CDLL(None)
    if (fd := libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)) < 0:
        return None
    libc.inotify_add_watch(fd, os.fsencode(folder), _IN_OPEN)
    return open(fd, "rb", buffering=0)
