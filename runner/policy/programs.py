"""The files of the workspace that the user's own git runs or includes.

All of it is read from the real folder. A condition that is false today may hold tomorrow, and a
file that is missing may be the one that the task creates, so both count.
"""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.runner import other_vcs
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import config
from cowtask.runner.git.user_repository import Configuration, GitDirs, expanded
from cowtask.runner.policy.effects import Effect
from cowtask.runner.policy.globs import fold
from cowtask.sandbox.paths import ancestors

if TYPE_CHECKING:
    from cowtask.runner.policy.commands import Search

_COMMAND_NAMES = (
    *("cmd", "command", "program", "editor", "pager", "helper", "askpass", "browser", "hook"),
    *("clean", "smudge", "process", "textconv", "external", "driver", "fsmonitor", "gitproxy"),
    *("difffilter", "uploadpack", "receivepack", "tunnel", "smtpserver", "httpd", ".path", ".args"),
)
_FOLDERS = ("core.hookspath", "init.templatedir")
_RULE_FILES = ("core.attributesfile", "core.excludesfile")
_VARIABLES = (
    *("GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "GIT_PAGER", "GIT_SSH", "GIT_SSH_COMMAND"),
    *("GIT_ASKPASS", "SSH_ASKPASS", "GIT_EXTERNAL_DIFF", "GIT_PROXY_COMMAND"),
    *("VISUAL", "EDITOR", "PAGER"),
)
_HOOKS = """
    applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg
    commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update
    proc-receive post-receive post-update reference-transaction push-to-checkout pre-auto-gc
    post-rewrite sendemail-validate fsmonitor-watchman post-index-change
""".split()  # noqa: SIM905
_HGRC_COMMANDS = ("hooks", "encode", "decode", "extdiff", "merge-tools", "fix")
_MAX_HOPS = 40


class Programs:
    """Says why git would run or obey what a change leaves at a path."""

    def __init__(self, workspace: Path, effects: Iterable[Effect]) -> None:
        self._workspace = os.path.realpath(workspace)
        self._files: dict[str, str] = {}
        self._folders: dict[str, str] = {}
        self._patterns: dict[str, tuple[str, str]] = {}
        self._commands: set[tuple[str, Path]] = set()
        top = user_repository.top_level(workspace) or workspace
        self._take_repository(dirs := user_repository.git_dirs(top), top)
        for inner, folder in user_repository.submodules(dirs.git) if dirs else ():
            self._take_repository(inner, folder)
        above = {
            folder for effect in effects for path in effect.paths for folder in ancestors(path)
        }
        for name in sorted(above):
            # Paths come from the copy, so the real folder may have a link or nothing there.
            if nested := user_repository.git_dirs(workspace / name):
                self._take_repository(nested, workspace / name)
        for name, file in (("Mercurial", ".hg/hgrc"), ("Sapling", ".sl/config")):
            self._take_hgrc(workspace / file, workspace, name)
        patterns = {pattern: why for pattern, (_, why) in self._patterns.items()}
        self._leading = {
            folder: why
            for path, why in (self._files | self._folders | patterns).items()
            for folder in ancestors(path)
        }

    def reason(self, effect: Effect) -> str | None:
        for path in map(fold, effect.paths):
            if why := self._files.get(path):
                return why
            for folder in (path, *ancestors(path)):
                if why := self._folders.get(folder):
                    return why
            for regex, why in self._patterns.values():
                if re.fullmatch(regex, path):
                    return why
            # A link decides what stands at every path below it.
            if "symlink" in (effect.kind, effect.old_kind) and path in self._leading:
                return self._leading[path]
        return None

    def _take_repository(self, dirs: GitDirs | None, top: Path) -> None:
        self._take_settings(Configuration(*dirs or (None, None), every_include=True), top)
        for name in _VARIABLES:
            self._take_command(os.environ.get(name, ""), top, f"git runs this file ({name})")
        if dirs:
            self._take_hooks(dirs.common / "hooks", top, "hook")
            for name in ("attributes", "exclude"):
                self._note(dirs.common / "info" / name, f"git obeys this file (info/{name})")
            for other in {dirs.common, *dirs.common.glob("worktrees/*")} - {dirs.git}:
                if (other / "config.worktree").exists():
                    pointer = user_repository.text_of(other / "gitdir").rstrip("\n") or other
                    found = Configuration(other, dirs.common, every_include=True)
                    self._take_settings(found, (other / pointer).parent)

    def _take_settings(self, found: Configuration, top: Path) -> None:
        for key, value, *_ in found.lines:
            section, subsection, name = config.split(key)
            # A URL may hold a password.
            label = f"{section}.{name}" if "/" in (subsection or "") else key
            if key in _FOLDERS and value:
                self._take_hooks(top / expanded(value), top, label)
            elif key in _RULE_FILES and value:
                self._note(top / expanded(value), f"git obeys this file ({label})")
            elif section == "remote" and name in ("url", "pushurl") and ":" not in value:
                if remote := user_repository.dirs_at(top / expanded(value)):
                    self._note(remote.common / "config", f"git includes this file ({label})")
                    self._take_hooks(remote.common / "hooks", remote.git, label)
            else:
                self._take_command(_command(key, value), top, f"git runs this file ({label})")
        for file in found.files:
            self._note(file, "git includes this file in its config")

    def _take_hgrc(self, file: Path, top: Path, system: str) -> None:
        """The file itself is never applied, but it can lead to ordinary ones."""
        for section, name, value in other_vcs.read(file):
            why = f"{system} runs this file ({section}.{name})"
            if name == other_vcs.INCLUDE:
                self._note(Path(value), f"{system} includes this file in its config")
            elif section == "extensions" and value:
                self._note(top / os.path.expanduser(value), why, whole=True)
            elif value.startswith("python:"):
                self._note(top / value.split(":")[1], why)
            elif (
                section in _HGRC_COMMANDS or value.startswith("!") or name.endswith(_COMMAND_NAMES)
            ):
                self._take_command(value.removeprefix("!"), top, why)

    def _take_hooks(self, folder: Path, top: Path, label: str) -> None:
        # Where hooks lie among the project's own files, only their names tell them apart.
        if Path(self._workspace).is_relative_to(os.path.realpath(folder)):
            hooks = [folder / name for name in _HOOKS]
        else:
            self._note(folder, f"git runs this file ({label})", whole=True)
            hooks = [
                Path(above, name)
                for above, folders, names in os.walk(folder)
                for name in (*names, *folders)
                if not name.endswith(".sample")
            ]
        for hook in hooks:
            why = f"git runs this file ({label} {hook.name})"
            self._note(hook, why, whole=os.path.isdir(hook))
            if os.path.isfile(hook):
                self._note_all(self._search.script(hook, top), why)

    def _take_command(self, command: str, top: Path, why: str) -> None:
        if command and (command, top) not in self._commands:
            self._commands.add((command, top))
            self._note_all(self._search.command(command, top), why)

    @cached_property
    def _search(self) -> "Search":
        from cowtask.runner.policy.commands import Search

        return Search(self._workspace)

    def _note_all(self, paths: Iterable[Path], why: str) -> None:
        from cowtask.runner.policy.commands import as_regex, is_pattern

        for path in paths:
            if not is_pattern(str(path)):
                self._note(path, why)
                continue
            *links, end = map(self._inside, _way_to(path))
            self._files |= {link: why for link in links if link and link not in self._files}
            if end:
                self._patterns.setdefault(end, (as_regex(end), why))

    def _inside(self, path: str) -> str:
        """A real path as the workspace names it, folded; empty if it lies outside."""
        inside = path.startswith(f"{self._workspace}/")
        return fold(path[len(self._workspace) + 1 :]) if inside else ""

    def _note(self, path: Path, why: str, *, whole: bool = False) -> None:
        """Note where a path ends, and each link on its way there."""
        *links, end = _way_to(path)
        for each in (*links, end):
            if name := self._inside(each):
                known = self._folders if whole and each is end else self._files
                known.setdefault(name, why)


def _command(key: str, value: str) -> str:
    """The shell command that a setting holds, if any."""
    if value.startswith(("!", "ext::")):
        return value.removeprefix("!").removeprefix("ext::")
    if key.startswith("alias."):
        # Git's own commands run a program only when they are told to.
        told = re.search(r"(?:^-c|\s-x|\s--(?:exec|extcmd)|\b(?:run|foreach))[\s=]", value)
        return f"git {value}" if told else ""
    if key.endswith(".helper") and not os.path.isabs(os.path.expanduser(value)):
        return value and f"git-credential-{value}; {value}"
    if key.startswith("submodule.") or not (key.endswith(_COMMAND_NAMES) or key[:6] == "pager."):
        return ""
    # Some of these are a path and no command, and then a space is part of it.
    return f'{value}\n"{value}"' if " " in value else value


def _way_to(path: Path) -> list[str]:
    """The links that the kernel would follow, and last the real path, which need not exist."""
    links: list[str] = []
    here, ahead = "", str(path.absolute()).split("/")[::-1]
    while ahead and len(links) < _MAX_HOPS:
        name = ahead.pop()
        if name == "..":
            here = here.rpartition("/")[0]
        elif name not in ("", "."):
            try:
                target = os.readlink(f"{here}/{name}")
            except (OSError, ValueError):
                here = f"{here}/{name}"
                continue
            links.append(f"{here}/{name}")
            here = "" if target.startswith("/") else here
            ahead += target.split("/")[::-1]
    return [*links, here]
