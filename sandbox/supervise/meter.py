"""Measuring what a command uses, and ending it when it passes a limit.

A thread looks at the command's processes. How long it sleeps between looks follows from how soon a
limit could be reached, and grows while the command does nothing. What a cgroup holds needs no
looks, since the kernel wakes the thread.
"""

import math
import os
import select
import signal
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.lazy import NamedTuple
from cowtask.sandbox.limits import Limits, Passed
from cowtask.sandbox.supervise import room
from cowtask.sandbox.system import usage
from cowtask.sandbox.system.usage import Usage

if TYPE_CHECKING:
    from cowtask.sandbox.supervise.cgroups import Cgroup
    from cowtask.sandbox.supervise.idleness import Idleness

# The sum of what bubblewrap gives /dev/shm and /run is less, so there a write fails first.
_MOST_IN_MEMORY = usage.MEMORY // 3
# About as fast as a command can take memory or disk, in bytes a second.
_FASTEST = 2 << 30
_SHORTEST, _USUAL, _LONGEST_NEAR_LIMIT, _LONGEST = 0.01, 0.5, 2.0, 60.0
_FIRST_SAMPLE = 0.06
_BUSY_SHARE = 0.05
_SUSPECT_SECONDS = 5.0
_CPU_SECONDS, _CPU_SLACK = 3.0, 1.2
_GRACE, _BRIEF_GRACE = 2.0, 0.1


class Spent(NamedTuple):
    cpu_seconds: float
    peak_memory: int


