"""The Linux calls that Python's own modules lack."""

import ctypes
import os
from _struct import pack

_PR_SET_DUMPABLE = 4
_PR_SET_NAME = 15
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522
_CLONE_NEWNS = 0x20000
_CLONE_NEWUSER = 0x10000000
_AT_FDCWD = -100
_RENAME_NOREPLACE = 1

_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes | None) -> int:
    """Call into the C library. Numbers go as longs, as its variadic functions expect."""
    wide = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(_libc, function)(*wide)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result


def address(data: bytes) -> int:
    """Where the bytes lie, for as long as the caller keeps them."""
    return ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value or 0


def adopt_orphans() -> None:
    call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def become_warden() -> None:
    """Adopt orphans, and keep the command from tracing us or opening our descriptors."""
    adopt_orphans()
    call("prctl", _PR_SET_DUMPABLE, 0, 0, 0, 0)
    # An agent's `pkill python` is not meant for us.
    call("prctl", _PR_SET_NAME, b"cowtask", 0, 0, 0)


def drop_privileges() -> None:
    """Give up all capabilities. No program can regain them, even one that root starts."""
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("capset", pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))


def enter_namespaces() -> None:
    """Enter new user and mount namespaces under the same ids, with the right to mount."""
    user, group = os.geteuid(), os.getegid()
    call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"{user} {user} 1"),
        ("gid_map", f"{group} {group} 1"),
    ):
        with open(f"/proc/self/{name}", "wb", buffering=0) as file:
            file.write(text.encode())


def mount(kind: str, target: str, options: str) -> None:
    call("mount", kind.encode(), os.fsencode(target), kind.encode(), 0, options.encode())


def rename_to_new(source: str, target: str) -> None:
    """Rename, but never over something."""
    old, new = os.fsencode(source), os.fsencode(target)
    if hasattr(_libc, "renameat2"):
        call("renameat2", _AT_FDCWD, old, _AT_FDCWD, new, _RENAME_NOREPLACE)
    elif os.path.lexists(target):
        raise FileExistsError(target)
    else:
        os.rename(source, target)
