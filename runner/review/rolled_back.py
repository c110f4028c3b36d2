"""Which changes of a task's steps a later rollback has discarded.

A rollback is a step of its own, and marks no other, since undoing it must bring all of them back
at once. So this is read from the order of the records at each path.
"""

from collections.abc import Iterator, Mapping, Sequence

from cowtask.lazy import NamedTuple
from cowtask.runner.state.records import CHECKPOINT, OUTSIDE, ROLLBACK, WORK, Record, Recorded


class Discard(NamedTuple):
    rollback: int
    """The number of its step."""
    whole: bool
    """Otherwise it took some symbols or hunks of the file, which may be another step's."""


class _Pending(NamedTuple):
    step: int
    change: Recorded
    committed: bool = False


def discards(
    history: Sequence[tuple[Record, Mapping[str, Recorded]]],
) -> dict[tuple[int, str], Discard]:
    """By step and path. `history` is a task's steps and checkpoints, oldest first."""
    found: dict[tuple[int, str], Discard] = {}
    at_path: dict[str, list[_Pending]] = {}
    for record, changes in history:
        for path, change in changes.items():
            if change.standing == change.before:
                continue
            earlier = at_path.setdefault(path, [])
            if record.kind in (WORK, OUTSIDE):
                earlier.append(_Pending(record.number, change))
            elif record.kind == CHECKPOINT:
                earlier[:] = [each._replace(committed=True) for each in earlier[-1:]]
            elif record.kind == ROLLBACK:
                for each, whole in list(_taken(earlier, record, change)):
                    found[each.step, path] = Discard(record.number, whole)
                    if whole:
                        earlier.remove(each)
    return found


def _taken(
    earlier: list[_Pending], rollback: Record, change: Recorded
) -> Iterator[tuple[_Pending, bool]]:
    """The steps that a rollback reaches at one path, each with whether all of it went."""
    befores = [each.change.before for each in earlier]
    as_before = change.standing in befores
    of_file = "::" not in rollback.title and change.standing == change.after
    for each in earlier[befores.index(change.standing) if as_before and not of_file else 0 :]:
        if not each.committed:
            yield each, as_before or of_file
        elif each.change.after == change.before:
            yield each, False  # Its version was still pending, so only a part was committed.
