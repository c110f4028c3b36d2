"""What becomes of a tunnel. One to a host that a key goes to is opened, and others are not read."""

import ssl
from collections.abc import Sequence
from contextlib import suppress

import anyio
import h11
from anyio.abc import ByteStream
from anyio.streams.tls import TLSStream

from cowtask.sandbox.network import downloads
from cowtask.sandbox.network.hello import Hello
from cowtask.sandbox.network.http import Destination, HttpError, Passage, Peer, pass_request
from cowtask.sandbox.network.keys import PLAIN, Keyring, is_loopback
from cowtask.sandbox.network.masking import KeyedPassage, swapped
from cowtask.sandbox.network.relay import GONE, splice
from cowtask.sandbox.network.rules import Registry, parse_host

_HANDSHAKE_PATIENCE, _FAREWELL_PATIENCE = 30.0, 1.0


def same_host(one: str, other: str) -> bool:
    return one == other or (is_loopback(one) and is_loopback(other))


def plain_passage(keyring: Keyring, request: h11.Request, to: Destination) -> Passage:
    """For a request without TLS. A mask that was meant to work there gets an explanation."""
    if keys := keyring.going_to(to.host, to.port, tls=False):
        return KeyedPassage(keys)
    for key in keyring.held:
        if any(each.matches(to.host, each.port) for each in key.patterns(tls=True)) and any(
            swapped(value, [key]) != value for _, value in request.headers
        ):
            flag = f"--secret {key.name}={PLAIN}{to.authority}"
            raise HttpError(403, f"{key.name} is not sent without TLS; use https, or {flag}")
    return Passage()


async def carry(
    keyring: Keyring,
    hello: Hello,
    client: ByteStream,
    server: ByteStream,
    to: Destination,
    registries: Sequence[Registry],
) -> None:
    """Until either side ends. With `registries`, a tunnel that is opened takes only downloads."""
    tls = hello.is_tls
    if hello.protocol not in ("tls", "http") or not keyring.going_to(to.host, to.port, tls=tls):
        await splice(client, server)
    elif tls:
        await _open(keyring, client, server, to, registries)
    else:
        await _converse(keyring, client, server, to, registries, tls=False)


async def _open(
    keyring: Keyring,
    client: ByteStream,
    server: ByteStream,
    to: Destination,
    registries: Sequence[Registry],
) -> None:
    with anyio.fail_after(_HANDSHAKE_PATIENCE):
        inner = await TLSStream.wrap(
            client,
            server_side=True,
            ssl_context=keyring.posing_as(to.host),
            standard_compatible=False,
        )
    try:
        outer = await _verified(keyring, server, to)
    except HttpError as error:
        peer = Peer(inner, h11.SERVER)
        with suppress(h11.ProtocolError):
            await peer.receive()
            await peer.refuse(error)
    else:
        await _converse(keyring, inner, outer, to, registries, tls=True)
    with suppress(*GONE), anyio.move_on_after(_FAREWELL_PATIENCE):
        await inner.unwrap()


async def _verified(keyring: Keyring, server: ByteStream, to: Destination) -> TLSStream:
    try:
        with anyio.fail_after(_HANDSHAKE_PATIENCE):
            return await TLSStream.wrap(
                server, hostname=to.host, ssl_context=keyring.verifying(), standard_compatible=False
            )
    except ssl.SSLCertVerificationError as error:
        why = f"the certificate of {to.host} is not trusted: {error.verify_message}"
        raise HttpError(502, why) from None
    except (*GONE, ValueError):
        raise HttpError(502, f"no TLS connection to {to.authority} could be made") from None


async def _converse(
    keyring: Keyring,
    inner: ByteStream,
    outer: ByteStream,
    to: Destination,
    registries: Sequence[Registry],
    *,
    tls: bool,
) -> None:
    """Carry requests over the one connection, for as long as both ends keep it."""
    client, server = Peer(inner, h11.SERVER), Peer(outer, h11.CLIENT)
    keys = keyring.going_to(to.host, to.port, tls=tls)
    with suppress(h11.ProtocolError):
        try:
            while request := await _next_request(client, server):
                # A joined command's keys come and go, but the server may still repeat them.
                now = keyring.going_to(to.host, to.port, tls=tls)
                keys += [key for key in now if key not in keys]
                passage = KeyedPassage(now, masking=keys)
                site = _site_of(request, to)
                if registries:
                    downloads.check(request, downloads.destination_within(to, request), registries)
                    request = downloads.without_upgrade(request)
                await pass_request(client, server, request, site, request.target, (), passage)
                if {*client.http.states.values(), *server.http.states.values()} != {h11.DONE}:
                    return
                client.http.start_next_cycle()
                server.http.start_next_cycle()
        except HttpError as error:
            await client.refuse(error)


async def _next_request(client: Peer, server: Peer) -> h11.Request | None:
    """None if either end hangs up first. A client has to learn that an idle server did."""
    event = None

    async def await_hang_up() -> None:
        with suppress(*GONE):
            await server.stream.receive()
        group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        group.start_soon(await_hang_up)
        with suppress(*GONE, h11.ProtocolError):
            event = await client.receive()
        group.cancel_scope.cancel()
    return event if isinstance(event, h11.Request) else None


def _site_of(request: h11.Request, to: Destination) -> bytes:
    """Its Host header. By that, or by a full URL, one server can hand a key on to another."""
    site = dict(request.headers).get(b"host", to.authority.encode())
    with suppress(ValueError):
        is_path = request.target.startswith(b"/") and request.method != b"CONNECT"
        if is_path and same_host(parse_host(site.decode()).host, to.host):
            return site
    raise HttpError(421, f"this connection takes only requests for paths on {to.host}")
