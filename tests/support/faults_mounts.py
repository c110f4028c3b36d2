"""Real filesystems, mounted where no other process sees them."""

import ctypes
import functools
import os
import subprocess
import tempfile
import traceback
import warnings
from contextlib import contextmanager

import pytest

from support.needs import need_program, need_root

_CLONE_NEWNS = 0x20000
_FAILED, _SKIPPED = 1, 2
_IMAGES = {
    "ext4": (16, ["mkfs.ext4", "-q", "-m0", "-b4096"]),
    "btrfs": (128, ["mkfs.btrfs", "-q"]),
    "xfs": (300, ["mkfs.xfs", "-q"]),
    "exfat": (16, ["mkfs.exfat"]),
}
# It fills the tmpfs, ext4 and exfat below, and does no harm if it lands on the machine's own disk.
MORE_THAN_FITS = 32 << 20
FLOOD = f"head -c {MORE_THAN_FITS} /dev/zero"


def with_own_mounts(test):
    """Run a test in a child with a mount namespace of its own."""

    @functools.wraps(test)
    def in_a_child(**fixtures):
        need_root("mount a filesystem")
        with tempfile.TemporaryFile("w+") as report:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                child = os.fork()
            if child == 0:
                _run_and_exit(functools.partial(test, **fixtures), report)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            report.seek(0)
            if code == _SKIPPED:
                pytest.skip(report.read())
            if code:
                pytest.fail(report.read(), pytrace=False)

    return in_a_child


def _run_and_exit(test, report):
    code = _FAILED
    try:
        if ctypes.CDLL(None).unshare(_CLONE_NEWNS):
            pytest.skip("mount namespaces are not allowed here")
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        test()
        code = 0
    except pytest.skip.Exception as skipped:
        code = _SKIPPED
        report.write(str(skipped))
    except BaseException:
        traceback.print_exc(file=report)
    finally:
        report.flush()
        os._exit(code)


@contextmanager
def mounted(kind, folder):
    """A small, empty filesystem of that kind."""
    folder.mkdir()
    image = folder.with_suffix(".img")
    options = ["-t", "tmpfs", "-o", "size=8m", "tmpfs"]
    if kind != "tmpfs":
        mebibytes, (program, *flags) = _IMAGES[kind]
        with open(image, "wb") as file:
            file.truncate(mebibytes << 20)
        subprocess.run([need_program(program), *flags, image], check=True, capture_output=True)
        if kind == "exfat":
            need_program("mount.exfat-fuse")
        options = ["-t", "exfat-fuse" if kind == "exfat" else kind, "-o", "loop", image]
    result = subprocess.run(["mount", *options, folder], capture_output=True, text=True)
    try:
        if result.returncode:
            pytest.skip(f"this kernel does not mount {kind}: {result.stderr}")
        assert os.path.ismount(folder)
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", "--quiet", folder], check=False)
        image.unlink(missing_ok=True)


def free_bytes(folder):
    space = os.statvfs(folder)
    return space.f_bavail * space.f_frsize


@contextmanager
def nearly_full(folder, left):
    assert free_bytes(folder) < MORE_THAN_FITS
    filler = folder / "filler"
    with open(filler, "wb") as file:
        os.posix_fallocate(file.fileno(), 0, free_bytes(folder) - left)
    try:
        yield
    finally:
        filler.unlink()
