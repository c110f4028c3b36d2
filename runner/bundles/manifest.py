"""The manifest: the part of a bundle that lists a task's changes, steps and turns, as JSON.

A bundle is untrusted. msgspec checks the type and the range of each field against the classes
below, and `decode` checks the rest: entries, paths, the order of the numbers, and the limits.
"""

import json
import os
import re
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict

from cowtask import lazy
from cowtask.lazy import dataclass
from cowtask.runner.git.formats.fsck import reaches_git
from cowtask.runner.patch import FILE, FOLDER, SYMLINK, Change, Entry, dump, is_folder, load
from cowtask.runner.state import records
from cowtask.runner.state.records import Recorded
from cowtask.runner.tasks.commits.packed import SUBMODULE, PackedCommits
from cowtask.sandbox.paths import ancestors

MOST_BYTES = 64 << 20
MOST_ITEMS = 250_000
"""The limit on changes, steps and turns together, and also on the folders in their paths."""
LONGEST_PATH = 4095

_DEEPEST_PATH = 256
_OID = "[0-9a-f]{40}"
_KINDS = (
    *(records.WORK, records.OUTSIDE, records.UNDO, records.REDO),
    *(records.ROLLBACK, records.BACK, records.SYNC),
)
# A mode has no setuid bit, and lets the owner read, since a scan must be able to read the path.
_ENTRY = lazy.pattern(
    rf"{FILE}:[4-7][0-7]{{2}}:[0-9a-f]{{64}}:[0-9]{{1,18}}"
    rf"|{SYMLINK}:777:[0-9a-f]{{64}}:[1-9][0-9]{{0,3}}|{FOLDER}:[57][0-7]{{2}}::0"
)

Number = Annotated[int, Meta(gt=0, lt=2**30)]
Time = Annotated[float, Meta(ge=0, lt=2**33)]
_TaskChange = tuple[str | None, str | None]
_StepChange = tuple[str | None, str | None, str | None, bool]


class BadBundle(Exception):
    """A bundle is refused. `why` completes the sentence "cannot import FILE: ..."."""

    def __init__(self, why: str, hint: str | None = None) -> None:
        super().__init__(why)
        self.hint = hint


@dataclass(frozen=True, kw_only=True)
class Transfer:
    """What an export or an import carried, or with `dry_run` would carry."""

    task: str
    url: str
    paths: tuple[str, ...]
    """One path for each change. A moved file is listed by its new path."""
    turns: int
    steps: int
    size: int
    """The size of the bundle, in bytes."""
    left_behind: tuple[str, ...]
    """What did not travel, such as ignored files and git's stash, a line for each kind."""
    merged: tuple[str, ...] = ()
    """Files that hold this checkout's edits as well as the bundle's."""
    marked: tuple[str, ...] = ()
    """Files in which an import wrote conflict markers."""
    dry_run: bool = False
    commits: int = 0


class TaskChanges(dict[str, Change]):
    """By path. In JSON, a change is `[before, after]`."""


class StepChanges(dict[str, Recorded]):
    """By path. In JSON, a change is `[before, after, standing, reported]`."""


class PackedTurn(Struct, kw_only=True):
    number: Number
    title: str
    agent: str | None = None
    started: Time
    ended: Time
    reply: str | None = None


class PackedStep(Struct, kw_only=True):
    number: Number
    turn: int | None = None
    kind: str
    title: str
    time: Time
    overlapping: bool
    trimmed: bool
    changes: StepChanges


class Manifest(Struct):
    task: str
    changes: TaskChanges
    turns: list[PackedTurn]
    steps: list[PackedStep]
    first_step: Number
    """The first step since the task was last frozen."""
    left_behind: list[str]
    git: PackedCommits | None = None
    """Since version 2."""

    def patches(self) -> list[dict[str, Any]]:
        """The task's changes, and then the changes of each step."""
        return [self.changes, *(step.changes for step in self.steps)]

    def contents(self) -> Iterator[tuple[str, str, int]]:
        """Each use of a blob: the path, the digest and the size."""
        for changes in self.patches():
            for path, change in changes.items():
                yield from ((path, e.digest, e.size) for e in change[:3] if e and e.digest)
        yield from ((p, e.digest, e.size) for p, e in (self.git.entries() if self.git else ()))

    def report(self, url: str, paths: tuple[str, ...], size: int, dry_run: bool) -> Transfer:
        return Transfer(
            task=self.task,
            url=url,
            paths=paths,
            turns=len(self.turns),
            steps=len(self.steps),
            size=size,
            left_behind=tuple(self.left_behind),
            dry_run=dry_run,
            commits=len(self.git.commits) if self.git else 0,
        )

    def blobs(self) -> list[tuple[str, int]]:
        """The digest and size of each blob, in the order in which the bundle holds them."""
        return sorted({(digest, size) for _, digest, size in self.contents()})


def encode(manifest: Manifest) -> bytes:
    def changes(patch: dict[str, Any]) -> dict[str, list[object]]:
        return {p: [*map(dump, change[:3]), *change[3:]] for p, change in sorted(patch.items())}

    fields = asdict(manifest) | {
        "changes": changes(manifest.changes),
        "turns": [asdict(turn) for turn in manifest.turns],
        "steps": [asdict(step) | {"changes": changes(step.changes)} for step in manifest.steps],
    }
    if git := fields.pop("git"):
        fields["git"] = msgspec.to_builtins(git)
    return json.dumps(fields, separators=(",", ":")).encode()


