"""Planning the reversal of steps in a copy, and of what they did to its base.

Status is the difference between base and copy. So when the workspace's edits leave a copy, they
must leave its base too, or the task would seem to have taken them back.
"""

from collections.abc import Callable, Mapping

from cowtask.runner.apply.merge import Sides
from cowtask.runner.apply.plan import Plan, plan
from cowtask.runner.apply.targets import Overridden, Target
from cowtask.runner.patch import Change, Entry, Patch
from cowtask.runner.state.records import BACK, ROLLBACK, UNDO
from cowtask.runner.tasks.task import OpenTask

TAKES_WORK_OUT = (ROLLBACK, BACK, UNDO)
"""The kinds of step whose reversal brings back work of the task's."""


class _Draft:
    """A target as the plans so far would leave it."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._old: dict[str, Entry | None] = {}
        self._new: dict[str, Entry | None] = {}

    @property
    def target(self) -> Target:
        return Overridden(self._target, self._new)

    @property
    def patch(self) -> dict[str, Change]:
        old = self._old
        return {path: Change(old[path], new) for path, new in self._new.items() if new != old[path]}

    def add(self, patch: Patch) -> None:
        for path, (old, new) in patch.items():
            self._old.setdefault(path, old)
            self._new[path] = new

    def forcing(self, entries: Mapping[str, Entry | None]) -> dict[str, Change]:
        return {path: Change(self.target.entry(path), entry) for path, entry in entries.items()}


class Reversal:
    """Patches, applied one after another to a task's copy."""

    def __init__(self, task: OpenTask, sides: Sides) -> None:
        self._state, self._sides = task.state, sides
        self._copy, self._base = _Draft(task.copy()), _Draft(task.base())
        self._conflicts: dict[str, tuple[str, ...]] = {}

    @property
    def plan(self) -> Plan:
        patch = {p: change for p, change in self._copy.patch.items() if p not in self._conflicts}
        return Plan(patch, self._conflicts, [], [], [])

    @property
    def base_patch(self) -> dict[str, Change]:
        return self._base.patch

    def apply(self, patch: Patch, base: Patch, restores: Callable[[str], bool]) -> None:
        """`base` goes to the base. `restores` says where `patch` brings back the task's work."""
        planned = self._plan(patch, self._copy)
        stale = [
            path
            for path in planned.conflicts
            if path in patch and restores(path)
            if self._base.target.entry(path) == self._copy.target.entry(path)
        ]
        if stale:
            # The task has followed the workspace since, so its work needs its old base again.
            old = {path: patch[path].before for path in stale}
            for draft in (self._base, self._copy):
                draft.add(self._accept(self._plan(draft.forcing(old), draft)))
            planned = self._plan(patch, self._copy)
        self._copy.add(self._accept(planned))
        planned = self._plan(base, self._base)
        # Where the copy is exactly as it was, so is its base, whatever was committed since.
        exact = {
            path: base[path].after
            for path in planned.conflicts.keys() & base.keys() & patch.keys()
            if self._copy.target.entry(path) == patch[path].after
        }
        if exact:
            planned = self._plan({**base, **self._base.forcing(exact)}, self._base)
        self._base.add(self._accept(planned))

    def _plan(self, patch: Patch, draft: _Draft) -> Plan:
        rest = {path: change for path, change in patch.items() if path not in self._conflicts}
        return plan(self._state, [rest], draft.target, self._sides)

    def _accept(self, planned: Plan) -> Patch:
        self._conflicts |= planned.conflicts
        return planned.patch
