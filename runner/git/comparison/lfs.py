"""What git-lfs did in the copy: the objects that it made, and its own bookkeeping."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cowtask.runner.git.comparison.repositories import Repository
from cowtask.runner.git.formats import lfs
from cowtask.runner.git.formats.folder import Subfolder, Unreadable, read
from cowtask.runner.git.private.record import LFS_OBJECTS
from cowtask.runner.git.work import GitChange

_HOOKS = ("pre-push", "post-checkout", "post-commit", "post-merge")
# Its releases differ in what they say when the program is missing.
_HOOK = rb'#!/bin/sh\n(?:command -v git-lfs .* exit 2; \}\n)?git lfs %b "\$@"\n?'
_LEARNED = re.compile(r"lfs\.(?:repositoryformatversion|(?:.+\.)?(?:access|locksverify))")
_INSTALLED = re.compile(r"git-lfs (?:clean|smudge|filter-process)(?: --skip)?(?: -- %f)?|true")


def is_bookkeeping(change: GitChange, repository: Repository) -> bool:
    """git-lfs writes these unasked, and will write them for the user when it runs there."""
    if change.kind == "hook" and change.name in _HOOKS:
        with suppress(Unreadable):
            text = read(repository.copy, f"hooks/{change.name}") or b""
            return bool(re.fullmatch(_HOOK % change.name.encode(), text))
    if change.kind != "config":
        return False
    if change.name.startswith("filter.lfs."):
        return bool(change.values) and all(map(_INSTALLED.fullmatch, change.values))
    return bool(_LEARNED.fullmatch(change.name))


def keep(pointer: lfs.Pointer, repository: Repository, users: Sequence[Path]) -> bool:
    """Make sure that commit can get an object without the copy. False if nobody has it."""
    kept = repository.record / LFS_OBJECTS
    if any(pointer.lies_in(folder) for folder in (kept, *users)):
        return True
    return lfs.take(pointer, Subfolder(repository.copy, "lfs/objects"), kept)
