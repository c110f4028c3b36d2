"""Sync: base → workspace, applied to the copy."""

import os

from cowtask.runner.apply.merge import SYNC_SIDES
from cowtask.runner.apply.plan import along_moves, plan
from cowtask.runner.apply.targets import Reader
from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.operations.outcome import Outcome
from cowtask.runner.other_vcs import system_of
from cowtask.runner.patch import SPECIAL, Change, is_folder
from cowtask.runner.state import task_rows
from cowtask.runner.state.notes import tell
from cowtask.runner.state.records import SYNC
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.tasks import hidden_files, secrets, steps, writes
from cowtask.runner.tasks.ignores import (
    Ignores,
    base_ignores,
    is_git,
    is_ignored,
    workspace_ignores,
)
from cowtask.runner.tasks.masked_patches import masked_patch
from cowtask.runner.tasks.scan import scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import shell_word, some
from cowtask.sandbox.paths import ancestors, join
from cowtask.sandbox.shadow.index import survey
from cowtask.sandbox.tree import Stat


def sync(task: OpenTask, *, markers: bool, force: bool) -> Outcome:
    state, dry_run = task.state, task.state.dry_run
    task.refuse_open_turn(force or dry_run)
    if not task.has_copy:
        return Outcome(action=SYNC, subject="", task=task.name, paths=(), dry_run=dry_run)
    task.lock_steps()
    found = scan(task)
    steps.catch_up(task, found)
    with (
        workspace_ignores(state.root, state.workspace, state.cache, "sync") as now,
        base_ignores(task) as before,
    ):
        patch = _workspace_edits(task, now, before, secrets.to_sync(task, dry_run=dry_run))
        # Ignored files are in no step, so going back leaves them, and must leave their base.
        ignored = {
            path: new
            for path, (old, new) in patch.items()
            if is_ignored(task, before, now, path, bool(new), is_folder(new or old))
        }
    in_copy = along_moves(state, patch, found.patch)
    planned = plan(state, [in_copy], task.copy(), SYNC_SIDES, markers=markers)
    stuck = " ".join(f"--only {shell_word(state.typed(p))}" for p in sorted(planned.conflicts))
    planned.refuse_conflicts(
        "the task and the workspace both changed",
        f"these cannot hold markers; `task rollback {task.name} {stuck}` gives up the task's side"
        if markers
        else f"`task sync {task.name} --markers` writes both sides into the copy, to be resolved",
    )
    paths = changed_paths(state, patch)

    # A folder that stays in the copy stays in the base, or it would be the task's change.
    base = {p: change for p, change in patch.items() if p not in planned.kept and p not in ignored}

    def effects() -> None:
        task.override(ignored)
        note = f"the user's own edits to {some(paths)} were brought in"
        if planned.marked:
            task_rows.set_facts(state.ledger, task.id, marked=True)
            note += f", with conflict markers to resolve in {some(planned.marked)}"
        tell(state.ledger, task.id, note)

    if patch and not dry_run:
        writes.flush_blobs(state, {path: patch[path] for path in ignored})
        writes.to_copy(task, SYNC, "sync", planned.patch, effects, base)
    return Outcome(
        action=SYNC,
        subject="",
        task=task.name,
        paths=paths,
        marked=tuple(planned.marked),
        notes=tuple(filter(None, [hidden_files.warning(task, found)])),
        dry_run=dry_run,
    )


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
