"""The temporary folders. They lie on disk, so that work in them can outlast even a killed run."""

import os
from contextlib import suppress
from pathlib import Path

from cowtask.sandbox import disk
from cowtask.sandbox.confine.home import PrivateHome
from cowtask.sandbox.paths import parent

FOLDERS = ("/tmp", "/var/tmp")
_NOTE = "tmpdir"


def make(store: Path) -> PrivateHome:
    """Make each of FOLDERS in `store`. What they hold is the command's, as in the private home."""
    private = PrivateHome(store)
    private.create()
    for folder in FOLDERS:
        private.mount_point(folder[1:], folder=True)
        (private.files / folder[1:]).chmod(0o1777)
    return private


def make_scratch(above: str, runtime: Path) -> str:
    """A folder for one run without mounts. It has the last one's path, if that is free."""
    former = parent(last_link(runtime) or "")
    if parent(former) == above:
        with suppress(FileExistsError):
            os.mkdir(former, 0o700)
            return former
    import tempfile

    return tempfile.mkdtemp(prefix="cowtask-", dir=above)


def make_link(scratch: str, target: str, runtime: Path) -> str:
    """A short way to the temporary folder: sockets go there, and their paths must be short."""
    link = f"{scratch}/tmp"
    os.symlink(target, link)
    if link != last_link(runtime):
        disk.save(runtime / _NOTE, os.fsencode(link))
    return link


def last_link(runtime: Path) -> str | None:
    """What TMPDIR was in the last run without mounts."""
    try:
        return os.fsdecode((runtime / _NOTE).read_bytes())
    except FileNotFoundError:
        return None
