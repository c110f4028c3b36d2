"""Messages between the supervisor and the helper: a few words, and perhaps descriptors."""

import marshal
import os
import sys
from _socket import CMSG_SPACE, SCM_RIGHTS, SOL_SOCKET, socket

_INT = 4
_MAX_FDS = 250
_MAX_BYTES = 16 << 20


def send(channel: socket, *words: str, fds: list[int] | tuple[int, ...] = ()) -> None:
    """A socket among `fds` must stay open here until the other side has it.

    macOS takes a socket that only a message holds for garbage, and may shut it down.
    """
    body = b"\0".join(map(os.fsencode, words))
    packed = b"".join(fd.to_bytes(_INT, sys.byteorder) for fd in fds)
    message = len(body).to_bytes(_INT) + body
    sent = channel.sendmsg([message], [(SOL_SOCKET, SCM_RIGHTS, packed)] if fds else [])
    if sent < len(message):
        channel.sendall(message[sent:])


def receive(channel: socket) -> tuple[list[str], list[int]]:
    """The next message. Its first word is "closed" once the other end is gone."""
    try:
        head, extras, _, _ = channel.recvmsg(_INT, CMSG_SPACE(_MAX_FDS * _INT))
    except ConnectionError:
        return ["closed"], []
    fds = [
        int.from_bytes(packed[at : at + _INT], sys.byteorder)
        for _, _, packed in extras
        for at in range(0, len(packed), _INT)
    ]
    for fd in fds:
        os.set_inheritable(fd, False)
    size = int.from_bytes(head)
    body = b""
    while len(body) < size <= _MAX_BYTES and (chunk := channel.recv(size - len(body))):
        body += chunk
    if len(head) < _INT or len(body) < size:
        close_all(fds)
        return ["closed"], []
    return [os.fsdecode(word) for word in body.split(b"\0")], fds


def pack(plan: object) -> str:
    """A plan as one word. Plans only go inward: what comes out of a sandbox stays words."""
    return marshal.dumps(plan).hex()  # type: ignore[arg-type]


def unpack(word: str) -> object:
    return marshal.loads(bytes.fromhex(word))


def close_all(fds: list[int]) -> None:
    for fd in fds:
        os.close(fd)
