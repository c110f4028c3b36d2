"""Following a command that takes its time: its signals, its terminal, its hooks and its ports.

Only this module and the proxy need the event loop, which is slow to load.
"""

import asyncio
import hmac
import selectors
import signal
import socket
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent import futures
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import anyio
from anyio.abc import ByteStream, TaskGroup

from cowtask.sandbox.confine import access
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.inside import wire
from cowtask.sandbox.limits import Passed
from cowtask.sandbox.network.relay import GONE, accept, accept_each, splice
from cowtask.sandbox.spec import Exit
from cowtask.sandbox.supervise import lending
from cowtask.sandbox.supervise.control import Control
from cowtask.sandbox.supervise.job import (
    KILLED,
    OVER_LIMIT,
    TIMED_OUT,
    Job,
    Joined,
    Services,
    on_main_thread,
    suspend,
)
from cowtask.sandbox.supervise.terminal import Terminal

# Seconds between asking a command to end and ending it.
GRACE = 2.0
_GLANCE = 0.25
# People press Ctrl-C several times to leave a command. For this long, that ends no joined one.
_QUIET_WAIT = 1.0

MAX_REQUEST = 8 << 20
_HOOK_PATIENCE = 30
_LINGER = 1.0
_REQUEST_PATIENCE = 5
_LENGTH = 4
"""The bytes before each message's words."""

_Result = TypeVar("_Result")
Publish = Callable[[Iterable[tuple[int, int]]], Services]


def follow_blocking(
    job: Job, services: Services, publish: Publish, joined: Joined | None, ended: Exit | None
) -> Exit:
    following = partial(follow, job, services, publish, joined, ended)
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        # A thread has one event loop, and this one's is the caller's, as in a notebook.
        with futures.ThreadPoolExecutor(1) as pool:
            return pool.submit(anyio.run, following).result()
    if not (joined and joined.may_leave):
        return anyio.run(following)
    # A loop that stands still and has no threads can go on in a forked process, with all of its
    # connections. Unlike epoll, poll keeps nothing in the kernel that the two would share.
    new_loop = partial(asyncio.SelectorEventLoop, selectors.PollSelector())
    with asyncio.Runner(loop_factory=new_loop) as runner:
        loop, pause = runner.get_loop(), _Pause()
        with futures.ThreadPoolExecutor() as pool:
            loop.set_default_executor(pool)
            task = loop.create_task(following(pause))
            task.add_done_callback(lambda _: pause.wanted.set())
            loop.run_until_complete(pause.wanted.wait())
        loop.set_default_executor(futures.ThreadPoolExecutor())
        if not task.done():
            joined.leave()
        pause.over.set()
        return loop.run_until_complete(task)


class _Pause:
    def __init__(self) -> None:
        self.wanted, self.over = asyncio.Event(), asyncio.Event()


async def follow(
    job: Job,
    services: Services,
    publish: Publish,
    joined: Joined | None,
    ended: Exit | None,
    pause: _Pause | None = None,
) -> Exit:
    """`ended` is the command's end, if that has been heard already."""
    try:
        return await _Follower(job, services, publish, pause).run(joined, ended)
    except BaseExceptionGroup as errors:
        error: BaseException = errors
        while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        raise error from error.__cause__


