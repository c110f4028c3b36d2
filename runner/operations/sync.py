"""`task sync`: the patch from base to workspace, to the copy and its base."""

import os

from cowtask.runner.apply.merge import SYNC_SIDES
from cowtask.runner.apply.plan import Part, Plan, along_moves
from cowtask.runner.apply.targets import Reader
from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.operations.apply import Apply, ToCopy
from cowtask.runner.operations.outcome import Outcome
from cowtask.runner.other_vcs import system_of
from cowtask.runner.patch import SPECIAL, Change, is_folder
from cowtask.runner.state import task_rows
from cowtask.runner.state.notes import tell
from cowtask.runner.state.records import SYNC
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.tasks import hidden_files, secrets, writes
from cowtask.runner.tasks.ignores import (
    Ignores,
    base_ignores,
    is_git,
    is_ignored,
    workspace_ignores,
)
from cowtask.runner.tasks.masked_patches import masked_patch
from cowtask.runner.tasks.scan import Scan, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.wording import shell_word, some
from cowtask.sandbox.paths import ancestors, join
from cowtask.sandbox.shadow.index import survey
from cowtask.sandbox.tree import Stat


def sync(
    workspace: OpenWorkspace, name: str, *, markers: bool, dry_run: bool, force: bool
) -> Outcome:
    with Apply(workspace, dry_run=dry_run) as apply:
        return sync_task(apply, apply.task(name, force=force), markers=markers)


def sync_task(apply: Apply, task: OpenTask, *, markers: bool) -> Outcome:
    if not task.has_copy:
        return Outcome(action=SYNC, subject="", task=task.name, paths=(), dry_run=apply.dry_run)
    found = scan(task)
    apply.catch_up(task, found)
    proposal = _Sync(task, found, markers)
    plan = apply.to_copy(task, proposal)
    return Outcome(
        action=SYNC,
        subject="",
        task=task.name,
        paths=proposal.paths,
        marked=tuple(plan.marked),
        notes=tuple(filter(None, [hidden_files.warning(task, found)])),
        dry_run=apply.dry_run,
    )


class _Sync(ToCopy):
    def __init__(self, task: OpenTask, found: Scan, markers: bool) -> None:
        state = task.state
        with (
            workspace_ignores(state.root, state.workspace, state.cache, "sync") as now,
            base_ignores(task) as before,
        ):
            edits = _workspace_edits(
                task, now, before, secrets.to_sync(task, dry_run=state.dry_run)
            )
            # Ignored files are in no step. Going back leaves them, so it must leave their base too.
            self._ignored = {
                path: change
                for path, change in edits.items()
                if is_ignored(
                    task, before, now, path, bool(change.after), any(map(is_folder, change))
                )
            }
        self.paths = changed_paths(state, edits)
        base = {path: change for path, change in edits.items() if path not in self._ignored}
        part = Part(along_moves(state, edits, found.patch), base)
        super().__init__(SYNC, "sync", [part], SYNC_SIDES, markers=markers)

    def refuse(self, task: OpenTask, plan: Plan) -> None:
        hint = f"`task sync {task.name} --markers` writes both sides into the copy, to be resolved"
        if self.markers:
            only = " ".join(
                f"--only {shell_word(task.state.typed(p))}" for p in sorted(plan.conflicts)
            )
            command = f"task rollback {task.name} {only}"
            hint = f"these cannot hold markers; `{command}` gives up the task's side"
        plan.refuse_conflicts("the task and the workspace both changed", hint)

    def is_empty(self, plan: Plan) -> bool:
        return not self.paths

    def record(self, task: OpenTask, plan: Plan) -> None:
        ledger = task.state.ledger
        writes.flush_blobs(task.state, self._ignored)
        task.override({path: change.after for path, change in self._ignored.items()})
        note = f"the user's own edits to {some(self.paths)} were brought in"
        if plan.marked:
            task_rows.update(ledger, task.id, marked=True)
            note += f", with conflict markers to resolve in {some(plan.marked)}"
        tell(ledger, task.id, note)


def _workspace_edits(
    task: OpenTask, now: Ignores, before: Ignores, secrets: list[str]
) -> dict[str, Change]:
    state, frozen = task.state, task.frozen
    workspace = state.workspace

    def stays_out(path: str, folder: bool) -> bool:
        if not folder and holds_secrets(state, path):
            return False  # The command needs the user's settings, and gets them masked.
        return is_ignored(task, before, now, path, bool(workspace.find(path)), folder)

    def leave_out(path: str, stat: Stat, known: bool) -> bool:
        unreadable = not stat.is_link and not os.access(state.root / path, os.R_OK)
        if (unreadable and not known) or system_of(path):
            return True
        return is_git(path) or stat.is_special or (not known and stays_out(path, stat.is_folder))

    changed = survey(state.root, frozen.index(), leave_out, trusted=True).changed
    base, real = task.base(quick=True), Reader(state, workspace, quick=True)
    pending = sorted({*changed, *task.overrides, *frozen.rewritten, *secrets})
    seen, patch = set(), {}
    while pending:
        path = pending.pop()
        if path in seen or system_of(path) or any(map(is_git, (path, *ancestors(path)))):
            continue
        seen.add(path)
        found = workspace.find(path) or frozen.find(path)
        if stays_out(path, found.stat.is_folder if found else is_folder(base.entry(path))):
            continue
        old, new = base.entry(path), real.entry(path)
        if new and new.kind == SPECIAL:
            new = None
        if holds_secrets(state, path) and old != new:
            new = masked_patch(state, {path: Change(None, new)}, now.tracks)[path].after
        if old != new:
            patch[path] = Change(old, new)
        if is_folder(old) and not is_folder(new):
            pending += (join(path, name) for name in base.names(path))
    return patch
