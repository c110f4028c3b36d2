"""Carrying out one attempt: its command in its task, and then its checks on a throwaway fork.

`carry_out` takes an `Order` and gives a `Result`, both plain data. Whatever else can do that, and
leaves the work in the order's task, can stand in for it.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from cowtask import lazy
from cowtask.lazy import NamedTuple
from cowtask.runner.attempts.versions import fingerprint
from cowtask.runner.errors import TaskError
from cowtask.runner.operations import rm
from cowtask.runner.operations.apply import Apply
from cowtask.runner.operations.fork import copy_task
from cowtask.runner.runs.options import SandboxOptions
from cowtask.runner.runs.run import Run
from cowtask.runner.runs.setup import RunRequest, RunStart
from cowtask.runner.secrets.redactor import Redactor
from cowtask.runner.settings.model import Check
from cowtask.runner.state import run_records, task_rows
from cowtask.runner.state.attempt_records import CheckRun, Result
from cowtask.runner.tasks.scan import scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.sandbox.supervise import escapes, output, remote

KEPT_OUTPUT = 16_000
# What an unconfined command has left running may hold its pipe open for ever.
_PIPE_PATIENCE = 2.0
_COLOUR = lazy.pattern(r"\x1b\[[0-9;:]*[a-zA-Z]")


class Order(NamedTuple):
    task: str
    request: RunRequest
    checks: Sequence[Check]
    check_folder: str = ""
    """Where the checks start, from the workspace's top."""


class Watch:
    """How an attempt tells of its progress, and hears that it must stop."""

    def __init__(self, on_checking: Callable[[Result], None] = lambda _: None) -> None:
        self.checking = on_checking
        """To be called with the result so far, before the checks begin."""
        self.waiting: Callable[[bool], None] = lambda _: None
        """To be told when the attempt waits for a turn elsewhere, and when it has got one."""
        self.start: RunStart | None = None
        """Set once the command has started."""
        self.tail = b""
        """The end of what the command, or the check that runs, has printed."""
        self.stopping = False
        """Once this is set, nothing more may be started."""
        self.interrupt: Callable[[], None] | None = None
        """Ends what runs now."""

    def interrupt_if_stopping(self) -> None:
        """For another thread to call now and then. What runs is interrupted only once."""
        if self.stopping and (interrupt := self.interrupt):
            self.interrupt = None
            interrupt()


Carrier = Callable[[OpenWorkspace, Order, Watch], Result]


class Elsewhere(Protocol):
    """Other machines that carry out the attempts of a try, and queue them. It must pickle."""

    def connect(self, workspace: OpenWorkspace, run: RunRequest) -> AbstractContextManager[Carrier]:
        """Refuses options that cannot travel, and machines that cannot be reached."""


def carry_out(workspace: OpenWorkspace, order: Order, watch: Watch) -> Result:
    """Raises `TaskError` if the command's sandbox cannot be started."""
    result = _run(workspace, order.task, order.request, watch)
    if result.exit_code is None or result.stopped:
        return result
    return check(workspace, order, watch, result)


def check(workspace: OpenWorkspace, order: Order, watch: Watch, result: Result) -> Result:
    """`result` with what the checks say of the task now; unchanged, if they are stopped."""
    if watch.stopping or not order.checks:
        return result
    watch.checking(result)
    given, runs, redact = order.request, [], _redactor(order.request)
    try:
        with _trial(workspace, order.task) as (trial, checked):
            for each in order.checks:
                request = RunRequest(
                    argv=("sh", "-c", each.command),
                    sandbox=SandboxOptions(no_sandbox=given.sandbox.no_sandbox),
                    env=given.env,
                    timeout=each.timeout,
                    memory=given.memory,
                    cpus=given.cpus,
                    processes=given.processes,
                    disk=given.disk,
                )
                ran = _run(workspace._replace(subfolder=order.check_folder), trial, request, watch)
                if ran.exit_code is None or ran.stopped:
                    return result
                code = ran.exit_code
                runs.append(
                    CheckRun(redact(each.command), not code, code, ran.timed_out, ran.output)
                )
    except TaskError as error:
        return result._replace(checks=(), error=f"its checks could not be run: {error.message}")
    # An earlier error of the checks no longer holds. That of a command which was not found does.
    return result._replace(
        checks=runs, checked=checked, error=result.error if result.exit_code else None
    )


@contextmanager
def _trial(workspace: OpenWorkspace, name: str) -> Iterator[tuple[str, str]]:
    """The name of a throwaway fork, and the fingerprint of the copy that it was made of."""
    with Apply(workspace, trim=False) as apply:
        task = apply.with_copy(apply.task(name, force=True))
        checked = fingerprint(task, scan(task))
        with rm.throwaway(apply.state) as trial:
            copy_task(apply, task, trial)
            task_rows.update(
                apply.state.ledger, trial.id, options=task.row.options | {"publish": []}
            )
    try:
        yield trial.name, checked
    finally:
        with Apply(workspace, trim=False) as apply:
            if found := OpenTask.by_id(apply.state, trial.id):
                rm.remove_task(found)


def _run(workspace: OpenWorkspace, name: str, request: RunRequest, watch: Watch) -> Result:
    def running(start: RunStart) -> None:
        watch.start = watch.start or start
        watch.interrupt = partial(_stop_all, run.folder.parents[1])

    if watch.stopping:
        return Result()
    watch.tail = b""
    with clear_errors(), ExitStack() as held:
        if not request.detached:
            request = request._replace(stdio=held.enter_context(_streams(watch)))
        run = held.enter_context(closing(Run(workspace, name, request)))
        run.when_running = running
        run.start()
        if watch.stopping:
            return Result()
        try:
            ended = run.follow()
        finally:
            watch.interrupt = None
    if request.detached:
        watch.tail = b"".join(data for _, data in output.Reader(run.folder).news())
    record = run_records.read(run.folder)
    return Result(
        exit_code=ended.exit_code,
        seconds=ended.seconds,
        stopped=bool(record and record.ending == "stopped"),
        timed_out=ended.timed_out,
        limit=ended.limit,
        error=ended.error,
        # A secret that the cut would halve is hidden first.
        output=_redactor(request)(as_text(watch.tail[-2 * KEPT_OUTPUT :]), 4 * KEPT_OUTPUT)[
            -KEPT_OUTPUT:
        ],
    )


def _stop_all(task_folder: Path) -> None:
    """Commands that have joined would keep the sandbox, and so the attempt, from ending."""
    for record in run_records.every(task_folder):
        if not record.ending:
            with suppress(OSError):
                remote.stop(record.folder)


@contextmanager
def _streams(watch: Watch) -> Iterator[tuple[int, int, int]]:
    """No input, and a pipe of which only the end is kept."""

    def read() -> None:
        with open(ours, "rb", buffering=0) as pipe:
            while data := pipe.read(1 << 16):
                watch.tail = (watch.tail + data)[-2 * KEPT_OUTPUT :]

    ours, theirs = os.pipe()
    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        with open(os.devnull) as nothing:
            yield nothing.fileno(), theirs, theirs
    finally:
        os.close(theirs)
        reader.join(_PIPE_PATIENCE)


def _redactor(request: RunRequest) -> Redactor:
    redact = Redactor()
    redact.learn_variables(request.env or {})
    return redact


def as_text(printed: bytes) -> str:
    """Output without its colours, and of a line that was drawn several times only the last."""
    text = _COLOUR.sub("", escapes.as_lines(printed).decode())
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
