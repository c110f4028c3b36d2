"""Where the folders that a command sees are stored in its task.

Git links a worktree and its repository by absolute paths. Those differ with the level, in a fork,
and after the workspace has moved. So a folder is known here by its stored path, which is relative
to the task's folder, and a path that git wrote is only ever translated, never followed.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox import disk
from cowtask.sandbox.confine.host import nearest
from cowtask.sandbox.confine.sight import home_of
from cowtask.sandbox.confine.temporary import FOLDERS
from cowtask.sandbox.paths import within
from cowtask.sandbox.tree import Tree, read_small

PART = "temporary"
"""The folder, in a copy's own, that holds the temporary folders."""
COPY, HOME = "copy/files", "home/files"
TEMPORARY = tuple(f"copy/{PART}/files{folder}" for folder in FOLDERS)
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
    """One task's folders. All that is in them is untrusted."""

    def __init__(self, task: OpenTask) -> None:
        self.task = task
        self.tree = task.state.enter_context(Tree(task.folder))
        self._record = task.copy_folder / PART / "layout.json"

    def layout(self, isolation: str, env: Mapping[str, str] = os.environ) -> Layout:
        if isolation in ("landlock", "none"):
            top = os.path.realpath(self.task.folder)
            return Layout({part: f"{top}/{part}" for part in (COPY, HOME, *TEMPORARY)})
        home = home_of(env)[0]
        layout = Layout(zip(TEMPORARY, FOLDERS, strict=True))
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
        # A kill may have come between rewriting the links and recording that.
        return self.recorded, self.layout("bubblewrap"), self.layout("none")

    def meanings(self, path: str, start: str) -> Iterator[str]:
        """The stored paths that a path may stand for. It was read in the stored folder `start`."""
        for layout in self._layouts:
            seen = os.path.normpath(os.path.join(layout.seen(start) or "/", path))
            if path and (stored := layout.stored(seen)):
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
