"""Finding steps, turns and checkpoints, and reading a copy as it was."""

from cowtask.runner.errors import UsageError
from cowtask.runner.patches.entry import Change, Entry, compose, load
from cowtask.runner.state import records
from cowtask.runner.state.records import Record
from cowtask.runner.state.state import State
from cowtask.runner.tasks.masking import masked_patch
from cowtask.runner.tasks.opened import OpenTask


def find_checkpoint(state: State, number: int) -> Record:
    for record in records.checkpoints(state.ledger, "number = ?", number):
        return record
    raise UsageError(f"there is no checkpoint {number}", hint="`task history` lists them")


def find_steps(task: OpenTask, step: int | None, turn: int | None) -> list[Record]:
    """One step, or those of a turn, oldest first."""
    if step is not None and turn is not None:
        raise UsageError("give only one of --step and --turn")
    ledger, hint = task.state.ledger, f"`task steps {task.name}` lists them"
    if step is not None:
        if found := records.steps(ledger, task.id, "number = ?", step):
            return found
        raise UsageError(f"task {task.name} has no step {step}", hint=hint)
    if not ledger.value("SELECT 1 FROM turns WHERE task = ? AND number = ?", task.id, turn):
        raise UsageError(f"task {task.name} has no turn {turn}", hint=hint)
    return records.steps(ledger, task.id, "turn = ?", turn)


def steps_after(task: OpenTask, step: int) -> list[Record]:
    """Step 0 is the base."""
    if step:
        find_steps(task, step, None)
    return records.steps(task.state.ledger, task.id, "number > ?", step)


def patch_of(task: OpenTask, step: int | None, turn: int | None) -> dict[str, Change]:
    return compose(records.patch(task.state.ledger, each) for each in find_steps(task, step, turn))


def checkpoint_patch(state: State, number: int) -> dict[str, Change]:
    """Fit to be shown: the real values of secrets are masked."""
    return masked_patch(state, records.patch(state.ledger, find_checkpoint(state, number)))


def entries_at(task: OpenTask, step: int) -> dict[str, Entry | None]:
    """Where the base (step 0), or the copy as a step left it, differs from the frozen layers."""
    if step == 0:
        return task.overrides
    query = "SELECT path, entry FROM recorded WHERE task = ?"
    entries = {path: load(entry) for path, entry in task.state.ledger.rows(query, task.id)}
    for later in reversed(steps_after(task, step)):
        entries.update({p: c.before for p, c in records.patch(task.state.ledger, later).items()})
    # Its own changes are known even if the task was frozen anew since.
    entries.update({path: change.after for path, change in patch_of(task, step, None).items()})
    return entries
