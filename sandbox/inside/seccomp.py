"""Building and installing seccomp filters, for every architecture that a process may run as."""

import os
from _socket import socket
from _struct import pack

from . import linux, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    # A call's name; and None for every such call, or an argument's index, a mask and a value.
    Match = tuple[str, tuple[int, int, int] | None]

ALLOW, NOTIFY, FAIL = 0x7FFF0000, 0x7FC00000, 0x50000
NEW_LISTENER, WAIT_KILLABLE = 8, 32

# x86-64, i386, Arm with 64 bits and Arm with 32, as the kernel's audit names them.
ARCHITECTURES = (0xC000003E, 0x40000003, 0xC00000B7, 0x40000028)
NUMBERS: dict[str, tuple[int | None, ...]] = {
    "io_uring_setup": (425, 425, 425, 425),
    "open": (2, 5, None, 5),
    "openat": (257, 295, 56, 322),
    "rename": (82, 38, None, 38),
    "renameat": (264, 302, 38, 329),
    "renameat2": (316, 353, 276, 382),
    "sendmmsg": (307, 345, 269, 374),
    "sendmsg": (46, 370, 211, 296),
    "sendto": (44, 369, 206, 290),
    "socket": (41, 359, 198, 281),
    "socketcall": (None, 102, None, None),
}
_SECCOMP = {"x86_64": 317, "aarch64": 277, "armv7l": 383}

_LOAD, _AND, _JUMP_IF, _RETURN = 0x20, 0x54, 0x15, 0x06
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16
_LESS_X32 = 0xBFFFFFFF
_SET_FILTER, _KEEP_SPECULATION = 1, 4


def main() -> None:
    """Say whether a listener can be had. A filter lasts, so this takes a process of its own."""
    linux.drop_privileges()
    listener = install([], NOTIFY, NEW_LISTENER)
    wire.send(socket(fileno=0), "taken" if listener is None else "free")


def name_of(architecture: int, number: int) -> str:
    column = ARCHITECTURES.index(architecture)
    return next(name for name, row in NUMBERS.items() if row[column] == number & _LESS_X32)


def program(matches: "list[Match]", verdict: int) -> list[tuple[int, int, int, int]]:
    """Each instruction is a code, the jumps if true and if false, and a value."""
    code = [(_LOAD, 0, 0, _ARCHITECTURE_AT)]
    for column, architecture in enumerate(ARCHITECTURES):
        block = []
        for name, condition in matches:
            if (number := NUMBERS[name][column]) is None:
                continue
            body = [(_RETURN, 0, 0, verdict)]
            if condition:
                index, mask, value = condition
                body = _if_equal(_ARGUMENTS_AT + 8 * index, mask, value, body)
            block += _if_equal(_NUMBER_AT, _LESS_X32, number, body)
        code += [(_JUMP_IF, 0, len(block) + 1, architecture), *block, (_RETURN, 0, 0, ALLOW)]
    return [*code, (_RETURN, 0, 0, ALLOW)]


def _if_equal(
    offset: int, mask: int, value: int, body: list[tuple[int, int, int, int]]
) -> list[tuple[int, int, int, int]]:
    return [(_LOAD, 0, 0, offset), (_AND, 0, 0, mask), (_JUMP_IF, 0, len(body), value), *body]


def install(matches: "list[Match]", verdict: int, flags: int = 0) -> int | None:
    """Filter this process and its children. None if the kernel or the machine cannot."""
    if (seccomp := _SECCOMP.get(os.uname().machine)) is None:
        return None
    instructions = program(matches, verdict)
    code = b"".join(pack("HBBI", *instruction) for instruction in instructions)
    header = pack("HP", len(instructions), linux.address(code))
    try:
        return linux.call("syscall", seccomp, _SET_FILTER, flags | _KEEP_SPECULATION, header)
    except OSError:
        return None
