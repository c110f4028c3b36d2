"""What an undo or a redo is, whether of a checkpoint or of a step.

For each path that a record changed, the ledger has three entries: `before`, `after` and `standing`.
`standing` is the part of the change that is still applied. It starts as `after`. An undo moves it
towards `before` and a redo towards `after`, all the way or only by the selected symbols. That
movement is a patch, which is merged into the workspace or the copy, so later work is kept.

For example, checkpoint 1 changed the functions `f` and `g` of `a.py`:

    command                  standing afterwards    patch that is merged
    commit                   new f, new g
    undo --only a.py::f      old f, new g           (new f, new g) → (old f, new g)
    undo                     old f, old g           (old f, new g) → (old f, old g)
    redo                     old f, new g           (old f, old g) → (old f, new g)

A bare redo goes back to what stood before the latest undo, which the ledger keeps as a reversal.
"""

from collections.abc import Sequence

from cowtask.lazy import NamedTuple
from cowtask.runner.apply.merge import Sides, merge
from cowtask.runner.changes import selectors
from cowtask.runner.errors import ConflictError
from cowtask.runner.patch import Change, compose, dump, load, with_folders
from cowtask.runner.state import records
from cowtask.runner.state.notes import tell
from cowtask.runner.state.records import UNDO, Mark, Record, Recorded, Standings
from cowtask.runner.state.state import State
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some

RecordPatches = dict[int, dict[str, Change]]
"""By record, in the order to apply them: from its standing entries to the wanted ones."""

_SIDES = Sides("what stands", "the selection")


class UndoRequest(NamedTuple):
    action: str
    """UNDO or REDO."""
    checkpoint: int | None = None
    step: int | None = None
    turn: int | None = None
    only: Sequence[str] = ()
    dry_run: bool = False
    force: bool = False


class Undo(NamedTuple):
    """An undo or a redo whose records have been chosen."""

    request: UndoRequest
    title: str
    """Names the records, as in "turn 1"."""
    records: Sequence[Record]
    """Oldest first."""
    patches: RecordPatches

    @property
    def paths(self) -> set[str]:
        return {path for patch in self.patches.values() for path in patch}


def patches_for(
    state: State, chosen: Sequence[Record], only: Sequence[str] = (), *, undo: bool
) -> RecordPatches:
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
    in_git = {each.id for each in chosen if not only and is_due_in_git(state, each, undo=undo)}
    return {record: remaining[record] for record in order if remaining[record] or record in in_git}


def is_due_in_git(state: State, record: Record, *, undo: bool) -> bool:
    """Whether a record has more to undo or redo than its files: commits, refs, or only a base."""
    if record.kind == records.CHECKPOINT:
        return record.landing in ((records.STANDING,) if undo else (records.UNDONE, records.KEPT))
    part = records.git_part(state.ledger, record)
    if record.kind == records.ROLLBACK:
        return undo and part is not None
    task = OpenTask.by_id(state, record.task) if part is not None else None
    if task is None or not task.has_copy or record.id < task.first_record:
        return False
    if not part:
        base = task.base(quick=True)
        sides = records.base_patch(state.ledger, record).items()
        return any(base.entry(path) == (new if undo else old) for path, (old, new) in sides)
    from cowtask.runner.tasks import git_files

    return not git_files.is_applied(task, git_files.updates_of(part, undo=undo))


def _narrowed(
    state: State,
    changes: dict[int, dict[str, Recorded]],
    remaining: RecordPatches,
    only: Sequence[str],
    undo: bool,
) -> RecordPatches:
    # Selectors name the changes as `task diff` shows them, whatever was undone since.
    net = compose(
        {p: Change(c.before, c.after) for p, c in own.items()} for own in changes.values()
    )
    parts: RecordPatches = {record: {} for record in changes}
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
        # A file that the record created is removed together with its last symbol.
        goal = item.before if undo else item.after
        entry = None if goal is None and result.entry and not result.entry.size else result.entry
        if entry != standing:
            parts[holders[-1]][item.path] = Change(standing, entry)
    return {record: with_folders(part, remaining[record]) for record, part in parts.items()}


def patches_to(state: State, standings: Standings) -> tuple[list[Record], RecordPatches]:
    """What puts a reversal's standing entries back. Records that are gone are passed over."""
    found, result = [], {}
    for number in sorted(standings):
        if (record := records.by_id(state.ledger, number)) and not record.trimmed:
            now = records.changes(state.ledger, record)
            wanted = standings[number].items()
            patch = {p: Change(now[p].standing, e) for p, e in wanted if now[p].standing != e}
            # To redo a rollback is to undo its step.
            backwards = record.kind == records.ROLLBACK
            if patch or (not wanted and is_due_in_git(state, record, undo=backwards)):
                found.append(record)
                result[number] = patch
    return found, result


def marks_of(state: State, patches: RecordPatches) -> list[Mark]:
    """All standing entries that these patches change.

    An undo, a redo and going back are steps too. To take one of those back also takes back the
    marks that it made on earlier records.
    """
    found: dict[tuple[int, str], Mark] = {}

    def add(mark: Mark) -> None:
        first = found.get(mark[:2], mark)
        found[mark[:2]] = mark._replace(before=first.before)

    for number, patch in patches.items():
        for path, (old, new) in patch.items():
            add(Mark(number, path, dump(old), dump(new)))
        record = records.by_id(state.ledger, number)
        own = records.marks(state.ledger, record) if record else []
        changes = records.changes(state.ledger, record) if record and own else {}
        for mark in own:
            if mark.path in patch and patch[mark.path].after == changes[mark.path].before:
                add(mark._replace(before=mark.after, after=mark.before))
            elif mark.path in patch and patch[mark.path].after == changes[mark.path].after:
                add(mark)
    return list(found.values())


def set_marks(state: State, marks: Sequence[Mark]) -> None:
    standings: Standings = {}
    for mark in marks:
        standings.setdefault(mark.record, {})[mark.path] = load(mark.after)
    records.set_standing(state.ledger, standings)


def record_undo(state: State, undo: Undo) -> None:
    """Tell the ledger and the agent, within the transaction of the commit point."""
    set_marks(state, marks_of(state, undo.patches))
    title = f"a part of {undo.title}" if undo.request.only else undo.title
    task = undo.records[0].task
    if undo.request.action == UNDO:
        before = {r: {p: c.before for p, c in own.items()} for r, own in undo.patches.items()}
        records.add_reversal(state.ledger, task, title, before)
    if undo.paths:
        did = "undid" if undo.request.action == UNDO else "restored"
        tell(state.ledger, task, f"the user {did} {title} ({some(sorted(undo.paths))})")
