"""The clone shadow: a whole copy for each task, by reflink where the filesystem has it."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path

from cowtask.sandbox import disk
from cowtask.sandbox.paths import ancestors, base_name, join, parent, within
from cowtask.sandbox.shadow import index, origins
from cowtask.sandbox.shadow.copier import Items, Progress, copy_items
from cowtask.sandbox.shadow.frozen import Frozen
from cowtask.sandbox.shadow.protocol import Shadow
from cowtask.sandbox.shadow.rows import pack, unpack
from cowtask.sandbox.tree import TICK_NS, Found, Stat, Tree, walk

_NEVER = Stat(0, 0, 0, -1, 0)


def _is_git(path: str, found: Stat, known: bool) -> bool:
    return path == ".git"


class CloneShadow:
    def __init__(self, folder: Path, frozen: Frozen) -> None:
        self._folder, self._frozen = folder, frozen
        self.files = Tree(folder / "files")

    def close(self) -> None:
        self.files.close()

    @staticmethod
    def make(folder: Path, frozen: Frozen, progress: Progress) -> None:
        _fill(folder, list(walk(frozen)), (), progress, frozen.is_live)
        origins.give_to_top(frozen.workspace, folder / "files")

    def fork(self, folder: Path, progress: Progress) -> None:
        self.replace(self, folder, progress)

    @staticmethod
    def replace(other: Shadow, folder: Path, progress: Progress) -> None:
        """Make a clone with the changes of another shadow, but no `.git`."""
        items = [item for item in walk(other) if not within(item[0], ".git")]
        folders = ["", *(path for path, found in items if found.stat.is_folder)]
        changed = [join(folder, name) for folder in folders for name in other.touched(folder)]
        _fill(folder, items, set(changed) - {".git"}, progress, lambda _: False)
        origins.copy_top(other.files, folder / "files")

    def find(self, path: str) -> Found | None:
        return self.files.find(path)

    def names(self, folder: str) -> list[str]:
        return self.files.names(folder)

    def touched(self, folder: str) -> dict[str, Stat | None]:
        names = set(self._touched_names.get(folder, ()))
        if any(path in self._changed for path in (folder, *ancestors(folder))):
            # The index has nothing under a folder that was removed, or that was made anew.
            names.update(set(self._frozen.names(folder)) - set(self.names(folder)))
        found = {name: self.find(join(folder, name)) for name in names}
        return {name: item.stat if item else None for name, item in found.items()}

    def prepare(self, hidden_names: Collection[str]) -> Path:
        return self._folder / "files"

    @cached_property
    def _changed(self) -> Collection[str]:
        known = index.load(self._folder / "index")
        return index.survey(self._folder / "files", known, _is_git).changed.keys()

    @cached_property
    def _touched_names(self) -> dict[str, set[str]]:
        names = defaultdict(set)
        for changed in self._changed:
            for path in (changed, *ancestors(changed)):
                names[parent(path)].add(base_name(path))
        return names


def _fill(
    folder: Path,
    items: Items,
    changed: Collection[str],
    progress: Progress,
    real: Callable[[Found], bool],
) -> None:
    files = folder / "files"
    files.mkdir(parents=True)
    copy_items(items, files, progress, real=real)
    time.sleep(TICK_NS / 1e9)  # Only a stat that is older than the index can be trusted.
    rows = index.survey(files, {}, _is_git).rows
    edited: dict[str, dict[str, Stat]] = {}
    for path in changed:
        if (above := parent(path)) in rows:
            if above not in edited:
                edited[above] = unpack(rows[above])
            # A folder stays known, or all that it holds would count as touched.
            known = edited[above].get(base_name(path), _NEVER)
            edited[above][base_name(path)] = known._replace(ctime=_NEVER.ctime)
    index.save(rows | {path: pack(row) for path, row in edited.items()}, folder / "index")
    # A file that a power cut emptied would look like the task's change.
    with Tree(folder) as tree:
        disk.flush_filesystem(tree.folder(""))