class _Follower:
    def __init__(
        self, job: Job, services: Services, publish: Publish, pause: _Pause | None
    ) -> None:
        self._job, self._services, self._publish, self._pause = job, services, publish, pause
        self._timed_out = self._terminated = False
        self._patience = anyio.CancelScope()

    async def run(self, joined: Joined | None, ended: Exit | None) -> Exit:
        async with anyio.create_task_group() as group:
            for listener in self._services:
                group.start_soon(self._serve, listener)
            if self._job.control:
                group.start_soon(self._take_requests, self._job.control, group)
            result = ended or self._job.early_end or await self._follow_command()
            if self._job.console:
                self._job.console.close()
            if joined and not joined.shut_out():
                await self._outlast(joined, result)
            group.cancel_scope.cancel()
        return result

    async def _outlast(self, joined: Joined, ended: Exit) -> None:
        if self._terminated and not (self._pause or joined.unattended):
            return  # SIGTERM is meant for the whole program, which has no way to leave.
        self._job.detach()
        await _in_thread(partial(joined.outlast, ended))
        if self._pause:
            self._pause.wanted.set()
            await self._pause.over.wait()
        with suppress(BlockingIOError):  # These signals were for the command.
            self._job.signals.recv(4096, socket.MSG_DONTWAIT)
        async with anyio.create_task_group() as group:
            group.start_soon(self._heed_while_waiting, joined, group.cancel_scope)
            while not joined.shut_out():
                await _in_thread(joined.wait, abandon=True)
            group.cancel_scope.cancel()

    async def _heed_while_waiting(self, joined: Joined, wait: anyio.CancelScope) -> None:
        with anyio.move_on_after(None if joined.unattended else _QUIET_WAIT) as quiet:
            await self._await_signal(joined, signal.SIGTERM)
        if quiet.cancelled_caught:
            joined.announce_wait()
            await self._await_signal(joined, signal.SIGTERM, signal.SIGINT)
        wait.cancel()

    async def _await_signal(self, joined: Joined, *numbers: int) -> None:
        heard = b""
        while not any(number in heard for number in numbers):
            if signal.SIGTSTP in heard and on_main_thread() and not joined.unattended:
                suspend(whole_job=False)
            await anyio.wait_readable(self._job.signals)
            heard = self._job.signals.recv(64)

    async def _follow_command(self) -> Exit:
        job, ended = self._job, None
        heard = job.meter.heard if job.meter else lambda: None
        async with anyio.create_task_group() as group:
            group.start_soon(self._pass_signals)
            if job.deadline is not None:
                group.start_soon(self._time_out, job.deadline)
            if job.console:
                group.start_soon(job.console.keep_output, heard)
                group.start_soon(job.console.pass_keys)
            if job.terminal:
                group.start_soon(_relay_keys, job.terminal, job.control)
                group.start_soon(_relay_output, job.terminal, heard)
                group.start_soon(self._watch, job.terminal)
            with self._patience:
                while ended is None:
                    await anyio.wait_readable(job.connection)
                    ended = job.hear()
            group.cancel_scope.cancel()
        result = job.conclude(ended or KILLED)
        return TIMED_OUT if self._timed_out and result is not OVER_LIMIT else result

    async def _serve(self, listener: socket.socket) -> None:
        await anyio.wait_readable(listener)
        await self._services[listener](listener)

    async def _take_requests(self, control: Control, group: TaskGroup) -> None:
        control.listener.setblocking(False)
        while True:
            group.start_soon(self._answer, control, await accept(control.listener), group)

    async def _answer(self, control: Control, client: socket.socket, group: TaskGroup) -> None:
        with client, ExitStack() as stack, suppress(OSError):
            client.settimeout(_REQUEST_PATIENCE)
            # Older kernels let a Landlock sandbox connect to any socket, but not read the key.
            key = control.key.encode()
            with anyio.fail_after(_REQUEST_PATIENCE):
                await anyio.wait_readable(client)
                if not hmac.compare_digest(client.recv(_LENGTH + len(key))[_LENGTH:], key):
                    return
                await anyio.wait_readable(client)
            (request, *words), fds = wire.receive(client)
            sockets = [stack.enter_context(socket.socket(fileno=fd)) for fd in fds]
            if request == "stop":
                # A second SIGTERM makes some programs skip their clean-up.
                if self._job.ended_by != "stop":
                    self._job.ended_by = "stop"
                    self._end(signal.SIGTERM.value)
            elif request == "spent" and control.meter:
                wire.send(client, "spent", *map(str, control.meter.take()))
                control.meter.expect_work()
            elif request == "over-budget" and control.meter:
                control.meter.end(Passed("budget"))
                wire.send(client, "ending")
            elif request == "publish":
                wire.send(client, *self._publish_more(words, group))
            elif request == "keys" and control.keyring:
                await lending.borrow(control.keyring, client, words[0])
            elif request == "follow" and control.console:
                await control.console.tell_of_output(client)
            elif request == "attach" and control.console:
                await control.console.attend(client, sockets[0], (int(words[0]), int(words[1])))

    def _publish_more(self, words: list[str], group: TaskGroup) -> tuple[str, ...]:
        pairs = (word.split(":") for word in words)
        try:
            listeners = self._publish((int(outer), int(inner)) for outer, inner in pairs)
        except SandboxError as error:
            return "failed", error.message, error.hint or ""
        for listener in listeners:
            group.start_soon(self._serve, listener)
        return ("published",)

    async def _pass_signals(self) -> None:
        while True:
            await anyio.wait_readable(self._job.signals)
            for number in self._job.signals.recv(64):
                self._terminated |= number == signal.SIGTERM
                if number in (signal.SIGTERM, signal.SIGHUP):
                    self._job.ended_by = self._job.ended_by or "signal"
                    self._end(number)
                else:
                    self._job.pass_on(number)

    async def _watch(self, terminal: Terminal) -> None:
        """Poll for a resize, which only the main thread is told of, and for unread input."""
        while True:
            waited = terminal.line_waits
            await anyio.sleep(_GLANCE)
            terminal.resize()
            if waited and terminal.line_waits:
                self._job.resume_with_keys(terminal, insist=False)

    async def _time_out(self, deadline: float) -> None:
        await anyio.sleep(max(0, deadline - time.monotonic()))
        # It may have ended in time, while the event loop was loading.
        self._timed_out = not self._job.has_ended()
        self._end(signal.SIGTERM.value)

    def _end(self, number: int) -> None:
        """Ask the command to end. When we hang up after the grace, its keeper kills it."""
        self._job.ask_to_end(number)
        self._patience.deadline = min(self._patience.deadline, anyio.current_time() + GRACE)


