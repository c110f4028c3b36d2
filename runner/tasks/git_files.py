"""An update of the copy's `.git` as a patch of its files.

So it goes through the journal in one write with the step's other files, follows no link that a
command has left there, and reaches a sandbox that is running.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cowtask.runner.apply.merge import SYNC_SIDES
from cowtask.runner.apply.plan import plan
from cowtask.runner.apply.targets import Reader, entry_at
from cowtask.runner.errors import BusyError, TaskError
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats.folder import DiskFolder, Folder, Subfolder, Unreadable, read
from cowtask.runner.git.formats.state import read_state
from cowtask.runner.git.private import repository
from cowtask.runner.git.private.record import record_of
from cowtask.runner.git.private.update import GitUpdate, all_refs, copy_files, from_json
from cowtask.runner.patch import FILE, Change, Entry
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox import disk
from cowtask.sandbox.paths import join
from cowtask.sandbox.tree import Tree, remove_tree, walk
from cowtask.semantic.libgit2 import pygit2

_ALTERNATES = "objects/info/alternates"


def updates_of(part: list[Any], *, undo: bool) -> list[GitUpdate]:
    """The updates that a step has recorded, or their reverse."""
    return [each.reverse() if undo else each for each in map(from_json, part)]


def is_applied(task: OpenTask, updates: list[GitUpdate]) -> bool:
    record = private_git.record_folder(task)
    return all(each.is_in(record_of(record, each.worktree)) for each in updates)


def obstacle(task: OpenTask, updates: list[GitUpdate]) -> str | None:
    """Why updates that were worked out earlier no longer fit the copy, if they do not."""
    if not is_applied(task, [each.reverse() for each in updates]):
        return "a later sync or commit has moved the task's history"
    top = DiskFolder(task.copy_folder / private_git.PARTS[0])
    for update in updates:
        try:
            copy = read_state(Subfolder(top, update.place))
        except Unreadable as error:
            return str(error)
        now = all_refs(copy)
        moved = any(now.get(ref, "") != old for ref, (old, _) in update.refs.items())
        # The index belongs to whatever was checked out then.
        if moved or copy.unfinished or (update.staged and copy.tip != update.tips[0]):
            return "the task has moved its git branch since"
    return None


def patch_for(task: OpenTask, write: private_git.GitWrite) -> dict[str, Change]:
    copy, wanted = Reader(task.state, task.shadow), dict[str, Entry | None]()
    top = DiskFolder(task.copy_folder / private_git.PARTS[0])
    try:
        for update in write.updates:
            git = Subfolder(top, update.place)
            if locks := {"index.lock", "HEAD.lock", "packed-refs.lock"} & git.entries("").keys():
                raise BusyError(
                    f"git is at work in the copy of task {task.name}: {min(locks)} exists",
                    hint="try again when it has finished",
                )
            for name, entry in _files(task, write, update, git):
                wanted[join(join(".git", update.place), name)] = entry
    except Unreadable as error:
        raise TaskError(f"cannot update the .git of task {task.name}: {error}") from error
    patch = {path: Change(copy.entry(path), entry) for path, entry in wanted.items()}
    planned = plan(task.state, [patch], copy, SYNC_SIDES)
    planned.refuse_conflicts(f"cannot update the .git of task {task.name}")
    return planned.patch


def _files(
    task: OpenTask, write: private_git.GitWrite, update: GitUpdate, git: Folder
) -> Iterator[tuple[str, Entry | None]]:
    store = task.state.store
    for name, data in copy_files(update, git).items():
        yield name, None if data is None else Entry(FILE, 0o644, store.put(data), len(data))
    yield from () if update.worktree else write.files.items()
    scratch = disk.make_unique_folder(private_git.record_folder(task), "scratch-")
    try:
        if write.lend:
            _lend(task, update, git, scratch)
        if write.objects and not update.worktree:
            _pack(task, write, scratch / "objects/pack")
        with Tree(scratch) as tree:
            for name, found in walk(tree):
                folder, _, last = name.rpartition("/")
                is_new = name == _ALTERNATES or last not in git.entries(folder)
                if is_new and not found.stat.is_folder:
                    yield name, entry_at(name, found, store)
    finally:
        remove_tree(scratch)


def _lend(task: OpenTask, update: GitUpdate, git: Folder, scratch: Path) -> None:
    worktree, record = task.state.root / update.worktree, private_git.record_folder(task)
    if dirs := user_repository.git_dirs(worktree):
        shared = repository.shared_folder(private_git.objects_folder(task.state), update.place)
        own = record_of(record, update.worktree)
        repository.lend_anew(worktree, dirs, scratch, record, own, shared)
        _flush_newer(shared, task.row.frozen_at)
        old = (read(git, _ALTERNATES) or b"").splitlines()
        new = os.fsencode(user_repository.text_of(scratch / _ALTERNATES)).splitlines()
        lines = dict.fromkeys((*old, *new))
        disk.write_file(scratch / _ALTERNATES, b"".join(line + b"\n" for line in lines), 0o644)


def _flush_newer(shared: Path, since: int) -> None:
    """The copy's refs are about to name these objects, so their links must outlast a power cut."""
    with Tree(shared) as tree, disk.Flush() as flush:
        flush.add(tree.folder(""))
        for name, found in tree.listing("").items():
            if found.is_folder and found.ctime >= since:
                flush.add(tree.folder(name))


def _pack(task: OpenTask, write: private_git.GitWrite, folder: Path) -> None:
    from cowtask.runner.git.store import open_store

    dirs = user_repository.git_dirs(task.state.root)
    with open_store(private_git.record_folder(task), real=dirs) as store:
        builder = pygit2.PackBuilder(store.repository)
        for oid in filter(store.is_new, dict.fromkeys(write.objects)):
            builder.add(pygit2.Oid(hex=oid))
        if len(builder):
            disk.make_folders(folder)
            disk.delegate(builder.write, folder)
