"""Writing files so that a reader, or a crash, finds the old content or the new."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from cowtask.sandbox import disk


def replace(path: Path, data: bytes) -> None:
    """The caller holds a lock that covers `path`, so the staged file's name can be fixed."""
    staged = staged_name(path)
    with staged.open("wb") as file:
        file.write(data)
        file.flush()
        with suppress(FileNotFoundError):
            shutil.copymode(path, staged)
        disk.flush(file.fileno())
    staged.replace(path)
    flush_path(path.parent)


def staged_name(path: Path) -> Path:
    # Git takes no name that ends in `.lock` for a ref.
    return path.with_name(f"{path.name}.cowtask.lock")


def flush_path(path: Path | str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        disk.flush(descriptor)
    finally:
        os.close(descriptor)


def link_or_copy(source: Path | str, target: Path | str) -> None:
    """Only for files that git replaces whole and that no sandbox can write to."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
