"""The user's end of a cluster: submitting each attempt to Dask, and following it to its end.

Dask decides where and when an attempt runs, and starts it again if its worker dies. Each attempt
has a thread here, which answers what its worker asks for and passes on the request to stop.
"""

import logging
import operator
import os
import pkgutil
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import distributed
from dask.task_spec import Task

from cowtask.runner.attempts.attempt import Carrier, Order, Watch
from cowtask.runner.attempts.try_ import NUMBER
from cowtask.runner.cluster import arrival, messages
from cowtask.runner.cluster.jobs import Jobs
from cowtask.runner.cluster.mailbox import TOPIC, Mailbox
from cowtask.runner.cluster.messages import VERSION, Report, Started, Status
from cowtask.runner.cluster.privacy import refuse_exposure
from cowtask.runner.errors import SandboxError, TaskError
from cowtask.runner.observer import Observer
from cowtask.runner.runs.setup import RunStart
from cowtask.runner.state.attempt_records import Result
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.wording import counted

STOP_PATIENCE = 60.0
_TICK, _WORKERS_TRUSTED_SECONDS = 0.2, 1.0
_MOST_NOTICES, _LONGEST_NOTICE = 20, 500
# So many pieces of the base, and so many bundles, are in memory at a time.
_MOST_TRANSFERS = 4
_INSTALL = "every worker needs the same release of cowtask[cluster] as this machine"
# It goes by its name. A worker that cannot unpickle a task shuts down, and a scheduler would
# need cowtask too.
_FUNCTION = "cowtask.runner.cluster.worker:attempt"


@contextmanager
def connected(address: str, jobs: Jobs, observer: Observer) -> Iterator[Carrier]:
    client = _connect(address)
    try:
        connection = Connection(client, address, jobs)
        with connection.clear_errors():
            client.subscribe_topic(TOPIC, connection.ring)
            if not connection.fit_workers():
                observer.notice(f"{address} has no worker yet; attempts wait for one")
        yield connection.carry_out
    finally:
        # A client that is closed while it looks for a lost scheduler logs a traceback.
        log = logging.getLogger("distributed.client")
        was_disabled, log.disabled = log.disabled, True
        client.close()
        log.disabled = was_disabled


class Connection:
    def __init__(self, client: Any, address: str, jobs: Jobs) -> None:
        self.client, self.address, self.jobs = client, address, jobs
        self.bells: dict[str, SimpleQueue[str | None]] = {}
        """For each attempt that was submitted, the starts that have a new status."""
        self.sending = threading.Semaphore(_MOST_TRANSFERS)
        self.receiving = threading.Semaphore(_MOST_TRANSFERS)
        self.arriving = threading.Lock()
        """Hundreds that waited for the workspace's own lock would run out of patience."""
        self._unfit: set[str] = set()
        self._asking, self._asked_at = threading.Lock(), 0.0
        self._workers: list[str] = []

    def carry_out(self, workspace: OpenWorkspace, order: Order, watch: Watch) -> Result:
        watch.waiting(True)
        remote = _RemoteAttempt(self, workspace, order, watch)
        while not watch.stopping:
            with self.clear_errors():
                report = remote.submit(self.fit_workers() if self._unfit else None)
            if report is None:
                continue
            if report.error is None:
                return report.result
            if not report.unfit:
                raise TaskError(f"on {report.worker}, {report.error}", hint=report.hint)
            refusal = f"the worker {report.worker} refuses: {report.error}"
            is_news = report.worker not in self._unfit
            self._unfit.add(report.worker)
            with self.clear_errors():
                if not self.fit_workers():
                    raise SandboxError(refusal, hint=report.hint)
            if is_news:
                workspace.observer.notice(f"{refusal[:_LONGEST_NOTICE]}; the others take its share")
            watch.waiting(True)
        return Result(stopped=bool(watch.start))

    def fit_workers(self) -> list[str]:
        """Those that have not refused an attempt."""
        with self._asking:
            if time.monotonic() > self._asked_at + _WORKERS_TRUSTED_SECONDS:
                self._workers, self._asked_at = sorted(self.client.nthreads()), time.monotonic()
        return [each for each in self._workers if each not in self._unfit]

    def find_lacking(self, error: ImportError) -> Report:
        """Dask does not say on which worker a task has failed, so all are asked."""
        found = self.client.run(pkgutil.resolve_name, f"{_FUNCTION}.__name__", on_error="return")
        lacking = sorted(worker for worker, name in found.items() if isinstance(name, ImportError))
        if not lacking:
            raise error
        self._unfit.update(lacking[1:])
        why = f"it cannot load cowtask ({found[lacking[0]]})"
        return Report(worker=lacking[0], error=why, hint=_INSTALL, unfit=True)

    @contextmanager
    def clear_errors(self) -> Iterator[None]:
        try:
            yield
        except TaskError:
            raise
        except distributed.KilledWorker as error:
            lost = counted(error.allowed_failures + 1, "worker")
            raise TaskError(
                f"Dask gave it up, since {lost} died under it",
                hint="the workers' logs say why; `--memory` holds a command to a limit",
            ) from None
        except (OSError, CancelledError, distributed.client.ClosedClientError) as error:
            raise TaskError(f"the connection to {self.address} was lost") from error
        except Exception as error:
            # Whatever the scheduler or a worker has raised arrives here.
            cause = error.__cause__ or error
            why = f"{type(cause).__name__}: {str(cause)[:_LONGEST_NOTICE]}"
            raise TaskError(f"the cluster cannot run the attempt: {why}", hint=_INSTALL) from error

    def ring(self, event: tuple[float, Any]) -> None:
        """The events of other people's attempts come here too."""
        match event[1]:
            case [str(key), str(start)] if bell := self.bells.get(key):
                bell.put(start)


