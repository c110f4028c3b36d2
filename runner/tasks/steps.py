"""A task's steps and turns: recording them, finding them, and reading the copy as one left it."""

import time
from collections.abc import Collection, Mapping, Sequence

from cowtask.runner.apply.targets import Reader
from cowtask.runner.errors import BusyError, UsageError
from cowtask.runner.other_vcs import system_of
from cowtask.runner.patch import Change, Entry, Patch, compose
from cowtask.runner.state import bases, records, run_records, task_rows, turns
from cowtask.runner.state.records import Mark, Record
from cowtask.runner.state.task_rows import Call
from cowtask.runner.state.turns import TurnRow
from cowtask.runner.tasks.scan import Scan, anywhere, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some

QUIET_SECONDS = 1.0
"""For this long nothing must be written, before writing counts as over."""
_MOST_LOOKS = 3


def record(
    task: OpenTask,
    kind: str,
    title: str,
    *,
    turn: int | None = None,
    reported: Collection[str] = (),
    calls: Sequence[int] = (),
    marks: Sequence[Mark] = (),
    base: Patch | None = None,
    even_if_empty: bool = False,
    found: Scan | None = None,
) -> int | None:
    """Make a step of all that changed in the copy since the last one, and return its number.

    A caller that passes its own scan took the steps lock before making it.
    """
    task.lock_steps()
    ledger = task.state.ledger
    patch, restored = _unrecorded(task, found or scan(task, unsaved=anywhere))
    if not patch and not even_if_empty:
        return None
    from cowtask.runner.apply.step_rights import remember_attributes

    with ledger.transaction():
        entries = {path: patch[path].after for path in patch.keys() - restored}
        bases.record(ledger, task.id, entries, restored)
        patch = {path: change for path, change in patch.items() if change.before != change.after}
        if patch:
            remember_attributes(ledger, task.id, task.shadow, patch)
        return add(
            task,
            kind,
            title,
            patch,
            turn=turn,
            reported=reported,
            calls=calls,
            marks=marks,
            base=base,
        )


def _unrecorded(task: OpenTask, found: Scan) -> tuple[dict[str, Change], set[str]]:
    """What changed since the last step, and which of those paths are as they were frozen again."""
    known = bases.recorded(task.state.ledger, task.id)
    patch = {}
    for path, (frozen, entry) in found.touched.items():
        if path in found.unsaved:
            continue
        if path not in known:
            patch[path] = Change(frozen, entry)
        elif known[path] != entry:
            patch[path] = Change(known[path], entry)
    gone = known.keys() - found.touched.keys() - found.unsaved.keys()
    # The first release recorded the folders of other version control systems too.
    restored = {path for path in gone if not system_of(path)}
    for path in restored:
        patch[path] = Change(known[path], Reader(task.state, task.frozen).entry(path))
    return patch, restored


def is_caught_up(task: OpenTask) -> bool:
    return not _unrecorded(task, scan(task, unsaved=anywhere))[0]


def let_server_finish(task: OpenTask) -> None:
    """A server holds no turn, so only the copy can tell that it is in the middle of writing."""
    records = run_records.every(task.folder) if task.running else ()
    if not (server := next((run for run in records if run.serving and not run.ending), None)):
        return
    last: dict[str, Change] = {}
    for look in range(_MOST_LOOKS):
        time.sleep(QUIET_SECONDS if look else 0)
        fresh = task.again()
        last, before = _unrecorded(fresh, scan(fresh, unsaved=anywhere))[0], last
        if last == before:
            return
    raise BusyError(
        f"task {task.name} is still changing {some(sorted(last), 3)}, while {server.title} runs",
        hint="wait for it, have git ignore what a server writes, or pass `--force`",
    )


def add(
    task: OpenTask,
    kind: str,
    title: str,
    patch: Mapping[str, Change],
    *,
    turn: int | None = None,
    reported: Collection[str] = (),
    calls: Sequence[int] = (),
    marks: Sequence[Mark] = (),
    base: Patch | None = None,
) -> int:
    ledger = task.state.ledger
    if kind in (records.WORK, records.OUTSIDE) and task.in_step:
        # While a program holds a step open, all changes are added to that one step.
        kind, calls = records.WORK, ()
        held = turns.open_one(ledger, task.id)
        turn, title = (held.number, held.title) if held else (None, title)
        newest = records.newest(ledger, task.id)
        if newest and (newest.kind, newest.turn) == (kind, turn):
            records.extend(ledger, newest.id, patch, reported)
            return newest.number
    number = task_rows.take_step_number(ledger, task.id)
    step = records.add(
        ledger,
        kind,
        number,
        task.id,
        title,
        patch,
        turn=turn,
        reported=reported,
        calls=calls,
        marks=marks,
        base=base,
    )
    if kind == records.ROLLBACK:
        # To redo a rollback is to undo its step.
        standings = {step: {path: change.before for path, change in patch.items()}}
        records.add_reversal(ledger, task.id, "the rollback", standings)
    return number


