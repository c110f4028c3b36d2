"""The two shadows, which are the two ways to give a command its copy of a frozen workspace.

The overlay keeps only what the command wrote. The clone is a whole copy, made by reflink where the
filesystem has that. When a task is frozen anew, some paths are handed over to its new copy.
"""

import stat
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from cowtask.sandbox import disk, rights
from cowtask.sandbox.paths import ancestors, base_name, join, parent, within
from cowtask.sandbox.shadow import origins
from cowtask.sandbox.shadow.copier import OPAQUE, Items, Progress, copy_items, is_opaque
from cowtask.sandbox.shadow.frozen import Frozen
from cowtask.sandbox.shadow.spelling import files_of
from cowtask.sandbox.tree import TICK_NS, Found, Stat, Tree, View, remove_tree, walk

if TYPE_CHECKING:
    from cowtask.sandbox.spec import Overlay

_NEVER = Stat(0, 0, 0, -1, 0)


class Shadow(View, Protocol):
    """A copy of a frozen workspace, kept in one folder and read without a mount.

    What the command wrote lies under `files` in that folder, the private `.git` included.
    """

    files: Tree

    def __init__(self, folder: Path, frozen: Frozen) -> None: ...

    @staticmethod
    def make(folder: Path, frozen: Frozen, progress: Progress) -> None:
        """Make a copy with no changes."""

    def fork(self, folder: Path, progress: Progress) -> None:
        """Make a second copy with the same changes, but no `.git`."""

    def touched(self, folder: str) -> dict[str, Stat | None]:
        """The names in a folder at or under which the copy may differ; None if they are gone."""

    def prepare(self, hidden_names: Collection[str]) -> "Overlay | Path":
        """Get ready to be mounted. These names must not show through from the workspace.

        A bare name is hidden beside the live paths. One that starts with `/` is a live path itself.
        """

    def close(self) -> None: ...


class OverlayShadow:
    def __init__(self, folder: Path, frozen: Frozen) -> None:
        self._folder, self._frozen = folder, frozen
        self.files = Tree(folder / "files")
        self._covered = {"": False}

    def close(self) -> None:
        self.files.close()

    @staticmethod
    def make(folder: Path, frozen: Frozen, progress: Progress) -> None:
        disk.make_folders(folder / "work")
        disk.make_folder(folder / "files", 0o777)
        disk.set_mode(folder / "files", frozen.workspace.stat().st_mode & 0o777 | 0o700)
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

    def prepare(self, hidden_names: Collection[str]) -> "Overlay":
        from cowtask.sandbox.spec import Overlay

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
        disk.make_folder(seal, 0o777)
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


def _is_git(path: str, found: Stat, known: bool) -> bool:
    return path == ".git"


class CloneShadow:
    def __init__(self, folder: Path, frozen: Frozen) -> None:
        self._folder, self._frozen = folder, frozen
        self.files = files_of(folder)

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
        from cowtask.sandbox.shadow import index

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
    from cowtask.sandbox.shadow import index
    from cowtask.sandbox.shadow.index import pack, unpack

    files = folder / "files"
    disk.make_folders(files)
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


def shadow_type(name: str) -> type[Shadow]:
    return OverlayShadow if name == "overlay" else CloneShadow


def prepare_handover(
    old: Path, new: Path, frozen: Frozen, paths: Iterable[str], overlay: bool
) -> list[str]:
    """Make room in a new copy for the paths that it takes from the old one, and return those.

    What the old copy shows does not change.
    """
    moving = []
    with Tree(old / "files") as source, Tree(new / "files") as target:
        for path in paths:
            found = source.find(path)
            if not _make_folders(source, target, frozen, path):
                continue
            remove_tree(new / "files" / path)
            if found:
                moving.append(path)
                # Only the top of a folder that was made anew is marked, and that stays behind.
                inside_new = overlay and any(is_opaque(source, above) for above in ancestors(path))
                if inside_new and found.stat.is_folder:
                    disk.set_attribute(source.folder(path), OPAQUE, b"y")
            elif overlay:
                disk.make_whiteout(target.place(path))
    return moving


def _make_folders(source: Tree, target: Tree, frozen: Frozen, path: str) -> bool:
    for folder in reversed(list(ancestors(path))):
        found = target.find(folder) or frozen.find(folder) or source.find(folder)
        if found is None or not found.stat.is_folder or found.stat.mode & 0o700 != 0o700:
            return False
        if found.tree is not target:
            disk.make_folder(target.place(folder))
            real = rights.of_open(found.tree.folder(folder))
            live = frozen.is_live(found)
            attributes = origins.for_copy(real, folder) if live else origins.own(real.attributes)
            origins.put(target.folder(folder), attributes, found.stat.mode & 0o777)
    return True


def hand_over(old: Path, new: Path, paths: Iterable[str]) -> None:
    """Move paths, given from the copies' folders. This may be interrupted and run again."""
    with Tree(old) as source, Tree(new) as target:
        for path in paths:
            if source.find(path) and not target.find(path):
                disk.rename(source.place(path), target.place(path))
