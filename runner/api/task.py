"""A task: a named base and copy, with steps."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from cowtask.runner.api.files import Files
from cowtask.runner.errors import UsageError
from cowtask.runner.state import notes
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace

if TYPE_CHECKING:
    from cowtask.runner.api.arguments import DetachedArguments, RunArguments, UndoArguments
    from cowtask.runner.bundles.manifest import Transfer
    from cowtask.runner.changes.labels import FileChange
    from cowtask.runner.operations.commit import CommitResult
    from cowtask.runner.operations.note import Note
    from cowtask.runner.operations.outcome import Outcome
    from cowtask.runner.operations.path import EditorFolder
    from cowtask.runner.operations.resolve import ConflictVersions
    from cowtask.runner.operations.undo_model import UndoRequest
    from cowtask.runner.review.diff import FileDiff, Side
    from cowtask.runner.review.git_work import GitLine
    from cowtask.runner.review.status import LabelChoice, Status
    from cowtask.runner.review.steps import Timeline
    from cowtask.runner.runs.allow import HostAnswer
    from cowtask.runner.runs.attach import Attached
    from cowtask.runner.runs.run import RunResult
    from cowtask.runner.runs.screen import DetachedRun, RunScreen
    from cowtask.runner.runs.setup import RunStart
    from cowtask.runner.runs.stop import Stopped
    from cowtask.runner.tasks.latest_run import LatestRun
    from cowtask.runner.tasks.questions import HostQuestion


def as_list(selectors: Sequence[str]) -> list[str]:
    """One string is one selector, not one for each of its characters."""
    return [selectors] if isinstance(selectors, str) else list(selectors)


def undo_request(action: str, arguments: UndoArguments) -> UndoRequest:
    from cowtask.runner.operations.undo_model import UndoRequest

    return UndoRequest(action, **arguments)._replace(only=as_list(arguments.get("only", ())))


class Task(Files):
    """Get one from `Workspace.task`.

    Methods that write take `dry_run`, and `force` to go ahead during an open turn.
    `only` takes selectors, as `--only` does.
    """

    def __init__(self, workspace: OpenWorkspace, name: str) -> None:
        self._workspace, self._name = workspace, name

    def __repr__(self) -> str:
        return f"<Task {self._name} of {self._workspace.root}>"

    @property
    def name(self) -> str:
        return self._name

    @contextmanager
    def _reading(self) -> Iterator[OpenTask]:
        with self._workspace.reading() as state:
            yield OpenTask.named(state, self._name)

    def _take_saves(self, *, writes: bool = False, dry_run: bool = False) -> None:
        """What was saved in the editor's folder a moment ago must count."""
        if (self._workspace.home / "editor").exists():
            from cowtask.runner.operations.path import take_saves

            take_saves(self._workspace, self._name, writes=writes, dry_run=dry_run)

    def run(self, command: Sequence[str], **arguments: Unpack[RunArguments]) -> RunResult:
        """Run a command in the copy, making the task if it is new or joining it if it runs."""
        from cowtask.runner.runs.run import run
        from cowtask.runner.runs.setup import RunRequest

        self._take_saves()
        return run(self._workspace, self._name, RunRequest(command, **arguments))

    async def run_async(
        self, command: Sequence[str], **arguments: Unpack[RunArguments]
    ) -> RunResult:
        """`run`, under anyio. Cancelling it ends the command and keeps its changes."""
        from cowtask.runner.runs.run import run_async
        from cowtask.runner.runs.setup import RunRequest

        return await run_async(self._workspace, self._name, RunRequest(command, **arguments))

    def run_detached(
        self, command: Sequence[str], **arguments: Unpack[DetachedArguments]
    ) -> RunStart:
        """Start a command in the background, on a terminal of its own. It outlives this process."""
        from cowtask.runner.runs.background import start
        from cowtask.runner.runs.setup import RunRequest

        self._take_saves()
        return start(self._workspace, self._name, RunRequest(command, **arguments))

    def attach(self, *, run: int | None = None, stdio: tuple[int, int] = (0, 1)) -> Attached:
        """Show a detached run. Unless both descriptors are terminals, follow it until it ends."""
        from cowtask.runner.runs.attach import attach

        return attach(self._workspace, self._name, run, stdio)

    def detached_runs(self) -> tuple[DetachedRun, ...]:
        """Those that `attach` and `screen` can show, oldest first."""
        from cowtask.runner.runs.screen import detached_runs

        with self._reading() as task:
            return detached_runs(task)

    def screen(self, *, run: int | None = None) -> RunScreen:
        """What a detached run shows now. A terminal that is attached to it stays so."""
        from cowtask.runner.runs.screen import screen

        with self._reading() as task:
            return screen(task, run)

    def stop(self, *, run: int | None = None, dry_run: bool = False) -> Stopped:
        """End the task's commands, or one of them, and keep their changes."""
        from cowtask.runner.attempts.stop import stop

        return stop(self._workspace, self._name, run, dry_run=dry_run)

    def questions(self) -> tuple[HostQuestion, ...]:
        """The hosts that its commands wait to reach, with the network `ask`. Oldest first."""
        from cowtask.runner.tasks.questions import waiting

        with self._reading() as task:
            return waiting(task)

    def allow(
        self, host: str, *, deny: bool = False, always: bool = False, dry_run: bool = False
    ) -> HostAnswer:
        """Answer for HOST[:PORT], now and in later runs; with `always`, for every task."""
        from cowtask.runner.runs.allow import allow

        return allow(self._workspace, self._name, host, deny=deny, always=always, dry_run=dry_run)

    def latest_run(self) -> LatestRun | None:
        """How its latest run stands, without a look at the copy."""
        from cowtask.runner.tasks.latest_run import latest_run

        with self._reading() as task:
            return latest_run(task)

    def status(
        self,
        *,
        step: int | None = None,
        turn: int | None = None,
        include_ignored: bool = False,
        labels: LabelChoice = True,
    ) -> Status:
        """What a commit would apply; or what one step or turn did.

        Without `labels`, the changes may lack their symbols, marks and needs. A function in its
        place is given such changes, and names the paths that should have symbols and marks.
        """
        from cowtask.runner.review.status import status

        self._take_saves()
        with self._reading() as task:
            return status(task, step, turn, include_ignored, labels=labels)

    def status_if_any(self, *, labels: LabelChoice = True) -> Status | None:
        """`status()`; or None, at less cost, if there are no changes, git work or warnings."""
        from cowtask.runner.review.warnings import scan_if_notable

        with self._reading() as task:
            if (found := scan_if_notable(task)) is None:
                return None
            from cowtask.runner.review.status import status

            return status(task, None, None, False, found, labels=labels)

    def warnings(self) -> tuple[str, ...]:
        """`status().warnings`, without the cost of reading the changes."""
        from cowtask.runner.review.warnings import task_warnings

        with self._reading() as task:
            return task_warnings(task)

    def git_work(self) -> tuple[GitLine, ...]:
        """`status().git`, without its forecast or the cost of reading the other changes."""
        from cowtask.runner.tasks import private_git
        from cowtask.runner.tasks.scan import scan

        with self._reading() as task:
            found = scan(task)
            if not (work := private_git.compare(task, found)).changes:
                return ()
            from cowtask.runner.review import git_work

            return git_work.lines(task, work, found.patch)

    def diff(
        self,
        *,
        only: Sequence[str] = (),
        step: int | None = None,
        turn: int | None = None,
        include_ignored: bool = False,
        commits: bool | str = False,
        to: str | None = None,
    ) -> Iterator[FileDiff]:
        """The same changes line by line, as they are when the first is asked for.

        With `commits`, the task's git commits one by one, oldest first, and then what it staged;
        or only the one whose id it is.
        With `to`, what leads from its files to those of that task.
        """
        from cowtask.runner.api.spool import Spool
        from cowtask.runner.review.diff import FileDiff, diffs, task_patch

        if commits and (step is not None or turn is not None or include_ignored):
            raise UsageError(
                "--commits cannot be combined with --step, --turn or --include-ignored"
            )
        if to is not None:
            if commits or include_ignored or step is not None or turn is not None:
                raise UsageError("a diff of two tasks takes no option but --only")
            Task(self._workspace, to)._take_saves()
        self._take_saves()
        with Spool[FileDiff]() as spool:
            with self._reading() as task:
                if to is not None:
                    from cowtask.runner.attempts.take import difference

                    spool.extend(difference(task, OpenTask.named(task.state, to), as_list(only)))
                elif commits:
                    from cowtask.runner.review.commit_diffs import commit_diffs, parts

                    found = parts(task, commits if isinstance(commits, str) else None)
                    spool.extend(commit_diffs(task.state, found, as_list(only)))
                else:
                    patch = task_patch(task, as_list(only), step, turn, include_ignored)
                    spool.extend(diffs(task.state, patch, as_list(only)))
            yield from spool

    def contents(self, change: FileChange, side: Side) -> bytes | None:
        """A file of a status, whole: "before" or "after" the change, or in the "workspace" now.

        The first two stay as that status saw them, and cost no scan. Secrets are masked.
        None stands for no file; a symlink gives its target.
        """
        from cowtask.runner.review.diff import contents

        with self._reading() as task:
            return contents(task.state, change, side)

    def tell(self, note: str, *, replacing: int | None = None) -> None:
        """Queue a note for the agent's next prompt, perhaps in place of one of `notes()`."""
        if not note.strip():
            raise UsageError("the note is empty")
        with self._reading() as task, task.state.ledger.transaction():
            if replacing is not None:
                notes.withdraw(task.state.ledger, task.id, replacing)
            notes.tell(task.state.ledger, task.id, note, users_words=True)

    def note(
        self, text: str, *, path: str | None = None, line: int | None = None, dry_run: bool = False
    ) -> Note:
        """Ask the agent for changes, perhaps at a line of a file. `tell` sends any other text."""
        from cowtask.runner.operations.note import note

        return note(self._workspace, self._name, text, path, line, dry_run=dry_run)

    def queued_notes(self) -> tuple[str, ...]:
        """What the agent will be told with its next prompt, commits and undos included."""
        with self._reading() as task:
            return notes.queued(task.state.ledger, task.id)

    def notes(self) -> dict[int, str]:
        """Those of the queued notes that the user wrote, by their numbers."""
        with self._reading() as task:
            return notes.users_own(task.state.ledger, task.id)

    def withdraw_note(self, number: int, *, dry_run: bool = False) -> str:
        """Take one of `notes()` back, and give its text. Refuses if the agent has had it."""
        with self._reading() as task:
            return notes.withdraw(task.state.ledger, task.id, number, dry_run=dry_run)

    def timeline(self) -> Timeline:
        """Its turns and steps."""
        from cowtask.runner.review.steps import timeline

        self._take_saves()
        with self._reading() as task:
            return timeline(task)

    def commit(
        self,
        *,
        approve: bool = False,
        reviewed: str | None = None,
        only: Sequence[str] = (),
        include_ignored: bool = False,
        git: bool = True,
        dry_run: bool = False,
        force: bool = False,
        rebase: bool | None = None,
        squash: bool = False,
        branch: str | None = None,
        message: str | None = None,
        with_needs: bool = False,
        despite: Sequence[str] | None = None,
        labels: bool = True,
    ) -> CommitResult:
        """Apply what policy passes to the workspace, and with `approve` also what it asks about.

        With `reviewed`, a status's digest, it refuses if the changes are no longer those.
        `rebase`, `squash` and `branch` land the work as commits; `message` is for the last one.
        `with_needs` also takes the changes that define what those in `only` use.
        `despite` names the checks that may fail. If it is given, `approve` covers no other.
        Without `labels`, the applied changes may lack their symbols and marks.
        """
        from cowtask.runner.operations.commit import CommitRequest, commit

        request = CommitRequest(
            approve,
            reviewed,
            as_list(only),
            include_ignored,
            git,
            dry_run,
            force,
            rebase,
            squash,
            branch,
            message,
            with_needs,
            None if despite is None else as_list(despite),
            labels=labels,
        )
        self._take_saves(writes=True, dry_run=dry_run)
        return commit(self._workspace, self._name, request)

    def rollback(
        self,
        *,
        only: Sequence[str] = (),
        reviewed: str | None = None,
        dry_run: bool = False,
        force: bool = False,
    ) -> Outcome:
        """Discard the copy's changes. `reviewed` is as for `commit`."""
        from cowtask.runner.operations.rollback import rollback

        self._take_saves(writes=True, dry_run=dry_run)
        return rollback(
            self._workspace,
            self._name,
            as_list(only),
            reviewed=reviewed,
            dry_run=dry_run,
            force=force,
        )

    def undo(self, **arguments: Unpack[UndoArguments]) -> Outcome:
        """Take back a checkpoint, a step or a turn; by default the newest standing checkpoint."""
        from cowtask.runner.operations.undo import undo

        self._take_saves(writes=True, dry_run=arguments.get("dry_run", False))
        return undo(self._workspace, self._name, undo_request("undo", arguments))

    def redo(self, **arguments: Unpack[UndoArguments]) -> Outcome:
        """Put one back; by default, reverse the latest undo or rollback."""
        from cowtask.runner.operations.redo import redo

        self._take_saves(writes=True, dry_run=arguments.get("dry_run", False))
        return redo(self._workspace, self._name, undo_request("redo", arguments))

    def sync(self, *, markers: bool = False, dry_run: bool = False, force: bool = False) -> Outcome:
        """Bring the user's edits and commits into the copy. `markers` writes conflicts as text."""
        from cowtask.runner.operations.sync import sync

        self._take_saves(writes=True, dry_run=dry_run)
        return sync(self._workspace, self._name, markers=markers, dry_run=dry_run, force=force)

    def resolve(
        self, selectors: Sequence[str], take: str, *, dry_run: bool = False, force: bool = False
    ) -> Outcome:
        """Settle the conflicts in these files, symbols or hunks. `take` is "task" or "mine"."""
        from cowtask.runner.operations.resolve import resolve

        self._take_saves(writes=True, dry_run=dry_run)
        chosen = as_list(selectors)
        return resolve(self._workspace, self._name, chosen, take, dry_run=dry_run, force=force)

    def conflict(self, path: str) -> ConflictVersions:
        """The versions of a file that is in conflict, for a merge tool."""
        from cowtask.runner.operations.resolve import conflict_versions

        return conflict_versions(self._workspace, self._name, path)

    def resolve_with(
        self, conflict: ConflictVersions, data: bytes, *, dry_run: bool = False, force: bool = False
    ) -> Outcome:
        """Settle a conflict with this text. Refuses if its versions have changed meanwhile."""
        from cowtask.runner.operations.resolve import resolve_with

        return resolve_with(
            self._workspace, self._name, conflict, data, dry_run=dry_run, force=force
        )

    def back(self, step: int, *, dry_run: bool = False, force: bool = False) -> Outcome:
        """Put the copy back as a step left it. That is itself a step."""
        from cowtask.runner.operations.back import back

        self._take_saves(writes=True, dry_run=dry_run)
        return back(self._workspace, self._name, step, dry_run=dry_run, force=force)

    def fork(
        self, name: str, *, step: int | None = None, dry_run: bool = False, force: bool = False
    ) -> Task:
        """Start a new task from this one, as it is or as a step left it."""
        from cowtask.runner.operations.fork import fork

        self._take_saves(writes=True, dry_run=dry_run)
        fork(self._workspace, self._name, name, step, dry_run=dry_run, force=force)
        return Task(self._workspace, name)

    def take(
        self, source: str, *, only: Sequence[str], dry_run: bool = False, force: bool = False
    ) -> Outcome:
        """Replace these files or symbols with the version of the task `source`, as one step."""
        from cowtask.runner.attempts.take import take

        Task(self._workspace, source)._take_saves()
        self._take_saves(writes=True, dry_run=dry_run)
        chosen = as_list(only)
        return take(self._workspace, source, self._name, chosen, dry_run=dry_run, force=force)

    def export(
        self,
        url: str | Path,
        *,
        storage_options: Mapping[str, Any] | None = None,
        dry_run: bool = False,
        force: bool = False,
    ) -> Transfer:
        """Write its changes, steps and turns as one file, to a path or any fsspec URL."""
        from cowtask.runner.bundles.export import export

        self._take_saves(writes=True, dry_run=dry_run)
        return export(self._workspace, self._name, str(url), storage_options, dry_run, force)

    def path(self, *, dry_run: bool = False) -> EditorFolder:
        """An ordinary folder that follows the copy. What is saved there becomes a step.

        A process of its own keeps it current, and outlives this one, until `close_path`.
        """
        from cowtask.runner.operations.path import open_folder

        return open_folder(self._workspace, self._name, dry_run=dry_run)

    def close_path(self, *, dry_run: bool = False) -> EditorFolder:
        """Take in the last saves of that folder, and remove it."""
        from cowtask.runner.operations.path import close_folder

        return close_folder(self._workspace, self._name, dry_run=dry_run)

    def remove(self, *, force: bool = False, dry_run: bool = False) -> None:
        """Remove the task. Without `force`, it refuses if work would be lost."""
        from cowtask.runner.operations.rm import rm

        rm(self._workspace, self._name, dry_run=dry_run, force=force)
