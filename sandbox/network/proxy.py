"""The one way out of a sandbox's network namespace: an HTTP and CONNECT proxy outside it."""

import socket
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

import h11
from anyio.abc import ByteStream, SocketAttribute, SocketStream

from cowtask.sandbox.network import dial
from cowtask.sandbox.network.addresses import Reach, permitted, reach_of
from cowtask.sandbox.network.exchange import Destination, destination_of, open_tunnel, pass_request
from cowtask.sandbox.network.peer import HttpError, Peer
from cowtask.sandbox.network.relay import accept_each, splice
from cowtask.sandbox.network.rules import Network, Visit
from cowtask.sandbox.network.upstream import Upstream, upstream_for

# Counted apart for allowed and refused hosts, so that a flood of one cannot hide the other.
MAX_VISITS = 200

Resolver = Callable[[str], Awaitable[list[str]]]


class Proxy:
    """Judges each request by `network`. `environ` is the user's, and may name their own proxy."""

    def __init__(
        self, network: Network, environ: Mapping[str, str], *, resolve: Resolver = dial.resolve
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
                    await splice(client, await dial.connect(dial.LOOPBACK, port))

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
                return await dial.connect_upstream(via)
            raise HttpError(502, f"the name {to.host} does not resolve")
        return await self._connect(to, addresses, reach)

    async def _connect(self, to: Destination, addresses: list[str], reach: Reach) -> SocketStream:
        try:
            stream = await dial.connect(addresses, to.port)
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
