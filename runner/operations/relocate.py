"""Making what a task has installed work in its fork, where a sandbox has no mounts.

There each task has its own path, and installers write that down: in the first line of a script,
in an editable install, in a link. In a fork these would lead back to the source, which its
sandbox cannot read, and whose code is not the fork's.
"""

import os
from collections.abc import Iterable
from contextlib import suppress

from cowtask.runner.tasks.scan import scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox import disk
from cowtask.sandbox.confine import isolation
from cowtask.sandbox.tree import Tree, read_small, walk

_LARGEST_TEXT = 1 << 20


def relocate(source: OpenTask, fork: OpenTask) -> None:
    """Only ignored files and the home are rewritten, so the fork has the same changes."""
    if not source.row.isolation or isolation.named(source.row.isolation).has_mounts:
        return
    old, new = (os.fsencode(f"{task.folder}/") for task in (source, fork))
    _rewrite(fork.shadow.files, scan(source).ignored, old, new)
    if fork.home.exists():
        with Tree(fork.home) as home:
            _rewrite(home, home.names(""), old, new)


def _rewrite(tree: Tree, tops: Iterable[str], old: bytes, new: bytes) -> None:
    for top in tops:
        is_folder = (found := tree.find(top)) and found.stat.is_folder
        for path in [path for path, _ in walk(tree, top)] if is_folder else [top]:
            # Installers leave nothing in a read-only folder that names their path.
            with suppress(PermissionError):
                _rewrite_one(tree, path, old, new)


def _rewrite_one(tree: Tree, path: str, old: bytes, new: bytes) -> None:
    if not (found := tree.find(path)):
        return
    if found.stat.is_link:
        if (target := tree.link_target(path)).startswith(old):
            disk.remove(tree.place(path))
            disk.make_link(tree.place(path), new + target.removeprefix(old))
    elif (text := read_small(tree, path, _LARGEST_TEXT)) and old in text and b"\0" not in text:
        # A new file, since the old one may be read-only or have other names.
        disk.remove(tree.place(path))
        with disk.create(tree.place(path)) as file:
            disk.write(file, text.replace(old, new))
            disk.set_mode(file, found.stat.mode & 0o777)
            disk.set_times(file, found.stat.mtime, found.stat.mtime)