async def _relay_keys(terminal: Terminal, control: Control | None) -> None:
    with suppress(OSError):
        while True:
            if not terminal.taken:
                taken = anyio.Event()
                terminal.when_taken = taken.set
                await taken.wait()
            await anyio.wait_readable(terminal.input)
            if not terminal.taken:
                continue
            if not (keys := terminal.read_keys()):
                return
            if control:
                control.typed(keys)
            while keys:
                await anyio.wait_writable(terminal.master)
                keys = terminal.type(keys)


async def _relay_output(terminal: Terminal, heard: Callable[[], None]) -> None:
    while True:
        await anyio.wait_readable(terminal.master)
        while terminal.has_output():
            await anyio.wait_writable(terminal.output)
            terminal.show()
            heard()


async def answer_hooks(listen: Callable[[bytes], bytes], listener: socket.socket) -> None:
    """One request and one reply a connection. One that is too long or too slow gets none."""
    in_turn = anyio.Lock()

    async def attend(stream: ByteStream) -> None:
        request = bytearray()
        with anyio.fail_after(_HOOK_PATIENCE):
            async for chunk in stream:
                request += chunk
                if len(request) > MAX_REQUEST:
                    return
        async with in_turn:
            reply = await _in_thread(partial(listen, bytes(request)))
        await stream.send(reply)

    await accept_each(listener, attend)


async def _in_thread(work: Callable[[], _Result], *, abandon: bool = False) -> _Result:
    """Unlike anyio's, this thread ends with its work, so that an idle process can be forked."""
    outcome: futures.Future[_Result] = futures.Future()
    done, working = socket.socketpair()

    def run() -> None:
        with working:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

    with done, anyio.CancelScope(shield=not abandon):
        threading.Thread(target=run, daemon=True).start()
        await anyio.wait_readable(done)
    return outcome.result()


async def publish(port: int, runtime: Path | None, listener: socket.socket) -> None:
    """Carry connections to `port`: in the sandbox at `runtime`, or else on our own loopback."""

    async def attend(client: ByteStream) -> None:
        async with _lingering():
            with suppress(*GONE):
                if runtime is None:
                    await splice(client, await anyio.connect_tcp("localhost", port))
                elif server := await _in_thread(partial(_dial, runtime, port)):
                    await splice(client, server)

    await accept_each(listener, attend)


@asynccontextmanager
async def _lingering() -> AsyncIterator[None]:
    """Outlast the run's end for a moment: a server may answer and exit, as at a login."""
    scope = anyio.CancelScope(shield=True)

    async def await_the_end() -> None:
        try:
            await anyio.sleep_forever()
        finally:
            scope.deadline = anyio.current_time() + _LINGER

    async with anyio.create_task_group() as group:
        group.start_soon(await_the_end)
        with scope:
            yield
        group.cancel_scope.cancel()


def _dial(runtime: Path, port: int) -> socket.socket | None:
    if connected := access.connect(runtime):
        with connected[0] as connection, suppress(SandboxError):
            for fd in access.fetch(connection, "dial", str(port)):
                return socket.socket(fileno=fd)
    return None
