"""The message that a landing gives to work for which neither the task nor the user wrote one."""

from collections.abc import Collection, Sequence

from cowtask.runner.changes.labels import FileChange
from cowtask.runner.state import turns
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some

_WIDTH = 72
_MOST_LINES = 40


def default_message(
    task: OpenTask, changes: Sequence[FileChange], paths: Collection[str], since: float = 0
) -> str:
    """The titles of the turns that changed `paths` and ended after `since`, and the symbols."""
    ledger = task.state.ledger
    changed = turns.uncommitted_paths(ledger, task.id, task.row.first_step)
    titles = dict.fromkeys(
        _one_line(turn.title)
        for turn in turns.every(ledger, task.id)
        if not changed.get(turn.number, set()).isdisjoint(paths) and (turn.ended or since) >= since
    )
    subject, *more = [*filter(None, titles)] or [_one_line(f"Change {some(sorted(paths), 3)}")]
    files = [_file_line(change) for change in changes if change.path in paths]
    blocks = [[subject], _first([f"- {title}" for title in more]), _first(files)]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines) + "\n"


def cleaned(message: str) -> str:
    """As git cleans a message that is given with `-m`."""
    text = "\n".join(line.rstrip() for line in message.split("\n")).strip("\n")
    return f"{text}\n" if text else ""


def _file_line(change: FileChange) -> str:
    verbs = {"created": "add", "modified": "change", "deleted": "remove"}
    if change.origin:
        return _printable(f"{change.path}: move from {change.origin}")
    names: dict[str, list[str]] = {}
    for symbol in change.symbols if change.change != "deleted" else ():
        if symbol.name:
            names.setdefault(verbs.get(symbol.change, symbol.change[:-1]), []).append(symbol.name)
    what = "; ".join(f"{verb} {some(each)}" for verb, each in names.items())
    return _printable(f"{change.path}: {what or verbs[change.change]}")


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"and {more:,} more"] if more > 0 else lines


def _one_line(text: str) -> str:
    line = _printable(" ".join(text.strip().partition("\n")[0].split()))
    return line if len(line) <= _WIDTH else line[: _WIDTH - 1] + "…"


def _printable(text: str) -> str:
    """Titles and names come from the copy, and `git log` shows them on a terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)
