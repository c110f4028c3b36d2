"""The modes that `core.sharedRepository` asks for, so that a group can work in one repository."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cowtask.runner.git import locate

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
            os.chmod(path, stat.S_IMODE(new))

    def make_folder(self, path: Path) -> None:
        """Make a folder, and those above it that are missing."""
        if path.is_dir():
            return
        self.make_folder(path.parent)
        try:
            path.mkdir()
        except FileExistsError:
            if not path.is_dir():
                raise
        with suppress(PermissionError):  # Another user's git made it just now.
            self.adjust(path)


UNSHARED = Sharing()


def sharing_of(dirs: locate.GitDirs) -> Sharing:
    settings = dict(locate.settings(dirs))
    value = settings.get("core.sharedrepository", "").lower()
    if not re.fullmatch("[0-7]+", value):
        return Sharing(_NAMED.get(value, 0))
    number = int(value, 8)
    return Sharing(number & 0o666, True) if number > 2 else Sharing((0, _GROUP, _EVERYBODY)[number])
