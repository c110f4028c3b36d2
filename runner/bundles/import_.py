"""Import: a bundle's changes, applied to a fresh copy."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from typing import IO, Any, NamedTuple

from cowtask.runner.apply.merge import COMMIT_SIDES
from cowtask.runner.apply.plan import Plan, plan
from cowtask.runner.apply.targets import Target
from cowtask.runner.bundles import container
from cowtask.runner.bundles.manifest import Unfit
from cowtask.runner.bundles.urls import Location
from cowtask.runner.bundles.values import Manifest, Transfer
from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.errors import TaskError, UsageError
from cowtask.runner.operations.rm import throwaway
from cowtask.runner.other_vcs import system_of
from cowtask.runner.patch import Change
from cowtask.runner.state import records, task_rows
from cowtask.runner.state.state import State
from cowtask.runner.tasks import steps, writes
from cowtask.runner.tasks.freeze import MaskedWorkspace, with_copy
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import Site, clear_errors
from cowtask.sandbox import disk

_HINTS = {
    container.TooNew: "upgrade cowtask",
    container.TooLarge: "if you trust it, raise the limit with `--max-size`",
}


class Request(NamedTuple):
    url: str
    name: str | None
    markers: bool
    max_bytes: int
    options: Mapping[str, Any] | None
    dry_run: bool


def import_task(site: Site, request: Request) -> Transfer:
    """All of the bundle is checked before the workspace is locked or anything is stored."""
    if request.name is not None:
        task_rows.check_name(request.name)
    location = Location(request.url, site.root / site.subfolder, request.options)
    with clear_errors():
        site.open().close()  # Makes the state folder, on whose disk the blobs will end up.
    with clear_errors(), tempfile.TemporaryFile(dir=site.home) as spool:
        try:
            with location.reading() as read:
                manifest, size = container.unpack(read, spool, request.max_bytes, site.home)
        except Unfit as why:
            hint = _HINTS.get(type(why))
            raise TaskError(f"cannot import {location.name}: {why}", hint=hint) from None
        with site.writing(dry_run=request.dry_run) as state:
            name = _free_name(state, request.name or manifest.task)
            _store_blobs(state, manifest, spool)
            manifest = _without_other_vcs(manifest)
            planned = _make_task(state, name, manifest, request)
            paths = changed_paths(state, planned.patch)
    report = manifest.report(location.name, paths, size, request.dry_run)
    return replace(report, task=name, merged=tuple(planned.merged), marked=tuple(planned.marked))


def _free_name(state: State, name: str) -> str:
    try:
        task_rows.check_name(name[:100])
        task_rows.refuse_taken(state.ledger, name)
    except UsageError as error:
        raise UsageError(error.message, hint="give it another name with `--as NEW`") from None
    return name


def _store_blobs(state: State, manifest: Manifest, spool: IO[bytes]) -> None:
    spool.seek(0)
    for _, size in manifest.blobs():
        pieces = (min(disk.CHUNK, size - done) for done in range(0, size, disk.CHUNK))
        state.store.put_chunks(map(spool.read, pieces))


def _without_other_vcs(manifest: Manifest) -> Manifest:
    """The first release exported what lay in `.hg` and the like."""
    left = sorted(set(filter(None, map(system_of, manifest.changes))))
    for changes in manifest.patches():
        for path in list(filter(system_of, changes)):
            del changes[path]
    lines = (f"the changes to {system}'s own files" for system in left)
    return manifest._replace(left_behind=[*manifest.left_behind, *lines])


def _make_task(state: State, name: str, manifest: Manifest, request: Request) -> Plan:
    def plan_for(target: Target) -> Plan:
        planned = plan(state, [manifest.changes], target, COMMIT_SIDES, markers=request.markers)
        planned.refuse_conflicts(
            "this workspace differs from the one that the task started in",
            "check out what the task started from"
            + ("" if request.markers else ", or pass `--markers` to resolve it in the copy"),
        )
        return planned

    if state.dry_run:
        return plan_for(MaskedWorkspace(state))
    with throwaway(state) as task:
        task = with_copy(task)
        planned = plan_for(task.copy())
        writes.flush_blobs(state, manifest.changes)
        writes.to_copy(task, records.OUTSIDE, "import", planned.patch, lambda: None)
        _adopt(task, name, manifest, planned)
    OpenTask.named(state, name).describe_copy()
    return planned


def _adopt(task: OpenTask, name: str, manifest: Manifest, planned: Plan) -> None:
    """Give the task its name, and the bundle's timeline in place of the step that wrote it."""
    ledger = task.state.ledger
    with disk.Flush() as flush:
        entries = (e for step in manifest.steps for c in step.changes.values() for e in c[:3])
        task.state.store.flush(entries, flush)
    with ledger.transaction(durable=True):
        ledger.run("DELETE FROM records WHERE task = ?", task.id)
        last_step = max((step.number for step in manifest.steps), default=0)
        task_rows.update(
            ledger, task.id, name=name, first_step=manifest.first_step, last_step=last_step
        )
        task_rows.set_facts(ledger, task.id, marked=bool(planned.marked))
        ledger.run_many(
            "INSERT INTO turns (task, number, title, agent, started, ended, reply, session)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, '')",
            ((task.id, *turn) for turn in manifest.turns),
        )
        for step in manifest.steps:
            record = records.add(
                *(ledger, step.kind, step.number, task.id, step.title),
                {path: Change(c.before, c.after) for path, c in step.changes.items()},
                turn=step.turn,
                reported={path for path, change in step.changes.items() if change.reported},
                facts={"overlapping": step.overlapping},
            )
            records.set_standing(ledger, {record: {p: c.standing for p, c in step.changes.items()}})
            query = "UPDATE records SET time = ?, trimmed = ? WHERE id = ?"
            ledger.run(query, step.time, step.trimmed, record)
        if planned.patch and not manifest.steps:
            steps.add(task, records.OUTSIDE, "import", planned.patch)
        elif planned.marked:
            # Markers come as by a sync, so that going back to a step takes them out again.
            own = {path: manifest.changes[path] for path in planned.marked}
            here = {path: planned.patch[path] for path in planned.marked}
            patch = {path: Change(own[path].after, here[path].after) for path in own}
            base = {path: Change(own[path].before, here[path].before) for path in own}
            step_number = steps.add(task, records.SYNC, "import with markers", patch)
            records.add_base_patch(ledger, task.id, step_number, base)
