"""`task edit`: lending a file of a copy to an editor, and merging it back."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from cowtask.runner.apply.plan import Part
from cowtask.runner.errors import TaskError, UsageError
from cowtask.runner.files import write
from cowtask.runner.files.step import writable_task
from cowtask.runner.operations.apply import Apply, ToCopy
from cowtask.runner.patch import FILE, Change, Entry
from cowtask.runner.state import task_rows
from cowtask.runner.state.records import OUTSIDE
from cowtask.runner.state.store import measure
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.sandbox import disk
from cowtask.sandbox.paths import base_name
from cowtask.sandbox.tree import remove_tree


@contextmanager
def draft(workspace: OpenWorkspace, name: str, typed: str, force: bool) -> Iterator[Path]:
    """No lock is held while it is out. A draft that was edited goes only once it is in the copy."""
    with Apply(workspace) as apply:
        state = apply.state
        path = write.writable_path(state, os.fspath(typed))
        task = writable_task(apply, name, force=force, follow=True)
        old = task.copy().entry(path)
        write.require_file(old, path)
        # No sandbox sees the state folder, and unlike /tmp it outlasts a reboot.
        disk.make_folders(workspace.home / "drafts", 0o700)
        file = disk.make_unique_folder(workspace.home / "drafts") / base_name(path)
        disk.touch(file, 0o600)
        if old:
            with state.store.open(old, path) as saved, disk.create(file, flags=os.O_TRUNC) as fd:
                disk.copy(saved, fd)
    # The store may drop the first version meanwhile, and the merge needs it.
    with disk.scratch_file(file.parent) as first:
        with clear_errors(), file.open("rb") as source:
            shutil.copyfileobj(source, first)
            first.flush()
        try:
            yield file
            if _edited(file, first):
                _merge_back(workspace, name, path, old, first, file, force)
        except BaseException as error:
            if not _edited(file, first):
                remove_tree(file.parent)
            elif isinstance(error, TaskError):
                error.hint = "; ".join(filter(None, (f"your text is kept in {file}", error.hint)))
            else:
                workspace.observer.notice(f"your text is kept in {file}")
            raise
    remove_tree(file.parent)


def _edited(file: Path, first: IO[bytes]) -> bool:
    if not file.is_file():
        return False
    with clear_errors(), file.open("rb") as edited:
        return measure(edited.fileno()) != measure(first.fileno())


def _merge_back(
    workspace: OpenWorkspace,
    name: str,
    path: str,
    old: Entry | None,
    first: IO[bytes],
    file: Path,
    force: bool,
) -> None:
    with Apply(workspace) as apply, file.open("rb") as edited:
        state = apply.state
        if not task_rows.named(state.ledger, name):
            raise UsageError(f"task {name} was removed while {path} was being edited")
        task = writable_task(apply, name, force=force)
        first.seek(0)
        state.store.put_file(first.fileno())
        mode = old.mode if old else write.file_mode(task, path)
        new = Entry(FILE, mode, *state.store.put_file(edited.fileno()))
        proposal = ToCopy(
            OUTSIDE,
            f"edit {path}",
            [Part({path: Change(old, new)})],
            write.SIDES,
            refusal="the copy changed while you were editing",
            hint="edit the file again, and bring your changes over",
            note=f"the user edited {path}",
        )
        apply.to_copy(task, proposal)
