"""Ports: taking one of the host's to publish, and telling a chosen one from a random one."""

import os
import re
import socket
from contextlib import suppress

from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.spec import ANY_PORT, USUAL_PORT
from cowtask.sandbox.system import processes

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


def was_chosen(port: int, pid: int) -> bool:
    """Whether somebody chose this port. Tests and agents take any that the system gives them."""
    return port < _FIRST_RANDOM or bool(re.search(rb"\b%d\b" % port, processes.started_with(pid)))
