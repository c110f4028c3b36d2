"""Ports: taking one of the host's to publish, and seeing whether a command listens on any."""

import os
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress

from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.spec import ANY_PORT, USUAL_PORT

_LISTENING = b"0A"
_MOST_PROCESSES = 500
_FIRST_RANDOM = 32768


def open_port(outer: int, inner: int) -> socket.socket:
    """Listen on the host's loopback. `outer` is a port, `USUAL_PORT` or `ANY_PORT`."""
    if outer == USUAL_PORT:
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", inner))
    try:
        return socket.create_server(("127.0.0.1", 0 if outer in (USUAL_PORT, ANY_PORT) else outer))
    except (OSError, OverflowError) as error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise SandboxError(
            f"port {outer if outer > 0 else inner} cannot be published: {reason}",
            f"choose another with `--publish HOSTPORT:PORT`, or any with `--publish {inner}`",
        ) from None


def maker_of(end: socket.socket) -> int | None:
    """The id, as we see it, of the process that made a unix socket's other end."""
    if sys.platform != "linux":
        return None
    credentials = end.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return int.from_bytes(credentials[:4], sys.byteorder) or None


def listening(keeper: int) -> dict[int, int]:
    """The TCP ports that are open beneath the keeper of a command, each with a process of its."""
    sockets = {inode: pid for pid in _descendants(keeper) for inode in _sockets(pid)}
    found = {}
    for table in ("tcp", "tcp6") if sockets else ():
        with suppress(OSError), open(f"/proc/{min(sockets.values())}/net/{table}", "rb") as file:
            for fields in (line.split() for line in file):
                if fields[3] == _LISTENING and (pid := sockets.get(int(fields[9]))):
                    found[int(fields[1].rpartition(b":")[2], 16)] = pid
    return found


def was_chosen(port: int, pid: int) -> bool:
    """Whether somebody chose this port. Tests and agents take any that the system gives them."""
    if port < _FIRST_RANDOM:
        return True
    for name in ("cmdline", "environ"):
        with suppress(OSError), open(f"/proc/{pid}/{name}", "rb") as file:
            if re.search(rb"\b%d\b" % port, file.read()):
                return True
    return False


def _descendants(top: int) -> list[int]:
    found = [top]
    for pid in found:
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task") if len(found) < _MOST_PROCESSES else ():
                with suppress(OSError), open(f"/proc/{pid}/task/{thread}/children", "rb") as file:
                    found += map(int, file.read().split())
    return found[1:]


def _sockets(pid: int) -> Iterator[int]:
    with suppress(OSError):
        for fd in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                kind, _, inode = os.readlink(f"/proc/{pid}/fd/{fd}").partition(":[")
                if kind == "socket":
                    yield int(inode[:-1])
