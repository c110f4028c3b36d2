"""Following a command that takes its time: its signals, its terminal, its hooks and its ports.

Only this module and the proxy need the event loop, which is slow to load.
"""

import asyncio
import os
import signal
import socket
import time
from collections.abc import AsyncIterator, Callable
from concurrent import futures
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
import anyio.to_thread
from anyio.abc import ByteStream

from cowtask.sandbox.confine import access
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.network.relay import GONE, accept_each, splice
from cowtask.sandbox.spec import Exit
from cowtask.sandbox.supervise.job import (
    KILLED,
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


def follow_blocking(
    job: Job, services: Services, joined: Joined | None, ended: Exit | None
) -> Exit:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        # A thread has one event loop, and this one's is the caller's, as in a notebook.
        with futures.ThreadPoolExecutor(1) as pool:
            return pool.submit(anyio.run, follow, job, services, joined, ended).result()
    return anyio.run(follow, job, services, joined, ended)


async def follow(job: Job, services: Services, joined: Joined | None, ended: Exit | None) -> Exit:
    """`ended` is the command's end, if that has been heard already."""
    try:
        return await _Follower(job, services).run(joined, ended)
    except BaseExceptionGroup as errors:
        error: BaseException = errors
        while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        raise error from error.__cause__


class _Follower:
    def __init__(self, job: Job, services: Services) -> None:
        self._job, self._services = job, services
        self._timed_out = self._terminated = False
        self._patience = anyio.CancelScope()

    async def run(self, joined: Joined | None, ended: Exit | None) -> Exit:
        async with anyio.create_task_group() as group:
            for listener in self._services:
                group.start_soon(self._serve, listener)
            result = ended or await self._follow_command()
            if joined and not self._terminated and not joined.shut_out():
                await self._wait_for(joined)
            group.cancel_scope.cancel()
        return result

    async def _wait_for(self, joined: Joined) -> None:
        self._job.detach()
        await anyio.to_thread.run_sync(joined.outlast)
        began, announced = anyio.current_time(), False
        while not joined.shut_out():
            waited = anyio.current_time() - began
            heard = b""
            with anyio.move_on_after(min(0.01 + waited / 10, _GLANCE)):
                await anyio.wait_readable(self._job.signals)
                heard = self._job.signals.recv(64)
            if signal.SIGTERM in heard or (announced and signal.SIGINT in heard):
                return
            if signal.SIGTSTP in heard and on_main_thread():
                suspend(whole_job=False)
            if not announced and waited > _QUIET_WAIT:
                announced = True
                joined.announce_wait()

    async def _follow_command(self) -> Exit:
        job, ended = self._job, None
        async with anyio.create_task_group() as group:
            group.start_soon(self._pass_signals)
            if job.deadline is not None:
                group.start_soon(self._time_out, job.deadline)
            if job.terminal:
                group.start_soon(_relay_keys, job.terminal)
                group.start_soon(_relay_output, job.terminal)
                group.start_soon(self._watch, job.terminal)
            with self._patience:
                while ended is None:
                    await anyio.wait_readable(job.connection)
                    ended = job.hear()
            group.cancel_scope.cancel()
        return TIMED_OUT if self._timed_out else ended or KILLED

    async def _serve(self, listener: socket.socket) -> None:
        await anyio.wait_readable(listener)
        await self._services[listener](listener)

    async def _pass_signals(self) -> None:
        while True:
            await anyio.wait_readable(self._job.signals)
            for number in self._job.signals.recv(64):
                self._terminated |= number == signal.SIGTERM
                if number in (signal.SIGTERM, signal.SIGHUP):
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
        self._timed_out = not self._job.has_news()
        self._end(signal.SIGTERM.value)

    def _end(self, number: int) -> None:
        """Ask the command to end. When we hang up after the grace, its keeper kills it."""
        self._job.pass_on(number)
        self._job.send_signal(signal.SIGCONT.value)
        self._patience.deadline = min(self._patience.deadline, anyio.current_time() + GRACE)


async def _relay_keys(terminal: Terminal) -> None:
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
            while keys:
                await anyio.wait_writable(terminal.master)
                keys = terminal.type(keys)


async def _relay_output(terminal: Terminal) -> None:
    while True:
        await anyio.wait_readable(terminal.master)
        while terminal.has_output():
            await anyio.wait_writable(terminal.output)
            terminal.show()


async def answer_hooks(listen: Callable[[bytes], bytes], listener: socket.socket) -> None:
    """One request and one reply a connection. One that is too long or too slow gets none."""
    in_turn = anyio.CapacityLimiter(1)

    async def attend(stream: ByteStream) -> None:
        request = bytearray()
        with anyio.fail_after(_HOOK_PATIENCE):
            async for chunk in stream:
                request += chunk
                if len(request) > MAX_REQUEST:
                    return
        await stream.send(await anyio.to_thread.run_sync(listen, bytes(request), limiter=in_turn))

    await accept_each(listener, attend)


def open_port(port: int) -> socket.socket:
    """Listen on the host's loopback, for a port to publish."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise SandboxError(
            f"port {port} cannot be published: {reason}",
            "choose another with `--publish HOSTPORT:PORT`",
        ) from None


async def publish(port: int, runtime: Path | None, listener: socket.socket) -> None:
    """Carry connections to `port`: in the sandbox at `runtime`, or else on our own loopback."""

    async def attend(client: ByteStream) -> None:
        async with _lingering():
            with suppress(*GONE):
                if runtime is None:
                    await splice(client, await anyio.connect_tcp("localhost", port))
                elif server := await anyio.to_thread.run_sync(_dial, runtime, port):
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
