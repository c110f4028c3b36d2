"""Undoing or redoing a checkpoint: in the workspace, and then in its task's base and copy.

The second write may fail, or never happen. So the base changes ahead of the copy only if their
difference is then work of the task's: an undone change is pending again, and a redo ends that.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cowtask.runner.apply.checkpoint_rights import CheckpointRights
from cowtask.runner.apply.merge import Sides
from cowtask.runner.apply.plan import Part, Plan, plan
from cowtask.runner.apply.targets import Reader
from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.errors import ConflictError, TaskError
from cowtask.runner.operations import undo_hints
from cowtask.runner.operations.apply import Apply, ToCopy, ToWorkspace
from cowtask.runner.operations.outcome import Outcome
from cowtask.runner.operations.undo_model import Undo, patches_for, record_undo
from cowtask.runner.patch import Patch, dump
from cowtask.runner.state import history, records, task_rows, turns
from cowtask.runner.state.journal import FollowUp
from cowtask.runner.state.records import CHECKPOINT, OUTSIDE, UNDO, WORK, Record
from cowtask.runner.state.state import State
from cowtask.runner.state.task_rows import PendingAgain
from cowtask.runner.tasks.ignores import workspace_ignores
from cowtask.runner.tasks.masked_patches import masked_patch
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import clear_errors
from cowtask.runner.wording import some

if TYPE_CHECKING:
    from cowtask.runner.operations.undo_landing import LandingUndo

_IN_COPY = Sides("the copy", "the workspace")


def undo_checkpoint(apply: Apply, undo: Undo) -> tuple[Outcome, Patch]:
    """Also gives the patch that the workspace got."""
    checkpoint, proposal = undo.records[0], _InWorkspace(apply.state, undo)
    planned = apply.to_workspace(proposal)
    targets, notes = ["workspace"], [*planned.notes(), *proposal.notes]
    notes += proposal.landing.notes if proposal.landing else ()
    if (in_task := proposal.in_task) and in_task.base and not apply.dry_run:
        if why := in_task.follow(apply):
            notes.append(why)
        else:
            targets.append("copy")
    outcome = Outcome(
        action=undo.request.action,
        subject=checkpoint.name,
        task=checkpoint.task_name,
        paths=changed_paths(apply.state, planned.patch),
        targets=tuple(targets),
        notes=tuple(notes),
        dry_run=apply.dry_run,
        commits=proposal.landing.commits if proposal.landing else 0,
    )
    return outcome, planned.patch


class _InWorkspace(ToWorkspace):
    def __init__(self, state: State, undo: Undo) -> None:
        self.action, self.base_patch = undo.request.action, {}
        self.in_task: _InTask | None = None
        self.notes: list[str] = []
        self._state, self._undo, self._checkpoint = state, undo, undo.records[0]
        self._sides = Sides("the workspace", f"the {self.action}")
        self._rights = CheckpointRights(state, self._checkpoint.id, undo=self.action == UNDO)
        self._patch = self._rights.fitted(undo.patches[self._checkpoint.id])
        self.landing: LandingUndo | None = None
        if self._checkpoint.landing:
            from cowtask.runner.operations import undo_landing

            self.landing = undo_landing.LandingUndo(
                state, self._checkpoint, undo=self.action == UNDO, whole=not undo.request.only
            )

    def plan(self) -> Plan:
        for path, change in self._patch.items():
            self._state.store.require(change.after, path)
        planned = self._plan_after([])
        if planned.conflicts:
            return planned
        self._plan_for_task(planned.patch)
        return planned._replace(rights=self._rights.given(planned.patch))

    def _plan_after(self, first: list[Record]) -> Plan:
        """The plan, supposing that these later checkpoints were undone first."""
        state = self._state
        undone = patches_for(state, first[::-1], undo=True).values()
        workspace = Reader(state, state.workspace, exact=True)
        return plan(state, [*undone, self._patch], workspace, self._sides)

    def _plan_for_task(self, patch: Patch) -> None:
        """The write to the workspace never depends on this."""
        state, task = self._state, OpenTask.by_id(self._state, self._checkpoint.task)
        if task is None or not task.has_copy:
            return
        try:
            with workspace_ignores(state.root, state.workspace, state.cache, "undo") as ignores:
                masked = masked_patch(state, patch, ignores.tracks)
            in_base = plan(state, [masked], task.base(), self._sides)
            self.in_task, self.base_patch = _InTask(task, self._undo, in_base), in_base.patch
        except (TaskError, OSError):
            self.notes.append(f"task {task.name} cannot be read, and was left as it is")
            return
        if in_base.conflicts:
            left = some(sorted(in_base.conflicts))
            self.notes.append(f"task {task.name} keeps its version of {left} until a sync")

    def refuse(self, plan: Plan) -> None:
        if not plan.conflicts:
            return
        later = undo_hints.later_records(self._state, self._undo, plan.conflicts)
        if first := undo_hints.fewest(later, lambda first: not self._plan_after(first).conflicts):
            hint = undo_hints.undo_first(first)
        else:
            subject = f"--checkpoint {self._checkpoint.number}"
            hint = undo_hints.without_conflicts(self._state, self._undo, subject, plan.conflicts)
        what = f"cannot {self.action} {self._checkpoint.name}: the workspace changed since"
        plan.refuse_conflicts(what, hint)

    def prepare(self) -> Sequence[FollowUp]:
        return self.landing.prepare() if self.landing else ()

    def record(self, plan: Plan) -> None:
        state, checkpoint = self._state, self._checkpoint
        if self.landing:
            self.landing.record()
        record_undo(state, self._undo)
        self._rights.note(plan.rights)
        if self.in_task:
            self.in_task.advance_base_early()
        if self.action == UNDO:
            turns.mark_uncommitted(state.ledger, checkpoint.task, checkpoint.number)
        elif all(c.standing == c.after for c in records.changes(state.ledger, checkpoint).values()):
            turns.mark_committed_again(state.ledger, checkpoint.task, checkpoint.number)
        name, number = checkpoint.task_name, checkpoint.number
        history.append(state, self.action, name, plan.patch, checkpoint=number)


class _InTask(ToCopy):
    """The same change to the task's base and copy."""

    def __init__(self, task: OpenTask, undo: Undo, in_base: Plan) -> None:
        self._task, self._request, self.base = task, undo.request, in_base.patch
        lacking = {p: change for p, change in self.base.items() if not self._is_pending_again(p)}
        action = undo.request.action
        super().__init__(action, f"{action} {undo.records[0].name}", [Part(lacking)], _IN_COPY)
        if action == UNDO:
            # If the base took only half of a move, the other half would be pending as a deletion.
            self._base_is_first = not in_base.conflicts
        else:
            missing = plan(task.state, [lacking], task.copy(), _IN_COPY)
            self._base_is_first = not (missing.patch or missing.conflicts)

    def _is_pending_again(self, path: str) -> bool:
        """Whether the copy never lost what a redo brings back, whatever it did to it since."""
        task, pending = self._task, self._task.row.pending_again.get(path)
        if self.is_undo or pending is None or pending.entry != dump(self.base[path].after):
            return False
        since = (record for record, _ in records.at_path(task.state.ledger, path))
        return all(
            record.kind in (WORK, OUTSIDE, CHECKPOINT)
            for record in since
            if record.task == task.id and record.number > pending.step
        )

    @property
    def is_undo(self) -> bool:
        return self._request.action == UNDO

    def advance_base_early(self) -> None:
        """At the commit point of the write to the workspace."""
        if self._base_is_first:
            self._task.override({path: change.after for path, change in self.base.items()})
            self._set_pending_again(self._task, self.is_undo)

    def _set_pending_again(self, task: OpenTask, pending: bool) -> None:
        row = task.row
        known = {path: each for path, each in row.pending_again.items() if path not in self.base}
        for path, change in self.base.items() if pending else ():
            known[path] = PendingAgain(dump(change.before), row.last_step)
        task_rows.update(task.state.ledger, task.id, pending_again=known)

    def follow(self, apply: Apply) -> str | None:
        """Write the copy. If that cannot be done, returns a note that says why."""
        if self._base_is_first and not self.is_undo:
            return None  # The copy has it already.
        task = self._task.again()
        if task.activity == "working" and not self._request.force:
            why = "is busy"
        else:
            try:
                with clear_errors():
                    apply.to_copy(task, self)
                return None
            except ConflictError:
                why = "has moved on"
            except TaskError as error:
                why = f"could not be written ({error})"
        if self._base_is_first:
            return f"the copy of {task.name} {why}, so these changes are pending there again"
        return f"the copy of {task.name} {why}, so it stays as it is until a sync"

    def is_empty(self, plan: Plan) -> bool:
        return False  # The base changes even if the copy need not.

    def record(self, task: OpenTask, plan: Plan) -> None:
        after = {path: change.after for path, change in self.base.items()}
        # A folder that only ignored files keep in the copy is no change of the task's.
        after |= {path: self.base[path].before for path in plan.kept}
        # The step that this makes is in the base already, like one that was committed.
        task.override(after, steps_ahead=1 if plan.patch else 0)
        self._set_pending_again(task, False)
