"""git-crypt's keys and files. This runs outside the sandbox only, and never encrypts."""

import hmac
import os
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress

from cowtask.lazy import NamedTuple
from cowtask.runner.git.formats.folder import GitDirs, text_of

MAGIC = b"\0GITCRYPT\0"

_KEY_FILE = b"\0GITCRYPTKEY\0\0\0\2"
_CIPHER_FIELD, _MAC_FIELD = 3, 5
_NONCE = slice(len(MAGIC), len(MAGIC) + 12)


class Key(NamedTuple):
    cipher: bytes
    mac: bytes


def key_name(driver: str) -> str | None:
    """The key that a filter of this name uses; None if the filter is not git-crypt's."""
    found = re.fullmatch(r"git-crypt(?:-([\w-]+))?", driver)
    return (found[1] or "default") if found else None


def read_keys(dirs: GitDirs, driver: str) -> list[Key]:
    """Every version of a filter's key. A locked repository has none."""
    keys = []
    for git in {dirs.git, dirs.common} if (name := key_name(driver)) else ():
        data = os.fsencode(text_of(git / f"git-crypt/keys/{name}"))
        for fields in _groups(data[len(_KEY_FILE) :]) if data.startswith(_KEY_FILE) else ():
            if len(fields.get(_CIPHER_FIELD, b"")) == 32 and _MAC_FIELD in fields:
                keys.append(Key(fields[_CIPHER_FIELD], fields[_MAC_FIELD]))
    return keys


def decrypt(data: bytes, keys: Iterable[Key]) -> bytes | None:
    """None unless one of the keys made `data`: its nonce is a MAC of the plain text."""
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    if not data.startswith(MAGIC) or len(data) < _NONCE.stop:
        return None
    for key in keys:
        cipher = Cipher(algorithms.AES(key.cipher), modes.CTR(data[_NONCE] + bytes(4)))
        plain = cipher.decryptor().update(data[_NONCE.stop :])
        if hmac.digest(key.mac, plain, "sha1").startswith(data[_NONCE]):
            return plain
    return None


def _groups(data: bytes) -> Iterator[dict[int, bytes]]:
    """A key file is groups of numbered fields, and the number 0 ends each group."""
    fields: dict[int, bytes] = {}
    at = 0
    with suppress(struct.error):
        while True:
            (number,) = struct.unpack_from(">I", data, at)
            at += 4
            if number:
                (size,) = struct.unpack_from(">I", data, at)
                fields[number], at = data[at + 4 : at + 4 + size], at + 4 + size
            else:
                yield fields
                fields = {}
