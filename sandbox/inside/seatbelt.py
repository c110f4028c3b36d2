"""Confining this process and its children through the library nono.

On macOS the library applies a Seatbelt profile. On Linux it applies Landlock and passes over the
rules that are in Seatbelt's language, so the rest of this module can be tested there.

The library's profile denies by default, and then allows more than a task may have: every Mach
service, among them those that start programs outside the sandbox. Our rules follow its own, and of
two rules for one operation the later wins. Its closing `(deny network*)` is less specific than our
rules for single network operations, so it applies only where none of them does.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .plans import Rules

# Users and groups, temporary folders, logs, notifications, certificate checks, and sleep.
_SERVICES = (
    "com.apple.system.opendirectoryd.libinfo",
    "com.apple.system.opendirectoryd.membership",
    "com.apple.bsd.dirhelper",
    "com.apple.logd",
    "com.apple.system.logger",
    "com.apple.system.notification_center",
    "com.apple.trustd.agent",
    "com.apple.PowerManagement.control",
)
_ALWAYS = (
    "(deny mach-lookup)",
    '(deny mach-lookup (xpc-service-name-prefix ""))',
    *(f'(allow mach-lookup (global-name "{name}"))' for name in _SERVICES),
    # Another process's arguments come with its environment, and so with the withheld variables.
    '(deny sysctl-read (sysctl-name-prefix "kern.procargs"))',
    "(deny process-info*)",
    "(allow process-info-listpids)",  # Tools list these to find their own children.
    "(allow process-info* (target self))",
    "(allow process-info* (target same-sandbox))",
    # F_MAKECOMPRESSED and F_TRANSFEREXTENTS change a file through a descriptor for reading.
    "(deny system-fcntl (fcntl-command 80 110))",
    # A clone of a folder that may be listed would hold the files that are withheld in it.
    "(deny file-clone (vnode-type DIRECTORY))",
    # As under Landlock. A search of PATH or of a folder's parents stops at a refusal.
    "(allow file-read-metadata)",
    "(allow ipc-posix-sem*)",
    '(allow file-read* file-write-data (subpath "/dev/fd"))',
    # The kernel gives this extension for the terminals that the sandbox itself has made.
    '(allow file-read* file-write* (require-all (regex #"^/dev/ttys[0-9]+$")'
    ' (extension "com.apple.sandbox.pty")))',
    "(allow system-socket (socket-domain AF_UNIX))",
    "(allow network-inbound (local unix-socket))",
)
_HOST_NETWORK = (
    "(allow system-socket)",
    "(allow network-outbound (remote ip))",
    "(allow network-bind (local ip))",
    "(allow network-inbound (local ip))",
)


def restrict(library: str, rules: "Rules", proxy_port: int) -> None:
    """`library` is the folder of nono's package."""
    nono = _load(library)
    granted, mode = nono.CapabilitySet(), nono.AccessMode
    for paths, access in (
        (rules["read"], mode.READ),
        ([*rules["write"], *rules["devices"]], mode.READ_WRITE),
        (["/dev/pts"], mode.WRITE),
    ):
        # The library would grant what a link leads to, which may be withheld.
        for path in paths:
            if os.path.exists(path) and not os.path.islink(path):
                (granted.allow_path if os.path.isdir(path) else granted.allow_file)(path, access)
    # On macOS the library's open network would open every unix socket too, so our rules open it.
    if rules["ports"] is not None or sys.platform == "darwin":
        granted.block_network()
        for port in filter(None, [proxy_port, *(rules["ports"] or ())]):
            granted.allow_localhost_port(port)
    for rule in own_rules(rules):
        granted.platform_rule(rule)
    if sys.platform == "linux":
        nono.apply_seccomp(granted)
    else:
        nono.apply(granted)


def own_rules(rules: "Rules") -> "Iterator[str]":
    """What the library's interface cannot express, in Seatbelt's language."""
    yield from _ALWAYS
    for folder in map(_quoted, rules["listed"]):
        yield f"(allow file-read-data (literal {folder}))"
    for folder in map(_quoted, rules["write"]):
        yield f"(allow network-bind (local unix-socket (subpath {folder})))"
        yield f"(allow network-outbound (remote unix-socket (subpath {folder})))"
    if rules["ports"] is None:
        yield from _HOST_NETWORK


def _quoted(path: str) -> str:
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _load(library: str) -> "Any":
    """The extension alone. Its package imports pydantic, which is slow and needs `site`."""
    sys.path.append(library)
    try:
        return __import__("_nono_py")
    finally:
        sys.path.pop()
