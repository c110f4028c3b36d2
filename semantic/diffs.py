"""Unified diffs, with the symbol in each hunk's header."""

from contextlib import suppress

from .languages import language_of
from .lines import Edit, edits, split
from .values import Hunk, is_binary
from .workers import OutlineError, Worker

_CONTEXT = 3


def hunks(path: str, before: bytes | None, after: bytes | None) -> tuple[Hunk, ...]:
    """The hunks between two versions of a file; none if either is binary."""
    before, after = before or b"", after or b""
    if before == after or is_binary(before) or is_binary(after):
        return ()
    old = split(before)
    owners = line_owners(path, before, after)
    result = []
    growth = 0
    for number, group in enumerate(hunk_edits(before, after), 1):
        start = position = max(group[0].start - _CONTEXT, 0)
        stop = min(group[-1].stop + _CONTEXT, len(old))
        new_start = start + growth
        lines: list[bytes] = []
        names: list[str | None] = []
        for edit in group:
            lines += (b" " + line for line in old[position : edit.start])
            lines += (b"-" + line for line in old[edit.start : edit.stop])
            lines += (b"+" + line for line in edit.new)
            names += owners[1][edit.start + growth : edit.start + growth + len(edit.new)]
            names += owners[0][edit.start : edit.stop]
            growth += len(edit.new) - (edit.stop - edit.start)
            position = edit.stop
        lines += (b" " + line for line in old[position:stop])
        old_range = _range(start, stop)
        new_range = _range(new_start, stop + growth)
        symbol = next(filter(None, names), "")
        result.append(Hunk(number, *old_range, *new_range, symbol, tuple(lines)))
    return tuple(result)


def hunk_edits(before: bytes, after: bytes) -> list[list[Edit[bytes]]]:
    """The edits of each hunk: those whose context would touch go together."""
    groups: list[list[Edit[bytes]]] = []
    for edit in edits(before, after, readable=True):
        if groups and edit.start - groups[-1][-1].stop <= 2 * _CONTEXT:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    return groups


def line_owners(path: str, before: bytes, after: bytes) -> list[list[str | None]]:
    """For each line of each version, the innermost listed symbol on it, if there is one."""
    if language := language_of(path, after, before):
        with suppress(OutlineError):
            return list(Worker.start("owners", language, before, after).finish())
    return [[], []]


def _range(start: int, stop: int) -> tuple[int, int]:
    """An empty range is numbered by the line before it."""
    return start + (stop > start), stop - start
