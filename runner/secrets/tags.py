"""What a mask looks like: the marker, the variable's name, a tag of the file and one of the place.

Nothing in it comes from the value, so a secret that the user rotates changes nothing in the masked
file. It needs no quotes in a shell or a URL.
"""

import os
import re
from collections.abc import Iterable

from cowtask.runner.secrets.lazy import lazy

MARKER = b"cowtask-mask-"
TAG_LENGTH = 8

_mask = lazy(MARKER + rb"\w{1,80}-(?P<file>[0-9a-f]{8})[0-9a-f]{8}")


def tag(text: str) -> bytes:
    """Tells masks apart and shows damage. It guards nothing, so a checksum will do."""
    from zlib import crc32

    return b"%08x" % crc32(os.fsencode(text))


def make_mask(path: str, name: bytes, place: str) -> bytes:
    """The mask for what stands at `place` in the file at `path`."""
    return b"%b%b-%b%b" % (MARKER, re.sub(rb"\W", b"_", name[:80]), tag(path), tag(place))


def masks_in(data: bytes) -> list[bytes]:
    """Every mask in `data`."""
    return [found[0] for found in _mask().finditer(data)]


def retagged(data: bytes, origins: Iterable[str], path: str) -> bytes:
    """`data` with the masks of the files `origins` turned into those of the file at `path`."""
    tags = set(map(tag, origins))

    def turn(found: re.Match[bytes]) -> bytes:
        front, place = found[0][: -2 * TAG_LENGTH], found[0][-TAG_LENGTH:]
        return front + tag(path) + place if found["file"] in tags else found[0]

    return _mask().sub(turn, data) if tags else data


def foreign_masks(path: str, data: bytes) -> list[bytes]:
    """The masks in `data` that were made for another file than `path`."""
    return [found[0] for found in _mask().finditer(data) if found["file"] != tag(path)]
