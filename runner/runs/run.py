"""A run: one command in a task, with all that must last as long as it does."""

import fcntl
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from importlib import import_module
from pathlib import Path

from cowtask.lazy import dataclass, replace
from cowtask.runner.errors import SandboxError, TaskError, UsageError
from cowtask.runner.observer import Observer
from cowtask.runner.runs import options
from cowtask.runner.runs.log import RunLog
from cowtask.runner.runs.notifier import Notifier
from cowtask.runner.runs.setup import JOINED_LOCK, Prepared, RunRequest, RunStart, prepare
from cowtask.runner.state import bases, connections, run_records, task_rows
from cowtask.runner.state.locks import Lock
from cowtask.runner.state.state import State
from cowtask.runner.tasks.ports import published
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.runner.tasks.worktrees import storage
from cowtask.sandbox.confine import isolation
from cowtask.sandbox.errors import MountError
from cowtask.sandbox.spec import Exit
from cowtask.sandbox.supervise.control import Control
from cowtask.sandbox.supervise.job import OVER_LIMIT, NotRunningError, putting_off_interrupts
from cowtask.sandbox.supervise.sandbox import Sandbox
from cowtask.sandbox.system import native

_NOT_FOUND = "if it is installed outside the usual places, show it to the task with `--read PATH`"
_MOST_ATTEMPTS, _PAUSE = 50, 0.02
_THREAD_PATIENCE = 3.0
_KILLED = {128 + number for number in (signal.SIGHUP, signal.SIGKILL, signal.SIGTERM)}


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
    limit: str | None = None
    """The one that has ended it with code 124: memory, cpus, processes, disk, idle or budget."""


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
        self._log: RunLog | None = None
        self._ended: RunResult | None = None
        self._told_end = self._is_fork = False
        self.when_running: Callable[[RunStart], None] = lambda _: None
        """Called once the command itself has started."""

    def start(self) -> RunStart:
        """Take the locks, and start or join the task's sandbox. The command does not run yet."""
        stdin, stdout, stderr = map(self._copy_stream, self._request.stdio)
        self._request = self._request._replace(stdio=(stdin, stdout, stderr))
        self._start_at_best_level()
        return self._start

    @property
    def folder(self) -> Path:
        """That of its record, once it has started."""
        assert self._log
        return self._log.folder

    def follow(self) -> RunResult:
        """Run the command, and serve its sandbox until it and those that joined it have ended."""
        meanwhile = None if self._request.detached else _load_status
        while True:
            self._began = time.monotonic()
            try:
                return self._result(self._sandbox.run(self._joined, meanwhile=meanwhile))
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
        try:
            with self._held:
                self._streams.close()
            if self._began is not None and self._start.how == "joined":
                run_records.let_sandbox_end(self._task_folder)
            if self._began is not None:
                self._tell_end(self._recorder.notifier)
        finally:
            if self._is_fork:
                os._exit(0)  # The program that started the run has ended as itself.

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
        held.enter_context(connections.kept_open())
        run_locks = held.enter_context(ExitStack())
        self._log = None
        held.callback(self._close_log)
        held.callback(self._record_end)
        # The write lock is held until the sandbox can be joined.
        with workspace.writing(trim=False) as state:
            ready = prepare(state, workspace, self._name, self._request, shadow, run_locks)
            self._start, self._recorder = ready.start, ready.recorder
            self._task_folder = ready.task.folder
            run_locks.callback(self._recorder.close)
            if ready.start.how == "joined":
                self._sandbox = Sandbox(ready.spec.runtime, ready.command)
                self._open_log(ready.task)
                held.callback(self._recorder.stop)
                self._recorder.start(ready.task)
            else:
                self._start_sandbox(ready)
        if ready.start.how == "joined" and ready.spec.keys.held:
            held.enter_context(self._sandbox)
            if owner := run_records.owner(run_records.every(self._task_folder)):
                self._sandbox.lend(owner.folder, ready.spec.keys)
        ports = self._publish_more(ready) if ready.start.how == "joined" else self._sandbox.ports
        self._start = replace(self._start, run=int(self.folder.name), ports=published(ports))

    def _start_sandbox(self, ready: Prepared) -> None:
        held, task, request = self._held, ready.task, self._request
        joined = _JoinedCommands(
            task.folder / JOINED_LOCK, self._workspace.observer, self._outlast, self._leave
        )
        joined.unattended = bool(request.detached)
        joined.may_leave = bool(request.on_leave) and native.FORKS_GO_ON
        self._joined = held.enter_context(closing(joined))
        held.enter_context(task.mount_lock().take())
        load = partial(_load_next, has_changes=bool(bases.recorded(task.state.ledger, task.id)))
        self._sandbox = held.enter_context(
            Sandbox.start(
                ready.spec,
                ready.command,
                listen=self._recorder.answer,
                meanwhile=None if request.detached else load,
            )
        )
        held.callback(self._rescue_worktrees)
        # Options are remembered once they have proved to work.
        options.remember(task, ready.options)
        self._open_log(task)
        held.callback(self._recorder.stop)
        self._recorder.start(task)

    def _open_log(self, task: OpenTask) -> None:
        size, console = self._request.detached, None
        log = self._log = self._recorder.open_log(task)
        if self._sandbox.ports:
            log.update(ports=self._sandbox.ports)
        if size:
            from cowtask.sandbox.supervise.console import Console

            console = Console(log.folder, size, log.typed)

        def started(keeper: int | None) -> None:
            log.update(keeper=keeper)
            self.when_running(self._start)

        control = Control(
            log.folder,
            started=started,
            published=lambda ports: log.update(ports=ports),
            typed=log.typed,
            console=console,
            meter=self._recorder.meter,
        )
        self._sandbox.control = self._held.enter_context(closing(control))

    def _publish_more(self, ready: Prepared) -> tuple[tuple[int, int], ...]:
        """Ask the run that has the sandbox for this one's ports. Gives all that it publishes."""
        owner = run_records.owner(run_records.every(self._task_folder))
        if wanted := ready.options.get("publish"):
            from cowtask.sandbox.supervise import remote

            if owner is None:
                raise UsageError(
                    f"an older cowtask runs task {self._name}, and cannot publish more ports",
                    hint="join it without them, or wait for it to end",
                )
            remote.publish(owner.folder, wanted)
            with self._workspace.recording(self._name) as task:
                more = options.with_more_ports(task.row.options, wanted)
                task_rows.update(task.state.ledger, task.id, options=more)
            owner = run_records.read(owner.folder)
        return owner.ports if owner else ()

    def _result(self, ended: Exit) -> RunResult:
        assert self._began is not None
        if ended.error:
            self._recorder.could_not_start()
        confined = isolation.named(self._start.isolation).confines
        limit = self._recorder.limit_passed()
        self._ended = RunResult(
            start=self._start,
            exit_code=OVER_LIMIT.code if limit else ended.code,
            limit=limit,
            seconds=(self._command_ended or time.monotonic()) - self._began,
            timed_out=ended.timed_out,
            error=ended.error,
            hint=_NOT_FOUND if ended.not_found and confined else None,
            refused=tuple(visit.target for visit in self._sandbox.traffic if not visit.allowed),
        )
        return self._ended

    def _close_log(self) -> None:
        if self._log is None:
            return
        if self._began is None:
            self._log.withdraw()
            return
        self._log.end(self._ending(), self._ended.exit_code if self._ended else None)

    def _ending(self) -> run_records.Ending:
        code, by = self._ended.exit_code if self._ended else None, self._sandbox.ended_by
        if by == "stop" or (by is None and code == 128 + signal.SIGINT):
            return "stopped"
        return "interrupted" if by or code in (None, *_KILLED) else "exited"

    def _tell_end(self, notifier: Notifier) -> None:
        if self._told_end or not self._log or not (record := self._log.record).ending:
            return
        self._told_end = True
        # The user is at the terminal of a shell or a quick command that they have joined with.
        if not record.joined or record.agent or record.detached:
            by_itself = "failed" if record.exit_code else "finished"
            notifier.ended(
                by_itself if record.ending == "exited" else record.ending, record.exit_code
            )

    def _outlast(self, ended: Exit) -> None:
        """The command has ended before those that joined it."""
        self._command_ended = time.monotonic()
        self._streams.close()  # The reader of a pipe must not wait for the other commands.
        self._result(ended)
        self._recorder.outlast()
        self._close_log()
        if not (self._joined and self._joined.may_leave):
            # The recorder's notifier goes on, for an agent that has joined.
            self._tell_end(Notifier(self._workspace, self._name))

    def _leave(self) -> None:
        """Give the user their prompt back. A fork serves the sandbox, and this process exits."""
        assert self._joined and self._ended and self._request.on_leave
        if self._joined.shut_out():
            return
        with self._recorder.paused():
            if not _becomes_only_thread():
                return
            heard = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            with suppress(OSError):
                if heir := os.fork():
                    self._exit(heir, self._ended, self._request.on_leave)
                self._is_fork = self._told_end = self._joined.unattended = True
                os.setsid()
                os.chdir("/")
                with open(os.devnull, "r+b") as nothing:
                    for fd in (0, 1, 2):
                        os.dup2(nothing.fileno(), fd)
            signal.pthread_sigmask(signal.SIG_SETMASK, heard)

    def _exit(self, heir: int, result: RunResult, on_leave: Callable[[RunResult], None]) -> None:
        """Nothing may be closed or unlocked here, since the fork shares it."""
        try:
            self._sandbox.pass_to(heir)
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP):
                signal.signal(number, signal.SIG_IGN if number == signal.SIGINT else signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
            run_records.let_sandbox_end(self._task_folder)
            self._tell_end(Notifier(self._workspace, self._name))
            on_leave(result)
        finally:
            os._exit(result.exit_code)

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
            failed = not self._ended or self._ended.exit_code != 0
            self._recorder.finish(task, cut_short=self._ending() != "exited", failed=failed)
            large = _store_is_large(task.state)
        if large:
            from cowtask.runner.state import garbage

            with self._workspace.open() as state, state.write_lock() as lock:
                if lock.attempt():
                    state.hold(lock)
                    garbage.trim_if_large(state)


class _JoinedCommands:
    """Those that have joined a sandbox, as the run that started it sees them."""

    def __init__(
        self,
        lock: Path,
        observer: Observer,
        outlast: Callable[[Exit], None],
        leave: Callable[[], None],
    ) -> None:
        self._lock, self._observer = Lock(lock), observer
        self._outlast, self._leave = outlast, leave
        self.may_leave = self.unattended = False

    def shut_out(self) -> bool:
        return self._lock.is_mine or self._lock.attempt()

    def wait(self) -> None:
        with suppress(FileNotFoundError), open(self._lock.file, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)

    def outlast(self, ended: Exit) -> None:
        self._outlast(ended)

    def leave(self) -> None:
        self._leave()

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


def _becomes_only_thread() -> bool:
    deadline = time.monotonic() + _THREAD_PATIENCE
    for thread in threading.enumerate():
        if thread is not threading.current_thread():
            thread.join(max(0, deadline - time.monotonic()))
    return threading.active_count() == 1


def _store_is_large(state: State) -> bool:
    """The run has succeeded, so trouble with this question must not fail it."""
    with suppress(TaskError, OSError):
        return state.stored_bytes() > state.settings.keep_bytes
    return False


def _load_next(*, has_changes: bool) -> None:
    """While the sandbox starts, load what the end of this run will need."""
    for module in ("review.warnings", "git.comparison.compare"):
        import_module(f"cowtask.runner.{module}")
    if has_changes:
        _load_status()


def _load_status() -> None:
    """While the command works, load the status that is shown if it changes something."""
    for module in ("runner.review.status", "runner.policy.commands", "semantic.moved_files"):
        import_module(f"cowtask.{module}")
