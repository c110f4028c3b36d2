"""Carrying one request, already judged, to its server and the answer back."""

from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

import anyio
import h11

from cowtask.sandbox.network.peer import HttpError, Peer
from cowtask.sandbox.network.relay import GONE
from cowtask.sandbox.network.rules import HostPattern, normal_host
from cowtask.sandbox.network.upstream import Upstream

_HOP_HEADERS = (
    b"connection",
    b"keep-alive",
    b"proxy-authenticate",
    b"proxy-authorization",
    b"proxy-connection",
    b"te",
)


class Destination(NamedTuple):
    """Where a request wants to go. A tunnel has no path."""

    host: str
    port: int
    path: str | None

    @property
    def authority(self) -> str:
        return str(HostPattern(self.host, self.port))


def destination_of(request: h11.Request) -> Destination:
    """Read the target of a request to a proxy."""
    target = request.target.decode("latin-1")
    tunnel = request.method == b"CONNECT"
    with suppress(ValueError):
        url = urlsplit(f"//{target}" if tunnel else target)
        host = normal_host(url.hostname or "")
        if tunnel and url.port:
            return Destination(host, url.port, None)
        if url.scheme == "http" and url.port != 0:
            path = target[len(f"http://{url.netloc}") :]
            return Destination(host, url.port or 80, path if path[:1] == "/" else f"/{path}")
    raise HttpError(400, "this proxy takes CONNECT HOST:PORT, or a request for a full http:// URL")


async def open_tunnel(client: Peer, server: Peer, to: Destination, via: Upstream | None) -> None:
    """Answer a CONNECT, and carry bytes until either side ends."""
    if via:
        headers = [(b"Host", to.authority.encode()), *via.login]
        request = h11.Request(method="CONNECT", target=to.authority, headers=headers)
        await server.send(request, h11.EndOfMessage())
        status = (await _answer(server)).status_code
        if status // 100 != 2:
            raise HttpError(502, f"your proxy {via.host} answered {status} for {to.authority}")
    while isinstance(await client.receive(), h11.Data):
        pass
    await client.send(h11.Response(status_code=200, headers=[], reason="Connection established"))
    await client.tunnel(server)


async def pass_request(
    client: Peer, server: Peer, request: h11.Request, to: Destination, via: Upstream | None
) -> None:
    """Send a plain request on, rebuilt from what was judged, and stream the answer back."""
    site = to.authority.removesuffix(":80")
    headers = [(b"Host", site.encode()), *_end_to_end(request), *(via.login if via else ())]
    upgrade = any(name == b"upgrade" for name, _ in request.headers)
    headers.append((b"Connection", b"Upgrade" if upgrade else b"close"))
    target = f"{f'http://{site}' if via else ''}{to.path}".encode("latin-1")
    await server.send(h11.Request(method=request.method, target=target, headers=headers))

    async def upload() -> None:
        try:
            await client.pass_body(server)
        except (*GONE, h11.ProtocolError):
            # A server that stopped reading may still have answered. A client that left needs none.
            if client.http.their_state is h11.ERROR:
                group.cancel_scope.cancel()

    # Both ways at once: a server may answer, or say "100 Continue", before the body is sent.
    async with anyio.create_task_group() as group:
        group.start_soon(upload)
        with suppress(*GONE, h11.ProtocolError, HttpError):
            await _pass_answer(server, client)
        group.cancel_scope.cancel()
    if client.http.our_state is h11.SWITCHED_PROTOCOL:
        await client.tunnel(server)
    elif client.http.our_state is h11.SEND_RESPONSE:
        raise HttpError(502, f"{to.authority} gave no HTTP answer")


async def _pass_answer(server: Peer, client: Peer) -> None:
    while True:
        answer = await _answer(server)
        headers = _end_to_end(answer)
        if answer.status_code == 101:
            headers.append((b"Connection", b"Upgrade"))
        await client.send(
            type(answer)(status_code=answer.status_code, headers=headers, reason=answer.reason)
        )
        if answer.status_code == 101:
            return
        if isinstance(answer, h11.Response):
            await server.pass_body(client)
            return


async def _answer(server: Peer) -> h11.Response | h11.InformationalResponse:
    with suppress(*GONE, h11.ProtocolError):
        event = await server.receive()
        if isinstance(event, h11.Response | h11.InformationalResponse):
            return event
    raise HttpError(502, "the other end gave no HTTP answer")


def _end_to_end(
    message: h11.Request | h11.Response | h11.InformationalResponse,
) -> list[tuple[bytes, bytes]]:
    dropped = {b"host", *_HOP_HEADERS}
    # With two framings, the next hop could find a second request, never judged, in the body.
    if any(name == b"transfer-encoding" for name, _ in message.headers):
        dropped.add(b"content-length")
    return [item for item in message.headers.raw_items() if item[0].lower() not in dropped]
