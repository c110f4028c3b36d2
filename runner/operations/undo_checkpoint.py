"""Undoing or redoing a checkpoint: in the workspace, and then in its task's base and copy.

The second part may fail, or never happen. So the base moves ahead of the copy only where their
difference is then work of the task's: an undone change is pending again, and a redo ends that.
"""

from functools import partial

from cowtask.runner.apply.checkpoint_rights import Remembered
from cowtask.runner.apply.merge import Sides
from cowtask.runner.apply.plan import Plan, plan
from cowtask.runner.apply.targets import Reader
from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.errors import TaskError
from cowtask.runner.operations import undo_hints, undo_model
from cowtask.runner.operations.outcome import Outcome
from cowtask.runner.operations.undo_model import Request, Shifts
from cowtask.runner.patch import Patch, dump
from cowtask.runner.state import history, records, task_rows
from cowtask.runner.state.records import OUTSIDE, UNDO, WORK, Record
from cowtask.runner.state.state import State
from cowtask.runner.tasks import steps, writes
from cowtask.runner.tasks.ignores import workspace_ignores
from cowtask.runner.tasks.masked_patches import masked_patch
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import clear_errors
from cowtask.runner.wording import some

_IN_COPY = Sides("the copy", "the workspace")


def carry_out(
    state: State, request: Request, record: Record, title: str, shifts: Shifts
) -> Outcome:
    sides = Sides("the workspace", f"the {request.action}")
    remembered = Remembered(state, record.id, undo=request.action == UNDO)
    fitted = {record.id: dict(remembered.fitted(shifts[record.id]))}
    planned = _plan_for_workspace(state, request, record, fitted, sides)
    rights = remembered.given(planned.patch)
    notes = planned.notes()
    task = OpenTask.by_id(state, record.task)
    follower = None
    if task and task.has_copy:
        try:
            follower = _Follower(task, request, planned.patch, sides)
        except (TaskError, OSError):
            notes.append(f"task {task.name} cannot be read, and was left as it is")

    def effects() -> None:
        undo_model.note(state, request, record, title, shifts)
        remembered.note(rights)
        if follower:
            follower.move_base_ahead()
        if request.action == UNDO:
            query = "UPDATE turns SET checkpoint = NULL WHERE checkpoint = ? AND task = ?"
            state.ledger.run(query, record.number, record.task)
        facts = {"checkpoint": record.number}
        history.append(state, request.action, record.task_name, planned.patch, **facts)

    targets, paths = ["workspace"], changed_paths(state, planned.patch)
    if not state.dry_run:
        saved = follower.in_base if follower else {}
        writes.to_workspace(
            state, request.action, planned.patch, effects, saved=saved, rights=rights
        )
        if follower and follower.move_copy(f"{request.action} {record.name}"):
            targets.append("copy")
    return Outcome(
        action=request.action,
        subject=record.name,
        task=record.task_name,
        paths=paths,
        targets=tuple(targets),
        notes=(*notes, *(follower.notes if follower else ())),
        dry_run=state.dry_run,
    )


def _plan_for_workspace(
    state: State, request: Request, record: Record, shifts: Shifts, sides: Sides
) -> Plan:
    for path, change in shifts[record.id].items():
        state.store.require(change.after, path)

    def plan_after(first: list[Record]) -> Plan:
        undone = undo_model.shifts(state, first[::-1], (), undo=True)
        workspace = Reader(state, state.workspace, exact=True)
        return plan(state, [*undone.values(), shifts[record.id]], workspace, sides)

    planned = plan_after([])
    if planned.conflicts:
        later = records.checkpoints(state.ledger, "number > ?", record.number)
        later = undo_hints.standing_later(state, later, [record], planned.conflicts)
        if first := undo_hints.fewest(later, lambda first: not plan_after(first).conflicts):
            hint = undo_hints.undo_first(first)
        else:
            subject = f"--checkpoint {record.number}"
            hint = undo_hints.without_conflicts(state, request, subject, shifts, planned.conflicts)
        what = f"cannot {request.action} {record.name}: the workspace changed since"
        planned.refuse_conflicts(what, hint)
    return planned


