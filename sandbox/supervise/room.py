"""The room that a command takes, on the state's disk and in folders that are held in memory."""

import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from cowtask.sandbox import disk
from cowtask.sandbox.system import usage

_MOST_RESERVED, _MOST_RESERVED_FILES = 1 << 30, 10_000
# A smaller loss of room may be no more than the run's own record.
_LEAST_TAKEN = 256 << 10
_TIGHT, _MOST_BALLAST = 4 << 30, 4 << 20
_LEAST_FILE = 512


class Reserve:
    """The part of a disk that no run may take: a twentieth, and at most 1 GiB.

    A command can fill a disk that is nearly full between two looks. On such a disk a nameless file
    keeps some room, which comes back when the command has ended.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._ballast: IO[bytes] | None = None
        self._ballast_size = 0
        self.lower()
        if self._floor > 0 and self.spare() < _TIGHT:
            with suppress(OSError):
                self._ballast = disk.scratch_file(folder)
                size = min(self._floor // 2, _MOST_BALLAST)
                disk.write(self._ballast.fileno(), os.urandom(size))
                self._ballast_size = size

    def lower(self) -> None:
        """Where less than the reserve is free through no fault of the run, half of that is kept."""
        space = os.statvfs(self._folder)
        free = space.f_bavail * space.f_frsize + self._ballast_size
        reserved = min(space.f_blocks * space.f_frsize // 20, _MOST_RESERVED)
        self._floor = min(reserved, free // 2, free - _LEAST_TAKEN)
        self._fewest_files = min(space.f_files // 20, _MOST_RESERVED_FILES, space.f_favail // 2)

    def spare(self) -> int:
        """The bytes that are free beyond the reserve; below 0 once that is touched."""
        space = os.statvfs(self._folder)
        if not space.f_blocks:  # Some network and FUSE disks give no size at all.
            return 1 << 62
        if space.f_favail < self._fewest_files:
            return -1
        return space.f_bavail * space.f_frsize + self._ballast_size - self._floor

    def close(self) -> None:
        if self._ballast:
            self._ballast.close()
        self._ballast, self._ballast_size = None, 0


class Growth:
    """By how much some folders have grown. It walks them only as often as is worth the time."""

    def __init__(self, folders: Sequence[Path], spare: int) -> None:
        self._folders = folders
        self._before = self._measure(spare)
        self._grown = 0

    def estimate(self, spare: int) -> int:
        """As if all that the disk has lost since the last walk had gone to these folders."""
        return self._grown + max(0, self._spare - spare)

    @property
    def is_stale(self) -> bool:
        """What others delete can hide growth from the estimate."""
        return time.monotonic() > self._trusted_until

    def measure(self, spare: int, unlisted: int) -> int:
        self._grown = self._measure(spare) + unlisted - self._before
        return self._grown

    def _measure(self, spare: int) -> int:
        began = time.monotonic()
        sizes = {
            each.st_ino: max(each.st_blocks * 512, _LEAST_FILE) for each in all_in(self._folders)
        }
        now = time.monotonic()
        self._spare, self._trusted_until = spare, now + max(0.5, 20 * (now - began))
        return sum(sizes.values())


def all_in(folders: Sequence[Path]) -> Iterator[os.stat_result]:
    """Each of these folders and all that is beneath them."""
    pending = list(map(str, folders))
    for folder in pending:
        with suppress(OSError):
            yield os.stat(folder)
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    found = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(found.st_mode):
                        pending.append(entry.path)
                    yield found


def in_memory(pids: Sequence[int], since: float) -> int:
    """The bytes in a sandbox's own /dev/shm and /run; or our new files in the host's /dev/shm."""
    if (own := usage.own_files_in_memory(pids)) is not None:
        return own
    return sum(
        each.st_blocks * 512
        for each in all_in([Path("/dev/shm")])
        if each.st_uid == os.geteuid() and each.st_ctime >= since
    )
