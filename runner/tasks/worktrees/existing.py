"""The worktrees that the user had inside the workspace. Their files are the user's files.

Each gets its entry in the private `.git`. Without one git fails in it, and takes it for a plain
folder, so that `git add -A` would add a second copy of the project.
"""

import os
import shutil
from contextlib import suppress

from cowtask.runner.git.formats.index import is_index_file
from cowtask.runner.git.locate import text_of
from cowtask.runner.tasks.worktrees import links
from cowtask.runner.tasks.worktrees.places import COPY, Layout, Places
from cowtask.sandbox.paths import parent, within


def add_entries(places: Places, layout: Layout) -> None:
    """For a copy in which no command has run yet."""
    task = places.task
    root, private = os.path.realpath(task.state.root), task.folder / COPY / ".git"
    if places.has(f"{COPY}/.git/worktrees") or f"{COPY}/.git" not in places.folders(COPY):
        return
    for real in (task.state.root / ".git/worktrees").glob("*/gitdir"):
        source, entry = real.parent, private / "worktrees" / real.parent.name
        folder = os.path.normpath(source.resolve() / parent(text_of(real).rstrip("\n")))
        path = folder[len(root) + 1 :]
        if not (path and within(folder, root) and task.shadow.find(f"{path}/.git")):
            continue
        entry.mkdir(parents=True)
        head = os.fsencode(text_of(source / "HEAD"))
        for name in (links.USERS, "HEAD"):
            (entry / name).write_bytes(head)
        (entry / "gitdir").write_bytes(os.fsencode(f"{layout[COPY]}/{path}/.git\n"))
        for name in filter(is_index_file, os.listdir(source)):
            with suppress(FileNotFoundError):
                shutil.copy2(source / name, entry / name)
        (entry / "commondir").write_text("../..\n")


def entries(places: Places) -> dict[str, str]:
    """Those entries, each with the stored folder that it names."""
    return {
        entry: folder
        for entry in places.folders(f"{COPY}/.git/worktrees")
        if places.has(f"{entry}/{links.USERS}")
        for folder in [*places.meanings(links.named_folder(places, entry), entry)][:1]
    }
