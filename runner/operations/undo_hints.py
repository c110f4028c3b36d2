"""What stands in the way of an undo or a redo, and the hint that leads past it.

Advice is tried out on a plan before it is given, since taking back good work in vain does harm.
"""

from collections.abc import Callable, Iterable

from cowtask.runner.changes.moves import listing
from cowtask.runner.operations.undo_model import Undo
from cowtask.runner.patch import compose
from cowtask.runner.state import records
from cowtask.runner.state.records import CHECKPOINT, REDO, SYNC, UNDO, Record
from cowtask.runner.state.state import State
from cowtask.runner.wording import shell_word, some

_MOST_TRIED = 10
_MOST_NAMED = 6


def later_records(state: State, undo: Undo, paths: Iterable[str]) -> list[Record]:
    """The later checkpoints, or later steps of the same task, that stand at these paths.

    The newest comes first. Undos and redos are left out, since they only move other records.
    """
    first = undo.records[0]

    def is_rival(record: Record) -> bool:
        if CHECKPOINT in (first.kind, record.kind):
            return first.kind == record.kind
        return record.task == first.task and record.kind not in (UNDO, REDO)

    found = {
        record.id: record
        for path in paths
        for record, change in records.at_path(state.ledger, path, after=first.id)
        if change.standing != change.before and is_rival(record) and record not in undo.records
    }
    return [found[number] for number in sorted(found, reverse=True)]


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


def without_conflicts(state: State, undo: Undo, subject: str, conflicts: Iterable[str]) -> str:
    """The hint when no undo helps. `subject` names the work as a command's options do."""
    action = undo.request.action
    hint = f"`task diff {subject}` shows the change, to {action} by hand"
    items, stuck = listing(state, compose(undo.patches.values())).items, set(conflicts)
    free = [item.path for item in items if stuck.isdisjoint(item.paths)]
    if undo.request.only or not free or len(free) == len(items):
        return hint
    if len(free) > _MOST_NAMED:
        return f"{hint}; --only selects the other files"
    only = " ".join(f"--only {shell_word(state.typed(path))}" for path in free)
    return f"{hint}; `task {action} {subject} {only}` takes only the other files"


def _naming(record: Record) -> str:
    if record.kind == CHECKPOINT:
        return f"--checkpoint {record.number}"
    return f"{record.task_name} --step {record.number}"
