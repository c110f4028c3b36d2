"""Undoing or redoing a step, a turn or a rollback, in the copy."""

from collections.abc import Sequence
from functools import partial

from cowtask.runner.apply.merge import Sides
from cowtask.runner.apply.plan import Part, Plan
from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.errors import ConflictError, TaskError, UsageError
from cowtask.runner.operations import undo_hints
from cowtask.runner.operations.apply import Apply, ToCopy
from cowtask.runner.operations.outcome import Outcome, with_step
from cowtask.runner.operations.undo_model import (
    Undo,
    is_due_in_git,
    marks_of,
    patches_for,
    record_undo,
)
from cowtask.runner.patch import Patch, reverse
from cowtask.runner.state import records
from cowtask.runner.state.records import (
    CHECKPOINT,
    ROLLBACK,
    SYNC,
    TAKES_WORK_OUT,
    UNDO,
    Mark,
    Record,
)
from cowtask.runner.state.state import State
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.private_git import GitWrite
from cowtask.runner.tasks.scan import scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some

_STAYS = "ignored files, .git and what was done over the network are not part of a step"


def undo_steps(apply: Apply, undo: Undo) -> tuple[Outcome, Patch]:
    """Also gives the patch that the copy got."""
    task = apply.task(undo.records[0].task_name, force=undo.request.force)
    apply.catch_up(task)
    proposal = _UndoSteps(apply, undo)
    plan = apply.to_copy(task, proposal)
    result = Outcome(
        action=undo.request.action,
        subject=undo.title,
        task=task.name,
        paths=changed_paths(apply.state, plan.patch),
        notes=proposal.notes(plan),
        dry_run=apply.dry_run,
    )
    return with_step(task, result), plan.patch


