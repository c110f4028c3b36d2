"""Finding a task's worktrees, and the clones of its copy that hold work."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cowtask.lazy import NamedTuple
from cowtask.runner.git.formats import config, refs
from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.git.private.record import load_modules
from cowtask.runner.tasks import worktree_links as links
from cowtask.runner.tasks.scan import Scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.worktree_links import COPY, GATHERED, HOME, TEMPORARY, Places
from cowtask.sandbox.paths import ancestors, base_name, join, parent, within
from cowtask.sandbox.tree import Tree, read_small

NOUNS = {".jj": "Jujutsu workspace", ".hg": "Mercurial share", ".sl": "Sapling share"}
_SHARE_DEPTH = 3
"""Mercurial keeps no list of its shares, so large folders are searched down to this depth."""


class Checkout(NamedTuple):
    """A worktree, a share or a clone. Paths that are strings are stored paths."""

    kind: str
    folder: str | None
    git: str | None
    """A worktree's entry, or a clone's `.git`. None if it is not git's, or git has forgotten it."""
    on_host: Path | None = None
    """Where it lies, if the command could write to the real disk."""
    system: str = ".git"
    """The name of its version control's folder."""

    @property
    def is_gone(self) -> bool:
        return self.folder is None and self.on_host is None


def find(places: Places, found: Scan | None) -> list[Checkout]:
    """A task's checkouts. Without a scan, some in the copy or the home may be missed."""
    outside = [*in_temporary_folders(places), *gathered(places), *_in_the_home(places)]
    checkouts = {each.folder: each for each in outside}
    ignored = [path for path, is_folder in found.ignored.items() if is_folder] if found else []
    for path in ignored:
        if links.is_worktree(places.task, path):
            checkouts[f"{COPY}/{path}"] = _worktree(places, f"{COPY}/{path}")
    if (found and found.other_vcs) or has_other_vcs(places.task):
        for share in _unlisted_shares(places, ignored):
            checkouts.setdefault(share.folder, share)
    elsewhere = []
    for entry in _entries(places, found, outside):
        if links.is_users(places, entry):
            continue
        if folder := links.folder_of(places, entry):
            checkouts[folder] = Checkout("worktree", folder, entry)
        elif all(each.git != entry for each in checkouts.values()):
            elsewhere.append(Checkout("worktree", None, entry, links.host_folder_of(places, entry)))
    for entry, folder in users_entries(places).items():
        # The user's own worktree is listed once the task has moved its detached HEAD.
        head = places.line(f"{entry}/HEAD")
        if not head.startswith(refs.SYMBOLIC) and head != places.line(f"{entry}/{links.USERS}"):
            checkouts.setdefault(folder, Checkout("worktree", folder, entry))
    # Git does not notice when a worktree is moved with `mv`, and goes on working in it.
    if gone := {each.git for each in elsewhere if each.is_gone}:
        for top in (HOME, *(f"{COPY}/{path}" for path in ignored)):
            for folder in _work_trees(places, top):
                if (moved := _worktree(places, folder)).git in gone and moved.git:
                    checkouts[folder] = moved
                    elsewhere = [each for each in elsewhere if each.git != moved.git]
    return [*sorted(checkouts.values(), key=lambda each: each.folder or ""), *elsewhere]


def in_temporary_folders(places: Places) -> list[Checkout]:
    """The checkouts to keep there. Other repositories, such as a test suite's, are scratch."""
    folders = [folder for top in TEMPORARY for folder in _work_trees(places, top)]
    clones = [clone for folder in folders if (clone := _clone_with_work(places, folder))]
    homes = [COPY, HOME, *(f"{clone.folder}/{clone.system}" for clone in clones)]
    return clones + [
        _worktree(places, folder)
        for folder in folders
        if any(within(each, home) for each in _linked_to(places, folder) for home in homes)
    ]


def _linked_to(places: Places, folder: str) -> list[str]:
    """The entries and repositories that a folder's links may name."""
    share = links.share_at(places, folder)
    entries = [*links.entries_named(places, folder)[:1], links.entry_of(places, folder) or ""]
    return [*entries, share.repository] if share else entries


def has_other_vcs(task: OpenTask) -> bool:
    return any(map(task.shadow.find, links.POINTERS))


def folders_near(tree: Tree, top: str) -> Iterator[str]:
    """The folders, not far below `top`, that have a folder of a system with shares."""
    level = [top]
    for _ in range(_SHARE_DEPTH + 1):
        above, level = level, []
        for folder in above:
            with suppress(OSError):
                names = {name for name, stat in tree.listing(folder).items() if stat.is_folder}
                if not names.isdisjoint(links.POINTERS):
                    yield folder
                level += (join(folder, name) for name in names - {".git", *links.POINTERS})


