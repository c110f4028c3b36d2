"""Looking paths and programs up on the user's own machine. Unlike `tree.py`, this follows links."""

import os
import stat
from collections.abc import Iterable

from cowtask.sandbox.paths import parent, within

_MAX_LINKS = 40


def children(folder: str) -> list[str]:
    """The paths in a folder; none if it cannot be listed."""
    try:
        return [f"{folder.removesuffix('/')}/{name}" for name in sorted(os.listdir(folder))]
    except OSError:
        return []


def which(name: str, path: str | None = None) -> str | None:
    """As `shutil.which`, whose module would load three compression libraries into every run."""
    path = os.environ.get("PATH", os.defpath) if path is None else path
    folders = [""] if "/" in name else path.split(os.pathsep) if path else []
    files = (os.path.join(folder, name) for folder in folders)
    return next((f for f in files if os.access(f, os.X_OK) and not os.path.isdir(f)), None)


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
