"""The facts about a task that are costly to find out, remembered until they could have changed.

A list of many tasks cannot scan each copy. So each answer is kept in the cache with a sign of all
that it depends on, and is worked out anew whenever that sign differs:

- A copy at rest changes only by a run, a step or a checkpoint, and the sign counts those.
- While a command runs, the stats of all in the overlay's upper layer count too. A clone is scanned.
- Whether a change conflicts depends on the stats of the workspace's files at its paths.

Only the use of disk may lag, since nothing cheaper than a walk tells that it has changed.
"""

import hashlib
import os
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from cowtask.lazy import NamedTuple
from cowtask.runner.errors import TaskError
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.patch import Entry, Patch, is_file
from cowtask.runner.state import journal, run_records
from cowtask.runner.state.state import State
from cowtask.runner.tasks import branches, private_git
from cowtask.runner.tasks.ignores import outer_rules
from cowtask.runner.tasks.scan import Scan, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import clear_errors
from cowtask.sandbox.paths import ancestors, join
from cowtask.sandbox.shadow.frozen import about
from cowtask.sandbox.tree import Stat, Tree, disk_use

# It is part of every key, and changes with the meaning of what is kept.
_VERSION = 1
# One list spends about this long on measuring disks again that may not have changed.
_DISK_BUDGET_SECONDS = 0.01
_DISK_FRESH_SECONDS = 10.0
# A disk whose walk takes long is measured so much less often.
_DISK_REST = 100

Stats = dict[str, tuple[int, ...] | None]


class Measures(NamedTuple):
    changes: int = 0
    added: int = 0
    removed: int = 0
    conflicts: int = 0
    git_work: bool = False
    """Whether git work is pending. It is looked for only if nothing else is, after a commit."""
    problem: str | None = None


