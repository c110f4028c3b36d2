"""Finding the repositories in a copy: the workspace's own, submodules and nested ones."""

import os
from collections.abc import Collection
from pathlib import Path

from cowtask.lazy import NamedTuple
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats.folder import DiskFolder, Folder, Subfolder, Unreadable, read_text
from cowtask.runner.git.formats.state import read_state
from cowtask.runner.git.private.record import (
    folder_name,
    load_modules,
    load_state,
    record_of,
    save_state,
)
from cowtask.sandbox import disk
from cowtask.sandbox.paths import join


class Views(NamedTuple):
    """The whole tree as the command sees it and as it was frozen; nested repositories need both."""

    workspace: Path
    copy: Folder
    base: Folder


class Repository(NamedTuple):
    """`trusted` are the user's object folders, which hold what the base's refs lead to."""

    worktree: str
    copy: Folder
    record: Path
    trusted: tuple[Path, ...]
    views: Views

    @property
    def real(self) -> Path:
        """Its work tree in the workspace."""
        return self.views.workspace / self.worktree


def worktrees(record: Path, nested: Collection[str]) -> list[str]:
    """The work tree of each repository that may have changed, outer ones first."""
    return sorted({"", *load_modules(record), *_nested_worktrees(nested)})


def find_repository(
    worktree: str,
    git: Path,
    record: Path,
    objects: Path,
    nested: Collection[str],
    views: Views,
) -> Repository:
    own = record_of(record, worktree)
    if not worktree:
        return Repository("", DiskFolder(git), own, (objects,), views)
    modules = load_modules(record)
    borrowed = (objects, *(objects / "modules" / folder_name(name) for name in modules.values()))
    if worktree in modules and f"{worktree}/.git" not in nested:
        folder = Subfolder(DiskFolder(git), modules[worktree])
        return Repository(worktree, folder, own, borrowed, views)
    place = _git_folder(views.copy, worktree, views.workspace)
    if place.startswith(".git/"):
        folder = Subfolder(DiskFolder(git), place.removeprefix(".git/"))
    else:
        folder = Subfolder(views.copy, place)
    if "commondir" in folder.entries(""):
        raise Unreadable("it is a linked worktree")
    if dirs := user_repository.git_dirs(views.workspace / worktree):
        borrowed += (dirs.common / "objects",)
    if load_state(own) is None:
        _record_base(views, worktree, own)
    return Repository(worktree, folder, own, borrowed, views)


def _nested_worktrees(nested: Collection[str]) -> set[str]:
    return {f"{path}/".partition("/.git/")[0] for path in nested if "/.git/" in f"{path}/"}


def _git_folder(tree: Folder, worktree: str, root: Path) -> str:
    """Where in `tree` a repository keeps its files. A gitfile is read as text, never followed."""
    path = join(worktree, ".git")
    status = tree.entries(worktree).get(".git")
    if status is None or not status.is_file:
        return path
    pointer = read_text(tree, path).removeprefix("gitdir: ").rstrip("\r\n")
    place = os.path.relpath(os.path.join(root, worktree, pointer), root)
    if "\0" in place or place.partition("/")[0] in (".", ".."):
        raise Unreadable("its .git leads out of the workspace")
    return place


def _record_base(views: Views, worktree: str, record: Path) -> None:
    """A nested repository is frozen as plain files, so its record is made when first needed."""
    base = Subfolder(views.base, _git_folder(views.base, worktree, views.workspace))
    state = read_state(base)
    if not state.head:
        return
    from cowtask.runner.git.formats import files
    from cowtask.runner.git.formats.index import is_index_file

    disk.make_folders(record)
    for name in base.entries(""):
        if is_index_file(name) and (source := base.open(name)):
            with source:
                files.replace(record / name, source.read(), flush=False)
    save_state(record, state)
