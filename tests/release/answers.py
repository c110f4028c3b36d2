"""What cowtask answered, in a form that a later commit's answers can be held against.

A later answer may have more fields. Each released field keeps its type and its value, apart from
those that hold prose or differ from run to run, which keep only their type.
"""

import dataclasses
import os
from collections.abc import Iterator, Mapping

_PROSE = {
    *("message", "hint", "reasons", "warnings", "note", "notes", "problem", "problems"),
    *("left_behind", "omitted", "why", "fix", "limits", "settings_problem"),
    *("summary", "subject", "lost"),
}
_UNSTEADY = {
    *("time", "started", "ended", "created", "modified", "mtime", "seconds", "frozen_at"),
    *("workspace", "state_folder", "digest", "fingerprint", "key", "edited_in_workspace"),
    *("body", "hash", "signature", "public_key", "blobs", "layers", "base_age"),
}
# Whether these say anything depends on the machine, or on whether there is good advice to give.
_MAY_BE_NULL = {"hint", "why", "fix", "settings_problem"}


def plain(value):
    """A value of the API as JSON would hold it."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes | os.PathLike):
        return os.fsdecode(value)
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    assert isinstance(value, list | tuple | Iterator), f"{value!r} is no plain value"
    return [plain(item) for item in value]


def pinned(value, loose=False):
    """An answer with `<type>` in place of each value that may change."""
    if isinstance(value, dict):
        items = {key: pinned(value[key], loose or _is_loose(key, value)) for key in value}
        # Their words may change, but not whether there are any.
        return items | {key: [*map(_type, value[key])] for key in value.keys() & {"conflicts"}}
    if isinstance(value, list):
        items = [pinned(item, loose) for item in value]
        return {"<each>": items[0] if items else "<any>"} if loose else items
    if loose:
        return "<any>" if value is None else _type(value)
    return value


def _is_loose(key, fields):
    """Of an answer under the key `shape`, every value may change."""
    if key == "size":
        return "url" in fields  # A bundle holds times.
    return key in _PROSE or key in _UNSTEADY or key.endswith("_bytes") or key == "shape"


def _type(value):
    return "<number>" if type(value) in (int, float) else f"<{type(value).__name__}>"


def breaks(released, now, where=""):
    """Each place at which an answer no longer keeps to the released one."""
    if released == "<any>" or (now is None and where.rpartition(".")[2] in _MAY_BE_NULL):
        return
    if isinstance(released, dict) and "<each>" in released and isinstance(now, list):
        for number, item in enumerate(now):
            yield from breaks(released["<each>"], item, f"{where}[{number}]")
    elif isinstance(released, dict) and isinstance(now, dict):
        for key, item in released.items():
            if key in now:
                yield from breaks(item, now[key], f"{where}.{key}")
            else:
                yield f"{where}.{key} is gone"
    elif isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        for number, pair in enumerate(zip(released, now, strict=True)):
            yield from breaks(*pair, f"{where}[{number}]")
    elif released != _type(now) and (released, _type(released)) != (now, _type(now)):
        yield f"{where} was {released!r}, and is {now!r}"
