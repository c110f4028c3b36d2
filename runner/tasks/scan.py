"""Comparing a copy with its base. This alone decides what a task has changed."""

import errno
from collections.abc import Callable
from functools import partial
from stat import S_IFREG
from typing import Any

from cowtask.lazy import NamedTuple
from cowtask.runner.apply.targets import entry_at
from cowtask.runner.errors import TaskError
from cowtask.runner.other_vcs import folder_kind, system_of
from cowtask.runner.patch import UNKNOWN, Change, Entry, Patch, is_leaf, plain
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.tasks import secrets
from cowtask.runner.tasks.ignores import base_ignores, copy_ignores, is_git, is_ignored
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.worktree_links import is_worktree
from cowtask.sandbox.paths import ancestors, base_name, join, parent
from cowtask.sandbox.tree import Found, Stat


class Scan(NamedTuple):
    patch: dict[str, Change]
    """From the base to the copy."""
    touched: dict[str, Change]
    """From the frozen layers to the copy, for reviewed paths."""
    ignored: dict[str, bool]
    """The topmost ignored paths that were written or deleted, and whether each is a folder."""
    only_ignored: set[str]
    """Created and deleted folders that hold only ignored paths, and so count as ignored."""
    special: list[str]
    nested_git: list[str]
    unsaved: dict[str, int]
    """The size of each changed file that there was no room to save. These are in no patch."""
    other_vcs: list[str]
    """The touched `.hg`, `.jj`, `.sl` and `.svn` folders, which are never a change."""
    edited_secrets: tuple[str, ...] = ()
    """The changed `.env` files that are ignored. Unlike build output, they are somebody's work."""


class UnreadableError(TaskError):
    """A path of the copy is closed to its owner."""


def anywhere(path: str) -> bool:
    return True


def scan(
    task: OpenTask,
    *,
    thorough: bool = False,
    include: Callable[[str], bool] | None = None,
    unsaved: Callable[[str], bool] = lambda path: False,
) -> Scan:
    """Scan a task, and save the contents of its changes in the store.

    A `thorough` scan trusts no stat. `include` says which ignored tops to take as well.
    `unsaved` says where the caller can do without a change that there is no room to save.
    """
    if not task.has_copy:
        return Scan({}, {}, {}, set(), [], [], {}, [])
    try:
        with base_ignores(task) as before, copy_ignores(task) as now:
            found = _Scanner(task, partial(is_ignored, task, before, now), thorough, include).run()
    except PermissionError as error:
        raise UnreadableError(
            f"cannot read {error.filename} in the copy of task {task.name}: {error.strerror}",
            hint=f"make it readable: `task run {task.name} -- chmod -R u+rX .`",
            paths=[str(error.filename)],
        ) from None
    if not all(map(unsaved, found.unsaved)):
        from cowtask.runner.tasks import space

        raise space.no_room_for(task, found.unsaved)
    return found


def note_written(task: OpenTask, patch: Patch) -> None:
    """Spare the next scan from hashing what was written into a copy where no command has run."""
    known = {}
    # What a task has carried over was no frozen file.
    for path, change in () if task.row.carried else patch.items():
        found, frozen = task.shadow.files.find(path), task.frozen.find(path)
        if frozen and task.frozen.is_live(frozen):
            continue
        is_as_given = found and change.after and found.stat.mode == S_IFREG | change.after.mode
        if found and is_as_given and found.stat.settled():
            known[path] = _as_known(found.stat, change)
    task.state.cache.put(_key(task), known)


def _key(task: OpenTask) -> str:
    return f"scan {task.id} {task.row.delta}"


def _as_known(stat: Stat | None, change: Change) -> tuple[object, ...]:
    return tuple(part and tuple(part) for part in (stat, *change))


