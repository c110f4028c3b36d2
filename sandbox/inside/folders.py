"""Rebuilding a folder in the upper layer, where an overlay lets it be renamed.

Files are only ever renamed, never over another, and only empty folders are removed. So at any
moment each file is in the folder or in its stand-in, whatever fails.
"""

import errno
import os
import stat
import sys

from .linux import rename_to_new

assert sys.platform == "linux"


def make_movable(path: str) -> None:
    """Leave the same tree at `path`, wholly in the upper layer. After an error it is as before."""
    parent = os.open(os.path.dirname(path), os.O_PATH | os.O_DIRECTORY)
    try:
        folder = f"/proc/self/fd/{parent}/{os.path.basename(path)}"
        stand_in = f"/proc/self/fd/{parent}/.cowtask-move-{os.urandom(4).hex()}"
        if _is_stuck(folder, stand_in):
            _rebuild(folder, stand_in)
    finally:
        os.close(parent)


def _is_stuck(folder: str, spare: str) -> bool:
    """Try a rename onto a non-empty folder: it moves nothing, and the overlay objects first."""
    os.mkdir(spare)
    try:
        os.mkdir(f"{spare}/full")
        try:
            os.rename(folder, spare)
        finally:
            os.rmdir(f"{spare}/full")
    except OSError as error:
        return error.errno == errno.EXDEV
    finally:
        os.rmdir(spare)
    return False


def _rebuild(folder: str, stand_in: str) -> None:
    try:
        _pour(folder, stand_in)
        rename_to_new(stand_in, folder)
    except (OSError, RecursionError):
        if os.path.lexists(stand_in):
            _pour(stand_in, folder)
        raise


def _pour(source: str, target: str) -> None:
    """Move all that is in `source` to `target`, which takes its rights and times, and remove it."""
    status = os.lstat(source)
    mode = stat.S_IMODE(status.st_mode)
    locked = mode & stat.S_IRWXU != stat.S_IRWXU
    if not os.path.lexists(target):
        os.mkdir(target, stat.S_IRWXU)
    elif not os.access(target, os.R_OK | os.W_OK | os.X_OK):
        os.chmod(target, stat.S_IRWXU)
    try:
        if locked:
            os.chmod(source, mode | stat.S_IRWXU)
        _copy_attributes(source, target)
        for name in os.listdir(source):
            _move(f"{source}/{name}", f"{target}/{name}")
        os.rmdir(source)
    finally:
        if stat.S_IMODE(os.lstat(target).st_mode) != mode:
            os.chmod(target, mode)
        if locked and os.path.lexists(source):
            os.chmod(source, mode)
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _copy_attributes(source: str, target: str) -> None:
    """ACLs are among them. The target keeps none that it inherited where it was made."""
    kept = ("user.", "system.posix_acl")
    try:
        wanted = [name for name in os.listxattr(source) if name.startswith(kept)]
        for name in os.listxattr(target):
            if name.startswith(kept) and name not in wanted:
                os.removexattr(target, name)
        for name in wanted:
            os.setxattr(target, name, os.getxattr(source, name))
    except OSError as error:
        # The disk has no attributes, or a live folder's ACL names ids that are unknown here.
        if error.errno not in (errno.ENOTSUP, errno.EINVAL):
            raise


def _move(source: str, target: str) -> None:
    try:
        rename_to_new(source, target)
    except OSError:
        if os.path.islink(source) or os.path.islink(target) or not os.path.isdir(source):
            raise
        _pour(source, target)
