"""Keeping worktrees from one run to the next, at another level, and in a fork."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from cowtask.runner.git.user_repository import text_of
from cowtask.runner.tasks import worktree_links as links
from cowtask.runner.tasks.scan import Scan, UnreadableError, anywhere, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.worktree_links import (
    COPY,
    GATHERED,
    HOME,
    PART,
    TEMPORARY,
    Layout,
    Places,
    first_line,
)
from cowtask.runner.tasks.worktrees import search
from cowtask.sandbox import disk
from cowtask.sandbox.confine.home import PrivateHome, last_tmpdir
from cowtask.sandbox.confine.isolation import named
from cowtask.sandbox.paths import ancestors, base_name, join, parent, within
from cowtask.sandbox.shadow.copier import copy_items
from cowtask.sandbox.tree import Tree, read_small, remove_tree, walk


def folder(task: OpenTask) -> Path:
    """Where a task's sandbox keeps its temporary folders."""
    return task.copy_folder / PART


def before_run(task: OpenTask, isolation: str, env: Mapping[str, str]) -> None:
    """Clear up after a killed sandbox, and rewrite the links for the next. None may be running."""
    places = Places(task)
    _empty_temporary_folders(places)
    _return_to_the_home(places)
    layout = places.layout(isolation, env)
    if layout != places.recorded:
        if not places.recorded:
            _add_users_entries(places, layout)
        # A layout that has only gained a folder of the home leaves every link true.
        if not places.recorded or not places.recorded.items() <= layout.items():
            _relink(places, layout)
        places.record(layout)


def _add_users_entries(places: Places, layout: Layout) -> None:
    """Give a new copy's `.git` an entry for each worktree that the user has in the workspace.

    Without one, git would take it for a plain folder, and `git add -A` would add its files.
    """
    task = places.task
    root, private = os.path.realpath(task.state.root), task.folder / COPY / ".git"
    if places.has(f"{COPY}/.git/worktrees") or f"{COPY}/.git" not in places.folders(COPY):
        return
    from cowtask.runner.git.formats.index import is_index_file

    for real in (task.state.root / ".git/worktrees").glob("*/gitdir"):
        source, entry = real.parent, private / "worktrees" / real.parent.name
        folder = os.path.normpath(source.resolve() / parent(text_of(real).rstrip("\n")))
        path = folder[len(root) + 1 :]
        if not (path and within(folder, root) and task.shadow.find(f"{path}/.git")):
            continue
        disk.make_folders(entry)
        head = os.fsencode(text_of(source / "HEAD"))
        for name in (links.USERS, "HEAD"):
            disk.write_file(entry / name, head)
        disk.write_file(entry / "gitdir", os.fsencode(f"{layout[COPY]}/{path}/.git\n"))
        for name in filter(is_index_file, os.listdir(source)):
            with suppress(FileNotFoundError):
                disk.copy_file(source / name, entry / name)
        disk.write_file(entry / "commondir", b"../..\n")


def after_run(task: OpenTask) -> None:
    _empty_temporary_folders(Places(task))


def gather(task: OpenTask, found: Scan) -> None:
    """Move the home's worktrees beside the copy, so that a rollback sets them aside with it."""
    places = Places(task)
    for stored in _outermost([each.folder for each in search.find(places, found)]):
        if within(stored, HOME) and stored != HOME:
            target = task.folder / (GATHERED + stored[len(HOME) :])
            # A rollback must work on a full disk too. The worktree's files then stay in the home.
            with suppress(OSError):
                disk.make_folders(target.parent)
                with Tree(target.parent) as above:
                    disk.rename(places.tree.place(stored), above.place(target.name))


def _return_to_the_home(places: Places) -> None:
    for stored in _outermost([each.folder for each in search.gathered(places)]):
        target = _free_name(places, HOME + stored[len(GATHERED) :])
        PrivateHome(places.task.home).mount_point(target[len(HOME) + 1 :], folder=True)
        disk.rename(places.tree.place(stored), places.tree.place(target))
        places.tree.forget()


