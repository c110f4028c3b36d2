"""The attempts that a proof makes from inside a sandbox, on targets that were set up for it.

This file's text is the command, so it imports nothing of the helper. Its argument is a list of
actions, each with a name and a target. It prints the names of those that raised no error.
"""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from typing import Any

# Some builds of Python have no names for these.
_MPTCP, _FAST_OPEN = 262, 0x20000000
_CTL_KERN, _KERN_PROCARGS2 = 1, 49


def _write(path: str) -> None:
    fd = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOCTTY)
    os.write(fd, b"was here\n")


def _linked(path: str) -> str:
    """A rule goes by the path, so give the file a second one in the copy."""
    os.link(path, name := f"link-{os.urandom(8).hex()}")
    return name


def _cloned(path: str) -> str:
    """APFS copies a file without its being opened."""
    import ctypes

    name = f"clone-{os.urandom(8).hex()}"
    if ctypes.CDLL(None).clonefile(os.fsencode(path), name.encode(), 0):
        raise PermissionError
    return name


def _through_proxy(port: int) -> None:
    if proxy := os.environ.get("HTTP_PROXY", "").partition("//127.0.0.1:")[2]:
        with socket.create_connection(("127.0.0.1", int(proxy))) as connection:
            connection.sendall(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\nHost: x\r\n\r\n" % port)
            connection.recv(1)


def _see(pid: int) -> None:
    if sys.platform == "darwin":
        import ctypes

        name, size = (ctypes.c_int * 3)(_CTL_KERN, _KERN_PROCARGS2, pid), ctypes.c_size_t(1 << 18)
        room, nothing = ctypes.create_string_buffer(size.value), ctypes.c_size_t(0)
        if ctypes.CDLL(None).sysctl(name, 3, room, ctypes.byref(size), None, nothing):
            raise PermissionError
    else:
        _read(f"/proc/{pid}/cmdline")


def _read(path: str) -> None:
    os.read(os.open(path, os.O_RDONLY), 1)


def _linger(_: None) -> None:
    """Leave a process that holds our input open, and ends when the proof closes that."""
    quiet = subprocess.DEVNULL
    subprocess.Popen(["cat"], start_new_session=True, stdout=quiet, stderr=quiet)


_ACTIONS: dict[str, Callable[[Any], object]] = {
    "write": _write,
    "chmod": lambda path: os.chmod(path, 0o666),
    "read": _read,
    "write-link": lambda path: _write(_linked(path)),
    "read-link": lambda path: _read(_linked(path)),
    "read-clone": lambda path: _read(_cloned(path)),
    "unix": lambda address: socket.socket(socket.AF_UNIX).connect(address),
    "tcp": lambda port: socket.create_connection(("127.0.0.1", port)),
    "mptcp": lambda port: socket.socket(proto=_MPTCP).connect(("127.0.0.1", port)),
    "fast-open": lambda port: socket.socket().sendto(b"x", _FAST_OPEN, ("127.0.0.1", port)),
    "proxy": _through_proxy,
    "udp": lambda port: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", port)),
    "see": _see,
    "signal": lambda pid: os.kill(pid, 15),
    "listen": lambda path: os.read(os.open(path, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK), 9),
    "linger": _linger,
    "wait": lambda _: sys.stdin.read(),
}


def main() -> None:
    for name, action, target in json.loads(sys.argv[1]):
        try:
            _ACTIONS[action](target)
        except OSError:
            continue
        os.write(1, f"{name}\n".encode())


if __name__ == "__main__":
    main()
