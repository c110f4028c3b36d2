"""Stopping each rename for a moment, so that a folder can be made movable first.

An overlay refuses to rename a folder of a lower layer. A seccomp filter tells the warden of
every rename. The call itself is always made by the kernel, with the caller's own rights.
"""

import os
import select
import stat
from _struct import pack, unpack
from fcntl import ioctl

from . import folders, linux

# By audit architecture, the numbers of rename, renameat and renameat2.
CALLS: dict[int, tuple[int | None, int, int]] = {
    0xC000003E: (82, 264, 316),  # x86-64
    0x40000003: (38, 302, 353),  # i386
    0xC00000B7: (None, 38, 276),  # Arm, 64 bits
    0x40000028: (38, 329, 382),  # Arm, 32 bits
}
SECCOMP = {"x86_64": 317, "aarch64": 277, "armv7l": 383, "armv8l": 383}

_LOAD, _JUMP_IF, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_SET_FILTER = 1
_KEEP_SPECULATION, _NEW_LISTENER, _WAIT_KILLABLE = 4, 8, 32
_RECEIVE, _SEND, _STILL_WAITING, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082102, 0x40082104
_CONTINUE = _WAKE_ON_SAME_CORE = 1
_NOTICE = "=QIIiIQ6Q"
_AT_FDCWD = 0xFFFFFF9C
_RENAME_EXCHANGE = 2
_PATH_MAX = 4096


def program() -> list[tuple[int, int, int, int]]:
    """The filter. Each instruction is a code, the jumps if true and if false, and a value."""
    code = []
    for architecture, calls in CALLS.items():
        numbers = [number for number in calls if number is not None]
        code += [(_LOAD, 0, 0, 4), (_JUMP_IF, 0, len(numbers) + 3, architecture), (_LOAD, 0, 0, 0)]
        code += [(_JUMP_IF, len(numbers) - at, 0, number) for at, number in enumerate(numbers)]
        code += [(_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)]
    return [*code, (_RETURN, 0, 0, _ALLOW)]


def watch() -> int | None:
    """Filter this process and its children. Gives the listener, if the kernel has one to give."""
    seccomp = SECCOMP.get(os.uname().machine)
    if seccomp is None:
        return None
    instructions = program()
    code = b"".join(pack("HBBI", *instruction) for instruction in instructions)
    header = pack("HP", len(instructions), linux.address(code))
    flags = _KEEP_SPECULATION | _NEW_LISTENER
    for extra in (_WAIT_KILLABLE, 0):
        try:
            listener = linux.call("syscall", seccomp, _SET_FILTER, flags | extra, header)
        except OSError:
            continue
        _control(listener, _SET_FLAGS, _WAKE_ON_SAME_CORE)
        return listener
    return None


def answer(listener: int) -> bool:
    """Deal with one rename. False once no process is left that could make one."""
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    events = dict(waiting.poll(0)).get(listener, 0)
    notice = bytearray(80)
    if not events & select.POLLIN or not _control(listener, _RECEIVE, notice):
        return not events & select.POLLHUP
    ticket = unpack(_NOTICE, notice)[0]
    try:
        _prepare(listener, notice)
    except (OSError, ValueError, OverflowError, RecursionError):
        # The caller gets the kernel's own answer, which `mv` knows how to work around.
        return True
    finally:
        _control(listener, _SEND, bytearray(pack("=QqiI", ticket, 0, 0, _CONTINUE)))
    return True


def _control(listener: int, request: int, argument: int | bytearray) -> bool:
    try:
        ioctl(listener, request, argument)
    except OSError:
        return False
    return True


def _prepare(listener: int, notice: bytearray) -> None:
    ticket, pid, _, number, architecture, _, *arguments = unpack(_NOTICE, notice)
    rename, _, renameat2 = CALLS[architecture]
    if number == rename:
        arguments = [_AT_FDCWD, arguments[0], _AT_FDCWD, arguments[1]]
    exchange = number == renameat2 and arguments[4] & _RENAME_EXCHANGE
    paths = [_path(pid, *arguments[0:2])]
    if not exchange and not _is_folder(paths[0]):
        return
    paths.append(_path(pid, *arguments[2:4]))
    # The process id may have been reused since the call was made.
    if not _control(listener, _STILL_WAITING, bytearray(pack("=Q", ticket))):
        return
    if len({os.stat(os.path.dirname(path)).st_dev for path in paths}) == 1:
        for path in filter(_is_folder, paths if exchange else paths[:1]):
            folders.make_movable(path)


def _is_folder(path: str) -> bool:
    return os.path.basename(path) not in (".", "..") and stat.S_ISDIR(os.lstat(path).st_mode)


def _path(pid: int, folder: int, pointer: int) -> str:
    """A path argument of another process, spelled so that it leads to the same place here."""
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        path = os.fsdecode(os.pread(memory, _PATH_MAX, pointer).partition(b"\0")[0])
    finally:
        os.close(memory)
    if not path.strip("/"):
        raise ValueError("nothing to rename")
    folder &= 0xFFFFFFFF
    start = "root" if path[0] == "/" else "cwd" if folder == _AT_FDCWD else f"fd/{folder}"
    return f"/proc/{pid}/{start}/{path.strip('/')}"
