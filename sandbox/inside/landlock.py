"""Confining this process and its children with Landlock, as far as the kernel's ABI goes."""

import errno
import os
import stat
import sys
from _struct import pack

from . import linux, seccomp

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .plans import Rules
    from .seccomp import Match

# The ABI that brought each right. Below TRUNCATION any file of the user's could be emptied.
TRUNCATION, TCP, DEVICE_CONTROL, SCOPES, SOCKET_PATHS, UDP = 3, 4, 5, 6, 9, 10

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_RULE_PATH, _RULE_PORT = 1, 2

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_TRUNCATE, _IOCTL_DEV, _RESOLVE_UNIX = 1 << 14, 1 << 15, 1 << 16
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_DEVICE = _READ_FILE | _READ_DIR | _WRITE_FILE | _TRUNCATE | _IOCTL_DEV
_OF_FILES = _EXECUTE | _READ_FILE | _WRITE_FILE | _TRUNCATE | _IOCTL_DEV
_CONNECT_TCP, _SEND_UDP = 2, 8
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1, 2

# These reach a TCP server unseen by Landlock, or make sockets unseen by seccomp.
_WHOLE, _FAST_OPEN = 0xFFFFFFFF, 0x20000000
_AF_SMC, _IPPROTO_SMC, _IPPROTO_MPTCP = 43, 256, 262
_DETOURS: "list[Match]" = [
    ("socket", (0, _WHOLE, _AF_SMC)),
    ("socket", (2, _WHOLE, _IPPROTO_SMC)),
    ("socket", (2, _WHOLE, _IPPROTO_MPTCP)),
    ("sendto", (3, _FAST_OPEN, _FAST_OPEN)),
    ("sendmsg", (2, _FAST_OPEN, _FAST_OPEN)),
    ("sendmmsg", (3, _FAST_OPEN, _FAST_OPEN)),
    ("socketcall", None),
    ("io_uring_setup", None),
]


def abi() -> int:
    """The version of the kernel's Landlock, or 0 without one."""
    try:
        return linux.call("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def restrict(rules: "Rules", proxy_port: int) -> None:
    version = abi()
    files = (_TRUNCATE << 1) - 1
    files |= _IOCTL_DEV if version >= DEVICE_CONTROL else 0
    files |= _RESOLVE_UNIX if version >= SOCKET_PATHS else 0
    network = 0
    if rules["ports"] is not None and version >= TCP:
        network = _CONNECT_TCP | (_SEND_UDP if version >= UDP else 0)
    scopes = _SCOPE_ABSTRACT_SOCKETS | _SCOPE_SIGNALS if version >= SCOPES else 0
    ruleset = _create(files, network, scopes)
    for paths, rights in (
        (rules["read"], _READ),
        (rules["listed"], _READ_DIR),
        (rules["devices"], _DEVICE),
        (rules["write"], files),
        # For `> /dev/stderr`. The terminals module says why there is no reading.
        (["/dev/pts"], _WRITE_FILE | _TRUNCATE | _READ_DIR),
    ):
        for path in paths:
            _allow(ruleset, path, rights & files)
    if network:
        seccomp.install(_DETOURS, seccomp.FAIL | errno.EPROTONOSUPPORT)
        for port in filter(None, [proxy_port, *(rules["ports"] or ())]):
            linux.call("syscall", _ADD_RULE, ruleset, _RULE_PORT, pack("QQ", _CONNECT_TCP, port), 0)
    _enforce(ruleset)


def close_abstract_sockets() -> None:
    """Abstract sockets belong to the network, so a sandbox on the host's would share them."""
    if abi() >= SCOPES:
        _enforce(_create(0, 0, _SCOPE_ABSTRACT_SOCKETS))


def _create(files: int, network: int, scopes: int) -> int:
    attributes = pack("QQQ", files, network, scopes)
    return linux.call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)


def _allow(ruleset: int, path: str, rights: int) -> None:
    if sys.platform != "linux":
        raise NotImplementedError
    try:
        fd = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    try:
        mode = os.fstat(fd).st_mode
        if not stat.S_ISLNK(mode):
            rights &= -1 if stat.S_ISDIR(mode) else _OF_FILES
            linux.call("syscall", _ADD_RULE, ruleset, _RULE_PATH, pack("=Qi", rights, fd), 0)
    finally:
        os.close(fd)


def _enforce(ruleset: int) -> None:
    linux.call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
