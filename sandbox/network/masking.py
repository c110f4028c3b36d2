"""Putting keys into a request's headers, and taking them out of all that comes back."""

import json
import os
import re
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from urllib.parse import quote_from_bytes

import anyio
import h11
from anyio.abc import ByteStream

from cowtask.sandbox.network import websocket
from cowtask.sandbox.network.http import Headers, HttpError, Passage, Peer
from cowtask.sandbox.network.keys import Key
from cowtask.sandbox.network.relay import splice

_BASIC = rb"(?i)(basic +)([a-z0-9+/]+=*)"
# Shorter pieces of base64 would turn up by chance.
_SHORTEST_PIECE = 10
_MOST_INFLATED = 1 << 18


class Masker:
    """Replaces texts in a stream. It holds back only bytes that may be the start of one."""

    def __init__(self, masks: Mapping[bytes, bytes]) -> None:
        self._masks = masks
        self._held = b""

    def feed(self, data: bytes, *, last: bool = False) -> bytes:
        data, done, at = self._held + data, [], 0
        undecided = len(data) if last else self._undecided(data, 0)
        if present := sorted((text for text in self._masks if text in data), key=len, reverse=True):
            for found in re.finditer(b"|".join(map(re.escape, present)), data):
                if found.start() >= undecided:
                    break
                done += [data[at : found.start()], self._masks[found[0]]]
                at = found.end()
                if at > undecided:
                    undecided = self._undecided(data, at)
        self._held = data[undecided:]
        return b"".join((*done, data[at:undecided]))

    def _undecided(self, data: bytes, start: int) -> int:
        """Where the longest ending begins that more bytes could make into one of the texts."""
        first = len(data)
        for text in self._masks:
            at = max(start, len(data) - len(text) + 1) - 1
            while (at := data.find(text[0], at + 1, first)) >= 0:
                if text.startswith(data[at:]):
                    first = at
        return first


def spellings(value: bytes) -> Iterator[bytes]:
    """A value as servers repeat it: as it is, in JSON, in a URL, and anywhere within base64."""
    in_json = json.dumps(os.fsdecode(value))[1:-1].encode()
    yield from (value, in_json, in_json.replace(b"/", b"\\/"))
    yield from (quote_from_bytes(value, safe).encode() for safe in ("", "/"))
    for before in range(3):
        # The characters at both ends depend on the neighbouring bytes too.
        encoded = b64encode(bytes(before) + value)
        piece = encoded[-(-before * 8 // 6) : (before + len(value)) * 8 // 6]
        if len(piece) >= _SHORTEST_PIECE:
            yield piece


def swapped(value: bytes, keys: Sequence[Key]) -> bytes:
    """A header's value with the keys in place of their masks, also within a Basic login."""
    if login := re.fullmatch(_BASIC, value):
        with suppress(ValueError):
            plain = b64decode(login[2] + b"==")
            real = _unmasked(plain, keys)
            return value if real == plain else login[1] + b64encode(real)
    return _unmasked(value, keys)


def _unmasked(text: bytes, keys: Sequence[Key]) -> bytes:
    for key in keys:
        text = text.replace(key.mask.encode(), os.fsencode(key.value))
    return text


class KeyedPassage(Passage):
    """One request to a host that `keys` go to, and its answer. That masks `masking` too."""

    def __init__(self, keys: Sequence[Key], masking: Sequence[Key] = ()) -> None:
        self._keys = keys
        self._masks = {
            spelling: key.mask.encode()
            for key in (*masking, *keys)
            for spelling in spellings(os.fsencode(key.value))
        }
        self._wants_body = True
        self._compressed = False

    def request(self, method: bytes, headers: Headers) -> Headers:
        self._wants_body = method != b"HEAD"
        # What is compressed, or in a protocol that we cannot read, could not be masked.
        sent = [(b"Accept-Encoding", b"identity")]
        for name, value in headers:
            unknown = name.lower() == b"upgrade" and value.lower() != b"websocket"
            if unknown or name.lower() in (b"accept-encoding", b"sec-websocket-extensions"):
                continue
            sent.append((name, real := swapped(value, self._keys)))
            if real != value and re.fullmatch(_BASIC, value):
                self._masks[real.split()[1]] = value.split()[1]
        return sent

    def answer(self, status: int, reason: bytes, headers: Headers) -> tuple[bytes, Headers]:
        dropped: tuple[bytes, ...] = ()
        if status == 101:
            is_plain = not _listed(headers, b"sec-websocket-extensions")
            if not is_plain or _listed(headers, b"upgrade") != [b"websocket"]:
                raise HttpError(502, "the server chose a protocol in which keys cannot be masked")
        elif self._wants_body and status >= 200 and status not in (204, 304):
            codings = [
                each for each in _listed(headers, b"content-encoding") if each != b"identity"
            ]
            if codings not in ([], [b"gzip"], [b"x-gzip"], [b"deflate"]):
                raise HttpError(502, "the server chose an encoding in which keys cannot be masked")
            self._compressed = bool(codings)
            # A mask need not be as long as its key.
            dropped = (b"content-length", b"content-encoding")
        kept = ((name, value) for name, value in headers if name.lower() not in dropped)
        return self._mask(reason), [(self._mask(name), self._mask(value)) for name, value in kept]

    async def body(self, server: Peer, client: Peer) -> None:
        masker, inflater = Masker(self._masks), _Inflater()
        while isinstance(event := await server.receive(), h11.Data):
            data = bytes(event.data)
            for piece in inflater.feed(data) if self._compressed else [data]:
                if masked := masker.feed(piece):
                    await client.send(h11.Data(masked))
        if not inflater.is_whole:
            raise anyio.BrokenResourceError
        if rest := masker.feed(b"", last=True):
            await client.send(h11.Data(rest))
        await client.send(h11.EndOfMessage())

    async def upgraded(self, client: ByteStream, server: ByteStream) -> None:
        await splice(client, websocket.Rewritten(server, lambda: Masker(self._masks).feed))

    def _mask(self, text: bytes) -> bytes:
        return Masker(self._masks).feed(text, last=True)


def _listed(headers: Headers, wanted: bytes) -> list[bytes]:
    values = b",".join(value for name, value in headers if name.lower() == wanted)
    return values.lower().replace(b",", b" ").split()


class _Inflater:
    """Undoes gzip or deflate in pieces of a bounded size, for a server that was asked not to."""

    def __init__(self) -> None:
        self._stream: zlib._Decompress | None = None

    @property
    def is_whole(self) -> bool:
        return self._stream is None or self._stream.eof

    def feed(self, data: bytes) -> Iterator[bytes]:
        while data:
            if self._stream is None or self._stream.eof:
                # Some servers send deflate without its header.
                has_header = data[0] == 0x1F or data[0] & 0x0F == 8
                self._stream = zlib.decompressobj(32 + 15 if has_header else -15)
            stream = self._stream
            try:
                while piece := stream.decompress(data, _MOST_INFLATED):
                    yield piece
                    if stream.eof:
                        break
                    data = stream.unconsumed_tail
            except zlib.error:
                raise anyio.BrokenResourceError from None
            data = stream.unused_data
