"""Giving a task its copy: the first one, and a new one when it follows the workspace."""

import time
from functools import partial

from cowtask.lazy import NamedTuple
from cowtask.runner.apply.targets import Reader
from cowtask.runner.errors import DamageError, UsageError
from cowtask.runner.git.work import GitWork
from cowtask.runner.other_vcs import system_of
from cowtask.runner.patch import SPECIAL, Change, Entry
from cowtask.runner.secrets import masks
from cowtask.runner.state import bases, secret_files, task_rows
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.state.state import State
from cowtask.runner.state.task_rows import Origin
from cowtask.runner.tasks import (
    branches,
    hidden_files,
    other_vcs,
    private_git,
    secrets,
    steps,
    worktree_links,
    writes,
)
from cowtask.runner.tasks.ignores import Ignores, workspace_ignores
from cowtask.runner.tasks.masked_patches import masked_patch
from cowtask.runner.tasks.scan import Scan, UnreadableError, anywhere, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some
from cowtask.sandbox.errors import SandboxError
from cowtask.sandbox.paths import ancestors, join
from cowtask.sandbox.shadow.frozen import Frozen, is_sound
from cowtask.sandbox.shadow.shadows import CloneShadow, prepare_handover, shadow_type
from cowtask.sandbox.system.mounts import holds_mount, mount_points
from cowtask.sandbox.tree import Tree, remove_tree


class _Rules:
    def __init__(self, state: State, workspace: Tree, ignores: Ignores) -> None:
        self._state, self._workspace, self._ignores = state, workspace, ignores
        self._live = not state.settings.freeze_all and not holds_mount(
            str(state.root), mount_points()
        )

    def may_stay_live(self, path: str, is_folder: bool) -> bool:
        # Most folders are tracked, which is far quicker to find out than what the rules say.
        ignores = self._ignores
        live = self._live and not ignores.tracks(path) and ignores.ignored(path, is_folder)
        # A repository never stays live, since its files must all be from the same moment.
        return live and not system_of(path)

    def is_rewritten(self, name: str) -> bool:
        return masks.holds_secrets(name)

    def rewrite(self, path: str) -> bytes:
        form = secret_files.form(self._state, path)
        with open(self._workspace.open(path), "rb") as file:
            if self._ignores.tracks(path):
                return file.read()
            return masks.mask(path, b"" if form == "whole" else file.read(), form)


def ready_copy(task: OpenTask, shadow: str, start_from: str | None = None) -> OpenTask:
    """Get a task ready for a run. One with nothing of its own follows the workspace, or its origin.

    `start_from` names a new origin. If it is empty, the task follows the workspace again.
    """
    task.lock_steps()
    origin = origin_for(task.state, start_from, task.row.origin)
    task = _checked_out(task)  # A kill may have come between the freeze and this.
    if task.has_copy and not task.mounted and (updates := private_git.config_updates(task)):
        writes.to_git_config(task, updates)
    try:
        found = scan(task, unsaved=anywhere)
    except UnreadableError:
        # The command may be about to make that path readable. If not, recording its step fails.
        return task
    steps.catch_up(task, found)
    throwaway = task.has_copy and task.name.startswith(task_rows.THROWAWAY)
    # A program that has a step open may be about to write text that it derived from this base.
    # On a newer base, that text would take back the edits that the user made in between.
    pinned = throwaway or (task.has_copy and task.in_step)
    # An attempt that has waited for its turn starts from the same base as the others.
    pinned = pinned or (task.has_copy and task.in_try)
    pinned = pinned or bool(other_vcs.own_work(task, found.other_vcs))
    task.describe_copy()
    if warning := hidden_files.warning(task, found):
        task.state.observer.notice(warning)
    if not (pinned or found.patch or found.unsaved):
        work = private_git.compare(task, found)
        if not work.own_work:
            branches.before_following(task)
            return _checked_out(_freeze(task, shadow, found, origin, work))
    refuse_other_origin(task, origin)
    layers = (task.frozen.mirror, task.frozen.delta)
    if not all(is_sound(layer, task.state.root) for layer in layers):
        raise DamageError(
            f"the base of task {task.name} is damaged, so a command would see wrong files",
            hint=f"`task commit {task.name}` keeps its changes; "
            f"`task rollback {task.name}` drops them",
        )
    if shadow == "clone" and task.row.shadow != "clone":
        return as_clone(task)
    return task