def decode(data: bytes) -> Manifest:
    if len(data) > MOST_BYTES:
        raise BadBundle(f"its manifest is over {MOST_BYTES >> 20} MiB")
    # Each value costs far more memory than its text, so they are counted before they are parsed.
    if sum(map(data.count, (b",", b"[", b"{"))) > 12 * MOST_ITEMS:
        raise _too_many()
    try:
        # msgspec's own parser refuses the lone surrogates that stand for bytes that are not UTF-8.
        manifest = _convert(json.loads(data))
    except msgspec.ValidationError as error:
        raise BadBundle(f"its manifest is malformed: {error}") from None
    except (ValueError, RecursionError):
        raise BadBundle("its manifest is not JSON") from None
    commits = manifest.git.commits if manifest.git else []
    changes = sum(map(len, manifest.patches())) + sum(len(each.changes) + 1 for each in commits)
    if changes + len(manifest.turns) + len(manifest.steps) > MOST_ITEMS:
        raise _too_many()
    _check_steps_and_turns(manifest)
    _check_paths({path for patch in manifest.patches() for path in patch})
    if manifest.git:
        _check_commits(manifest.git)
    del manifest.left_behind[20:]
    return manifest


def _convert(fields: object) -> Manifest:
    try:
        return msgspec.convert(fields, Manifest, dec_hook=_read_changes)
    except UnicodeEncodeError:
        # msgspec names no field when it finds a surrogate where no text belongs. With each
        # surrogate replaced by a question mark, it raises its usual error.
        replaced = json.dumps(fields, ensure_ascii=False).encode(errors="replace")
        msgspec.convert(json.loads(replaced), Manifest, dec_hook=_read_changes)
        raise BadBundle("its manifest has a field whose name is not UTF-8") from None


def _read_changes(kind: type, changes: object) -> TaskChanges | StepChanges:
    """msgspec calls this for each field `changes`. Its own errors would not name the path."""
    if not isinstance(changes, dict):
        raise TypeError("Expected `object`")
    shape: Any = _TaskChange if kind is TaskChanges else _StepChange
    found: dict[str, Any] = {}
    for path, change in changes.items():
        try:
            sides = msgspec.convert(change, shape)
        except (msgspec.ValidationError, UnicodeEncodeError):
            raise BadBundle(f"the change to {path[:200]!r} is malformed") from None
        values: list[Any] = [*(_entry(path, side) for side in sides[:3]), *sides[3:]]
        found[path] = Change(*values) if kind is TaskChanges else Recorded(*values)
    return TaskChanges(found) if kind is TaskChanges else StepChanges(found)


def _entry(path: str, text: str | None) -> Entry | None:
    if text is not None and not _ENTRY.fullmatch(text):
        raise BadBundle(f"the kind, mode, digest or size of {path[:200]!r} is not allowed")
    entry = load(text)
    if entry and entry.kind == SYMLINK and entry.size > LONGEST_PATH:
        raise BadBundle(f"the target of the symlink {path[:200]!r} is too long")
    return entry


def _check_steps_and_turns(manifest: Manifest) -> None:
    for step in manifest.steps:
        if step.kind not in _KINDS:
            raise BadBundle(f"it has a step of the unknown kind {step.kind[:40]!r}")
    turns, steps = [t.number for t in manifest.turns], [s.number for s in manifest.steps]
    if turns != sorted(set(turns)) or steps != sorted(set(steps)):
        raise BadBundle("its steps or turns are out of order")
    if not {step.turn for step in manifest.steps} <= {None, *turns}:
        raise BadBundle("a step belongs to a turn that is not in the bundle")
    if manifest.first_step > max(steps, default=0) + 1:
        raise BadBundle("its `first_step` is greater than the number of its next step")


def _check_commits(git: PackedCommits) -> None:
    """Their objects are checked as they are made."""
    changes = [change for commit in git.commits for change in commit.changes]
    _check_paths({path for path, *_ in changes})
    versions = [(path, text) for path, *sides in changes for text in sides]
    for path, text in (*versions, *(("an LFS object", text) for text in git.large)):
        is_submodule = text and re.fullmatch(f"{SUBMODULE}{_OID}", text) and text not in git.large
        if not is_submodule and is_folder(_entry(path, text)):
            raise BadBundle(f"a commit has a folder for the file {path[:200]!r}")
    if not all(re.fullmatch(_OID, oid) for oid in (*git.own, *git.refs.values())):
        raise BadBundle("it names a commit by something that is no id")
    try:
        for text in (
            *(commit.text for commit in git.commits),
            *git.tags,
            *git.refs,
            git.branch or "",
        ):
            os.fsencode(text)
    except UnicodeError:
        raise BadBundle("the text of a commit or the name of a branch is malformed") from None


def _check_paths(paths: set[str]) -> None:
    folders: set[str] = set()
    for path in paths:
        if not _is_allowed(path):
            raise BadBundle(f"the path {path[:200]!r} is not allowed")
        for folder in ancestors(path):
            if folder in folders:
                break
            folders.add(folder)
        if len(folders) > MOST_ITEMS:
            raise _too_many()


def _is_allowed(path: str) -> bool:
    try:
        raw = os.fsencode(path)
    except UnicodeError:
        return False
    names = raw.split(b"/")
    return (
        len(raw) <= LONGEST_PATH
        and len(names) <= _DEEPEST_PATH
        and os.fsdecode(raw) == path  # Otherwise two texts could name one file.
        and b"\0" not in raw
        and all(name not in (b"", b".", b"..") and len(name) <= 255 for name in names)
        and not reaches_git(path)
    )


def _too_many() -> BadBundle:
    return BadBundle(f"it holds more than {MOST_ITEMS:,} changes, steps or folders")
