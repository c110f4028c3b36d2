"""Files and processes on macOS. `linux.py` says what each function is for.

The calls and numbers are those of Apple's manual pages and headers, which each function names.
"""

import ctypes
import errno
import fcntl
import functools
import os
import select
import stat
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_size_t

assert sys.platform == "darwin"

Place = tuple[int, str]

NO_REPLACE, EXCHANGE = 4, 2  # RENAME_EXCL and RENAME_SWAP
CLONES_BY_NAME = True
# Apple's frameworks, which watching files loads, abort in such a fork.
FORKS_GO_ON = False

_SYNC_VOLUME_WAIT = 2
_CLONE_NOOWNERCOPY = 2
_MNT_NOWAIT = 2
_RUSAGE_INFO_V1 = 1
_MAXPATHLEN = 1024
_CHUNK = 1 << 20
_LOCKS = stat.UF_IMMUTABLE | stat.UF_APPEND | stat.SF_IMMUTABLE | stat.SF_APPEND | stat.SF_NOUNLINK
# macOS has no namespaces for attributes. The rest of cowtask sees each in the one that Linux
# gives to users.
_USER = "user."
# The system sets these by itself, when a file is made or opened, or lets nobody else set them.
_SYSTEMS_OWN = (
    *("com.apple.provenance", "com.apple.macl", "com.apple.rootless", "com.apple.system."),
    *("com.apple.lastuseddate", "com.apple.fileprovider.", "com.apple.metadata:kMDLabel_"),
)

_libc = ctypes.CDLL(None, use_errno=True)
_umask_lock = threading.Lock()


def _call(function: str, *arguments: object) -> int:
    """The result is read as an int, which is enough for the size of an attribute."""
    while (result := int(getattr(_libc, function)(*arguments))) < 0:
        if (number := ctypes.get_errno()) != errno.EINTR:
            raise _error(errno.ENODATA if number == errno.ENOATTR else number)
    return result


def _error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


def flush(fd: int) -> None:
    """fcntl(2). An fsync alone leaves the data in the drive's cache."""
    try:
        fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
    except OSError as error:
        # Network disks and some others have only fsync.
        if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
            raise
        os.fsync(fd)


def flush_filesystem(fd: int) -> None:
    """sync_volume_np(3), which returns its error. A full flush then empties the drive's cache."""
    if number := _libc.fsync_volume_np(fd, _SYNC_VOLUME_WAIT):
        raise _error(number)
    flush(fd)


@functools.cache
def boot_id() -> str:
    """sysctlbyname(3). The time of the boot would not do, since it moves with the clock."""
    text, size = ctypes.create_string_buffer(64), c_size_t(64)
    _call("sysctlbyname", b"kern.bootsessionuuid", text, ctypes.byref(size), None, c_size_t(0))
    return text.value.decode()


def rename(source: Place, target: Place, flags: int) -> None:
    """rename(2). A disk that lacks a flag answers ENOTSUP."""
    old, new = os.fsencode(source[1]), os.fsencode(target[1])
    _call("renameatx_np", source[0], old, target[0], new, flags)


def clone(source: int, target: Place) -> bool:
    """clonefile(2), within one APFS volume. Whatever else is wrong, a plain copy will tell."""
    status = os.fstat(source)
    # The clone would be locked too, or closed to us as its owner.
    if getattr(status, "st_flags", 0) & _LOCKS or not status.st_mode & stat.S_IRUSR:
        return False
    return not _libc.fclonefileat(source, target[0], os.fsencode(target[1]), _CLONE_NOOWNERCOPY)


def reflink(source: int, target: int) -> bool:
    return False


def copy(source: int, target: int, size: int) -> None:
    """Here sendfile(2) writes only to sockets."""
    while chunk := memoryview(os.read(source, _CHUNK)):
        while chunk:
            chunk = chunk[os.write(target, chunk) :]


def generation(fd: int) -> bytes | None:
    """stat(2) tells it only to root."""
    return None


def attribute_names(target: int | Place) -> list[str]:
    """listxattr(2)"""
    with _opened(target) as fd:
        names = map(os.fsdecode, _fetch("flistxattr", (fd,), (0,)).split(b"\0")[:-1])
    return [_USER + name for name in names if not name.startswith(_SYSTEMS_OWN)]


def attribute(target: int | Place, name: str) -> bytes:
    """getxattr(2)"""
    with _opened(target) as fd:
        return _fetch("fgetxattr", (fd, _bare(name)), (0, 0))


def set_attribute(fd: int, name: str, value: bytes) -> None:
    """setxattr(2). A resource fork is written over and not replaced, so it is removed first."""
    if name == _USER + "com.apple.ResourceFork":
        _libc.fremovexattr(fd, _bare(name), 0)
    _call("fsetxattr", fd, _bare(name), value, c_size_t(len(value)), 0, 0)


