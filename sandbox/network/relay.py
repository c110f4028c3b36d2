"""Accepting connections and copying bytes between them."""

import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn

import anyio
from anyio.abc import ByteStream, SocketStream

# These errors mean that a peer went away. They end that connection and never the run.
GONE = (
    *(OSError, anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.EndOfStream),
    anyio.BusyResourceError,  # A TLS peer asked for new keys while it was being written to.
)

# Further connections wait in the listen queue, so that a command cannot use up our descriptors.
MAX_CONNECTIONS = 256


class Rewound(ByteStream):
    """A stream that first gives again what has been read ahead."""

    def __init__(self, stream: ByteStream, ahead: bytes = b"") -> None:
        self._stream, self.ahead = stream, ahead

    async def look_ahead(self) -> bytes:
        data = await self._stream.receive()
        self.ahead += data
        return data

    async def receive(self, max_bytes: int = 65536) -> bytes:
        data, self.ahead = self.ahead[:max_bytes], self.ahead[max_bytes:]
        return data or await self._stream.receive(max_bytes)

    async def send(self, item: bytes) -> None:
        await self._stream.send(item)

    async def send_eof(self) -> None:
        await self._stream.send_eof()

    async def aclose(self) -> None:
        await self._stream.aclose()


class Overheard(Rewound):
    """A stream that calls `heard` whenever bytes have passed."""

    def __init__(self, stream: ByteStream, heard: Callable[[], None]) -> None:
        super().__init__(stream)
        self._heard = heard

    async def receive(self, max_bytes: int = 65536) -> bytes:
        data = await super().receive(max_bytes)
        self._heard()
        return data

    async def send(self, item: bytes) -> None:
        await super().send(item)
        self._heard()


async def splice(a: ByteStream | socket.socket, b: ByteStream | socket.socket) -> None:
    """Copy bytes both ways until both ways have ended or one breaks, then close both."""

    async def pump(source: ByteStream, sink: ByteStream) -> None:
        try:
            async for chunk in source:
                await sink.send(chunk)
            # Some protocols answer only after the request's end, so the other way stays open.
            await sink.send_eof()
        except (*GONE, NotImplementedError):  # TLS cannot close one way only
            group.cancel_scope.cancel()

    with suppress(*GONE):
        async with (
            await _stream(a) as first,
            await _stream(b) as second,
            anyio.create_task_group() as group,
        ):
            group.start_soon(pump, first, second)
            group.start_soon(pump, second, first)


async def accept_each(
    listener: socket.socket, handle: Callable[[SocketStream], Awaitable[None]]
) -> NoReturn:
    """Run `handle` for every connection until cancelled. The listener stays the caller's."""
    places = anyio.Semaphore(MAX_CONNECTIONS)

    async def attend(connection: socket.socket) -> None:
        try:
            with connection, suppress(*GONE):
                async with await _adopt(connection) as stream:
                    await handle(stream)
        finally:
            places.release()

    listener.setblocking(False)
    async with anyio.create_task_group() as group:
        while True:
            await places.acquire()
            group.start_soon(attend, await accept(listener))
    raise AssertionError("only cancellation ends the loop")


async def accept(listener: socket.socket) -> socket.socket:
    while True:
        await anyio.wait_readable(listener)
        try:
            return listener.accept()[0]
        except OSError:
            # The client gave up, or descriptors ran out for a moment.
            await anyio.sleep(0.05)


async def _stream(end: ByteStream | socket.socket) -> ByteStream:
    return await _adopt(end) if isinstance(end, socket.socket) else end


async def _adopt(connection: socket.socket) -> SocketStream:
    try:
        return await SocketStream.from_socket(connection)
    except ValueError as error:
        connection.close()
        raise ConnectionResetError("the peer left before it was attended to") from error