def origin_for(state: State, name: str | None, known: Origin | None) -> Origin | None:
    if not name:
        return known if name is None else None
    from cowtask.runner.tasks.commits.checkout import origin_named

    return origin_named(state, name)


def refuse_other_origin(task: OpenTask, origin: Origin | None) -> None:
    old, new = (each and (each.ref or each.commit) for each in (task.row.origin, origin))
    if old != new:
        raise UsageError(
            f"task {task.name} is under way, so it cannot start anew from"
            f" {origin.name if origin else 'the workspace'}",
            hint=f"name a new task, or discard its work with `task rollback {task.name}`",
        )


def _checked_out(task: OpenTask) -> OpenTask:
    """A task with an origin, once its copy has that commit's files in place of the workspace's."""
    if not (task.row.origin and task.has_copy) or private_git.repository_of(task)[1].start:
        return task
    from cowtask.runner.tasks.commits import checkout

    checkout.start(task, task.row.origin)
    return task.again()


def with_copy(task: OpenTask) -> OpenTask:
    """For an operation other than a run, which needs a copy where there may be none."""
    if task.has_copy:
        return task
    from cowtask.sandbox.confine import probe

    home, settings = task.state.home, task.state.settings
    try:
        shadow = task.row.shadow or probe.choose(home, settings.shadow, settings.isolation).shadow
    except SandboxError:
        shadow = "clone"  # Nothing is run, so no sandbox is needed.
    return _checked_out(_freeze(task, shadow, scan(task), task.row.origin))


class MaskedWorkspace:
    """The workspace as a task may see it."""

    def __init__(self, state: State) -> None:
        self._state, self._reader = state, Reader(state, state.workspace)
        self._ignores = workspace_ignores(state.root, state.workspace, state.cache, "freeze")

    def entry(self, path: str) -> Entry | None:
        secret_files.examine(self._state, path)
        patch = {path: Change(None, self._reader.entry(path))}
        entry = masked_patch(self._state, patch, self._ignores.tracks)[path].after
        return None if entry and entry.kind == SPECIAL else entry

    def names(self, folder: str) -> list[str]:
        return self._reader.names(folder)


def as_clone(task: OpenTask) -> OpenTask:
    state, new = task.state, writes.next_copy(task)
    CloneShadow.replace(task.shadow, new, partial(state.observer.progress, "copying"))
    writes.swap_copy(
        task,
        "change of shadow",
        (*private_git.PARTS, worktree_links.PART),
        lambda: task_rows.update(state.ledger, task.id, shadow="clone"),
    )
    return task.again()