class _Follower:
    """The same change to a task's base and copy. The workspace's never depends on it."""

    def __init__(self, task: OpenTask, request: Request, patch: Patch, sides: Sides) -> None:
        state = task.state
        self._task, self._request = task, request
        self.notes: list[str] = []
        with workspace_ignores(state.root, state.workspace, state.cache, "undo") as ignores:
            fitted = masked_patch(state, patch, ignores.tracks)
        planned = plan(state, [fitted], task.base(), sides)
        if planned.conflicts:
            left = some(sorted(planned.conflicts))
            self.notes.append(f"task {task.name} keeps its version of {left} until a sync")
        self.in_base = planned.patch
        self._in_copy = {p: c for p, c in self.in_base.items() if not self._is_pending_again(p)}
        if request.action == UNDO:
            # Half of a move would be pending as a deletion.
            self._base_leads = not planned.conflicts
        else:
            missing = plan(state, [self._in_copy], task.copy(), _IN_COPY)
            self._base_leads = not (missing.patch or missing.conflicts)

    def _is_pending_again(self, path: str) -> bool:
        """Whether the copy has never lost what a redo brings back, though it may have moved on."""
        entry, step = self._task.row.facts.get("pending_again", {}).get(path, ("", 0))
        if self._request.action == UNDO or entry != dump(self.in_base[path].after):
            return False
        query = (
            "SELECT 1 FROM changes CROSS JOIN records ON id = record"
            " WHERE path = ? AND task = ? AND number > ? AND kind NOT IN (?, ?, 'checkpoint')"
        )
        return not self._task.state.ledger.value(query, path, self._task.id, step, WORK, OUTSIDE)

    def move_base_ahead(self) -> None:
        if not self._base_leads:
            return
        task = self._task
        task.override({path: change.after for path, change in self.in_base.items()})
        known = task.row.facts.get("pending_again", {})
        known = {path: known[path] for path in known.keys() - self.in_base.keys()}
        if self._request.action == UNDO:
            known |= {p: (dump(c.before), task.row.last_step) for p, c in self.in_base.items()}
        task_rows.set_facts(task.state.ledger, task.id, pending_again=known)

    def move_copy(self, title: str) -> bool:
        """Returns whether the copy is in step with the workspace again."""
        if not self.in_base or (self._base_leads and self._request.action != UNDO):
            return bool(self.in_base)
        if why := self._write_copy(self._task.again(), title):
            so = "it stays as it is until a sync"
            so = "these changes are pending there again" if self._base_leads else so
            self.notes.append(f"the copy of {self._task.name} {why}, so {so}")
        return not why

    def _write_copy(self, task: OpenTask, title: str) -> str | None:
        """Returns why the copy did not follow the workspace."""
        if task.activity == "working" and not self._request.force:
            return "is busy"
        try:
            with clear_errors():
                steps.catch_up(task)
                planned = plan(task.state, [self._in_copy], task.copy(), _IN_COPY)
                if planned.conflicts:
                    return "has moved on"
                effects = partial(self._note_followed, task, planned)
                writes.to_copy(task, self._request.action, title, planned.patch, effects)
        except TaskError as error:
            return f"could not be written ({error})"
        return None

    def _note_followed(self, task: OpenTask, planned: Plan) -> None:
        after = {path: change.after for path, change in self.in_base.items()}
        # A folder that only ignored files keep in the copy is no change of the task's.
        after |= {path: self.in_base[path].before for path in planned.kept}
        # The step that this makes is in the base already, like one that was committed.
        task.override(after, steps_ahead=1 if planned.patch else 0)
        known = task.row.facts.get("pending_again", {})
        pending = {path: known[path] for path in known.keys() - after.keys()}
        task_rows.set_facts(task.state.ledger, task.id, pending_again=pending)
