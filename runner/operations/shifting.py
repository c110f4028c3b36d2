"""Carrying out an undo or a redo: in the workspace for a checkpoint, else in the copy."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from cowtask.runner.apply.merging import Sides
from cowtask.runner.apply.plan import Plan, plan
from cowtask.runner.apply.reading import Reader
from cowtask.runner.errors import TaskError
from cowtask.runner.operations import standing
from cowtask.runner.operations.outcome import Outcome, changed_paths, with_step
from cowtask.runner.operations.standing import Shifts
from cowtask.runner.patches.entry import Patch
from cowtask.runner.state import history, records
from cowtask.runner.state.records import CHECKPOINT, REDO, UNDO, Record
from cowtask.runner.state.state import State
from cowtask.runner.tasks import steps, writing
from cowtask.runner.tasks.ignoring import workspace_ignores
from cowtask.runner.tasks.masking import masked_patch
from cowtask.runner.tasks.notes import tell
from cowtask.runner.tasks.opened import OpenTask
from cowtask.runner.tasks.session import clear_errors
from cowtask.runner.wording import some

_STAYS = "ignored files, .git and what was done over the network are not part of a step"


class Request(NamedTuple):
    action: str
    """UNDO or REDO."""
    checkpoint: int | None = None
    step: int | None = None
    turn: int | None = None
    only: Sequence[str] = ()
    dry_run: bool = False
    force: bool = False


def carry_out(
    state: State,
    task: OpenTask | None,
    request: Request,
    chosen: Sequence[Record],
    title: str,
    shifts: Shifts,
) -> Outcome:
    if chosen[0].kind == CHECKPOINT:
        effects = partial(_note, state, request, chosen[0], title, shifts)
        return _in_workspace(state, request, chosen[0], shifts[chosen[0].id], effects)
    assert task is not None
    return _in_copy(task, request, chosen, title, shifts)


def _note(state: State, request: Request, record: Record, title: str, shifts: Shifts) -> None:
    """What the ledger learns from an undo or a redo."""
    marks = standing.with_consequences(state, shifts)
    records.set_standing(state.ledger, standing.sides_of(marks, 1))
    title = f"a part of {title}" if request.only else title
    if request.action == UNDO:
        records.add_reversal(state.ledger, record.task, title, standing.sides_of(shifts, 0))
    if paths := sorted({path for shift in shifts.values() for path in shift}):
        did = "undid" if request.action == UNDO else "restored"
        tell(state.ledger, record.task, f"the user {did} {title} ({some(paths)})")


def _in_workspace(
    state: State, request: Request, record: Record, shift: Patch, effects: writing.Effects
) -> Outcome:
    for path, change in shift.items():
        state.store.require(change.after, path)
    sides = Sides("the workspace", f"the {request.action}")
    planned = plan(state, [shift], Reader(state, state.workspace, exact=True), sides)
    planned.refuse_conflicts(
        f"cannot {request.action} {record.name}: the workspace changed since",
        _later_checkpoints(state, record, planned) or "`--only` can leave those files out",
    )
    task = OpenTask.by_id(state, record.task)
    task = task if task and task.has_copy else None
    notes = planned.notes()
    in_base = _plan_for_base(task, planned.patch, sides, notes) if task else {}

    def all_effects() -> None:
        effects()
        if task:
            task.override({path: change.after for path, change in in_base.items()})
        if request.action == UNDO:
            query = "UPDATE turns SET checkpoint = NULL WHERE checkpoint = ? AND task = ?"
            state.ledger.run(query, record.number, record.task)
        facts = {"checkpoint": record.number}
        history.append(state, request.action, record.task_name, planned.patch, **facts)

    targets, paths = ["workspace"], changed_paths(state, planned.patch)
    if not request.dry_run:
        writing.to_workspace(state, request.action, planned.patch, all_effects, saved=in_base)
        if task and in_base:
            if why := _follow_in_copy(task.again(), request, record, in_base):
                so = "these changes are pending there again"
                so = so if request.action == UNDO else "it stays as it is; see `task status`"
                notes.append(f"the copy of {task.name} {why}, so {so}")
            else:
                targets.append("copy")
    return Outcome(
        action=request.action,
        subject=record.name,
        task=record.task_name,
        paths=paths,
        targets=tuple(targets),
        notes=tuple(notes),
        dry_run=request.dry_run,
    )


def _plan_for_base(task: OpenTask, patch: Patch, sides: Sides, notes: list[str]) -> Patch:
    """The same change to the task's base. The undo never depends on it."""
    state = task.state
    try:
        with workspace_ignores(state.root, state.workspace, state.cache, "undo") as ignores:
            fitted = masked_patch(state, patch, ignores.tracks)
        planned = plan(state, [fitted], task.base(), sides)
    except (TaskError, OSError):
        notes.append(f"task {task.name} cannot be read, and was left as it is")
        return {}
    if planned.conflicts:
        left = some(sorted(planned.conflicts))
        notes.append(f"task {task.name} keeps its version of {left} until `task sync`")
    return planned.patch