class Meter:
    """For one command. Call `prepare`, `hold` if it `holds`, `start`, `finish` and `close`."""

    def __init__(self, limits: Limits, folders: Sequence[Path]) -> None:
        """`folders` are those that the command writes to. The first is on the state's disk."""
        self.limits, self._folders = limits, folders
        self.passed: Passed | None = None
        self.largest = 0
        """Once it has finished: the most memory that one process had, however briefly."""
        self.when_busy: Callable[[], None] | None = None
        """Called on the meter's thread, at each look that finds that the command has worked."""
        self.holds = any(limits)
        """Whether the command must wait for `hold`, and takes all that it started with it."""
        self._held = ExitStack()
        self._cgroup: Cgroup | None = None
        self._watched = limits
        self._idleness: Idleness | None = None
        self._growth: room.Growth | None = None
        self._thread: threading.Thread | None = None
        self._keeper: int | None = None
        self._finished, self._looking = threading.Event(), threading.RLock()
        self._now = self._seen = Usage()
        """At the last sample, and at the last look."""
        self._shares = deque[tuple[float, float]]()
        self._cpu = self._cpu_taken = 0.0
        self._memory = self._peak = self._in_memory = 0

    def prepare(self, stdio: tuple[int, int, int] | None) -> Sequence[int]:
        """Gives the streams that the command is to get in place of these."""
        self._since = time.time()
        self._reserve = self._held.enter_context(closing(room.Reserve(self._folders[0])))
        self._spare = self._reserve.spare()
        if self.limits.disk:
            self._growth = room.Growth(self._folders, self._spare)
        if self.limits.idle:
            from cowtask.sandbox.supervise.idleness import Idleness

            self._idleness = self._held.enter_context(Idleness(self.limits.idle, self._folders))
        return self._idleness.listen_to(stdio) if stdio and self._idleness else stdio or ()

    def hold(self, pid: int | None, keeper: int | None) -> None:
        """The process that is about to become the command waits for this."""
        limits = self.limits
        if not (pid and keeper and (limits.memory or limits.cpus or limits.processes)):
            return
        from cowtask.sandbox.supervise import cgroups

        with suppress(cgroups.Unavailable):
            self._cgroup = self._held.enter_context(closing(cgroups.Cgroup(limits, pid, keeper)))
            self._watched = limits._replace(**dict.fromkeys(self._cgroup.holds))
        if self._watched.cpus:
            with suppress(OSError):
                usage.pin(pid, math.ceil(self._watched.cpus))

    def start(self, keeper: int | None, ask_to_end: Callable[[], None]) -> None:
        self._keeper, self._ask_to_end = keeper, ask_to_end
        self._began = self._looked = self._worked = self._stirred = time.monotonic()
        self._woken, self._waker = map(self._held.enter_context, socket.socketpair())
        self._waker.setblocking(False)
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def heard(self) -> None:
        """The command has printed something, or used the proxy."""
        if self._idleness:
            self._idleness.stir()

    def expect_work(self) -> None:
        """An agent's hook was heard, so the looks quicken."""
        self.heard()
        with self._looking:
            self._worked = time.monotonic()
            if self._thread and not self._finished.is_set():
                self._wake()

    def take(self) -> Spent:
        """What was used since this was last asked."""
        with self._looking:
            if self._thread and not self._finished.is_set():
                self._sample()
            spent = Spent(self._cpu - self._cpu_taken, self._peak)
            self._cpu_taken, self._peak = self._cpu, 0
        return spent

    def end(self, passed: Passed) -> None:
        """End the command, from any thread."""
        self.passed = self.passed or passed
        with self._looking:
            if self._thread and not self._finished.is_set():
                self._ask_to_end()
                self._wake()

    def finish(self, total: Spent | None, *, failed: bool) -> None:
        """The command has ended. `total` has its time, and the memory of its largest process."""
        if self._thread is None or self._finished.is_set():
            return
        self._stop()
        if total:
            self._cpu = max(self._cpu, total.cpu_seconds)
            self.largest = total.peak_memory
        with suppress(OSError):
            # A command can pass a limit and end between two looks.
            self.passed = self.passed or self._by_cgroup() or self._over_disk(last=True)
            if not self.passed and failed and self._reserve.spare() < 0:
                self.passed = Passed("disk", by_default=True)

    def close(self) -> None:
        self._stop()
        self._held.close()

    def _stop(self) -> None:
        with self._looking:
            was_running = self._thread and not self._finished.is_set()
            self._finished.set()
        if self._thread and was_running:
            self._wake()
            self._thread.join()

    def _wake(self) -> None:
        with suppress(OSError):
            self._waker.send(b".")

    def _watch(self) -> None:
        poll = select.poll()
        poll.register(self._woken, select.POLLIN)
        for alarm in self._cgroup.alarms if self._cgroup else ():
            poll.register(alarm, select.POLLPRI)
        cost = 0.0
        while not self.passed:
            if (self._woken.fileno(), select.POLLIN) in poll.poll(max(self._pause(), cost) * 1000):
                self._woken.recv(4096)
            if self._finished.is_set():
                return
            began = time.thread_time()
            with suppress(OSError):
                if passed := self._look():
                    self.end(passed)
            cost = min(10 * (time.thread_time() - began), _LONGEST_NEAR_LIMIT)
        self._kill(_GRACE if self.passed.limit in ("cpus", "idle", "budget") else _BRIEF_GRACE)

    def _kill(self, grace: float) -> None:
        while not self._finished.wait(grace) and self._keeper:
            grace = _BRIEF_GRACE
            if self._cgroup:
                self._cgroup.kill()
            for pid in usage.beneath(self._keeper).pids:
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)

    def _pause(self) -> float:
        now, limits = time.monotonic(), self._watched
        quiet = now - self._worked
        pause = min(max(_FIRST_SAMPLE, min((now - self._began) / 4, _USUAL), 2 * quiet), _LONGEST)
        needed = [self._spare / _FASTEST]
        if limits.memory:
            needed.append((limits.memory - self._memory) / _FASTEST)
        if limits.disk and self._growth:
            needed.append((limits.disk - self._growth.estimate(self._spare)) / _FASTEST)
        if limits.processes:
            needed.append(5 * _SHORTEST)
        if limits.cpus or self.when_busy:
            needed.append(_USUAL)
        pause = min(pause, max(min(needed), _SHORTEST, min(quiet / 8, _LONGEST_NEAR_LIMIT)))
        return min(pause, self._idleness.pause()) if self._idleness else pause

    def _sample(self) -> None:
        self._now = now = usage.beneath(self._keeper) if self._keeper else Usage()
        self._cpu = max(self._cpu, now.cpu_seconds)
        self._in_memory = room.in_memory(now.pids, self._since) if now.pids else 0
        self._memory = now.resident + self._in_memory
        # Each measure costs more than the one before, and is never higher.
        notable = min(self._peak * 1.05, self._watched.memory or math.inf)
        for exact in (False, True) if len(now.pids) > 1 else (False,):
            if self._memory <= notable:
                return
            private, shared = usage.memory(now.pids, exact=exact)
            self._memory = private + max(shared, self._in_memory)
        self._peak = max(self._peak, self._memory)

    def _look(self) -> Passed | None:
        limits, now, spare_before = self._watched, time.monotonic(), self._spare
        with self._looking:
            self._sample()
            before, self._seen = self._seen, self._now
        if stirred := self._seen != before or self._seen.blocked:
            self._stirred = now
        busy = self._seen.cpu_seconds - before.cpu_seconds > max(
            _BUSY_SHARE * (now - self._looked), 0.015
        )
        self._spare, self._looked = self._reserve.spare(), now
        if busy or self._now.threads > before.threads or (stirred and self._spare < spare_before):
            self._worked = now
        # A server that only waits is not what fills the disk.
        if self._spare < 0 and (now - self._stirred < _SUSPECT_SECONDS or not self._keeper):
            return Passed("disk", by_default=True)
        if self._spare < 0:
            self._reserve.lower()
        if limits.memory and self._memory > limits.memory:
            return Passed("memory")
        if stirred and self._in_memory > _MOST_IN_MEMORY:
            return Passed("memory", by_default=True)
        if limits.processes and self._now.threads > limits.processes:
            return Passed("processes")
        if limits.cpus and self._recent_cpus(now) > limits.cpus * _CPU_SLACK:
            return Passed("cpus")
        if self._idleness and self._idleness.is_over(self._now.pids, self._cpu):
            return Passed("idle")
        if stirred and self.when_busy:
            self.when_busy()
        return self._by_cgroup() or self._over_disk(last=False)

    def _recent_cpus(self, now: float) -> float:
        self._shares.append((now, self._cpu))
        while len(self._shares) > 1 and now - self._shares[1][0] >= _CPU_SECONDS:
            self._shares.popleft()
        then, cpu = self._shares[0]
        return (self._cpu - cpu) / max(now - then, _CPU_SECONDS)

    def _by_cgroup(self) -> Passed | None:
        limit = self._cgroup.passed() if self._cgroup else None
        return Passed(limit) if limit else None

    def _over_disk(self, *, last: bool) -> Passed | None:
        if not (self._growth and (most := self.limits.disk)):
            return None
        spare = self._reserve.spare()
        is_due = self._growth.is_stale and time.monotonic() - self._worked < 2 * _LONGEST_NEAR_LIMIT
        if not (last or is_due or self._growth.estimate(spare) > most):
            return None
        unlisted = 0 if last else usage.deleted_files(self._now.pids)
        return Passed("disk") if self._growth.measure(spare, unlisted) > most else None
