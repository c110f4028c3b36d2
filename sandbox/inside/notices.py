"""Stopping chosen system calls with seccomp until the warden has had a look at them."""

import os
import select
from _struct import pack, unpack
from fcntl import ioctl

from . import seccomp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .seccomp import Match

_RECEIVE, _SEND, _STILL_WAITING = 0xC0502100, 0xC0182101, 0x40082102
_ADD_FD, _SET_FLAGS = 0x40182103, 0x40082104
_CONTINUE, _WAKE_ON_SAME_CORE, _AND_RETURN_IT = 1, 1, 2
_PATH_MAX = 4096


class Notice:
    """A stopped call."""

    def __init__(self, listener: int, data: bytearray) -> None:
        self._listener = listener
        self._ticket, self.pid, _, number, architecture, _, *rest = unpack("=QIIiIQ6Q", data)
        self.arguments: list[int] = rest
        self.call = seccomp.name_of(architecture, number)

    def path(self, pointer: int) -> str:
        memory = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
        try:
            return os.fsdecode(os.pread(memory, _PATH_MAX, pointer).partition(b"\0")[0])
        finally:
            os.close(memory)

    def still_waits(self) -> bool:
        """If not, what was read by its process id may be another process's."""
        return _control(self._listener, _STILL_WAITING, bytearray(pack("=Q", self._ticket)))

    def return_fd(self, fd: int, flags: int) -> None:
        request = pack("=QIIII", self._ticket, _AND_RETURN_IT, fd, 0, flags)
        _control(self._listener, _ADD_FD, bytearray(request))

    def resume(self) -> None:
        """Let the kernel make the call, unless it has been answered."""
        _control(self._listener, _SEND, bytearray(pack("=QqiI", self._ticket, 0, 0, _CONTINUE)))


def watch(matches: "list[Match]") -> list[int]:
    """Stop these calls of this process and its children. Gives the listener, if there is one."""
    for flags in (seccomp.NEW_LISTENER | seccomp.WAIT_KILLABLE, seccomp.NEW_LISTENER):
        if (listener := seccomp.install(matches, seccomp.NOTIFY, flags)) is not None:
            _control(listener, _SET_FLAGS, _WAKE_ON_SAME_CORE)
            return [listener]
    return []


def answer(listener: int, attend: "Callable[[Notice], None]") -> bool:
    """Deal with one call. False once no process is left that could make one."""
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    events = dict(waiting.poll(0)).get(listener, 0)
    data = bytearray(80)
    if not events & select.POLLIN or not _control(listener, _RECEIVE, data):
        return not events & select.POLLHUP
    notice = Notice(listener, data)
    try:
        attend(notice)
    except (OSError, ValueError, OverflowError, RecursionError):
        # The caller gets the kernel's own answer, as it would have without us.
        return True
    finally:
        notice.resume()
    return True


def _control(listener: int, request: int, argument: int | bytearray) -> bool:
    try:
        ioctl(listener, request, argument)
    except OSError:
        return False
    return True
