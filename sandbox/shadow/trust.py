"""Whether a layer can be trusted.

Flushing a new mirror would make a first freeze wait for the disk. So a layer notes the boot that
wrote it; if that boot ended before the layer was known to be flushed, it is checked.
"""

import os
import sqlite3
import time
from pathlib import Path

from cowtask.sandbox import disk
from cowtask.sandbox.paths import join
from cowtask.sandbox.shadow import index
from cowtask.sandbox.shadow.frozen import about
from cowtask.sandbox.shadow.rows import unpack
from cowtask.sandbox.tree import Stat, Tree

_WRITTEN_BACK_SECONDS = 120


def mark_unflushed(layer: Path) -> None:
    (layer / "boot").write_text(disk.boot_id())


def mark_damaged(layer: Path) -> None:
    (layer / "damaged").touch()


def is_sound(layer: Path, workspace: Path) -> bool:
    if (layer / "damaged").exists():
        return False
    if (layer / "flushed").exists():
        return True
    boot = layer / "boot"
    if boot.exists() and boot.read_text() == disk.boot_id():
        if time.time() - boot.stat().st_mtime < _WRITTEN_BACK_SECONDS:
            return True
        # The kernel has written it by now, so that this is quick.
        with Tree(layer) as tree:
            disk.flush_filesystem(tree.folder(""))
    elif damaged_paths(layer, workspace):
        mark_damaged(layer)
        return False
    (layer / "flushed").touch()
    return True


def damaged_paths(layer: Path, workspace: Path) -> list[str]:
    """Check a layer against its index, and against the files that have not changed since."""
    try:
        facts = about(layer)
        rows = index.load(layer / "index")
        below = index.load(layer.parent / facts["mirror"] / "index") if "mirror" in facts else {}
        files = Tree(layer / "files")
    except (OSError, ValueError, sqlite3.Error):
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
