"""The two links of a worktree. Its `.git` file names its entry in the repository, which is the
folder `worktrees/NAME` there, and the entry's `gitdir` file names that `.git` file.
"""

import os
from contextlib import suppress
from pathlib import Path

from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.worktrees.places import COPY, Places, first_line
from cowtask.sandbox.paths import base_name, parent, within
from cowtask.sandbox.tree import Tree

PREFIX = "gitdir: "
USERS = "cowtask-base"
"""A file that marks the entry of a worktree that the user made. It holds the HEAD that it had."""


def entries_named(places: Places, folder: str, pointer: str | None = None) -> list[str]:
    """The entries that a stored folder's `.git` file may mean, whether they exist or not."""
    pointer = places.line(f"{folder}/.git") if pointer is None else pointer
    path = pointer.removeprefix(PREFIX) if pointer.startswith(PREFIX) else ""
    return [each for each in places.meanings(path, folder) if parent(each).endswith("/worktrees")]


def entry_of(places: Places, folder: str, pointer: str | None = None) -> str | None:
    named = entries_named(places, folder, pointer)
    return next((entry for entry in named if places.has(f"{entry}/commondir")), None)


def named_folder(places: Places, entry: str) -> str:
    """The worktree's path, as its entry gives it."""
    path = places.line(f"{entry}/gitdir")
    return parent(path) if base_name(path) == ".git" else ""


def folder_of(places: Places, entry: str) -> str | None:
    """The stored folder that an entry names, if that names the entry in turn."""
    folders = places.meanings(named_folder(places, entry), entry)
    return next((folder for folder in folders if entry_of(places, folder) == entry), None)


def host_folder_of(places: Places, entry: str) -> Path | None:
    """The worktree, if it lies on the real disk. Only one that names this very task is believed."""
    path = named_folder(places, entry)
    if os.path.isabs(path) and os.path.realpath(path) == path:
        with suppress(OSError), Tree(Path(path)) as tree:
            if first_line(tree, ".git") == PREFIX + os.path.realpath(places.task.folder / entry):
                return Path(path)
    return None


def is_worktree(task: OpenTask, path: str) -> bool:
    """Whether a folder of the copy is a worktree that a command made, and so no part of the copy.

    One that the user made holds the user's files, and changes to them count.
    """
    try:
        gitfile = task.shadow.files.find(f"{path}/.git")
    except PermissionError:
        return False
    if gitfile is None or not gitfile.stat.is_file or task.frozen.find(f"{path}/.git"):
        return False
    places, folder = Places(task), f"{COPY}/{path}"
    entry = entry_of(places, folder)
    if entry is None or is_users(places, entry):
        return False
    # A stray `.git` file must not hide the changes to a folder of the project.
    return not task.frozen.names(path) or folder_of(places, entry) == folder


def is_users(places: Places, entry: str) -> bool:
    in_base = within(entry, COPY) and places.task.frozen.find(entry[len(COPY) + 1 :])
    return bool(in_base) or places.has(f"{entry}/{USERS}")
