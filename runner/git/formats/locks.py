"""Git's lock files, made so that recovery can tell its own from those of a running git."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cowtask.runner.errors import BusyError
from cowtask.runner.git.formats.files import staged_name
from cowtask.runner.git.formats.shared_modes import UNSHARED, Sharing

_PATIENCE = 2.0


@contextmanager
def locked(files: Iterable[Path], token: str, sharing: Sharing = UNSHARED) -> Iterator[None]:
    """Hold the lock of each file. A lock that bears `token` is left from a kill, and taken over."""
    held = []
    try:
        for file in files:
            _acquire(_lock_of(file), f"cowtask-{token}", sharing)
            held.append(file)
        yield
    finally:
        for file in reversed(held):
            staged_name(file).unlink(missing_ok=True)
            _lock_of(file).unlink(missing_ok=True)


def wait_until_free(files: Iterable[Path]) -> None:
    for file in files:
        deadline = time.monotonic() + _PATIENCE
        while os.path.lexists(_lock_of(file)):
            _wait(_lock_of(file), deadline)


def _lock_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.lock")


def _acquire(lock: Path, mark: str, sharing: Sharing) -> None:
    deadline = time.monotonic() + _PATIENCE
    while True:
        sharing.make_folder(lock.parent)
        try:
            _create(lock, mark)
            return
        except FileExistsError:
            with suppress(FileNotFoundError):
                found = os.readlink(lock) if lock.is_symlink() else os.fsdecode(lock.read_bytes())
                if found == mark:
                    return
        _wait(lock, deadline)


def _create(lock: Path, mark: str) -> None:
    try:
        # A symlink appears together with its text, so no kill leaves a lock without its mark.
        os.symlink(mark, lock)
    except FileExistsError:
        raise
    except OSError:
        with lock.open("x") as file:
            file.write(mark)


def _wait(lock: Path, deadline: float) -> None:
    if time.monotonic() > deadline:
        raise BusyError(
            f"git is at work in the workspace: {lock} exists",
            hint="try again when it has finished; if no git is running, remove that file",
            paths=[str(lock)],
        )
    time.sleep(0.02)
