"""Where symlinks lead, in the workspace as it is and as the changes would leave it."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from cowtask.runner.policy.effects import Effect

# The kernel gives up after as many.
_MAX_HOPS = 40


def links_after(effects: Iterable[Effect]) -> dict[str, str | None]:
    """For each changed path, the target of the symlink that will stand there, if one will."""
    changed = list(effects)
    links: dict[str, str | None] = {effect.old_path: None for effect in changed if effect.old_path}
    for effect in changed:
        stays = effect.kind == "symlink" and effect.change != "deleted"
        links[effect.path] = effect.link if stays else None
    return links


def destination(
    workspace: Path, path: str, target: str, changed: Mapping[str, str | None]
) -> str | None:
    """The workspace path that a link at `path` ends at; None if it leaves or never ends.

    Only links inside the workspace are read, and nothing is opened.
    """
    here = path.split("/")[:-1]
    ahead: list[str] = []
    link: str | None = target
    for _ in range(_MAX_HOPS):
        if link is None:
            return "/".join(here)
        if link.startswith("/"):
            if not Path(link).is_relative_to(workspace):
                return None
            here, link = [], str(Path(link).relative_to(workspace))
        ahead += reversed([name for name in link.split("/") if name not in ("", ".")])
        link = None
        while ahead and link is None:
            name = ahead.pop()
            if name != "..":
                link = _link_at(workspace, "/".join([*here, name]), changed)
                here += [name] if link is None else []
            elif here:
                here.pop()
            else:
                return None
    return None


def top_links(workspace: Path) -> dict[str, str]:
    """The symlinks at the top of the workspace that stay inside it, with where each ends."""
    found = {}
    with suppress(OSError), os.scandir(workspace) as entries:
        for entry in entries:
            target = _link_at(workspace, entry.name, {}) if entry.is_symlink() else None
            if target and (end := destination(workspace, entry.name, target, {})):
                found[entry.name] = end
    return found


def _link_at(workspace: Path, path: str, changed: Mapping[str, str | None]) -> str | None:
    if path in changed:
        return changed[path]
    try:
        return os.readlink(f"{workspace}/{path}")
    except OSError:
        return None
