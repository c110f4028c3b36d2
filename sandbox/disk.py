"""Every call that changes a disk or flushes it.

This is the one seam of the fault tests. A function either makes one kind of system call, which
those tests can fail, or is built from functions that do. `system/` has the calls that differ.

A file is named by a place or by a path. A place is a folder's descriptor and a name in it, so that
no call follows a link on the way. A path is only for folders that no sandbox can write to.
"""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, TypeVar

from cowtask.sandbox.system import native

Place = tuple[int, str]
Where = Place | Path | str
_Result = TypeVar("_Result")

CHUNK = 1 << 20

_UNSUPPORTED = {errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EPERM}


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


def reflink(source: int, target: int) -> bool:
    """Let an empty file share the source's blocks, where the filesystem can."""
    return native.reflink(source, target)


def clone(source: int, target: Place) -> bool:
    return native.clone(source, target)


def open_clone(source: int, target: Place) -> Descriptor | None:
    """Make a clone, where that is the only way to share blocks. It is private, and open to read."""
    if not (native.CLONES_BY_NAME and clone(source, target)):
        return None
    fd = Descriptor(os.open(target[1], os.O_RDONLY | os.O_NOFOLLOW, dir_fd=target[0]))
    try:
        set_mode(fd, 0o600)
    except BaseException:
        os.close(fd)
        raise
    return fd


def shares_blocks(source: int, folder: Path) -> bool:
    """Whether a copy of the source in this folder need take no room."""
    if not native.CLONES_BY_NAME:
        with scratch_file(folder) as trial:
            return reflink(source, trial.fileno())
    with Descriptor(os.open(folder, os.O_DIRECTORY)) as fd:
        if shared := clone(source, place := (fd, f".trial-{os.urandom(4).hex()}")):
            remove(place)
        return shared


def copy(source: int, target: int, size: int = -1) -> None:
    """Fill an empty file from one that is open at its start. Knowing its `size` saves a call."""
    native.copy(source, target, size)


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
    native.set_attribute(fd, name, value)


def remove_attribute(fd: int, name: str) -> None:
    native.remove_attribute(fd, name)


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
    native.rename(source, target, flags)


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
    if _supported(rename_flagged, source, target, native.NO_REPLACE):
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
    if _supported(rename_flagged, spare, target, native.EXCHANGE):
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
    native.flush(fd)


def flush_path(path: Path | str) -> None:
    with Descriptor(os.open(path, os.O_RDONLY)) as fd:
        flush(fd)


def flush_filesystem(fd: int) -> None:
    native.flush_filesystem(fd)


class Flush:
    """Files and folders to flush together, when the block ends without an error.

    A few get a flush each. For many the whole filesystem is flushed, which is far quicker for them
    but also waits for unrelated data.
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
