"""What stands in the way of an undo or a redo, and the hint that leads past it.

Advice is tried out on a plan before it is given, since taking back good work in vain does harm.
"""

from collections.abc import Callable, Iterable, Sequence

from cowtask.runner.changes.moves import listing
from cowtask.runner.operations.undo_model import Request, Shifts
from cowtask.runner.patch import compose
from cowtask.runner.state.records import CHECKPOINT, REDO, SYNC, UNDO, Record
from cowtask.runner.state.state import State
from cowtask.runner.wording import shell_word, some

_MOST_TRIED = 10
_MOST_NAMED = 6


def standing_later(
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


def fewest(later: list[Record], clears: Callable[[list[Record]], bool]) -> list[Record]:
    """As few of these as must be undone first; none if no undo clears the way."""
    later = [record for record in later if record.kind != SYNC]
    for record in later[:_MOST_TRIED]:
        if clears([record]):
            return [record]
    if not 1 < len(later) <= _MOST_TRIED or not clears(later):
        return []
    for record in list(later):
        if clears(rest := [other for other in later if other != record]):
            later = rest
    return later


def undo_first(obstacles: list[Record]) -> str:
    commands = ", then ".join(f"`task undo {_naming(record)}`" for record in obstacles)
    names = some(record.name for record in obstacles)
    return f"{names} changed the same; if that work is to go too, first run {commands}"


def without_conflicts(
    state: State, request: Request, subject: str, shifts: Shifts, conflicts: Iterable[str]
) -> str:
    """The hint when no undo helps. `subject` names the work as a command's options do."""
    hint = f"`task diff {subject}` shows the change, to {request.action} by hand"
    items, stuck = listing(state, compose(shifts.values())).items, set(conflicts)
    free = [item.path for item in items if stuck.isdisjoint(item.paths)]
    if request.only or not free or len(free) == len(items):
        return hint
    if len(free) > _MOST_NAMED:
        return f"{hint}; --only selects the other files"
    only = " ".join(f"--only {shell_word(state.typed(path))}" for path in free)
    return f"{hint}; `task {request.action} {subject} {only}` takes only the other files"


def _naming(record: Record) -> str:
    if record.kind == CHECKPOINT:
        return f"--checkpoint {record.number}"
    return f"{record.task_name} --step {record.number}"
