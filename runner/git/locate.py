"""Where the user's repository and git settings are. Everything read here is the user's own."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cowtask.runner.git.configuration import Configuration, config_home, expanded
from cowtask.runner.git.configuration import text_of as text_of
from cowtask.runner.git.formats.config import Setting


class GitDirs(NamedTuple):
    """`git` has HEAD and the index, `common` the rest. They differ in a linked worktree."""

    git: Path
    common: Path


class ExcludeFiles(NamedTuple):
    """Ignore rules that lie outside the work tree. Either file may be missing."""

    repository: Path
    user: Path


def top_level(start: Path) -> Path | None:
    """The nearest folder at or above `start` that is the work tree of a repository."""
    return next((folder for folder in (start, *start.parents) if git_dirs(folder)), None)


def git_dirs(workspace: Path) -> GitDirs | None:
    git = workspace / ".git"
    if os.path.isfile(git):
        pointer = text_of(git)
        if not pointer.startswith("gitdir: "):
            return None
        git = workspace / pointer.removeprefix("gitdir: ").rstrip("\r\n")
    return dirs_at(git)


def dirs_at(git: Path) -> GitDirs | None:
    """The repository whose git folder is `git`, if git would take it for one."""
    if not os.path.isfile(git / "HEAD"):
        return None
    common = git / text_of(git / "commondir").rstrip("\r\n")
    if not (os.path.isdir(common / "objects") and os.path.isdir(common / "refs")):
        return None
    return GitDirs(git.resolve(), common.resolve())


def submodules(git: Path) -> Iterator[tuple[GitDirs, Path]]:
    """The submodules that a git folder holds, at any depth, each with its work tree."""
    pending = [git / "modules"]
    while pending:
        folder = pending.pop()
        if dirs := dirs_at(folder):
            if named := dict(local_settings(dirs)).get("core.worktree"):
                yield dirs, (dirs.git / named).resolve()
            pending.append(folder / "modules")
        elif folder.is_dir() and not folder.is_symlink():
            # A submodule's name may hold slashes.
            pending += folder.iterdir()


def exclude_files(workspace: Path) -> ExcludeFiles:
    dirs = git_dirs(workspace)
    common = dirs.common if dirs else workspace / ".git"
    user = dict(settings(dirs)).get("core.excludesfile")
    return ExcludeFiles(
        common / "info/exclude",
        config_home() / "ignore" if user is None else workspace / expanded(user),
    )


def configuration(dirs: GitDirs | None) -> Configuration:
    return Configuration(*dirs) if dirs else Configuration()


def settings(dirs: GitDirs | None) -> list[Setting]:
    """What `git config --list` gives; a later setting overrides an earlier one."""
    return configuration(dirs).settings()


def user_settings(dirs: GitDirs | None) -> list[Setting]:
    return configuration(dirs).settings("system", "global")


def local_settings(dirs: GitDirs) -> list[Setting]:
    return configuration(dirs).settings("local")
