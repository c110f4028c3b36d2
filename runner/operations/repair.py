"""`task check --repair`: setting damaged state aside, and rescuing the tasks' files.

Nothing is removed. All that is given up is moved to one folder, which the result names.
"""

import json
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from cowtask.lazy import replace
from cowtask.runner.errors import BusyError
from cowtask.runner.operations import check
from cowtask.runner.operations.apply import Apply
from cowtask.runner.operations.check import Checked
from cowtask.runner.state import bases, history, places, records, salvage, task_rows
from cowtask.runner.state.locks import Lock, is_held
from cowtask.runner.state.state import State
from cowtask.runner.tasks import writes
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.runner.wording import some
from cowtask.sandbox import disk
from cowtask.sandbox.shadow.frozen import is_sound
from cowtask.sandbox.tree import remove_tree

_LEDGER_FILES = ("ledger.db", "ledger.db-wal", "ledger.db-shm", "ledger.db-journal")


def repair(workspace: OpenWorkspace, *, dry_run: bool) -> Checked:
    with clear_errors():
        folder = places.find_state(workspace.root, workspace.home)
        if folder is None:
            return Checked(dry_run=dry_run)
        this = _Repair(folder, dry_run)
        with Lock(folder / "write.lock").take(workspace.observer.notice):
            rebuilt = not salvage.is_sound(folder / "ledger.db")
            if rebuilt:
                with Lock(folder / "read.lock").take(workspace.observer.notice):
                    this.ledger()
    if rebuilt and dry_run:
        return this.report(Checked(sound=False, problems=(f"the ledger {folder / 'ledger.db'}",)))
    with Apply(workspace, dry_run=dry_run, trim=False) as apply:
        state = apply.state
        before = check.verify(state)
        this.history(state)
        this.records(state)
        this.tasks(state)
        return this.report(before if dry_run else check.verify(state))


class _Repair:
    def __init__(self, folder: Path, dry_run: bool) -> None:
        self._folder, self._dry_run = folder, dry_run
        names = (folder / f"damaged-{number}" for number in count(1))
        self._aside = next(name for name in names if not name.exists())
        self._repaired: list[str] = []
        self._lost: list[str] = []

    def report(self, checked: Checked) -> Checked:
        return replace(
            checked,
            repaired=tuple(self._repaired),
            lost=tuple(self._lost),
            set_aside=str(self._aside) if self._aside.exists() else None,
            dry_run=self._dry_run,
        )

    def _place(self, name: str) -> Path:
        disk.make_folders(self._aside, 0o700)
        return self._aside / name

    def ledger(self) -> None:
        folder = self._folder
        copies = {int(task.name): task for task in (folder / "tasks").iterdir()}
        if any(is_held(task / "run.lock") for task in copies.values()):
            raise BusyError("a command still runs in a task", hint="end it, and repair then")
        format, tables = salvage.readable_tables(folder / "ledger.db")
        self._repaired.append("the ledger, made anew of what could be read")
        unknown = self._rescue_tasks(tables, copies)
        if not tables.keys() >= set(salvage.RECORDS):
            self._lost.append(
                "all steps and checkpoints, so nothing earlier can be undone;"
                f" the contents that they held are in {self._aside / 'blobs'}"
            )
        if tables["tasks"] and not tables.keys() >= set(salvage.BASES):
            self._lost.append("what the tasks had committed or synced, so status may list it again")
        if self._dry_run:
            return
        for name in _LEDGER_FILES:
            with suppress(FileNotFoundError):
                disk.copy_file(folder / name, self._place(name))
        # The next gc would remove the contents that no record names any more.
        disk.make_folders(blobs := self._place("blobs"))
        for blob in (folder / "blobs").iterdir():
            disk.hard_link(blob, blobs / blob.name)
        for task in unknown:
            disk.rename(task, self._place(f"task-{task.name}"))
        for name in ("new.db", "new.db-wal", "new.db-shm", "new.db-journal"):
            disk.discard(folder / name)
        salvage.rebuild(folder / "new.db", format, tables, copies)
        for name in (*_LEDGER_FILES[1:], *(cache.name for cache in folder.glob("cache-*"))):
            disk.discard(folder / name)
        disk.rename(folder / "new.db", folder / "ledger.db")

    def _rescue_tasks(self, tables: salvage.Tables, copies: dict[int, Path]) -> list[Path]:
        """Add the tasks that only their folders tell of. Returns those whose base is unknown."""
        known = {row[0] for row in tables.setdefault("tasks", [])}
        unknown = []
        for number in sorted(copies.keys() - known):
            task = copies[number]
            about = self._about(task)
            if about and about[0] not in (row[1] for row in tables["tasks"]):
                tables["tasks"].append(salvage.task_row(number, task.stat().st_mtime, about))
                continue
            unknown.append(task)
            for part in ("copy", "discarded"):
                if (task / part / "files").is_dir():
                    files = self._aside / f"task-{number}" / part / "files"
                    self._lost.append(f"a task whose base is unknown; its files are in {files}")
        if names := [
            row[1] for row in tables["tasks"] if not row[1].startswith(task_rows.THROWAWAY)
        ]:
            self._repaired.append(f"the tasks {some(names, 20)}, with their files")
        return unknown

    def _about(self, task: Path) -> list[Any] | None:
        copy = task / "copy"
        with suppress(OSError, ValueError):
            return list(json.loads((copy / "about").read_bytes()))
        # Format 1 left no such file. A wrong base would hide conflicts, so none is guessed.
        deltas = list((self._folder / "layers").glob("delta-*"))
        if len(deltas) != 1 or not (copy / "files").is_dir():
            return None
        shadow = "clone" if (copy / "index").exists() else "overlay"
        return [f"rescued-{task.name}", deltas[0].name, deltas[0].stat().st_mtime_ns, shadow]

    def history(self, state: State) -> None:
        found = history.read(state)
        if found.verified:
            return
        self._repaired.append("the history, begun anew")
        cause = "its key was lost" if found.key_lost else "it does not verify"
        self._lost.append(f"the earlier history, since {cause}")
        if not self._dry_run:
            history.begin_anew(state, self._place("history.json"))

    def records(self, state: State) -> None:
        damaged = [record for record, _ in check.damaged_records(state)]
        if damaged:
            names = some((f"{record.name} of task {record.task_name}" for record in damaged), 20)
            self._lost.append(f"the saved contents of {names}, which can no longer be undone")
            records.trim(state.ledger, damaged)

    def tasks(self, state: State) -> None:
        for task in (OpenTask(state, row) for row in task_rows.with_copies(state.ledger)):
            if task.running or not check.is_unusable(task):
                continue
            place = self._aside / f"task-{task.id}"
            self._repaired.append(f"task {task.name}, whose next run starts from the workspace")
            kept = f"; its files are in {place / 'files'}" * (task.copy_folder / "files").is_dir()
            self._lost.append(f"the base or the copy of task {task.name}{kept}")
            if not self._dry_run and task.copy_folder.exists():
                disk.rename(task.copy_folder, self._place(place.name))
            with state.ledger.transaction(durable=True):
                bases.forget(state.ledger, task.id)
        if self._dry_run:
            return
        writes.sweep_folders(state)
        # The newest mirror is kept for the next freeze, which will not take a damaged one.
        if not task_rows.with_copies(state.ledger):
            for mirror in list((state.folder / "layers").glob("mirror-*")):
                if not is_sound(mirror, state.root):
                    remove_tree(mirror)
