"""Planning several patches for a copy, one after another, with what they do to its base.

Status is the difference between base and copy. So when the user's edits enter or leave a copy, they
must enter or leave its base too. Otherwise the task would seem to have made or reverted them.
"""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from cowtask.runner.apply.merge import Sides
from cowtask.runner.apply.plan import Plan, plan
from cowtask.runner.apply.targets import Overridden, Target
from cowtask.runner.patch import Change, Entry, Patch
from cowtask.runner.state.state import State


class Part(NamedTuple):
    """One patch for the copy."""

    patch: Patch
    base: Patch = MappingProxyType({})
    """The patch that is applied to the base at the same time."""
    restores: Callable[[str], bool] = lambda path: False
    """Says at which paths the patch brings back earlier work of the task's."""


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

    def entry(self, path: str) -> Entry | None:
        return self.target.entry(path)

    def add(self, patch: Patch) -> None:
        for path, (old, new) in patch.items():
            self._old.setdefault(path, old)
            self._new[path] = new

    def patch_to(self, entries: Mapping[str, Entry | None]) -> dict[str, Change]:
        return {path: Change(self.entry(path), entry) for path, entry in entries.items()}


def plan_parts(
    state: State, parts: Sequence[Part], copy: Target, base: Target, sides: Sides, *, markers: bool
) -> Plan:
    planner = _Planner(state, copy, base, sides, markers)
    for part in parts:
        planner.add(part)
    return planner.result()


class _Planner:
    def __init__(
        self, state: State, copy: Target, base: Target, sides: Sides, markers: bool
    ) -> None:
        self._state, self._sides, self._markers = state, sides, markers
        self._copy, self._base = _Draft(copy), _Draft(base)
        self._conflicts: dict[str, tuple[str, ...]] = {}
        self._plans: list[Plan] = []

    def result(self) -> Plan:
        plans = self._plans
        return Plan(
            {path: c for path, c in self._copy.patch.items() if path not in self._conflicts},
            self._conflicts,
            merged=sorted({path for each in plans for path in each.merged}),
            marked=sorted({path for each in plans for path in each.marked}),
            kept=sorted({path for each in plans for path in each.kept}),
            base=self._base.patch,
        )

    def add(self, part: Part) -> None:
        planned = self._plan(part.patch, self._copy, markers=self._markers)
        stale = [
            path
            for path in planned.conflicts
            if path in part.patch and part.restores(path)
            if self._base.entry(path) == self._copy.entry(path)
        ]
        if stale:
            # The task has followed the workspace since, so its earlier work needs its earlier base.
            old = {path: part.patch[path].before for path in stale}
            for draft in (self._base, self._copy):
                self._accept(self._plan(draft.patch_to(old), draft), draft)
            planned = self._plan(part.patch, self._copy)
        self._accept(planned, self._copy)
        self._plans.append(planned)
        # A folder that stays in the copy stays in the base, or it would be the task's change.
        self._move_base({p: c for p, c in part.base.items() if p not in planned.kept}, part.patch)

    def _move_base(self, base: Patch, in_copy: Patch) -> None:
        if all(self._base.entry(path) == change.before for path, change in base.items()):
            self._base.add(base)
            return
        planned = self._plan(base, self._base)
        # Where the copy returns exactly to an earlier version, the base returns to the version that
        # it had then, even if a commit has changed it since.
        exact = {
            path: base[path].after
            for path in planned.conflicts.keys() & base.keys() & in_copy.keys()
            if self._copy.entry(path) == in_copy[path].after
        }
        if exact:
            planned = self._plan({**base, **self._base.patch_to(exact)}, self._base)
        self._accept(planned, self._base)

    def _plan(self, patch: Patch, draft: _Draft, *, markers: bool = False) -> Plan:
        rest = {path: change for path, change in patch.items() if path not in self._conflicts}
        return plan(self._state, [rest], draft.target, self._sides, markers=markers)

    def _accept(self, planned: Plan, draft: _Draft) -> None:
        self._conflicts |= planned.conflicts
        draft.add(planned.patch)
