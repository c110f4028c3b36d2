"""Which paths count as a task's changes, and which are ignored."""

from collections.abc import Iterator
from contextlib import contextmanager

from cowtask.runner.patches.entry import is_file, is_leaf
from cowtask.runner.tasks.ignoring import Ignores, outer_rules
from cowtask.runner.tasks.opened import OpenTask
from cowtask.sandbox.paths import base_name
from cowtask.sandbox.tree import read_small


def is_git(path: str) -> bool:
    return base_name(path).lower() == ".git"


def is_ignored(
    task: OpenTask, before: Ignores, now: Ignores, path: str, present: bool, is_folder: bool
) -> bool:
    """For a path of the tree that `now` speaks of. What counted in the base always counts."""
    if present and not now.ignored(path, is_folder):
        return False
    if path in task.overrides:
        base = task.overrides[path]
        was_folder = base and not is_leaf(base)
    else:
        frozen = task.frozen.find(path)
        was_folder = frozen and frozen.stat.is_folder
    if was_folder is None and present:
        return True
    return before.ignored(path, is_folder if was_folder is None else was_folder)


def base_ignores(task: OpenTask) -> Ignores:
    def read(path: str) -> bytes | None:
        if path not in task.overrides:
            return read_small(task.frozen, path)
        entry = task.overrides[path]
        return task.state.store.read(entry, path) if entry and is_file(entry) else None

    index, root = task.copy_folder / "git" / "index", task.state.root
    return Ignores(read, lambda: outer_rules(root), index, task.state.cache, f"base {task.id}")


@contextmanager
def copy_ignores(task: OpenTask) -> Iterator[Ignores]:
    shadow = task.shadow
    has_index = shadow.files.find(".git/index")  # Not if `.git` is a link.
    index = task.copy_folder / ("files/.git/index" if has_index else "git/index")
    with Ignores(
        lambda path: read_small(shadow, path),
        lambda: outer_rules(task.state.root, shadow.files),
        index,
        task.state.cache,
        f"copy {task.id}",
    ) as ignores:
        yield ignores
