"""Makes this Python look like a Mac's to cowtask. `as_mac.py` has every process run this first.

Other libraries still see Linux, since they have to work here.
"""

import ctypes
import errno
import fcntl
import os
import select
import sys

_LIBC, _PROC = (os.path.join(os.path.dirname(__file__), name) for name in ("libc.so", "proc"))
_LINUX_ONLY = {
    os: """O_PATH O_TMPFILE O_NOATIME copy_file_range eventfd fdatasync getxattr listxattr
        memfd_create pidfd_open pipe2 posix_fadvise posix_fallocate removexattr sched_getaffinity
        sendfile setxattr splice waitid""",
    select: "epoll",
    fcntl: "F_SETSIG F_SETLEASE",
}


def _asked_by_cowtask():
    names = sys._getframe(2).f_globals
    name = names["__spec__"].name if names.get("__spec__") else ""
    return name.startswith(("cowtask.", "inside."))


class _Platform(str):
    __hash__ = str.__hash__

    def __eq__(self, other):
        return other == ("darwin" if _asked_by_cowtask() else "linux")

    def __ne__(self, other):
        return other != ("darwin" if _asked_by_cowtask() else "linux")


class _Library(ctypes.CDLL):
    def __init__(self, name, *arguments, **options):
        super().__init__(_LIBC if _asked_by_cowtask() else name, *arguments, **options)

    def proc_pid_rusage(self, pid, flavor, record):
        """The fields of rusage_info_v1 after its id, with times in the ticks of an Arm Mac."""
        assert flavor == 1
        try:
            times, memory = (each := psutil.Process(pid)).cpu_times(), each.memory_info()
        except psutil.Error:
            ctypes.set_errno(errno.ESRCH)
            return -1
        ticks = [int(seconds * 24_000_000) for seconds in times[:4]]
        fields = [*ticks[:2], 0, 0, 0, 0, memory.rss, memory.rss - memory.shared, 0, 0, *ticks[2:]]
        assert ctypes.sizeof(record._obj) == 144
        ctypes.memmove(record, (ctypes.c_uint64 * 18)(0, 0, *fields), 144)
        return 0


class _Poll:
    def __init__(self, real=select.poll):
        self._real = real()

    def __getattr__(self, name):
        return getattr(self._real, name)

    def register(self, file, events=select.POLLIN):
        fd = file if isinstance(file, int) else file.fileno()
        if _asked_by_cowtask() and events and os.isatty(fd):
            raise OSError(errno.EINVAL, "poll does not support devices")
        self._real.register(fd, events)


def _fcntl(fd, command, argument=0, real=fcntl.fcntl):
    if command == fcntl.F_FULLFSYNC:
        return os.fstat(fd) and 0
    if command == fcntl.F_GETPATH:
        path = "/"
        for name in os.readlink(f"{_PROC}/self/fd/{fd}").split("/")[1:]:
            listed = {each.casefold(): each for each in os.listdir(path)}
            path = os.path.join(path, listed.get(name.casefold(), name))
        return os.fsencode(path).ljust(len(argument), b"\0")
    return real(fd, command, argument)


def _change_sockets():
    import _socket
    import socket

    credentials = socket.SO_PEERCRED
    del socket.SO_PEERCRED

    def getsockopt(end, *option):
        if option != (0, 2):  # LOCAL_PEERPID
            return _socket.socket.getsockopt(end, *option)
        (closed := _Poll()).register(end, 0)
        if closed.poll(0):
            raise OSError(errno.ENOTCONN, os.strerror(errno.ENOTCONN))
        ids = _socket.socket.getsockopt(end, socket.SOL_SOCKET, credentials, 12)
        return int.from_bytes(ids[:4], sys.byteorder)

    def bind(end, address):
        if isinstance(address, str) and (len(os.fsencode(address)) > 103 or address[0] == "\0"):
            raise OSError("AF_UNIX path too long")
        _socket.socket.bind(end, address)

    socket.socket.getsockopt, socket.socket.bind = getsockopt, bind


def _reach_the_helper():
    """It is started without `site`."""
    import subprocess

    start = subprocess.Popen.__init__
    first = f"import sys; sys.path.append({os.path.dirname(__file__)!r}); import {__name__}; "

    def start_as_mac(self, argv, *arguments, **options):
        argv = [first + word if "; from inside." in str(word) else word for word in argv]
        # The proof's script runs as it is, so Linux's nearest call has to do for a clone.
        argv = [str(word).replace(".clonefile(", ".link(") for word in argv]
        start(self, argv, *arguments, **options)

    subprocess.Popen.__init__ = start_as_mac


sys.platform = _Platform("linux")
ctypes.CDLL, select.poll, fcntl.fcntl = _Library, _Poll, _fcntl
errno.ENOATTR, fcntl.F_GETPATH, fcntl.F_FULLFSYNC = 93, 50, 51
for module, names in _LINUX_ONLY.items():
    for name in names.split():
        vars(module).pop(name, None)
if not sys.flags.no_site:
    import psutil

    from cowtask.sandbox.confine import isolation

    psutil.PROCFS_PATH = _PROC
    type(psutil.Process().memory_info()).pfaults = 0
    # Landlock cannot keep Seatbelt's promises.
    isolation.Seatbelt.needs_proof = "MAC_PROVES" in os.environ
    _change_sockets()
    _reach_the_helper()
