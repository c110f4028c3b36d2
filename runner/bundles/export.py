"""`task export`: a task's changes, commits, steps and turns, with the contents that they need."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from cowtask import lazy
from cowtask.runner.bundles import bundle
from cowtask.runner.bundles.manifest import (
    BadBundle,
    Manifest,
    PackedStep,
    PackedTurn,
    StepChanges,
    TaskChanges,
    Transfer,
)
from cowtask.runner.bundles.storage import Location
from cowtask.runner.changes.moves import changed_paths
from cowtask.runner.errors import TaskError
from cowtask.runner.operations.apply import Apply
from cowtask.runner.other_vcs import system_of
from cowtask.runner.patch import UNKNOWN, Entry, Patch, is_file, is_folder
from cowtask.runner.secrets import masks
from cowtask.runner.secrets.redactor import Redactor
from cowtask.runner.state import records, turns
from cowtask.runner.state.secret_files import form, holds_secrets
from cowtask.runner.tasks import other_vcs, private_git, secrets, steps
from cowtask.runner.tasks.commits import packed as packed_commits
from cowtask.runner.tasks.scan import Scan, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace, clear_errors
from cowtask.runner.wording import some
from cowtask.sandbox import disk

_MARKER_LINE = lazy.pattern(rb"(?m)^(?:(?:<{7}|>{7}|\|{7})(?: [^\r\n]*)?|={7})(?=\r?$)")


def export(
    workspace: OpenWorkspace,
    name: str,
    url: str,
    options: Mapping[str, Any] | None,
    dry_run: bool,
    force: bool,
    *,
    returning: bool = False,
) -> Transfer:
    """A `returning` bundle goes to whoever sent the base, and is all that will remain of the task.

    So it keeps files of secrets, unless they hold a secret of this machine, and it changes a mode
    that import would refuse.
    """
    location = Location(url, workspace.root / workspace.subfolder, options)
    location.refuse_other_file()
    with Apply(workspace, dry_run=dry_run, trim=False) as apply:
        apply.with_copy(OpenTask.named(apply.state, name))
    # The bundle is packed on this disk first, so that no lock is held during an upload.
    with clear_errors(), disk.scratch_file(workspace.home) as packed:
        with workspace.recording(name) as task:
            if dry_run:
                task.state.make_dry()
            task.refuse_open_turn(force or dry_run)
            found = scan(task, thorough=True)
            steps.catch_up(task, found)
            manifest = _manifest(task, found, returning)
            try:
                bundle.pack(manifest, task.state.store, packed)
            except BadBundle as why:
                raise TaskError(
                    f"cannot export task {name}, since import would refuse the bundle: {why}"
                ) from None
            paths = changed_paths(task.state, manifest.changes)
        size = packed.tell()
        if not dry_run:
            packed.seek(0)
            location.write(packed)
    return manifest.report(location.name, paths, size, dry_run)


class _KnownSecrets:
    """The values in the workspace's files of secrets, and of the variables that runs withhold."""

    def __init__(self, task: OpenTask, returning: bool) -> None:
        self._state, self._store, self._returning = task.state, task.state.store, returning
        known = secrets.of(task)
        # Whoever sent the base knows what its files hold.
        self._in_files = known.anywhere - secrets.real_values(task) if returning else known.anywhere
        self._holds = cache(self._values_in)
        self.redact = Redactor(wary=True)
        """Hides known secrets in a title or a reply, and whatever looks like a secret."""
        self.redact.learn(map(os.fsdecode, known.anywhere | known.whole))

    def is_unmasked(self, path: str, entries: Iterable[object]) -> bool:
        """Whether a file of secrets has real values: git tracks it, or the task set them."""
        if self._returning or not holds_secrets(self._state, path):
            return False
        files = [entry for entry in entries if isinstance(entry, Entry) and is_file(entry)]
        if not all(map(self._store.fits, files)):
            return True
        # A line that does not parse counts as a secret, and conflict markers do not parse. So they
        # are turned into comments, which count only if their text looks like a secret.
        texts = (_MARKER_LINE.sub(rb"# \g<0>", self._store.read(file, path)) for file in files)
        return any(masks.mask(path, text, form(self._state, path)) != text for text in texts)

    def holds_value(self, path: str, entries: Iterable[object]) -> bool:
        """Whether any of these versions of a file holds a known value."""
        return any(self._holds(path, entry) for entry in entries if isinstance(entry, Entry))

    def in_commits(self, commits: packed_commits.PackedCommits) -> list[str]:
        """The paths at which commits hold a secret. History cannot go without them."""
        texts = [os.fsencode(text) for text in (*(c.text for c in commits.commits), *commits.tags)]
        found = {"a message" for text in texts if any(value in text for value in self._in_files)}
        for path, entry in commits.entries():
            if self.is_unmasked(path, [entry]) or self.holds_value(path, [entry]):
                found.add(path)
        return sorted(found)

    def _values_in(self, path: str, entry: Entry) -> bool:
        if entry.digest in ("", UNKNOWN) or not self._in_files:
            return False
        overlap, data = max(map(len, self._in_files)), b""
        with open(self._store.open(entry, path), "rb") as file:
            while chunk := file.read(disk.CHUNK):
                data = data[-overlap:] + chunk
                if any(value in data for value in self._in_files):
                    return True
        return False


