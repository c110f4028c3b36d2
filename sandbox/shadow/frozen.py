"""A frozen workspace on disk, and reading it without a mount.

A layer's folder holds `files`, the `index` of the workspace's stats that they were copied at,
and `about`, which is written last. A delta's `about` names its mirror and the live paths.
Special files are never frozen, so one in a layer is a whiteout.

Flushing a new mirror would make a first freeze wait for the disk. So a layer notes the boot that
wrote it; if that boot ended before the layer was known to be flushed, it is checked.
"""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cowtask.sandbox import disk
from cowtask.sandbox.paths import ancestors, base_name, join, parent
from cowtask.sandbox.shadow.spelling import files_of
from cowtask.sandbox.system import native
from cowtask.sandbox.tree import Found, Stat, Tree

if TYPE_CHECKING:
    from cowtask.sandbox.shadow.index import Index

_WRITTEN_BACK_SECONDS = 120


def about(layer: Path) -> dict[str, Any]:
    facts: dict[str, Any] = json.loads((layer / "about").read_text())
    return facts


class Frozen:
    """The delta over the mirror over the live paths.

    A live file that is `withheld` is not part of it. Only the delta's rewritten one can be.
    """

    def __init__(
        self, delta: Path, workspace: Path, withheld: Callable[[str], bool] = lambda path: False
    ) -> None:
        facts = about(delta)
        self.delta = delta
        self.mirror: Path = delta.parent / facts["mirror"]
        self.workspace = workspace
        self.live: frozenset[str] = frozenset(facts["live"])
        self.rewritten: list[str] = facts["rewritten"]
        self.guarded: bool = facts.get("guarded", False)
        """False for an older delta, which rewrote nothing in live folders, so needs them whole."""
        self._withheld = withheld
        self._live_tree = Tree(workspace)
        self._layers = {"": [files_of(delta), files_of(self.mirror)]}

    def __enter__(self) -> "Frozen":
        return self

    def __exit__(self, *_: object) -> None:
        for tree in (self._live_tree, *self._layers[""]):
            tree.close()

    def index(self) -> "Index":
        from cowtask.sandbox.shadow import index

        return index.load(self.mirror / "index") | index.load(self.delta / "index")

    def nested_repositories(self) -> set[str]:
        """The folders below the top that were frozen with a `.git` folder."""
        from cowtask.sandbox.shadow import index

        layers = (self.mirror, self.delta)
        found = (path for layer in layers for path in index.folders_named(layer / "index", ".git"))
        return {path.removesuffix("/.git") for path in found}

    def is_live(self, found: Found) -> bool:
        return found.tree is self._live_tree

    def real(self, path: str) -> Found | None:
        """What the workspace has there now."""
        return self._live_tree.find(path)

    def find(self, path: str) -> Found | None:
        for tree in self._holding(path if path in self.live else parent(path)):
            if found := tree.find(path):
                guarded = self.guarded and self.is_live(found) and found.stat.is_file
                hidden = found.stat.is_special or (guarded and self._withheld(path))
                return None if hidden else found
        return None

    def names(self, folder: str) -> list[str]:
        names = {name for tree in self._holding(folder) for name in tree.names(folder)}
        names.update(base_name(path) for path in self.live if parent(path) == folder)
        return [name for name in names if self.find(join(folder, name))]

    def _holding(self, folder: str) -> list[Tree]:
        """The layers that show through at a folder, top first."""
        if folder not in self._layers:
            for path in reversed([folder, *ancestors(folder)]):
                if path not in self._layers:
                    self._layers[path] = self._merged_at(path)
        return self._layers[folder]

    def _merged_at(self, folder: str) -> list[Tree]:
        if folder in self.live:
            delta = self._layers[""][0]
            rewritten = delta.find(folder)
            return [delta] * bool(rewritten and rewritten.stat.is_folder) + [self._live_tree]
        trees = []
        for tree in self._layers[parent(folder)]:
            if found := tree.find(folder):
                if not found.stat.is_folder:
                    break
                trees.append(tree)
        return trees


def mark_unflushed(layer: Path) -> None:
    disk.write_file(layer / "boot", native.boot_id().encode())


def mark_damaged(layer: Path) -> None:
    disk.touch(layer / "damaged")


def is_sound(layer: Path, workspace: Path) -> bool:
    if (layer / "damaged").exists():
        return False
    if (layer / "flushed").exists():
        return True
    boot = layer / "boot"
    if boot.exists() and boot.read_text() == native.boot_id():
        if time.time() - boot.stat().st_mtime < _WRITTEN_BACK_SECONDS:
            return True
        # The kernel has written it by now, so that this is quick.
        with Tree(layer) as tree:
            disk.flush_filesystem(tree.folder(""))
    elif damaged_paths(layer, workspace):
        mark_damaged(layer)
        return False
    disk.touch(layer / "flushed")
    return True


def damaged_paths(layer: Path, workspace: Path) -> list[str]:
    """Check a layer against its index, and against the files that have not changed since."""
    from cowtask.sandbox.shadow import index
    from cowtask.sandbox.shadow.index import unpack

    try:
        facts = about(layer)
        rows = index.load(layer / "index")
        below = index.load(layer.parent / facts["mirror"] / "index") if "mirror" in facts else {}
        files = Tree(layer / "files")
    except (OSError, ValueError, index.Unreadable):
        return ["."]
    damaged = []
    with files, Tree(workspace) as source:
        for folder, row in rows.items():
            mirrored = unpack(below.get(folder))
            for name, frozen in unpack(row).items():
                path = join(folder, name)
                if frozen != mirrored.get(name) and not _is_whole(path, frozen, files, source):
                    damaged.append(path)
    return sorted(damaged)


def _is_whole(path: str, frozen: Stat, files: Tree, source: Tree) -> bool:
    kept, real = files.find(path), source.find(path)
    if frozen.ctime < 0:
        # It was being written while it was frozen, so the index does not describe the copy.
        return True
    if kept is None or kept.stat.is_folder != frozen.is_folder:
        return False
    if not frozen.is_file:
        return True
    if not kept.stat.is_file:
        return False
    if real and real.stat == frozen:
        return _same_contents(path, files, source)
    return kept.stat.size == frozen.size or (
        kept.stat.size > 0 and kept.stat.mtime != frozen.mtime and _changed_early(kept.stat)
    )


def _changed_early(kept: Stat) -> bool:
    """Whether this is a file that was saved between the walk and its copying.

    Copying sets the times last; a later write to the layer leaves the two times equal.
    """
    return kept.mtime < kept.ctime


def _same_contents(path: str, one: Tree, other: Tree) -> bool:
    with open(one.open(path), "rb") as first, open(other.open(path), "rb") as second:
        if os.fstat(first.fileno()).st_size != os.fstat(second.fileno()).st_size:
            return False
        while chunk := first.read(disk.CHUNK):
            if chunk != second.read(disk.CHUNK):
                return False
    return True
