"""The links between a worktree and its repository, and where in a task they lead.

A git worktree's `.git` file names its entry, which is the folder `worktrees/NAME` in the
repository. The entry's `gitdir` file names that `.git` file in turn. A Jujutsu workspace and a
Mercurial or Sapling share, all called shares here, have one link: a file that names the repository.

These links are paths as the command saw them, which differ with the isolation level, in a fork, and
after the workspace has moved. So a folder is known here by its stored path, which is relative to
the task's folder. A path that a command wrote is only ever translated, never followed.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from cowtask.lazy import NamedTuple
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox import disk
from cowtask.sandbox.paths import TEMPORARY_FOLDERS, base_name, nearest, parent, within
from cowtask.sandbox.tree import Tree, read_small

PART = "temporary"
"""The folder, in a copy's own, that holds the temporary folders."""
COPY, HOME = "copy/files", "home/files"
TEMPORARY = tuple(f"copy/{PART}/files{folder}" for folder in TEMPORARY_FOLDERS)
GATHERED = f"copy/{PART}/home"
"""Where the home's worktrees wait from a rollback until the next run, to go and return with it."""
_LONGEST_POINTER = 8192


class Layout(dict[str, str]):
    """The path at which a command sees each stored folder."""

    def seen(self, stored: str) -> str | None:
        if within(stored, GATHERED):
            stored = HOME + stored[len(GATHERED) :]
        top = nearest(stored, self)
        return top and self[top] + stored[len(top) :]

    def stored(self, seen: str) -> str | None:
        tops = {path: top for top, path in self.items()}
        path = nearest(seen, tops)
        return path and tops[path] + seen[len(path) :]


class Places:
    """Reads one task's stored folders, whose contents are untrusted."""

    def __init__(self, task: OpenTask) -> None:
        self.task = task
        self.tree = task.state.enter_context(Tree(task.folder))
        self._record = task.copy_folder / PART / "layout.json"

    def layout(self, isolation: str, env: Mapping[str, str] = os.environ) -> Layout:
        from cowtask.sandbox.confine.host import home_of
        from cowtask.sandbox.confine.isolation import named

        if not named(isolation).has_mounts:
            top = os.path.realpath(self.task.folder)
            return Layout({part: f"{top}/{part}" for part in (COPY, HOME, *TEMPORARY)})
        home = home_of(env)[0]
        layout = Layout(zip(TEMPORARY, TEMPORARY_FOLDERS, strict=True))
        layout |= {HOME: home, COPY: os.path.realpath(self.task.state.root)}
        for file in (self.task.home / "layers").glob("*/label"):
            label = os.fsdecode(file.read_bytes())
            upper = f"home/layers/{file.parent.name}/upper"
            layout[upper] = home + label[1:] if label.startswith("~") else label
        return layout

    @cached_property
    def recorded(self) -> Layout:
        """The layout in which git last wrote its links."""
        try:
            return Layout(json.loads(self._record.read_bytes()))
        except (FileNotFoundError, ValueError):
            return Layout()

    def record(self, layout: Layout) -> None:
        disk.save(self._record, json.dumps(layout).encode())

    @cached_property
    def _layouts(self) -> tuple[Layout, ...]:
        from cowtask.sandbox.confine.isolation import BEST, UNCONFINED

        # A kill may have come between rewriting the links and recording that.
        return self.recorded, self.layout(BEST.name), self.layout(UNCONFINED.name)

    def meanings(self, path: str, start: str) -> Iterator[str]:
        """The stored paths that a path may stand for. It was read in the stored folder `start`."""
        for layout in self._layouts if path else ():
            seen = os.path.normpath(os.path.join(layout.seen(start) or "/", path))
            if stored := layout.stored(seen):
                yield stored

    def line(self, stored: str) -> str:
        return first_line(self.tree, stored)

    def has(self, stored: str) -> bool:
        with suppress(OSError):
            return self.tree.find(stored) is not None
        return False

    def folders(self, stored: str) -> list[str]:
        """The folders in a folder."""
        with suppress(OSError):
            listing = self.tree.listing(stored).items()
            return sorted(f"{stored}/{name}" for name, stat in listing if stat.is_folder)
        return []


def first_line(tree: Tree, path: str) -> str:
    """What one of git's one-line files says; empty for anything else."""
    with suppress(OSError):
        text = os.fsdecode(read_small(tree, path, _LONGEST_POINTER) or b"")
        return "" if "\0" in text else text.rstrip("\r\n")
    return ""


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


POINTERS = {".jj": ".jj/repo", ".hg": ".hg/sharedpath", ".sl": ".sl/sharedpath"}
"""For each system, the file in which a share names its repository."""


class Share(NamedTuple):
    """A share's system, as a key of `POINTERS`, and the stored path of its repository."""

    system: str
    repository: str


def share_at(places: Places, folder: str) -> Share | None:
    """What a stored folder is a share of, even if that repository is gone."""
    for system, file in POINTERS.items():
        if share := share_named(places, system, places.line(f"{folder}/{file}"), folder):
            return share
    return None


def share_named(places: Places, system: str, path: str, folder: str) -> Share | None:
    """The repository that a share in a stored folder means by this path."""
    ending = "/.jj/repo" if system == ".jj" else f"/{system}"
    meant = places.meanings(path, f"{folder}/{system}") if path else ()
    named = [each for each in meant if each.endswith(ending) and each != folder + ending]
    return Share(system, next(filter(places.has, named), named[0])) if named else None


def is_made_by(task: OpenTask, files: Tree, pointer: str) -> bool:
    """Whether a command wrote a share's link. One that it only moved keeps its old time."""
    found = files.find(pointer)
    return found is not None and found.stat.is_file and found.stat.mtime >= task.row.frozen_at


def is_worktree(task: OpenTask, path: str) -> bool:
    """Whether a folder of the copy is a worktree or share that a command made.

    Such a folder is no part of the copy. One that the user made holds the user's files, and
    changes to them count.
    """
    return _is_git_worktree(task, path) or _is_share(task, path)


def _is_share(task: OpenTask, path: str) -> bool:
    with suppress(PermissionError):
        if any(is_made_by(task, task.shadow.files, f"{path}/{p}") for p in POINTERS.values()):
            # A stray link must not hide the changes to a folder of the project.
            return not task.frozen.names(path) and bool(share_at(Places(task), f"{COPY}/{path}"))
    return False


def _is_git_worktree(task: OpenTask, path: str) -> bool:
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