def catch_up(task: OpenTask, found: Scan | None = None) -> None:
    """Record what no step holds yet, so that the next step is only its own."""
    task.lock_steps()
    if calls := running_calls(task):
        _record_calls(task, calls, found or scan(task, unsaved=anywhere))
    elif (turn := turns.open_one(task.state.ledger, task.id)) and turn.session is None:
        record(task, records.WORK, turn.title, turn=turn.number, found=found)
    else:
        record(task, records.OUTSIDE, "changes that belong to no call", found=found)


def _record_calls(task: OpenTask, calls: Sequence[Call], found: Scan) -> None:
    ledger, turn = task.state.ledger, calls[-1].turn
    numbers = [call.number for call in calls]
    with ledger.transaction():
        step = record(
            task,
            records.OUTSIDE if turn is None else records.WORK,
            some((call.title for call in calls), 3),
            turn=turn,
            reported={path for call in calls for path in call.reported},
            calls=numbers,
            found=found,
        )
        if step:
            last_two = records.steps(ledger, task.id, after=step - 2)
            if set(numbers) <= set(last_two[0].calls) and len(last_two) == 2:
                _fold(task, *last_two)


def _fold(task: OpenTask, earlier: records.Record, new: records.Record) -> None:
    """Make a step that was just recorded part of the one before it, which has the same calls."""
    ledger = task.state.ledger
    if earlier.trimmed or bases.overridden_since(ledger, task.id, earlier.number):
        return
    reported = {path for path, each in records.changes(ledger, new).items() if each.reported}
    records.extend(ledger, earlier.id, records.patch(ledger, new), reported)
    records.remove(ledger, [new])
    task_rows.update(ledger, task.id, last_step=earlier.number)


def running_calls(task: OpenTask) -> list[Call]:
    # Not from the task's row, which may have been read before the steps lock was taken.
    row = task_rows.by_id(task.state.ledger, task.id)
    return row.calls if row else []


def set_running_calls(task: OpenTask, calls: Sequence[Call]) -> None:
    task_rows.update(task.state.ledger, task.id, calls=list(calls))


def open_turn(task: OpenTask) -> int | None:
    turn = turns.open_one(task.state.ledger, task.id)
    return turn.number if turn else None


def begin_turn(
    task: OpenTask, title: str, agent: str | None = None, session: str | None = None
) -> int:
    """Open a turn. One that an interrupted agent or a killed run left open ends here.

    A turn without a session is a whole run, and owns whatever changes while it is open.
    """
    ledger = task.state.ledger
    if task.in_step and (held := open_turn(task)):
        return held
    with ledger.transaction():
        end_turn(task)
        newest = turns.newest(ledger, task.id)
        number = newest.number + 1 if newest else 1
        turns.add(ledger, task.id, TurnRow(number, title, agent, session, time.time()))
    return number


def end_turn(task: OpenTask, reply: str | None = None) -> None:
    if task.in_step:
        return  # The program that holds the step ends its turn.
    with task.state.ledger.transaction():
        turns.end(task.state.ledger, task.id, reply)
        if running_calls(task):
            set_running_calls(task, ())


def has_steps(task: OpenTask, turn: int) -> bool:
    return bool(records.steps_of_turn(task.state.ledger, task.id, turn))


def find_steps(task: OpenTask, step: int | None, turn: int | None) -> list[Record]:
    """One step, or those of a turn, oldest first."""
    if step is not None and turn is not None:
        raise UsageError("give only one of --step and --turn")
    ledger, hint = task.state.ledger, f"`task steps {task.name}` lists them"
    if step is not None:
        if found := records.step(ledger, task.id, step):
            return [found]
        raise UsageError(f"task {task.name} has no step {step}", hint=hint)
    if turn is None or not turns.numbered(ledger, task.id, turn):
        raise UsageError(f"task {task.name} has no turn {turn}", hint=hint)
    return records.steps_of_turn(ledger, task.id, turn)


def steps_after(task: OpenTask, step: int) -> list[Record]:
    """Step 0 is the base."""
    if step:
        find_steps(task, step, None)
    return records.steps(task.state.ledger, task.id, after=step)


def patch_of(task: OpenTask, step: int | None, turn: int | None) -> dict[str, Change]:
    return compose(records.patch(task.state.ledger, each) for each in find_steps(task, step, turn))


def entries_at(task: OpenTask, step: int) -> dict[str, Entry | None]:
    """Where the base (step 0), or the copy as a step left it, differs from the frozen layers."""
    if step == 0:
        return task.overrides
    entries = bases.recorded(task.state.ledger, task.id)
    for later in reversed(steps_after(task, step)):
        entries.update({p: c.before for p, c in records.patch(task.state.ledger, later).items()})
    # Its own changes are known even if the task was frozen anew since.
    entries.update({path: change.after for path, change in patch_of(task, step, None).items()})
    return entries
