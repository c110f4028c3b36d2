"""`task back`: putting a copy back as a step left it, by reversing the steps after that one."""

from collections.abc import Sequence

from cowtask.runner.apply.merge import Sides
from cowtask.runner.apply.plan import Part, Plan
from cowtask.runner.apply.targets import Reader
from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.errors import ConflictError
from cowtask.runner.operations.apply import Apply, ToCopy
from cowtask.runner.operations.outcome import Outcome, with_step
from cowtask.runner.operations.undo_model import marks_of, set_marks
from cowtask.runner.patch import Change, reverse
from cowtask.runner.review.conflicts import marked_paths
from cowtask.runner.state import bases, records
from cowtask.runner.state.notes import tell
from cowtask.runner.state.records import BACK, CHECKPOINT, REDO, SYNC, TAKES_WORK_OUT, Mark, Record
from cowtask.runner.tasks.private_git import GitWrite
from cowtask.runner.tasks.scan import scan
from cowtask.runner.tasks.steps import steps_after
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.wording import some

_SIDES = Sides("the copy", "the earlier state")


def back(workspace: OpenWorkspace, name: str, step: int, *, dry_run: bool, force: bool) -> Outcome:
    with Apply(workspace, dry_run=dry_run) as apply:
        task = apply.task(name, force=force)
        apply.catch_up(task)
        plan = apply.to_copy(task, _Back(step, reversal_to(apply, task, step)))
        notes = ["ignored files and the task's git work stay as they are"]
        if plan.base:
            yours = some(changed_paths(apply.state, plan.base))
            notes.append(f"the base of {yours} is as it was then too; your own files are untouched")
        notes += warnings(task.again(), step, plan)
        result = Outcome(
            action=BACK,
            subject=f"step {step}",
            task=name,
            paths=changed_paths(apply.state, plan.patch),
            notes=tuple(notes),
            dry_run=dry_run,
        )
        return with_step(task, result)


def reversal_to(apply: Apply, task: OpenTask, step: int) -> ToCopy:
    """The proposal that takes a task, or a fork of it, back to a step.

    What later syncs brought in stays, unless it is in the way or came with conflict markers.
    """
    ledger = apply.state.ledger
    refusal = f"cannot go back to step {step}"
    hint = f"`task show {task.name} --step {step} --file PATH` prints a file as it was"

    def proposal(parts: list[Part], going: Sequence[Record] = ()) -> ToCopy:
        why = f"{refusal}: the workspace's later edits are in the copy"
        reversal = _Reversal(BACK, f"back to step {step}", parts, _SIDES, why, hint=hint)
        reversal.steps = going
        return reversal

    if step == 0:
        return proposal([Part(reverse(scan(task).patch))])
    later = steps_after(task, step)

    def keeping(syncs: list[Record]) -> ToCopy:
        going = [each for each in reversed(later) if each not in syncs]
        return proposal([_reversed(task, each) for each in going], going)

    syncs = [record for record in later if record.kind == SYNC]
    # Format 1 did not keep what a sync did to the base, so such a sync cannot be reversed.
    irreversible = [
        sync
        for sync in syncs
        if not (records.base_patch(ledger, sync) or records.git_part(ledger, sync))
    ]
    if paths := [path for sync in irreversible for path in _marked_by(task, sync)]:
        why = f"the markers that a later sync wrote in {some(paths)} cannot be taken out"
        raise ConflictError(f"{refusal}: {why}", hint=hint, paths=paths)
    if syncs == irreversible or any(_marked_by(task, sync) for sync in syncs):
        return keeping(irreversible)
    gentle = keeping(syncs)
    return keeping(irreversible) if apply.plan(task, gentle).conflicts else gentle


def warnings(task: OpenTask, step: int, plan: Plan) -> list[str]:
    """Going back past a commit, or past the redo of one, makes its reverse a change of the task."""
    ledger = task.state.ledger
    start = records.step(ledger, task.id, step)
    if start is None:
        return []

    def is_committed_since(path: str) -> bool:
        own = [each for each in records.at_path(ledger, path) if each[0].task == task.id]
        later = {record.kind for record, _ in own if record.id > start.id}
        return any(
            record.kind == CHECKPOINT
            and change.standing != change.before
            and (record.id > start.id or REDO in later)
            for record, change in own
        )

    # After a rollback a dry run freezes nothing, so the workspace stands for the next base.
    base = task.base(quick=True) if task.has_copy else Reader(task.state, task.state.workspace)
    pending = (p for p, change in plan.patch.items() if change.after != base.entry(p))
    paths = sorted(filter(is_committed_since, (p for p in pending if p not in plan.base)))
    if not paths:
        return []
    return [
        f"changes to {some(paths)} were committed after step {step}; the next commit would take"
        " them out of your folder again"
    ]


def _reversed(task: OpenTask, step: Record) -> Part:
    ledger = task.state.ledger
    patch, base = records.patch(ledger, step), records.base_patch(ledger, step)
    return Part(reverse(patch), reverse(base), lambda path: step.kind in TAKES_WORK_OUT)


def _marked_by(task: OpenTask, sync: Record) -> list[str]:
    return [] if sync.trimmed else marked_paths(task, records.patch(task.state.ledger, sync))


class _Reversal(ToCopy):
    steps: Sequence[Record] = ()
    """Those that it reverses, newest first."""

    def git(self, task: OpenTask, plan: Plan) -> GitWrite | None:
        """A sync's history goes with its files, unless the task has built on it."""
        steps = (step for step in self.steps if step.kind != records.ROLLBACK)
        parts = [part for step in steps if (part := records.git_part(task.state.ledger, step))]
        if len(parts) != 1:
            return None
        from cowtask.runner.tasks import git_files

        updates = git_files.updates_of(parts[0], undo=True)
        return None if git_files.obstacle(task, updates) else GitWrite(updates)


class _Back(ToCopy):
    """A reversal that also marks the later steps as undone."""

    def __init__(self, step: int, reversal: ToCopy) -> None:
        super().__init__(reversal.kind, reversal.title, reversal.parts, reversal.sides)
        self._step, self._reversal = step, reversal

    def refuse(self, task: OpenTask, plan: Plan) -> None:
        self._reversal.refuse(task, plan)

    def git(self, task: OpenTask, plan: Plan) -> GitWrite | None:
        return self._reversal.git(task, plan)

    def is_empty(self, plan: Plan) -> bool:
        return not plan.patch

    def marks(self, task: OpenTask, plan: Plan) -> Sequence[Mark]:
        ledger, patches = task.state.ledger, {}
        # Step 0 is the base, which keeps what was committed.
        committed = {} if self._step else bases.override_steps(ledger, task.id)
        for later in reversed(steps_after(task, self._step or task.row.first_step - 1)):
            if later.kind != SYNC and not later.trimmed:
                patches[later.id] = {
                    path: Change(each.standing, each.before)
                    for path, each in records.changes(ledger, later).items()
                    if path in plan.patch and later.number > committed.get(path, 0)
                }
        return marks_of(task.state, patches)

    def record(self, task: OpenTask, plan: Plan) -> None:
        set_marks(task.state, self.marks(task, plan))
        paths = some(changed_paths(task.state, plan.patch))
        note = f"the user put the files back as they were at step {self._step} ({paths})"
        tell(task.state.ledger, task.id, note)
