"""Undoing or redoing a step, a turn or a rollback, in the copy."""

from collections.abc import Sequence
from functools import partial

from cowtask.runner.apply.merge import Sides
from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.errors import TaskError, UsageError
from cowtask.runner.operations import undo_hints, undo_model
from cowtask.runner.operations.outcome import Outcome, with_step
from cowtask.runner.operations.reversal import TAKES_WORK_OUT, Reversal
from cowtask.runner.operations.undo_model import Request, Shifts
from cowtask.runner.patch import Patch, reverse
from cowtask.runner.state import records
from cowtask.runner.state.records import CHECKPOINT, ROLLBACK, SYNC, UNDO, Record
from cowtask.runner.tasks import steps, writes
from cowtask.runner.tasks.freeze import foreseen, with_copy
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some

_STAYS = "ignored files, .git and what was done over the network are not part of a step"


def carry_out(
    task: OpenTask, request: Request, chosen: Sequence[Record], title: str, shifts: Shifts
) -> Outcome:
    state = task.state
    task.refuse_open_turn(request.force or state.dry_run)
    if not task.has_copy:
        _plan(foreseen(task), request, chosen, title, shifts)  # A refusal comes before the freeze.
    task = with_copy(task)
    steps.catch_up(task)
    reversal, shifts, notes = _plan(task, request, chosen, title, shifts)
    patch = reversal.plan.patch
    result = Outcome(
        action=request.action,
        subject=title,
        task=task.name,
        paths=changed_paths(state, patch),
        notes=(*notes, *[_STAYS] * (request.action == UNDO)),
        dry_run=state.dry_run,
    )
    if not state.dry_run:
        effects = partial(undo_model.note, state, request, chosen[0], title, shifts)
        marked = undo_model.as_facts(undo_model.with_consequences(state, shifts))
        writes.to_copy(
            *(task, request.action, f"{request.action} {title}", patch, effects),
            base=reversal.base_patch,
            marked=marked,
        )
    return with_step(task, result)


def _plan(
    task: OpenTask, request: Request, chosen: Sequence[Record], title: str, shifts: Shifts
) -> tuple[Reversal, Shifts, list[str]]:
    """The plan, the shifts that it really makes, and notes on the others."""
    state, all_steps = task.state, records.steps(task.state.ledger, task.id)
    wanted = {path for shift in shifts.values() for path in shift}
    if request.action == UNDO:
        shifts = _without_rolled_back(task, chosen, shifts)
    reversal = _reversal(task, request, chosen, shifts, [])
    if reversal.plan.conflicts:
        _refuse(task, request, chosen, title, shifts, reversal)
    idle = wanted - reversal.plan.patch.keys()
    later = undo_hints.standing_later(state, all_steps, chosen, idle)
    names = some(record.name for record in later)
    if request.action == UNDO and idle == wanted:
        why = f"{names} took it out" if later else "the copy no longer has it"
        raise TaskError(f"there is nothing to undo of {title}: {why} already")
    # What a later step has already deleted, moved or put back is that step's to undo.
    idle = {path for path in idle if undo_hints.standing_later(state, all_steps, chosen, [path])}
    shifts = {r: {p: c for p, c in own.items() if p not in idle} for r, own in shifts.items()}
    return reversal, shifts, [f"{some(sorted(idle))}: left as {names} had it"] * bool(idle)


def _without_rolled_back(task: OpenTask, chosen: Sequence[Record], shifts: Shifts) -> Shifts:
    """A change that was rolled back is gone, whatever the workspace has put in its place."""
    query = (
        "SELECT kind, title FROM changes CROSS JOIN records ON id = record"
        " WHERE path = ? AND record > ? AND task = ?"
        " AND (kind = ? OR kind = ? AND standing IS after) ORDER BY record LIMIT 1"
    )

    def is_gone(record: int, path: str) -> bool:
        first = task.state.ledger.rows(query, path, record, task.id, CHECKPOINT, ROLLBACK)
        # A rollback of one symbol leaves the rest of the file's change.
        return any(kind == ROLLBACK and "::" not in title for kind, title in first)

    if chosen[0].kind in TAKES_WORK_OUT:
        return shifts
    return {r: {p: c for p, c in own.items() if not is_gone(r, p)} for r, own in shifts.items()}


def _reversal(
    task: OpenTask, request: Request, chosen: Sequence[Record], shifts: Shifts, first: list[Record]
) -> Reversal:
    """What the shifts make of the copy, after the steps in `first` were undone."""
    state = task.state
    reversal = Reversal(task, Sides("the copy", f"the {request.action}"))
    by_id = {record.id: record for record in (*chosen, *first)}
    others = [r for r in records.steps(state.ledger, task.id) if r.kind != SYNC and r not in first]

    def restores(record: Record, path: str) -> bool:
        # A bare redo undoes a rollback's step.
        brings_back = (request.action == UNDO or record.kind == ROLLBACK) == (
            record.kind in TAKES_WORK_OUT
        )
        in_the_way = undo_hints.standing_later(state, others, chosen, [path])
        return record not in first and brings_back and not _has_work(in_the_way)

    for number, shift in (
        *undo_model.shifts(state, first[::-1], (), undo=True).items(),
        *shifts.items(),
    ):
        record = by_id[number]
        reversal.apply(shift, _for_base(task, record, shift), partial(restores, record))
    return reversal


def _has_work(later: list[Record]) -> bool:
    """Whether the newest of these steps left work of the task's, which may be committed by now."""
    return bool(later) and later[0].kind not in TAKES_WORK_OUT


def _for_base(task: OpenTask, record: Record, shift: Patch) -> Patch:
    """A step that moved the base takes it along when it is undone or redone."""
    base = records.base_patch(task.state.ledger, record)
    changes = records.changes(task.state.ledger, record) if base else {}
    backwards = all(change.after == changes[p].before for p, change in shift.items() if base)
    for path in base.keys() & shift.keys():
        if set(shift[path]) != set(changes[path][:2]):
            raise UsageError(
                f"{record.name} moved the base of {path} too, so select all of that file",
                paths=[path],
            )
    part = {path: change for path, change in base.items() if path in shift or path not in changes}
    return reverse(part) if backwards else part


def _refuse(
    task: OpenTask,
    request: Request,
    chosen: Sequence[Record],
    title: str,
    shifts: Shifts,
    reversal: Reversal,
) -> None:
    state, conflicts = task.state, reversal.plan.conflicts

    def clears(first: list[Record]) -> bool:
        after = _reversal(task, request, chosen, shifts, first)
        alone = _reversal(task, request._replace(action=UNDO), chosen, {}, first)
        return not after.plan.conflicts and after.plan.patch != alone.plan.patch

    all_steps = records.steps(state.ledger, task.id)
    later = undo_hints.standing_later(state, all_steps, chosen, conflicts)
    if first := undo_hints.fewest(later, clears):
        hint, why = undo_hints.undo_first(first), f"{some(r.name for r in first)} changed the same"
    else:
        whole_turn = title.startswith("turn") or len(chosen) > 1
        subject = f"--turn {chosen[0].turn}" if whole_turn else f"--step {chosen[0].number}"
        if chosen[0].kind == ROLLBACK and request.action != UNDO:
            request = request._replace(action=UNDO)  # To redo a rollback is to undo its step.
        hint = undo_hints.without_conflicts(
            state, request, f"{task.name} {subject}", shifts, conflicts
        )
        why = "the copy changed"
    reversal.plan.refuse_conflicts(f"cannot {request.action} {title}: {why}", hint)
