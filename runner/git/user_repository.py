"""The user's own repository: where its folders are, and how git is configured for it.

Everything read here is the user's, so links and includes are followed as git follows them. The
libraries are not used for that, because pygit2 passes over includes by `hasconfig`, and dulwich
over those by `onbranch` with a folder and by `gitdir` with `?` or brackets.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

from cowtask.lazy import NamedTuple
from cowtask.runner.git.formats import config, refs
from cowtask.runner.git.formats.config import Setting
from cowtask.runner.git.formats.folder import DiskFolder, Unreadable
from cowtask.runner.git.formats.folder import GitDirs as GitDirs
from cowtask.runner.git.formats.folder import text_of as text_of

Scope = Literal["system", "global", "local", "command"]

SYSTEM_FILE = Path("/etc/gitconfig")
_INCLUDE_DEPTH = 10
_QUOTED = r"(?:'[^']*'|\\['!])+"


class ExcludeFiles(NamedTuple):
    """Ignore rules that lie outside the work tree. Either file may be missing."""

    repository: Path
    user: Path


class Line(NamedTuple):
    """A setting, and the kind of file or variable that it comes from."""

    key: str
    value: str
    scope: Scope
    included: bool
    conditions: tuple[str, ...]
    """The conditions of its includes that were not decided here. `onbranch` never is."""


class Configuration:
    """The settings of the repository with these git folders, or those outside any repository.

    With `every_include`, each condition of an include counts as true. With `anywhere_in`, a
    condition is left undecided unless it holds for every repository in that folder.
    """

    def __init__(
        self,
        git: Path | None = None,
        common: Path | None = None,
        *,
        every_include: bool = False,
        anywhere_in: Path | None = None,
    ) -> None:
        self._git, self._common, self._every_include = git, common, every_include
        self._anywhere_in = anywhere_in
        self.files: list[Path] = []
        """The files that `lines` has tried to read, missing ones too."""

    @cached_property
    def lines(self) -> list[Line]:
        """All settings in git's order, with those that are included only on another branch."""
        return list(self._read(None))

    def settings(self, *scopes: Scope) -> list[Setting]:
        """What is in force now, from these scopes or from all."""
        return [
            (line.key, line.value)
            for line in self.lines
            if (not scopes or line.scope in scopes) and self.in_force(line)
        ]

    def in_force(self, line: Line) -> bool:
        patterns = (condition.removeprefix("onbranch:") for condition in line.conditions)
        return all(self._branch and _matches(_with_contents(p), self._branch) for p in patterns)

    def _read(self, urls: list[str] | None) -> Iterator[Line]:
        for scope, file in self._top_files():
            yield from self._follow(self._parsed(file), scope, (file,), (), urls)
        yield from self._follow(_from_variables(), "command", (None,), (), urls)

    def _top_files(self) -> Iterator[tuple[Scope, Path]]:
        if not config.is_true(os.environ.get("GIT_CONFIG_NOSYSTEM", "")):
            yield "system", Path(os.environ.get("GIT_CONFIG_SYSTEM", SYSTEM_FILE)).absolute()
        if "GIT_CONFIG_GLOBAL" in os.environ:
            yield "global", Path(os.environ["GIT_CONFIG_GLOBAL"]).absolute()
        else:
            yield "global", config_home() / "config"
            yield "global", Path(os.path.expanduser("~/.gitconfig"))
        if self._git and self._common:
            yield "local", self._common / "config"
            # Git takes an extension only from the file itself, not from what that includes.
            own = dict(self._parsed(self._common / "config"))
            if self._every_include or config.is_true(own.get("extensions.worktreeconfig", "")):
                yield "local", self._git / "config.worktree"

    def _parsed(self, file: Path) -> Iterable[Setting]:
        self.files.append(file)
        return _settings_in(text_of(file))

    def _follow(
        self,
        settings: Iterable[Setting],
        scope: Scope,
        files: tuple[Path | None, ...],
        conditions: tuple[str, ...],
        urls: list[str] | None,
    ) -> Iterator[Line]:
        """`files` is the chain of includes, and its last file is the one that holds `settings`."""
        for key, value in settings:
            section, condition, name = config.split(key)
            if section not in ("include", "includeif"):
                yield Line(key, value, scope, len(files) > 1, conditions)
                continue
            if name != "path" or (section == "include") != (condition is None):
                continue
            file = (files[-1] or Path("/")).parent / expanded(value)
            if len(files) > _INCLUDE_DEPTH or file in files:
                continue
            if condition is None or self._every_include:
                inner = conditions
            elif condition.startswith("onbranch:"):
                inner = (*conditions, condition)
            elif self._anywhere_in:
                inner = conditions + self._undecided(condition, files[-1], self._anywhere_in)
            elif self._holds(condition, files[-1], urls):
                inner = conditions
            else:
                continue
            yield from self._follow(self._parsed(file), scope, (*files, file), inner, urls)

    def _holds(self, condition: str, file: Path | None, urls: list[str] | None) -> bool:
        kind, _, pattern = condition.partition(":")
        if kind in ("gitdir", "gitdir/i"):
            pattern = _folder_pattern(pattern, file)
            return any(_matches(pattern, name, kind == "gitdir/i") for name in self._names)
        if kind == "hasconfig" and pattern.startswith("remote.*.url:"):
            pattern = pattern.removeprefix("remote.*.url:")
            return any(_matches(pattern, url) for url in (self._urls if urls is None else urls))
        return False

    def _undecided(self, condition: str, file: Path | None, folder: Path) -> tuple[str, ...]:
        kind, _, pattern = condition.partition(":")
        if kind not in ("gitdir", "gitdir/i"):
            return (condition,)
        pattern = _folder_pattern(pattern, file)
        inside = _matches(pattern, f"{folder}/\0/.git", kind == "gitdir/i")
        everywhere = inside and (self._git is None or self._holds(condition, file, None))
        return () if everywhere else (f"{kind}:{pattern}",)

    @cached_property
    def _urls(self) -> list[str]:
        """The URLs of all remotes. Git forbids a URL in a file that is included by a URL."""
        lines = filter(self.in_force, self._read([]))
        return [line.value for line in lines if re.fullmatch(r"remote\..*\.url", line.key)]

    @cached_property
    def _branch(self) -> str:
        return head(self._git).partition("refs/heads/")[2] if self._git else ""

    @cached_property
    def _names(self) -> list[str]:
        """The git folder's real path, and the one by which the user's shell has reached it."""
        if self._git is None:
            return []
        with suppress(OSError):
            here, shown = Path.cwd(), os.environ.get("PWD", "")
            tops = [shown] if os.path.isabs(shown) and Path(shown).resolve() == here else []
            for top in (*tops, *map(str, (here, *here.parents))):
                if os.path.realpath(name := os.path.join(top, ".git")) == str(self._git):
                    return [str(self._git), name]
        return [str(self._git)]


