"""`task redo`: an undo the other way round. Without a number it reverses the latest one."""

from cowtask.runner.errors import TaskError
from cowtask.runner.operations import undo
from cowtask.runner.operations.apply import Apply
from cowtask.runner.operations.outcome import Outcome
from cowtask.runner.operations.undo_model import Undo, UndoRequest, patches_for, patches_to
from cowtask.runner.state import discarded, records
from cowtask.runner.state.records import CHECKPOINT, ROLLBACK
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace


def redo(workspace: OpenWorkspace, name: str | None, request: UndoRequest) -> Outcome:
    """Without a task's name, only a checkpoint can be meant."""
    with Apply(workspace, dry_run=request.dry_run) as apply:
        task = None if name is None else OpenTask.named(apply.state, name)
        if named := undo.named_records(apply, task, request):
            return undo.carry_out(apply, undo.with_patches(apply, request, *named))
        return _reverse_the_latest(apply, task, request)


def _reverse_the_latest(apply: Apply, task: OpenTask | None, request: UndoRequest) -> Outcome:
    state, ledger = apply.state, apply.state.ledger
    rollbacks = {each.reversal: each.record for each in discarded.find(ledger)} if task else {}
    for number, title, standings in records.reversals(ledger, task.id if task else None):
        step = records.by_id(ledger, rollbacks[number]) if number in rollbacks else None
        if step and (outcome := undo.undo_rollback(apply, request, title, step)):
            return outcome
        chosen, patches = patches_to(state, standings)
        if not patches or (task is None and chosen[0].kind != CHECKPOINT):
            continue
        if request.only:
            # To redo a rollback is to undo its step.
            patches = patches_for(state, chosen, request.only, undo=chosen[0].kind == ROLLBACK)
        if patches:
            return undo.carry_out(apply, Undo(request, title, chosen, patches))
    raise TaskError("there is no undo or rollback to reverse")
