"""Questions about the host's paths. They are strings here, since `pathlib` is slow at start-up."""

import os
import re
import stat
import sys
from collections.abc import Iterable

from cowtask.sandbox.paths import parent, within

_MAX_LINKS = 40


def nearest(path: str, folders: Iterable[str]) -> str | None:
    """The deepest of the folders that holds `path`."""
    return max((folder for folder in folders if within(path, folder)), key=len, default=None)


def children(folder: str) -> list[str]:
    """The paths in a folder; none if it cannot be listed."""
    try:
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
    except OSError:
        return []


def is_socket(path: str) -> bool:
    try:
        return stat.S_ISSOCK(os.stat(path).st_mode)
    except OSError:
        return False


def trace(path: str) -> tuple[str, dict[str, str]]:
    """The real path, and the symlinks on the way to it with their text."""
    links: dict[str, str] = {}
    real, pending, hops = "", path.split("/")[::-1], 0
    while pending:
        name = pending.pop()
        step = f"{real}/{name}"
        if name in ("", ".", ".."):
            real = parent(real) if name == ".." else real
        elif hops < _MAX_LINKS and os.path.islink(step):
            hops += 1
            text = links[step] = os.readlink(step)
            pending += text.split("/")[::-1]
            real = "" if text.startswith("/") else real
        else:
            real = step
    return real or "/", links


def around(path: str, excluded: Iterable[str]) -> list[str]:
    """The fewest paths that cover `path` and hold none of the excluded ones."""
    beneath = [other for other in excluded if within(other, path)]
    if not beneath:
        return [path]
    if path in beneath:
        return []
    return [part for child in children(path) for part in around(child, beneath)]


def mount_points() -> list[str]:
    if sys.platform != "linux":
        return []
    with open("/proc/self/mountinfo", "rb") as file:
        escaped = [line.split(b" ")[4] for line in file]
    return [
        os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), point))
        for point in escaped
    ]


def holds_mount(folder: str, points: Iterable[str]) -> bool:
    """Such a folder cannot be a layer: an overlay may not uncover what a mount in it hides."""
    return any(point != folder and within(point, folder) for point in points)
