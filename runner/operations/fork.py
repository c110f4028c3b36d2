"""`task fork`: starting a task from another, as it is or as one of its steps left it."""

from functools import partial

from cowtask.runner.operations.apply import Apply
from cowtask.runner.operations.back import reversal_to, warnings
from cowtask.runner.operations.relocate import relocate
from cowtask.runner.operations.rm import throwaway
from cowtask.runner.runs.options import without_fixed_ports
from cowtask.runner.state import bases, records, task_rows
from cowtask.runner.state.records import OUTSIDE
from cowtask.runner.tasks import private_git, questions, steps, writes
from cowtask.runner.tasks.task import OpenTask, check_name, refuse_taken
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.tasks.worktrees import storage
from cowtask.sandbox import disk
from cowtask.sandbox.shadow.copier import copy_items
from cowtask.sandbox.tree import Found, Tree, View, walk


def fork(
    workspace: OpenWorkspace,
    source: str,
    name: str,
    step: int | None,
    *,
    dry_run: bool,
    force: bool,
) -> None:
    """The new task has the same base, and its own copy of the changes, `.git` and the home."""
    with Apply(workspace, dry_run=dry_run) as apply:
        state, ledger = apply.state, apply.state.ledger
        check_name(name)
        refuse_taken(ledger, name)
        task = apply.task(source, force=force)
        apply.catch_up(task)
        reversal = None if step is None else reversal_to(apply, task, step)
        if reversal and step is not None:
            plan = apply.plan(task, reversal)
            reversal.refuse(task, plan)  # Before anything is copied.
            for warning in warnings(task, step, plan):
                state.observer.notice(warning)
        if dry_run:
            return
        task = apply.with_copy(task)
        with throwaway(state) as new:
            new = copy_task(apply, task, new)
            storage.fork(task, new)
            if reversal:
                apply.to_copy(new, reversal)
            # The new task's first step holds all that it starts with, apart from its base.
            with ledger.transaction(durable=True):
                records.remove(ledger, records.steps(ledger, new.id))
                bases.record_only_the_base(ledger, new.id)
                task_rows.update(ledger, new.id, name=name, last_step=0)
                new, at = OpenTask.named(state, name), "" if step is None else f" at step {step}"
                steps.record(new, OUTSIDE, f"forked from {source}{at}")
            new.describe_copy()


def copy_task(apply: Apply, task: OpenTask, new: OpenTask) -> OpenTask:
    """Give a new task the base, the copy, `.git` and the home of another, but no step."""
    ledger, row = task.state.ledger, task.row
    progress = partial(task.state.observer.progress, "forking")
    folder = writes.next_copy(new)
    task.shadow.fork(folder, progress)
    private_git.fork(task, folder)
    questions.inherit_answers(task, new)
    if task.home.exists():
        disk.make_folder(new.home)
        with Tree(task.home) as home:
            copy_items(list(walk(_Readable(home))), new.home, progress, layer=True)

    def inherit() -> None:
        task_rows.update(
            ledger,
            new.id,
            delta=row.delta,
            frozen_at=row.frozen_at,
            shadow=row.shadow,
            isolation=row.isolation,
            options=without_fixed_ports(row.options),
            git=row.git,
            carried=row.carried,
            marked=row.marked,
            branch=row.branch,
            origin=row.origin,
            resolved=row.resolved,
        )
        new.override(task.overrides)

    apply.replace_copy(new, "fork", inherit)
    new = new.again()
    relocate(task, new)
    return new


class _Readable:
    """A view without what is closed to its owner, as an overlay's work folder is."""

    def __init__(self, view: View) -> None:
        self._view = view

    def find(self, path: str) -> Found | None:
        found = self._view.find(path)
        needed = 0o500 if found and found.stat.is_folder else 0o400
        usable = found and (found.stat.is_special or found.stat.mode & needed == needed)
        return found if usable else None

    def names(self, folder: str) -> list[str]:
        return self._view.names(folder)