def _follow_in_copy(task: OpenTask, request: Request, record: Record, patch: Patch) -> str | None:
    """Returns why the copy did not follow the workspace."""
    if task.activity == "working" and not request.force:
        return "is busy"
    try:
        with clear_errors():
            steps.catch_up(task)
            planned = plan(task.state, [patch], task.copy(), Sides("the copy", "the workspace"))
            if planned.conflicts:
                return "has moved on"
            title = f"{request.action} {record.name}"
            # The step that this makes is in the base already, like one that was committed.
            after = {path: change.after for path, change in patch.items()}
            # A folder that only ignored files keep in the copy is no change of the task's.
            after |= {path: patch[path].before for path in planned.kept}
            effects = partial(task.override, after, steps_ahead=1 if planned.patch else 0)
            writing.to_copy(task, request.action, title, planned.patch, effects)
    except TaskError as error:
        return f"could not be written ({error})"
    return None


def _in_copy(
    task: OpenTask,
    request: Request,
    chosen: Sequence[Record],
    title: str,
    shifts: Shifts,
) -> Outcome:
    from cowtask.runner.tasks.freezing import with_copy

    task.refuse_open_turn(request.force or request.dry_run)
    task = with_copy(task)
    steps.catch_up(task)
    planned = plan(
        task.state, shifts.values(), task.copy(), Sides("the copy", f"the {request.action}")
    )
    state, all_steps = task.state, records.steps(task.state.ledger, task.id)
    if planned.conflicts:
        later = _in_the_way(state, all_steps, chosen, planned.conflicts)
        planned.refuse_conflicts(
            f"cannot {request.action} {title}: "
            + (f"{some(r.name for r in later)} changed the same" if later else "the copy changed"),
            f"`task undo {task.name} --step {later[0].number}` takes that back first"
            if later
            else "`--only` can leave those files out",
        )
    notes = [_STAYS] * (request.action == UNDO)
    # What a later step has already deleted, moved or put back is that step's to undo.
    idle = {path for shift in shifts.values() for path in shift} - planned.patch.keys()
    if idle := {path for path in idle if _in_the_way(state, all_steps, chosen, [path])}:
        later = _in_the_way(state, all_steps, chosen, idle)
        notes.insert(0, f"{some(sorted(idle))}: left as {some(r.name for r in later)} had it")
        shifts = {r: {p: c for p, c in own.items() if p not in idle} for r, own in shifts.items()}
    result = Outcome(
        action=request.action,
        subject=title,
        task=task.name,
        paths=changed_paths(task.state, planned.patch),
        notes=tuple(notes),
        dry_run=request.dry_run,
    )
    if not request.dry_run:
        effects = partial(_note, state, request, chosen[0], title, shifts)
        marked = standing.as_facts(standing.with_consequences(state, shifts))
        step_title = f"{request.action} {title}"
        writing.to_copy(task, request.action, step_title, planned.patch, effects, marked=marked)
    return with_step(task, result)


def _later_checkpoints(state: State, record: Record, planned: Plan) -> str | None:
    if not planned.conflicts:
        return None
    later = records.checkpoints(state.ledger, "number > ?", record.number)
    if found := _in_the_way(state, later, [record], planned.conflicts):
        return f"{found[0].name} changed the same; `task undo --checkpoint {found[0].number}` first"
    return None


def _in_the_way(
    state: State, candidates: Sequence[Record], chosen: Sequence[Record], paths: Iterable[str]
) -> list[Record]:
    """The later records that still stand at one of these paths, newest first."""
    query = "SELECT record FROM changes WHERE path = ? AND record > ? AND standing IS NOT before"
    standing_there = {
        record for path in paths for (record,) in state.ledger.rows(query, path, chosen[0].id)
    }
    standing_there -= {record.id for record in chosen}
    return [
        r for r in reversed(candidates) if r.id in standing_there and r.kind not in (UNDO, REDO)
    ]