class _Scanner:
    def __init__(
        self,
        task: OpenTask,
        is_ignored: Callable[[str, bool, bool], bool],
        thorough: bool,
        include: Callable[[str], bool] | None,
    ) -> None:
        self._task, self._is_ignored, self._include = task, is_ignored, include
        self._store, self._files = task.state.store, task.shadow.files
        self._key = _key(task)
        self._known: dict[str, Any] = {} if thorough else task.state.cache.get(self._key) or {}
        self._seen: dict[str, Any] = {}
        self._found = Scan({}, {}, {}, set(), [], [], {}, [])
        self._included: dict[str, Change] = {}
        self._worktrees: set[str] = set()

    def run(self) -> Scan:
        found, overrides = self._found, self._task.overrides
        self._walk("", self._visit)
        self._task.sparse.correct(found.touched, found.nested_git)
        self._drop_folders_of_only_ignored_paths()
        self._drop_folders_of_only_worktrees()
        for path, (frozen, entry) in (found.touched | self._included).items():
            if path not in found.unsaved:
                self._add(path, overrides.get(path, frozen), entry)
        copy = self._task.copy(quick=True)
        for path in (
            overrides.keys() - found.touched.keys() - self._included.keys() - found.only_ignored
        ):
            base, now = overrides[path], self._task.shadow.find(path)
            if (base is None and now is None) or path in found.unsaved or system_of(path):
                continue
            if self._worktrees and not self._worktrees.isdisjoint((path, *ancestors(path))):
                continue
            folder = now.stat.is_folder if now else not is_leaf(base)
            if not self._is_ignored(path, now is not None, folder) or self._wanted(path):
                self._add(path, base, None if now and now.stat.is_special else copy.entry(path))
        if self._seen != self._known:
            self._task.state.cache.put(self._key, self._seen)
        return found._replace(edited_secrets=tuple(secrets.edited(self._task, found.ignored)))

    def _add(self, path: str, before: Entry | None, after: Entry | None) -> None:
        if before != after:
            self._found.patch[path] = Change(before, after)

    def _walk(self, top: str, visit: Callable[[str, Stat | None], bool]) -> None:
        folders = [top]
        while folders:
            folder = folders.pop()
            for name, stat in self._task.shadow.touched(folder).items():
                if visit(path := join(folder, name), stat):
                    folders.append(path)

    def _visit(self, path: str, stat: Stat | None) -> bool:
        """Look at one touched path, and say whether to look inside it."""
        if is_git(path):
            if base_name(path) != ".git":
                # On a disk that ignores case this would be a repository, so it is never committed.
                self._found.ignored[path] = stat is None or stat.is_folder
            elif path != ".git":
                self._note_nested_git(path, stat)
            return False
        if folder_kind(base_name(path)):
            self._found.other_vcs.append(path)
            return False
        if stat and stat.is_special:
            self._found.special.append(path)
            stat = None
        frozen = None if stat else self._task.frozen.find(path)
        kind = stat or (frozen and frozen.stat)
        if kind is None:
            return False
        if stat and stat.is_folder and is_worktree(self._task, path):
            self._found.ignored[path] = True
            self._worktrees.add(path)
            return False
        if stat is None and self._task.sparse.leaves_out(path):
            return kind.is_folder
        if self._is_ignored(path, stat is not None, kind.is_folder):
            if stat or not self._task.sparse.leaves_out_folder_of(path):
                self._note_ignored(path, stat, kind.is_folder)
            return False
        change = self._change(path, stat)
        if change.before != change.after:
            self._found.touched[path] = change
        return kind.is_folder or (change.before is not None and not is_leaf(change.before))

    def _change(self, path: str, stat: Stat | None) -> Change:
        try:
            return self._saved_change(path, stat)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
        frozen = self._task.frozen.find(path)
        self._found.unsaved[path] = max(stat.size if stat else 0, frozen.stat.size if frozen else 0)
        return Change(None, None)

    def _saved_change(self, path: str, stat: Stat | None) -> Change:
        known = self._known.get(path)
        if known and known[0] == stat:
            self._seen[path] = known
            return Change(known[1] and Entry(*known[1]), known[2] and Entry(*known[2]))
        trusted = stat is None or stat.is_folder or stat.settled()
        frozen = self._task.frozen.find(path)
        try:
            entry = stat and plain(entry_at(path, Found(self._files, stat), self._store))
        except FileNotFoundError:
            entry, trusted = None, False  # The running command removed it just now.
        change = Change(frozen and self._frozen_entry(path, frozen, entry), entry)
        if trusted and not (frozen and self._task.frozen.is_live(frozen)):
            self._seen[path] = _as_known(stat, change)
        return change

    def _frozen_entry(self, path: str, frozen: Found, now: Entry | None) -> Entry | None:
        """An ignored file is known only if the user has not changed it since the task saw it."""
        layers, row = self._task.frozen, self._task.row
        entry = plain(entry_at(path, frozen, self._store))
        carried = row.carried
        if entry is None or entry == now or not is_leaf(entry):
            return entry
        if not carried and not layers.is_live(frozen):
            return entry
        upwards = [path, *ancestors(path)]
        top = next((p for p in upwards if p in carried), None)
        top = top or next((p for p in upwards if p in layers.live), None)
        if top is None:
            return entry
        # A folder that the user moved here has old files, which the task cannot have deleted.
        doubtful = upwards[: upwards.index(top) + 1] if now is None else [path]
        since = carried.get(top, row.frozen_at)
        changed = any(real.stat.ctime >= since for real in map(layers.real, doubtful) if real)
        return entry._replace(digest=UNKNOWN, size=0) if changed else entry

    def _note_ignored(self, path: str, stat: Stat | None, is_folder: bool) -> None:
        if not is_folder and (
            path in self._task.overrides or holds_secrets(self._task.state, path)
        ):
            frozen, entry = self._change(path, stat)
            if self._task.overrides.get(path, frozen) == entry:
                return
        self._found.ignored[path] = is_folder
        if self._wanted(path) and self._take_ignored(path, stat):
            self._walk(path, self._take_ignored)

    def _wanted(self, path: str) -> bool:
        return self._include is not None and self._include(path)

    def _take_ignored(self, path: str, stat: Stat | None) -> bool:
        if is_git(path) or folder_kind(base_name(path)) or (stat and stat.is_special):
            return False
        if stat and stat.is_folder and is_worktree(self._task, path):
            self._worktrees.add(path)
            return False
        change = self._included[path] = self._change(path, stat)
        return any(entry and not is_leaf(entry) for entry in change)

    def _note_nested_git(self, top: str, stat: Stat | None) -> None:
        def note(path: str, stat: Stat | None) -> bool:
            if stat is None or not stat.is_folder:
                self._found.nested_git.append(path)
            return stat is not None and stat.is_folder and base_name(path) != "objects"

        if note(top, stat):
            self._walk(top, note)

    def _drop_folders_of_only_worktrees(self) -> None:
        """A folder that was made to hold worktrees would arrive empty with `--include-ignored`."""
        included = self._included
        holding = {above for path in self._worktrees for above in ancestors(path)}
        for path in sorted(holding & included.keys(), key=len, reverse=True):
            if included[path].before is None and not any(parent(p) == path for p in included):
                del included[path]

    def _drop_folders_of_only_ignored_paths(self) -> None:
        found = self._found
        holding = {above for path in found.ignored for above in ancestors(path)}
        candidates = [p for p in holding if p in found.touched and None in found.touched[p]]
        if not candidates:
            return
        in_use = {parent(path) for path in {*found.touched, *found.unsaved} - set(candidates)}
        for path in sorted(candidates, key=len, reverse=True):
            if path in in_use:
                in_use.add(parent(path))
            else:
                change = found.touched.pop(path)
                found.only_ignored.add(path)
                if self._wanted(path):
                    self._included[path] = change
