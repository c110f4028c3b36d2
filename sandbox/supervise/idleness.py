"""Telling that a command has done nothing for some time.

It does something when it prints, changes a file, uses the network or computes. A program that only
waits still runs its timers, so a little processor time does not count.
"""

import os
import select
import stat
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from cowtask.sandbox.supervise import room
from cowtask.sandbox.system import usage

_WORKING_SHARE = 0.05
_TICKS = 0.025
_CHUNK = 1 << 16
# More than a pipe holds, so a process that keeps writing cannot hold the run's end up.
_LAST_CHUNKS = 64
_LATE = 5.0


class Idleness(ExitStack):
    def __init__(self, seconds: float, folders: Sequence[Path]) -> None:
        super().__init__()
        self._seconds, self._folders = seconds, folders
        self._files: list[int] = []
        self._relays: list[_Relay] = []
        self._signs: object = None
        self._cpu = 0.0
        self._active = self._looked = self._due = time.monotonic()

    def listen_to(self, stdio: tuple[int, int, int]) -> list[int]:
        """Nothing shows that a pipe was written to, so such output passes through this process."""
        streams = list(stdio)
        for number in (1, 2):
            found = os.fstat(stdio[number])
            if number == 2 and self._relays and os.path.samestat(found, os.fstat(stdio[1])):
                streams[2] = streams[1]
            elif stat.S_ISREG(found.st_mode):
                self._files.append(stdio[number])
            elif not os.isatty(stdio[number]):
                self._relays.append(relay := _Relay(stdio[number], self))
                self.callback(relay.close)
                streams[number] = relay.inlet
        return streams

    def stir(self) -> None:
        self._active = time.monotonic()

    def pause(self) -> float:
        """How long the next look can wait."""
        now = time.monotonic()
        pause = max(0.01, min(self._active + self._seconds - now, self._seconds / 4, 3600))
        self._due = now + pause
        return pause

    def is_over(self, pids: Sequence[int], cpu_seconds: float) -> bool:
        now = time.monotonic()
        # Ctrl-Z has stopped us too, or a slow reader holds the command up.
        if now > self._due + _LATE or any(relay.is_writing for relay in self._relays):
            self.stir()
        if now - self._looked >= self._seconds / 4 or now - self._active >= self._seconds:
            if cpu_seconds - self._cpu > max(_WORKING_SHARE * (now - self._looked), _TICKS):
                self.stir()
            self._cpu, self._looked = cpu_seconds, now
        signs = usage.own_loopback_bytes(pids), [os.fstat(fd).st_mtime_ns for fd in self._files]
        if signs != self._signs:
            self._signs = signs
            self.stir()
        if now - self._active >= self._seconds:
            self._active = max(self._active, now - self._newest_change())
        return now - self._active >= self._seconds

    def _newest_change(self) -> float:
        """How many seconds ago a file last changed."""
        times = [each.st_ctime for each in room.all_in(self._folders)]
        now = time.time()
        return min((now - each for each in times if each <= now), default=2 * self._seconds)


class _Relay:
    """A pipe whose contents go on to a stream."""

    def __init__(self, target: int, idleness: Idleness) -> None:
        self._outlet, self.inlet = os.pipe()
        self._closing, self._closer = os.pipe()
        self.is_writing = False
        self._thread = threading.Thread(target=self._carry, args=(target, idleness), daemon=True)
        self._thread.start()

    def _carry(self, target: int, idleness: Idleness) -> None:
        readable, writable, left = select.poll(), select.poll(), _LAST_CHUNKS
        for fd in (self._outlet, self._closing):
            readable.register(fd, select.POLLIN)
        writable.register(target, select.POLLOUT)
        # If the reader has gone, closing the pipe tells the command so.
        with suppress(OSError), open(self._outlet, "rb", buffering=0) as outlet:
            while left and self._outlet in (ready := dict(readable.poll())):
                left -= self._closing in ready
                data, self.is_writing = outlet.read(_CHUNK), True
                while data:
                    writable.poll()
                    with suppress(BlockingIOError):
                        data = data[os.write(target, data) :]
                idleness.stir()
                self.is_writing = False
        self.is_writing = False

    def close(self) -> None:
        os.close(self._closer)
        self._thread.join()
        os.close(self._closing)
        os.close(self.inlet)
