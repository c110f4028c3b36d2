"""`task undo`: finding the checkpoint or the steps that a request means, and taking them back.

`undo_model.py` explains what an undo is. A checkpoint is undone by `undo_checkpoint.py`, and steps
by `undo_steps.py`.
"""

from cowtask.lazy import replace
from cowtask.runner.errors import TaskError, UsageError
from cowtask.runner.operations.apply import Apply
from cowtask.runner.operations.outcome import Outcome
from cowtask.runner.operations.undo_model import Undo, UndoRequest, patches_for
from cowtask.runner.patch import Patch
from cowtask.runner.state import records
from cowtask.runner.state.records import CHECKPOINT, ROLLBACK, SYNC, UNDO, Record
from cowtask.runner.tasks.scan import scan
from cowtask.runner.tasks.steps import find_steps
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace


def undo(workspace: OpenWorkspace, name: str | None, request: UndoRequest) -> Outcome:
    """Without a task's name, only a checkpoint can be meant."""
    with Apply(workspace, dry_run=request.dry_run) as apply:
        task = None if name is None else OpenTask.named(apply.state, name)
        title, chosen = named_records(apply, task, request) or _newest(apply, task, request)
        # Undoing a whole rollback puts its copy back. Every other undo is a patch.
        if chosen and (outcome := undo_rollback(apply, request, title, chosen[0])):
            return outcome
        return carry_out(apply, with_patches(apply, request, title, chosen))


def named_records(
    apply: Apply, task: OpenTask | None, request: UndoRequest
) -> tuple[str, list[Record]] | None:
    """The title and the records of the checkpoint, step or turn that a request gives by number."""
    given = sum(number is not None for number in (request.checkpoint, request.step, request.turn))
    if given > 1:
        raise UsageError("give only one of --checkpoint, --step and --turn")
    if request.checkpoint is not None:
        checkpoint = records.find_checkpoint(apply.state.ledger, request.checkpoint)
        return checkpoint.name, [checkpoint]
    if not given:
        return None
    assert task is not None
    chosen = find_steps(task, request.step, request.turn)
    if chosen and chosen[0].kind == SYNC:
        _check_sync(task, chosen[0], request)
    return f"turn {request.turn}" if request.step is None else f"step {request.step}", chosen


def _check_sync(task: OpenTask, step: Record, request: UndoRequest) -> None:
    """A sync is undone in the copy and its base together, or the user's edits would be reverted."""
    ledger = task.state.ledger
    if request.only:
        raise UsageError(f"{step.name} is a sync, which is undone only as a whole")
    # Format 1 did not keep what a sync did to the base.
    known = records.base_patch(ledger, step) or records.git_part(ledger, step) is not None
    if not step.trimmed and (not known or not task.has_copy or step.id < task.first_record):
        why = "the task has had a new base since" if known else "an earlier release made it"
        raise UsageError(
            f"{step.name} is a sync, which cannot be undone: {why}",
            hint=f"`task steps {task.name}` lists the task's own steps",
        )


def with_patches(apply: Apply, request: UndoRequest, title: str, chosen: list[Record]) -> Undo:
    """Work out the patches, and refuse if there are none."""
    backwards = request.action == UNDO
    if patches := patches_for(apply.state, chosen, request.only, undo=backwards):
        return Undo(request, title, chosen, patches)
    why = "is already undone" if backwards else "is not undone"
    ledger = apply.state.ledger
    if backwards and not any(
        records.changes(ledger, r) or records.git_part(ledger, r) for r in chosen
    ):
        why = "changed no file"
    raise TaskError(f"{'that part of ' if request.only else ''}{title} {why}")


def carry_out(apply: Apply, chosen: Undo) -> Outcome:
    if not chosen.request.only:
        return _write(apply, chosen)[0]
    from cowtask.runner.operations.undo_needs import UndoNeeds

    needs = UndoNeeds(apply.state, chosen)
    outcome, written = _write(apply, chosen)
    return replace(outcome, unmet_needs=needs.after(written))


def _write(apply: Apply, chosen: Undo) -> tuple[Outcome, Patch]:
    if chosen.records[0].kind == CHECKPOINT:
        from cowtask.runner.operations.undo_checkpoint import undo_checkpoint

        return undo_checkpoint(apply, chosen)
    from cowtask.runner.operations.undo_steps import undo_steps

    return undo_steps(apply, chosen)


def undo_rollback(apply: Apply, request: UndoRequest, title: str, step: Record) -> Outcome | None:
    """Reverse a whole rollback by putting its copy back, if this is one and that can be done."""
    if step.kind != ROLLBACK or request.only:
        return None
    from cowtask.runner.operations.rollback import put_back

    return put_back(apply, request, title, step)


def _newest(apply: Apply, task: OpenTask | None, request: UndoRequest) -> tuple[str, list[Record]]:
    """The newest standing checkpoint, unless the user might as well mean a newer turn."""
    ledger = apply.state.ledger
    record = records.newest_standing(ledger, task.id if task else None)
    if task:
        task.refuse_open_turn(request.force or request.dry_run)
        newest = records.newest(ledger, task.id)
        if record is None and newest and newest.kind == SYNC:
            _check_sync(task, newest, request)
            return newest.name, [newest]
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
        earlier = records.next_checkpoint(ledger) > 1
        hint = "`task history` lists the earlier ones" if earlier else None
        raise TaskError("there is no commit to undo", hint=hint)
    return record.name, [record]


def _newest_uncommitted_turn(task: OpenTask, after: int) -> int | None:
    newer = records.turns_after(task.state.ledger, task.id, after, task.row.first_step)
    pending = scan(task).patch if newer else {}
    return max((turn for turn, path in newer if path in pending), default=None)
