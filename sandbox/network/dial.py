"""Resolving names and opening connections, outside the sandbox."""

import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress

import anyio
from anyio.abc import ByteStream, SocketStream

from cowtask.sandbox.network.peer import HttpError
from cowtask.sandbox.network.relay import GONE
from cowtask.sandbox.network.upstream import Upstream

LOOPBACK = ("127.0.0.1", "::1")

_DEADLINE = 30.0
# An address that stays silent (broken IPv6, mostly) holds the next one up for this long only.
_HEAD_START = 0.25


async def resolve(host: str) -> list[str]:
    """The addresses of a name, best first; none if it does not resolve."""
    if host == "localhost" or host.endswith(".localhost"):
        return list(LOOPBACK)
    with suppress(OSError), anyio.move_on_after(_DEADLINE):
        answers = await anyio.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(answer[4][0] for answer in answers))
    return []


async def connect(addresses: Sequence[str], port: int) -> SocketStream:
    """Connect to the first address that answers. No name is looked up again."""
    opened: list[SocketStream] = []

    async def attempt(address: str, failed: anyio.Event) -> None:
        try:
            opened.append(await anyio.connect_tcp(address, port))
            group.cancel_scope.cancel()
        except OSError:
            failed.set()

    with anyio.move_on_after(_DEADLINE):
        async with anyio.create_task_group() as group:
            for address in addresses:
                failed = anyio.Event()
                group.start_soon(attempt, address, failed)
                with anyio.move_on_after(_HEAD_START):
                    await failed.wait()
    if not opened:
        raise HttpError(502, f"nothing answers on port {port} of {addresses[0]}")
    for spare in opened[1:]:
        await anyio.aclose_forcefully(spare)
    return opened[0]


async def connect_upstream(upstream: Upstream) -> ByteStream:
    """Connect to the user's own proxy. They chose it, so its address is not judged."""
    try:
        with anyio.fail_after(_DEADLINE):
            if not upstream.tls:
                return await anyio.connect_tcp(upstream.host, upstream.port)
            return await anyio.connect_tcp(
                upstream.host,
                upstream.port,
                ssl_context=ssl.create_default_context(),
                tls_standard_compatible=False,
            )
    except GONE:
        raise HttpError(502, f"your proxy {upstream.host} cannot be reached") from None
