"""`task rollback`: discarding a task's changes.

A whole rollback sets the copy aside, so that a redo can put it back. With `--only`, or while a
sandbox runs, the changes are reversed in the copy. Ignored paths and files that are too large to
save are in no step. They are dropped directly, before the ledger is written, since that may be what
makes room for it.
"""

import glob
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from cowtask.runner.apply.merge import SYNC_SIDES, Sides
from cowtask.runner.apply.parts import Part
from cowtask.runner.changes import selectors
from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.errors import BusyError
from cowtask.runner.operations.apply import Apply, ToCopy
from cowtask.runner.operations.outcome import Outcome, with_step
from cowtask.runner.operations.sync import sync_task
from cowtask.runner.operations.undo_model import (
    Undo,
    UndoRequest,
    marks_of,
    patches_for,
    record_undo,
)
from cowtask.runner.patch import Change, is_file, reverse, with_folders
from cowtask.runner.state import bases, discarded, records, task_rows
from cowtask.runner.state.notes import tell
from cowtask.runner.state.records import ROLLBACK, Record
from cowtask.runner.tasks import hidden_files, other_vcs, private_git, space, steps, writes
from cowtask.runner.tasks.freeze import MaskedWorkspace
from cowtask.runner.tasks.scan import Scan, UnreadableError, anywhere, edited_secrets, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.tasks.worktrees import storage
from cowtask.runner.wording import some
from cowtask.sandbox import disk
from cowtask.sandbox.paths import ancestors, base_name, parent, within
from cowtask.sandbox.shadow.copier import copy_items
from cowtask.sandbox.tree import remove_from, walk

_SIDES = Sides("the copy", "the earlier state")


def rollback(
    workspace: OpenWorkspace,
    name: str,
    only: Sequence[str],
    *,
    reviewed: str | None,
    dry_run: bool,
    force: bool,
) -> Outcome:
    with Apply(workspace, dry_run=dry_run) as apply:
        task, state = apply.task(name, force=force), apply.state
        if reviewed is not None:
            _check_reviewed(task, reviewed)
        whole = not only and not task.running
        found = _scan_all(task) if whole and not dry_run else scan(task, unsaved=anywhere)
        task, found, dropped = _drop(apply, task, found, only)
        patch = reverse(found.patch)
        if only:
            rest = _other_selectors(task, found, only, dropped)
            choices = selectors.choose(state, found.patch, rest) if rest else []
            patch = with_folders(selectors.taken_back(state, found.patch, choices), patch)
        result = Outcome(
            action=ROLLBACK,
            subject="",
            task=name,
            paths=tuple(dict.fromkeys((*changed_paths(state, patch), *dropped.paths))),
            lost=_beside_the_changes(task, found) if whole else dropped.lost,
            notes=dropped.notes,
            dry_run=dry_run,
        )
        if not task.has_copy:
            return result
        apply.catch_up(task, found)
        note = f"the user discarded the changes to {some(result.paths)}" if result.paths else None
        if whole:
            _set_aside(apply, task, found, bool(patch or result.lost), note)
            return with_step(task, result)
        title, refusal = (
            " ".join(("rollback", *only)),
            "cannot roll that back without other changes",
        )
        plan = apply.to_copy(
            task, ToCopy(ROLLBACK, title, [Part(patch)], _SIDES, refusal, note=note)
        )
        if plan.patch or len(dropped.large) > len(dropped.unsaved):
            result = with_step(task, result)
        if only or dry_run:
            return result
        # The sandbox cannot be given a new copy, so the old one follows the workspace by a sync.
        sync_task(apply, task.again(), markers=False)
        note = "the sandbox is running, so ignored files and .git stay as they are"
        return replace(result, notes=(*result.notes, note))


def _check_reviewed(task: OpenTask, reviewed: str) -> None:
    from cowtask.runner.review import verdicts

    found = scan(task)
    digest = verdicts.digest(found.patch, private_git.compare(task, found))
    verdicts.check_reviewed(task, reviewed, digest)


def _beside_the_changes(task: OpenTask, found: Scan) -> tuple[str, ...]:
    has = {"ignored files": found.ignored, "git work": private_git.compare(task, found).own_work}
    lost = (what for what, any_there in has.items() if any_there)
    return (*lost, *other_vcs.losses(task, found.other_vcs))


def _scan_all(task: OpenTask) -> Scan:
    """The copy is about to go, so paths that are closed to their owner may be opened."""
    try:
        return scan(task, thorough=True, unsaved=anywhere)
    except UnreadableError:
        for path, (tree, stat) in walk(task.shadow.files):
            if stat.is_folder or stat.is_file:
                readable = 0o500 if stat.is_folder else 0o400
                disk.set_folder_mode(tree.place(path), stat.mode & 0o777 | readable)
        return scan(task.again(), thorough=True, unsaved=anywhere)


def _set_aside(apply: Apply, task: OpenTask, found: Scan, has_work: bool, note: str | None) -> None:
    ledger, patch = task.state.ledger, reverse(found.patch)

    def record() -> None:
        if has_work:
            steps.add(task, ROLLBACK, "rollback", patch)
            discarded.add(ledger, task.id)
        bases.forget(ledger, task.id)
        task_rows.update(ledger, task.id, carried={}, reported_ignored=[])
        if note:
            tell(ledger, task.id, note)

    if not apply.dry_run:
        storage.gather(task, found)
        writes.flush_blobs(task.state, patch)
        writes.next_copy(task)
    apply.replace_copy(task, ROLLBACK, record, keep=has_work)


