"""`task check`: verifying the ledger, the history, the blobs and the frozen layers."""

from collections.abc import Iterator

from cowtask.lazy import dataclass
from cowtask.runner.errors import DamageError
from cowtask.runner.operations.apply import Apply
from cowtask.runner.patch import UNKNOWN
from cowtask.runner.state import history, records, salvage, task_rows
from cowtask.runner.state.garbage import references
from cowtask.runner.state.records import Record
from cowtask.runner.state.state import State
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.wording import some
from cowtask.sandbox.shadow.frozen import damaged_paths, mark_damaged


@dataclass(frozen=True, kw_only=True)
class Checked:
    """What was verified, and what is wrong with it. After a repair, what is still wrong."""

    sound: bool = True
    problems: tuple[str, ...] = ()
    blobs: int = 0
    layers: int = 0
    repaired: tuple[str, ...] = ()
    """What a repair made usable again. With `dry_run`, what it would."""
    lost: tuple[str, ...] = ()
    """What it had to give up."""
    set_aside: str | None = None
    """The folder that holds the damaged parts."""
    dry_run: bool = False


def check(workspace: OpenWorkspace, *, dry_run: bool) -> Checked:
    with Apply(workspace, dry_run=dry_run, trim=False) as apply:
        return verify(apply.state)


def verify(state: State) -> Checked:
    """Damaged layers are marked and remembered answers dropped, so that new work is sound."""
    ledger = state.ledger
    problems = [f"the ledger {ledger.file}: {text}" for text in salvage.problems(ledger)]
    if (chain := history.read(state)).problem:
        where = "history" if chain.key_lost else f"history entry {chain.first_bad}"
        problems.append(f"{where}: {chain.problem}")
    needed = references(ledger)
    digests = sorted(set().union(*needed.values()) - {"", UNKNOWN})
    damaged = set()
    for done, digest in enumerate(digests, 1):
        if not state.store.is_whole(digest):
            damaged.add(digest)
        state.observer.progress("checking", done, len(digests))
    for record, paths in damaged_records(state) if damaged else ():
        where = f"{record.name} of task {record.task_name}"
        problems.append(f"{where}: the saved contents of {some(paths)} are missing or damaged")
    if lost := needed[0] & damaged:
        blobs = some(sorted(digest[:12] for digest in lost))
        problems.append(f"blobs that a task's base or copy needs are missing or damaged: {blobs}")
    layers = [path for path in (state.folder / "layers").iterdir() if "-" in path.name]
    for layer in sorted(layers):
        if paths := damaged_paths(layer, state.root):
            if not state.dry_run:
                mark_damaged(layer)
            kind = layer.name.partition("-")[0]
            problems.append(f"{kind} is damaged at {some(paths)}; the next freeze makes a new one")
    for row in task_rows.with_copies(ledger):
        if is_unusable(OpenTask(state, row)):
            problems.append(f"the base or the copy of task {row.name} is missing")
    if problems and not state.dry_run:
        with state.read_lock(alone=True).take(state.waiting):
            state.cache.clear()
    return Checked(
        sound=not problems, problems=tuple(problems), blobs=len(digests), layers=len(layers)
    )


def is_unusable(task: OpenTask) -> bool:
    try:
        task.shadow.touched("")
    except DamageError:
        return True
    return False


def damaged_records(state: State) -> Iterator[tuple[Record, list[str]]]:
    """The steps and checkpoints whose saved contents are not whole, each with the paths."""
    for number, digests in references(state.ledger).items():
        lost = {digest for digest in digests - {"", UNKNOWN} if not state.store.is_whole(digest)}
        if lost and (record := records.by_id(state.ledger, number)) and not record.trimmed:
            changes = records.changes(state.ledger, record).items()
            yield record, [p for p, c in changes if any(e and e.digest in lost for e in c[:3])]
