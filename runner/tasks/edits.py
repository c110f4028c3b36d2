"""What the user has changed in the workspace since a task's base."""

import os
from collections.abc import Callable, Iterable

from cowtask.runner.apply.targets import Reader
from cowtask.runner.other_vcs import system_of
from cowtask.runner.patch import SPECIAL, Change, is_folder
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.tasks import secrets
from cowtask.runner.tasks.ignores import (
    Ignores,
    base_ignores,
    is_git,
    is_ignored,
    workspace_ignores,
)
from cowtask.runner.tasks.masked_patches import masked_patch
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.paths import ancestors, join
from cowtask.sandbox.shadow.index import survey
from cowtask.sandbox.shadow.spelling import is_spelt_so, spelt_twice
from cowtask.sandbox.tree import Stat


def workspace_edits(
    task: OpenTask,
    wanted: Callable[[str], bool] | None = None,
    among: Iterable[str] | None = None,
) -> dict[str, Change]:
    """From the base to the workspace. Without `among`, the paths to look at, it walks all of that.

    With `wanted`, no other file is read.
    """
    state = task.state
    with (
        workspace_ignores(state.root, state.workspace, state.cache, "sync") as now,
        base_ignores(task) as before,
    ):
        finder = _Finder(task, now, before)
        if among is None:
            hidden = () if wanted else secrets.to_sync(task, dry_run=state.dry_run)
            among = (*finder.walk(), *task.overrides, *task.frozen.rewritten, *hidden)
        return finder.compare(among, wanted)


class _Finder:
    def __init__(self, task: OpenTask, now: Ignores, before: Ignores) -> None:
        self._task, self._state, self._now, self._before = task, task.state, now, before

    def _stays_out(self, path: str, folder: bool) -> bool:
        if not folder and holds_secrets(self._state, path):
            return False  # The command needs the user's settings, and gets them masked.
        present = bool(self._state.workspace.find(path))
        return is_ignored(self._task, self._before, self._now, path, present, folder)

    def walk(self) -> Iterable[str]:
        root = self._state.root

        def leave_out(path: str, stat: Stat, known: bool) -> bool:
            unreadable = not stat.is_link and not os.access(root / path, os.R_OK)
            if (unreadable and not known) or system_of(path) or is_git(path) or stat.is_special:
                return True
            return not known and self._stays_out(path, stat.is_folder)

        return survey(root, self._task.frozen.index(), leave_out, trusted=True).changed

    def compare(
        self, paths: Iterable[str], wanted: Callable[[str], bool] | None
    ) -> dict[str, Change]:
        state, workspace = self._state, self._state.workspace
        base, real = self._task.base(quick=True), Reader(state, workspace, quick=True)
        pending, seen, patch = sorted(set(paths)), set(), {}
        respelt = spelt_twice(pending)
        while pending:
            path = pending.pop()
            if path in seen or system_of(path) or any(map(is_git, (path, *ancestors(path)))):
                continue
            seen.add(path)
            found = workspace.find(path) or self._task.frozen.find(path)
            folder = found.stat.is_folder if found else is_folder(base.entry(path))
            if (wanted and not (folder or wanted(path))) or self._stays_out(path, folder):
                continue
            old, new = base.entry(path), real.entry(path)
            if new and new.kind == SPECIAL:
                new = None
            # A disk that ignores case still finds a name in its former spelling.
            doubtful = new and not respelt.isdisjoint((path, *ancestors(path)))
            if doubtful and not is_spelt_so(workspace.names, path):
                new = None
            if holds_secrets(state, path) and old != new:
                new = masked_patch(state, {path: Change(None, new)}, self._now.tracks)[path].after
            if old != new:
                patch[path] = Change(old, new)
            if is_folder(old) and not is_folder(new):
                pending += (join(path, name) for name in base.names(path))
        return patch
