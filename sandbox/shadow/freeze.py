"""Freezing: a shared mirror of the workspace, and a delta of what has changed since."""

import hashlib
import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Protocol

from cowtask.lazy import NamedTuple
from cowtask.sandbox import disk, rights
from cowtask.sandbox.paths import ancestors, base_name, parent
from cowtask.sandbox.shadow import index, origins
from cowtask.sandbox.shadow.copier import Progress, copy_items
from cowtask.sandbox.shadow.frozen import about, is_sound, mark_unflushed
from cowtask.sandbox.shadow.index import pack, unpack
from cowtask.sandbox.shadow.spelling import ignores_case, spelt_twice
from cowtask.sandbox.tree import Found, Stat, Tree, remove_tree

# An ignored path is large, and so stays live, from either of these.
LARGE_BYTES = 8 << 20
LARGE_COUNT = 500
# A new mirror is made when a delta passes these, and a tenth of the mirror.
DELTA_BYTES = 64 << 20
DELTA_COUNT = 1000
# The mode of a file that anyone may read.
_PLAIN, _PLAIN_MASK = 0o100444, 0o170444


class Rules(Protocol):
    def may_stay_live(self, path: str, is_folder: bool) -> bool: ...

    def is_rewritten(self, name: str) -> bool:
        """Whether files of this name stay out of the mirror, and go through `rewrite`."""

    def rewrite(self, path: str) -> bytes: ...


class Freeze(NamedTuple):
    delta: Path
    unreadable: list[str]


class _Walk:
    """One walk of the workspace, which sorts its paths into frozen, live and left out."""

    def __init__(
        self, workspace: Path, old: index.Index, rules: Rules, also: Collection[str]
    ) -> None:
        self._workspace, self._old, self._rules = workspace, old, rules
        self.live: list[str] = []
        self.unreadable: list[str] = []
        self.rewritten: dict[str, Stat] = {}
        self.rows, self.changed = index.survey(workspace, old, self._leave_out, trusted=True)
        self._rewrite_too(set(also) - self.rewritten.keys())
        self.marks: dict[str, dict[str, bytes]] = {}
        """What stands for the rights of each rewritten file."""
        with Tree(workspace) as tree:
            for path in self.rewritten:
                if status := tree.lstat(path):
                    self.marks[path] = origins.for_copy(rights.of(tree.place(path), status), path)
        self.count = len(self.changed)
        self.size = sum(found.size for found in self.changed.values() if found)

    def _leave_out(self, path: str, found: Stat, mirrored: bool) -> bool:
        if path == ".git" or (path.endswith("/git-crypt/keys") and "/.git/" in path):
            return True
        if found.mode & _PLAIN_MASK == _PLAIN and found.size < LARGE_BYTES:
            # Nearly every path is such a file, and each question about it adds up.
            if not self._rules.is_rewritten(base_name(path)):
                return False
        elif found.is_special:
            return True
        needed = 0o555 if found.is_folder else 0o444
        if found.mode & needed != needed and not os.access(self._workspace / path, needed & 0o7):
            self.unreadable.append(path)
        elif found.is_file and self._rules.is_rewritten(base_name(path)):
            self.rewritten[path] = found
        elif not mirrored and self._stays_live(path, found):
            self.live.append(path)
        else:
            return False
        return True

    def _stays_live(self, path: str, found: Stat) -> bool:
        if found.is_folder:
            live = self._rules.may_stay_live(path, True) and _is_large(self._workspace / path)
        else:
            live = found.size >= LARGE_BYTES and self._rules.may_stay_live(path, False)
        # The whiteout for what the mirror has under this name would hide the live path too.
        return live and base_name(path) not in unpack(self._old.get(parent(path)))

    def _rewrite_too(self, paths: Collection[str]) -> None:
        """The walk passed these by: they have plain names, or lie in live folders."""
        with Tree(self._workspace) as tree:
            for path in paths:
                found = tree.find(path) if os.access(self._workspace / path, os.R_OK) else None
                if found is None or not found.stat.is_file:
                    continue
                self.rewritten[path] = found.stat
                if path in self.live:
                    self.live.remove(path)
                elif self.changed.pop(path, None):
                    row = unpack(self.rows[parent(path)])
                    del row[base_name(path)]
                    self.rows[parent(path)] = pack(row)


def _is_large(top: Path) -> bool:
    count = size = 0
    folders = [str(top)]
    try:
        while folders and count < LARGE_COUNT and size < LARGE_BYTES:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    count += 1
                    size += entry.stat(follow_symlinks=False).st_size
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
    except OSError:
        return True  # What cannot be read cannot be copied either.
    return count >= LARGE_COUNT or size >= LARGE_BYTES