def put_back(apply: Apply, request: UndoRequest, title: str, step: Record) -> Outcome | None:
    """Reverse a whole rollback exactly, with its base, ignored files and git work.

    Returns None if its copy is gone, or would take the place of newer work.
    """
    state, ledger = apply.state, apply.state.ledger
    task = OpenTask.named(state, step.task_name)
    if not _has_discarded_copy(task, step):
        return None
    task.lock_steps()
    found = scan(task)
    # A run that only looked leaves caches behind, which are worth less than the task's work.
    own = set(_beside_the_changes(task, found)) - {"ignored files"}
    checkpoint = records.newest_checkpoint(ledger, task.id)
    if found.patch or own or edited_secrets(found) or (checkpoint and checkpoint.id > step.id):
        return None
    apply.catch_up(task, found)
    undo = Undo(request, title, [step], patches_for(state, [step], undo=True))
    patch = undo.patches.get(step.id, {})

    def record() -> None:
        marks = marks_of(state, undo.patches)
        steps.add(task, request.action, f"{request.action} {title}", patch, marks=marks)
        record_undo(state, undo)
        bases.forget(ledger, task.id)
        discarded.restore(ledger, task.id)

    apply.replace_copy(task, request.action, record, source="discarded")
    replaced = [f"{path}/" if is_folder else path for path, is_folder in found.ignored.items()]
    result = Outcome(
        action=request.action,
        subject=title,
        task=task.name,
        paths=changed_paths(state, patch),
        notes=(f"the ignored {some(replaced)} gave way to the earlier copy",) if replaced else (),
        dry_run=apply.dry_run,
    )
    return with_step(task, result)


def _has_discarded_copy(task: OpenTask, step: Record) -> bool:
    ledger = task.state.ledger
    if not any(each.record == step.id for each in discarded.find(ledger, task.id)):
        return False
    if step.trimmed or task.running or task.in_step or not (task.folder / "discarded").is_dir():
        return False
    return all(each.standing == each.after for each in records.changes(ledger, step).values())


class _Dropped(NamedTuple):
    """What was taken out of the copy directly."""

    ignored: Sequence[str] = ()
    large: Sequence[str] = ()
    unsaved: Sequence[str] = ()
    """Those of the large files that no redo brings back."""

    @property
    def paths(self) -> tuple[str, ...]:
        return (*self.large, *self.ignored)

    @property
    def lost(self) -> tuple[str, ...]:
        return ("ignored files",) if self.ignored else ()

    @property
    def notes(self) -> tuple[str, ...]:
        note = f"there was no room to save {some(self.unsaved)}, so no redo brings that back"
        return (note,) if self.unsaved else ()


def _drop(
    apply: Apply, task: OpenTask, found: Scan, only: Sequence[str]
) -> tuple[OpenTask, Scan, _Dropped]:
    """Drop what `only` selects of these. Returns the task and its scan as they are then."""
    state = task.state
    ignored = [path for selector in only for path in _ignored(task, found, selector)]
    unsaved = [path for path in found.unsaved if _selects(task, only, path)]
    if only and (ignored or unsaved or space.is_full(state)):
        # A wrong selector is refused before anything goes.
        rest = _other_selectors(task, found, only, _Dropped(ignored, unsaved))
        selectors.choose(state, found.patch, rest)
    if state.dry_run:
        return task, found, _Dropped(ignored, unsaved, unsaved)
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
        if path_to_drop in found.unsaved:
            unsaved.append(path_to_drop)
        _reset(task, path_to_drop)
        task = task.again()
        found = scan(task, unsaved=anywhere)
    if large:
        apply.catch_up(task, found._replace(unsaved=found.unsaved | dict.fromkeys(large, 0)))
        steps.record(task, ROLLBACK, f"rollback {' '.join(large)}", found=found)
    if ignored and only:
        task = _follow_workspace(apply, task, ignored, newer)
    return task, found, _Dropped(ignored, large, unsaved)


def _other_selectors(
    task: OpenTask, found: Scan, only: Sequence[str], dropped: _Dropped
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
    if wanted in found.only_ignored:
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
        with writes.copy_tree(task) as tree:
            remove_from(tree, path)
        return
    remove_from(task.shadow.files, path)
    shadow = task.again().shadow
    # A clone has nothing beneath it, and neither has a folder that the command made anew.
    above = shadow.find(parent(path))
    if frozen and not shadow.find(path) and above and above.stat.is_folder:
        copy_items([(path, frozen), *walk(task.frozen, path)], task.copy_folder / "files")


def _follow_workspace(
    apply: Apply, task: OpenTask, ignored: Sequence[str], newer: list[str]
) -> OpenTask:
    """The frozen version of a dropped file may also be older than the user's."""
    dropped = [path for path in task.overrides if _under(path, ignored)]
    bases.forget_overrides(task.state.ledger, task.id, dropped)
    task = task.again()
    workspace, copy = MaskedWorkspace(task.state), task.copy()
    patch = {path: Change(copy.entry(path), workspace.entry(path)) for path in newer}
    refusal = "cannot bring in your ignored files"
    apply.to_copy(task, ToCopy(ROLLBACK, "rollback", [Part(patch, patch)], SYNC_SIDES, refusal))
    return task.again()
