"""Answering on the control socket, from inside the confinement."""

import os
from _socket import AF_INET, AF_INET6, socket
from select import select

from . import keeper, processes, wire
from .processes import signal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .plans import SandboxPlan

_PATIENCE = 5


def serve(plan: "SandboxPlan", control: socket, link: socket) -> None:
    """Give each connection a process of its own, until the warden closes `link`."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    def attend() -> None:
        control.close()
        _answer(plan, client, link)

    while link not in select([control, link], [], [])[0]:
        try:
            client = socket(fileno=control._accept()[0])  # type: ignore[attr-defined]
        except OSError:
            continue
        try:
            processes.fork(attend)
        except OSError as error:
            _refuse(client, error)
        client.close()


def _refuse(client: socket, error: OSError) -> None:
    """The request is read first, since a caller that cannot send it would miss the answer."""
    try:
        client.settimeout(_PATIENCE)
        for _ in ("key", "request"):
            wire.close_all(wire.receive(client)[1])
        wire.send(client, "failed", processes.cause(error))
    except OSError:
        return


def _answer(plan: "SandboxPlan", client: socket, link: socket) -> None:
    # Older kernels let a Landlock sandbox connect to any socket, but not read the key beside it.
    if wire.receive(client)[0] != [plan["key"]]:
        return
    while True:
        (request, *words), fds = wire.receive(client)
        try:
            if request == "run":
                keeper.keep(client, link, plan["copy"], words, fds)
                return
            if request == "copy":
                opened = [os.open(plan["copy"], os.O_RDONLY | os.O_DIRECTORY)]
            elif request == "folder":
                opened = [os.open(words[0], os.O_RDONLY | os.O_DIRECTORY)]
            elif request == "terminal":
                opened = list(os.openpty())
            elif request == "dial":
                opened = [_dial(int(words[0]))]
            else:
                return
        except Exception as error:
            wire.send(client, "failed", processes.cause(error))
            return
        wire.send(client, "opened", fds=opened)
        if request == "dial":
            select([client], [], [])  # It hangs up once it has the socket.
        wire.close_all(opened)


def _dial(port: int) -> int:
    """Connect to a server in the sandbox. One that bound "localhost" may be on either family."""
    for family, host in ((AF_INET, "127.0.0.1"), (AF_INET6, "::1")):
        try:
            connection = socket(family)
            connection.connect((host, port))
        except OSError:
            continue
        return connection.detach()
    raise ConnectionRefusedError(0, "nothing listens on that port")
