"""`task sync`: the patch from base to workspace, to the copy and its base, with git's history."""

from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING

from cowtask.lazy import replace
from cowtask.runner.apply.merge import SYNC_SIDES, in_users_style
from cowtask.runner.apply.plan import Part, Plan, along_moves, moved_files
from cowtask.runner.changes.code import Code
from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.git.formats.refs import NO_OBJECT
from cowtask.runner.operations.apply import Apply, ToCopy
from cowtask.runner.operations.outcome import Outcome
from cowtask.runner.patch import Change, Patch, is_folder, is_leaf
from cowtask.runner.review import breaks, conflicts
from cowtask.runner.state import task_rows
from cowtask.runner.state.notes import tell
from cowtask.runner.state.records import SYNC
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.state.state import State
from cowtask.runner.tasks import branches, hidden_files, private_git, writes
from cowtask.runner.tasks.edits import workspace_edits
from cowtask.runner.tasks.ignores import (
    base_ignores,
    is_ignored,
    workspace_ignores,
)
from cowtask.runner.tasks.scan import Scan, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.wording import some
from cowtask.sandbox.paths import ancestors

if TYPE_CHECKING:
    from cowtask.runner.tasks.commits.follow import Follow


def sync(
    workspace: OpenWorkspace, name: str, *, markers: bool, dry_run: bool, force: bool
) -> Outcome:
    with Apply(workspace, dry_run=dry_run) as apply:
        return sync_task(apply, apply.task(name, force=force), markers=markers)


def sync_task(apply: Apply, task: OpenTask, *, markers: bool, history: bool = True) -> Outcome:
    result = Outcome(action=SYNC, subject="", task=task.name, paths=(), dry_run=apply.dry_run)
    if not task.has_copy:
        return result
    found = scan(task)
    apply.catch_up(task, found)
    proposal = _Sync(task, found, markers=markers, history=history)
    proposal.avoid_conflicts(apply)
    last_step = task.again().row.last_step
    plan = apply.to_copy(task, proposal)
    step, follow = task.again().row.last_step, proposal.follow
    return replace(
        result,
        paths=proposal.paths,
        sync_step=step if step != last_step else None,
        marked=tuple(plan.marked),
        unmarkable=tuple(sorted(proposal.unmarkable)),
        notes=(
            *filter(None, [hidden_files.warning(task, found)]),
            *(follow.notes if follow else ()),
        ),
        commits=proposal.commits,
        replayed=follow.replayed if follow else 0,
        breaks=tuple(proposal.breaks),
    )


