"""Which of a task's ignored files last through a new freeze, and what their base is then."""

from typing import NamedTuple

from cowtask.runner.apply.reading import Reader
from cowtask.runner.patches.entry import Entry
from cowtask.runner.secrets.files import holds_secrets
from cowtask.runner.tasks import secret_files
from cowtask.runner.tasks.ignoring import Ignores
from cowtask.runner.tasks.opened import OpenTask
from cowtask.runner.tasks.scan import Scan
from cowtask.sandbox.paths import ancestors, join
from cowtask.sandbox.shadow.frozen import Frozen


class Lasting(NamedTuple):
    paths: list[str]
    blocked: list[str]
    """Paths that a new freeze would lose, since the workspace now has something else there."""
    overrides: dict[str, Entry | None]
    since: dict[str, int]
    """When each path's base was frozen. What the user has changed since then conflicts."""


def what_lasts(task: OpenTask, found: Scan, frozen: Frozen, ignores: Ignores) -> Lasting:
    """`frozen` and `ignores` are those of the workspace as it is now."""
    paths, blocked = [], []
    pending = list(found.ignored.items())
    while pending:
        path, is_folder = pending.pop()
        own, theirs = task.shadow.find(path), frozen.find(path)
        if not all(_has_room(frozen, above) for above in ancestors(path)):
            blocked += [path] * bool(own)
        elif theirs is None or ignores.ignored(path, is_folder):
            paths.append(path)
        elif own and own.stat.is_folder and theirs.stat.is_folder:
            inside = task.shadow.touched(path).items()
            pending += ((join(path, name), stat.is_folder) for name, stat in inside if stat)
        elif own and task.copy().entry(path) != Reader(task.state, frozen).entry(path):
            blocked.append(path)

    tops = set(paths)
    # What was committed from them is known exactly. So is an edited `.env`, which must still merge.
    overrides = {
        path: entry
        for path, entry in (task.overrides if tops else {}).items()
        if not tops.isdisjoint((path, *ancestors(path)))
    }
    secrets = [path for path in paths if holds_secrets(task.state, path)]
    secrets += secret_files.touched_within(task, tops) if tops else []
    overrides |= {path: task.base().entry(path) for path in secrets}
    earlier = task.row.facts.get("carried", {})
    since = {
        path: min(
            [task.row.frozen_at, *(earlier[p] for p in (path, *ancestors(path)) if p in earlier)]
        )
        for path in paths
    }
    return Lasting(paths, sorted(blocked), overrides, since)


def _has_room(frozen: Frozen, folder: str) -> bool:
    found = frozen.find(folder)
    return found is None or (found.stat.is_folder and found.stat.mode & 0o700 == 0o700)
