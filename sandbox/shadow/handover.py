"""Moving paths from an old copy into a new one, so that they last through a new freeze."""

from collections.abc import Iterable
from pathlib import Path

from cowtask.sandbox import disk, rights
from cowtask.sandbox.paths import ancestors
from cowtask.sandbox.shadow import origins
from cowtask.sandbox.shadow.copier import OPAQUE, is_opaque
from cowtask.sandbox.shadow.frozen import Frozen
from cowtask.sandbox.tree import Tree, remove_tree


def prepare(old: Path, new: Path, frozen: Frozen, paths: Iterable[str], overlay: bool) -> list[str]:
    """Make room in the new copy, without changing what the old one shows. Returns what to move."""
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


def move(old: Path, new: Path, paths: Iterable[str]) -> None:
    """Move paths, given from the copies' folders. This may be interrupted and run again."""
    with Tree(old) as source, Tree(new) as target:
        for path in paths:
            if source.find(path) and not target.find(path):
                disk.rename(source.place(path), target.place(path))
