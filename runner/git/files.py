"""Writing files so that a reader, or a crash, finds the old content or the new."""

import os
import shutil
from pathlib import Path


def replace(path: Path, data: bytes, *, mode: int | None = None, flush: bool = True) -> None:
    """The caller holds a lock that covers `path`, so the staged file's name can be fixed."""
    staged = staged_name(path)
    with staged.open("wb") as file:
        file.write(data)
        if mode is not None:
            os.fchmod(file.fileno(), mode)
        if flush:
            file.flush()
            os.fsync(file.fileno())
    staged.replace(path)
    if flush:
        flush_path(path.parent)


def staged_name(path: Path) -> Path:
    # Git takes no name that ends in `.lock` for a ref.
    return path.with_name(f"{path.name}.cowtask.lock")


def flush_path(path: Path | str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def link_or_copy(source: Path | str, target: Path | str) -> None:
    """Only for files that git replaces whole and that no sandbox can write to."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
