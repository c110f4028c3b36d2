"""A frozen workspace on disk, and reading it without a mount.

A layer's folder holds `files`, the `index` of the workspace's stats that they were copied at,
and `about`, which is written last. A delta's `about` names its mirror and the live paths.
Special files are never frozen, so one in a layer is a whiteout.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cowtask.sandbox.paths import ancestors, base_name, join, parent
from cowtask.sandbox.shadow import index
from cowtask.sandbox.tree import Found, Tree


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
        self._layers = {"": [Tree(delta / "files"), Tree(self.mirror / "files")]}

    def __enter__(self) -> "Frozen":
        return self

    def __exit__(self, *_: object) -> None:
        for tree in (self._live_tree, *self._layers[""]):
            tree.close()

    def index(self) -> index.Index:
        return index.load(self.mirror / "index") | index.load(self.delta / "index")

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