def rescue(task: OpenTask) -> list[str]:
    """Copy the worktrees that would end with the sandbox to its /tmp. Returns what to say."""
    from cowtask.sandbox.confine import access

    places, notices = Places(task), []
    scratch = parent(last_tmpdir(task.runtime) or "")
    if search.has_other_vcs(task):
        in_memory = ("/run", "/dev/shm") if named(task.row.isolation).has_mounts else (scratch,)
        notices += [notice for top in in_memory if top for notice in _rescue_shares(places, top)]
    for checkout in search.find(places, None) if search.has_entries(places) else ():
        fleeting = scratch and within(str(checkout.on_host), scratch)
        if checkout.git and (checkout.is_gone or fleeting):
            path = links.named_folder(places, checkout.git)
            if (fd := access.running_folder(task.runtime, path)) is None:
                continue
            with fd, Tree(fd) as files:
                if links.entry_of(places, "", first_line(files, ".git")) == checkout.git:
                    new = _adopt(places, files, base_name(path), checkout.git, places.recorded)
                    notices.append(f"the git worktree {path} would not last, so it is now {new}")
    return notices


def _rescue_shares(places: Places, top: str) -> Iterator[str]:
    from cowtask.sandbox.confine import access

    task, layout = places.task, places.recorded
    if (fd := access.running_folder(task.runtime, top)) is None:
        return
    with fd, Tree(fd) as tree:
        for folder in list(search.folders_near(tree, "")):
            path = f"{top}/{folder}"
            for system, file in links.POINTERS.items():
                if layout.stored(path) or not links.is_made_by(task, tree, join(folder, file)):
                    continue
                target = os.path.join(path, system, first_line(tree, join(folder, file)))
                if share := links.share_named(places, system, os.path.normpath(target), ""):
                    stored = _free_name(places, f"{TEMPORARY[0]}/{base_name(folder) or 'share'}")
                    with Tree(tree.folder(folder)) as files:
                        _copy(files, task.folder / stored)
                    _link_share(places, stored, share, layout)
                    new = layout.seen(stored)
                    yield f"the {search.NOUNS[system]} {path} would not last, so it is now {new}"


def fork(task: OpenTask, new: OpenTask) -> None:
    """Give a fork, which has its copy and home, the worktrees that lie elsewhere."""
    places = Places(task)
    checkouts = search.find(places, scan(task, unsaved=anywhere))
    if not checkouts and not search.users_entries(places):
        return
    theirs = Places(new)
    theirs.record(places.recorded or places.layout(task.row.isolation))
    beside_the_copy = (*search.in_temporary_folders(places), *search.gathered(places))
    for stored in _outermost([each.folder for each in beside_the_copy]):
        with Tree(places.tree.folder(stored)) as files:
            _copy(files, new.folder / stored)
    layout = theirs.layout(task.row.isolation)
    for _, _, entry, on_host, _ in checkouts:
        if on_host and entry and theirs.has(entry):
            with Tree(on_host) as files:
                _adopt(theirs, files, on_host.name, entry, layout)
    disk.flush_filesystem(theirs.tree.folder(""))


def _outermost(folders: Collection[str | None]) -> list[str]:
    return [each for each in folders if each and not any(up in folders for up in ancestors(each))]


def _free_name(places: Places, stored: str) -> str:
    names = (f"{stored}-{number}" if number > 1 else stored for number in count(1))
    return next(name for name in names if not places.has(name))


def _adopt(places: Places, files: Tree, name: str, entry: str, layout: Layout) -> str | None:
    stored = _free_name(places, f"{TEMPORARY[0]}/{name}")
    _copy(files, places.task.folder / stored)
    _link(places, stored, entry, layout)
    return layout.seen(stored)


