"""Worker processes, so that a grammar that crashes or hangs costs one file its outline."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, cast

from . import failures
from .languages import LARGE_FILE, Language

MAX_BYTES = 32 << 20
# Processor time, so that a busy machine gives the same labels as an idle one.
BASE_SECONDS = 5.0
SECONDS_PER_MEGABYTE = 3.0
# The address space of one worker.
MAX_MEMORY = 768 << 20
# An exit code of `worker/main.py`.
_OUT_OF_MEMORY = 3
# The kernel sends SIGKILL where the machine has less memory to give than the limit.
_FAULTS = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGKILL)

Versions = tuple[bytes | None, bytes | None]

_idle: list["Worker"] = []  # `append` and `pop` are atomic, so threads need no lock.


class OutlineError(Exception):
    """The message says why a file has no outline. Unless `settled`, another try might work."""

    def __init__(self, reason: str, *, settled: bool) -> None:
        super().__init__(reason)
        self.settled = settled


def refuse_known_failure(language: Language, *versions: bytes) -> None:
    if max(map(len, versions), default=0) > MAX_BYTES:
        raise OutlineError(f"too large to outline (over {MAX_BYTES >> 20} MB)", settled=True)
    if reason := failures.recall(language.name, versions):
        raise OutlineError(reason, settled=True)


class Worker:
    """One job at a time: `start` it, then `finish` or `stop` it."""

    def __init__(self) -> None:
        # Python puts the current folder, or the script's, first; the user's files are no library.
        folders = [path for path in sys.path[not sys.flags.safe_path :] if os.path.isabs(path)]
        script = os.path.join(os.path.dirname(os.path.abspath(__file__)), "worker", "main.py")
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", script, str(MAX_MEMORY), *folders],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._answers = cast(IO[bytes], self._process.stdout)
        self._language = ""
        self._versions: list[bytes] = []

    @classmethod
    def start(cls, job: str, language: Language, *arguments: bytes | None) -> "Worker":
        """Hands a function of `worker/jobs.py` to an idle worker, or to a new one."""
        versions = [data for data in arguments if data]
        refuse_known_failure(language, *versions)
        return cls._hand_over(job, language, arguments, versions)

    @classmethod
    def start_each(cls, job: str, language: Language, pairs: Sequence[Versions]) -> "Worker":
        """The same for several small files at once. A failure is noted for none of them."""
        return cls._hand_over("each", language, (job, pairs), [])

    @classmethod
    def _hand_over(
        cls, job: str, language: Language, arguments: Sequence[object], versions: list[bytes]
    ) -> "Worker":
        worker = cls._take()
        worker._language, worker._versions = language.name, versions
        seconds = BASE_SECONDS + SECONDS_PER_MEGABYTE * sum(map(len, versions)) / (1 << 20)
        try:
            pickle.dump((seconds, job, (language, *arguments)), worker._requests)
            worker._requests.flush()
        except BrokenPipeError:
            pass  # `finish` reports why it ended.
        except BaseException:
            worker.stop()
            raise
        return worker

    @classmethod
    def _take(cls) -> "Worker":
        with suppress(IndexError):
            while (worker := _idle.pop())._process.poll() is not None:
                worker.stop()
            return worker
        try:
            return cls()
        except OSError as error:
            reason = f"the parser could not start: {error.strerror}"
            raise OutlineError(reason, settled=False) from error

    def fileno(self) -> int:
        """Readable once `finish` would not wait."""
        return self._answers.fileno()

    def finish(self) -> Any:
        try:
            answer = pickle.load(self._answers)
        except (EOFError, pickle.UnpicklingError):
            answer = self._failure()
        except BaseException:
            self.stop()
            raise
        if isinstance(answer, RuntimeError):
            answer = OutlineError(f"the parser failed: {answer.args[0]}", settled=answer.args[1])
        if isinstance(answer, OutlineError):
            self.stop()
            if answer.settled and self._versions:
                failures.note(self._language, self._versions, str(answer))
            raise answer
        size, self._versions = sum(map(len, self._versions)), []
        if size > 2 * LARGE_FILE:
            self.stop()  # It would keep the memory of the large tree.
        else:
            _idle.append(self)
        return answer

    def _failure(self) -> OutlineError:
        """Why the process ended in the middle of a job."""
        try:
            _, status, usage = os.wait4(self._process.pid, 0)
        except ChildProcessError:  # The calling program ignores SIGCHLD.
            return OutlineError("the parser crashed", settled=False)
        code = self._process.returncode = os.waitstatus_to_exitcode(status)
        if code == -signal.SIGPROF:
            return OutlineError("parsing timed out", settled=True)
        # A grammar that is refused memory crashes, so only its size tells the two apart.
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        if code == _OUT_OF_MEMORY or (-code in _FAULTS and peak > MAX_MEMORY // 2):
            reason = f"parsing needs too much memory (over {MAX_MEMORY >> 20} MB)"
            return OutlineError(reason, settled=True)
        return OutlineError("the parser crashed", settled=-code in _FAULTS)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._answers.close()
        with suppress(BrokenPipeError):
            self._requests.close()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _idle.pop().stop()


# Two processes on one pipe would read each other's answers.
os.register_at_fork(after_in_child=_idle.clear)
