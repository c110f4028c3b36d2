"""The manifest as JSON. Whatever is read is untrusted, and is checked field by field."""

import json
import os
import re
from typing import Any, TypeVar

from cowtask.runner.bundles.values import Manifest, PackedStep, PackedTurn
from cowtask.runner.git.formats.fsck import reaches_git
from cowtask.runner.patch import FILE, FOLDER, SYMLINK, Change, Entry, dump, load
from cowtask.runner.state import records
from cowtask.runner.state.records import Recorded
from cowtask.sandbox.paths import ancestors

MOST_BYTES = 64 << 20
MOST_ITEMS = 250_000
"""Of changes, steps and turns together; and of the folders that their paths imply."""
LONGEST_PATH = 4095

_DEEPEST_PATH = 256
_LATEST_TIME = 2**33
_KINDS = (
    *(records.WORK, records.OUTSIDE, records.UNDO, records.REDO),
    *(records.ROLLBACK, records.BACK, records.SYNC),
)
_ENTRY = re.compile(
    rf"{FILE}:[4-7][0-7]{{2}}:[0-9a-f]{{64}}:[0-9]{{1,18}}"
    rf"|{SYMLINK}:777:[0-9a-f]{{64}}:[1-9][0-9]{{0,3}}|{FOLDER}:[57][0-7]{{2}}::0"
)

T = TypeVar("T")


class Unfit(Exception):
    """Why a bundle cannot be taken, as the end of a sentence."""


def encode(manifest: Manifest) -> bytes:
    def changes(patch: dict[str, Any]) -> dict[str, list[object]]:
        return {p: [*map(dump, change[:3]), *change[3:]] for p, change in sorted(patch.items())}

    fields = manifest._asdict() | {
        "changes": changes(manifest.changes),
        "turns": [turn._asdict() for turn in manifest.turns],
        "steps": [step._asdict() | {"changes": changes(step.changes)} for step in manifest.steps],
    }
    return json.dumps(fields, separators=(",", ":")).encode()


def decode(data: bytes) -> Manifest:
    if len(data) > MOST_BYTES:
        raise Unfit(f"its manifest is over {MOST_BYTES >> 20} MiB")
    # Each value costs far more memory than its text, so they are counted before they are parsed.
    if sum(map(data.count, (b",", b"[", b"{"))) > 12 * MOST_ITEMS:
        raise _too_many()
    try:
        top = _typed(json.loads(data), dict, "the manifest")
    except (ValueError, RecursionError):
        raise Unfit("its manifest is not JSON") from None
    changes, turns = _field(top, "changes", dict), _field(top, "turns", list)
    steps = _field(top, "steps", list)
    own = sum(len(_field(step, "changes", dict)) for step in steps)
    if len(changes) + len(turns) + len(steps) + own > MOST_ITEMS:
        raise _too_many()
    manifest = Manifest(
        task=_field(top, "task", str),
        changes={path: Change(*_entries(path, sides, 2)) for path, sides in changes.items()},
        turns=[_turn(fields) for fields in turns],
        steps=[_step(fields) for fields in steps],
        first_step=_number(top, "first_step"),
        left_behind=[_typed(line, str, "a note") for line in _field(top, "left_behind", list)][:20],
    )
    _check_numbers(manifest)
    _check_paths({*manifest.changes, *(path for step in manifest.steps for path in step.changes)})
    return manifest


def _turn(fields: object) -> PackedTurn:
    return PackedTurn(
        number=_number(fields, "number"),
        title=_field(fields, "title", str),
        agent=_optional(fields, "agent", str),
        started=_time(fields, "started"),
        ended=max(_time(fields, "started"), _time(fields, "ended")),
        reply=_optional(fields, "reply", str),
    )


def _step(fields: object) -> PackedStep:
    if (kind := _field(fields, "kind", str)) not in _KINDS:
        raise Unfit(f"it has a step of the unknown kind {kind[:40]!r}")
    changes = {}
    for path, sides in _field(fields, "changes", dict).items():
        *entries, reported = _typed(sides, list, "a change") or [None]
        before, after, standing = _entries(path, entries, 3)
        changes[path] = Recorded(before, after, standing, _typed(reported, bool, "a change"))
    return PackedStep(
        number=_number(fields, "number"),
        turn=_optional(fields, "turn", int),
        kind=kind,
        title=_field(fields, "title", str),
        time=_time(fields, "time"),
        overlapping=_field(fields, "overlapping", bool),
        trimmed=_field(fields, "trimmed", bool),
        changes=changes,
    )


def _entries(path: str, sides: object, count: int) -> list[Entry | None]:
    """A mode has no setuid bit, and lets the owner read: a scan must be able to."""
    texts = _typed(sides, list, "a change")
    sound = all(text is None or (type(text) is str and _ENTRY.fullmatch(text)) for text in texts)
    if len(texts) != count or not sound:
        raise Unfit(f"the kind, mode, digest or size of {path[:200]!r} is not allowed")
    entries = [load(text) for text in texts]
    if any(entry and entry.kind == SYMLINK and entry.size > LONGEST_PATH for entry in entries):
        raise Unfit(f"the symlink {path[:200]!r} has too long a target")
    return entries


def _check_numbers(manifest: Manifest) -> None:
    turns, steps = [t.number for t in manifest.turns], [s.number for s in manifest.steps]
    if turns != sorted(set(turns)) or steps != sorted(set(steps)):
        raise Unfit("its steps or turns are out of order")
    if not {step.turn for step in manifest.steps} <= {None, *turns}:
        raise Unfit("a step belongs to a turn that it lacks")
    if manifest.first_step > max(steps, default=0) + 1:
        raise Unfit("its first step is past its last")


def _check_paths(paths: set[str]) -> None:
    folders: set[str] = set()
    for path in paths:
        if not _is_allowed(path):
            raise Unfit(f"the path {path[:200]!r} is not allowed")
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
        and os.fsdecode(raw) == path  # Or two texts could name one file.
        and b"\0" not in raw
        and all(name not in (b"", b".", b"..") and len(name) <= 255 for name in names)
        and not reaches_git(path)
    )


def _typed(value: object, kind: type[T], what: str) -> T:
    if not isinstance(value, kind) or type(value) is not kind:
        raise Unfit(f"{what} is missing or malformed")
    return value


def _field(fields: object, name: str, kind: type[T]) -> T:
    return _typed(_typed(fields, dict, "a record").get(name), kind, f"the field {name!r}")


def _optional(fields: object, name: str, kind: type[T]) -> T | None:
    absent = _typed(fields, dict, "a record").get(name) is None
    return None if absent else _field(fields, name, kind)


def _number(fields: object, name: str) -> int:
    if not 0 < (number := _field(fields, name, int)) < 2**30:
        raise Unfit(f"the field {name!r} is out of range")
    return number


def _time(fields: object, name: str) -> float:
    value = _typed(fields, dict, "a record").get(name)
    if not isinstance(value, int | float) or not 0 <= value < _LATEST_TIME:
        raise Unfit(f"the field {name!r} is not a time")
    return float(value)


def _too_many() -> Unfit:
    return Unfit(f"it holds more than {MOST_ITEMS:,} changes, steps or folders")
