"""Stopping chosen system calls with seccomp until the warden has had a look at them."""

import os
import select
from _struct import pack, unpack
from fcntl import ioctl

from . import linux

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    # By name: None to stop every call, or an argument's index, a mask and what must be under it.
    Watched = dict[str, tuple[int, int, int] | None]

# By audit architecture: x86-64, i386, Arm with 64 bits, Arm with 32.
NUMBERS = {
    0xC000003E: {"open": 2, "openat": 257, "rename": 82, "renameat": 264, "renameat2": 316},
    0x40000003: {"open": 5, "openat": 295, "rename": 38, "renameat": 302, "renameat2": 353},
    0xC00000B7: {"openat": 56, "renameat": 38, "renameat2": 276},
    0x40000028: {"open": 5, "openat": 322, "rename": 38, "renameat": 329, "renameat2": 382},
}
_SECCOMP = {"x86_64": 317, "aarch64": 277, "armv7l": 383}

_LOAD, _AND, _JUMP_IF, _RETURN = 0x20, 0x54, 0x15, 0x06
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16
_ALLOW, _NOTIFY = (_RETURN, 0, 0, 0x7FFF0000), (_RETURN, 0, 0, 0x7FC00000)
_SET_FILTER = 1
_KEEP_SPECULATION, _NEW_LISTENER, _WAIT_KILLABLE = 4, 8, 32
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
        self.call = next(name for name, known in NUMBERS[architecture].items() if known == number)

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


def program(watched: "Watched") -> list[tuple[int, int, int, int]]:
    """The filter. Each instruction is a code, the jumps if true and if false, and a value."""
    code = [(_LOAD, 0, 0, _ARCHITECTURE_AT)]
    for architecture, numbers in NUMBERS.items():
        block = [(_LOAD, 0, 0, _NUMBER_AT)]
        for name in filter(numbers.__contains__, watched):
            body = [_NOTIFY]
            if condition := watched[name]:
                index, mask, value = condition
                load = (_LOAD, 0, 0, _ARGUMENTS_AT + 8 * index)
                body = [load, (_AND, 0, 0, mask), (_JUMP_IF, 0, 1, value), _NOTIFY, _ALLOW]
            block += [(_JUMP_IF, 0, len(body), numbers[name]), *body]
        code += [(_JUMP_IF, 0, len(block) + 1, architecture), *block, _ALLOW]
    return [*code, _ALLOW]


def watch(watched: "Watched") -> list[int]:
    """Filter this process and its children. Gives the listener, if the kernel has one to give."""
    seccomp = _SECCOMP.get(os.uname().machine)
    if seccomp is None:
        return []
    instructions = program(watched)
    code = b"".join(pack("HBBI", *instruction) for instruction in instructions)
    header = pack("HP", len(instructions), linux.address(code))
    flags = _KEEP_SPECULATION | _NEW_LISTENER
    for extra in (_WAIT_KILLABLE, 0):
        try:
            listener = linux.call("syscall", seccomp, _SET_FILTER, flags | extra, header)
        except OSError:
            continue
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