def _unlisted_shares(places: Places, ignored: list[str]) -> Iterator[Checkout]:
    """Those in ignored folders and the home, which a scan does not look into."""
    for path in ignored:
        for folder in folders_near(places.tree, f"{COPY}/{path}"):
            if links.is_worktree(places.task, folder[len(COPY) + 1 :]):
                yield _worktree(places, folder)
    for folder in folders_near(places.tree, HOME):
        if clone := _clone_with_work(places, folder):
            yield clone
        elif links.share_at(places, folder):
            yield _worktree(places, folder)


def gathered(places: Places) -> list[Checkout]:
    return [
        _clone_with_work(places, folder) or _worktree(places, folder)
        for folder in _work_trees(places, GATHERED)
    ]


def users_entries(places: Places) -> dict[str, str]:
    """The entries of the user's own worktrees, each with the stored folder that it names."""
    return {
        entry: folder
        for entry in places.folders(f"{COPY}/.git/worktrees")
        if places.has(f"{entry}/{links.USERS}")
        for folder in [*places.meanings(links.named_folder(places, entry), entry)][:1]
    }


def has_entries(places: Places) -> bool:
    """Whether the copy's repository or a submodule has a worktree. This is quick."""
    return any(_entries(places, None, []))


def origins(places: Places, folder: str) -> dict[str, str]:
    """The URLs of a repository's remotes that lead to the copy, each with its stored path."""
    found = {}
    with suppress(OSError, Unreadable):
        text = os.fsdecode(read_small(places.tree, f"{folder}/.git/config") or b"")
        for key, url in config.parse(text):
            if key.startswith("remote.") and key.endswith(".url") and "\0" not in url:
                path = url.removeprefix("file://")
                meant = places.meanings(path, folder) if path.startswith("/") else ()
                if stored := next((each for each in meant if within(each, COPY)), None):
                    found[url] = stored
    return found


def mercurial_origins(places: Places, folder: str) -> dict[str, str]:
    """The same for the paths of a Mercurial repository."""
    with suppress(OSError):
        text = os.fsdecode(read_small(places.tree, f"{folder}/.hg/hgrc") or b"")
        paths = re.findall(r"(?m)^default\S* = (/[^\0\n]*)$", text) if text else []
        meant = ((path, each) for path in paths for each in places.meanings(path, folder))
        return {path: stored for path, stored in meant if within(stored, COPY)}
    return {}


def _worktree(places: Places, folder: str) -> Checkout:
    entry = links.entry_of(places, folder)
    if not entry and (share := links.share_at(places, folder)):
        return Checkout("worktree", folder, None, system=share.system)
    return Checkout("worktree", folder, entry)


def _clone_with_work(places: Places, folder: str) -> Checkout | None:
    if not origins(places, folder):
        # Only Mercurial could tell whether its clone holds work, so each one is kept.
        is_clone = mercurial_origins(places, folder) and not links.share_at(places, folder)
        return Checkout("clone", folder, None, system=".hg") if is_clone else None
    from cowtask.runner.tasks.worktrees.work import clone_has_work

    return Checkout("clone", folder, f"{folder}/.git") if clone_has_work(places, folder) else None


def _in_the_home(places: Places) -> Iterator[Checkout]:
    """The home may be large, so only its top and the workspace's siblings are looked at."""
    beside = places.recorded.stored(parent(places.recorded.get(COPY, ""))) or ""
    for top in {HOME, beside if within(beside, HOME) else HOME}:
        for folder in places.folders(top):
            if clone := _clone_with_work(places, folder):
                yield clone
            elif any(within(each, COPY) for each in _linked_to(places, folder)):
                yield _worktree(places, folder)


def _entries(places: Places, found: Scan | None, outside: list[Checkout]) -> Iterator[str]:
    ignored = [path for path, is_folder in found.ignored.items() if is_folder] if found else []
    modules = load_modules(places.task.copy_folder / "git").values()
    repositories = {f"{COPY}/.git", *(f"{COPY}/.git/{place}" for place in modules)}
    repositories |= {each.git for each in outside if each.kind == "clone" and each.git}
    # A scan does not look into ignored folders, and such a folder may be a repository.
    repositories |= {f"{COPY}/{top}/.git" for top in ignored}
    repositories |= {
        parent(parent(each.git)) for each in outside if each.kind == "worktree" and each.git
    }
    for path in found.nested_git if found else ():
        repositories |= {f"{COPY}/{up}" for up in ancestors(path) if base_name(up) == ".git"}
    for repository in sorted(repositories):
        entries = places.folders(f"{repository}/worktrees")
        yield from (entry for entry in entries if places.has(f"{entry}/commondir"))


def _work_trees(places: Places, top: str) -> Iterator[str]:
    """The folders under `top` with version control. What lies in a worktree goes with it."""
    pending = [top]
    while pending:
        folder = pending.pop()
        inner = places.folders(folder)
        plain = [each for each in inner if base_name(each) not in (".git", *links.POINTERS)]
        if plain != inner or places.has(f"{folder}/.git"):
            yield folder
            if folder != top and (links.entry_of(places, folder) or links.share_at(places, folder)):
                continue
        pending += plain
