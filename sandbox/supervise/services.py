"""What the supervisor serves beside the proxy: the hook socket and the published ports."""

import os
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
import anyio.to_thread
from anyio.abc import ByteStream

from cowtask.sandbox.confine import control
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.network.relay import GONE, accept_each, splice

MAX_REQUEST = 8 << 20
_PATIENCE = 30
_LINGER = 1.0


async def answer_hooks(listen: Callable[[bytes], bytes], listener: socket.socket) -> None:
    """One request and one reply a connection. One that is too long or too slow gets none."""
    in_turn = anyio.CapacityLimiter(1)

    async def attend(stream: ByteStream) -> None:
        request = bytearray()
        with anyio.fail_after(_PATIENCE):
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
    if connected := control.connect(runtime):
        with connected[0] as connection, suppress(SandboxError):
            for fd in control.fetch(connection, "dial", str(port)):
                return socket.socket(fileno=fd)
    return None
