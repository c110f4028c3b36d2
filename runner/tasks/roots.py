"""Which folder is the workspace."""

from pathlib import Path

from cowtask.runner.errors import UsageError
from cowtask.runner.git import locate
from cowtask.runner.state.cache import Cache
from cowtask.runner.state.places import find_state
from cowtask.runner.tasks.ignoring import workspace_ignores
from cowtask.sandbox.tree import Tree


def find_root(start: Path, home: Path) -> Path:
    """The workspace that a folder belongs to."""
    too_wide = {Path.home().resolve(), Path("/")}
    root = locate.top_level(start)
    if root is None or root in too_wide or (root != start and _ignores(root, start, home)):
        marked = (
            folder
            for folder in (start, *start.parents)
            if folder not in too_wide and folder != root
            if (folder / ".cowtask.toml").exists() or find_state(folder, home)
        )
        root = next(marked, start)
    if root in too_wide:
        raise UsageError(
            f"{root} is too much to be a workspace",
            hint="change to a project's folder, or name one with `task -C DIR`",
        )
    if home.is_relative_to(root) or root.is_relative_to(home):
        raise UsageError(
            f"the workspace {root} and the state folder {home} overlap",
            hint="set COWTASK_HOME to a folder outside the workspace",
        )
    return root


def _ignores(root: Path, folder: Path, home: Path) -> bool:
    state = find_state(root, home)
    cache = Cache(state) if state else None
    try:
        with Tree(root) as tree, workspace_ignores(root, tree, cache, "root") as ignores:
            return ignores.ignored(str(folder.relative_to(root)), True)
    finally:
        if cache:
            cache.close()