class _Sync(ToCopy):
    def __init__(self, task: OpenTask, found: Scan, *, markers: bool, history: bool) -> None:
        sides = in_users_style(task.state, SYNC_SIDES) if markers else SYNC_SIDES
        super().__init__(SYNC, "sync", [], sides, markers=markers)
        self._task, self._found = task, found
        self._has_git = history and (private_git.record_folder(task) / "state.json").exists()
        self._replayed: Patch = {}
        self.follow: Follow | None = None
        self.unmarkable: list[str] = []
        self.commits = 0
        self._take(edits := followed_edits(task))
        code = Code(task.state, found.patch)
        self.breaks = breaks.with_edits(task, code, edits) if code.items else []

    def _take(self, edits: Patch) -> None:
        state = self._task.state
        # Ignored files are in no step. Going back leaves them, so it must leave their base too.
        self._edits, self._ignored = edits, _ignored_among(self._task, edits)
        self.paths = changed_paths(state, edits)
        base = {path: change for path, change in edits.items() if path not in self._ignored}
        self.parts = [
            Part({**along_moves(state, edits, self._found.patch), **self._replayed}, base)
        ]

    def avoid_conflicts(self, apply: Apply) -> None:
        """Take what merges commit by commit. With markers, leave out what cannot hold them."""
        task, own = self._task, self._found.patch
        if own.keys().isdisjoint(self._edits) and not self.markers:
            return
        planned = apply.plan(task, self)
        both = [*planned.conflicts, *planned.marked, *planned.merged]
        if both and self._has_git and any(line.oids for line in self._work.changes):
            from cowtask.runner.tasks.commits.landed_files import for_copy

            self._replayed = for_copy(task, self._work, own, self._edits, both)
            self._take(self._edits)
            planned = apply.plan(task, self)
        while self.markers and (
            related := related_edits(task.state, self._edits, own, planned.conflicts)
        ):
            # These stay as they are in base and copy, and so stay in conflict.
            self.unmarkable += planned.conflicts
            self._take(
                {path: change for path, change in self._edits.items() if path not in related}
            )
            planned = apply.plan(task, self)

    @cached_property
    def _work(self) -> private_git.GitWork:
        return private_git.compare(self._task, self._found)

    def refuse(self, task: OpenTask, plan: Plan) -> None:
        if plan.conflicts:
            hint = f"`task sync {task.name} --markers` writes both sides into the copy"
            hint += f"; {conflicts.how_to_resolve(task, plan.conflicts)}"
            plan.refuse_conflicts("the task and the workspace both changed", hint)

    def git(self, task: OpenTask, plan: Plan) -> private_git.GitWrite | None:
        if not self._has_git:
            return None
        from cowtask.runner.tasks.commits.follow import Follow

        before = branches.position(task).commit
        marked = plan.marked if self.markers else None
        self.follow = Follow(task, self._work, self._found.patch, marked, self.unmarkable)
        for update in self.follow.write.updates if self.follow.write else ():
            if not update.worktree and update.start[1] != NO_OBJECT:
                self.commits = branches.commits_between(task, before, update.start[1]) or 0
        return self.follow.write

    def is_empty(self, plan: Plan) -> bool:
        return not self.paths

    def record(self, task: OpenTask, plan: Plan) -> None:
        ledger, follow, notes = task.state.ledger, self.follow, []
        writes.flush_blobs(task.state, self._ignored)
        task.override({path: change.after for path, change in self._ignored.items()})
        if self.paths:
            notes.append(f"the user's own edits to {some(self.paths)} were brought in")
        if plan.marked:
            task_rows.update(ledger, task.id, marked=True)
            notes.append(f"with conflict markers to resolve in {some(plan.marked)}")
        notes += (
            f"so {each.path} line {each.line} uses {each.name}, which {each.reason}"
            for each in self.breaks[:5]
        )
        if follow:
            task_rows.update(ledger, task.id, resolved=follow.resolved)
        if follow and (self.commits or follow.replayed):
            notes.append("your git branch was rebased on the user's commits")
        if notes:
            tell(ledger, task.id, ", ".join(notes))


def followed_edits(task: OpenTask) -> dict[str, Change]:
    """From the base to what the task follows: the workspace, or the branch that it started from."""
    edits, origin = workspace_edits(task), task.row.origin
    if origin is None:
        return edits
    from cowtask.runner.tasks.commits import checkout
    from cowtask.runner.tasks.commits.repository import Repository, reading_git

    with reading_git(), Repository(task, *private_git.repository_of(task)) as repository:
        start, store = repository.base.start or origin.commit, repository.store
        _, tip = checkout.head_for(origin._replace(commit=start), repository.users.refs)
        wanted = {path: new for path, _, new in store.between(start, tip)}
        settings = {
            path: change
            for path, change in edits.items()
            if holds_secrets(task.state, path) and not store.item_at(tip, path)
        }
        return settings | checkout.files_of(repository, wanted, tip)


def related_edits(state: State, edits: Patch, own: Patch, paths: Collection[str]) -> set[str]:
    """The edits that cause the conflicts at these paths: there, above, below, or before a move."""
    tops = {*paths, *(old for old, new in moved_files(state, own).items() if new in paths)}
    tops |= {a for path in tops for a in ancestors(path) if a in edits and is_leaf(edits[a].after)}
    return {path for path in edits if not tops.isdisjoint((path, *ancestors(path)))}


def _ignored_among(task: OpenTask, edits: Patch) -> dict[str, Change]:
    state = task.state
    with (
        workspace_ignores(state.root, state.workspace, state.cache, "sync") as now,
        base_ignores(task) as before,
    ):
        return {
            path: change
            for path, change in edits.items()
            if is_ignored(task, before, now, path, bool(change.after), any(map(is_folder, change)))
            and (task.row.origin is None or holds_secrets(state, path))
        }
