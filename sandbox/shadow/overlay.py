"""The overlay shadow: an upper layer that holds only what the command wrote."""

import stat
from collections.abc import Collection
from pathlib import Path

from cowtask.sandbox import disk
from cowtask.sandbox.paths import ancestors, join, parent, within
from cowtask.sandbox.shadow import origins
from cowtask.sandbox.shadow.copier import Progress, copy_items, is_opaque
from cowtask.sandbox.shadow.frozen import Frozen
from cowtask.sandbox.spec import Overlay
from cowtask.sandbox.tree import Found, Stat, Tree, remove_tree, walk


class OverlayShadow:
    def __init__(self, folder: Path, frozen: Frozen) -> None:
        self._folder, self._frozen = folder, frozen
        self.files = Tree(folder / "files")
        self._covered = {"": False}

    def close(self) -> None:
        self.files.close()

    @staticmethod
    def make(folder: Path, frozen: Frozen, progress: Progress) -> None:
        (folder / "work").mkdir(parents=True)
        (folder / "files").mkdir()
        (folder / "files").chmod(frozen.workspace.stat().st_mode & 0o777 | 0o700)
        origins.give_to_top(frozen.workspace, folder / "files")

    def fork(self, folder: Path, progress: Progress) -> None:
        self.make(folder, self._frozen, progress)
        items = [item for item in walk(self.files) if not within(item[0], ".git")]
        copy_items(items, folder / "files", progress, layer=True)
        origins.copy_top(self.files, folder / "files")

    def find(self, path: str) -> Found | None:
        if found := self.files.find(path):
            return None if stat.S_ISCHR(found.stat.mode) else found
        return None if self._covers(parent(path)) else self._frozen.find(path)

    def names(self, folder: str) -> list[str]:
        below = [] if self._covers(folder) else self._frozen.names(folder)
        touched = self.touched(folder)
        return [name for name in {*below, *touched} if touched.get(name, True)]

    def touched(self, folder: str) -> dict[str, Stat | None]:
        gone = dict.fromkeys(self._frozen.names(folder)) if self._covers(folder) else {}
        return gone | {
            name: None if stat.S_ISCHR(found.mode) else found
            for name, found in self.files.listing(folder).items()
        }

    def _covers(self, folder: str) -> bool:
        """Whether the upper hides all that is frozen under a folder."""
        if folder not in self._covered:
            for path in reversed([folder, *ancestors(folder)]):
                if path not in self._covered:
                    self._covered[path] = self._covered[parent(path)] or self._hides(path)
        return self._covered[folder]

    def _hides(self, path: str) -> bool:
        found = self.files.find(path)
        return found is not None and (not found.stat.is_folder or is_opaque(self.files, path))

    def prepare(self, hidden_names: Collection[str]) -> Overlay:
        frozen = self._frozen
        lowers = [frozen.delta / "files", frozen.mirror / "files"]
        if frozen.live:
            lowers += [self._seal(hidden_names), frozen.workspace]
        return Overlay(self._folder / "files", self._folder / "work", tuple(lowers))

    def _seal(self, hidden_names: Collection[str]) -> Path:
        """A layer of whiteouts just above the workspace, which lets only live paths through.

        Unlike opaque marks on the mirror, it serves tasks that differ in what is live.
        """
        frozen, seal = self._frozen, self._folder / "seal"
        remove_tree(seal)
        seal.mkdir()
        leading = {"", *(folder for path in frozen.live for folder in ancestors(path))}
        paths = {name[1:] for name in hidden_names if name.startswith("/")}
        names = {".git", *(name for name in hidden_names if not name.startswith("/"))}
        with Tree(seal) as tree, Tree(frozen.workspace) as workspace:
            for folder in sorted(leading):
                if folder:
                    disk.make_folder(tree.place(folder))
                for name in {*workspace.names(folder), *frozen.names(folder), *names}:
                    path = join(folder, name)
                    if path not in leading and path not in frozen.live:
                        disk.make_whiteout(tree.place(path))
            inner = sorted({folder for path in paths for folder in ancestors(path)} - leading)
            for folder in inner:
                disk.make_folder(tree.place(folder))
            for path in paths:
                disk.make_whiteout(tree.place(path))
            # A merged folder has the mode of its topmost layer.
            for folder in inner:
                if real := workspace.find(folder):
                    disk.set_mode(tree.folder(folder), real.stat.mode & 0o777 | 0o500)
        return seal
