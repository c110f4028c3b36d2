"""`task rollback`: discarding a task's changes.

A whole rollback sets the copy aside, so that a redo can put it back. With `--only`, or while a
sandbox runs, the changes are reversed in the copy. What no step holds is dropped first: see
`rollback_drop.py`.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from cowtask.lazy import replace
from cowtask.runner.apply.merge import Sides
from cowtask.runner.apply.plan import Part
from cowtask.runner.changes import needs, selectors
from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.errors import TaskError
from cowtask.runner.operations import preview
from cowtask.runner.operations.apply import Apply, ToCopy
from cowtask.runner.operations.outcome import Outcome, with_step
from cowtask.runner.operations.rollback_drop import Drop
from cowtask.runner.operations.sync import sync_task
from cowtask.runner.operations.undo_model import (
    Undo,
    UndoRequest,
    marks_of,
    patches_for,
    record_undo,
)
from cowtask.runner.patch import compose, reverse, with_folders
from cowtask.runner.state import bases, discarded, records, task_rows
from cowtask.runner.state.notes import tell
from cowtask.runner.state.records import ROLLBACK, Record
from cowtask.runner.tasks import other_vcs, private_git, steps, writes
from cowtask.runner.tasks.scan import Scan, UnreadableError, anywhere, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.tasks.worktrees import storage
from cowtask.runner.wording import some
from cowtask.sandbox import disk
from cowtask.sandbox.tree import walk

if TYPE_CHECKING:
    from cowtask.runner.review.git_work import GitLine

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
        drop = Drop(apply, task, found, only)
        drop.run()
        task, found = drop.task, drop.found
        patch = reverse(found.patch)
        if only:
            rest = drop.other_selectors(drop.paths)
            choices = selectors.choose(state, found.patch, rest) if rest else []
            patch = with_folders(selectors.taken_back(state, found.patch, choices), patch)
        beside = _beside_the_changes(task, found) if whole else ()
        # Caches that a run left behind must not take the place of work that was set aside before.
        earlier = bool(discarded.find(state.ledger, task.id))
        keep = _has_work(task, found) or (bool(beside) and not earlier) if whole else False
        result = Outcome(
            action=ROLLBACK,
            subject="",
            task=name,
            paths=tuple(dict.fromkeys((*changed_paths(state, patch), *drop.paths))),
            lost=tuple(dict.fromkeys((*drop.lost, *beside))),
            notes=(*drop.notes(), *_notes_on(beside, kept=keep, dry_run=dry_run)),
            dry_run=dry_run,
            unmet_needs=needs.unmet(state, found.patch, compose([found.patch, patch])),
            git=_git_lines(task, found) if "git work" in beside else (),
        )
        preview.would_write(patch)
        if not task.has_copy:
            return result
        apply.catch_up(task, found)
        note = f"the user discarded the changes to {some(result.paths)}" if result.paths else None
        if whole:
            _set_aside(apply, task, found, keep, note)
            return with_step(task, result) if keep or drop.made_a_step else result
        title = " ".join(("rollback", *only))
        refusal = "cannot roll that back without other changes"
        plan = apply.to_copy(
            task, ToCopy(ROLLBACK, title, [Part(patch)], _SIDES, refusal, note=note)
        )
        if plan.patch or drop.made_a_step:
            result = with_step(task, result)
        if only or dry_run:
            return result
        # The sandbox cannot be given a new copy, so the old one follows the workspace by a sync.
        has_git_work = private_git.compare(task, found).own_work
        sync_task(apply, task.again(), markers=False, history=not has_git_work)
        note = "the sandbox is running, so ignored files and git work stay as they are"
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


def _git_lines(task: OpenTask, found: Scan) -> "tuple[GitLine, ...]":
    from cowtask.runner.review.git_work import as_line

    work = private_git.compare(task, found)
    preview.would_write(work.digest)
    return tuple(as_line(change, ()) for change in work.changes if change.kind != "objects")


def _has_work(task: OpenTask, found: Scan) -> bool:
    """A run that only looked leaves ignored files behind, which are not the task's work."""
    if found.patch or found.edited_secrets:
        return True
    return any(what != "ignored files" for what in _beside_the_changes(task, found))


def _notes_on(beside: Sequence[str], *, kept: bool, dry_run: bool) -> tuple[str, ...]:
    if not beside:
        return ()
    went = f"its {' and '.join(beside)} {'would go' if dry_run else 'went'} too"
    if not kept:
        return (f"{went}, for good; redo still brings back the work of the earlier rollback",)
    until = f"{went}; redo brings that back only until the task has new work, or `task gc` runs"
    return (until + ", and commits even then" * ("git work" in beside),)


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


def _set_aside(apply: Apply, task: OpenTask, found: Scan, keep: bool, note: str | None) -> None:
    ledger, patch = task.state.ledger, reverse(found.patch)
    commits = _kept_commits(task, found) if keep and not apply.dry_run else None

    def record() -> None:
        if keep:
            steps.add(task, ROLLBACK, "rollback", patch)
            if commits and (step := records.newest(ledger, task.id)):
                records.set_git_part(ledger, step.id, commits)
            discarded.add(ledger, task.id)
        bases.forget(ledger, task.id)
        task_rows.update(ledger, task.id, carried={}, reported_ignored=[])
        if note:
            tell(ledger, task.id, note)

    if not apply.dry_run:
        storage.gather(task, found)
        writes.flush_blobs(task.state, patch)
        writes.next_copy(task)
    apply.replace_copy(task, ROLLBACK, record, keep=keep)


def _kept_commits(task: OpenTask, found: Scan) -> dict[str, object] | None:
    """The task's commits, for a redo that comes after the copy has gone."""
    work = private_git.compare(task, found)
    if not any(line.oids for line in work.changes):
        return None
    from cowtask.runner.tasks.commits import packed

    # A rollback is the way out of a full disk and of a damaged repository, so it must not fail.
    with suppress(TaskError, OSError):
        if commits := packed.pack(task, work, found.patch).commits:
            return packed.for_ledger(task, commits)
    return None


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
    checkpoint = records.newest_checkpoint(ledger, task.id)
    if _has_work(task, found) or (checkpoint and checkpoint.id > step.id):
        return None
    apply.catch_up(task, found)
    undo = Undo(request, title, [step], patches_for(state, [step], undo=True))
    patch = undo.patches.get(step.id, {})
    preview.would_write(patch)

    def record() -> None:
        marks = marks_of(state, undo.patches)
        steps.add(task, request.action, f"{request.action} {title}", patch, marks=marks)
        record_undo(state, undo)
        bases.forget(ledger, task.id)
        discarded.restore(ledger, task.id)
        records.set_git_part(ledger, step.id, None)

    apply.replace_copy(task, request.action, record, source="discarded")
    replaced = [f"{path}/" if is_folder else path for path, is_folder in found.ignored.items()]
    result = Outcome(
        action=request.action,
        subject=title,
        task=task.name,
        paths=changed_paths(state, patch),
        notes=(f"the earlier copy replaced the ignored {some(replaced)}",) if replaced else (),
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
