"""Writing, moving and deleting single paths of a copy."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

from cowtask.runner.apply.merge import Sides
from cowtask.runner.apply.plan import Part
from cowtask.runner.changes.selectors import workspace_path
from cowtask.runner.errors import ConflictError, UsageError
from cowtask.runner.files.step import writable_task
from cowtask.runner.git.formats.fsck import reaches_git
from cowtask.runner.operations.apply import Apply, ToCopy
from cowtask.runner.other_vcs import system_of
from cowtask.runner.patch import FILE, FOLDER, SPECIAL, Change, Entry, Patch, is_file, is_folder
from cowtask.runner.state.records import OUTSIDE
from cowtask.runner.state.state import State
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.sandbox import disk
from cowtask.sandbox.paths import within
from cowtask.sandbox.shadow.origins import new_mode
from cowtask.sandbox.tree import walk


def file_mode(task: OpenTask, path: str) -> int:
    return new_mode(task.shadow, path, 0o644, 0o666)


SIDES = Sides("the copy", "the edit")


def writable_path(state: State, typed: str) -> str:
    path = workspace_path(state, typed)
    _refuse_git(path)
    return path


def require_file(entry: Entry | None, path: str) -> None:
    """Nothing, or a plain file. Writing to a link would replace it, which nobody means."""
    if entry and not is_file(entry):
        raise UsageError(f"{path or '.'} is a {entry.kind}, not a file", paths=[path])


def write_file(
    workspace: OpenWorkspace,
    name: str,
    typed: str,
    data: bytes | IO[bytes],
    *,
    mode: int | None,
    exclusive: bool,
    force: bool,
) -> None:
    if isinstance(data.read(0) if hasattr(data, "read") else data, str):
        raise UsageError("the contents must be bytes or a binary file", hint="encode text first")
    if mode is not None and not (0 <= mode <= 0o777 and mode & 0o400):
        raise UsageError(f"the mode {mode:o} must be at most 777, and let the owner read")
    with (
        _whole(workspace, data) as chunks,
        _opened(workspace, name, typed, force) as (apply, task, path),
    ):
        old = task.copy().entry(path)
        if old and exclusive:
            raise ConflictError(f"{path} already exists in task {name}", paths=[path])
        require_file(old, path)
        contents = task.state.store.put_chunks(chunks)
        new = Entry(FILE, mode or (old.mode if old else file_mode(task, path)), *contents)
        apply.to_copy(task, _proposal(f"write {path}", {path: Change(old, new)}))


@contextmanager
def _whole(workspace: OpenWorkspace, data: bytes | IO[bytes]) -> Iterator[Iterable[bytes]]:
    """A stream is read to its end before any lock is taken, since it may be a slow pipe."""
    if not hasattr(data, "read"):
        yield [data]
        return
    with clear_errors():
        workspace.open().close()  # Makes the state folder, on whose disk the contents will end up.
        with disk.scratch_file(workspace.home, in_memory=disk.CHUNK) as spool:
            shutil.copyfileobj(data, spool)
            spool.seek(0)
            yield iter(partial(spool.read, disk.CHUNK), b"")


def make_folder(workspace: OpenWorkspace, name: str, typed: str, *, force: bool) -> None:
    with _opened(workspace, name, typed, force) as (apply, task, path):
        old = task.copy().entry(path)
        if old is None:
            made = Entry(FOLDER, new_mode(task.shadow, path, 0o755, 0o777))
            apply.to_copy(task, _proposal(f"make {path}/", {path: Change(None, made)}))
        elif not is_folder(old):
            raise ConflictError(f"{path} is a {old.kind} in task {name}", paths=[path])


def delete(
    workspace: OpenWorkspace, name: str, typed: str, *, recursive: bool, force: bool
) -> None:
    with _opened(workspace, name, typed, force) as (apply, task, path):
        copy = task.copy()
        if not path:
            raise UsageError("the top of a copy cannot be deleted", hint="remove the task instead")
        if copy.names(path) and not recursive:
            raise UsageError(f"the folder {path} is not empty", hint="pass `recursive`")
        paths = _all_under(task, path)
        apply.to_copy(
            task,
            _proposal(f"delete {path}", {each: Change(copy.entry(each), None) for each in paths}),
        )


def move(workspace: OpenWorkspace, name: str, typed: str, to: str, *, force: bool) -> None:
    with _opened(workspace, name, typed, force) as (apply, task, path):
        copy, target = task.copy(), writable_path(task.state, os.fspath(to))
        if within(target, path) or within(path, target):
            raise UsageError(f"cannot move {path or '.'} to {target or '.'}: one holds the other")
        old = {each: copy.entry(each) for each in _all_under(task, path)}
        if special := [each for each, entry in old.items() if entry and entry.kind == SPECIAL]:
            raise UsageError(f"{special[0]} is a socket, pipe or device", paths=special)
        replaced = copy.entry(target)
        if replaced and (is_folder(replaced) or is_folder(old[path])):
            raise ConflictError(f"{target} already exists in task {name}", paths=[target])
        patch = {each: Change(entry, None) for each, entry in old.items()}
        patch |= {target + each[len(path) :]: Change(None, entry) for each, entry in old.items()}
        patch[target] = Change(replaced, old[path])
        apply.to_copy(task, _proposal(f"move {path} to {target}", patch))


def _all_under(task: OpenTask, path: str) -> list[str]:
    if task.shadow.find(path) is None:
        raise UsageError(f"task {task.name} has no {path} in its copy", paths=[path])
    paths = [path, *(below for below, _ in walk(task.shadow, path))]
    for each in paths:
        _refuse_git(each)
    return paths


@contextmanager
def _opened(
    workspace: OpenWorkspace, name: str, typed: str, force: bool
) -> Iterator[tuple[Apply, OpenTask, str]]:
    with Apply(workspace) as apply:
        path = writable_path(apply.state, os.fspath(typed))
        yield apply, writable_task(apply, name, force=force), path


def _refuse_git(path: str) -> None:
    if reaches_git(path):
        hint = "run git in the task instead"
        raise UsageError(f"{path} belongs to git, and cannot be written", hint=hint, paths=[path])
    if system := system_of(path):
        raise UsageError(f"{path} belongs to {system}, and cannot be written", paths=[path])


def _proposal(title: str, patch: Patch) -> ToCopy:
    return ToCopy(OUTSIDE, title, [Part(patch)], SIDES, f"cannot {title}")
