"""As much of a Mac as Linux can imitate, for a test that has mounts of its own.

In every Python that the test starts, cowtask is told that it runs on macOS, finds Apple's calls in
place of Linux's, and finds no /proc. That shows that its code for macOS fits the manual pages as we
read them, and leans on nothing of Linux. It cannot show what a Mac does.
"""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from support.boxes import eventually
from support.needs import lacking, need_program

_HERE = Path(__file__).parent


def become_mac(folder):
    (folder / "proc").mkdir(parents=True)
    # Without the C library among its dependencies, none of Linux's calls can be found through it.
    build = [need_program("cc"), "-shared", "-fPIC", "-nostdlib", "-o", folder / "libc.so"]
    subprocess.run([*build, _HERE / "mac_libc.c"], check=True)
    shutil.copy(_HERE / "mac_python.py", folder / "sitecustomize.py")
    os.environ["PYTHONPATH"] = str(folder)
    # psutil stands in for Apple's libproc, and only it is told where /proc has gone.
    subprocess.run(["mount", "--rbind", "/proc", folder / "proc"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "ro", "none", "/proc"], check=True)


def with_dev_fd(folder):
    """After `become_mac`. A Mac has /dev/fd, which here is a link to /proc/self/fd."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "none", "/proc"], check=True)
    os.mkdir("/proc/self")
    os.symlink(folder / "proc/self/fd", "/proc/self/fd")


@contextmanager
def disk_that_ignores_case(folder):
    """Unlike exFAT it can hold a state folder, as APFS does."""
    need_program("mount.exfat-fuse")  # Its package brings libfuse.
    if not find_spec("mfusepy"):
        lacking("mfusepy is not installed")
    backing = folder.with_suffix(".real")
    folder.mkdir(), backing.mkdir()
    with subprocess.Popen([sys.executable, _HERE / "caseless_disk.py", backing, folder]) as server:
        try:
            eventually(lambda: folder.is_mount() or server.poll() is not None)
            assert folder.is_mount()
            yield folder
        finally:
            server.kill()
