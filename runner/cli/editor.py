"""Handing the terminal to the user's editor, or to another program of theirs."""

import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.runner import TaskError
from cowtask.sandbox import disk
from cowtask.sandbox.tree import remove_tree

if TYPE_CHECKING:
    from cowtask.runner import Workspace


def chosen() -> str:
    if named := os.environ.get("VISUAL") or os.environ.get("EDITOR"):
        return named
    for program in filter(None, map(shutil.which, ("editor", "nano", "vi"))):
        return shlex.quote(program)
    raise TaskError("no editor was found", hint="set $VISUAL or $EDITOR")


def gits(workspace: Path) -> str:
    """The editor that git opens for a commit's message."""
    return git_setting(workspace, "var", "GIT_EDITOR") or chosen()


def git_setting(workspace: Path, *arguments: str) -> str:
    """Git's answer; empty if it has none, or is not installed."""
    if not shutil.which("git"):
        return ""
    asked = subprocess.run(["git", *arguments], cwd=workspace, capture_output=True, check=False)
    return os.fsdecode(asked.stdout).strip()


def new_draft(workspace: "Workspace", name: str, data: bytes) -> Path:
    """A file in a folder of its own. No sandbox sees it, and unlike /tmp it outlasts a reboot."""
    disk.make_folders(workspace.state_home / "drafts", 0o700)
    file = disk.make_unique_folder(workspace.state_home / "drafts") / name
    disk.write_file(file, data, 0o600)
    return file


def remove_draft(file: Path) -> None:
    remove_tree(file.parent)


def edit(editor: str, file: Path) -> None:
    """As in git, the editor is a shell command."""
    if code := hand_over(["/bin/sh", "-c", f'{editor} "$1"', "sh", str(file)]):
        raise TaskError(f"the editor `{editor}` exited with {code}, so nothing was changed")


def hand_over(
    argv: Sequence[str], folder: Path | None = None, env: Mapping[str, str] | None = None
) -> int:
    """Ctrl-C is the program's to handle."""
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.call(argv, cwd=folder, env=env)
    finally:
        signal.signal(signal.SIGINT, previous)
