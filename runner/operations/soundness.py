"""Verifying the ledger, the blobs and the frozen layers."""

from dataclasses import dataclass

from cowtask.runner.operations.upkeep import references
from cowtask.runner.patches.entry import UNKNOWN
from cowtask.runner.state import history, records
from cowtask.runner.state.state import State
from cowtask.runner.tasks import rows
from cowtask.runner.tasks.opened import OpenTask
from cowtask.runner.wording import some
from cowtask.sandbox.shadow import trust


@dataclass(frozen=True, kw_only=True)
class Checked:
    """What was verified, and what is wrong with it."""

    sound: bool = True
    problems: tuple[str, ...] = ()
    blobs: int = 0
    layers: int = 0


def check(state: State) -> Checked:
    """Damaged layers are marked and remembered answers dropped, so that new work is sound."""
    ledger = state.ledger
    problems = [
        f"ledger: {text}" for (text,) in ledger.rows("PRAGMA integrity_check") if text != "ok"
    ]
    problems += [
        f"ledger: a row of {row[0]} has no owner" for row in ledger.rows("PRAGMA foreign_key_check")
    ]
    if (chain := history.read(state)).problem:
        problems.append(f"history entry {chain.first_bad}: {chain.problem}")

    needed = references(ledger)
    digests = sorted(set().union(*needed.values()) - {"", UNKNOWN})
    damaged = set()
    for done, digest in enumerate(digests, 1):
        if not state.store.is_whole(digest):
            damaged.add(digest)
        state.observer.progress("checking", done, len(digests))
    problems += _users_of(state, needed, damaged)

    layers = [path for path in (state.folder / "layers").iterdir() if "-" in path.name]
    for layer in sorted(layers):
        if paths := trust.damaged_paths(layer, state.root):
            trust.mark_damaged(layer)
            kind = layer.name.partition("-")[0]
            problems.append(f"{kind} is damaged at {some(paths)}; the next freeze makes a new one")
    for row in rows.find(ledger, "delta IS NOT NULL"):
        copy = OpenTask(state, row).copy_folder / "files"
        if not copy.is_dir() or state.folder / "layers" / str(row.delta) not in layers:
            problems.append(f"the base or the copy of task {row.name} is missing")
    if problems:
        with state.read_lock(alone=True).take(state.observer.notice):
            state.cache.clear()
    return Checked(
        sound=not problems, problems=tuple(problems), blobs=len(digests), layers=len(layers)
    )


def _users_of(state: State, needed: dict[int, set[str]], damaged: set[str]) -> list[str]:
    problems = []
    for number, digests in needed.items():
        if not (lost := digests & damaged):
            continue
        for record in records.find(state.ledger, "id = ?", number):
            changes = records.changes(state.ledger, record)
            paths = [p for p, c in changes.items() if any(e and e.digest in lost for e in c[:3])]
            where = f"{record.name} of task {record.task_name}"
            problems.append(f"{where}: the saved contents of {some(paths)} are missing or damaged")
        if number == 0:
            blobs = some(sorted(digest[:12] for digest in lost))
            problems.append(
                f"blobs that a task's base or copy needs are missing or damaged: {blobs}"
            )
    return problems
