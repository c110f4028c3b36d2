"""Taking changes out of a copy: rollback, and going back to a step."""

from collections.abc import Sequence
from dataclasses import replace

from cowtask.runner.apply.merging import Sides
from cowtask.runner.apply.plan import Plan, plan
from cowtask.runner.operations import standing
from cowtask.runner.operations.outcome import Outcome, changed_paths, with_step
from cowtask.runner.operations.standing import Shifts
from cowtask.runner.patches import selectors
from cowtask.runner.patches.entry import Change, Patch, reverse
from cowtask.runner.patches.folders import with_folders
from cowtask.runner.state import records
from cowtask.runner.state.records import BACK, ROLLBACK
from cowtask.runner.tasks import gitwork, rows, steps, swapping, writing
from cowtask.runner.tasks.notes import tell
from cowtask.runner.tasks.opened import OpenTask
from cowtask.runner.tasks.scan import Scan, UnreadableError, scan
from cowtask.runner.tasks.timeline import steps_after
from cowtask.runner.wording import some
from cowtask.sandbox import disk
from cowtask.sandbox.tree import walk

_SIDES = Sides("the copy", "the earlier state")


def rollback(
    task: OpenTask, only: Sequence[str], *, reviewed: str | None = None, dry_run: bool, force: bool
) -> Outcome:
    state = task.state
    task.refuse_open_turn(force or dry_run)
    task.lock_steps()
    found = scan(task) if only or dry_run or task.running else _scan_anyhow(task)
    if reviewed is not None:
        from cowtask.runner.review import judging

        digest = judging.digest(found.patch, gitwork.compare(task, found))
        judging.check_reviewed(task, reviewed, digest)
    patch = reverse(found.patch)
    if only:
        part = selectors.taken_back(state, found.patch, selectors.choose(state, found.patch, only))
        patch = with_folders(part, patch)
    paths = changed_paths(state, patch)
    lost = () if only or task.running else _lost_with_the_copy(task, found)
    result = Outcome(
        action=ROLLBACK, subject="", task=task.name, paths=paths, lost=lost, dry_run=dry_run
    )
    if dry_run or not task.has_copy:
        return result
    steps.catch_up(task, found)

    def effects() -> None:
        if paths:
            tell(state.ledger, task.id, f"the user discarded the changes to {some(paths)}")

    if only or task.running:
        planned = plan(state, [patch], task.copy(), _SIDES)
        planned.refuse_conflicts("cannot roll that back without other changes")
        writing.to_copy(task, ROLLBACK, " ".join(("rollback", *only)), planned.patch, effects)
        result = with_step(task, result)
        return result if only else replace(result, notes=(_follow_workspace(task.again()),))

    def forget() -> None:
        if patch:
            steps.add(task, ROLLBACK, "rollback", patch)
        swapping.forget_base(task)
        rows.set_facts(state.ledger, task.id, carried={}, reported_ignored=[])
        effects()

    writing.flush_blobs(state, patch)
    swapping.next_copy(task)
    swapping.swap_copy(task, ROLLBACK, (), forget)
    return with_step(task, result)


def _lost_with_the_copy(task: OpenTask, found: Scan) -> tuple[str, ...]:
    has = {"ignored files": found.ignored, "git work": gitwork.compare(task, found).own_work}
    return tuple(what for what, any_there in has.items() if any_there)


def _scan_anyhow(task: OpenTask) -> Scan:
    """The copy is about to go, so paths that are closed to their owner may be opened."""
    try:
        return scan(task, thorough=True)
    except UnreadableError:
        for path, (tree, stat) in walk(task.shadow.files):
            if stat.is_folder or stat.is_file:
                readable = 0o500 if stat.is_folder else 0o400
                disk.set_folder_mode(tree.place(path), stat.mode & 0o777 | readable)
        return scan(task.again(), thorough=True)


def _follow_workspace(task: OpenTask) -> str:
    from cowtask.runner.operations.sync import sync

    sync(task, markers=False, dry_run=False, force=True)
    return "the sandbox is running, so ignored files and .git stay as they are"


def plan_back(task: OpenTask, step: int, source: OpenTask) -> Plan:
    """What takes `task` back to a step of `source`, which is itself or was forked to make it."""
    if step == 0:
        patches = [reverse(scan(task).patch)]
    else:
        # What a sync brought in is the user's work, and would look like the task's if it went.
        later = [each for each in steps_after(source, step) if each.kind != records.SYNC]
        patches = [reverse(records.patch(task.state.ledger, each)) for each in reversed(later)]
    planned = plan(task.state, patches, task.copy(), _SIDES)
    planned.refuse_conflicts(
        f"cannot go back to step {step}: the workspace's later edits are in the copy",
        f"`task show {source.name} --step {step} --file PATH` prints a file as it was",
    )
    return planned


def _left_behind(task: OpenTask, step: int, patch: Patch) -> Shifts:
    """The changes that going back undoes, newest first. The base keeps what was committed."""
    ledger, shifts = task.state.ledger, {}
    query = "SELECT path, step FROM overrides WHERE task = ?"
    committed = {} if step else dict(ledger.rows(query, task.id))
    for later in reversed(steps_after(task, step or task.row.first_step - 1)):
        if later.kind != records.SYNC and not later.trimmed:
            shifts[later.id] = {
                path: Change(each.standing, each.before)
                for path, each in records.changes(ledger, later).items()
                if path in patch and later.number > committed.get(path, 0)
            }
    return shifts


def back(task: OpenTask, step: int, *, dry_run: bool, force: bool) -> Outcome:
    from cowtask.runner.tasks.freezing import with_copy

    task.refuse_open_turn(force or dry_run)
    task = with_copy(task)
    steps.catch_up(task)
    patch = plan_back(task, step, task).patch
    paths = changed_paths(task.state, patch)

    marks = standing.with_consequences(task.state, _left_behind(task, step, patch))

    def effects() -> None:
        records.set_standing(task.state.ledger, standing.sides_of(marks, 1))
        note = f"the user put the files back as they were at step {step} ({some(paths)})"
        tell(task.state.ledger, task.id, note)

    if patch and not dry_run:
        writing.to_copy(
            task, BACK, f"back to step {step}", patch, effects, marked=standing.as_facts(marks)
        )
    notes = ("ignored files and .git stay as they are",)
    result = Outcome(
        action=BACK,
        subject=f"step {step}",
        task=task.name,
        paths=paths,
        notes=notes,
        dry_run=dry_run,
    )
    return with_step(task, result)
