"""Serves a folder by FUSE so that names keep their case and are found in any, as on APFS."""

import errno
import os
import sys

import mfusepy

_STAT = ("st_ino", "st_mode", "st_nlink", "st_uid", "st_gid", "st_size", "st_blocks")
_SPACE = ("f_bsize", "f_frsize", "f_blocks", "f_bfree", "f_bavail", "f_namemax")


def real(path):
    """The path in the served folder, which is the current one."""
    if os.path.lexists("." + path):
        return "." + path
    above, _, name = path.rpartition("/")
    above = real(above)
    same = (other for other in os.listdir(above) if other.casefold() == name.casefold())
    return f"{above}/{next(same, name)}"


def at_real_path(call):
    return lambda self, path, *arguments: call(real(path), *arguments) or 0


class Caseless(mfusepy.Operations):
    use_ns = True
    mkdir, rmdir, unlink = map(at_real_path, (os.mkdir, os.rmdir, os.unlink))
    chmod, chown, mknod = map(at_real_path, (os.chmod, os.lchown, os.mknod))
    readlink, open = map(at_real_path, (os.readlink, os.open))
    removexattr = at_real_path(os.removexattr)

    def getattr(self, path, fh=None):
        found = os.fstat(fh) if path is None else os.lstat(real(path))
        times = {f"st_{kind}time": getattr(found, f"st_{kind}time_ns") for kind in "amc"}
        return {name: getattr(found, name) for name in _STAT} | times

    def readdir(self, path, fh):
        # The C library passes over an entry whose inode is 0.
        return [(each.name, {"st_ino": each.inode()}, 0) for each in os.scandir(real(path))]

    def statfs(self, path):
        return {name: getattr(os.statvfs("."), name) for name in _SPACE}

    def create(self, path, mode, flags):
        return os.open(real(path), flags | os.O_CREAT, mode)

    def read(self, path, size, offset, fh):
        return os.pread(fh, size, offset)

    def write(self, path, data, offset, fh):
        return os.pwrite(fh, data, offset)

    def truncate(self, path, length, fh=None):
        return os.truncate(fh or real(path), length) or 0

    def release(self, path, fh):
        return os.close(fh) or 0

    def utimens(self, path, times=None):
        return os.utime(real(path), ns=times, follow_symlinks=False) or 0

    def symlink(self, path, target):
        return os.symlink(target, real(path)) or 0

    def link(self, path, source):
        return os.link(real(source), real(path), follow_symlinks=False) or 0

    def rename(self, old, new):
        source, target = real(old), real(new)
        if source == target:
            target = os.path.join(os.path.dirname(source), os.path.basename(new))
        return os.rename(source, target) or 0

    def listxattr(self, path):
        return os.listxattr(real(path), follow_symlinks=False)

    def getxattr(self, path, name, position=0):
        if not name.startswith("user."):
            raise OSError(errno.ENODATA, name)
        return os.getxattr(real(path), name, follow_symlinks=False)

    def setxattr(self, path, name, value, options, position=0):
        return os.setxattr(real(path), name, value, follow_symlinks=False) or 0


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    os.umask(0)
    # The kernel takes each spelling for a file of its own, so it may remember nothing.
    uncached = dict.fromkeys(("entry_timeout", "attr_timeout", "negative_timeout"), "0")
    top = os.open(".", os.O_DIRECTORY)
    Caseless.init = lambda *_: os.fchdir(top)
    mfusepy.FUSE(Caseless(), sys.argv[2], foreground=True, nothreads=True, use_ino=True, **uncached)
