"""The base's git state, kept where no sandbox can reach it.

state.json   the base's HEAD, refs, config and hooks
index        the base's index
store/       the copy's objects that were verified so far
lfs/         its LFS objects that were verified so far
filters.json the filters that have a stand-in
inner/ID/    the same for each submodule and nested repository
modules.json where each submodule's git folder lies in the private `.git`
"""

import hashlib
import json
import os
from pathlib import Path

from cowtask.runner.errors import DamageError
from cowtask.runner.git.formats.state import GitState
from cowtask.sandbox import disk

LFS_OBJECTS, FILTERS = "lfs", "filters.json"
LFS_LEFT_OUT = "lfs-left-out"
"""There if some of the user's LFS objects could be neither linked nor copied for the task."""


def record_of(record: Path, worktree: str) -> Path:
    """The record of the repository whose work tree is at this path in the workspace."""
    return record / "inner" / folder_name(worktree) if worktree else record


def folder_name(path: str) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def load_state(record: Path) -> GitState | None:
    try:
        return GitState(**json.loads((record / "state.json").read_bytes()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError) as error:
        raise DamageError("the task's record of git is damaged") from error


def save_state(record: Path, state: GitState) -> None:
    from cowtask.runner.git.formats import files

    disk.make_folders(record)
    files.replace(record / "state.json", json.dumps(state._asdict()).encode())


def load_modules(record: Path) -> dict[str, str]:
    """Each submodule's work tree, and the path of its git folder within the private `.git`."""
    try:
        modules: dict[str, str] = json.loads((record / "modules.json").read_bytes())
    except FileNotFoundError:
        return {}
    return modules


def save_modules(record: Path, modules: dict[str, str]) -> None:
    if modules:
        from cowtask.runner.git.formats import files

        files.replace(record / "modules.json", json.dumps(modules).encode())
