"""Seeing a number of attempts through: so many at a time, until they end or must stop.

Each has a thread, which saves its record as it goes. The caller's thread only tells of their
progress and passes on the requests to stop.
"""

import os
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from cowtask.runner.attempts.attempt import Watch, as_text
from cowtask.runner.attempts.states import AttemptProgress, state_of, why_failed
from cowtask.runner.errors import TaskError
from cowtask.runner.observer import Observer
from cowtask.runner.runs.background import MOST_NOTICES, keep_notice
from cowtask.runner.state import attempt_records, locks, run_records
from cowtask.runner.state.attempt_records import AttemptRecord, Result
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.sandbox import disk
from cowtask.sandbox.supervise.job import on_main_thread

Work = Callable[[OpenWorkspace, Watch], Result]
OnProgress = Callable[[tuple[AttemptProgress, ...]], None]

_TICK = 0.1


class Entrant:
    """One attempt in a supervisor's care."""

    def __init__(self, name: str, folder: Path, record: AttemptRecord, work: Work) -> None:
        self.name, self.folder, self.record, self.work = name, folder, record, work
        self.watch = Watch(lambda result: self.save(stage="checking", result=result))
        self.watch.waiting = self._waits
        self.refusal: TaskError | None = None
        """Why its sandbox could not be started."""
        self.began = self.ended = 0.0

    def save(self, **fields: Any) -> None:
        """On a full disk the attempt goes on, and its record stays behind."""
        if fields.get("stage") == "done":
            fields["ended"] = self.record.ended or time.time()
        self.record = self.record._replace(**fields)
        with suppress(OSError):
            attempt_records.save(self.folder, self.record)

    def _waits(self, waits: bool) -> None:
        self.began = 0.0 if waits else time.monotonic()
        self.save(stage="waiting" if waits else "running")

    def progress(self) -> AttemptProgress:
        record = self.record
        if record.stage == "done":
            detail = why_failed(record)
        else:
            detail = as_text(self.watch.tail[-1000:]).rstrip().rpartition("\n")[2]
        return AttemptProgress(
            task=self.name,
            state=state_of(record, under_way=True),
            seconds=(self.ended or time.monotonic()) - self.began if self.began else 0.0,
            detail=detail,
        )


class Supervisor(ExitStack):
    """Holds the lock by which others know that its attempts are under way."""

    def __init__(self, workspace: OpenWorkspace) -> None:
        super().__init__()
        self._workspace, self._token = workspace, os.urandom(6).hex()
        self.entrants: list[Entrant] = []

    def add(self, task: OpenTask, name: str, record: AttemptRecord, work: Work) -> None:
        """The write lock is held. The task will have `name` by the time the work begins."""
        if not self.entrants:
            self._state_folder = folder = task.state.folder
            lock = self.enter_context(attempt_records.lock(folder, self._token).take())
            self.callback(disk.discard, lock.file)
            self.callback(disk.discard, attempt_records.stop_file(folder, self._token))
        record = record._replace(token=self._token, stage="waiting")
        attempt_records.save(task.folder, record)
        self.entrants.append(Entrant(name, task.folder, record, work))

    def run(self, jobs: int, *, first: bool, on_progress: OnProgress | None) -> None:
        """Returns or raises only once nothing runs any more, and all changes are recorded."""
        with self._stopping_on_signals(), ThreadPoolExecutor(jobs) as threads:
            futures = {
                threads.submit(self._see_through, each, first): each for each in self.entrants
            }
            try:
                self._follow(futures, on_progress)
            except BaseException:
                # The caller's own signal handler can raise too, and the threads would go on.
                self._stop_all()
                self._follow(futures, None)
                raise
            for future in futures:
                future.result()

    def _follow(self, futures: dict[Future[None], Entrant], on_progress: OnProgress | None) -> None:
        """Until all have ended. Those that are stopped before their start leave `futures`."""
        while True:
            pending = wait(futures, _TICK).not_done
            asked = set(attempt_records.asked_to_stop(self._state_folder, self._token))
            for future in pending:
                each = futures[future]
                each.watch.stopping |= each.name in asked
                if each.watch.stopping and future.cancel():
                    each.save(stage="done")
                    del futures[future]
                else:
                    each.watch.interrupt_if_stopping()
            if on_progress:
                on_progress(tuple(each.progress() for each in self.entrants))
            if not pending:
                return

    def _see_through(self, each: Entrant, first: bool) -> None:
        result = each.record.result
        try:
            if not each.watch.stopping:
                each.began = time.monotonic()
                each.save(stage="running")
                observer = _Named(each, self._workspace.observer)
                result = each.work(self._workspace._replace(observer=observer), each.watch)
        except TaskError as error:
            each.refusal, result = error, result._replace(error=error.message)
        except Exception as error:
            result = result._replace(error=f"{type(error).__name__}: {error}")
            raise
        finally:
            each.ended = time.monotonic()
            each.save(stage="done", result=result)
        # On this thread, which would otherwise start the next attempt first.
        if first and state_of(each.record, under_way=False) == "passed":
            self._stop_all()

    def _stop_all(self) -> None:
        for each in self.entrants:
            each.watch.stopping = True

    @contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        """Ctrl-C and the like stop all attempts, and take their usual effect after that."""
        heard: list[int] = []

        def hear(number: int, _: object) -> None:
            heard.append(number)
            self._stop_all()

        wanted = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if on_main_thread() else ()
        # An ignored signal stays ignored, as under nohup. None means a handler in C.
        former = {
            number: signal.signal(number, hear)
            for number in wanted
            if signal.getsignal(number) not in (signal.SIG_IGN, None)
        }
        try:
            yield
        finally:
            for number, handler in former.items():
                signal.signal(number, handler)
        if heard:
            self.close()
            signal.raise_signal(heard[0])


class _Named(Observer):
    """Says which attempt a notice is about. That of a detached run is also kept for `attach`."""

    def __init__(self, entrant: Entrant, observer: Observer) -> None:
        self._entrant, self._observer, self._kept = entrant, observer, 0

    def notice(self, message: str) -> None:
        if message == locks.WAITING:
            return  # Attempts take turns at starting their sandboxes.
        self._observer.notice(f"{self._entrant.name}: {message}")
        run = run_records.owner(run_records.every(self._entrant.folder))
        if run and run.detached and self._kept < MOST_NOTICES:
            self._kept += 1
            keep_notice(run.folder, message)
