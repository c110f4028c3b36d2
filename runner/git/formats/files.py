"""Writing files so that a reader, or a crash, finds the old content or the new."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from cowtask.runner.git.formats.shared_modes import UNSHARED, Sharing
from cowtask.sandbox import disk


def replace(path: Path, data: bytes, sharing: Sharing = UNSHARED) -> None:
    """The caller holds a lock that covers `path`, so the staged file's name can be fixed."""
    staged = staged_name(path)
    with staged.open("wb") as file:
        file.write(data)
        file.flush()
        with suppress(FileNotFoundError):
            shutil.copymode(path, staged)
        sharing.adjust(staged)
        disk.flush(file.fileno())
    staged.replace(path)
    flush_path(path.parent)


def install(source: Path, staged: Path, target: Path, mode: int, sharing: Sharing) -> None:
    """Copy a file into the user's repository. The caller flushes the target's folder.

    A link would not get the group and the access rights that the folder gives to new files.
    """
    try:
        staged.unlink(missing_ok=True)
        descriptor = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        with open(descriptor, "wb") as copy, source.open("rb") as original:
            disk.copy(original.fileno(), copy.fileno())
            sharing.adjust(staged)
            disk.flush(copy.fileno())
        os.replace(staged, target)
    finally:
        staged.unlink(missing_ok=True)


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
