"""Opening for a command under Landlock the ptys that the sandbox itself made.

Landlock cannot tell those from the user's other terminals, where a reader would catch what is
typed. So it lets none be read, and the warden opens those whose master is in the sandbox.
"""

import os

from . import processes
from .notices import Notice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .seccomp import Match

_FLAGS = (os.O_ACCMODE | os.O_NOCTTY, os.O_RDWR | os.O_NOCTTY)
WATCHED: "list[Match]" = [("open", (1, *_FLAGS)), ("openat", (2, *_FLAGS))]


def attend(notice: Notice) -> None:
    pointer, flags, *_ = notice.arguments[notice.call == "openat" :]
    folder, _, number = notice.path(pointer).rpartition("/")
    if folder != "/dev/pts" or not number.isdecimal():
        return
    # Opened first, so that the number cannot pass to another terminal after the check.
    fd = os.open(f"/dev/pts/{int(number)}", os.O_RDWR | os.O_NOCTTY | flags & os.O_NONBLOCK)
    try:
        if any(_holds_master(pid, int(number)) for pid in processes.descendants()):
            notice.return_fd(fd, flags & os.O_CLOEXEC)
    finally:
        os.close(fd)


def _holds_master(pid: int, number: int) -> bool:
    try:
        fds = os.listdir(f"/proc/{pid}/fdinfo")
    except OSError:
        return False
    for fd in fds:
        try:
            with open(f"/proc/{pid}/fdinfo/{fd}", "rb", buffering=0) as file:
                if b"\ntty-index:\t%d\n" % number in file.read():
                    return True
        except OSError:
            continue
    return False
