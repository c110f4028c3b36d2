"""The function that Dask runs on a worker for each attempt, and its line to the user's machine.

Dask cannot end a function that has begun. So a second thread listens for the request to stop,
notices when Dask has cancelled the task, and ends the sandbox.
"""

import os
import shutil
import threading
import time
from contextlib import suppress
from typing import Any, Self

from distributed import Reschedule, get_client, get_worker

from cowtask.runner.attempts.attempt import Watch
from cowtask.runner.cluster import bases, messages, work
from cowtask.runner.cluster.mailbox import Mailbox
from cowtask.runner.cluster.messages import VERSION, Job, Report, Started, Status, Wanted
from cowtask.runner.errors import TaskError
from cowtask.runner.observer import Observer
from cowtask.runner.state import locks
from cowtask.runner.tasks.workspace import clear_errors
from cowtask.sandbox.errors import SandboxError

_TICK, _LONGEST_PAUSE = 0.5, 0.1
_TAIL_BYTES, _MOST_NOTICES = 400, 20
# Threads that ask at the same moment would each make the worker a client.
_one_client = threading.Lock()


def attempt(version: int) -> bytes:
    """Returns a line with the report, and then the bundle. Every release has this function."""
    worker = get_worker()
    report, bundle = Report(worker=worker.address), b""
    if version != VERSION:
        report.error, report.unfit = "it has another release of cowtask", True
        report.hint = "install the same release on every machine"
        return messages.encode(report) + b"\n"
    with _Line(worker) as line:
        try:
            with clear_errors():
                bundle = _carry_out(line, report)
        except work.Stopped:
            pass
        except TaskError as error:
            report.error, report.hint = error.message, error.hint
    if line.is_cut:
        # What was cut short is no result. If the task is still wanted, Dask starts it again.
        raise Reschedule
    report.started, report.notices = line.started(), line.status.notices
    return messages.encode(report) + b"\n" + bundle


def _carry_out(line: "_Line", report: Report) -> bytes:
    job = messages.decode(line.ask(None), Job)
    try:
        level = work.level_for(job)
    except SandboxError as error:
        report.error, report.unfit = error.message, True
        report.hint = "`task doctor` on the worker says what it needs"
        return b""
    if job.base.git and job.base.git.lfs and not shutil.which("git-lfs"):
        # A commit would put the large files themselves into the user's history.
        report.error, report.unfit = "the base uses Git LFS, and it has no git-lfs", True
        report.hint = "install git-lfs on the worker"
        return b""
    line.say("getting the base")
    with bases.using(job.base, line.ask, line.pause) as workspace:
        workspace = workspace._replace(subfolder=job.subfolder, observer=line)
        line.say("waiting for the setup" if job.setup else "freezing the base")
        source = work.prepared(workspace, job, level, line.watch, line.pause)
        line.begin_attempt()
        report.result, report.costs, bundle = work.carry_out(
            workspace, job, level, source, line.watch
        )
    return bundle


class _Line(Observer):
    """One start of an attempt, as the user's machine hears of it."""

    def __init__(self, worker: Any) -> None:
        self._worker, self._start = worker, os.urandom(6).hex()
        with _one_client:
            self._mailbox = Mailbox(get_client(), worker.get_current_task())
        self.status = Status(worker.address, worker.scheduler.address)
        self.watch = Watch(lambda _: setattr(self.status, "checking", True))
        self.is_cut = False
        """Whether it had to stop for another reason than the user's wish."""
        self._is_attempt, self._questions, self._posted = False, 0, b""
        self._posting, self._ended = threading.Lock(), threading.Event()
        self._listener = threading.Thread(target=self._listen, daemon=True)

    def __enter__(self) -> Self:
        self._listener.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._listener.join()

    def notice(self, message: str) -> None:
        if message != locks.WAITING and len(self.status.notices) < _MOST_NOTICES:
            self.status.notices.append(message)

    def say(self, activity: str) -> None:
        self.watch.tail = activity.encode()

    def begin_attempt(self) -> None:
        """What has started until now was the setup."""
        self.watch.start, self.watch.tail, self._is_attempt = None, b"", True

    def started(self) -> Started | None:
        start: Any = self._is_attempt and self.watch.start
        return Started(start.shadow, start.isolation) if start else None

    def pause(self, seconds: float = _LONGEST_PAUSE) -> None:
        if self.watch.stopping:
            raise work.Stopped
        time.sleep(seconds)

    def ask(self, wanted: Wanted | None) -> bytes:
        with self._posting:
            self._questions += 1
            self.status.question, self.status.wanted = self._questions, wanted
        self._post()
        asked = time.monotonic()
        while (answer := self._mailbox.take_answer(self._start)) is None:
            self.pause(min(0.005 + (time.monotonic() - asked) / 4, _TICK))
        with self._posting:
            self.status.question, self.status.wanted = 0, None
        return answer

    def _post(self) -> None:
        with self._posting:
            self.status.started = self.started()
            self.status.tail = os.fsdecode(self.watch.tail[-_TAIL_BYTES:])
            if (status := messages.encode(self.status)) != self._posted:
                self._mailbox.post_status(self._start, status)
                self._posted = status

    def _listen(self) -> None:
        watch = self.watch
        while not self._ended.wait(_TICK):
            if not watch.stopping:
                try:
                    self.is_cut = self._is_unwanted()
                    watch.stopping = self.is_cut or self._mailbox.is_asked_to_stop()
                    if not watch.stopping:
                        self._post()
                except Exception:  # Dask has several errors for a scheduler that is gone.
                    self.is_cut = watch.stopping = True
            with suppress(TaskError):
                watch.interrupt_if_stopping()

    def _is_unwanted(self) -> bool:
        """The user's process has gone, or this worker is closing."""
        task = self._worker.state.tasks.get(self._mailbox.key)
        closing = self._worker.status.name in ("closing", "closed", "failed")
        return closing or task is None or task.state == "cancelled"
