"""Looking at the processes of a running command, from outside its sandbox.

On Linux /proc is read directly, since psutil would go through every process of the machine.
"""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress

_MOST_PROCESSES = 500

if sys.platform == "darwin":
    _SOL_LOCAL, _LOCAL_PEERPID = 0, 2

    def maker_of(end: socket.socket) -> int | None:
        """The process that last used a unix socket's other end, for as long as that is open."""
        try:
            return end.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID) or None
        except OSError:
            return None

    def descendants(top: int) -> list[int]:
        import psutil

        with suppress(psutil.Error):
            found = psutil.Process(top).children(recursive=True)
            return [each.pid for each in found[:_MOST_PROCESSES]]
        return []

    def listening(top: int) -> dict[int, int]:
        import psutil

        found = {}
        for pid in descendants(top):
            with suppress(psutil.Error, OSError):
                for each in psutil.Process(pid).net_connections("tcp"):
                    if each.status == psutil.CONN_LISTEN:
                        found[each.laddr.port] = pid
        return found

    def started_with(pid: int) -> bytes:
        import psutil

        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            variables = map("=".join, process.environ().items())
            return os.fsencode("\0".join((*process.cmdline(), *variables)))
        return b""

else:
    _LISTENING = b"0A"

    def maker_of(end: socket.socket) -> int | None:
        """The id, as we see it, of the process that made a unix socket's other end."""
        credentials = end.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return int.from_bytes(credentials[:4], sys.byteorder) or None

    def descendants(top: int) -> list[int]:
        found = [top]
        for pid in found:
            with suppress(OSError):
                threads = os.listdir(f"/proc/{pid}/task") if len(found) < _MOST_PROCESSES else ()
                for thread in threads:
                    found += map(int, _read(pid, f"task/{thread}/children").split())
        return found[1:]

    def listening(top: int) -> dict[int, int]:
        """The TCP ports that are open beneath a process, each with a process that has it."""
        sockets = {inode: pid for pid in descendants(top) for inode in _sockets(pid)}
        found = {}
        for table in ("tcp", "tcp6") if sockets else ():
            for line in _read(min(sockets.values()), f"net/{table}").splitlines():
                fields = line.split()
                if fields[3] == _LISTENING and (pid := sockets.get(int(fields[9]))):
                    found[int(fields[1].rpartition(b":")[2], 16)] = pid
        return found

    def started_with(pid: int) -> bytes:
        """Its arguments and variables, with a zero byte between each two."""
        return _read(pid, "cmdline") + b"\0" + _read(pid, "environ")

    def _read(pid: int, name: str) -> bytes:
        with suppress(OSError), open(f"/proc/{pid}/{name}", "rb") as file:
            return file.read()
        return b""

    def _sockets(pid: int) -> Iterator[int]:
        with suppress(OSError):
            for fd in os.listdir(f"/proc/{pid}/fd"):
                with suppress(OSError):
                    kind, _, inode = os.readlink(f"/proc/{pid}/fd/{fd}").partition(":[")
                    if kind == "socket":
                        yield int(inode[:-1])