def freeze(
    workspace: Path, layers: Path, rules: Rules, progress: Progress, also: Collection[str] = ()
) -> Freeze:
    """Freeze a workspace into the folder `layers`. The same state gives the same delta.

    The files in `also` are rewritten whatever their names, and even in a live folder.
    """
    mirror = newest_mirror(layers)
    walk = None
    # A mirror from an earlier release knows nothing of its files' rights.
    if mirror and is_sound(mirror, workspace) and about(mirror).get("origins"):
        walk = _Walk(workspace, index.load(mirror / "index"), rules, also)
        facts = about(mirror)
        if walk.count > max(DELTA_COUNT, facts["count"] / 10) or walk.size > max(
            DELTA_BYTES, facts["size"] / 10
        ):
            walk = None
        # One folder there cannot hold both a file and the whiteout for its former spelling.
        if walk and ignores_case(mirror) and spelt_twice({*walk.changed, *walk.rewritten}):
            walk = None
    if mirror is None or walk is None:
        number = int(mirror.name.removeprefix("mirror-")) + 1 if mirror else 1
        mirror = layers / f"mirror-{number}"
        walk = _Walk(workspace, {}, rules, also)
        facts = {"count": walk.count, "size": walk.size, "origins": True}
        _write_layer(mirror, workspace, walk, {}, facts, progress)
        walk.rows, walk.changed = {}, {}

    rewritten = {path: rules.rewrite(path) for path in sorted(walk.rewritten)}
    facts = {"mirror": mirror.name, "live": sorted(walk.live), "rewritten": list(rewritten)}
    if top := origins.top_mark(workspace):
        facts["top"] = top
    if walk.live:
        facts["guarded"] = True
    modes = [(walk.rewritten[path].mode, walk.marks.get(path)) for path in rewritten]
    state = repr((facts, sorted(walk.rows.items()), rewritten, modes))
    delta = layers / f"delta-{hashlib.sha256(state.encode()).hexdigest()[:20]}"
    while delta.exists() and not is_sound(delta, workspace):
        # A task may still stand on the damaged one.
        delta = delta.with_name(delta.name + "x")
    if not delta.exists():
        _write_layer(delta, workspace, walk, rewritten, facts, progress)
    return Freeze(delta, walk.unreadable)


def newest_mirror(layers: Path) -> Path | None:
    mirrors = layers.glob("mirror-*")
    return max(mirrors, key=lambda path: int(path.name.removeprefix("mirror-")), default=None)


def sweep(layers: Path, deltas: Collection[str]) -> None:
    """Remove the layers that neither these deltas nor the next freeze need."""
    needed = set(deltas)
    for name in deltas:
        try:
            needed.add(about(layers / name)["mirror"])
        except (FileNotFoundError, ValueError):
            # One task's damaged base must not stop the others, and any mirror may be its own.
            needed.update(mirror.name for mirror in layers.glob("mirror-*"))
    newest = newest_mirror(layers)
    for layer in list(layers.iterdir()):
        if layer.name not in needed and layer != newest:
            # A half-removed layer must not be found under its name.
            remove_tree(layers / "unused")
            if layer.name != "unused":
                disk.rename(layer, layers / "unused")
                remove_tree(layers / "unused")


def _write_layer(
    layer: Path,
    workspace: Path,
    walk: _Walk,
    rewritten: dict[str, bytes],
    facts: dict[str, object],
    progress: Progress,
) -> None:
    def add_the_rest(files: Tree) -> None:
        for path, found in walk.changed.items():
            if found is None and path not in rewritten:
                _hide(files, path)
        for path, data in rewritten.items():
            with disk.create(files.place(path)) as fd:
                disk.write(fd, data)
                mode = walk.rewritten[path].mode & 0o777 | 0o400
                origins.put(fd, walk.marks.get(path, {}), mode)
                disk.set_times(fd, walk.rewritten[path].mtime, walk.rewritten[path].mtime)

    unfinished = layer.with_name("unfinished")
    remove_tree(unfinished)
    disk.make_folders(unfinished / "files")
    try:
        with Tree(workspace) as source:
            items = {path: Found(source, found) for path, found in walk.changed.items() if found}
            holding = {*walk.rows, *map(parent, rewritten)} - {""}
            above = {path for folder in holding for path in (folder, *ancestors(folder))}
            for folder in above - items.keys():
                items[folder] = source.find(folder) or Found(source, Stat(0, 0, 0, 0, 0o40755))
            files, listed = unfinished / "files", list(items.items())
            copy_items(listed, files, progress, also=add_the_rest, real=lambda _: True)
        index.save(walk.rows, unfinished / "index")
        disk.write_file(unfinished / "about", json.dumps(facts).encode())
        mark_unflushed(unfinished)
    except BaseException:
        remove_tree(unfinished)
        raise
    disk.rename(unfinished, layer)


def _hide(files: Tree, path: str) -> None:
    try:
        disk.make_whiteout(files.place(path))
    except PermissionError:
        # Where nobody may make whiteouts no overlay mounts, and any special file hides a path.
        disk.make_pipe(files.place(path))
