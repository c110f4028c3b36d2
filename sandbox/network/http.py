"""Carrying a request that the proxy has allowed to its server, or to the user's own proxy."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from ipaddress import ip_address, ip_network
from urllib.parse import unquote_to_bytes, urlsplit

import anyio
import h11
from anyio.abc import ByteStream

from cowtask.lazy import NamedTuple
from cowtask.sandbox.network.relay import GONE, Rewound, splice
from cowtask.sandbox.network.rules import HostPattern, normal_host, parse_host

Headers = Sequence[tuple[bytes, bytes]]

_HOP_HEADERS = (
    b"connection",
    b"keep-alive",
    b"proxy-authenticate",
    b"proxy-authorization",
    b"proxy-connection",
    b"te",
)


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

    def leave_http(self) -> Rewound:
        """The stream, from the end of the last message on."""
        return Rewound(self.stream, self.http.trailing_data[0])


class Passage:
    """What happens to a request and its answer on their way. Here, nothing does."""

    def request(self, method: bytes, headers: Headers) -> Headers:
        return headers

    def answer(self, status: int, reason: bytes, headers: Headers) -> tuple[bytes, Headers]:
        return reason, headers

    async def body(self, server: Peer, client: Peer) -> None:
        await server.pass_body(client)

    async def upgraded(self, client: ByteStream, server: ByteStream) -> None:
        await splice(client, server)


class Upstream(NamedTuple):
    """A proxy to hand requests on to, and the headers that log in to it."""

    host: str
    port: int
    tls: bool
    login: tuple[tuple[bytes, bytes], ...]


def upstream_for(environ: Mapping[str, str], scheme: str, host: str, port: int) -> Upstream | None:
    """The proxy that the user's programs would use for this host, if any."""
    names = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
    name = next((name for name in names if environ.get(name)), None)
    exempt = (environ.get("no_proxy") or environ.get("NO_PROXY", "")).replace(",", " ").split()
    # Another machine's loopback is never what was meant.
    exempt += ["localhost", "127.0.0.0/8"]
    if name is None or any(_covers(entry, host, port) for entry in exempt):
        return None
    try:
        return _parse(environ[name])
    except ValueError:
        # The value may hold a password, so the message gives only the name.
        raise HttpError(502, f"{name} must be an http:// or https:// URL to be chained") from None


def _parse(value: str) -> Upstream:
    url = urlsplit(value if "://" in value else f"http://{value}")
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ValueError(url.scheme)
    login: tuple[tuple[bytes, bytes], ...] = ()
    if url.username:
        pair = unquote_to_bytes(f"{url.username}:{url.password or ''}")
        login = ((b"Proxy-Authorization", b"Basic " + b64encode(pair)),)
    tls = url.scheme == "https"
    return Upstream(normal_host(url.hostname), url.port or (443 if tls else 80), tls, login)


def _covers(entry: str, host: str, port: int) -> bool:
    """Whether an entry of NO_PROXY (`*`, a block, or a domain with what is under it) applies."""
    if entry == "*":
        return True
    with suppress(ValueError):
        if "/" in entry:
            return ip_address(host) in ip_network(entry, strict=False)
        domain = parse_host(entry.lstrip("*."))
        below = HostPattern(f"*.{domain.host}", domain.port)
        return domain.matches(host, port) or below.matches(host, port)
    return False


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
    """Answer a CONNECT. Both peers can then leave HTTP."""
    if via:
        headers = [(b"Host", to.authority.encode()), *via.login]
        request = h11.Request(method="CONNECT", target=to.authority, headers=headers)
        await server.send(request, h11.EndOfMessage())
        status = (await _answer(server)).status_code
        if status // 100 != 2:
            raise HttpError(502, f"your proxy {via.host} answered {status} for {to.authority}")
    await accept_tunnel(client)


async def accept_tunnel(client: Peer) -> None:
    while isinstance(await client.receive(), h11.Data):
        pass
    await client.send(h11.Response(status_code=200, headers=[], reason="Connection established"))


async def pass_plain(
    client: Peer,
    server: Peer,
    request: h11.Request,
    to: Destination,
    via: Upstream | None,
    passage: Passage,
) -> None:
    """Send a request for an http:// URL on, rebuilt from what was judged."""
    site = to.authority.removesuffix(":80")
    target = f"{f'http://{site}' if via else ''}{to.path}".encode("latin-1")
    more = [*(via.login if via else ()), (b"Connection", b"close")]
    await pass_request(client, server, request, site.encode(), target, more, passage)


async def pass_request(
    client: Peer,
    server: Peer,
    request: h11.Request,
    site: bytes,
    target: bytes,
    more: Headers,
    passage: Passage,
) -> None:
    """Send a request on, with `more` headers for this hop, and stream the answer back."""
    headers = [(b"Host", site), *passage.request(request.method, _end_to_end(request))]
    if any(name.lower() == b"upgrade" for name, _ in headers):
        more = [*(each for each in more if each[0] != b"Connection"), (b"Connection", b"Upgrade")]
    await server.send(h11.Request(method=request.method, target=target, headers=[*headers, *more]))
    failure = HttpError(502, f"{site.decode()} gave no HTTP answer")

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
        try:
            with suppress(*GONE, h11.ProtocolError):
                await _pass_answer(server, client, passage, closing=not more)
        except HttpError as error:
            failure = error
        group.cancel_scope.cancel()
    if client.http.our_state is h11.SWITCHED_PROTOCOL:
        await passage.upgraded(client.leave_http(), server.leave_http())
    elif client.http.our_state is h11.SEND_RESPONSE:
        raise failure


async def _pass_answer(server: Peer, client: Peer, passage: Passage, *, closing: bool) -> None:
    """With `closing`, the client's connection ends if the server's does."""
    while True:
        answer = await _answer(server)
        status = answer.status_code
        reason, headers = passage.answer(status, answer.reason, _end_to_end(answer))
        if status == 101:
            headers = [*headers, (b"Connection", b"Upgrade")]
        elif closing and status >= 200 and _is_last(answer):
            headers = [*headers, (b"Connection", b"close")]
        await client.send(type(answer)(status_code=status, headers=list(headers), reason=reason))
        if status == 101:
            return
        if isinstance(answer, h11.Response):
            await passage.body(server, client)
            return


def _is_last(answer: h11.Response | h11.InformationalResponse) -> bool:
    said = (value.lower() for name, value in answer.headers if name == b"connection")
    return answer.http_version < b"1.1" or any(b"close" in value for value in said)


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