@lru_cache(32)  # One command reads the same few files many times.
def _settings_in(text: str) -> tuple[Setting, ...]:
    found = []
    # A broken line is for git to complain about; it must not keep a task from starting.
    with suppress(Unreadable):
        for setting in config.parse(text):
            found.append(setting)
    return tuple(found)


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
    if not os.path.isfile(f"{git}/HEAD"):
        return None
    named = text_of(git / "commondir").rstrip("\r\n")
    common = git / named if named else git
    if not (os.path.isdir(f"{common}/objects") and os.path.isdir(f"{common}/refs")):
        return None
    real = git.resolve()
    return GitDirs(real, common.resolve() if named else real)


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


def attribute_files(worktree: Path, dirs: GitDirs | None) -> tuple[bytes, bytes]:
    """The attributes that lie outside the work tree: the user's, and the repository's."""
    named = dict(settings(dirs)).get("core.attributesfile")
    user = text_of(worktree / expanded(named) if named else config_home() / "attributes")
    return os.fsencode(user), os.fsencode(text_of(dirs.common / "info/attributes") if dirs else "")


def lfs_storage(dirs: GitDirs) -> Path:
    """The user's LFS folder, which all worktrees of a repository share."""
    return dirs.common / (dict(settings(dirs)).get("lfs.storage") or "lfs")


def head(git: Path) -> str:
    """The value of HEAD in one of the user's git folders; empty if it cannot be read."""
    try:
        value = refs.read_head(DiskFolder(git, trusted=True))
    except Unreadable:
        return ""
    # A reftable repository has this placeholder in the file, and the true value in its tables.
    if value.endswith("/.invalid"):
        from cowtask.runner.git.formats import reftable

        return reftable.read_head(git)
    return value


def configuration(dirs: GitDirs | None) -> Configuration:
    return Configuration(*dirs) if dirs else Configuration()


def settings(dirs: GitDirs | None) -> list[Setting]:
    """What `git config --list` gives; a later setting overrides an earlier one."""
    return configuration(dirs).settings()


def local_settings(dirs: GitDirs) -> list[Setting]:
    return configuration(dirs).settings("local")


def config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")) / "git"


def expanded(path: str) -> str:
    """A setting that names a file, as git reads it."""
    return os.path.expanduser(path.removeprefix(":(optional)"))


def _from_variables() -> Iterator[Setting]:
    count = os.environ.get("GIT_CONFIG_COUNT", "").strip().removeprefix("+")
    for number in range(int(count) if count.isdecimal() else 0):
        if (key := os.environ.get(f"GIT_CONFIG_KEY_{number}")) is None:
            break
        yield config.canonical(key), os.environ.get(f"GIT_CONFIG_VALUE_{number}", "")
    # `git -c` hands its settings on in this one, as 'key'='value' or as 'key=value'.
    if given := os.environ.get("GIT_CONFIG_PARAMETERS"):
        for key, equals, value in re.findall(f"({_QUOTED})(=?)({_QUOTED})?", given):
            if equals:
                yield config.canonical(_unquoted(key)), _unquoted(value) if value else "true"
            else:
                key, equals, value = _unquoted(key).partition("=")
                yield config.canonical(key), value if equals else "true"


def _unquoted(text: str) -> str:
    return re.sub(r"'([^']*)'|\\(.)", r"\1\2", text)


def _folder_pattern(pattern: str, file: Path | None) -> str:
    """A `gitdir` pattern of `file`, rewritten so that it means the same in any other file."""
    if pattern == "~" or pattern.startswith("~/"):
        pattern = os.path.realpath(os.path.expanduser("~")) + pattern[1:]
    elif pattern.startswith("./") and file:
        folder = os.path.dirname(os.path.realpath(file)).rstrip("/")
        pattern = re.sub(r"[\\*?\[]", r"\\\g<0>", folder) + pattern[1:]
    pattern = expanded(pattern)
    return _with_contents(pattern if pattern.startswith("/") else f"**/{pattern}")


def _with_contents(pattern: str) -> str:
    return f"{pattern}**" if pattern.endswith("/") else pattern


def _matches(pattern: str, text: str, any_case: bool = False) -> bool:
    from cowtask.runner.git.formats.wildmatch import matches

    return matches(os.fsencode(pattern), os.fsencode(text), any_case=any_case)
