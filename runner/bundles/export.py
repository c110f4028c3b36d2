"""`task export`: a task's changes, steps and turns, with the contents that they need."""

import tempfile
from collections.abc import Mapping
from typing import Any

from cowtask.runner.bundles import container
from cowtask.runner.bundles.manifest import Unfit
from cowtask.runner.bundles.secrecy import Secrecy
from cowtask.runner.bundles.urls import Location
from cowtask.runner.bundles.values import Manifest, PackedStep, PackedTurn, Transfer
from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.errors import TaskError
from cowtask.runner.operations.apply import Apply
from cowtask.runner.other_vcs import system_of
from cowtask.runner.patch import UNKNOWN, Entry, Patch
from cowtask.runner.state import records, turns
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.tasks import other_vcs, private_git, steps
from cowtask.runner.tasks.scan import Scan, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.runner.wording import some


def export(
    workspace: OpenWorkspace,
    name: str,
    url: str,
    options: Mapping[str, Any] | None,
    dry_run: bool,
    force: bool,
) -> Transfer:
    location = Location(url, workspace.root / workspace.subfolder, options)
    location.refuse_other_file()
    with Apply(workspace, dry_run=dry_run, trim=False) as apply:
        apply.with_copy(OpenTask.named(apply.state, name))
    # It is packed on this disk first, so that no lock is held during an upload.
    with clear_errors(), tempfile.TemporaryFile(dir=workspace.home) as packed:
        with workspace.recording(name) as task:
            if dry_run:
                task.state.make_dry()
            task.refuse_open_turn(force or dry_run)
            found = scan(task, thorough=True)
            steps.catch_up(task, found)
            manifest = _manifest(task, found)
            try:
                container.pack(manifest, task.state.store, packed)
            except Unfit as why:
                raise TaskError(f"a bundle of task {name} could not be imported: {why}") from None
            paths = changed_paths(task.state, manifest.changes)
        size = packed.tell()
        if not dry_run:
            packed.seek(0)
            location.write(packed)
    return manifest.report(location.name, paths, size, dry_run)


def _manifest(task: OpenTask, found: Scan) -> Manifest:
    ledger, secrecy = task.state.ledger, Secrecy(task)
    packed = [_step(task, record, secrecy) for record in records.steps(ledger, task.id)]
    changes = dict(found.patch)
    _refuse_leaks(task, changes, secrecy)
    secret, unknown = set(), set()
    patches: list[dict[str, Any]] = [changes, *(step.changes for step in packed)]
    for patch in patches:
        for path, sides in list(patch.items()):
            if any(isinstance(side, Entry) and side.digest == UNKNOWN for side in sides):
                unknown.add(path)
            elif system_of(path):
                pass  # The first release recorded `.hg` and the like in its steps.
            elif secrecy.is_unmasked(path, sides) or secrecy.is_held(path, sides):
                secret.add(path)
            else:
                continue
            del patch[path]
    packed_turns = [
        PackedTurn(
            *(turn.number, secrecy.text(turn.title), turn.agent, turn.started),
            *(turn.ended or turn.started, turn.reply and secrecy.text(turn.reply)),
        )
        for turn in turns.every(ledger, task.id)
    ]
    missing = found.patch.keys() - changes.keys()
    left = {
        "changes to .env files that hold real secrets": secret & missing,
        "earlier versions that hold real secrets": secret - missing,
        "changes to files whose starting point is unknown": unknown & missing,
        "ignored files": [path + "/" * folder for path, folder in found.ignored.items()],
        "git work": private_git.compare(task, found).names(),
        "work in other version control": other_vcs.own_work(task, found.other_vcs),
        "sockets, pipes or devices": found.special,
    }
    lines = [
        f"{what}: {secrecy.text(some(sorted(these)))}" for what, these in left.items() if these
    ]
    return Manifest(task.name, changes, packed_turns, packed, task.again().row.first_step, lines)


def _refuse_leaks(task: OpenTask, patch: Patch, secrecy: Secrecy) -> None:
    """Without one of its ordinary files, the task would look whole and not be."""
    ordinary = (path for path in patch if not holds_secrets(task.state, path))
    if paths := sorted(path for path in ordinary if secrecy.is_held(path, patch[path])):
        raise TaskError(
            f"the real value of a secret stands in {some(paths)}, and would be exported",
            hint=f"take it out, or `task rollback {task.name} --only PATH`",
            paths=paths,
        )


def _step(task: OpenTask, record: records.Record, secrecy: Secrecy) -> PackedStep:
    return PackedStep(
        number=record.number,
        turn=record.turn,
        kind=record.kind,
        title=secrecy.text(record.title),
        time=record.time,
        overlapping=record.overlapping,
        trimmed=record.trimmed,
        changes={} if record.trimmed else records.changes(task.state.ledger, record),
    )
