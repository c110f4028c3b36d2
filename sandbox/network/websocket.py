"""Changing the contents of a server's WebSocket frames, as they come."""

from collections.abc import Callable
from typing import Protocol

import anyio
from anyio.abc import ByteStream
from anyio.streams.buffered import BufferedByteReceiveStream

_FINAL, _CONTROL, _RESERVED, _OPCODE, _MASKED = 0x80, 0x08, 0x70, 0x0F, 0x80
_LONGEST_CONTROL = 125
# A longer frame goes on as several, which is the same message to its reader.
_LONGEST_FRAME = 1 << 20


class Rewrite(Protocol):
    def __call__(self, data: bytes, *, last: bool) -> bytes:
        """The next part of one message."""


class Rewritten(ByteStream):
    """A stream to a server. Each message from it goes through a new `rewrite()`."""

    def __init__(self, server: ByteStream, rewrite: Callable[[], Rewrite]) -> None:
        self._server, self._rewrite = server, rewrite
        self._incoming = BufferedByteReceiveStream(server)
        self._message = rewrite()
        self._first = self._left = 0
        """The first byte of the frame that is being read, and how much of the frame is left."""

    async def receive(self, max_bytes: int = 0) -> bytes:
        """One whole frame, however long."""
        try:
            if not self._left:
                await self._read_head()
            data = await self._incoming.receive_exactly(min(self._left, _LONGEST_FRAME))
        except anyio.IncompleteRead:
            raise anyio.EndOfStream from None
        self._left -= len(data)
        first = self._first & ~_FINAL if self._left else self._first
        self._first &= ~_OPCODE
        if first & _CONTROL:
            return _frame(first, self._rewrite()(data, last=True)[:_LONGEST_CONTROL])
        return _frame(first, self._message(data, last=bool(first & _FINAL)))

    async def _read_head(self) -> None:
        self._first, size = await self._incoming.receive_exactly(2)
        # No extension was agreed on, and only clients scramble their frames.
        if self._first & _RESERVED or size & _MASKED:
            raise anyio.BrokenResourceError
        if size > _LONGEST_CONTROL:
            size = int.from_bytes(await self._incoming.receive_exactly(2 if size == 126 else 8))
        self._left = size

    async def send(self, item: bytes) -> None:
        await self._server.send(item)

    async def send_eof(self) -> None:
        await self._server.send_eof()

    async def aclose(self) -> None:
        await self._server.aclose()


def _frame(first: int, data: bytes) -> bytes:
    if len(data) <= _LONGEST_CONTROL:
        return bytes((first, len(data))) + data
    mark, width = (126, 2) if len(data) < 1 << 16 else (127, 8)
    return bytes((first, mark)) + len(data).to_bytes(width) + data
