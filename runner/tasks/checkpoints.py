"""Finding a checkpoint, and what it changed."""

from cowtask.runner.errors import UsageError
from cowtask.runner.patch import Change
from cowtask.runner.state import records
from cowtask.runner.state.records import Record
from cowtask.runner.state.state import State
from cowtask.runner.tasks.masked_patches import masked_patch


def find_checkpoint(state: State, number: int) -> Record:
    if record := records.checkpoint(state.ledger, number):
        return record
    raise UsageError(f"there is no checkpoint {number}", hint="`task history` lists them")


def checkpoint_patch(state: State, number: int) -> dict[str, Change]:
    """Fit to be shown: the real values of secrets are masked."""
    return masked_patch(state, records.patch(state.ledger, find_checkpoint(state, number)))
