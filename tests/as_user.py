"""Run a command as an ordinary user, since root hides permission faults.

Usage, as root: python tests/as_user.py COMMAND...

The interpreter, the checkout and the toolchains may lie in a folder that only root can enter.
A private mount namespace puts an open folder in its place, holding just those.
"""

import ctypes
import os
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

# Not "nobody": files of unmapped owners show up under that id in a user namespace.
USER = 61234
CLONE_NEWNS = 0x20000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000

libc = ctypes.CDLL(None, use_errno=True)


def check(result, doing):
    if result != 0:
        sys.exit(f"as_user: cannot {doing}: {os.strerror(ctypes.get_errno())}")


def mount(source, target, kind, flags, options=None):
    result = libc.mount(os.fsencode(source), os.fsencode(target), kind, flags, options)
    check(result, f"mount {target}")


def closed_folders(paths):
    """Map each folder that others cannot enter to its children that lead to one of the paths."""
    closed = {}
    for path in paths:
        for child in (path, *path.parents):
            if not child.parent.stat().st_mode & stat.S_IXOTH:
                closed.setdefault(child.parent, set()).add(child)
    return closed


def open_up(paths):
    closed = closed_folders(paths)
    if closed:
        check(libc.unshare(CLONE_NEWNS), "make a mount namespace")
        mount("none", "/", None, MS_REC | MS_PRIVATE)
    for folder in sorted(closed):
        handles = {child: os.open(child, os.O_PATH) for child in closed[folder]}
        mount("tmpfs", folder, b"tmpfs", 0, b"mode=755")
        for child, handle in handles.items():
            child.mkdir()
            mount(f"/proc/self/fd/{handle}", child, None, MS_BIND | MS_REC)
            os.close(handle)


def main(argv):
    if not argv or os.geteuid() != 0:
        sys.exit(__doc__)
    cwd = os.getcwd()
    rustup = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
    needed = [cwd, sys.prefix, sys.base_prefix, rustup, *os.get_exec_path()]
    open_up({Path(path).resolve() for path in needed if os.path.isdir(path)})
    env = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    env.pop("CARGO_HOME", None)
    env.update(USER="ordinary", LOGNAME="ordinary", RUSTUP_HOME=rustup)
    with tempfile.TemporaryDirectory(prefix="user-", dir="/tmp") as scratch:
        os.chmod(scratch, 0o755)
        for name, folder in (("HOME", "home"), ("TMPDIR", "tmp")):
            env[name] = os.path.join(scratch, folder)
            os.mkdir(env[name], 0o700)
            os.chown(env[name], USER, USER)
        return subprocess.call(argv, cwd=cwd, env=env, user=USER, group=USER, extra_groups=[])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
