"""Every call that changes a disk or flushes it.

Differences between systems live here, and so fault tests have one seam. A place is a folder's
descriptor and a name in it, so that no call follows a link on the way.
"""

import errno
import fcntl
import functools
import os
import stat
import sys
from pathlib import Path
from typing import Any

Place = tuple[int, str]

LINUX = sys.platform == "linux"
CHUNK = 1 << 20

_FICLONE, _GETVERSION = 0x40049409, 0x80087601
_NOREPLACE, _EXCHANGE = 1, 2
_UNSUPPORTED = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EPERM}


@functools.cache
def _libc() -> Any:
    import ctypes

    return ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes) -> None:
    import ctypes

    if not hasattr(_libc(), function):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    if getattr(_libc(), function)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def create(place: Place, mode: int = 0o600) -> int:
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW
    return os.open(place[1], flags, mode, dir_fd=place[0])


def write(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


def save(file: Path, data: bytes) -> None:
    """Replace a small private file whole, unflushed: for what can be made again."""
    file.parent.mkdir(parents=True, exist_ok=True)
    # Two commands may be at it at once.
    draft = file.with_name(f"{file.name}.{os.urandom(4).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as out:
            out.write(data)
        draft.replace(file)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def generation(fd: int) -> bytes | None:
    """Tells an inode from a later one of the same number, where the filesystem can."""
    try:
        return fcntl.ioctl(fd, _GETVERSION, bytes(8))[:4]
    except OSError:
        return None


def reflink(source: int, target: int) -> bool:
    """Share the source's blocks, where the filesystem can."""
    try:
        fcntl.ioctl(target, _FICLONE, source)
    except OSError:
        return False
    return True


def copy(source: int, target: int, size: int = -1) -> None:
    """Fill an empty file from one that is open at its start. Knowing its `size` saves a call."""
    try:
        # This shares blocks where the filesystem can, but works only within one.
        while done := os.copy_file_range(source, target, 1 << 30):
            if not (size := size - done):
                return
    except (OSError, AttributeError):
        pass
    if LINUX:
        while os.sendfile(target, source, None, 1 << 30):
            pass
    else:
        while chunk := os.read(source, CHUNK):
            write(target, chunk)


def set_mode(fd: int, mode: int) -> None:
    os.fchmod(fd, mode)


def set_folder_mode(place: Place, mode: int) -> None:
    """Set a mode by name, since a folder that is closed to its owner cannot be opened."""
    os.chmod(place[1], mode, dir_fd=place[0], follow_symlinks=False)


def set_owner(fd: int, owner: int, group: int) -> None:
    os.fchown(fd, owner, group)


def set_link_owner(place: Place, owner: int, group: int) -> None:
    os.chown(place[1], owner, group, dir_fd=place[0], follow_symlinks=False)


def set_attribute(fd: int, name: str, value: bytes) -> None:
    if not LINUX:
        raise OSError(errno.ENOTSUP, os.strerror(errno.ENOTSUP))
    os.setxattr(fd, name, value)


def remove_attribute(fd: int, name: str) -> None:
    os.removexattr(fd, name)


def make_link(place: Place, target: bytes) -> None:
    os.symlink(target, os.fsencode(place[1]), dir_fd=place[0])


def make_folder(place: Place, mode: int = 0o700) -> None:
    os.mkdir(place[1], mode, dir_fd=place[0])


def make_whiteout(place: Place) -> None:
    os.mknod(place[1], stat.S_IFCHR, 0, dir_fd=place[0])


def remove(place: Place) -> None:
    os.unlink(place[1], dir_fd=place[0])


def remove_folder(place: Place) -> None:
    os.rmdir(place[1], dir_fd=place[0])


def rename(source: Place, target: Place) -> None:
    os.rename(source[1], target[1], src_dir_fd=source[0], dst_dir_fd=target[0])


def hard_link(source: Place, target: Place) -> None:
    os.link(source[1], target[1], src_dir_fd=source[0], dst_dir_fd=target[0], follow_symlinks=False)


def rename_flagged(source: Place, target: Place, flags: int) -> None:
    _call("renameat2", source[0], os.fsencode(source[1]), target[0], os.fsencode(target[1]), flags)


def exists(place: Place) -> bool:
    try:
        os.lstat(place[1], dir_fd=place[0])
    except FileNotFoundError:
        return False
    return True


def _supported(call: Any, *arguments: Place | int) -> bool:
    try:
        call(*arguments)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        return False
    return True


def rename_new(source: Place, target: Place) -> None:
    """Rename, unless something stands at the target."""
    if _supported(rename_flagged, source, target, _NOREPLACE):
        return
    if _supported(hard_link, source, target):
        flush(target[0])  # Or a power cut could keep the removal and lose the link.
        remove(source)
    elif exists(target):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
    else:
        rename(source, target)


def exchange(spare: Place, target: Place) -> None:
    """Swap two names. If this is interrupted, `settle_exchange` must follow."""
    if _supported(rename_flagged, spare, target, _EXCHANGE):
        return
    # The name is vacant for a moment. Renaming over it would lose a file that was just saved.
    aside = (spare[0], spare[1] + "~")
    rename(target, aside)
    rename_new(spare, target)
    rename(aside, spare)


def settle_exchange(spare: Place, target: Place) -> None:
    """Leave an exchange that took several calls either done or not begun."""
    aside = (spare[0], spare[1] + "~")
    if not exists(aside):
        return
    if not exists(target):
        rename_new(aside, target)
    elif _inode(aside) == _inode(target):
        remove(aside)
    else:
        rename(aside, spare)


def _inode(place: Place) -> int:
    return os.lstat(place[1], dir_fd=place[0]).st_ino


def flush(fd: int) -> None:
    if sys.platform == "darwin":
        fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
    else:
        os.fsync(fd)


def flush_filesystem(fd: int) -> None:
    if LINUX:
        _call("syncfs", fd)
    else:
        os.sync()


class Flush:
    """Files and folders to flush together, when the block ends without an error.

    A few get an fsync each. Many get one syncfs, which is far quicker for them but also waits
    for unrelated data.
    """

    FEW = 100

    def __init__(self) -> None:
        self._each: list[int] = []
        self._filesystems: dict[int, int] = {}

    def __enter__(self) -> "Flush":
        return self

    def add(self, fd: int) -> None:
        if len(self._each) < self.FEW:
            self._each.append(os.dup(fd))
        elif not LINUX:
            flush(fd)
        else:
            self.add_filesystem(fd)

    def add_filesystem(self, fd: int) -> None:
        if (device := os.fstat(fd).st_dev) not in self._filesystems:
            self._filesystems[device] = os.dup(fd)

    def covers(self, fd: int) -> bool:
        """Whether all of its filesystem is to be flushed anyway."""
        return bool(self._filesystems) and os.fstat(fd).st_dev in self._filesystems

    def __exit__(self, error: object, *_: object) -> None:
        try:
            if error is None:
                for fd in self._filesystems.values():
                    flush_filesystem(fd)
                for fd in self._each:
                    if not self.covers(fd):
                        flush(fd)
        finally:
            for fd in (*self._each, *self._filesystems.values()):
                os.close(fd)


@functools.cache
def boot_id() -> str:
    """Names this boot: data that was written during it can be read back, flushed or not."""
    if not LINUX:
        return str(int(os.stat("/dev/null").st_birthtime))  # type: ignore[attr-defined]
    with open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()
