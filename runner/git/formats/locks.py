"""Git's lock files, made so that recovery can tell its own from those of a running git."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cowtask.runner.errors import BusyError
from cowtask.runner.git.formats.files import UNSHARED, Sharing, staged_name
from cowtask.sandbox import disk
from cowtask.sandbox.tree import Tree

_PATIENCE = 2.0


@contextmanager
def locked(files: Iterable[Path], token: str, sharing: Sharing = UNSHARED) -> Iterator[None]:
    """Hold the lock of each file. A lock that bears `token` is left from a kill, and taken over.

    The files' folders are flushed at the end. Otherwise a power cut could bring a lock back after
    the journal has forgotten its token, and git would refuse to work.
    """
    held = []
    folders: set[Path] = set()
    try:
        for file in files:
            for folder in file.parents:
                folders.add(folder)
                if folder.is_dir():
                    break
            _acquire(file, f"cowtask-{token}", sharing)
            held.append(file)
        yield
    finally:
        with ExitStack() as release:  # If one removal fails, the others are still tried.
            for file in held:
                release.callback(disk.discard, _lock_of(file))
                release.callback(disk.discard, staged_name(_lock_of(file)))
                release.callback(disk.discard, staged_name(file))
    for folder in sorted(folders):
        disk.flush_path(folder)


def wait_until_free(files: Iterable[Path]) -> None:
    for file in files:
        deadline = time.monotonic() + _PATIENCE
        while os.path.lexists(_lock_of(file)):
            _wait(_lock_of(file), deadline)


def _lock_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.lock")


def _acquire(file: Path, mark: str, sharing: Sharing) -> None:
    lock, deadline = _lock_of(file), time.monotonic() + _PATIENCE
    while True:
        sharing.make_folder(lock.parent)
        try:
            _create(lock, mark, staged_name(lock))
            return
        except FileExistsError:
            with suppress(FileNotFoundError):
                found = os.readlink(lock) if lock.is_symlink() else os.fsdecode(lock.read_bytes())
                if found == mark:
                    return
        _wait(lock, deadline)


def _create(lock: Path, mark: str, draft: Path) -> None:
    try:
        # A symlink appears together with its text, so no kill leaves a lock without its mark.
        disk.make_link(lock, mark)
    except FileExistsError:
        raise
    except OSError:
        # This filesystem has no symlinks, so the lock gets its mark under another name.
        try:
            disk.write_file(draft, mark.encode())
            disk.flush_path(draft)
            with Tree(lock.parent) as folder:
                disk.rename_new(folder.place(draft.name), folder.place(lock.name))
        finally:
            disk.discard(draft)


def _wait(lock: Path, deadline: float) -> None:
    if time.monotonic() > deadline:
        raise BusyError(
            f"git is at work in the workspace: {lock} exists",
            hint="try again when it has finished; if no git is running, remove that file",
            paths=[str(lock)],
        )
    time.sleep(0.02)
