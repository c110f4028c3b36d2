"""Joining a running sandbox, which lasts until its last command ends.

Each joined command shares one lock until its step is recorded. The run that started the sandbox
takes that lock alone before it ends the sandbox. So a command either joins in time, and is waited
for, or finds the sandbox gone and starts its own.
"""

import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress

from cowtask.runner.observer import Observer
from cowtask.runner.state.locks import Lock
from cowtask.runner.tasks.task import OpenTask

_LOCK = "joined.lock"


def join(task: OpenTask, held: ExitStack) -> bool:
    """Whether a sandbox runs. If so, it lasts until `held` is closed. The write lock is held."""
    if not task.running:
        return False
    with ExitStack() as trying:
        trying.enter_context(Lock(task.folder / _LOCK, shared=True).take())
        task.let_run_finish()
        if not task.running:
            return False
        held.enter_context(trying.pop_all())
        return True


class JoinedCommands:
    """Those that have joined a sandbox, as the run that started it sees them."""

    def __init__(self, task: OpenTask, observer: Observer, end_turn: Callable[[], None]) -> None:
        self._lock, self._observer, self.outlast = Lock(task.folder / _LOCK), observer, end_turn
        # The watcher asks from a thread of its own.
        self._asking = threading.Lock()

    def any_running(self) -> bool:
        with self._asking, Lock(self._lock.file) as trial:
            return not self._lock.is_mine and not trial.attempt()

    def shut_out(self) -> bool:
        with self._asking:
            return self._lock.is_mine or self._lock.attempt()

    def announce_wait(self) -> None:
        # The terminal may have been closed, and that must not end the others.
        with suppress(OSError):
            self._observer.notice(
                "the command has ended, and its sandbox stays for the commands that joined it;"
                " Ctrl-C ends them"
            )
        with suppress(OSError):
            self._observer.waiting_for_joined()

    def close(self) -> None:
        self._lock.release()
