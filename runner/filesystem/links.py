"""Following symlinks within a copy, and never out of it."""

import errno
import os
from pathlib import Path

from cowtask.runner import (
    FileInfo,
    Task,
)
from cowtask.runner.filesystem.errors import os_error

_MOST_LINKS = 40


def resolve(
    task: Task, root: Path, step: int | None, path: str, parts: list[str], follow: bool
) -> tuple[str, FileInfo | None]:
    """Where `parts` lead, and what stands there. Errors name `path`."""
    here: list[FileInfo] = []
    links = 0
    while parts:
        part, *parts = parts
        if part == ".." and not here:
            raise os_error(errno.EACCES, path, "the path leads out of the copy")
        if part in ("", ".", ".."):
            here = here[:-1] if part == ".." else here
            continue
        inner = f"{here[-1].path}/{part}" if here else part
        if (info := task.stat(inner, step=step)) is None:
            if ".." in parts:
                raise os_error(errno.ENOENT, path)
            return "/".join([inner, *parts]), None
        if info.link is None or not (parts or follow):
            here.append(info)
            continue
        if (links := links + 1) > _MOST_LINKS:
            raise os_error(errno.ELOOP, path)
        target = info.link
        if target.startswith("/"):
            here, target = [], os.path.relpath(target, root)
        parts = [*target.split("/"), *parts]
    return (here[-1].path, here[-1]) if here else ("", task.stat("", step=step))
