"""Reading what a client says first in a tunnel, before any of it is passed on.

One address often serves many hosts, and picks among them by the name in the TLS hello. So a tunnel
to an allowed host could otherwise reach all of its neighbours.
"""

import re
import ssl
from contextlib import suppress
from typing import Literal

import anyio

from cowtask.lazy import NamedTuple
from cowtask.sandbox.network.relay import GONE, Rewound
from cowtask.sandbox.network.rules import normal_host

# A hello is a few kilobytes at most.
_LONGEST = 1 << 17
# A server may pass over other kinds of record that come before the hello.
_TLS_RECORD = rb"[\x14-\x18](?:\x03|\Z)"
_HTTP_METHOD = rb"[A-Z]{3,20} [/*h]"


class Hello(NamedTuple):
    protocol: Literal["tls", "broken", "http", "other"]
    host: str | None = None
    """The one that a TLS hello names, if any."""

    @property
    def is_tls(self) -> bool:
        return self.protocol == "tls"


async def hear(client: Rewound, server: Rewound) -> Hello:
    """Both streams can afterwards be read from their start."""

    async def await_words(stream: Rewound) -> None:
        with suppress(*GONE):
            await stream.look_ahead()
        group.cancel_scope.cancel()

    # In some protocols, such as ssh, the client may wait for the server. In TLS it never does.
    if not (client.ahead or server.ahead):
        async with anyio.create_task_group() as group:
            group.start_soon(await_words, client)
            group.start_soon(await_words, server)
    if re.match(_TLS_RECORD, client.ahead):
        return await _read_hello(client)
    return Hello("http" if re.match(_HTTP_METHOD, client.ahead) else "other")


async def _read_hello(client: Rewound) -> Hello:
    """Begin a handshake that goes nowhere, so that the library puts the hello's pieces together."""
    names: list[str | None] = []

    def note(_: object, name: str | None, __: object) -> int:
        names.append(name)
        return ssl.ALERT_DESCRIPTION_HANDSHAKE_FAILURE

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # Which versions are too old is for the real server to say.
    context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
    context.set_ciphers("ALL:@SECLEVEL=0")
    context.sni_callback = note
    incoming = ssl.MemoryBIO()
    handshake = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True)
    incoming.write(client.ahead)
    with suppress(*GONE):
        while len(client.ahead) < _LONGEST:
            with suppress(ssl.SSLWantReadError):
                handshake.do_handshake()
            incoming.write(await client.look_ahead())
    with suppress(ValueError):
        if names:
            return Hello("tls", normal_host(names[0]) if names[0] else None)
    return Hello("broken")
