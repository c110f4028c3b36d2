"""Undo and redo: which checkpoint, steps or rollback a request means."""

from cowtask.runner.errors import TaskError, UsageError
from cowtask.runner.operations import undo_checkpoint, undo_model
from cowtask.runner.operations.outcome import Outcome
from cowtask.runner.operations.undo_model import Request, Shifts
from cowtask.runner.state import discarded, records
from cowtask.runner.state.records import CHECKPOINT, UNDO, Record
from cowtask.runner.state.state import State
from cowtask.runner.tasks.checkpoints import find_checkpoint
from cowtask.runner.tasks.scan import scan
from cowtask.runner.tasks.steps import find_steps
from cowtask.runner.tasks.task import OpenTask


def undo_or_redo(state: State, task: OpenTask | None, request: Request) -> Outcome:
    """Without a task, only the workspace's checkpoints can be meant."""
    numbers = (request.checkpoint, request.step, request.turn)
    if sum(number is not None for number in numbers) > 1:
        raise UsageError("give only one of --checkpoint, --step and --turn")
    if request.checkpoint is not None:
        chosen = [find_checkpoint(state, request.checkpoint)]
        title = chosen[0].name
    elif any(number is not None for number in numbers):
        assert task is not None
        chosen = find_steps(task, request.step, request.turn)
        if chosen and chosen[0].kind == records.SYNC:
            raise UsageError(
                f"step {request.step} is a sync; without it the task would revert your own edits",
                hint=f"`task steps {task.name}` lists the task's own steps",
            )
        title = f"turn {request.turn}" if request.step is None else f"step {request.step}"
    elif request.action == UNDO:
        chosen = [_newest_checkpoint(state, task, request)]
        title = chosen[0].name
    else:
        return _redo_latest(state, task, request)
    if (
        task
        and request.action == UNDO
        and chosen
        and (outcome := _put_back(task, request, chosen[0], title))
    ):
        return outcome
    shifts = undo_model.shifts(state, chosen, request.only, undo=request.action == UNDO)
    if not shifts:
        done = "is already undone" if request.action == UNDO else "is not undone"
        if request.action == UNDO and not any(records.changes(state.ledger, r) for r in chosen):
            done = "changed no file"
        raise TaskError(f"{'that part of ' if request.only else ''}{title} {done}")
    return _carry_out(state, task, request, chosen, title, shifts)


def _carry_out(
    state: State,
    task: OpenTask | None,
    request: Request,
    chosen: list[Record],
    title: str,
    shifts: Shifts,
) -> Outcome:
    if chosen[0].kind == CHECKPOINT:
        return undo_checkpoint.carry_out(state, request, chosen[0], title, shifts)
    from cowtask.runner.operations import undo_steps

    assert task is not None
    return undo_steps.carry_out(task, request, chosen, title, shifts)


def _put_back(task: OpenTask, request: Request, step: Record, title: str) -> Outcome | None:
    """Reverse a whole rollback by putting its copy back, if that can be done."""
    if step.kind != records.ROLLBACK or request.only:
        return None
    from cowtask.runner.operations import rollback

    return (
        rollback.put_back(task, request, step, title) if rollback.can_put_back(task, step) else None
    )


def _newest_checkpoint(state: State, task: OpenTask | None, request: Request) -> Record:
    record = records.newest_standing(state.ledger, task.id if task else None)
    if task:
        task.refuse_open_turn(request.force or request.dry_run)
        turn = _newest_uncommitted_turn(task, record.id if record else 0)
        if turn is not None:
            for_turn = f"`task undo {task.name} --turn {turn}` takes back the turn, in the copy"
            if record is None:
                raise UsageError(f"task {task.name} has no commit to undo", hint=for_turn)
            raise UsageError(
                f"turn {turn} is newer than {record.name}, so say which to undo",
                hint=f"{for_turn}; `task undo {task.name} --checkpoint {record.number}`"
                " takes back the commit, in the workspace",
            )
    if record is None:
        earlier = records.next_checkpoint(state.ledger) > 1
        hint = "`task history` lists the earlier ones" if earlier else None
        raise TaskError("there is no commit to undo", hint=hint)
    return record


def _newest_uncommitted_turn(task: OpenTask, after: int) -> int | None:
    newer = task.state.ledger.rows(
        "SELECT turn, path FROM records JOIN changes ON record = id WHERE task = ? AND id > ?"
        " AND number >= ? AND turn IS NOT NULL AND standing IS NOT before",
        *(task.id, after, task.row.first_step),
    )
    pending = scan(task).patch if newer else {}
    return max((turn for turn, path in newer if path in pending), default=None)


def _redo_latest(state: State, task: OpenTask | None, request: Request) -> Outcome:
    set_aside = {each.reversal: each for each in discarded.find(state.ledger)}
    for number, title, standings in records.reversals(state.ledger, task.id if task else None):
        if task and number in set_aside:
            (step,) = records.find(state.ledger, "id = ?", set_aside[number].record)
            if done := _put_back(task, request, step, title):
                return done
        chosen, shifts = undo_model.shifts_to(state, standings)
        if not shifts or (task is None and chosen[0].kind != CHECKPOINT):
            continue
        if request.only:
            undo = chosen[0].kind == records.ROLLBACK
            shifts = undo_model.shifts(state, chosen, request.only, undo=undo)
        if shifts:
            return _carry_out(state, task, request, chosen, title, shifts)
    raise TaskError("there is no undo or rollback to reverse")
