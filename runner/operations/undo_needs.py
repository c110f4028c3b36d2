"""What an undo or a redo of only a part leaves without the changes that it needs."""

from collections.abc import Iterable
from contextlib import suppress

from cowtask.runner.apply.targets import Reader, Target
from cowtask.runner.changes.code import Code
from cowtask.runner.changes.needs import UnmetNeed, unmet
from cowtask.runner.errors import TaskError
from cowtask.runner.operations.undo_model import Undo, patches_for
from cowtask.runner.patch import Change, Entry, Patch, compose
from cowtask.runner.state import records
from cowtask.runner.state.records import CHECKPOINT, ROLLBACK, SYNC, TAKES_WORK_OUT, UNDO, Record
from cowtask.runner.state.state import State
from cowtask.runner.tasks.edits import workspace_edits
from cowtask.runner.tasks.task import OpenTask
from cowtask.semantic import references


class UndoNeeds:
    """Made before the write, which changes what stands, and asked after it."""

    def __init__(self, state: State, undo: Undo) -> None:
        self._state, self._first = state, undo.records[0]
        backwards = undo.request.action == UNDO or self._first.kind == ROLLBACK
        self._restored: tuple[Patch, Patch] | None = None
        if backwards == (self._first.kind in TAKES_WORK_OUT):
            everything = patches_for(state, undo.records, undo=backwards)
            self._restored = compose(everything.values()), compose(undo.patches.values())

    def after(self, written: Patch) -> tuple[UnmetNeed, ...]:
        # The write has been made, so a warning that cannot be worked out is no error.
        with suppress(OSError, TaskError):
            if self._restored:
                return unmet(self._state, *self._restored)
            if Code(self._state, written).items:
                whole = self._since(written)
                return unmet(self._state, whole, compose([whole, written]))
        return ()

    def _since(self, written: Patch) -> dict[str, Change]:
        """All that has changed from just before the first record until just before the write."""
        state, first = self._state, self._first
        task = OpenTask.by_id(state, first.task)
        task = task if task and task.has_copy else None
        later = records.steps(state.ledger, first.task)
        before: dict[str, Entry | None] = {}
        target: Target
        if first.kind == CHECKPOINT:
            target = Reader(state, state.workspace, quick=True)
            later = [*records.checkpoints(state.ledger), *(r for r in later if r.kind == SYNC)]
            if task and Code(state, written).summary.can_break:
                edits = workspace_edits(task, references.knows)
                before = {path: change.before for path, change in edits.items()}
        elif task:
            target = task.copy(quick=True)
        else:
            return {}
        before |= self._earliest(each for each in later if each.id >= first.id)
        whole = {
            path: Change(old, written[path].before if path in written else target.entry(path))
            for path, old in before.items()
            if references.knows(path)
        }
        return compose([whole])

    def _earliest(self, found: Iterable[Record]) -> dict[str, Entry | None]:
        return {
            path: change.before
            for record in sorted(found, key=lambda record: -record.id)
            if not record.trimmed
            for path, change in records.patch(self._state.ledger, record).items()
        }
