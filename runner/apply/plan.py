"""Planning: what patches would make of a target as it is now. Nothing is written to it.

`plan` does that for one target. `plan_parts` does it for a copy and its base together.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from types import MappingProxyType

from cowtask.lazy import NamedTuple
from cowtask.runner.apply.merge import COMMIT_SIDES, SYNC_SIDES, Merged, Sides, merge
from cowtask.runner.apply.targets import Overridden, Target
from cowtask.runner.changes.moves import listing
from cowtask.runner.errors import ConflictError
from cowtask.runner.patch import FOLDER, Change, Entry, Patch, depth_first, is_file, is_folder
from cowtask.runner.state.journal import RightsPatch
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.state.state import State
from cowtask.sandbox.paths import ancestors, join, parent
from cowtask.sandbox.shadow.spelling import is_spelt_so, spelt_twice

Merge = Callable[[State, str, Change, Entry | None, Sides], Merged]

_NAMED_CONFLICTS = 50


class Plan(NamedTuple):
    patch: dict[str, Change]
    """From the target as it is to what it would become, without the paths in conflict."""
    conflicts: dict[str, tuple[str, ...]]
    merged: list[str]
    """Files that would hold edits of both sides."""
    marked: list[str]
    """Files that would hold conflict markers."""
    kept: list[str]
    """Folders that stay though they were to go, since they hold something else."""
    base: Patch = MappingProxyType({})
    """For a copy: the patch that is applied to its base at the same time."""
    rights: RightsPatch = MappingProxyType({})
    """For the workspace: the access rights that each path has, and those that it gets."""

    def notes(self) -> list[str]:
        return [f"{path}/ stays, since it holds other files" for path in self.kept]

    def refuse_conflicts(self, what: str, hint: str | None = None) -> None:
        if self.conflicts:
            paths = sorted(self.conflicts)
            named = [f"{p} ({'; '.join(self.conflicts[p])})" for p in paths[:_NAMED_CONFLICTS]]
            more = f" and {len(paths) - len(named)} more" if len(paths) > len(named) else ""
            raise ConflictError(f"{what}, at: {', '.join(named)}{more}", hint=hint, paths=paths)


class _Planner:
    def __init__(self, target: Target, ambiguous: set[str], sides: Sides) -> None:
        self._target, self._ambiguous, self._sides = target, ambiguous, sides
        self.old: dict[str, Entry | None] = {}
        self.new: dict[str, Entry | None] = {}
        self.conflicts: dict[str, tuple[str, ...]] = {}
        self.kept: set[str] = set()

    def now(self, path: str) -> Entry | None:
        if path not in self.old:
            doubtful = self._ambiguous and not self._ambiguous.isdisjoint((path, *ancestors(path)))
            absent = doubtful and not is_spelt_so(self._target.names, path)
            self.old[path] = self.new[path] = None if absent else self._target.entry(path)
        return self.new[path]

    def keep_folders_in_use(self, was_folder: dict[str, Entry]) -> None:
        holding = {parent(path) for path, entry in self.new.items() if entry}
        for path in sorted(was_folder, key=depth_first, reverse=True):
            names = self._target.names(path) if is_folder(self.old[path]) else []
            if path in holding or any(join(path, name) not in self.new for name in names):
                if self.new[path] is None:
                    self.kept.add(path)
                else:
                    self.conflicts[path] = (f"the folder holds other files in {self._sides.ours}",)
                self.new[path] = was_folder[path]
                holding.add(parent(path))

    def make_folders_for(self, paths: Iterable[str]) -> None:
        for path in paths:
            missing = list(takewhile(lambda above: self.now(above) is None, ancestors(path)))
            nearest = parent((missing or [path])[-1])
            entry = self.now(nearest) if nearest else Entry(FOLDER, 0o777)
            if entry and is_folder(entry):
                self.new.update(dict.fromkeys(missing, Entry(FOLDER, entry.mode & self._modes)))
            else:
                self.conflicts[path] = (f"{nearest} is not a folder in {self._sides.ours}",)
                self.new[path] = self.old[path]

    @cached_property
    def _modes(self) -> int:
        """A folder that must be made again is no more open than the one it is in."""
        root = self._target.entry("")
        return (root.mode if root else 0o755) & 0o755 | 0o700


def plan(
    state: State,
    patches: Iterable[Patch],
    target: Target,
    sides: Sides,
    *,
    merge: Merge = merge,
    markers: bool = False,
) -> Plan:
    """Merge patches, one after another, into a target."""
    patches = list(patches)
    planner = _Planner(target, spelt_twice({path for patch in patches for path in patch}), sides)
    merged, marked = set(), set()
    for patch in patches:
        was_folder, written = {}, []
        for path, change in patch.items():
            ours = planner.now(path)
            if change.before == change.after or path in planner.conflicts:
                continue
            result = merge(state, path, change, ours, sides)
            if result.conflicts and not (markers and result.entry):
                planner.conflicts[path] = result.conflicts
                continue
            if result.conflicts:
                marked.add(path)
            elif result.blended:
                merged.add(path)
            planner.new[path] = result.entry
            if ours and is_folder(ours) and not is_folder(result.entry):
                was_folder[path] = ours
            if result.entry and not ours:
                written.append(path)
        if was_folder:
            planner.keep_folders_in_use(was_folder)
        planner.make_folders_for(written)
    changes = {
        path: Change(planner.old[path], new)
        for path, new in planner.new.items()
        if new != planner.old[path] and path not in planner.conflicts
    }
    kept = sorted(path for path in planner.kept if planner.new[path])
    return Plan(changes, planner.conflicts, sorted(merged), sorted(marked), kept)


def moved_files(state: State, patch: Patch) -> dict[str, str]:
    """The new path of each moved file."""
    return {
        item.old_path: item.path
        for item in listing(state, patch).items
        if item.old_path and is_file(item.after)
    }


def with_users_edits(
    state: State, patch: Patch, workspace: Target, merge: Merge
) -> tuple[dict[str, Change], list[str], dict[str, tuple[str, ...]]]:
    """A commit's patch whose moves take the workspace's edits along; merged paths; conflicts."""
    result, merged, conflicts = dict(patch), [], {}
    for old, new in moved_files(state, patch).items():
        base, ours = patch[old].before, workspace.entry(old)
        if ours != base and is_file(ours):
            found = merge(state, old, Change(base, patch[new].after), ours, COMMIT_SIDES)
            if found.conflicts:
                conflicts[old] = (*found.conflicts, f"the task moved it to {new}")
            else:
                result[old], result[new] = Change(ours, None), Change(None, found.entry)
                merged += [new] * found.blended
    return result, merged, conflicts


def along_moves(state: State, edits: Patch, own: Patch) -> dict[str, Change]:
    """A sync's patch, in which an edit of either side follows a file that the other has moved."""

    def edited(patch: Patch, gone_in: Patch) -> set[str]:
        paths = (path for path, change in patch.items() if all(map(is_file, change)))
        gone = (path for path in paths if path in gone_in and not gone_in[path].after)
        # A secret's mask is tied to its path, so an edit with masks cannot move.
        return {path for path in gone if not holds_secrets(state, path)}

    result = dict(edits)
    users, tasks = edited(edits, own), edited(own, edits)
    for old, new in moved_files(state, own).items() if users else ():
        if old in users and new not in edits:
            result[new] = result.pop(old)
    for old, new in moved_files(state, edits).items() if tasks else ():
        if old in tasks and new not in own:
            theirs = Change(edits[old].before, edits[new].after)
            found = merge(state, new, theirs, own[old].after, SYNC_SIDES)
            if not found.conflicts:
                result[old], result[new] = Change(own[old].after, None), Change(None, found.entry)
    return result


class Part(NamedTuple):
    """One patch for a copy.

    Status is the difference between base and copy. So when the user's edits enter or leave a copy,
    they must enter or leave its base too. Otherwise the task would seem to have made them.
    """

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
    planner = _CopyPlanner(state, copy, base, sides, markers)
    for part in parts:
        planner.add(part)
    return planner.result()


class _CopyPlanner:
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
            # The base was frozen anew since that work. The old entry goes back into base and copy,
            # so that the patch applies.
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
