"""Worker processes, so that a grammar that crashes or hangs costs one file its outline."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from typing import IO, Any, cast

from .languages import LARGE_FILE

MAX_BYTES = 32 << 20
# Processor time, so that a busy machine gives the same labels as an idle one.
BASE_SECONDS = 5.0
SECONDS_PER_MEGABYTE = 3.0

_idle: list["Worker"] = []  # `append` and `pop` are atomic, so threads need no lock.


class OutlineError(Exception):
    """The message says why a file has no outline. Unless `settled`, another try might work."""

    def __init__(self, reason: str, *, settled: bool) -> None:
        super().__init__(reason)
        self.settled = settled


class Worker:
    """One job at a time: `start` it, then `finish` or `stop` it."""

    def __init__(self) -> None:
        # Python puts the current folder, or the script's, first; the user's files are no library.
        folders = [path for path in sys.path[not sys.flags.safe_path :] if os.path.isabs(path)]
        script = os.path.join(os.path.dirname(os.path.abspath(__file__)), "worker", "main.py")
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", script, *folders],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._answers = cast(IO[bytes], self._process.stdout)
        self._size = 0

    @classmethod
    def start(cls, job: str, *arguments: object) -> "Worker":
        """Hands a function of `worker/jobs.py` to an idle worker, or to a new one."""
        sizes = [len(argument) for argument in arguments if isinstance(argument, bytes)]
        if max(sizes, default=0) > MAX_BYTES:
            raise OutlineError(f"too large to outline (over {MAX_BYTES >> 20} MB)", settled=True)
        worker = cls._take()
        worker._size = sum(sizes)
        seconds = BASE_SECONDS + SECONDS_PER_MEGABYTE * worker._size / (1 << 20)
        try:
            pickle.dump((seconds, job, arguments), worker._requests)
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
            code = self._process.wait()
            self.stop()
            if code == -signal.SIGPROF:
                raise OutlineError("parsing timed out", settled=False) from None
            is_fault = -code in (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS)
            raise OutlineError("the parser crashed", settled=is_fault) from None
        except BaseException:
            self.stop()
            raise
        if self._size > 2 * LARGE_FILE:
            self.stop()  # It would keep the memory of the large tree.
        else:
            _idle.append(self)
        return answer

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
