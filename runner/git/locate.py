"""Where the user's repository and git settings are. Everything read here is the user's own."""

import os
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from cowtask.runner.git.formats import config
from cowtask.runner.git.formats.config import Setting
from cowtask.runner.git.formats.folder import Unreadable

_INCLUDE_DEPTH = 10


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


def exclude_files(workspace: Path) -> ExcludeFiles:
    dirs = git_dirs(workspace)
    common = dirs.common if dirs else workspace / ".git"
    named = dict(user_settings(dirs) + (local_settings(dirs) if dirs else []))
    user = named.get("core.excludesfile")
    return ExcludeFiles(
        common / "info/exclude",
        workspace / os.path.expanduser(user) if user else _config_home() / "ignore",
    )


def user_settings(dirs: GitDirs | None) -> list[Setting]:
    """The system's and the user's settings; a later one overrides an earlier one."""
    files = []
    if not os.environ.get("GIT_CONFIG_NOSYSTEM"):
        files.append(Path(os.environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig")))
    if "GIT_CONFIG_GLOBAL" in os.environ:
        files.append(Path(os.environ["GIT_CONFIG_GLOBAL"]))
    else:
        files += [_config_home() / "config", Path(os.path.expanduser("~/.gitconfig"))]
    return [setting for file in files for setting in _settings(file, dirs)]


def local_settings(dirs: GitDirs) -> list[Setting]:
    settings = list(_settings(dirs.common / "config", dirs))
    if ("extensions.worktreeconfig", "true") in settings:
        settings += _settings(dirs.git / "config.worktree", dirs)
    return settings


def text_of(file: Path) -> str:
    """One of the user's small files; empty if there is none to read."""
    try:
        return os.fsdecode(file.read_bytes()) if file.is_file() else ""
    except OSError:
        return ""


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")) / "git"


def _settings(file: Path, dirs: GitDirs | None, depth: int = 0) -> Iterator[Setting]:
    # A broken line is for git to complain about; it must not keep a task from starting.
    with suppress(Unreadable):
        for key, value in config.parse(text_of(file)):
            section, condition, name = config.split(key)
            if section not in ("include", "includeif"):
                yield key, value
            elif name == "path" and depth < _INCLUDE_DEPTH and _holds(condition, file, dirs):
                yield from _settings(file.parent / os.path.expanduser(value), dirs, depth + 1)


def _holds(condition: str | None, file: Path, dirs: GitDirs | None) -> bool:
    if condition is None or dirs is None:
        return condition is None
    kind, _, pattern = condition.partition(":")
    pattern += "*" if pattern.endswith("/") else ""
    if kind == "onbranch":
        return fnmatchcase(text_of(dirs.git / "HEAD").strip(), f"ref: refs/heads/{pattern}")
    if pattern.startswith("./"):
        pattern = f"{file.parent}{pattern[1:]}"
    pattern = os.path.expanduser(pattern)
    pattern = pattern if pattern.startswith("/") else f"*/{pattern}"
    if kind == "gitdir/i":
        return fnmatchcase(str(dirs.git).lower(), pattern.lower())
    return kind == "gitdir" and fnmatchcase(str(dirs.git), pattern)
