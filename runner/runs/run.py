"""A run: one command in a task, with all that must last as long as it does."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from cowtask.runner.errors import SandboxError, TaskError, UsageError
from cowtask.runner.observer import Observer
from cowtask.runner.runs import options
from cowtask.runner.runs.setup import JOINED_LOCK, RunRequest, RunStart, prepare
from cowtask.runner.state import task_rows
from cowtask.runner.state.locks import Lock
from cowtask.runner.state.state import State
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.runner.tasks.worktrees import storage
from cowtask.sandbox.confine import isolation
from cowtask.sandbox.errors import MountError
from cowtask.sandbox.spec import Exit
from cowtask.sandbox.supervise.job import NotRunningError, putting_off_interrupts
from cowtask.sandbox.supervise.sandbox import Sandbox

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
    """Carry out a whole run on this thread."""
    with clear_errors(), ExitStack() as last, closing(Run(workspace, name, request)) as this:
        start = this.start()
        # People press Ctrl-C several times to leave an agent. Its last step must still be recorded.
        last.enter_context(putting_off_interrupts())
        if request.on_start:
            request.on_start(start)
        return this.follow()


async def run_async(workspace: OpenWorkspace, name: str, request: RunRequest) -> RunResult:
    """Carry out a whole run in the caller's event loop. What blocks is done on another thread."""
    from concurrent.futures import ThreadPoolExecutor

    from anyio import CancelScope
    from anyio.to_thread import run_sync

    # asyncio can cancel even a shielded wait. With one thread, `close` still comes after `start`.
    this, thread = Run(workspace, name, request), ThreadPoolExecutor(1)
    with clear_errors():
        try:
            start = await run_sync(thread.submit(this.start).result)
            if request.on_start:
                request.on_start(start)
            while True:
                try:
                    return await this.follow_async()
                except NotRunningError as error:
                    await run_sync(thread.submit(this.start_again, error).result)
        finally:
            closed = thread.submit(this.close)
            thread.shutdown(wait=False)
            with CancelScope(shield=True):
                await run_sync(closed.result)


