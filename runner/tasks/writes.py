"""Writing to the workspace or a copy through the journal, and finishing what a crash interrupted.

A write has one commit point, at which the ledger learns of it. Whatever must happen after that is
stored in the journal as a follow-up, so that the next command can do it if this one is killed.
Commands write patches through `operations/apply.py`. They call this module only to flush contents,
and to make, open or remove a copy's folders.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cowtask.runner.apply.targets import Reader
from cowtask.runner.errors import TaskError
from cowtask.runner.patch import Change, Patch, dump, load
from cowtask.runner.secrets.masks import USUAL_NAMES
from cowtask.runner.state import bases, journal, records, task_rows
from cowtask.runner.state.journal import FollowUp, Journal, RightsPatch
from cowtask.runner.state.ledger import LedgerError
from cowtask.runner.state.records import Mark
from cowtask.runner.state.state import State
from cowtask.runner.tasks.scan import anywhere, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox import disk
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.shadow.shadows import hand_over
from cowtask.sandbox.shadow.spelling import files_of
from cowtask.sandbox.tree import Tree, remove_tree

if TYPE_CHECKING:
    from cowtask.runner.apply.plan import Plan
    from cowtask.runner.git.private.update import Start
    from cowtask.runner.tasks.private_git import GitWrite

UpdateLedger = Callable[[], None]
"""What the ledger learns at the commit point."""

TROUBLE = (OSError, LedgerError, TaskError, SandboxError)


def to_workspace(
    state: State,
    action: str,
    plan: "Plan",
    base: Patch,
    update_ledger: UpdateLedger,
    follow_ups: Sequence[FollowUp],
) -> None:
    """`base` is what the commit point adds to a task's base. Its contents must be durable too."""
    follow_ups = [("head", None), *follow_ups]
    tree, saved = state.workspace, base.values()
    _write(state, tree, None, action, plan.patch, update_ledger, follow_ups, plan.rights, saved)


def flush_blobs(state: State, patch: Patch) -> None:
    if patch:
        with disk.Flush() as flush:
            state.store.flush((entry for change in patch.values() for entry in change), flush)


def to_copy(
    task: OpenTask,
    action: str,
    title: str,
    plan: "Plan",
    update_ledger: UpdateLedger,
    marks: Sequence[Mark],
    git: "GitWrite | None" = None,
) -> None:
    """Write to a copy and its base, as a step of the kind `action`."""
    rows = [(path, dump(old), dump(new)) for path, (old, new) in plan.base.items()]
    more: dict[str, object] = {"marked": marks}
    if git:
        more |= {"git": git.updates, "after": task.again().row.last_step}
    # After the commit point, `_record_step` makes the step from this.
    step: FollowUp = ("step", [task.id, action, title, more, rows])
    _to_copy(task, action, plan, update_ledger, git, [step])


def to_new_copy(task: OpenTask, plan: "Plan", git: "Start") -> None:
    """Write to a copy and its base as a part of their freeze, which is no step."""
    entries = {path: change.after for path, change in plan.patch.items()}
    record = partial(bases.record, task.state.ledger, task.id, entries, ())
    _to_copy(task, "freeze", plan, record, None, [("git start", [task.id, git])], unused=True)


def _to_copy(
    task: OpenTask,
    action: str,
    plan: "Plan",
    update_ledger: UpdateLedger,
    git: "GitWrite | None",
    follow_ups: list[FollowUp],
    *,
    unused: bool = False,
) -> None:
    def update_all() -> None:
        task.override({path: change.after for path, change in plan.base.items()})
        update_ledger()

    if not (plan.patch or git or unused):
        flush_blobs(task.state, plan.base)
        with task.state.ledger.transaction(durable=True):
            update_all()
        return
    from cowtask.runner.apply.step_rights import for_copy

    patch, in_git = dict(task.sparse.on_disk(plan.patch)), {}
    if git:
        from cowtask.runner.tasks.git_files import patch_for

        in_git, follow_ups = (
            patch_for(task, git),
            [("git base", [task.id, git.updates]), *follow_ups],
        )
    with copy_tree(task) as tree:
        # A file that the user added during a run can show through. It counts as the old entry.
        shown = Reader(task.state, tree)
        patch = {path: Change(old or shown.entry(path), new) for path, (old, new) in patch.items()}
        rights = for_copy(task.state, task.id, tree, patch)
        whole, saved = patch | in_git, plan.base.values()
        _write(
            task.state, tree, task.id, action, whole, update_all, follow_ups, rights, saved, unused
        )


