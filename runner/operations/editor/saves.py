"""Finding what the user has changed in an editor's folder, and making a step of it.

A save is never refused. Where it conflicts, the copy gets both sides: between markers, or the save
under a name beside the task's file.
"""

import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import count

from cowtask import lazy
from cowtask.lazy import NamedTuple
from cowtask.runner.apply.merge import SYNC_SIDES, merge
from cowtask.runner.apply.plan import Part, Plan, with_users_edits
from cowtask.runner.apply.step_rights import remember_attributes
from cowtask.runner.apply.targets import Reader, Target, entry_at
from cowtask.runner.errors import ConflictError
from cowtask.runner.operations.apply import Apply, ToCopy
from cowtask.runner.operations.editor import stale
from cowtask.runner.operations.editor.folder import (
    GRACE_NS,
    Folder,
    is_being_written,
    is_cache,
    trusted,
)
from cowtask.runner.operations.editor.refresh import A_FOLDER
from cowtask.runner.operations.editor.source import (
    is_installed,
    is_run_by_editors,
    is_version_control,
)
from cowtask.runner.patch import (
    FILE,
    Change,
    Entry,
    Patch,
    implied,
    is_file,
    is_folder,
    is_leaf,
    plain,
)
from cowtask.runner.state import bases, task_rows
from cowtask.runner.state.notes import tell
from cowtask.runner.state.records import OUTSIDE
from cowtask.runner.state.shown import Row, Swap
from cowtask.runner.tasks import steps
from cowtask.runner.tasks.ignores import base_ignores, copy_ignores, is_ignored
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some
from cowtask.sandbox.paths import ancestors, base_name, join, parent, within
from cowtask.sandbox.tree import Found, Stat, Tree

_LITTER = lazy.pattern(
    r"""(?xs) \..*\.s[uvw][a-z] | \.sw[a-p] | .*~ | 4913 | \..*\.un~    # Vim
    | \#.*\# | \.\#.* | flycheck_.* | .*_flymake\.\w+                   # Emacs
    | .*___jb_(tmp|old|bak)___ | .*\.(vsctmp|crswap|kate-swp) | \.subl.*\.tmp
    | \.goutputstream-.* | \.~lock\..*\# | \.\#?nfs[0-9a-f]+ | \.DS_Store | \._.*"""
)
_EDITORS_FOLDERS = {".idea", ".vs", ".cache", ".ccls-cache", ".metals", ".bloop", ".history"}
_SECOND_LOOK_SECONDS = 0.1
_ATTEMPTS = 20


class Pending(NamedTuple):
    """A path that is no longer what was shown."""

    row: Row | None
    stat: Stat | None


def find(task: OpenTask, folder: Folder, among: Collection[str] | None) -> dict[str, Pending]:
    """Look in these folders, or in all, and in any that are new or gone beneath them."""
    shown, files = folder.shown, folder.files
    found: dict[str, Pending] = {}
    known = {"", *shown.paths()}
    pending = list(known if among is None else known.intersection(among))
    seen = set(pending)
    while pending:
        above = pending.pop()
        try:
            rows, here = shown.listing(above), files.listing(above)
        except PermissionError:
            continue
        for name in rows.keys() | here.keys():
            path, row, stat = join(above, name), rows.get(name), here.get(name)
            was_folder, now_folder = bool(row and is_folder(row.entry)), stat and stat.is_folder
            if (
                (row and row.dependency)
                or (stat and stat.is_special)
                or (was_folder and now_folder)
            ):
                continue
            if row and not was_folder and folder.is_unchanged(path, row, stat):
                continue
            if not row and stat and _stays_here(task, files, path, stat):
                continue
            found[path] = Pending(row, stat)
            if (was_folder or now_folder) and path not in seen:
                seen.add(path)
                pending.append(path)
    return found


def _stays_here(task: OpenTask, files: Tree, path: str, stat: Stat) -> bool:
    """Whether a new path is what an editor or its tools leave lying about."""
    name = base_name(path)
    if is_version_control(name) or _LITTER.fullmatch(name):
        return True
    if not stat.is_folder:
        return False
    if name in _EDITORS_FOLDERS or is_cache(files, path) or is_installed(files, path):
        return True
    if not task.has_copy:
        return False
    with copy_ignores(task) as ignores:
        return ignores.ignored(path, True)


