"""Replacing a task's copy whole, through the journal, and sweeping up what is left."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cowtask.runner.apply import journal
from cowtask.runner.state import discarded
from cowtask.runner.state.state import State
from cowtask.runner.tasks import rows
from cowtask.runner.tasks.opened import OpenTask
from cowtask.runner.tasks.writing import TROUBLE, Effects, put_off
from cowtask.sandbox import disk
from cowtask.sandbox.shadow import freeze, handover
from cowtask.sandbox.tree import Tree, remove_tree


def next_copy(task: OpenTask) -> Path:
    """A free place to make the copy that `swap_copy` will put in use."""
    task.folder.mkdir(exist_ok=True)
    remove_tree(task.folder / "next")
    return task.folder / "next"


def swap_copy(
    task: OpenTask,
    action: str,
    moving: Sequence[str],
    effects: Effects,
    *,
    source: str = "next",
    keep: bool = False,
) -> None:
    """Put the copy at `source` in use, or none if none is there.

    `moving` goes from the old copy to the new. With `keep`, the old one becomes "discarded".
    """
    state = task.state
    assert not state.dry_run
    has_next = (task.folder / source).exists()
    sequel = ("swap", [task.id, has_next, list(moving), source, "discarded" if keep else "old"])
    if has_next and task.has_copy:
        # The old copy and base are about to go, so the new ones must outlast a power cut.
        _flush_state(state)
    with state.read_lock(alone=True).take(state.waiting):
        with state.ledger.transaction(durable=task.has_copy or source != "next"):
            entry = journal.begin(state.ledger, action, None, [], [sequel])
            journal.advance(state.ledger, entry, journal.DONE, effects)
        try:
            finish_swap(state, sequel[1])
            journal.end(state.ledger, entry)
        except TROUBLE as error:
            put_off(state, "finish", action, error)
            if has_next:
                raise
            return
    with suppress(OSError):  # It has succeeded, and gc removes what is left.
        task.again().describe_copy()
        sweep_folders(state)


def _flush_state(state: State) -> None:
    with Tree(state.folder) as tree:
        disk.flush_filesystem(tree.folder(""))


def finish_swap(state: State, arguments: Any) -> None:
    number, has_next, moving, *names = arguments
    source, aside = names or ("next", "old")  # Format 1 knew no others.
    folder = state.folder / "tasks" / str(number)
    old, current, new = folder / aside, folder / "copy", folder / source
    if has_next and not new.exists():
        return
    if current.exists():
        if has_next and moving:
            handover.move(current, new, moving)
            _flush_state(state)  # What was moved must not be found in the old copy, and swept.
        remove_tree(old)
        current.rename(old)
    if has_next:
        new.rename(current)
    # The journal that says to do this must not end before the renames are safe.
    if old.exists() or source != "next":
        with Tree(folder) as tree:
            disk.flush(tree.folder(""))


def forget_base(task: OpenTask) -> None:
    ledger = task.state.ledger
    ledger.run("DELETE FROM overrides WHERE task = ?", task.id)
    ledger.run("DELETE FROM recorded WHERE task = ?", task.id)
    ledger.run("UPDATE tasks SET delta = NULL, first_step = last_step + 1 WHERE id = ?", task.id)
    rows.set_facts(ledger, task.id, pending_again={})


def sweep_folders(state: State) -> None:
    """Remove the copies and layers that no task uses. The write lock is held."""
    tasks = {str(row.id): row for row in rows.find(state.ledger)}
    set_aside = {str(each.task): each.delta for each in discarded.find(state.ledger)}
    for folder in list((state.folder / "tasks").iterdir()):
        remove_tree(folder / "old" if folder.name in tasks else folder)
        if folder.name not in set_aside:
            remove_tree(folder / "discarded")
    deltas = {row.delta for row in tasks.values() if row.delta}
    freeze.sweep(state.folder / "layers", deltas | set(set_aside.values()))
