"""Going back: putting a copy back as a step left it."""

from cowtask.runner.apply.merge import Sides
from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.errors import ConflictError
from cowtask.runner.operations import undo_model
from cowtask.runner.operations.outcome import Outcome, with_step
from cowtask.runner.operations.reversal import TAKES_WORK_OUT, Reversal
from cowtask.runner.operations.undo_model import Shifts
from cowtask.runner.patch import Change, Patch, reverse
from cowtask.runner.review.conflicts import marked_paths
from cowtask.runner.state import records
from cowtask.runner.state.notes import tell
from cowtask.runner.state.records import BACK, SYNC, Record
from cowtask.runner.tasks import steps, writes
from cowtask.runner.tasks.freeze import foreseen, with_copy
from cowtask.runner.tasks.scan import scan
from cowtask.runner.tasks.steps import steps_after
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some

_SIDES = Sides("the copy", "the earlier state")


def back(task: OpenTask, step: int, *, force: bool) -> Outcome:
    state = task.state
    task.refuse_open_turn(force or state.dry_run)
    if not task.has_copy:
        plan_back(foreseen(task), step, task)  # A refusal must come before the freeze.
    task = with_copy(task)
    steps.catch_up(task)
    reversal = plan_back(task, step, task)
    patch, base = reversal.plan.patch, reversal.base_patch
    paths = changed_paths(state, patch)
    marks = undo_model.with_consequences(state, _left_behind(task, step, patch))

    def effects() -> None:
        records.set_standing(state.ledger, undo_model.sides_of(marks, 1))
        note = f"the user put the files back as they were at step {step} ({some(paths)})"
        tell(state.ledger, task.id, note)

    if patch and not state.dry_run:
        title = f"back to step {step}"
        writes.to_copy(task, BACK, title, patch, effects, base, marked=undo_model.as_facts(marks))
    notes = ["ignored files and .git stay as they are"]
    if base:
        yours = some(changed_paths(state, base))
        notes.append(f"the base of {yours} is as it was then too; your own files are untouched")
    result = Outcome(
        action=BACK,
        subject=f"step {step}",
        task=task.name,
        paths=paths,
        notes=tuple(notes),
        dry_run=state.dry_run,
    )
    return with_step(task, result)


def plan_back(task: OpenTask, step: int, source: OpenTask) -> Reversal:
    """What takes `task` back to a step of `source`, which is itself or was forked to make it.

    What later syncs brought in stays, unless it is in the way or came with conflict markers.
    """
    if step == 0:
        reversal = Reversal(task, _SIDES)
        reversal.apply(reverse(scan(task).patch), {}, lambda _: False)
        return reversal
    later = steps_after(source, step)
    syncs = [record for record in later if record.kind == SYNC]
    hint = f"`task show {source.name} --step {step} --file PATH` prints a file as it was"
    # Format 1 did not keep what a sync did to the base, so such a sync cannot be reversed.
    lasting = [sync for sync in syncs if not records.base_patch(task.state.ledger, sync)]
    if paths := [path for sync in lasting for path in _marked_by(source, sync)]:
        why = f"the markers that a later sync wrote in {some(paths)} cannot be taken out"
        raise ConflictError(f"cannot go back to step {step}: {why}", hint=hint, paths=paths)
    staying = lasting if any(_marked_by(source, sync) for sync in syncs) else syncs
    reversal = _reverse(task, [record for record in later if record not in staying])
    if reversal.plan.conflicts and staying != lasting:
        reversal = _reverse(task, [record for record in later if record not in lasting])
    reversal.plan.refuse_conflicts(
        f"cannot go back to step {step}: the workspace's later edits are in the copy", hint
    )
    return reversal


def _reverse(task: OpenTask, later: list[Record]) -> Reversal:
    ledger, reversal = task.state.ledger, Reversal(task, _SIDES)
    for record in reversed(later):
        patch, base = records.patch(ledger, record), records.base_patch(ledger, record)
        restores = set(patch) if record.kind in TAKES_WORK_OUT else set()
        reversal.apply(reverse(patch), reverse(base), restores.__contains__)
    return reversal


def _marked_by(task: OpenTask, sync: Record) -> list[str]:
    return [] if sync.trimmed else marked_paths(task, records.patch(task.state.ledger, sync))


def _left_behind(task: OpenTask, step: int, patch: Patch) -> Shifts:
    """The changes that going back undoes, newest first. The base keeps what was committed."""
    ledger, shifts = task.state.ledger, {}
    query = "SELECT path, step FROM overrides WHERE task = ?"
    committed = {} if step else dict(ledger.rows(query, task.id))
    for later in reversed(steps_after(task, step or task.row.first_step - 1)):
        if later.kind != SYNC and not later.trimmed:
            shifts[later.id] = {
                path: Change(each.standing, each.before)
                for path, each in records.changes(ledger, later).items()
                if path in patch and later.number > committed.get(path, 0)
            }
    return shifts
