"""Making a folder movable just before it is renamed, which an overlay would refuse.

The rename itself is always the kernel's, made with the caller's own rights.
"""

import os
import stat
import sys

from . import folders
from .notices import Notice

assert sys.platform == "linux"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .seccomp import Match

WATCHED: "list[Match]" = [("rename", None), ("renameat", None), ("renameat2", None)]

_AT_FDCWD = 0xFFFFFF9C
_RENAME_EXCHANGE = 2


def attend(notice: Notice) -> None:
    arguments = notice.arguments
    if notice.call == "rename":
        arguments = [_AT_FDCWD, arguments[0], _AT_FDCWD, arguments[1]]
    exchange = notice.call == "renameat2" and arguments[4] & _RENAME_EXCHANGE
    paths = [_path(notice, *arguments[0:2])]
    if not exchange and not _is_folder(paths[0]):
        return
    paths.append(_path(notice, *arguments[2:4]))
    devices = {os.stat(os.path.dirname(path)).st_dev for path in paths}
    if len(devices) == 1 and notice.still_waits():
        for path in filter(_is_folder, paths if exchange else paths[:1]):
            folders.make_movable(path)


def _is_folder(path: str) -> bool:
    return os.path.basename(path) not in (".", "..") and stat.S_ISDIR(os.lstat(path).st_mode)


def _path(notice: Notice, folder: int, pointer: int) -> str:
    """A path argument of the caller, spelled so that it leads to the same place here."""
    path = notice.path(pointer)
    if not path.strip("/"):
        raise ValueError("nothing to rename")
    folder &= 0xFFFFFFFF
    start = "root" if path[0] == "/" else "cwd" if folder == _AT_FDCWD else f"fd/{folder}"
    return f"/proc/{notice.pid}/{start}/{path.strip('/')}"
