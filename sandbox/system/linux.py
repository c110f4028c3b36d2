"""Files and processes on Linux. `macos.py` has the same functions, and they are explained here."""

import errno
import fcntl
import functools
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

assert sys.platform == "linux"

Place = tuple[int, str]

NO_REPLACE, EXCHANGE = 1, 2
"""The flags of `rename`."""
CLONES_BY_NAME = False
"""Whether blocks are shared by `clone`, which makes the file. If not, `copy` shares them."""
FORKS_GO_ON = True
"""Whether a fork of a process that has had threads may go on without starting a program."""

_FICLONE, _GETVERSION = 0x40049409, 0x80087601


@functools.cache
def _libc() -> Any:
    import ctypes

    return ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes) -> None:
    import ctypes

    if not hasattr(_libc(), function):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    while getattr(_libc(), function)(*arguments) != 0:
        # As Python's own calls do, it goes on after a signal that has a handler.
        if (code := ctypes.get_errno()) != errno.EINTR:
            raise OSError(code, os.strerror(code))


def flush(fd: int) -> None:
    """Return once a file or folder would survive a power cut."""
    os.fsync(fd)


def flush_filesystem(fd: int) -> None:
    _call("syncfs", fd)


@functools.cache
def boot_id() -> str:
    """Names this boot: data that was written during it can be read back, flushed or not."""
    with open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()


def rename(source: Place, target: Place, flags: int) -> None:
    _call("renameat2", source[0], os.fsencode(source[1]), target[0], os.fsencode(target[1]), flags)


def clone(source: int, target: Place) -> bool:
    """Make a file that shares the blocks of an open one, and has its mode and attributes."""
    return False


def reflink(source: int, target: int) -> bool:
    """Let an empty file share the blocks of another."""
    try:
        fcntl.ioctl(target, _FICLONE, source)
    except OSError:
        return False
    return True


def copy(source: int, target: int, size: int) -> None:
    try:
        # This shares blocks where the filesystem can, but works only within one.
        while done := os.copy_file_range(source, target, 1 << 30):
            if not (size := size - done):
                return
    except AttributeError:
        # A Python that was built for an old C library lacks the call, as conda's does.
        if reflink(source, target):
            return
    except OSError:
        pass
    while os.sendfile(target, source, None, 1 << 30):
        pass


def generation(fd: int) -> bytes | None:
    """Tells an inode from a later one of the same number, where the filesystem can."""
    try:
        return fcntl.ioctl(fd, _GETVERSION, bytes(8))[:4]
    except OSError:
        return None


def attribute_names(target: int | Place) -> list[str]:
    """Those of an open file, or of a name, which is not followed if it is a link."""
    return os.listxattr(_reach(target), follow_symlinks=isinstance(target, int))


def attribute(target: int | Place, name: str) -> bytes:
    """A missing one raises ENODATA."""
    return os.getxattr(_reach(target), name, follow_symlinks=isinstance(target, int))


def _reach(target: int | Place) -> int | str:
    """The calls for attributes take no folder's descriptor."""
    return target if isinstance(target, int) else f"/proc/self/fd/{target[0]}/{target[1] or '.'}"


def set_attribute(fd: int, name: str, value: bytes) -> None:
    os.setxattr(fd, name, value)


def remove_attribute(fd: int, name: str) -> None:
    os.removexattr(fd, name)


def path_of(fd: int) -> str:
    return os.readlink(f"/proc/self/fd/{fd}")


def one_spelling(fd: int, path: bytes) -> bytes:
    """The path of what was opened by `path`, in the same case however that was typed."""
    return path


def short_path(folder: int) -> str | None:
    """A path of a few bytes that leads to an open folder, if the system has one."""
    return f"/proc/self/fd/{folder}" if os.path.isdir("/proc/self/fd") else None


def umask() -> int:
    """`os.umask` can only read it by changing it, which would race with other threads."""
    with suppress(FileNotFoundError), open("/proc/self/status", "rb") as file:
        fields = dict(line.split(b":", 1) for line in file)
        return int(fields.get(b"Umask", b"22"), 8)
    return 0o022


def has_writer(fd: int) -> bool:
    """Whether any program is known to have the same file open for writing."""
    import signal

    try:
        # A writer that comes during the lease causes a signal. This one does no harm.
        fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def await_input(fds: Sequence[int]) -> list[int]:
    """Wait until some can be read or have ended, and name those. They may be terminals."""
    import select

    poll = select.poll()
    for fd in fds:
        poll.register(fd, select.POLLIN)
    return [fd for fd, _ in poll.poll()]


def death_notice(pid: int) -> int | None:
    """A descriptor that can be passed on, and becomes readable when the process has ended."""
    try:
        return os.pidfd_open(pid)
    except (OSError, AttributeError):
        return None


def give_back_memory() -> None:
    """Return to the system what the C library keeps of freed memory."""
    with suppress(AttributeError):  # Only glibc has it.
        _libc().malloc_trim(0)
