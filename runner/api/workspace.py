"""A workspace: its tasks, its checkpoints and its history."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cowtask.runner.api.attempts import Attempts
from cowtask.runner.api.task import Task, as_list, undo_request
from cowtask.runner.errors import TaskError, UsageError
from cowtask.runner.observer import Observer
from cowtask.runner.state import places, task_rows
from cowtask.runner.tasks.task import choose_name
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors, find_root

if TYPE_CHECKING:
    from cowtask.runner.api.arguments import UndoArguments
    from cowtask.runner.bundles.manifest import Transfer
    from cowtask.runner.changes.labels import FileChange
    from cowtask.runner.operations.check import Checked
    from cowtask.runner.operations.outcome import Outcome
    from cowtask.runner.operations.rm import Removal
    from cowtask.runner.review.diff import FileDiff
    from cowtask.runner.review.list import Overview
    from cowtask.runner.review.steps import Checkpoint
    from cowtask.runner.state.garbage import Collected
    from cowtask.runner.state.history import History


class Workspace(Attempts):
    """The real folder that `folder` belongs to.

    Selectors and paths that are given to it start from `folder`, and commands start there too.
    It holds nothing open, and threads may share it.
    """

    def __init__(self, folder: str | Path = ".", *, observer: Observer | None = None) -> None:
        with clear_errors():
            try:
                start, home = Path(folder).resolve(), places.state_home()
            except FileNotFoundError:
                hint = "change to a folder that exists"
                raise UsageError("the current folder no longer exists", hint=hint) from None
            if not start.is_dir():
                raise UsageError(f"{folder} is not a folder", paths=[str(folder)])
            root = find_root(start, home)
        subfolder = "" if start == root else str(start.relative_to(root))
        self._workspace = OpenWorkspace(root, subfolder, home, observer or Observer())

    def __repr__(self) -> str:
        return f"Workspace({str(self.root)!r})"

    @property
    def root(self) -> Path:
        return self._workspace.root

    @property
    def state_home(self) -> Path:
        """The folder of all workspaces' state. No sandbox sees it. It may not exist yet."""
        return self._workspace.home

    def revision(self) -> str:
        """Changes when a task or the history does, or a file here that a task changed too.

        It costs less than a status, so a caller can poll it to know when to read one again.
        """
        from cowtask.runner.review.revision import revision

        if not self._workspace.known:
            return ""
        with self._workspace.reading() as state:
            return revision(state)

    def task_names(self) -> list[str]:
        if not self._workspace.known:
            return []
        with self._workspace.reading() as state:
            return task_rows.names(state.ledger)

    def task(self, name: str | None = None, *, create: bool = False) -> Task:
        """The named task; else that of $COWTASK_TASK; else the only one.

        With `create` it need not exist yet: its first run or step makes it.
        """
        names = self.task_names()
        if name not in names and any(each.startswith(f"{name}-") for each in names):
            self._refuse_try(str(name))
        return Task(self._workspace, choose_name(names, name, create=create))

    def import_task(
        self,
        url: str | Path,
        *,
        name: str | None = None,
        markers: bool = False,
        max_bytes: int = 1 << 30,
        storage_options: Mapping[str, Any] | None = None,
        dry_run: bool = False,
    ) -> Transfer:
        """Make a task of an exported one, merging three ways with the workspace as it is.

        It keeps its name unless given another. With `markers`, conflicts go in as text.
        """
        from cowtask.runner.bundles.import_ import ImportRequest, import_task

        request = ImportRequest(str(url), name, markers, max_bytes, storage_options, dry_run)
        return import_task(self._workspace, request)

    def overview(self) -> Overview:
        """The tasks at a glance, and the disk that they use."""
        from cowtask.runner.review.list import Overview, overview

        if not self._workspace.known:
            return Overview(workspace=str(self.root))
        if (self._workspace.home / "editor").exists():
            from cowtask.runner.operations.path import resume_following

            resume_following(self._workspace)
        with self._workspace.reading() as state:
            return overview(state)

    def remove_tasks(
        self,
        names: Sequence[str] | None = None,
        *,
        committed: bool = False,
        older_than: float | None = None,
        force: bool = False,
        dry_run: bool = False,
    ) -> Removal:
        """Remove the named tasks, all or none. Without `force`, it refuses if work would be lost.

        `committed` and `older_than`, in seconds since the last use, choose among those or among
        all. A task that they choose is kept if it runs or would lose work, and the others go.
        """
        from cowtask.runner.operations.rm import remove_tasks

        return remove_tasks(
            self._workspace,
            None if names is None else as_list(names),
            committed=committed,
            older_than=older_than,
            dry_run=dry_run,
            force=force,
        )

    def checkpoints(self) -> tuple[Checkpoint, ...]:
        from cowtask.runner.review.steps import checkpoints

        if not self._workspace.known:
            return ()
        with self._workspace.reading() as state:
            return checkpoints(state)

    def changes(self, checkpoint: int) -> tuple[FileChange, ...]:
        """What a commit did to the workspace, as a status lists it: with moves and symbols."""
        from cowtask.runner.review.steps import checkpoint_changes

        self._require_state()
        with self._workspace.reading() as state:
            return checkpoint_changes(state, checkpoint)

    def diff(self, checkpoint: int, *, only: Sequence[str] = ()) -> Iterator[FileDiff]:
        """What a commit did to the workspace, with secrets masked."""
        from cowtask.runner.api.spool import Spool
        from cowtask.runner.review.diff import FileDiff, diffs
        from cowtask.runner.tasks.masked_patches import checkpoint_patch

        self._require_state()
        with Spool[FileDiff]() as spool:
            with self._workspace.reading() as state:
                spool.extend(diffs(state, checkpoint_patch(state, checkpoint), as_list(only)))
            yield from spool

    def undo(
        self,
        checkpoint: int | None = None,
        *,
        only: Sequence[str] = (),
        dry_run: bool = False,
        force: bool = False,
    ) -> Outcome:
        """Take back a commit of any task, removed ones too; by default the newest that stands."""
        from cowtask.runner.operations.undo import undo

        self._require_state()
        arguments: UndoArguments = {
            "checkpoint": checkpoint,
            "only": only,
            "dry_run": dry_run,
            "force": force,
        }
        return undo(self._workspace, None, undo_request("undo", arguments))

    def redo(
        self,
        checkpoint: int | None = None,
        *,
        only: Sequence[str] = (),
        dry_run: bool = False,
        force: bool = False,
    ) -> Outcome:
        """Put a commit back; by default the one that was undone last."""
        from cowtask.runner.operations.redo import redo

        self._require_state()
        arguments: UndoArguments = {
            "checkpoint": checkpoint,
            "only": only,
            "dry_run": dry_run,
            "force": force,
        }
        return redo(self._workspace, None, undo_request("redo", arguments))

    def history(self) -> History:
        """Every commit, undo and redo, with the result of verifying them."""
        from cowtask.runner.state import history

        if not self._workspace.known:
            return history.History()
        with self._workspace.reading() as state:
            return history.read(state)

    def check(self, *, repair: bool = False, dry_run: bool = False) -> Checked:
        """Verify the ledger, the history, the blobs and the mirror.

        With `repair`, what is damaged is set aside and the tasks' files are rescued.
        """
        from cowtask.runner.operations.check import Checked, check

        if not self._workspace.known:
            return Checked(dry_run=dry_run)
        if not repair:
            return check(self._workspace, dry_run=dry_run)
        from cowtask.runner.operations.repair import repair as repair_state

        return repair_state(self._workspace, dry_run=dry_run)

    def gc(self, *, dry_run: bool = False) -> Collected:
        """Drop what nothing refers to and, past the configured size, the oldest records."""
        from cowtask.runner.operations.gc import gc
        from cowtask.runner.state.garbage import Collected

        if not self._workspace.known:
            return Collected(dry_run=dry_run)
        return gc(self._workspace, dry_run=dry_run)

    def _require_state(self) -> None:
        if not self._workspace.known:
            raise TaskError("nothing was ever committed in this workspace")