def are_waiting(task: OpenTask, folder: Folder, among: Collection[str] | None) -> bool:
    return bool(find(task, folder, among) or folder.displaced_saves())


def take(apply: Apply, task: OpenTask, folder: Folder, among: Collection[str] | None) -> bool:
    """Write the saves to the copy. Returns False if some are still being made."""
    complete = True
    for swap in folder.displaced_saves():
        complete &= _take_displaced(apply, task.again(), folder, swap)
    task, found = task.again(), find(task, folder, among)
    ready = _ready(task, folder, among, found)
    read = {path: _read(task, folder.files, path, each.stat) for path, each in ready.items()}
    rows = {path: row for path, row in read.items() if row}
    patch = {
        path: _change(task, folder, path, (ready[path].row or Row(None)).entry, row.entry)
        for path, row in rows.items()
    }
    in_no_step = _write(apply, task, patch)
    for path in rows:
        folder.shown.forget(path)
        folder.shown.drop_versions(path)
    for path, row in rows.items():
        # A deleted file that an editor would run is remembered, or the user's would come back.
        if row.entry or (is_leaf(patch[path].before) and is_run_by_editors(path)):
            folder.shown.put(path, row._replace(ignored=path in in_no_step))
            _add_version(task, folder, path, row.entry)
    folder.shown.commit()
    return complete and len(rows) == len(found)


def _ready(
    task: OpenTask, folder: Folder, among: Collection[str] | None, found: dict[str, Pending]
) -> dict[str, Pending]:
    """A save by rename takes a file away for a moment, and makes another that does not last."""
    if all(each.row and each.stat for each in found.values()):
        return found
    time.sleep(_SECOND_LOOK_SECONDS)
    folder.files.forget()
    again = find(task, folder, among) if folder.place.is_open else {}
    gone = [{path for path, each in look.items() if not each.stat} for look in (found, again)]
    if gone[0] != gone[1]:
        return {}
    return {path: each for path, each in again.items() if path in found}


def _read(task: OpenTask, tree: Tree, path: str, stat: Stat | None) -> Row | None:
    """Put a save into the store. None while it is being written, or if it cannot be read."""
    if stat is None or stat.is_folder:
        return Row(stat and A_FOLDER, saved=stat is None)
    now = time.time_ns()
    if stat.is_file and now - stat.ctime < GRACE_NS and is_being_written(tree, path):
        return None
    with suppress(FileNotFoundError, PermissionError):
        entry = plain(entry_at(path, Found(tree, stat), task.state.store))
        if (after := tree.find(path)) and after.stat == stat:
            return Row(entry, stat._replace(ctime=0), trusted(stat, now), saved=True)
    return None


def _take_displaced(apply: Apply, task: OpenTask, folder: Folder, swap: Swap) -> bool:
    found = folder.spares.find(swap.spare)
    row = found and _read(task, folder.spares, swap.spare, found.stat)
    if not row:
        return False
    _write(apply, task, {swap.path: _change(task, folder, swap.path, swap.old, row.entry)})
    if (in_its_place := folder.shown.get(swap.path)) and in_its_place.entry:
        folder.shown.mark_raced(swap.path, in_its_place.entry.digest)
        folder.shown.put(swap.path, in_its_place._replace(saved=True))
    _add_version(task, folder, swap.path, row.entry)
    folder.shown.put_swap(swap._replace(old=row.entry))
    folder.shown.commit()
    return True


def _add_version(task: OpenTask, folder: Folder, path: str, entry: Entry | None) -> None:
    if entry and is_file(entry) and task.state.store.fits(entry):
        folder.shown.add_version(path, entry.digest, task.state.store.read(entry, path))


def _change(
    task: OpenTask, folder: Folder, path: str, old: Entry | None, new: Entry | None
) -> Change:
    """A save, as a change from the version that the editor had read."""
    store, versions = task.state.store, folder.shown.versions(path)
    if not (old and is_file(old) and old.digest in versions):
        return Change(old, new)
    contents = versions[old.digest].contents
    if new and is_file(new) and store.fits(new):
        contents = stale.starting_point(store.read(new, path), contents, [*versions.values()])
    return Change(Entry(FILE, old.mode, store.put(contents), len(contents)), new)


