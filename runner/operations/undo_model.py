"""How much of a checkpoint or a step should stand after an undo or a redo."""

from collections.abc import Sequence
from typing import NamedTuple

from cowtask.runner.apply.merge import Sides, merge
from cowtask.runner.changes import selectors
from cowtask.runner.errors import ConflictError
from cowtask.runner.patch import Change, Entry, compose, dump, load, with_folders
from cowtask.runner.state import records
from cowtask.runner.state.notes import tell
from cowtask.runner.state.records import UNDO, Record, Recorded, Standings
from cowtask.runner.state.state import State
from cowtask.runner.wording import some

Shifts = dict[int, dict[str, Change]]
"""By record and in the order to apply them: from what stands now to what should."""

_SIDES = Sides("what stands", "the selection")


class Request(NamedTuple):
    action: str
    """UNDO or REDO."""
    checkpoint: int | None = None
    step: int | None = None
    turn: int | None = None
    only: Sequence[str] = ()
    dry_run: bool = False
    force: bool = False


def note(state: State, request: Request, record: Record, title: str, shifts: Shifts) -> None:
    """What the ledger learns from an undo or a redo."""
    records.set_standing(state.ledger, sides_of(with_consequences(state, shifts), 1))
    title = f"a part of {title}" if request.only else title
    if request.action == UNDO:
        records.add_reversal(state.ledger, record.task, title, sides_of(shifts, 0))
    if paths := sorted({path for shift in shifts.values() for path in shift}):
        did = "undid" if request.action == UNDO else "restored"
        tell(state.ledger, record.task, f"the user {did} {title} ({some(paths)})")


def shifts(state: State, chosen: Sequence[Record], only: Sequence[str], *, undo: bool) -> Shifts:
    """For records given oldest first: undo or redo all of them, or what selectors name."""
    changes = {record.id: records.changes(state.ledger, record) for record in chosen}
    remaining = {
        record: {
            path: Change(each.standing, goal)
            for path, each in own.items()
            if (goal := each.before if undo else each.after) != each.standing
        }
        for record, own in changes.items()
    }
    if only:
        remaining = _narrowed(state, changes, remaining, only, undo)
    order = reversed(remaining) if undo else remaining
    return {record: remaining[record] for record in order if remaining[record]}


def _narrowed(
    state: State,
    changes: dict[int, dict[str, Recorded]],
    remaining: Shifts,
    only: Sequence[str],
    undo: bool,
) -> Shifts:
    # Selectors name the changes as `task diff` shows them, whatever was undone since.
    net = compose(
        {p: Change(c.before, c.after) for p, c in own.items()} for own in changes.values()
    )
    parts: Shifts = {record: {} for record in changes}
    for item, symbols in selectors.choose(state, net, only):
        holders = [record for record, own in changes.items() if item.path in own]
        if symbols is None:
            for record, own in remaining.items():
                parts[record].update({path: own[path] for path in item.paths if path in own})
            continue
        standing = changes[holders[-1]][item.path].standing
        wanted = selectors.selected(state, item, symbols, invert=undo)
        start = item.after if undo else item.before
        result = merge(state, item.path, Change(start, wanted), standing, _SIDES)
        if result.conflicts:
            raise ConflictError(
                f"that part of {item.path} overlaps one that was undone before",
                hint="select the whole file",
                paths=[item.path],
            )
        # With its last symbol, a file that the change made goes too.
        goal = item.before if undo else item.after
        entry = None if goal is None and result.entry and not result.entry.size else result.entry
        if entry != standing:
            parts[holders[-1]][item.path] = Change(standing, entry)
    return {record: with_folders(part, remaining[record]) for record, part in parts.items()}


def shifts_to(state: State, standings: Standings) -> tuple[list[Record], Shifts]:
    """What puts remembered standings back. Records that are gone are passed over."""
    found, result = [], {}
    for number in sorted(standings):
        for record in records.find(state.ledger, "id = ? AND NOT trimmed", number):
            now = records.changes(state.ledger, record)
            shift = {p: Change(now[p].standing, entry) for p, entry in standings[number].items()}
            if shift := {p: change for p, change in shift.items() if change.before != change.after}:
                found.append(record)
                result[number] = shift
    return found, result


def sides_of(shifts: Shifts, side: int) -> dict[int, dict[str, Entry | None]]:
    return {
        record: {path: change[side] for path, change in shift.items()}
        for record, shift in shifts.items()
    }


def with_consequences(state: State, shifts: Shifts) -> Shifts:
    """An undo, redo or going back is a step too. Taking one back restores what it had marked."""
    result: Shifts = {}

    def add(record: int, path: str, change: Change) -> None:
        own = result.setdefault(record, {})
        own[path] = Change(own.get(path, change).before, change.after)

    for number, shift in shifts.items():
        for path, change in shift.items():
            add(number, path, change)
        for record in records.find(state.ledger, "id = ?", number):
            marked = record.facts.get("marked", ())
            changes = records.changes(state.ledger, record) if marked else {}
            for other, path, old, new in marked:
                if path in shift and shift[path].after == changes[path].before:
                    add(other, path, Change(load(new), load(old)))
                elif path in shift and shift[path].after == changes[path].after:
                    add(other, path, Change(load(old), load(new)))
    return result


def as_facts(shifts: Shifts) -> list[tuple[int, str, str | None, str | None]]:
    """For the step that makes these shifts to remember, as its fact `marked`."""
    return [
        (record, path, dump(old), dump(new))
        for record, shift in shifts.items()
        for path, (old, new) in shift.items()
    ]