def _connect(address: str) -> Any:
    make: Any = distributed.Client
    try:
        return make(address, set_as_default=False, direct_to_workers=False, name="cowtask")
    except Exception as error:  # Dask raises TypeError for TLS with no certificates, and so on.
        hint = "is `dask scheduler` running there?"
        if address.startswith("tls:"):
            hint += " It also takes a CA, a certificate and a key in Dask's `distributed.comm.tls`"
        why = str(error.__cause__ or error).partition("\n")[0] or type(error).__name__
        raise TaskError(f"cannot connect to {address}: {why}", hint=hint) from error


class _RemoteAttempt:
    def __init__(
        self, connection: Connection, workspace: OpenWorkspace, order: Order, watch: Watch
    ) -> None:
        self._connection, self._workspace = connection, workspace
        self._order, self._watch = order, watch
        self._job, self._listing = connection.jobs.prepare(workspace, order)
        self._answered: dict[str, int] = {}
        """For each start, the latest of its questions. The newest start comes last."""
        self._noticed: set[str] = set()
        self._is_checking = False
        self._deadline: float | None = None

    def submit(self, workers: list[str] | None) -> Report | None:
        """None if it was withdrawn: it must stop, or other workers are fit for it by now."""
        connection, key = self._connection, f"attempt-{self._order.task}-{os.urandom(8).hex()}"
        bell = connection.bells[key] = SimpleQueue()
        self._answered.clear()
        future = connection.client.submit(
            operator.call,
            Task(None, pkgutil.resolve_name, _FUNCTION),
            VERSION,
            key=key,
            workers=workers or None,
            priority=-int(self._job.env[NUMBER]),
        )
        follow = partial(self._follow, future, Mailbox(connection.client, key), bell, workers)
        with ThreadPoolExecutor(1) as collector:
            try:
                future.add_done_callback(lambda _: bell.put(None))
                if not follow(future.done):
                    return None
                # If the worker dies with the result, Dask starts again, and that needs answers.
                collected = collector.submit(self._collect, future)
                collected.add_done_callback(lambda _: bell.put(None))
                return collected.result() if follow(collected.done) else None
            finally:
                del connection.bells[key]
                if not future.done():
                    future.cancel()
                future.release()

    def _collect(self, future: Any) -> Report:
        with self._connection.receiving:
            try:
                report, bundle = arrival.split(future.result())
            except ImportError as error:
                return self._connection.find_lacking(error)
            self._hear(report.started, report.notices)
            if report.error is None:
                with self._connection.arriving:
                    report.result = arrival.arrive(self._workspace, self._order, report, bundle)
        return report

    def _follow(
        self,
        future: Any,
        mailbox: Mailbox,
        bell: SimpleQueue[str | None],
        workers: list[str] | None,
        is_done: Callable[[], bool],
    ) -> bool:
        while not is_done():
            if not future.done() and self._must_withdraw(mailbox, workers):
                return False
            with suppress(Empty):
                if (start := bell.get(timeout=_TICK)) and (status := mailbox.status(start)):
                    self._attend(mailbox, start, messages.decode(status, Status))
        return True

    def _must_withdraw(self, mailbox: Mailbox, workers: list[str] | None) -> bool:
        """One that has begun is asked to stop instead, so that its changes come back."""
        if not self._watch.stopping:
            return workers is not None and self._is_outdated(workers)
        if not self._answered:
            return True
        if self._deadline is None:
            mailbox.ask_to_stop()
            self._deadline = time.monotonic() + STOP_PATIENCE
        if is_late := time.monotonic() > self._deadline:
            self._notice("its worker does not answer, so its changes are not kept")
        return is_late

    def _is_outdated(self, workers: list[str]) -> bool:
        """One that runs is left alone, unless no worker remains that could start it again."""
        fit = self._connection.fit_workers()
        return fit != workers and not (self._answered and set(fit) & set(workers))

    def _attend(self, mailbox: Mailbox, start: str, status: Status) -> None:
        if start not in self._answered:
            if self._answered:
                self._notice(f"its worker was lost, so it starts again on {status.worker}")
            self._answered[start], self._is_checking = 0, False
            self._watch.waiting(False)
        if start != next(reversed(self._answered)):
            return  # Dask has given that worker up.
        if status.question > self._answered[start]:
            self._answered[start] = status.question
            mailbox.post_answer(start, self._answer(status))
        self._hear(status.started, status.notices)
        self._watch.tail = status.tail[-1000:].encode(errors="replace")
        if status.checking and not self._is_checking:
            self._is_checking = True
            self._watch.checking(Result(worker=status.worker))

    def _answer(self, status: Status) -> bytes:
        if status.wanted is None:
            why = f"the worker {status.worker} reaches its scheduler at {status.scheduler}"
            refuse_exposure(self._connection.jobs.variables, status.scheduler, why)
            return messages.encode(self._job)
        with self._connection.sending, self._workspace.reading() as state:
            return self._listing.pieces(OpenTask.named(state, self._order.task), status.wanted)

    def _hear(self, started: Started | None, notices: list[str]) -> None:
        for message in notices[:_MOST_NOTICES]:
            self._notice(message)
        if started and not self._watch.start:
            self._watch.start = RunStart(
                task=self._order.task,
                how="made",
                shadow=started.shadow,
                isolation=started.isolation,
                network=self._job.net,
                base_age=0.0,
                limits=(),
                withheld=(),
            )

    def _notice(self, message: str) -> None:
        if message not in self._noticed and len(self._noticed) < 2 * _MOST_NOTICES:
            self._noticed.add(message)
            self._workspace.observer.notice(message[:_LONGEST_NOTICE])
