"""The part of a rollback that no step can hold: ignored paths, and files too large to save.

These are taken out of the copy directly, before the ledger is written, since that may be what
makes room for it.
"""

import glob
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from cowtask.runner.apply.merge import SYNC_SIDES
from cowtask.runner.apply.plan import plan
from cowtask.runner.changes import selectors
from cowtask.runner.errors import BusyError
from cowtask.runner.patch import Change, is_file
from cowtask.runner.state.records import ROLLBACK
from cowtask.runner.tasks import hidden_files, space, steps, writes
from cowtask.runner.tasks.freeze import foreseen
from cowtask.runner.tasks.scan import Scan, anywhere, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some
from cowtask.sandbox.paths import ancestors, base_name, parent, within
from cowtask.sandbox.shadow.copier import copy_items
from cowtask.sandbox.tree import remove_from, walk


class Dropped(NamedTuple):
    ignored: Sequence[str] = ()
    large: Sequence[str] = ()
    unsaved: Sequence[str] = ()
    """Those of the large files that no redo brings back."""

    @property
    def paths(self) -> tuple[str, ...]:
        return (*self.large, *self.ignored)

    @property
    def lost(self) -> tuple[str, ...]:
        return ("ignored files",) * bool(self.ignored)

    @property
    def notes(self) -> tuple[str, ...]:
        note = f"there was no room to save {some(self.unsaved)}, so no redo brings that back"
        return (note,) * bool(self.unsaved)


def drop(task: OpenTask, found: Scan, only: Sequence[str]) -> tuple[OpenTask, Scan, Dropped]:
    """Drop what `only` selects of these. Returns the task and its scan as they are then."""
    state = task.state
    ignored = [path for selector in only for path in _ignored(task, found, selector)]
    unsaved = [path for path in found.unsaved if _selects(task, only, path)]
    if only and (ignored or unsaved or space.is_full(state)):
        # A wrong selector is refused before anything goes.
        rest = other_selectors(task, found, only, Dropped(ignored, unsaved))
        selectors.choose(state, found.patch, rest)
    if state.dry_run:
        return task, found, Dropped(ignored, unsaved, unsaved)
    if not only and not task.running and space.is_full(state):
        ignored = list(found.ignored)
    newer = (
        [p for p in hidden_files.hidden_paths(task, found) if _under(p, ignored)] if ignored else []
    )
    large: list[str] = []
    unsaved = []
    for path in ignored:
        _reset(task, path)
    if ignored:
        task = task.again()
        found = scan(task, unsaved=anywhere)
    # One at a time, since the room that one makes may be enough to save the others.
    while path_to_drop := _largest(task, found, only, large):
        large.append(path_to_drop)
        unsaved += [path_to_drop] * (path_to_drop in found.unsaved)
        _reset(task, path_to_drop)
        task = task.again()
        found = scan(task, unsaved=anywhere)
    if large:
        steps.catch_up(task, found._replace(unsaved=found.unsaved | dict.fromkeys(large, 0)))
        steps.record(task, ROLLBACK, f"rollback {' '.join(large)}", found=found)
    if ignored and only:
        task = _follow_workspace(task, ignored, newer)
    return task, found, Dropped(ignored, large, unsaved)


def other_selectors(
    task: OpenTask, found: Scan, only: Sequence[str], dropped: Dropped
) -> list[str]:
    """The selectors that are left for the changes that steps hold."""
    return [
        selector
        for selector in only
        if not any(_selects(task, [selector], path) for path in dropped.paths)
        or any(_selects(task, [selector], path) for path in found.patch)
    ]


def _selects(task: OpenTask, only: Sequence[str], path: str) -> bool:
    """Whether a selector takes all of a path."""
    for selector in only:
        wanted = selectors.workspace_path(task.state, selector)
        names = (path, *ancestors(path)) if glob.has_magic(selector) else ()
        if within(path, wanted) or any(fnmatchcase(name, wanted) for name in names):
            return True
    return not only


def _under(path: str, tops: Sequence[str]) -> bool:
    return any(within(path, top) for top in tops)


def _ignored(task: OpenTask, found: Scan, selector: str) -> list[str]:
    """An ignored path goes only if it is named, not for lying in a folder that is."""
    wanted = selectors.workspace_path(task.state, selector)
    if wanted in found.hollow:
        return [wanted]
    if not _under(wanted, list(found.ignored)):
        return []
    return [wanted] if base_name(wanted) in task.shadow.touched(parent(wanted)) else []


def _largest(task: OpenTask, found: Scan, only: Sequence[str], gone: list[str]) -> str | None:
    sizes = dict(found.unsaved)
    if task.has_copy and space.is_full(task.state):
        sizes |= {p: new.size for p, (_, new) in found.patch.items() if new and is_file(new)}
    chosen = (path for path in sizes if path not in gone and _selects(task, only, path))
    return max(chosen, key=sizes.__getitem__, default=None)


def _reset(task: OpenTask, path: str) -> None:
    """Let the copy show what was frozen at a path."""
    frozen = task.frozen.find(path)
    if task.mounted and task.row.shadow == "overlay":
        if frozen:
            raise BusyError(
                f"{path} cannot be dropped while a command runs in task {task.name}",
                hint="end that command first",
                paths=[path],
            )
        with writes._copy_tree(task) as tree:
            remove_from(tree, path)
        return
    remove_from(task.shadow.files, path)
    shadow = task.again().shadow
    # A clone has nothing beneath it, and neither has a folder that the command made anew.
    above = shadow.find(parent(path))
    if frozen and not shadow.find(path) and above and above.stat.is_folder:
        copy_items([(path, frozen), *walk(task.frozen, path)], task.copy_folder / "files")


def _follow_workspace(task: OpenTask, ignored: Sequence[str], newer: list[str]) -> OpenTask:
    """What was frozen may be older than the user's file, too."""
    state, workspace, copy = task.state, foreseen(task).copy(), task.copy()
    task.forget_overrides([path for path in task.overrides if _under(path, ignored)])
    patch = {path: Change(copy.entry(path), workspace.entry(path)) for path in newer}
    patch = plan(state, [patch], copy, SYNC_SIDES).patch
    after = {path: change.after for path, change in patch.items()}
    writes.flush_blobs(state, patch)
    writes.to_copy(task, ROLLBACK, "rollback", patch, lambda: task.override(after))
    return task.again()
