"""The one way out of a sandbox's network namespace: an HTTP and CONNECT proxy outside it."""

import socket
import ssl
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import anyio
import h11
from anyio.abc import ByteStream, SocketAttribute, SocketStream

from cowtask.sandbox.network import downloads, opening
from cowtask.sandbox.network.gate import Gate, Resolver, Way, refusal
from cowtask.sandbox.network.hello import hear
from cowtask.sandbox.network.http import (
    Destination,
    HttpError,
    Peer,
    Upstream,
    accept_tunnel,
    destination_of,
    open_tunnel,
    pass_plain,
    upstream_for,
)
from cowtask.sandbox.network.keys import Keyring, Keys, is_loopback
from cowtask.sandbox.network.reach import Reach, reach_of
from cowtask.sandbox.network.relay import GONE, Overheard, Rewound, accept_each, splice
from cowtask.sandbox.network.rules import Network, Registry, Visit

LOOPBACK = ("127.0.0.1", "::1")
_DEADLINE = 30.0
# An address that stays silent (broken IPv6, mostly) holds the next one up for this long only.
_HEAD_START = 0.25
# Counted apart for allowed and refused hosts, so that a flood of one cannot hide the other.
MAX_VISITS = 200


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
        self,
        network: Network,
        environ: Mapping[str, str],
        keyring: Keyring | None = None,
        *,
        resolve: Resolver = _resolve,
        heard: Callable[[], None] = lambda: None,
    ) -> None:
        """`heard` is called whenever bytes come from a command or go to one."""
        self._heard = heard
        self._network = network
        self._environ = dict(environ)
        self._gate = Gate(network, resolve)
        self._keyring = keyring or Keyring(Keys())
        self._visits: list[Visit] = []

    @property
    def traffic(self) -> tuple[Visit, ...]:
        """The hosts asked for so far, each once, in order."""
        return tuple(self._visits)

    async def serve(self, listener: socket.socket) -> None:
        """Answer proxy requests on `listener` until cancelled."""
        await accept_each(listener, lambda client: self._attend(Overheard(client, self._heard)))

    async def forward(self, listener: socket.socket, port: int) -> None:
        """Carry connections to `listener` on to the user's `localhost:port`, until cancelled."""

        async def carry(client: ByteStream) -> None:
            allowed = reach_of(self._network, "localhost", port) is Reach.ANYWHERE
            registries = () if allowed else self._gate.registries_at("localhost", port)
            if plain := [each for each in registries if not each.tls]:
                await self._attend(client, Destination(plain[0].host, port, None))
                return
            self._note(Visit("localhost", port, allowed or bool(registries)))
            if allowed or registries:
                with suppress(HttpError):
                    async with await _connect(LOOPBACK, port) as server:
                        await self._carry_local(Rewound(client), Rewound(server), port, registries)

        await accept_each(listener, carry)

    async def _carry_local(
        self, client: Rewound, server: Rewound, port: int, registries: Sequence[Registry]
    ) -> None:
        """No CONNECT has named a host here. A hello does, unless the client used an address."""
        if self._keyring.watches_local(port):
            hello = await hear(client, server)
            for host in (hello.host,) if hello.host else LOOPBACK:
                if is_loopback(host) and self._keyring.going_to(host, port, tls=hello.is_tls):
                    to = Destination(host, port, None)
                    await opening.carry(self._keyring, hello, client, server, to, registries)
                    return
        await splice(client, server)

    async def _attend(
        self, stream: ByteStream, within: Destination | None = None, early: bytes = b""
    ) -> None:
        """`within` is the registry that the client takes us for. `early` was read ahead."""
        client = Peer(stream, h11.SERVER)
        if early:
            client.http.receive_data(early)
        with suppress(h11.LocalProtocolError):
            try:
                while isinstance(request := await client.receive(), h11.Request):
                    await self._answer(client, request, within)
                    if {*client.http.states.values()} != {h11.DONE}:
                        return
                    client.http.start_next_cycle()
            except h11.RemoteProtocolError:
                await client.refuse(HttpError(400, "this is not an HTTP/1 request"))
            except HttpError as error:
                await client.refuse(error)

    async def _answer(self, client: Peer, request: h11.Request, within: Destination | None) -> None:
        to = downloads.destination_within(within, request) if within else destination_of(request)
        via = upstream_for(self._environ, "http" if to.path else "https", to.host, to.port)
        way = await self._admit(request, to, via)
        if not to.path and not all(each.tls for each in way.registries):
            # Node's fetch tunnels plain HTTP too. What it sends there is judged like the rest.
            await accept_tunnel(client)
            await self._attend(client.stream, to, client.http.trailing_data[0])
            return
        if way.registries:
            request = downloads.without_upgrade(request)
        passage = opening.plain_passage(self._keyring, request, to) if to.path else None
        async with await self._open(to, via, way) as stream:
            server = Peer(stream, h11.CLIENT)
            if passage:
                await pass_plain(client, server, request, to, via, passage)
            else:
                await open_tunnel(client, server, to, via)
                await self._tunnel(client.leave_http(), server.leave_http(), to, way)

    async def _tunnel(self, client: Rewound, server: Rewound, to: Destination, way: Way) -> None:
        hello = await hear(client, server)
        if hello.host and not opening.same_host(hello.host, to.host):
            self._note(Visit(hello.host, to.port, False))
        elif hello.protocol != "broken":
            await opening.carry(self._keyring, hello, client, server, to, way.registries)

    async def _admit(self, request: h11.Request, to: Destination, via: Upstream | None) -> Way:
        try:
            way = await self._gate.admit(to.host, to.port, chained=bool(via))
            if way.registries and to.path:
                downloads.check(request, to, way.registries)
        except HttpError:
            self._note(Visit(to.host, to.port, False))
            raise
        return way

    async def _open(self, to: Destination, via: Upstream | None, way: Way) -> ByteStream:
        if via or not way.addresses:
            self._note(Visit(to.host, to.port, True))
            if via:
                return await _connect_upstream(via)
            raise HttpError(502, f"the name {to.host} does not resolve")
        return await self._connect(to, way.addresses, way.reach)

    async def _connect(self, to: Destination, addresses: list[str], reach: Reach) -> SocketStream:
        try:
            stream = await _connect(addresses, to.port)
        except HttpError:
            self._note(Visit(to.host, to.port, True))
            raise
        # A machine with a public address reaches its own services there, past its firewall.
        if reach is Reach.PUBLIC and stream.extra(SocketAttribute.local_address)[0] in addresses:
            await stream.aclose()
            self._note(Visit(to.host, to.port, False))
            raise refusal(to.host, to.port, "is this machine")
        self._note(Visit(to.host, to.port, True))
        return stream

    def _note(self, visit: Visit) -> None:
        alike = [seen for seen in self._visits if seen.allowed == visit.allowed]
        if visit not in alike and len(alike) < MAX_VISITS:
            self._visits.append(visit)
