"""Giving the user's notes to a command that has no hooks, in a file.

A run of the tests must not use up the notes that were meant for an agent, and an agent must not
get the same note in every run. So the notes that a run began with count as told once it has
succeeded, but only if it opened the file. The kernel says whether it did. Where it cannot, the
notes stay.
"""

from contextlib import suppress

from cowtask.runner.state import notes
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.spec import Command
from cowtask.sandbox.system import file_events

VARIABLE = "COWTASK_NOTES"


class NotesFile:
    """The file of notes, as one run sees it."""

    def __init__(self) -> None:
        self._newest = 0
        self._events: file_events.FileEvents | None = None

    def offer(self, task: OpenTask, command: Command) -> Command:
        """The command, with the variable that names the file."""
        self.close()
        file = notes.file_of(task.state.ledger, task.id)
        # On a full disk the run must still start, since it may be the one that makes room.
        with suppress(OSError):
            self._newest = notes.write_file(task.state.ledger, task.id)
            if self._newest:
                self._events = file_events.watch_opens(str(file.parent))
        return command._replace(env={**command.env, VARIABLE: str(file)})

    def settle(self, task: OpenTask) -> None:
        """The command has succeeded. One that fails may have read the notes and done nothing."""
        with suppress(file_events.Overflow):
            if self._events and notes.FILE_NAME in self._events.wait(0):
                notes.drop_users_words(task.state.ledger, task.id, self._newest)
        self.close()

    def close(self) -> None:
        if self._events:
            self._events.close()
            self._events = None
