"""File locks. The kernel frees one when its holder dies.

They are taken in this order: the workspace's `write`, a task's `steps`, the workspace's `read`.
"""

import fcntl
import os
import time
from collections.abc import Callable
from pathlib import Path

from cowtask.runner.errors import BusyError
from cowtask.sandbox import disk

PATIENCE_SECONDS = 300.0
WAITING = "waiting for another `task` command to finish"
_QUIET_SECONDS = 2.0


class Lock:
    def __init__(self, file: Path, *, shared: bool = False) -> None:
        self.file = file
        self._operation = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB
        self._fd: int | None = None

    def __enter__(self) -> "Lock":
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    @property
    def is_mine(self) -> bool:
        return self._fd is not None

    def attempt(self) -> bool:
        fd = disk.open_lock(self.file)
        try:
            fcntl.flock(fd, self._operation)
        except BlockingIOError:
            os.close(fd)
            return False
        self._fd = fd
        return True

    def take(self, notify: Callable[[str], None] | None = None) -> "Lock":
        started = time.monotonic()
        while not self.attempt():
            waited = time.monotonic() - started
            if waited > PATIENCE_SECONDS:
                raise BusyError(
                    "another `task` command still holds this workspace",
                    hint="try again when it has ended",
                )
            if notify and waited > _QUIET_SECONDS:
                notify(WAITING)
                notify = None
            time.sleep(min(0.002 + waited / 10, 0.05))
        return self

    def release(self) -> None:
        if self._fd is not None:
            # A forked child may still have the descriptor.
            fcntl.flock(self._fd, fcntl.LOCK_UN)
            os.close(self._fd)
            self._fd = None


def is_held(file: Path) -> bool:
    with Lock(file, shared=True) as probe:
        return file.exists() and not probe.attempt()