def _copy(files: Tree, target: Path) -> None:
    disk.make_folders(target)
    copy_items(list(walk(files)), target)


def _empty_temporary_folders(places: Places) -> None:
    """Remove all but the worktrees. What cannot be removed is tried again at the next run."""
    if not any(places.has(top) for top in TEMPORARY):
        return
    for top in TEMPORARY:
        with suppress(OSError):
            _open_up(places.tree, top)
    kept = {each.folder for each in search.in_temporary_folders(places)}
    leading = {above for each in kept if each for above in ancestors(each)}
    pending = list(TEMPORARY)
    while pending:
        above = pending.pop()
        with suppress(OSError):
            for name in [] if above in kept else places.tree.names(above):
                if (path := join(above, name)) in leading:
                    pending.append(path)
                elif path not in kept:
                    remove_tree(places.task.folder / path)
    places.tree.forget()


def _open_up(tree: Tree, top: str) -> None:
    """Make every folder readable, since one that is closed to its owner may hide a worktree."""
    pending = [(top, found.stat)] if (found := tree.find(top)) else []
    while pending:
        path, stat = pending.pop()
        if stat.is_folder:
            if stat.mode & 0o500 != 0o500:
                disk.set_folder_mode(tree.place(path), stat.mode & 0o7777 | 0o700)
            listing = tree.listing(path)
            if ".git" not in listing:
                pending += ((join(path, name), each) for name, each in listing.items())


def _relink(places: Places, layout: Layout) -> None:
    try:
        # A copy that no command has run in has nothing to find.
        found = scan(places.task, unsaved=anywhere) if places.recorded else None
    except UnreadableError:
        found = None
    users = search.users_entries(places)
    for entry, folder in users.items():
        with suppress(PermissionError):
            _replace(places.tree, f"{entry}/gitdir", f"{layout.seen(folder)}/.git\n")
    for kind, stored, git, _, system in search.find(places, found):
        # The command may have closed a folder. It can open it again, but only if the run starts.
        with suppress(PermissionError):
            if git in users and stored == users[git]:
                continue
            if stored and git and kind == "worktree":
                _link(places, stored, git, layout)
            elif stored and kind == "clone":
                _point_remotes(places, stored, system, layout)
            # A Jujutsu workspace may be a git worktree as well.
            if stored and (share := links.share_at(places, stored)):
                _link_share(places, stored, share, layout)


def _link(places: Places, stored: str, entry: str, layout: Layout) -> None:
    seen, seen_entry = layout.seen(stored), layout.seen(entry)
    if seen and seen_entry:
        _replace(places.tree, f"{stored}/.git", f"{links.PREFIX}{seen_entry}\n")
        if links.folder_of(places, entry) in (None, stored):
            _replace(places.tree, f"{entry}/gitdir", f"{seen}/.git\n")


def _link_share(places: Places, stored: str, share: links.Share, layout: Layout) -> None:
    if seen := layout.seen(share.repository):
        _replace(places.tree, f"{stored}/{links.POINTERS[share.system]}", seen)


def _point_remotes(places: Places, stored: str, system: str, layout: Layout) -> None:
    file = f"{stored}/.git/config" if system == ".git" else f"{stored}/.hg/hgrc"
    origins = search.origins if system == ".git" else search.mercurial_origins
    text = os.fsdecode(read_small(places.tree, file) or b"")
    for url, origin in origins(places, stored).items():
        text = text.replace(f"= {url}\n", f"= {layout.seen(origin) or layout[COPY]}\n")
    _replace(places.tree, file, text)


def _replace(tree: Tree, path: str, text: str) -> None:
    data = os.fsencode(text)
    if read_small(tree, path) != data:
        draft = f"{path}.{os.urandom(4).hex()}"
        with disk.create(tree.place(draft), 0o644) as fd:
            disk.write(fd, data)
            disk.flush(fd)
        disk.rename(tree.place(draft), tree.place(path))