def _write(apply: Apply, task: OpenTask, patch: Patch) -> set[str]:
    """Returns the ignored paths, which no step holds."""
    for attempts_left in reversed(range(_ATTEMPTS if patch else 0)):
        try:
            apply.to_copy(task, _Save(_fitted(apply, task, patch)))
            break
        except (ConflictError, FileNotFoundError):  # The agent wrote there at that very moment.
            if not attempts_left:
                raise
            task = task.again()
            steps.catch_up(task)
    with _ignoring(task.again()) as ignored:
        return {path for path, change in patch.items() if ignored(path, change)}


def _fitted(apply: Apply, task: OpenTask, saves: Patch) -> dict[str, Change]:
    """The saves as a patch that the copy can take whole."""
    copy, store = task.copy(), task.state.store
    patch = {path: _against(change, copy.entry(path)) for path, change in saves.items()}
    whole = {p: c for p, c in saves.items() if not c.before or store.is_whole(c.before.digest)}
    # What the agent changed in a file that the user has renamed goes along.
    moved = with_users_edits(task.state, whole, copy, merge)[0]
    patch |= {path: change for path, change in moved.items() if change != saves[path]}
    for path, (old, new) in patch.items():
        if old and new and is_leaf(old) and not store.is_whole(old.digest):
            patch[path] = Change(None, new)  # With no version to merge from, both are kept.
    for path in sorted(apply.plan(task, _Save(patch)).conflicts):
        in_the_way = (
            above
            for above in ancestors(path)
            if is_leaf(copy.entry(above)) and not (above in patch and patch[above].before)
        )
        top = next(in_the_way, path)
        name = _name_beside(copy, top)
        for each in [each for each in patch if within(each, top)]:
            if new := patch.pop(each).after:
                patch[name + each[len(top) :]] = Change(None, new)
    return patch


def _against(change: Change, now: Entry | None) -> Change:
    """Where one side has deleted what the other has changed, the changed file stays."""
    old, new = change
    if is_folder(old) and is_folder(now):
        return Change(now, new)
    if is_folder(new) and is_folder(now):
        return Change(None, None)
    if now is None:
        return Change(None, new)
    same = old is not None and (old.kind, old.digest) == (now.kind, now.digest)
    if new is None:
        return Change(now if same else None, None)
    return change


def _name_beside(copy: Target, path: str) -> str:
    stem = join(parent(path), os.fsdecode(os.fsencode(base_name(path))[:200]) + ".cowtask-kept")
    names = (stem + (f"-{number}" if number else "") for number in count())
    return next(name for name in names if copy.entry(name) is None)


@contextmanager
def _ignoring(task: OpenTask) -> Iterator[Callable[[str, Change], bool]]:
    with base_ignores(task) as before, copy_ignores(task) as now:
        yield lambda path, change: is_ignored(
            task, before, now, path, bool(change.after), is_folder(change.after or change.before)
        )


class _Save(ToCopy):
    """Records its step from its plan. A scan would come too late if the agent is writing too."""

    def __init__(self, patch: Patch) -> None:
        super().__init__(OUTSIDE, "", [Part(patch)], SYNC_SIDES, "cannot save", markers=True)

    def record(self, task: OpenTask, plan: Plan) -> None:
        ledger, task = task.state.ledger, task.again()
        names = some(sorted(plan.patch.keys() - implied(plan.patch)))
        tell(ledger, task.id, f"the user edited {names}")
        if plan.marked:
            task_rows.update(ledger, task.id, marked=True)
            tell(ledger, task.id, f"that left conflict markers in {some(plan.marked)}")
        with _ignoring(task) as ignored:
            patch = {p: change for p, change in plan.patch.items() if not ignored(p, change)}
        # As in a scan, a folder that holds only ignored paths is no change.
        silent = implied(plan.patch)
        needed = {above for path in patch.keys() - silent for above in ancestors(path)}
        patch = {p: change for p, change in patch.items() if p not in silent or p in needed}
        if not patch:
            return
        frozen = Reader(task.state, task.frozen)
        restored = {path for path, change in patch.items() if frozen.entry(path) == change.after}
        bases.record(
            ledger, task.id, {p: patch[p].after for p in patch.keys() - restored}, restored
        )
        remember_attributes(ledger, task.id, task.shadow, patch)
        steps.add(task, OUTSIDE, f"edit {names}", patch)
