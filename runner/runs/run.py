"""Running a command in a task: start or join its sandbox, and record what it did."""

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib import import_module

from cowtask.runner.errors import SandboxError, UsageError
from cowtask.runner.runs import options
from cowtask.runner.runs.joins import JoinedCommands
from cowtask.runner.runs.setup import RunRequest, RunStart, prepare
from cowtask.runner.state import task_rows
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.runner.tasks.worktrees import storage
from cowtask.sandbox.errors import MountError
from cowtask.sandbox.spec import Exit
from cowtask.sandbox.supervise import signals
from cowtask.sandbox.supervise.job import NotRunningError
from cowtask.sandbox.supervise.session import Sandbox

_NOT_FOUND = "if it is installed outside the usual places, show it to the task with `--read PATH`"
_MOST_ATTEMPTS, _PAUSE = 50, 0.02


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """How a run ended. Its changes are kept, whatever the exit code."""

    start: RunStart
    exit_code: int
    seconds: float
    timed_out: bool
    error: str | None
    """Why the command could not be started, or that its sandbox ended under it."""
    hint: str | None
    refused: tuple[str, ...]
    """The hosts that this run was refused, as `allow_hosts` takes them."""


def run(workspace: OpenWorkspace, name: str, request: RunRequest) -> RunResult:
    with clear_errors(), ExitStack() as outlasting, closing(_Run(workspace, name, request)) as this:
        this.begin()
        # People leave an agent with one Ctrl-C after another, and its last step must be recorded.
        outlasting.enter_context(signals.putting_off_interrupts())
        while True:
            try:
                return this.result(this.announced().run(this.joined))
            except NotRunningError as error:
                this.begin_again(error)


async def run_async(workspace: OpenWorkspace, name: str, request: RunRequest) -> RunResult:
    from concurrent.futures import ThreadPoolExecutor

    from anyio import CancelScope
    from anyio.to_thread import run_sync

    # asyncio can cancel even a shielded wait. One thread does both ends, in turn, all the same.
    this, thread = _Run(workspace, name, request), ThreadPoolExecutor(1)
    with clear_errors():
        try:
            await run_sync(thread.submit(this.begin).result)
            while True:
                try:
                    return this.result(await this.announced().run_async(this.joined))
                except NotRunningError as error:
                    await run_sync(thread.submit(this.begin_again, error).result)
        finally:
            closed = thread.submit(this.close)
            thread.shutdown(wait=False)
            with CancelScope(shield=True):
                await run_sync(closed.result)


class _Run:
    """All of a run that blocks: what comes before its command, and what comes after."""

    def __init__(self, workspace: OpenWorkspace, name: str, request: RunRequest) -> None:
        if not request.argv or isinstance(request.argv, str):
            raise UsageError("give the command as a list of its words")
        self._workspace, self._name, self._request = workspace, name, request
        self._held = ExitStack()
        self._began: float | None = None
        self._command_ended: float | None = None
        self._attempts = 1
        self.joined: JoinedCommands | None = None

    def begin(self) -> None:
        try:
            self._begin(None)
        except SandboxError as error:
            no_mount = isinstance(error.__cause__, MountError)
            if not no_mount or self._request.sandbox.shadow == "overlay":
                raise
            self._held.close()
            self._workspace.observer.notice(f"{error.message}; using a clone instead")
            self._begin("clone")

    def begin_again(self, error: NotRunningError) -> None:
        """The run that this one joined was ended before the command could start."""
        if self._start.how != "joined" or self._attempts == _MOST_ATTEMPTS:
            raise error
        self._began = None
        self._held.close()
        time.sleep(self._attempts * _PAUSE)
        self._attempts += 1
        self.begin()

    def _begin(self, shadow: str | None) -> None:
        # It stays open, since closing the ledger's last connection flushes it, as at every hook.
        self._held.enter_context(self._workspace.open())
        running = self._held.enter_context(ExitStack())
        self._held.callback(self._finish)
        # The write lock is held until the sandbox can be joined.
        with self._workspace.writing(trim=False) as state:
            launch = prepare(state, self._workspace, self._name, self._request, shadow, running)
            self._start, self._recorder = launch.start, launch.recorder
            if launch.start.how == "joined":
                self._sandbox = Sandbox(launch.spec.runtime, launch.command)
                return
            self.joined = JoinedCommands(launch.task, self._workspace.observer, self._outlast)
            self._held.callback(self.joined.close)
            self._held.enter_context(launch.task.mount_lock().take())
            self._sandbox = self._held.enter_context(
                Sandbox.start(
                    launch.spec, launch.command, listen=launch.recorder.answer, meanwhile=_load_next
                )
            )
            self._held.callback(self._rescue_worktrees)
            # Options are remembered once they have proved to work.
            options.remember(launch.task, launch.options)
            self._held.enter_context(
                launch.recorder.recording(launch.task, self.joined.any_running)
            )

    def announced(self) -> Sandbox:
        if self._request.on_start and self._attempts == 1:
            self._request.on_start(self._start)
        self._began = time.monotonic()
        return self._sandbox

    def result(self, ended: Exit) -> RunResult:
        assert self._began is not None
        if ended.error:
            self._recorder.could_not_start()
        confined = self._start.isolation != "none"
        return RunResult(
            start=self._start,
            exit_code=ended.code,
            seconds=(self._command_ended or time.monotonic()) - self._began,
            timed_out=ended.timed_out,
            error=ended.error,
            hint=_NOT_FOUND if ended.not_found and confined else None,
            refused=tuple(visit.target for visit in self._sandbox.traffic if not visit.allowed),
        )

    def close(self) -> None:
        self._held.close()

    def _outlast(self) -> None:
        self._command_ended = time.monotonic()
        self._recorder.outlast()

    def _rescue_worktrees(self) -> None:
        if self._began is None:
            return
        with self._workspace.open() as state:
            try:
                notices = storage.rescue(OpenTask.named(state, self._name))
            except OSError as error:
                notices = [f"could not keep a git worktree that ends with the sandbox: {error}"]
        for notice in notices:
            self._workspace.observer.notice(notice)

    def _finish(self) -> None:
        from cowtask.runner.state import garbage

        if self._began is None:
            return
        self._recorder.settle()
        with self._workspace.recording(self._name) as task:
            if self._start.how != "joined":
                # First, since what is in them may have filled the disk.
                storage.after_run(task)
            if traffic := self._sandbox.traffic:
                visits = (*task.row.visits, *traffic)
                known = {visit[:2]: visit for visit in visits}
                task_rows.update(task.state.ledger, task.id, visits=list(known.values())[-500:])
            self._recorder.finish(task)
        with self._workspace.open() as state, state.write_lock() as lock:
            if lock.attempt():
                state.hold(lock)
                garbage.trim_if_large(state)


def _load_next() -> None:
    """What the run's end needs, and the status that nearly always follows."""
    for module in ("review.status", "git.comparison.compare", "state.garbage"):
        import_module(f"cowtask.runner.{module}")
