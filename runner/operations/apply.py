"""The one apply, through which every command writes.

A command opens an `Apply`, which takes the lock and recovers from any crash. It then hands over a
proposal, for the workspace or for a task's copy:

    with Apply(workspace, dry_run=dry_run) as apply:
        task = apply.task(name, force=force)
        plan = apply.to_copy(task, ToCopy(kind, title, [Part(patch)], sides, refusal))

The apply merges the proposal's patches into the target as it is now, refuses if there is a
conflict, stops there in a dry run, and otherwise writes all or nothing through the journal.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Self

from cowtask.runner.apply.merge import Sides
from cowtask.runner.apply.plan import Part, Plan, plan_parts
from cowtask.runner.operations import preview
from cowtask.runner.patch import Patch
from cowtask.runner.state.journal import FollowUp
from cowtask.runner.state.notes import tell
from cowtask.runner.state.records import Mark
from cowtask.runner.tasks import steps, writes
from cowtask.runner.tasks.private_git import GitWrite
from cowtask.runner.tasks.scan import Scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace


class ToWorkspace(ABC):
    """A proposal for the workspace. The apply calls these methods in their order here."""

    action: str
    """commit, undo or redo."""
    base_patch: Patch
    """The patch by which the task's base advances. Its contents must become durable too."""

    @abstractmethod
    def plan(self) -> Plan:
        """What the patch makes of the workspace as it is now, with the access rights."""

    @abstractmethod
    def refuse(self, plan: Plan) -> None:
        """Raise an error if the plan has conflicts."""

    def is_empty(self) -> bool:
        """Whether there is nothing to write and nothing to record."""
        return False

    def prepare(self) -> Sequence[FollowUp]:
        """Get ready for the write. Returns what must be done after its commit point."""
        return ()

    @abstractmethod
    def record(self, plan: Plan) -> None:
        """Tell the ledger, within the transaction of the commit point."""


class ToCopy:
    """A proposal for a task's copy, which becomes one step. A command may extend the methods."""

    def __init__(
        self,
        kind: str,
        title: str,
        parts: Sequence[Part],
        sides: Sides,
        refusal: str = "",
        *,
        hint: str | None = None,
        note: str | None = None,
        markers: bool = False,
    ) -> None:
        """`refusal` and `hint` make the error for a conflict. `note` is told to the agent."""
        self.kind, self.title, self.parts = kind, title, parts
        self.sides, self.markers = sides, markers
        self._refusal, self._hint, self._note = refusal, hint, note

    def refuse(self, task: OpenTask, plan: Plan) -> None:
        """Raise an error if the plan has conflicts, or is not what the command was meant to do."""
        plan.refuse_conflicts(self._refusal, self._hint)

    def is_empty(self, plan: Plan) -> bool:
        """Whether there is nothing to write and nothing to record."""
        return not (plan.patch or plan.base)

    def git(self, task: OpenTask, plan: Plan) -> GitWrite | None:
        """What the step also writes to the copy's `.git`."""
        return None

    def marks(self, task: OpenTask, plan: Plan) -> Sequence[Mark]:
        """What the step undoes or redoes of other records."""
        return ()

    def record(self, task: OpenTask, plan: Plan) -> None:
        """Tell the ledger, within the transaction of the commit point."""
        if self._note:
            tell(task.state.ledger, task.id, self._note)


class Apply(ExitStack):
    """One command's turn at writing. A dry run is only a reader, and cannot change the ledger."""

    def __init__(self, workspace: OpenWorkspace, *, dry_run: bool = False, trim: bool = True):
        super().__init__()
        self.dry_run = dry_run
        self._opening = (
            workspace.reading()
            if dry_run
            else workspace.writing(trim=trim, once_locked=preview.refuse_if_changed)
        )
        self._caught_up: set[int] = set()

    def __enter__(self) -> Self:
        self.state = self.enter_context(self._opening)
        if self.dry_run:
            self.state.make_dry()
        return self

    def task(self, name: str, *, force: bool) -> OpenTask:
        """A task to change. While its turn is open, that takes `force`."""
        task = OpenTask.named(self.state, name)
        task.refuse_open_turn(force or self.dry_run)
        preview.note_open_turn(lambda: task.activity == "working")
        task.lock_steps()
        if not (force or self.dry_run):
            steps.let_server_finish(task)
        return task

    def catch_up(self, task: OpenTask, found: Scan | None = None) -> None:
        """Record what no step holds yet. Every write does this first, unless it was done."""
        if task.id not in self._caught_up:
            steps.catch_up(task, found)
            self._caught_up.add(task.id)

    def to_workspace(self, proposal: ToWorkspace) -> Plan:
        plan = proposal.plan()
        preview.would_write(plan.patch, proposal.base_patch)
        proposal.refuse(plan)
        if not (self.dry_run or proposal.is_empty()):
            record, follow_ups = partial(proposal.record, plan), proposal.prepare()
            writes.to_workspace(
                self.state, proposal.action, plan, proposal.base_patch, record, follow_ups
            )
        return plan

    def to_copy(self, task: OpenTask, proposal: ToCopy) -> Plan:
        if task.row.origin:
            task = self.with_copy(task)  # Its files are not those of the workspace.
        self.catch_up(task)
        plan = self.plan(task, proposal)
        proposal.refuse(task, plan)
        git = proposal.git(task, plan) if task.has_copy else None
        if self.dry_run or (proposal.is_empty(plan) and not git):
            return plan
        if not task.has_copy:
            # There is something to write, so freeze a copy now and plan again against it.
            return self.to_copy(self.with_copy(task), proposal)
        record, marks = partial(proposal.record, task, plan), proposal.marks(task, plan)
        writes.to_copy(task, proposal.kind, proposal.title, plan, record, marks, git)
        return plan

    def plan(self, task: OpenTask, proposal: ToCopy) -> Plan:
        """What a proposal would make of the copy, or of the one that a freeze would give."""
        if task.has_copy:
            copy, base = task.copy(), task.base(quick=True)
        else:
            from cowtask.runner.tasks.freeze import MaskedWorkspace

            copy = base = MaskedWorkspace(self.state)
        parts, sides = proposal.parts, proposal.sides
        plan = plan_parts(self.state, parts, copy, base, sides, markers=proposal.markers)
        preview.would_write(plan.patch, plan.base)
        return plan

    def with_copy(self, task: OpenTask) -> OpenTask:
        """The task, frozen first if it is new or was rolled back. A dry run freezes nothing."""
        if task.has_copy or self.dry_run:
            return task
        from cowtask.runner.tasks.freeze import with_copy

        return with_copy(task)

    def replace_copy(
        self,
        task: OpenTask,
        action: str,
        record: Callable[[], None],
        *,
        source: str = "next",
        keep: bool = False,
    ) -> None:
        """Put another folder of the task in its copy's place, or none. See `writes.swap_copy`."""
        if not self.dry_run:
            writes.swap_copy(task, action, (), record, source=source, keep=keep)