def put_off(state: State, verb: str, action: str, error: Exception) -> None:
    why = getattr(error, "strerror", None) or error
    state.observer.notice(f"the next command will {verb} this {action} ({why})")


def recover(state: State) -> None:
    """Finish or reverse what was interrupted. The write lock is held, so nobody is at it now."""
    for entry in journal.unfinished(state.ledger):
        task = None if entry.task is None else OpenTask.by_id(state, entry.task)
        if task:
            task.lock_steps()
            with copy_tree(task) as tree:
                stands = _settle(state, tree, entry)
        else:
            stands = _settle(state, state.workspace if entry.task is None else None, entry)
        # An undo writes the workspace and then the copy, so it matters which was reversed.
        where = f" in the copy of {task.name}" if task else ""
        did = "finished" if stands else "reversed"
        state.observer.notice(f"{did} an interrupted {entry.action}{where}")
    if state.store.leftovers():
        with state.read_lock(alone=True) as lock:
            if lock.attempt():
                state.store.sweep()


def _write(
    state: State,
    tree: Tree,
    task: int | None,
    action: str,
    patch: Patch,
    update_ledger: UpdateLedger,
    follow_ups: Sequence[FollowUp],
    rights: RightsPatch | None,
    saved: Iterable[Change],
    unused: bool = False,
) -> None:
    from cowtask.runner.apply.write import check_blobs, write

    assert not state.dry_run
    writes = journal.writes_of(patch, rights)
    check_blobs(state, writes)
    entry = journal.begin(state.ledger, action, task, writes, follow_ups)
    try:
        write(state, tree, entry, update_ledger, saved, unused=unused)
    except BaseException:
        if not _try_to_settle(state, tree, entry):
            raise
    else:
        _try_to_settle(state, tree, entry)


def _try_to_settle(state: State, tree: Tree, entry: Journal) -> bool:
    try:
        return _settle(state, tree, entry)
    except TROUBLE as error:
        stands = journal.stage_of(state.ledger, entry) == journal.DONE
        put_off(state, "tidy up after" if stands else "reverse", entry.action, error)
        return stands


def _settle(state: State, tree: Tree | None, entry: Journal) -> bool:
    from cowtask.runner.apply.settle import settle

    stands = settle(state, tree, entry) if tree else False
    for name, arguments in entry.follow_ups if stands else ():
        _FOLLOW_UPS[name](state, arguments)
    journal.end(state.ledger, entry)
    return stands


@contextmanager
def copy_tree(task: OpenTask) -> Iterator[Tree]:
    """The copy as a command would see it. The write lock is held, so no run can start."""
    if task.row.shadow != "overlay":
        with files_of(task.copy_folder) as tree:
            yield tree
        return
    from cowtask.sandbox.confine import access

    while task.mounted:
        if (fd := access.running_copy(task.runtime)) is not None:
            try:
                with Tree(fd) as tree:
                    yield tree
            finally:
                os.close(fd)
            return
        time.sleep(0.02)  # The sandbox is ending.
    overlay = task.shadow.prepare(USUAL_NAMES)
    assert not isinstance(overlay, Path)
    with access.mounted(overlay, task.state.root) as fd, Tree(fd) as tree:
        yield tree


def _advance_head(state: State, _: Any) -> None:
    from cowtask.runner.state import history

    history.advance_head(state)


def _record_step(state: State, arguments: Any) -> None:
    from cowtask.runner.tasks import steps

    number, kind, title, more, *rows = arguments  # Format 1 had no patch for the base.
    marks = [Mark(*fields) for fields in more.get("marked", ())]
    base = {path: Change(load(old), load(new)) for part in rows for path, old, new in part}
    if not (task := OpenTask.by_id(state, number)):
        return
    if not title:
        steps.catch_up(task)  # The write has recorded its own step. The rest is the command's.
    elif "git" not in more:
        steps.record(task, kind, title, marks=marks, base=base)
    elif task.row.last_step == more["after"]:
        # It may have changed no file, so only the number of steps tells whether it is recorded.
        task.lock_steps()
        found = scan(task, unsaved=anywhere)
        with state.ledger.transaction():
            steps.record(task, kind, title, marks=marks, base=base, even_if_empty=True, found=found)
            step = records.newest(state.ledger, task.id)
            assert step is not None
            records.set_git_part(state.ledger, step.id, more["git"])


def _advance_git_base(state: State, arguments: Any) -> None:
    from cowtask.runner.git.private import update
    from cowtask.runner.tasks import private_git

    number, updates = arguments
    if task := OpenTask.by_id(state, number):
        for fields in updates:
            update.advance_base(update.from_json(fields), private_git.record_folder(task))