def _freeze(
    task: OpenTask, shadow: str, found: Scan, origin: Origin | None, work: GitWork | None = None
) -> OpenTask:
    """`work` is the task's git work, if the caller has compared it already."""
    from cowtask.sandbox.shadow import freeze

    state, row = task.state, task.row
    ledger, workspace = state.ledger, state.workspace
    now, git = time.time_ns(), private_git.fingerprint(state)
    with workspace_ignores(state.root, workspace, state.cache, "freeze") as ignores:
        progress = partial(state.observer.progress, "freezing")
        rules = _Rules(state, workspace, ignores)
        layers, masked = state.folder / "layers", secret_files.find(state)
        delta, unreadable = freeze.freeze(state.root, layers, rules, progress, masked)
        frozen = state.enter_context(
            Frozen(delta, state.root, partial(secret_files.holds_secrets, state))
        )
        carried, blocked, pinned, since = _carried_paths(task, found, frozen, ignores)
    if blocked:
        refuse_other_origin(task, origin)
        state.observer.notice(
            f"task {task.name} keeps its old base, or it would lose the ignored {some(blocked)};"
            f" `task sync {task.name}` brings your edits in,"
            f" and `task rollback {task.name}` starts anew"
        )
        return as_clone(task) if (row.shadow, shadow) == ("overlay", "clone") else task
    if unreadable:
        state.observer.notice(f"unreadable, so not in the copy: {some(unreadable, 3)}")
    if row.shadow == "clone" and carried:
        # Ignored files can be moved only between copies of the same shadow, so it stays a clone.
        shadow = "clone"
    elif carried and (row.shadow, shadow) == ("overlay", "clone"):
        # For the same reason, the old overlay must become a clone first.
        return _freeze(as_clone(task), shadow, found, origin)

    def note() -> None:
        task_rows.update(
            ledger,
            task.id,
            delta=delta.name,
            shadow=shadow,
            frozen_at=now,
            carried=since,
            git=git,
            origin=origin,
        )

    same = (row.delta, row.shadow, row.git, row.origin) == (delta.name, shadow, git, origin)
    same = same and not (work or private_git.compare(task, found)).changes
    same = same and all(task.shadow.find(top) for top in found.other_vcs)
    # A clone holds its own copy of the live paths, which may have changed unseen.
    if (
        same
        and task.overrides == pinned
        and not (shadow == "clone" and frozen.live and not carried)
    ):
        with ledger.transaction():
            note()
        return task.again()

    new = writes.next_copy(task)
    try:
        shadow_type(shadow).make(new, frozen, partial(state.observer.progress, "copying"))
        nested = frozen.nested_repositories()
        tracked = [path for path in nested if not ignores.ignored(path, True)]
        private_git.make(task, new, tracked, under_way=origin is None)
        if carried:
            carried = prepare_handover(task.copy_folder, new, frozen, carried, shadow == "overlay")
    except BaseException:
        remove_tree(new)
        raise

    def start_anew() -> None:
        bases.forget(ledger, task.id)
        task.override(pinned)
        note()

    writes.swap_copy(task, "freeze", [f"files/{path}" for path in carried], start_anew)
    return task.again()


class _CarriedPaths(NamedTuple):
    """The ignored paths that a task takes along into a new copy."""

    paths: list[str]
    blocked: list[str]
    """Paths that a new freeze would lose, since the workspace now has something else there."""
    overrides: dict[str, Entry | None]
    since: dict[str, int]
    """When each path's base was frozen. What the user has changed since then conflicts."""


def _carried_paths(task: OpenTask, found: Scan, frozen: Frozen, ignores: Ignores) -> _CarriedPaths:
    """`frozen` and `ignores` are those of the workspace as it is now."""
    paths, blocked = [], []
    pending = list(found.ignored.items())
    while pending:
        path, is_folder = pending.pop()
        own, theirs = task.shadow.find(path), frozen.find(path)
        if not all(_has_room(frozen, above) for above in ancestors(path)):
            if own:
                blocked.append(path)
        elif theirs is None or ignores.ignored(path, is_folder):
            paths.append(path)
        elif own and own.stat.is_folder and theirs.stat.is_folder:
            inside = task.shadow.touched(path).items()
            pending += ((join(path, name), stat.is_folder) for name, stat in inside if stat)
        elif own and task.copy().entry(path) != Reader(task.state, frozen).entry(path):
            blocked.append(path)

    tops = set(paths)
    # Keep the base's entries for ignored paths that were committed, and for edited `.env` files,
    # which must still merge.
    overrides = {
        path: entry
        for path, entry in (task.overrides if tops else {}).items()
        if not tops.isdisjoint((path, *ancestors(path)))
    }
    masked = [path for path in paths if holds_secrets(task.state, path)]
    masked += secrets.touched_within(task, tops) if tops else []
    overrides |= {path: task.base().entry(path) for path in masked}
    earlier = task.row.carried
    since = {
        path: min(
            [task.row.frozen_at, *(earlier[p] for p in (path, *ancestors(path)) if p in earlier)]
        )
        for path in paths
    }
    return _CarriedPaths(paths, sorted(blocked), overrides, since)


def _has_room(frozen: Frozen, folder: str) -> bool:
    found = frozen.find(folder)
    return found is None or (found.stat.is_folder and found.stat.mode & 0o700 == 0o700)
