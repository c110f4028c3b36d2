"""Reading single files of a task."""

from typing import BinaryIO

from cowtask.runner.errors import UsageError
from cowtask.runner.patches.entry import FOLDER, SPECIAL
from cowtask.runner.patches.selectors import workspace_path
from cowtask.runner.tasks.opened import OpenTask
from cowtask.runner.tasks.session import Site
from cowtask.runner.tasks.timeline import tree_at


def ensure_copy(site: Site, name: str) -> None:
    """After a rollback a task has no copy until it is needed."""
    with site.reading() as state:
        if OpenTask.named(state, name).has_copy:
            return
    from cowtask.runner.tasks.freezing import with_copy

    with site.writing() as state:
        with_copy(OpenTask.named(state, name))


def open_file(site: Site, name: str, typed: str, step: int | None) -> BinaryIO:
    ensure_copy(site, name)
    with site.reading() as state:
        task, path = OpenTask.named(state, name), workspace_path(state, typed)
        if step is None and (found := task.shadow.find(path)) and found.stat.is_file:
            return open(found.tree.open(path), "rb")
        entry = tree_at(task, step).entry(path)
        if entry is None or entry.kind in (FOLDER, SPECIAL):
            where = "its copy" if step is None else "its base" if step == 0 else f"step {step}"
            what = "no file" if entry is None else f"a {entry.kind}, not a file, at"
            raise UsageError(f"task {name} has {what} {typed} in {where}", paths=[path])
        state.store.require(entry, path)
        return open(state.store.open(entry, path), "rb")
