"""`task import`: a bundle's changes, applied to a fresh copy."""

from collections.abc import Mapping
from typing import IO, Any

from cowtask.lazy import NamedTuple, replace
from cowtask.runner.apply.merge import COMMIT_SIDES, in_users_style
from cowtask.runner.apply.plan import Part, Plan
from cowtask.runner.bundles import bundle
from cowtask.runner.bundles.manifest import BadBundle, Manifest, Transfer
from cowtask.runner.bundles.storage import Location
from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.errors import TaskError, UsageError
from cowtask.runner.operations.apply import Apply, ToCopy
from cowtask.runner.operations.rm import throwaway
from cowtask.runner.other_vcs import system_of
from cowtask.runner.patch import Change
from cowtask.runner.state import records, task_rows, turns
from cowtask.runner.state.state import State
from cowtask.runner.state.turns import TurnRow
from cowtask.runner.tasks import steps, writes
from cowtask.runner.tasks.commits import packed
from cowtask.runner.tasks.private_git import GitWrite
from cowtask.runner.tasks.task import OpenTask, check_name, refuse_taken
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.sandbox import disk


class ImportRequest(NamedTuple):
    url: str
    name: str | None
    markers: bool
    max_bytes: int
    options: Mapping[str, Any] | None
    dry_run: bool


def import_task(workspace: OpenWorkspace, request: ImportRequest) -> Transfer:
    """All of the bundle is checked before the workspace is locked or anything is stored."""
    if request.name is not None:
        check_name(request.name)
    location = Location(request.url, workspace.root / workspace.subfolder, request.options)
    with clear_errors():
        workspace.open().close()  # Makes the state folder, on whose disk the blobs will end up.
    with clear_errors(), disk.scratch_file(workspace.home) as spool:
        try:
            with location.reading() as read:
                manifest, size = bundle.unpack(read, spool, request.max_bytes, workspace.home)
        except BadBundle as why:
            raise TaskError(f"cannot import {location.name}: {why}", hint=why.hint) from None
        with Apply(workspace, dry_run=request.dry_run) as apply:
            state = apply.state
            name = _free_name(state, request.name or manifest.task)
            _store_blobs(state, manifest, spool)
            _drop_other_vcs(manifest)
            planned = _make_task(apply, name, manifest, request.markers)
            paths = changed_paths(state, planned.patch)
    report = manifest.report(location.name, paths, size, request.dry_run)
    return replace(report, task=name, merged=tuple(planned.merged), marked=tuple(planned.marked))


def import_into(apply: Apply, name: str, manifest: Manifest, spool: IO[bytes]) -> bool:
    """Give a task the work of a bundle that was made on its base. Says whether that is all it has.

    If it has work of its own, the bundle's is merged in as one step, with markers if need be.
    """
    state, task = apply.state, apply.with_copy(apply.task(name, force=True))
    apply.catch_up(task)
    has_own = bool(records.steps(state.ledger, task.id) or turns.every(state.ledger, task.id))
    _store_blobs(state, manifest, spool)
    _drop_other_vcs(manifest)
    planned = apply.to_copy(task, _proposal(state, manifest, markers=True))
    if planned.marked:
        task_rows.update(state.ledger, task.id, marked=True)
    if not has_own:
        writes.flush_blobs(state, manifest.changes)
        _record_timeline(task, name, manifest, planned)
    return not (has_own or planned.merged or planned.marked)


def _free_name(state: State, name: str) -> str:
    try:
        check_name(name[:100])
        refuse_taken(state.ledger, name)
    except UsageError as error:
        raise UsageError(error.message, hint="give it another name with `--as NEW`") from None
    return name


def _store_blobs(state: State, manifest: Manifest, spool: IO[bytes]) -> None:
    spool.seek(0)
    for _, size in manifest.blobs():
        pieces = (min(disk.CHUNK, size - done) for done in range(0, size, disk.CHUNK))
        state.store.put_chunks(map(spool.read, pieces))


def _drop_other_vcs(manifest: Manifest) -> None:
    """The first release exported the files in `.hg` and the like, which no task may change."""
    left = sorted(set(filter(None, map(system_of, manifest.changes))))
    for changes in manifest.patches():
        for path in list(filter(system_of, changes)):
            del changes[path]
    manifest.left_behind += [f"the changes to {system}'s own files" for system in left]


class _Import(ToCopy):
    manifest: Manifest

    def git(self, task: OpenTask, plan: Plan) -> GitWrite | None:
        if self.manifest.git is None:
            return None
        unpacked = packed.unpack(task, self.manifest.git)
        self.manifest.left_behind += unpacked.left
        if unpacked.write is None:
            self.manifest.git = None
        return unpacked.write


def _proposal(state: State, manifest: Manifest, *, markers: bool) -> _Import:
    or_markers = "" if markers else ", or pass `--markers` to resolve it in the copy"
    proposal = _Import(
        records.OUTSIDE,
        "import",
        [Part(manifest.changes)],
        in_users_style(state, COMMIT_SIDES),
        refusal="this workspace differs from the one that the task started in",
        hint=f"check out what the task started from{or_markers}",
        markers=markers,
    )
    proposal.manifest = manifest
    return proposal


def _make_task(apply: Apply, name: str, manifest: Manifest, markers: bool) -> Plan:
    proposal = _proposal(apply.state, manifest, markers=markers)
    with throwaway(apply.state) as task:
        planned = apply.to_copy(apply.with_copy(task), proposal)
        if apply.dry_run:
            return planned
        writes.flush_blobs(apply.state, manifest.changes)
        _record_timeline(task, name, manifest, planned)
    OpenTask.named(apply.state, name).describe_copy()
    return planned


def _record_timeline(task: OpenTask, name: str, manifest: Manifest, planned: Plan) -> None:
    """Name the task, and replace the step that wrote its files with the bundle's timeline."""
    ledger = task.state.ledger
    with disk.Flush() as flush:
        entries = (e for step in manifest.steps for c in step.changes.values() for e in c[:3])
        task.state.store.flush(entries, flush)
    with ledger.transaction(durable=True):
        records.remove(ledger, records.steps(ledger, task.id))
        last_step = max((step.number for step in manifest.steps), default=0)
        task_rows.update(
            ledger, task.id, name=name, first_step=manifest.first_step, last_step=last_step
        )
        task_rows.update(ledger, task.id, marked=bool(planned.marked))
        for turn in manifest.turns:
            row = TurnRow(
                turn.number,
                turn.title,
                turn.agent,
                "",
                turn.started,
                max(turn.started, turn.ended),
                turn.reply,
            )
            turns.add(ledger, task.id, row)
        for step in manifest.steps:
            record = records.add(
                ledger,
                step.kind,
                step.number,
                task.id,
                step.title,
                {path: Change(c.before, c.after) for path, c in step.changes.items()},
                turn=step.turn,
                reported={path for path, change in step.changes.items() if change.reported},
            )
            records.set_standing(ledger, {record: {p: c.standing for p, c in step.changes.items()}})
            records.set_as_imported(
                ledger, record, time=step.time, trimmed=step.trimmed, overlapping=step.overlapping
            )
        if planned.patch and not manifest.steps:
            steps.add(task, records.OUTSIDE, "import", planned.patch)
        elif planned.marked:
            # The markers are recorded as a sync, so that `task back` takes them out again.
            own = {path: manifest.changes[path] for path in planned.marked}
            here = {path: planned.patch[path] for path in planned.marked}
            patch = {path: Change(own[path].after, here[path].after) for path in own}
            base = {path: Change(own[path].before, here[path].before) for path in own}
            steps.add(task, records.SYNC, "import with markers", patch, base=base)