class _UndoSteps(ToCopy):
    def __init__(self, apply: Apply, undo: Undo) -> None:
        self._apply, self._state, self._asked = apply, apply.state, undo
        action = undo.request.action
        self._git: GitWrite | None = None
        self._left: list[str] = []
        # `_asked` is what the user named. `_undo` leaves out what a rollback has discarded since.
        self._undo = _without_rolled_back(apply.state, undo) if action == UNDO else undo
        sides = Sides("the copy", f"the {action}")
        super().__init__(action, f"{action} {undo.title}", self._parts([]), sides)

    def _parts(self, first: list[Record]) -> list[Part]:
        """One for each step, supposing that the later steps in `first` were undone before."""
        by_id = {record.id: record for record in self._undo.records}
        return [
            Part(
                patch,
                _base_patch(self._state, by_id[number], patch, self._undo.request.action == UNDO),
                partial(self._restores, by_id[number], first),
            )
            for number, patch in self._undo.patches.items()
        ]

    def _restores(self, step: Record, first: list[Record], path: str) -> bool:
        """Whether this brings back earlier work at a path that the task has not changed since."""
        backwards = self._undo.request.action == UNDO or step.kind == ROLLBACK
        if backwards != (step.kind in TAKES_WORK_OUT):
            return False
        later = undo_hints.later_records(self._state, self._undo, [path])
        own = [record for record in later if record.kind != SYNC and record not in first]
        return not own or own[0].kind in TAKES_WORK_OUT

    def refuse(self, task: OpenTask, plan: Plan) -> None:
        undo = self._undo
        if plan.conflicts:
            why, hint = self._way_out(task, plan)
            plan.refuse_conflicts(f"cannot {undo.request.action} {undo.title}: {why}", hint)
        self._git = self._in_git(task)
        is_sync = undo.records[0].kind == SYNC or self._git
        if undo.request.action == UNDO and self._asked.paths.isdisjoint(plan.patch) and not is_sync:
            later = undo_hints.later_records(self._state, undo, self._asked.paths)
            why = f"{some(r.name for r in later)} took it out" if later else "the copy lacks it"
            raise TaskError(f"there is nothing to undo of {undo.title}: {why} already")

    def _in_git(self, task: OpenTask) -> GitWrite | None:
        """What the step did to the copy's `.git`: a sync's history, or a rollback's commits."""
        undo, step = self._undo, self._undo.records[0]
        part, backwards = records.git_part(self._state.ledger, step), undo.request.action == UNDO
        backwards = backwards or (step.kind == ROLLBACK and undo.request.step is None)
        if undo.request.only or not is_due_in_git(self._state, step, undo=backwards):
            return None
        if step.kind == ROLLBACK:
            return self._commits_back(task, part) if task.has_copy else GitWrite([])
        from cowtask.runner.tasks import git_files

        updates = git_files.updates_of(part, undo=backwards)
        if why := git_files.obstacle(task, updates):
            raise ConflictError(f"cannot {undo.request.action} {undo.title}: {why}")
        return GitWrite(updates)

    def _commits_back(self, task: OpenTask, kept: dict[str, object]) -> GitWrite | None:
        from cowtask.runner.tasks.commits import packed

        private_git.compare(task, scan(task))  # They go on top of the task's, which this verifies.
        unpacked = packed.unpack(task, packed.from_ledger(kept))
        self._left = [f"not restored: {why}" for why in unpacked.left]
        return unpacked.write

    def git(self, task: OpenTask, plan: Plan) -> GitWrite | None:
        return self._git

    def _way_out(self, task: OpenTask, plan: Plan) -> tuple[str, str]:
        """The cause of the conflicts, and a hint."""
        state, undo = self._state, self._undo

        def plan_of(parts: list[Part]) -> Plan:
            return self._apply.plan(task, ToCopy(self.kind, self.title, parts, self.sides))

        def clears(first: list[Record]) -> bool:
            patches = patches_for(state, first[::-1], undo=True)
            undone = [
                Part(patches[r.id], _base_patch(state, r, patches[r.id], True)) for r in first
            ]
            after = plan_of([*undone, *self._parts(first)])
            return not after.conflicts and after.patch != plan_of(undone).patch

        later = undo_hints.later_records(state, undo, plan.conflicts)
        if first := undo_hints.fewest(later, clears):
            return f"{some(r.name for r in first)} changed the same", undo_hints.undo_first(first)
        step = undo.records[0]
        whole_turn = undo.title.startswith("turn") or len(undo.records) > 1
        subject = f"--turn {step.turn}" if whole_turn else f"--step {step.number}"
        if step.kind == ROLLBACK:  # To redo a rollback is to undo its step.
            undo = undo._replace(request=undo.request._replace(action=UNDO))
        hint = undo_hints.without_conflicts(state, undo, f"{task.name} {subject}", plan.conflicts)
        return "the copy changed", hint

    def _left_to_later_steps(self, plan: Plan) -> set[str]:
        """What a later step has already deleted, moved or put back is that step's to undo."""
        unchanged = self._asked.paths - plan.patch.keys()
        return {p for p in unchanged if undo_hints.later_records(self._state, self._undo, [p])}

    def _done(self, plan: Plan) -> Undo:
        left, patches = self._left_to_later_steps(plan), self._undo.patches.items()
        done = {r: {p: c for p, c in own.items() if p not in left} for r, own in patches}
        return self._undo._replace(patches=done)

    def is_empty(self, plan: Plan) -> bool:
        return False  # A redo of what the copy has already still clears its marks.

    def marks(self, task: OpenTask, plan: Plan) -> Sequence[Mark]:
        return marks_of(self._state, self._done(plan).patches)

    def record(self, task: OpenTask, plan: Plan) -> None:
        record_undo(self._state, self._done(plan))
        if self._git and (step := self._undo.records[0]).kind == ROLLBACK:
            records.set_git_part(self._state.ledger, step.id, None)

    def notes(self, plan: Plan) -> tuple[str, ...]:
        notes = list(self._left)
        if left := self._left_to_later_steps(plan):
            later = some(r.name for r in undo_hints.later_records(self._state, self._undo, left))
            notes.append(f"{some(sorted(left))}: stays as {later} left it")
        return (
            (*notes, _STAYS)
            if self.kind == UNDO and not (self._git or self._undo.records[0].kind == SYNC)
            else tuple(notes)
        )


def _without_rolled_back(state: State, undo: Undo) -> Undo:
    """Leave out the paths whose change a later rollback has already discarded."""
    first = undo.records[0]

    def is_gone(step: int, path: str) -> bool:
        for record, change in records.at_path(state.ledger, path, after=step):
            if record.task == first.task and record.kind == CHECKPOINT:
                return False
            stands = record.task == first.task and change.standing == change.after
            if stands and record.kind == ROLLBACK:
                # A rollback of one symbol leaves the rest of the file's change.
                return "::" not in record.title
        return False

    if first.kind in (*TAKES_WORK_OUT, SYNC):
        return undo
    patches = undo.patches.items()
    rest = {r: {p: c for p, c in own.items() if not is_gone(r, p)} for r, own in patches}
    return undo._replace(patches=rest)


def _base_patch(state: State, step: Record, patch: Patch, undo: bool) -> Patch:
    """If a step changed the base too, undoing or redoing the step does the same to that change."""
    if not (base := records.base_patch(state.ledger, step)):
        return {}
    changes = records.changes(state.ledger, step)
    for path in base.keys() & patch.keys():
        if set(patch[path]) != {changes[path].before, changes[path].after}:
            message = f"{step.name} changed the base of {path} too, so select all of that file"
            raise UsageError(message, paths=[path])
    part = {path: change for path, change in base.items() if path in patch or path not in changes}
    backwards = all(change.after == changes[path].before for path, change in patch.items())
    return reverse(part) if (backwards if patch else undo) else part
