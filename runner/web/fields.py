"""Checking the body of a request."""

import json
from typing import Any

from cowtask.runner import UsageError

_TYPES: dict[str, type] = {
    **dict.fromkeys(("task", "key", "path", "reviewed", "note", "name", "theme"), str),
    **dict.fromkeys(("step", "turn", "checkpoint"), int),
    **dict.fromkeys(("approve", "dry_run", "markers", "whole", "on", "expanded"), bool),
    "only": list,
}


def parse(body: bytes, needed: str, optional: str) -> dict[str, Any]:
    """A JSON object with all of the needed fields, and no others but the optional ones."""
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise UsageError("the request is not a JSON object")
    if missing := set(needed.split()) - fields.keys():
        raise UsageError(f"the request lacks: {', '.join(sorted(missing))}")
    for name, value in fields.items():
        if name not in f"{needed} {optional}".split():
            raise UsageError(f"the request has an unknown field: {name}")
        if not _fits(value, _TYPES[name]):
            raise UsageError(f"the request has a wrong value for: {name}")
    return fields


def _fits(value: Any, wanted: type) -> bool:
    if type(value) is not wanted:
        return False
    if isinstance(value, list):
        # To the API, no selector means everything.
        return bool(value) and all(isinstance(each, str) and each for each in value)
    return not isinstance(value, int) or 0 <= value < 2**31