def remove_attribute(fd: int, name: str) -> None:
    """removexattr(2)"""
    _call("fremovexattr", fd, _bare(name), 0)


def _bare(name: str) -> bytes:
    """The other namespaces are for Linux's ACLs, which macOS lacks."""
    if not name.startswith(_USER):
        raise _error(errno.ENOTSUP)
    return os.fsencode(name.removeprefix(_USER))


def _fetch(function: str, before: tuple[object, ...], after: tuple[int, ...]) -> bytes:
    """Ask for the size and then for the bytes, and again if they have grown in between."""
    while size := _call(function, *before, None, c_size_t(0), *after):
        room = ctypes.create_string_buffer(size)
        try:
            size = _call(function, *before, room, c_size_t(size), *after)
        except OSError as error:
            if error.errno != errno.ERANGE:
                raise
        else:
            return room.raw[:size]
    return b""


@contextmanager
def _opened(target: int | Place) -> Iterator[int]:
    """The calls for attributes take no folder's descriptor, and a path could lead through links."""
    if isinstance(target, int):
        yield target
        return
    folder, name = target[0], target[1] or "."
    if stat.S_IFMT(os.lstat(name, dir_fd=folder).st_mode) not in (stat.S_IFREG, stat.S_IFDIR):
        raise _error(errno.ENOTSUP)
    try:
        fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.EOPNOTSUPP):  # A link or a socket has replaced it.
            raise _error(errno.ENOTSUP) from None
        raise
    try:
        yield fd
    finally:
        os.close(fd)


def path_of(fd: int) -> str:
    """fcntl(2)"""
    return os.fsdecode(fcntl.fcntl(fd, fcntl.F_GETPATH, bytes(_MAXPATHLEN)).partition(b"\0")[0])


def one_spelling(fd: int, path: bytes) -> bytes:
    return os.fsencode(path_of(fd))


def short_path(folder: int) -> str | None:
    """No path leads through /dev/fd."""
    return None


def umask() -> int:
    """It can only be read by changing it. A file that is made meanwhile is private."""
    with _umask_lock:
        os.umask(mask := os.umask(0o077))
    return mask


def has_writer(fd: int) -> bool:
    """Only a search of every process's descriptors would tell."""
    return False


def await_input(fds: Sequence[int]) -> list[int]:
    """poll(2) does not work on terminals."""
    return select.select(fds, [], [])[0]


def death_notice(pid: int) -> int | None:
    """A kqueue(2) could tell, but cannot be passed to another process."""
    return None


class _Rusage(ctypes.Structure):
    _fields_ = (
        ("uuid", ctypes.c_uint8 * 16),
        ("own_ticks", ctypes.c_uint64 * 2),
        ("others", ctypes.c_uint64 * 5),
        ("footprint", ctypes.c_uint64),
        ("start_and_exit", ctypes.c_uint64 * 2),
        ("childrens_ticks", ctypes.c_uint64 * 2),
        ("childrens_others", ctypes.c_uint64 * 4),
    )


def used_by(pid: int) -> tuple[float, float, int]:
    """proc_pid_rusage of libproc.h: its seconds, those of its ended children, and its memory.

    psutil gives 0 for the children, and counts the pages of the system's libraries as memory.
    """
    _call("proc_pid_rusage", pid, _RUSAGE_INFO_V1, ctypes.byref(used := _Rusage()))
    rate = _ticks_a_second()
    return sum(used.own_ticks) / rate, sum(used.childrens_ticks) / rate, used.footprint


@functools.cache
def _ticks_a_second() -> int:
    """mach_timebase_info would give the wrong rate under Rosetta."""
    rate, size = ctypes.c_uint64(), ctypes.byref(c_size_t(8))
    _call("sysctlbyname", b"hw.tbfrequency", ctypes.byref(rate), size, None, c_size_t(0))
    return rate.value


def give_back_memory() -> None:
    """The allocator does so by itself when memory is short."""


class _Statfs(ctypes.Structure):
    _fields_ = (
        ("numbers", ctypes.c_uint64 * 9),
        ("kind", ctypes.c_char * 16),
        ("point", ctypes.c_char * _MAXPATHLEN),
        ("source", ctypes.c_char * _MAXPATHLEN),
        ("reserved", ctypes.c_uint32 * 8),
    )


def mounted() -> list[tuple[str, str, str]]:
    """getfsstat(2): each mount's point, kind and source, without asking any server."""
    # On Intel the plain name gives an older record.
    function = "getfsstat$INODE64" if hasattr(_libc, "getfsstat$INODE64") else "getfsstat"
    table = (_Statfs * _call(function, None, 0, _MNT_NOWAIT))()
    count = _call(function, table, ctypes.sizeof(table), _MNT_NOWAIT)
    return [
        (os.fsdecode(each.point), os.fsdecode(each.kind), os.fsdecode(each.source))
        for each in table[:count]
    ]
