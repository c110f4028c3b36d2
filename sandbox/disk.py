"""Every call that changes a disk or flushes it.

Differences between systems live here, and so the fault tests have one seam. A function either
makes one kind of system call, which those tests can fail, or is built from functions that do.

A file is named by a place or by a path. A place is a folder's descriptor and a name in it, so that
no call follows a link on the way. A path is only for folders that no sandbox can write to.
"""

import errno
import fcntl
import functools
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar

Place = tuple[int, str]
Where = Place | Path | str
_Result = TypeVar("_Result")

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


class Descriptor(int):
    """A file descriptor that a `with` block closes."""

    def __enter__(self) -> int:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self)


def _split(where: Where) -> tuple[int | None, Path | str]:
    return where if isinstance(where, tuple) else (None, where)


def create(where: Where, mode: int = 0o600, flags: int = os.O_EXCL) -> Descriptor:
    """Open a new file. With other `flags`, such as `os.O_APPEND`, it may exist already."""
    folder, name = _split(where)
    flags |= 0 if folder is None else os.O_NOFOLLOW
    return Descriptor(os.open(name, os.O_WRONLY | os.O_CREAT | flags, mode, dir_fd=folder))


def open_lock(file: Path) -> int:
    """Open an empty file that serves only for `flock`, and make it if it is missing."""
    try:
        return os.open(file, os.O_RDWR)
    except FileNotFoundError:
        touch(file, 0o600)
        return os.open(file, os.O_RDWR)


def scratch_file(folder: Path | None = None, in_memory: int = 0) -> IO[bytes]:
    """A file with no name, which is gone once closed. Up to `in_memory` bytes need no disk."""
    import tempfile

    if in_memory:
        return tempfile.SpooledTemporaryFile(in_memory, dir=str(folder) if folder else None)
    return tempfile.TemporaryFile(dir=folder)


def delegate(writer: Callable[..., _Result], *arguments: Any) -> _Result:
    """Let a library, such as libgit2, make a write that it can only make by itself."""
    return writer(*arguments)


def write(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


def write_file(file: Where, data: bytes, mode: int = 0o666, flags: int = os.O_TRUNC) -> None:
    """Write a file in place, unflushed. `mode` is for a new file, and the umask applies to it."""
    with create(file, mode, flags) as fd:
        if data:
            write(fd, data)


def touch(file: Where, mode: int = 0o666) -> None:
    """Make an empty file, unless there is a file already."""
    write_file(file, b"", mode, os.O_APPEND)


def save(file: Path, data: bytes) -> None:
    """Replace a small private file whole, unflushed: for what can be made again."""
    make_folders(file.parent)
    # Two commands may be at it at once.
    draft = file.with_name(f"{file.name}.{os.urandom(4).hex()}")
    try:
        write_file(draft, data, 0o600, os.O_EXCL)
        rename(draft, file)
    except BaseException:
        discard(draft)
        raise


def copy_file(source: Path | str, target: Where) -> None:
    """Copy a trusted file with its mode and times, unflushed."""
    with Descriptor(os.open(source, os.O_RDONLY)) as old, create(target, 0o600, os.O_TRUNC) as new:
        status = os.fstat(old)
        copy(old, new, status.st_size)
        set_mode(new, stat.S_IMODE(status.st_mode))
        set_times(new, status.st_atime_ns, status.st_mtime_ns)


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


def set_mode(file: int | Path | str, mode: int) -> None:
    os.chmod(file, mode)


def set_times(fd: int, accessed_ns: int, modified_ns: int) -> None:
    os.utime(fd, ns=(accessed_ns, modified_ns))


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


def make_link(where: Where, target: bytes | Path | str) -> None:
    folder, name = _split(where)
    os.symlink(target, name, dir_fd=folder)


def make_folder(where: Where, mode: int = 0o700) -> None:
    folder, name = _split(where)
    os.mkdir(name, mode, dir_fd=folder)


def make_folders(path: Path | str, mode: int = 0o777) -> None:
    """Make a folder with `mode` unless it exists, and any above it that are missing."""
    if os.path.isdir(path):
        return
    if above := os.path.dirname(path):
        make_folders(above)
    try:
        make_folder(path, mode)
    except FileExistsError:
        if not os.path.isdir(path):
            raise


def make_unique_folder(above: Path | str, prefix: str = "") -> Path:
    """Make a private folder with a random name."""
    while True:
        with suppress(FileExistsError):
            make_folder(path := Path(above, prefix + os.urandom(4).hex()))
            return path


def make_whiteout(where: Where) -> None:
    folder, name = _split(where)
    os.mknod(name, stat.S_IFCHR, 0, dir_fd=folder)


def make_pipe(place: Place) -> None:
    os.mkfifo(place[1], dir_fd=place[0])


def remove(where: Where) -> None:
    folder, name = _split(where)
    os.unlink(name, dir_fd=folder)


def discard(where: Where) -> None:
    """Remove a file if it is there."""
    if exists(where):
        with suppress(FileNotFoundError):
            remove(where)


def remove_folder(where: Where) -> None:
    folder, name = _split(where)
    os.rmdir(name, dir_fd=folder)


def rename(source: Where, target: Where) -> None:
    """Rename, replacing a file that is at the target."""
    (old_folder, old), (new_folder, new) = _split(source), _split(target)
    os.rename(old, new, src_dir_fd=old_folder, dst_dir_fd=new_folder)


def hard_link(source: Where, target: Where) -> None:
    (old_folder, old), (new_folder, new) = _split(source), _split(target)
    os.link(old, new, src_dir_fd=old_folder, dst_dir_fd=new_folder, follow_symlinks=False)


def rename_flagged(source: Place, target: Place, flags: int) -> None:
    _call("renameat2", source[0], os.fsencode(source[1]), target[0], os.fsencode(target[1]), flags)


def exists(where: Where) -> bool:
    folder, name = _split(where)
    try:
        os.lstat(name, dir_fd=folder)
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


def flush_path(path: Path | str) -> None:
    with Descriptor(os.open(path, os.O_RDONLY)) as fd:
        flush(fd)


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