def _start_git(state: State, arguments: Any) -> None:
    from cowtask.runner.tasks import private_git

    private_git.start(state, arguments)


def _finish_git(state: State, arguments: Any) -> None:
    from cowtask.runner.tasks import private_git

    private_git.finish(state, arguments)


def _update_git_config(state: State, arguments: Any) -> None:
    from cowtask.runner.tasks import private_git

    private_git.update_config(state, arguments)


def to_git_config(task: OpenTask, updates: Sequence[object]) -> None:
    """Change the config of a copy that is not mounted, and that of its base, both or neither."""
    state, arguments = task.state, [task.id, updates]
    assert not state.dry_run
    with state.read_lock(alone=True).take(state.waiting):
        with state.ledger.transaction(durable=True):
            follow_ups = [("git config", arguments)]
            entry = journal.begin(state.ledger, "update of git settings", None, [], follow_ups)
            journal.advance(state.ledger, entry, journal.DONE)
        _update_git_config(state, arguments)
        # A repeat after a power cut would overwrite what a later command sets.
        with state.ledger.transaction(durable=True):
            journal.end(state.ledger, entry)


def next_copy(task: OpenTask) -> Path:
    """A free place to make the copy that `swap_copy` will put in use."""
    assert not task.state.dry_run
    disk.make_folders(task.folder)
    remove_tree(task.folder / "next")
    return task.folder / "next"


def swap_copy(
    task: OpenTask,
    action: str,
    moving: Sequence[str],
    update_ledger: UpdateLedger,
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
    follow_up = ("swap", [task.id, has_next, list(moving), source, "discarded" if keep else "old"])
    if has_next and task.has_copy:
        # The old copy and base are about to go, so the new ones must outlast a power cut.
        _flush_state(state)
    with state.read_lock(alone=True).take(state.waiting):
        with state.ledger.transaction(durable=task.has_copy or source != "next"):
            entry = journal.begin(state.ledger, action, None, [], [follow_up])
            journal.advance(state.ledger, entry, journal.DONE, update_ledger)
        try:
            finish_swap(state, follow_up[1])
            journal.end(state.ledger, entry)
        except TROUBLE as error:
            put_off(state, "finish", action, error)
            if has_next:
                raise
            return
    with suppress(OSError):  # It has succeeded, and gc removes what is left.
        task.again().describe_copy()
        if action != "fork":  # That leaves nothing unused, and a try makes hundreds.
            sweep_folders(state)


def _flush_state(state: State) -> None:
    with Tree(state.folder) as tree:
        disk.flush_filesystem(tree.folder(""))


def finish_swap(state: State, arguments: Any) -> None:
    number, has_next, moving, *names = arguments
    source, aside = names or ("next", "old")  # Format 1 did not name the two folders.
    folder = state.folder / "tasks" / str(number)
    old, current, new = folder / aside, folder / "copy", folder / source
    if has_next and not new.exists():
        return
    if current.exists():
        if has_next and moving:
            hand_over(current, new, moving)
            _flush_state(state)  # What was moved must not be found in the old copy, and swept.
        remove_tree(old)
        disk.rename(current, old)
    if has_next:
        disk.rename(new, current)
    # The journal that says to do this must not end before the renames are safe.
    if old.exists() or source != "next":
        with Tree(folder) as tree:
            disk.flush(tree.folder(""))


def sweep_folders(state: State) -> None:
    """Remove the copies and layers that no task uses. The write lock is held."""
    from cowtask.runner.state import discarded
    from cowtask.sandbox.shadow import freeze

    assert not state.dry_run
    tasks = {str(row.id): row for row in task_rows.every(state.ledger)}
    set_aside = {str(each.task): each.delta for each in discarded.find(state.ledger)}
    for folder in list((state.folder / "tasks").iterdir()):
        remove_tree(folder / "old" if folder.name in tasks else folder)
        if folder.name not in set_aside:
            remove_tree(folder / "discarded")
    deltas = {row.delta for row in tasks.values() if row.delta}
    freeze.sweep(state.folder / "layers", deltas | set(set_aside.values()))


_FOLLOW_UPS: dict[str, Callable[[State, Any], None]] = {
    "head": _advance_head,
    "git": _finish_git,
    "git base": _advance_git_base,
    "git config": _update_git_config,
    "git start": _start_git,
    "step": _record_step,
    "swap": finish_swap,
}