class Measurer:
    """Serves one list. Without `present`, the workspace is gone, and nothing can conflict."""

    def __init__(self, state: State, *, present: bool = True) -> None:
        self._state, self._present = state, present
        self._began = time.time_ns()
        self._in_workspace: Stats = {}
        self._layers: dict[str | None, bool] = {None: True}

    def sign(self, task: OpenTask, revision: object, running: bool) -> str:
        """Of the task's copy and base. `revision` is the ledger's, read before this is called."""
        row, folder = task.row, str(task.folder)
        runs = run_records.folders(task.folder)
        parts = (
            (revision, running, runs[-1].name if runs else None, self._present, self._rules),
            (row.name, row.delta, row.frozen_at, row.last_step, row.marked, row.git),
            (row.carried, row.pending_again, row.resolved, self._has_layers(row.delta)),
            [_stat_at(f"{folder}/{part}") for part in ("copy", "copy/files", "discarded")],
        )
        return _digest(parts)

    def measures(self, task: OpenTask, sign: str, running: bool, committed: bool) -> Measures:
        if not task.has_copy:
            return Measures()
        key = f"measures {_VERSION} {task.id}"
        with suppress(OSError):
            if (known := self._state.cache.get(key)) and known[0] == (sign, committed):
                _, in_copy, in_workspace, kinds, values = known
                if self._still(task, in_copy, in_workspace, kinds):
                    return Measures(*values)
        try:
            with clear_errors(), self._state.apart() as state:
                measures, basis = self._measure(OpenTask(state, task.row), running, committed)
        except TaskError as error:
            return Measures(problem=error.message)
        if basis:
            self._state.cache.put(key, ((sign, committed), *basis, tuple(measures)))
        return measures

    def _measure(
        self, task: OpenTask, running: bool, committed: bool
    ) -> tuple[Measures, tuple[Stats, Stats, dict[str, int]] | None]:
        """Also the stats that the answer rests on; None if it may not be kept."""
        from cowtask.runner.changes.moves import listing

        state = task.state
        at_rest = not journal.any_unfinished(state.ledger)
        found = scan(task)
        items = listing(state, found.patch).items
        counts = [_lines(state, item.path, item.before, item.after) for item in items]
        conflicts = self._conflicts(task, found.patch)
        measures = Measures(
            changes=len(items),
            added=sum(added for added, _ in counts),
            removed=sum(removed for _, removed in counts),
            conflicts=sum(not conflicts.isdisjoint(item.paths) for item in items),
            git_work=committed and not items and private_git.compare(task, found).own_work,
        )
        if not at_rest or journal.any_unfinished(state.ledger):
            return measures, None
        if running and task.row.shadow != "overlay":
            return measures, None
        with suppress(OSError):
            in_copy = _upper_stats(task, found) if running else {}
            paths = found.patch.keys() if self._present else set()
            in_workspace = {path: self._workspace_stat(path) for path in paths}
            above = {folder for path in paths for folder in ancestors(path)}
            # A stat from after this list began may be newer than what was read.
            stats = filter(None, (*in_copy.values(), *in_workspace.values()))
            if all(Stat(*each).settled(self._began) for each in stats):
                return measures, (in_copy, in_workspace, {p: self._kind(p) for p in above})
        return measures, None

    def _conflicts(self, task: OpenTask, patch: Patch) -> set[str]:
        if not patch:
            return set()
        from cowtask.runner.review import conflicts, verdicts

        paths = set(conflicts.marked_paths(task, patch))
        # As in status, an unreadable file of the user's must not hide the task's changes.
        with suppress(PermissionError):
            if self._present:
                # Read before the plan, so that an edit meanwhile shows as a new stat next time.
                for path in patch:
                    for each in (path, *ancestors(path)):
                        self._workspace_stat(each)
                paths.update(verdicts.plan_commit(task, patch, forecast=True).conflicts)
        return paths

    def _still(
        self, task: OpenTask, in_copy: Stats, in_workspace: Stats, kinds: dict[str, int]
    ) -> bool:
        if in_copy:
            with Tree(task.copy_folder / "files") as upper:
                if any(_stat_in(upper, path) != known for path, known in in_copy.items()):
                    return False
        return all(self._workspace_stat(p) == known for p, known in in_workspace.items()) and all(
            self._kind(path) == known for path, known in kinds.items()
        )

    def _workspace_stat(self, path: str) -> tuple[int, ...] | None:
        if path not in self._in_workspace:
            self._in_workspace[path] = _stat_in(self._state.workspace, path)
        return self._in_workspace[path]

    def _kind(self, path: str) -> int:
        found = self._workspace_stat(path)
        return stat.S_IFMT(Stat(*found).mode) if found else 0

    @cached_property
    def _rules(self) -> str:
        """The ignore rules from outside the copy, which decide what counts as a change."""
        return _digest(outer_rules(self._state.root))

    def _has_layers(self, delta: str | None) -> bool:
        if delta not in self._layers:
            layers = self._state.folder / "layers"
            try:
                both = (str(delta), about(layers / str(delta))["mirror"])
                self._layers[delta] = all((layers / each / "files").is_dir() for each in both)
            except (OSError, ValueError, KeyError):
                self._layers[delta] = False
        return self._layers[delta]

    def position(self, task: OpenTask, sign: str) -> branches.Position:
        users, of_users = self._users_refs
        key, basis = (
            f"position {_VERSION} {task.id}",
            f"{sign} {of_users} {task.row.branch} {task.row.origin}",
        )
        if (known := self._state.cache.get(key)) and known[0] == basis:
            return branches.Position(*known[1])
        position = branches.position(task, users)
        if not self._present and not position.branch and task.row.branch:
            position = branches.Position(
                refs.short(refs.branch_of(task.row.branch.head) or "") or None
            )
        if not journal.any_unfinished(self._state.ledger):
            self._state.cache.put(key, (basis, tuple(position)))
        return position

    def branch_named(self, ref: str | None) -> str | None:
        """None if the user has no such branch, or no longer has it."""
        return refs.short(ref) if ref and ref in self._users_refs[0] else None

    @cached_property
    def _users_refs(self) -> tuple[dict[str, str], str]:
        with suppress(Unreadable):
            if dirs := user_repository.git_dirs(self._state.root):
                users = refs.real_refs(dirs)
                return users, _digest((users, user_repository.head(dirs.git)))
        return {}, ""

    def disk_bytes(self, tasks: Sequence[OpenTask], signs: Sequence[str]) -> list[int]:
        """Each task's copy, home and delta. Those that were measured longest ago go first."""
        cache, spent = self._state.cache, 0.0
        keys = [f"disk {_VERSION} {task.id}" for task in tasks]
        known = [cache.get(key) or (None, 0, 0.0, 0.0) for key in keys]
        for at in sorted(range(len(tasks)), key=lambda at: known[at][2]):
            sign, _, when, took = known[at]
            began = time.monotonic()
            due = began - when > max(_DISK_FRESH_SECONDS, _DISK_REST * took)
            if sign != signs[at] or (due and spent < _DISK_BUDGET_SECONDS):
                size = disk_use(tasks[at].folder) + self._delta_bytes(tasks[at].row.delta)
                took = time.monotonic() - began
                spent += took
                known[at] = (signs[at], size, began, took)
                cache.put(keys[at], known[at])
        return [size for _, size, _, _ in known]

    def _delta_bytes(self, delta: str | None) -> int:
        if not delta:
            return 0
        size: int | None = self._state.cache.get(key := f"disk of {delta}")
        if size is None:
            self._state.cache.put(key, size := disk_use(self._state.folder / "layers" / delta))
        return size


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]


def _stat_at(path: str) -> tuple[int, ...] | None:
    try:
        return tuple(Stat.of(os.lstat(path)))
    except OSError:
        return None


def _stat_in(tree: Tree, path: str) -> tuple[int, ...] | None:
    found = tree.lstat(path)
    return tuple(Stat.of(found)) if found else None


def _upper_stats(task: OpenTask, found: Scan) -> Stats:
    """Of all that a command has written. A new or removed name shows in its folder's stat."""
    stats: Stats = {}
    with Tree(task.copy_folder / "files") as upper:
        stats[""], folders = _stat_in(upper, ""), [""]
        for folder in folders:
            for name, each in upper.listing(folder).items():
                path = join(folder, name)
                if name != ".gitignore" and (path in found.ignored or path == ".git/objects"):
                    continue
                stats[path] = tuple(each)
                if each.is_folder:
                    folders.append(path)
    return stats


def _lines(state: State, path: str, *sides: Entry | None) -> tuple[int, int]:
    """Added and removed, as status counts them. Binary and very large files have none."""
    from cowtask.semantic import is_binary
    from cowtask.semantic.lines import count_changes

    old, new = (side if side and is_file(side) else None for side in sides)
    key = f"lines {old and old.digest} {new and new.digest}"
    if known := state.cache.get(key):
        return known[0], known[1]
    if not all(state.store.fits(side) for side in (old, new) if side):
        return 0, 0
    before, after = (state.store.read(side, path) if side else b"" for side in (old, new))
    counts = (0, 0) if is_binary(before) or is_binary(after) else count_changes(before, after)
    state.cache.put(key, counts)
    return counts