class Run:
    """Owns a run's locks, its sandbox with the proxy, its recorder and its streams.

    It is made from plain data, opens its own ledger and keeps its own copies of the streams, so it
    can outlive whoever started it. Call `start`, `follow` and `close` in that order. Each call may
    come from another thread. `close` releases everything, however far the run has come.
    """

    def __init__(self, workspace: OpenWorkspace, name: str, request: RunRequest) -> None:
        if not request.argv or isinstance(request.argv, str):
            raise UsageError("give the command as a list of its words")
        self._workspace, self._name = workspace, name
        argv, env = tuple(request.argv), dict(request.env or {})
        self._request = request._replace(argv=argv, env=env, on_start=None)
        self._streams = ExitStack()
        self._held = ExitStack()
        """All else that the run owns. It is emptied and filled again for each attempt to start."""
        self._began: float | None = None
        self._command_ended: float | None = None
        self._attempts = 1
        self._joined: _JoinedCommands | None = None

    def start(self) -> RunStart:
        """Take the locks, and start or join the task's sandbox. The command does not run yet."""
        stdin, stdout, stderr = map(self._copy_stream, self._request.stdio)
        self._request = self._request._replace(stdio=(stdin, stdout, stderr))
        self._start_at_best_level()
        return self._start

    def follow(self) -> RunResult:
        """Run the command, and serve its sandbox until it and those that joined it have ended."""
        while True:
            self._began = time.monotonic()
            try:
                return self._result(self._sandbox.run(self._joined, meanwhile=_load_status))
            except NotRunningError as error:
                self.start_again(error)

    async def follow_async(self) -> RunResult:
        """As `follow`, but `start_again` blocks and so is left to the caller."""
        self._began = time.monotonic()
        return self._result(await self._sandbox.run_async(self._joined))

    def start_again(self, error: NotRunningError) -> None:
        """The run that this one joined was ended before the command could start."""
        if self._start.how != "joined" or self._attempts == _MOST_ATTEMPTS:
            raise error
        self._began = None
        self._held.close()
        time.sleep(self._attempts * _PAUSE)
        self._attempts += 1
        self._start_at_best_level()

    def close(self) -> None:
        """End the sandbox, record the last step, and release the locks and the streams."""
        with self._held:
            self._streams.close()

    def _copy_stream(self, fd: int) -> int:
        try:
            copy = os.dup(fd)
        except OSError as error:
            raise SandboxError(f"the command's streams cannot be used: {error.strerror}") from None
        self._streams.callback(os.close, copy)
        return copy

    def _start_at_best_level(self) -> None:
        try:
            self._acquire(None)
        except SandboxError as error:
            no_mount = isinstance(error.__cause__, MountError)
            if not no_mount or self._request.sandbox.shadow == "overlay":
                raise
            self._held.close()
            self._workspace.observer.notice(f"{error.message}; using a clone instead")
            self._acquire("clone")

    def _acquire(self, shadow: str | None) -> None:
        """Fill `_held`, which is released in the reverse order."""
        held, workspace = self._held, self._workspace
        # SQLite flushes when its last connection closes. Keeping one open saves each hook that.
        held.enter_context(workspace.open())
        run_locks = held.enter_context(ExitStack())
        held.callback(self._record_end)
        # The write lock is held until the sandbox can be joined.
        with workspace.writing(trim=False) as state:
            ready = prepare(state, workspace, self._name, self._request, shadow, run_locks)
            task, self._start, self._recorder = ready.task, ready.start, ready.recorder
            if ready.start.how == "joined":
                self._sandbox = Sandbox(ready.spec.runtime, ready.command)
                return
            joined = _JoinedCommands(task.folder / JOINED_LOCK, workspace.observer, self._outlast)
            self._joined = held.enter_context(closing(joined))
            held.enter_context(task.mount_lock().take())
            self._sandbox = held.enter_context(
                Sandbox.start(
                    ready.spec, ready.command, listen=self._recorder.answer, meanwhile=_load_next
                )
            )
            held.callback(self._rescue_worktrees)
            # Options are remembered once they have proved to work.
            options.remember(task, ready.options)
            held.callback(self._recorder.stop)
            self._recorder.start(task, joined.any_running)

    def _result(self, ended: Exit) -> RunResult:
        assert self._began is not None
        if ended.error:
            self._recorder.could_not_start()
        confined = isolation.named(self._start.isolation).confines
        return RunResult(
            start=self._start,
            exit_code=ended.code,
            seconds=(self._command_ended or time.monotonic()) - self._began,
            timed_out=ended.timed_out,
            error=ended.error,
            hint=_NOT_FOUND if ended.not_found and confined else None,
            refused=tuple(visit.target for visit in self._sandbox.traffic if not visit.allowed),
        )

    def _outlast(self) -> None:
        """The command has ended before those that joined it."""
        self._command_ended = time.monotonic()
        self._streams.close()  # The reader of a pipe must not wait for the other commands.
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

    def _record_end(self) -> None:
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
            large = _store_is_large(task.state)
        if large:
            from cowtask.runner.state import garbage

            with self._workspace.open() as state, state.write_lock() as lock:
                if lock.attempt():
                    state.hold(lock)
                    garbage.trim_if_large(state)


class _JoinedCommands:
    """Those that have joined a sandbox, as the run that started it sees them."""

    def __init__(self, lock: Path, observer: Observer, end_turn: Callable[[], None]) -> None:
        self._lock, self._observer, self.outlast = Lock(lock), observer, end_turn
        # The watcher asks from a thread of its own.
        self._asking = threading.Lock()

    def any_running(self) -> bool:
        with self._asking, Lock(self._lock.file) as trial:
            return not self._lock.is_mine and not trial.attempt()

    def shut_out(self) -> bool:
        with self._asking:
            return self._lock.is_mine or self._lock.attempt()

    def announce_wait(self) -> None:
        # If the terminal was closed, the failed notice must not end the commands that joined.
        with suppress(OSError):
            self._observer.notice(
                "the command has ended, and its sandbox stays for the commands that joined it;"
                " Ctrl-C ends them"
            )
        with suppress(OSError):
            self._observer.waiting_for_joined()

    def close(self) -> None:
        self._lock.release()


def _store_is_large(state: State) -> bool:
    """The run has succeeded, so trouble with this question must not fail it."""
    with suppress(TaskError, OSError):
        return state.stored_bytes() > state.settings.keep_bytes
    return False


def _load_next() -> None:
    """While the sandbox starts, load what the end of every run needs."""
    for module in ("review.warnings", "git.comparison.compare"):
        import_module(f"cowtask.runner.{module}")


def _load_status() -> None:
    """While the command works, load the status that is shown if it changes something."""
    import_module("cowtask.runner.review.status")
