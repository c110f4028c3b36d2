"""The control socket of a running sandbox, through which commands start and join."""

import json
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cowtask.sandbox import disk
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.inside import wire

_SOCKET = "control"
_CARD = "card.json"
_PATIENCE = 30
_MAX_ADDRESS = 100


def listen(runtime: Path) -> socket.socket:
    runtime.mkdir(0o700, parents=True, exist_ok=True)
    withdraw(runtime)
    listener = socket.socket(socket.AF_UNIX)
    _at_address(runtime, listener.bind)
    listener.listen(socket.SOMAXCONN)
    return listener


def announce(runtime: Path, key: str, surroundings: tuple[object, ...]) -> None:
    """Leave beside the socket what a client needs. From now on the sandbox can be joined."""
    disk.save(runtime / _CARD, json.dumps([key, surroundings]).encode())


def withdraw(runtime: Path) -> None:
    for name in (_CARD, _SOCKET):
        (runtime / name).unlink(missing_ok=True)


def connect(runtime: Path) -> tuple[socket.socket, list[object]] | None:
    """A connection to the running sandbox and its surroundings; None if none runs."""
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(_PATIENCE)
    with suppress(FileNotFoundError, ConnectionError):
        key, surroundings = json.loads((runtime / _CARD).read_bytes())
        _at_address(runtime, connection.connect)
        wire.send(connection, key)
        return connection, surroundings
    connection.close()
    return None


def fetch(connection: socket.socket, *request: str) -> list[int]:
    """Have something opened inside. Gives no descriptors if the sandbox ended meanwhile."""
    try:
        wire.send(connection, *request)
        (answer, *words), fds = wire.receive(connection)
    except ConnectionError:
        return []
    except TimeoutError:
        raise SandboxError("the running sandbox does not answer", "end its run") from None
    if answer == "failed":
        raise SandboxError(f"the sandbox could not open its {request[0]}: {words[0]}")
    return fds


def _at_address(runtime: Path, use: Callable[[str], None]) -> None:
    """Bind or connect, by a shorter way if the socket's path is too long for an address."""
    if len(os.fsencode(runtime / _SOCKET)) <= _MAX_ADDRESS:
        use(str(runtime / _SOCKET))
    elif os.path.isdir("/proc/self/fd"):
        folder = os.open(runtime, os.O_RDONLY | os.O_DIRECTORY)
        try:
            use(f"/proc/self/fd/{folder}/{_SOCKET}")
        finally:
            os.close(folder)
    else:
        from tempfile import TemporaryDirectory

        with TemporaryDirectory(dir="/tmp") as short:
            os.symlink(runtime.absolute(), f"{short}/to")
            use(f"{short}/to/{_SOCKET}")
