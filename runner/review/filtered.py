"""Warnings about files that pass through a git filter: encrypted ones, and those in Git LFS."""

from collections.abc import Iterator
from pathlib import Path

from cowtask.runner.git import locate
from cowtask.runner.git.private.record import (
    FILTERS,
    LFS_LEFT_OUT,
    LFS_OBJECTS,
    load_modules,
    record_of,
)
from cowtask.runner.patch import is_file
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.scan import Scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some
from cowtask.sandbox.paths import within
from cowtask.sandbox.tree import read_small


def filter_warnings(task: OpenTask, found: Scan) -> Iterator[str]:
    if not task.has_copy:
        return
    record = task.copy_folder / private_git.PARTS[1]
    paths = {path for path, change in found.patch.items() if is_file(change.after)}
    # Inner repositories first, so that each takes its own paths.
    for name in sorted(("", *load_modules(record)), reverse=True):
        own = {path for path in paths if within(path, name)}
        paths -= own
        yield from _encrypted(task, name, record_of(record, name), sorted(own))
    if (record / LFS_OBJECTS).is_dir():
        from cowtask.runner.git.formats import lfs

        settings = dict(locate.settings(locate.git_dirs(task.state.root)))
        if not lfs.has_filter(settings):
            yield (
                "the task's git work holds Git LFS files, but your git has no LFS filter."
                " `git lfs install` sets it up; without it, a push leaves their contents behind."
            )
    if (record / LFS_LEFT_OUT).exists():
        yield (
            "some of your Git LFS objects could be neither linked nor copied for the task, so git"
            " there cannot check them out. Put COWTASK_HOME on the disk that holds them."
        )


def _encrypted(task: OpenTask, name: str, record: Path, paths: list[str]) -> Iterator[str]:
    if not (paths and (record / FILTERS).exists()):
        return
    from cowtask.runner.git.formats import attributes, gitcrypt
    from cowtask.runner.git.formats.index import blob_id
    from cowtask.runner.git.private.filters import load_known

    known = load_known(record)
    worktree = task.state.root / name
    outer = attributes.outer_files(worktree, locate.git_dirs(worktree))
    named = attributes.in_workspace(worktree, outer)
    unseen: dict[str, list[str]] = {}
    unread, storable = [], set(known.plain.values())
    for path in paths:
        driver = known.filters.get(named.filter_of(path[len(name) :].lstrip("/")))
        if driver is None or driver.commands:
            continue
        data = read_small(task.shadow, path)
        if data and data.startswith(gitcrypt.MAGIC):
            unread += [] if driver.locked else [path]
        elif data is None or blob_id(data) not in storable:
            unseen.setdefault(driver.name, []).append(path)
    for driver_name, changed in unseen.items():
        driver = known.filters[driver_name]
        lack = "encrypts with a key" if driver.encrypts else "reads a setting"
        then = "unlock the repository before you" if driver.locked else "then you can"
        yield (
            f"the change to {some(changed)} cannot be committed by git in the copy: the filter"
            f" {driver_name} {lack} that stays outside the sandbox."
            f" `task commit` applies it to your folder; {then} commit it."
        )
    if unread:
        yield (
            f"git in the copy could not decrypt the version of {some(unread)} that was checked out,"
            " so `task commit` would put encrypted text in your unlocked folder."
        )
