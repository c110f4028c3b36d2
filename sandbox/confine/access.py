"""Reaching a task's copy and its running sandbox from outside.

Commands start and join through the sandbox's control socket. A mounted upper is never edited, so
writes to an overlay go through the sandbox's mount, or through a brief one of their own.
"""

import json
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cowtask.sandbox import disk
from cowtask.sandbox.confine import helper
from cowtask.sandbox.disk import Descriptor
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.inside import wire
from cowtask.sandbox.inside.plans import Layers
from cowtask.sandbox.spec import Overlay
from cowtask.sandbox.system import native
from cowtask.sandbox.tree import temporary_folder

_SOCKET = "control"
_CARD = "card.json"
_PATIENCE = 30
_MAX_ADDRESS = 100


def listen(runtime: Path) -> socket.socket:
    disk.make_folders(runtime, 0o700)
    withdraw(runtime)
    listener = socket.socket(socket.AF_UNIX)
    disk.delegate(_at_address, runtime, listener.bind)
    listener.listen(socket.SOMAXCONN)
    return listener


def announce(runtime: Path, key: str, surroundings: tuple[object, ...]) -> None:
    """Leave beside the socket what a client needs. From now on the sandbox can be joined."""
    disk.save(runtime / _CARD, json.dumps([key, surroundings]).encode())


def withdraw(runtime: Path) -> None:
    for name in (_CARD, _SOCKET):
        disk.discard(runtime / name)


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
        return
    with Descriptor(os.open(runtime, os.O_RDONLY | os.O_DIRECTORY)) as folder:
        if way := native.short_path(folder):
            use(f"{way}/{_SOCKET}")
            return
    with temporary_folder("/tmp") as short:
        disk.make_link(f"{short}/to", runtime.absolute())
        use(f"{short}/to/{_SOCKET}")


def running_copy(runtime: Path) -> int | None:
    """A descriptor of the copy in the running sandbox, if one runs. The caller closes it."""
    if (connected := connect(runtime)) is None:
        return None
    with connected[0] as connection:
        return next(iter(fetch(connection, "copy")), None)


def running_folder(runtime: Path, path: str) -> Descriptor | None:
    """A folder as a command in the running sandbox sees it; None if it sees none there."""
    if (connected := connect(runtime)) is None:
        return None
    with connected[0] as connection, suppress(SandboxError):
        return next(map(Descriptor, fetch(connection, "folder", path)), None)
    return None


@contextmanager
def mounted(overlay: Overlay, workspace: Path) -> Iterator[int]:
    """Mount the copy with no sandbox, and lend a descriptor of it. No sandbox may be using it."""
    layers, point = helper.layers_of(overlay), os.path.abspath(overlay.upper)
    complaint = ""
    for lender in _lenders(layers, point):
        try:
            (answer, *words), fds = lender.hear()
            if answer == "opened":
                try:
                    yield fds[0]
                finally:
                    wire.close_all(fds)
                return
            complaint = helper.more_telling(complaint, words[0] if words else lender.complaint())
            if answer == "no-mount":
                break
        finally:
            lender.release()
    raise helper.mount_error(str(workspace), complaint)


def _lenders(layers: Layers, point: str) -> Iterator[helper.Helper]:
    """Each is started only when it is asked for, after the one before has failed."""
    request = ("mount", point, wire.pack(layers))
    mounter = helper.Helper(helper.command_line("mounter"))
    mounter.tell(*request)
    yield mounter
    from cowtask.sandbox.confine import bubblewrap

    # Some systems let only bubblewrap make user namespaces, or only it and its children.
    if bubblewrap.find():
        yield bubblewrap.start_lender(layers, point)
        mounter = bubblewrap.start_mounter()
        mounter.tell(*request)
        yield mounter
