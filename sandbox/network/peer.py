"""One end of an HTTP/1.1 connection: h11 on a stream."""

from http import HTTPStatus

import anyio
import h11
from anyio.abc import ByteStream

from cowtask.sandbox.network.relay import splice


class HttpError(Exception):
    """Why a request was not carried out, in words for the command that made it."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Peer:
    """Sends and receives HTTP events, playing `role`."""

    def __init__(self, stream: ByteStream, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.stream = stream
        self.http = h11.Connection(role)

    async def send(self, *events: h11.Event) -> None:
        if data := b"".join(self.http.send(event) or b"" for event in events):
            await self.stream.send(data)

    async def receive(self) -> h11.Event:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            try:
                self.http.receive_data(await self.stream.receive())
            except anyio.EndOfStream:
                self.http.receive_data(b"")
        if not isinstance(event, h11.Event):
            raise h11.RemoteProtocolError("data arrived out of turn")
        return event

    async def pass_body(self, other: "Peer") -> None:
        """Stream the body of the message being received on to `other`."""
        while isinstance(event := await self.receive(), h11.Data):
            await other.send(event)
        await other.send(h11.EndOfMessage())

    async def refuse(self, error: HttpError) -> None:
        """Answer with an error, unless an answer has begun."""
        if self.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
            return
        body = f"cowtask: {error}\n".encode()
        headers = [
            ("Content-Type", "text/plain; charset=utf-8"),
            ("Content-Length", str(len(body))),
            ("Connection", "close"),
        ]
        # Most clients show only the reason phrase of a failed CONNECT.
        phrase = f"{HTTPStatus(error.status).phrase} (cowtask: {error})".encode("ascii", "replace")
        head = h11.Response(status_code=error.status, headers=headers, reason=phrase)
        await self.send(head, h11.Data(body), h11.EndOfMessage())

    async def tunnel(self, other: "Peer") -> None:
        """Leave HTTP and join the two streams, starting with what was read ahead."""
        for source, sink in ((self, other), (other, self)):
            if early := source.http.trailing_data[0]:
                await sink.stream.send(early)
        await splice(self.stream, other.stream)