def _manifest(task: OpenTask, found: Scan, returning: bool) -> Manifest:
    ledger, known = task.state.ledger, _KnownSecrets(task, returning)
    packed = [_step(task, record, known) for record in records.steps(ledger, task.id)]
    changes = TaskChanges(found.patch)
    _refuse_leaks(task, changes, known)
    secret, unknown = set(), set()
    patches: list[dict[str, Any]] = [changes, *(step.changes for step in packed)]
    for patch in patches:
        for path, sides in list(patch.items()):
            if any(isinstance(side, Entry) and side.digest == UNKNOWN for side in sides):
                unknown.add(path)
            elif system_of(path):
                pass  # The first release recorded `.hg` and the like in its steps.
            elif known.is_unmasked(path, sides) or known.holds_value(path, sides):
                secret.add(path)
            else:
                continue
            del patch[path]
    odd_modes = _allow_modes(patches) & changes.keys() if returning else set()
    packed_turns = [
        PackedTurn(
            number=turn.number,
            title=known.redact(turn.title),
            agent=turn.agent,
            started=turn.started,
            ended=turn.ended or turn.started,
            reply=turn.reply and known.redact(turn.reply),
        )
        for turn in turns.every(ledger, task.id)
    ]
    work = private_git.compare(task, found)
    commits, git_left = None, work
    with suppress(TaskError):  # The commits of a repository that the task made stay behind.
        commits, git_left, _ = packed_commits.pack(task, work, found.patch)
    leaking = known.in_commits(commits) if commits else []
    if leaking:
        commits, git_left = None, work
    missing = found.patch.keys() - changes.keys()
    left = {
        "changes to files of secrets that hold real values": secret & missing,
        "earlier versions that hold real secrets": secret - missing,
        "changes to files whose starting point is unknown": unknown & missing,
        "ignored files": [path + "/" * folder for path, folder in found.ignored.items()],
        "git work": git_left.names(),
        "commits that hold real secrets": leaking,
        "work in other version control": other_vcs.own_work(task, found.other_vcs),
        "sockets, pipes or devices": found.special,
        "modes that a bundle cannot hold": odd_modes,
    }
    lines = [
        f"{what}: {known.redact(some(sorted(these)))}" for what, these in left.items() if these
    ]
    first_step = task.again().row.first_step
    return Manifest(task.name, changes, packed_turns, packed, first_step, lines, commits)


def _allow_modes(patches: Iterable[dict[str, Any]]) -> set[str]:
    """Let the owner read each entry, and drop its special bits. Returns the paths that changed."""

    def allowed(side: object) -> object:
        if not isinstance(side, Entry):
            return side
        return side._replace(mode=side.mode & 0o777 | (0o500 if is_folder(side) else 0o400))

    changed = set()
    for patch in patches:
        for path, sides in patch.items():
            if (new := sides._make(map(allowed, sides))) != sides:
                patch[path] = new
                changed.add(path)
    return changed


def _refuse_leaks(task: OpenTask, patch: Patch, known: _KnownSecrets) -> None:
    """An ordinary file with a secret is not just left out: the task would only look complete."""
    ordinary = (path for path in patch if not holds_secrets(task.state, path))
    if paths := sorted(path for path in ordinary if known.holds_value(path, patch[path])):
        raise TaskError(
            f"the real value of a secret is in {some(paths)}, and would be exported",
            hint=f"take it out, or `task rollback {task.name} --only PATH`",
            paths=paths,
        )


def _step(task: OpenTask, record: records.Record, known: _KnownSecrets) -> PackedStep:
    return PackedStep(
        number=record.number,
        turn=record.turn,
        kind=record.kind,
        title=known.redact(record.title),
        time=record.time,
        overlapping=record.overlapping,
        trimmed=record.trimmed,
        changes=StepChanges({} if record.trimmed else records.changes(task.state.ledger, record)),
    )
