"""Rollback: discarding a task's changes, and putting back what a whole rollback set aside."""

from collections.abc import Sequence
from dataclasses import replace

from cowtask.runner.apply.merge import Sides
from cowtask.runner.apply.plan import plan
from cowtask.runner.changes import selectors
from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.operations import drop, undo_model
from cowtask.runner.operations.outcome import Outcome, with_step
from cowtask.runner.operations.sync import sync
from cowtask.runner.operations.undo_model import Request
from cowtask.runner.patch import Patch, reverse, with_folders
from cowtask.runner.review import verdicts
from cowtask.runner.state import discarded, records, task_rows
from cowtask.runner.state.notes import tell
from cowtask.runner.state.records import ROLLBACK, Record
from cowtask.runner.tasks import other_vcs, private_git, steps, writes
from cowtask.runner.tasks.scan import Scan, UnreadableError, anywhere, edited_secrets, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.worktrees import storage
from cowtask.runner.wording import some
from cowtask.sandbox import disk
from cowtask.sandbox.tree import walk

_SIDES = Sides("the copy", "the earlier state")
# What a task remembers apart from its copy. Its other facts go and return with the copy.
_OUTLASTS_A_COPY = ("options", "settings", "visits", "calls")


def rollback(task: OpenTask, only: Sequence[str], *, reviewed: str | None, force: bool) -> Outcome:
    state = task.state
    task.refuse_open_turn(force or state.dry_run)
    task.lock_steps()
    if reviewed is not None:
        found = scan(task)
        digest = verdicts.digest(found.patch, private_git.compare(task, found))
        verdicts.check_reviewed(task, reviewed, digest)
    in_place = bool(only) or task.running
    found = scan(task, unsaved=anywhere) if in_place or state.dry_run else _scan_all(task)
    task, found, dropped = drop.drop(task, found, only)
    patch = reverse(found.patch)
    if only:
        rest = drop.other_selectors(task, found, only, dropped)
        choices = selectors.choose(state, found.patch, rest) if rest else []
        patch = with_folders(selectors.taken_back(state, found.patch, choices), patch)
    paths = tuple(dict.fromkeys((*changed_paths(state, patch), *dropped.paths)))
    result = Outcome(
        action=ROLLBACK,
        subject="",
        task=task.name,
        paths=paths,
        lost=dropped.lost if in_place else _beside_the_changes(task, found),
        notes=dropped.notes,
        dry_run=state.dry_run,
    )
    if state.dry_run or not task.has_copy:
        return result
    steps.catch_up(task, found)

    def effects() -> None:
        if paths:
            tell(state.ledger, task.id, f"the user discarded the changes to {some(paths)}")

    if not in_place:
        storage.gather(task, found)
        _set_aside(task, patch, bool(patch or result.lost), effects)
        return with_step(task, result)
    planned = plan(state, [patch], task.copy(), _SIDES)
    planned.refuse_conflicts("cannot roll that back without other changes")
    writes.to_copy(task, ROLLBACK, " ".join(("rollback", *only)), planned.patch, effects)
    if planned.patch or len(dropped.large) > len(dropped.unsaved):
        result = with_step(task, result)
    if only:
        return result
    sync(task.again(), markers=False, force=True)
    note = "the sandbox is running, so ignored files and .git stay as they are"
    return replace(result, notes=(*result.notes, note))


def _beside_the_changes(task: OpenTask, found: Scan) -> tuple[str, ...]:
    has = {"ignored files": found.ignored, "git work": private_git.compare(task, found).own_work}
    lost = (what for what, any_there in has.items() if any_there)
    return (*lost, *other_vcs.losses(task, found.other_vcs))


def _scan_all(task: OpenTask) -> Scan:
    """The copy is about to go, so paths that are closed to their owner may be opened."""
    try:
        return scan(task, thorough=True, unsaved=anywhere)
    except UnreadableError:
        for path, (tree, stat) in walk(task.shadow.files):
            if stat.is_folder or stat.is_file:
                readable = 0o500 if stat.is_folder else 0o400
                disk.set_folder_mode(tree.place(path), stat.mode & 0o777 | readable)
        return scan(task.again(), thorough=True, unsaved=anywhere)


def _set_aside(task: OpenTask, patch: Patch, has_work: bool, effects: writes.Effects) -> None:
    ledger = task.state.ledger

    def forget() -> None:
        if has_work:
            steps.add(task, ROLLBACK, "rollback", patch)
            discarded.add(ledger, task.id)
        writes.forget_base(task)
        task_rows.set_facts(ledger, task.id, carried={}, reported_ignored=[])
        effects()

    writes.flush_blobs(task.state, patch)
    writes.next_copy(task)
    writes.swap_copy(task, ROLLBACK, (), forget, keep=has_work)


def can_put_back(task: OpenTask, step: Record) -> bool:
    """Whether the copy that this rollback set aside is there, and would replace no newer work."""
    ledger = task.state.ledger
    if not any(each.record == step.id for each in discarded.find(ledger, task.id)):
        return False
    if step.trimmed or task.running or task.in_step or not (task.folder / "discarded").is_dir():
        return False
    if any(each.standing != each.after for each in records.changes(ledger, step).values()):
        return False
    task.lock_steps()
    found = scan(task)
    # A run that only looked leaves caches behind, which are not worth more than the task's work.
    committed = records.checkpoints(ledger, "task = ? AND id > ?", task.id, step.id)
    own = set(_beside_the_changes(task, found)) - {"ignored files"}
    return not (committed or found.patch or own or edited_secrets(found))


def put_back(task: OpenTask, request: Request, step: Record, title: str) -> Outcome:
    """Reverse a whole rollback: base, files, ignored files and git are exactly as they were."""
    state, ledger = task.state, task.state.ledger
    shifts = undo_model.shifts(state, [step], (), undo=True)
    patch = shifts.get(step.id, {})
    replaced = [p + "/" * folder for p, folder in scan(task).ignored.items()]
    result = Outcome(
        action=request.action,
        subject=title,
        task=task.name,
        paths=changed_paths(state, patch),
        notes=(f"the ignored {some(replaced)} gave way to the earlier copy",) * bool(replaced),
        dry_run=state.dry_run,
    )
    if state.dry_run:
        return result
    steps.catch_up(task)

    def restore() -> None:
        marked = undo_model.as_facts(shifts)
        steps.add(
            task, request.action, f"{request.action} {title}", patch, facts={"marked": marked}
        )
        undo_model.note(state, request, step, title, shifts)
        writes.forget_base(task)
        facts = discarded.restore(ledger, task.id)
        task_rows.replace_facts(ledger, task.id, facts, but=_OUTLASTS_A_COPY)

    writes.swap_copy(task, request.action, (), restore, source="discarded")
    return with_step(task, result)
