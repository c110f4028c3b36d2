"""The one way out of a sandbox's network namespace: an HTTP and CONNECT proxy outside it.

A request is judged twice: by its name before that is resolved, and then by its addresses.
"""

import socket
import ssl
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network

import anyio
import h11
from anyio.abc import ByteStream, SocketAttribute, SocketStream

from cowtask.sandbox.network.http import (
    Destination,
    HttpError,
    Peer,
    Upstream,
    destination_of,
    open_tunnel,
    pass_request,
    upstream_for,
)
from cowtask.sandbox.network.relay import GONE, accept_each, splice
from cowtask.sandbox.network.rules import Network, Visit

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Not on the internet, though some supported Python calls them global. The last is Azure's agent.
_ALSO_PRIVATE = tuple(
    ip_network(text) for text in ("192.0.0.0/24", "192.88.99.0/24", "3fff::/20", "168.63.129.16/32")
)
# No stranger can register a name under these.
_PRIVATE_DOMAINS = (".localhost", ".local", ".internal", ".home.arpa", ".lan", ".corp", ".test")

LOOPBACK = ("127.0.0.1", "::1")
_DEADLINE = 30.0
# An address that stays silent (broken IPv6, mostly) holds the next one up for this long only.
_HEAD_START = 0.25
# Counted apart for allowed and refused hosts, so that a flood of one cannot hide the other.
MAX_VISITS = 200
Resolver = Callable[[str], Awaitable[list[str]]]


class Reach(Enum):
    """How far a request for some name may go."""

    NOWHERE = auto()
    PUBLIC = auto()
    ANYWHERE = auto()


def reach_of(network: Network, host: str, port: int) -> Reach:
    """Judge a name before it is resolved: a lookup alone would carry data out of `listed`."""
    if network.mode == "host":
        return Reach.ANYWHERE
    matching = [pattern for pattern in network.patterns() if pattern.matches(host, port)]
    # Strangers own names under many public domains, and can point one at the user's machine.
    if any(not pattern.wild or is_private_name(host) for pattern in matching):
        return Reach.ANYWHERE
    if matching or (network.mode == "public" and not is_private_name(host)):
        return Reach.PUBLIC
    return Reach.NOWHERE


def is_private_name(host: str) -> bool:
    """Whether a name can only mean something on the user's own machine or network."""
    return host.endswith(_PRIVATE_DOMAINS) or ("." not in host and ":" not in host)


def is_public(text: str) -> bool:
    """Whether an address is on the internet. One that wraps an IPv4 address is judged by that."""
    address = _unwrapped(ip_address(text))
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    special = address.is_multicast or any(address in block for block in _ALSO_PRIVATE)
    return address.is_global and not special


def permitted(reach: Reach, addresses: Sequence[str]) -> list[str]:
    """Those of a name's addresses that may be connected to, in their order."""
    if reach is Reach.NOWHERE:
        return []
    return [address for address in addresses if reach is Reach.ANYWHERE or is_public(address)]


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


async def _resolve(host: str) -> list[str]:
    """The addresses of a name, best first; none if it does not resolve."""
    if host == "localhost" or host.endswith(".localhost"):
        return list(LOOPBACK)
    with suppress(OSError), anyio.move_on_after(_DEADLINE):
        answers = await anyio.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(answer[4][0] for answer in answers))
    return []


async def _connect(addresses: Sequence[str], port: int) -> SocketStream:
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


async def _connect_upstream(upstream: Upstream) -> ByteStream:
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


class Proxy:
    """Judges each request by `network`. `environ` is the user's, and may name their own proxy."""

    def __init__(
        self, network: Network, environ: Mapping[str, str], *, resolve: Resolver = _resolve
    ) -> None:
        self._network = network
        self._environ = dict(environ)
        self._resolve = resolve
        self._visits: list[Visit] = []

    @property
    def traffic(self) -> tuple[Visit, ...]:
        """The hosts asked for so far, each once, in order."""
        return tuple(self._visits)

    async def serve(self, listener: socket.socket) -> None:
        """Answer proxy requests on `listener` until cancelled."""
        await accept_each(listener, self._attend)

    async def forward(self, listener: socket.socket, port: int) -> None:
        """Carry connections to `listener` on to the user's `localhost:port`, until cancelled."""

        async def carry(client: ByteStream) -> None:
            allowed = reach_of(self._network, "localhost", port) is Reach.ANYWHERE
            self._note(Visit("localhost", port, allowed))
            if allowed:
                with suppress(HttpError):
                    await splice(client, await _connect(LOOPBACK, port))

        await accept_each(listener, carry)

    async def _attend(self, stream: ByteStream) -> None:
        client = Peer(stream, h11.SERVER)
        with suppress(h11.LocalProtocolError):
            try:
                while isinstance(request := await client.receive(), h11.Request):
                    await self._answer(client, request)
                    if {*client.http.states.values()} != {h11.DONE}:
                        return
                    client.http.start_next_cycle()
            except h11.RemoteProtocolError:
                await client.refuse(HttpError(400, "this is not an HTTP/1 request"))
            except HttpError as error:
                await client.refuse(error)

    async def _answer(self, client: Peer, request: h11.Request) -> None:
        to = destination_of(request)
        via = upstream_for(self._environ, "http" if to.path else "https", to.host, to.port)
        async with await self._open(to, via) as stream:
            server = Peer(stream, h11.CLIENT)
            if to.path:
                await pass_request(client, server, request, to, via)
            else:
                await open_tunnel(client, server, to, via)

    async def _open(self, to: Destination, via: Upstream | None) -> ByteStream:
        reach = reach_of(self._network, to.host, to.port)
        if reach is Reach.NOWHERE:
            raise self._refusal(to, "is not an allowed host")
        found = await self._resolve(to.host)
        addresses = permitted(reach, found)
        # The user's proxy picks an address itself, so then every one must be permitted.
        if addresses != found and (via or not addresses):
            raise self._refusal(to, "has a local or private address")
        if via or not addresses:
            self._note(Visit(to.host, to.port, True))
            if via:
                return await _connect_upstream(via)
            raise HttpError(502, f"the name {to.host} does not resolve")
        return await self._connect(to, addresses, reach)

    async def _connect(self, to: Destination, addresses: list[str], reach: Reach) -> SocketStream:
        try:
            stream = await _connect(addresses, to.port)
        except HttpError:
            self._note(Visit(to.host, to.port, True))
            raise
        # A machine with a public address reaches its own services there, past its firewall.
        if reach is Reach.PUBLIC and stream.extra(SocketAttribute.local_address)[0] in addresses:
            await stream.aclose()
            raise self._refusal(to, "is this machine")
        self._note(Visit(to.host, to.port, True))
        return stream

    def _refusal(self, to: Destination, why: str) -> HttpError:
        self._note(Visit(to.host, to.port, False))
        return HttpError(403, f"{to.host} {why}; --allow-host {to.authority} opens it")

    def _note(self, visit: Visit) -> None:
        alike = [seen for seen in self._visits if seen.allowed == visit.allowed]
        if visit not in alike and len(alike) < MAX_VISITS:
            self._visits.append(visit)
