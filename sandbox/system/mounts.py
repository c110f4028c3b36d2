"""The mounts that this process sees, and what kind of disk each is."""

import os
import re
import sys
from collections.abc import Iterable
from functools import lru_cache

from cowtask.lazy import NamedTuple
from cowtask.sandbox.paths import within

_TABLE = "/proc/self/mountinfo"
_NETWORK_KINDS = (
    *("9p", "afs", "beegfs", "ceph", "cifs", "gfs2", "gpfs", "lustre", "nfs", "nfs4", "ocfs2"),
    *("smb3", "fuse.ceph-fuse", "fuse.glusterfs", "fuse.sshfs"),
    *("afpfs", "smbfs", "webdav"),  # macOS
)
_LOCAL_LOCKS = (
    *("nolock", "local_lock=all", "local_lock=flock", "local_lock=posix"),  # NFS
    *("nobrl", "localflock", "localflocks"),  # SMB, Lustre, and GFS2 or OCFS2
)


class Mount(NamedTuple):
    point: str
    kind: str
    source: str
    options: str

    @property
    def is_network(self) -> bool:
        """Whether other machines may use the same files."""
        return self.kind in _NETWORK_KINDS

    @property
    def local_locks(self) -> str | None:
        """The option by which a lock taken here is unknown to other machines, if it has one."""
        return next((word for word in self.options.split(",") if word in _LOCAL_LOCKS), None)

    @property
    def is_windows(self) -> bool:
        """Whether it is a Windows drive under WSL."""
        return "aname=drvfs" in self.options or "drvfs" in (self.kind, self.source[:5])


def table() -> list[Mount]:
    """In the order in which they were mounted. On macOS their options are not known."""
    if sys.platform == "darwin":
        from cowtask.sandbox.system import macos

        return [Mount(*each, options="") for each in macos.mounted()]
    try:
        with open(_TABLE, "rb") as file:
            return [*_parsed(file.read())]
    except FileNotFoundError:
        return []


@lru_cache(1)  # Each opening of a ledger asks, and the table seldom changes.
def _parsed(data: bytes) -> list[Mount]:
    mounts = []
    for line in os.fsdecode(data).split("\n")[:-1]:
        place, _, disk = line.partition(" - ")
        mounts.append(Mount(_unescaped(place.split(" ")[4]), *disk.split(" ", 2)))
    return mounts


def holding(path: str, mounts: list[Mount]) -> Mount | None:
    """The mount that a real path lies on. Of several at one point, the last hides the others."""
    above = [mount for mount in reversed(mounts) if mount.point == "/" or within(path, mount.point)]
    return max(above, key=lambda mount: len(mount.point), default=None)


def mount_points() -> list[str]:
    return [mount.point for mount in table()]


def holds_mount(folder: str, points: Iterable[str]) -> bool:
    """Such a folder cannot be a layer: an overlay may not uncover what a mount in it hides."""
    return any(
        within(each, folder) for each in points if each.startswith(folder) and each != folder
    )


def _unescaped(point: str) -> str:
    if "\\" not in point:
        return point
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), point)
