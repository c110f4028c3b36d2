"""Writing a repository's files, so that a reader or a crash finds the old content or the new.

They get the modes that `core.sharedRepository` asks for, so that a group can share a repository.
"""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from cowtask.lazy import NamedTuple
from cowtask.runner.git.formats.config import Setting
from cowtask.sandbox import disk

_GROUP, _EVERYBODY = 0o660, 0o664
_NAMED = {
    **dict.fromkeys(("group", "true", "yes", "on"), _GROUP),
    **dict.fromkeys(("all", "world", "everybody"), _EVERYBODY),
}


class Sharing(NamedTuple):
    """`bits` are added to what the umask left; if `exact`, they replace it."""

    bits: int = 0
    exact: bool = False

    def adjust(self, path: Path) -> None:
        """Give a file or folder that was just made the mode that git would."""
        if not self.bits:
            return
        old = path.stat().st_mode
        bits = self.bits if old & stat.S_IWUSR else self.bits & ~0o222
        if old & stat.S_IXUSR:
            bits |= (bits & 0o444) >> 2
        new = (old & ~0o777 if self.exact else old) | bits
        if stat.S_ISDIR(old) and new & 0o060:
            new |= stat.S_ISGID
        if new != old:
            disk.set_mode(path, stat.S_IMODE(new))

    def make_folder(self, path: Path) -> None:
        """Make a folder, and those above it that are missing."""
        if path.is_dir():
            return
        self.make_folder(path.parent)
        try:
            disk.make_folder(path, 0o777)
        except FileExistsError:
            if not path.is_dir():
                raise
        with suppress(PermissionError):  # Another user's git made it just now.
            self.adjust(path)


UNSHARED = Sharing()


def sharing_of(settings: list[Setting]) -> Sharing:
    value = dict(settings).get("core.sharedrepository", "").lower()
    if not re.fullmatch("[0-7]+", value):
        return Sharing(_NAMED.get(value, 0))
    number = int(value, 8)
    return Sharing(number & 0o666, True) if number > 2 else Sharing((0, _GROUP, _EVERYBODY)[number])


def replace(path: Path, data: bytes, sharing: Sharing = UNSHARED, *, flush: bool = True) -> None:
    """The caller holds a lock that covers `path`, so the staged file's name can be fixed.

    Without `flush`, the caller flushes the folder later.
    """
    staged = staged_name(path)
    with disk.create(staged, 0o666, os.O_TRUNC) as fd:
        disk.write(fd, data)
        with suppress(FileNotFoundError):
            disk.set_mode(fd, stat.S_IMODE(path.stat().st_mode))
        sharing.adjust(staged)
        disk.flush(fd)
    disk.rename(staged, path)
    if flush:
        disk.flush_path(path.parent)


def install(source: Path, staged: Path, target: Path, mode: int, sharing: Sharing) -> None:
    """Copy a file into the user's repository. The caller flushes the target's folder.

    A link would not get the group and the access rights that the folder gives to new files.
    """
    try:
        disk.discard(staged)
        with source.open("rb") as original, disk.create(staged, mode) as copy:
            disk.copy(original.fileno(), copy)
            sharing.adjust(staged)
            disk.flush(copy)
        disk.rename(staged, target)
    finally:
        disk.discard(staged)


def staged_name(path: Path) -> Path:
    # Git takes no name that ends in `.lock` for a ref.
    return path.with_name(f"{path.name}.cowtask.lock")


def link_or_copy(source: Path | str, target: Path | str) -> None:
    """Only for files that git replaces whole and that no sandbox can write to."""
    try:
        disk.hard_link(source, target)
    except OSError:
        disk.copy_file(source, target)


def link_or_copy_tree(source: Path, target: Path) -> None:
    """The same for a folder of such files."""
    disk.make_folders(target)
    for path in source.iterdir():
        (link_or_copy_tree if path.is_dir() else link_or_copy)(path, target / path.name)
