"""Ignored files of a task's own that hide newer ones of the user's.

Ignored files last through commits, syncs and new freezes, so nothing else would ever say so.
"""

from collections.abc import Iterator

from cowtask.runner.apply.targets import entry_at
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.tasks.ignores import is_git
from cowtask.runner.tasks.scan import Scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some
from cowtask.sandbox.paths import ancestors, base_name, join
from cowtask.sandbox.tree import Found

# Python checks these against their sources, so an old one does no harm.
_CHECKS_ITSELF = "__pycache__"
_MOST_NAMED = 12


def warning(task: OpenTask, found: Scan) -> str | None:
    paths = hidden_paths(task, found)
    if not paths:
        return None
    hides = f"the task's own ignored files hide your newer {some(paths, 3)}"
    from cowtask.runner.tasks.space import rollback_command

    if len(paths) <= _MOST_NAMED:
        return f"{hides}; `{rollback_command(task, paths)}` drops the task's for good"
    tops = sorted({top for p in paths for top in (p, *ancestors(p)) if top in found.ignored})
    return (
        f"{hides}; `{rollback_command(task, tops)}` drops for good all that the task wrote in"
        f" {some(tops)}, also files that hide nothing"
    )


def hidden_paths(task: OpenTask, found: Scan) -> list[str]:
    return sorted(path for top in found.ignored for path in _hidden_under(task, top))


def _hidden_under(task: OpenTask, top: str) -> Iterator[str]:
    carried, pending = task.row.carried, [top]
    while pending:
        path = pending.pop()
        # Edits of a `.env` file are merged with the user's, by sync and by commit.
        if is_git(path) or base_name(path) == _CHECKS_ITSELF or holds_secrets(task.state, path):
            continue
        try:
            if (theirs := task.state.workspace.find(path)) is None:
                continue
            own = task.shadow.find(path)
            if theirs.stat.is_folder and (own is None or own.stat.is_folder):
                names = task.shadow.touched(path) if own else task.state.workspace.names(path)
                pending += (join(path, name) for name in names)
                continue
            seen = (carried[above] for above in (path, *ancestors(path)) if above in carried)
            if theirs.stat.ctime >= min([task.row.frozen_at, *seen]) and _hides(path, own, theirs):
                yield path
        except (PermissionError, FileNotFoundError):
            continue


def _hides(path: str, own: Found | None, theirs: Found) -> bool:
    if own is None or theirs.stat.is_special:
        return not theirs.stat.is_special
    if own.stat.mtime > theirs.stat.ctime:
        return False
    if own.stat.size != theirs.stat.size:
        return True
    return entry_at(path, own, None).digest != entry_at(path, theirs, None).digest
