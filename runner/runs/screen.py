"""`task attach --screen`: a look at a detached run that leaves the run and its terminal alone.

The screen is drawn here from the kept output, so a reader never holds the command up.
"""

import threading
from functools import lru_cache
from pathlib import Path

from cowtask.lazy import dataclass
from cowtask.runner.runs.attach import detached_record
from cowtask.runner.state import run_records
from cowtask.runner.state.run_records import RunRecord
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.supervise import escapes, output

_KEPT_LINES = 1000
_MOST_DRAWN = 1 << 20


@dataclass(frozen=True, kw_only=True)
class DetachedRun:
    """A run in the background, or one that has ended and whose output is kept."""

    run: int
    title: str
    running: bool
    exit_code: int | None
    """None while it runs, and if it was killed before it could tell."""
    interrupted: bool
    stopped: bool


@dataclass(frozen=True, kw_only=True)
class RunScreen(DetachedRun):
    task: str
    columns: int
    lines: tuple[str, ...]
    """Up to 1,000 that have scrolled away, and then the screen, as plain text."""
    styled: tuple[str, ...]
    """The same lines with the escape sequences that set colours and styles, and no others."""


def detached_runs(task: OpenTask) -> tuple[DetachedRun, ...]:
    return tuple(_described(each) for each in run_records.every(task.folder) if each.detached)


def screen(task: OpenTask, number: int | None) -> RunScreen:
    # The record is read first, so the screen of a run that has ended holds its last words.
    record = detached_record(task, number)
    columns, text = _replay(record.folder, record.started).now()
    return RunScreen(
        **vars(_described(record)),
        task=task.name,
        columns=columns,
        lines=_lines(escapes.SEQUENCE.sub(b"", text)),
        styled=_lines(text),
    )


def _lines(text: bytes) -> tuple[str, ...]:
    return () if text == b"\n" else tuple(text.decode().split("\n")[:-1])


def _described(record: RunRecord) -> DetachedRun:
    return DetachedRun(
        run=record.number,
        title=record.title,
        running=record.ending is None,
        exit_code=record.exit_code,
        interrupted=record.ending == "interrupted",
        stopped=record.ending == "stopped",
    )


class _Replay:
    """Emulating a terminal is slow, so each look draws only what is new since the last."""

    def __init__(self, folder: Path) -> None:
        from cowtask.sandbox.supervise.screen import Screen

        self._folder, self._lock = folder, threading.Lock()
        self._reader, self._joiner = output.Reader(folder), escapes.Joiner()
        self._screen = Screen(*output.size(folder), _KEPT_LINES)

    def now(self) -> tuple[int, bytes]:
        with self._lock:
            rows, columns = output.size(self._folder)
            news = self._joiner.whole(b"".join(data for _, data in self._reader.news()))
            news = news[-_MOST_DRAWN:]
            if escapes.is_lines(news):
                # The lines before these would only scroll away.
                shown = _KEPT_LINES + rows + 1
                news = b"\n".join(news.rsplit(b"\n", shown)[-shown:])
            self._screen.resize(rows, columns)
            self._screen.take(news)
            return columns, self._screen.text()


@lru_cache(maxsize=8)
def _replay(folder: Path, started: float) -> _Replay:
    """`started` tells a run from an earlier one that had its folder."""
    return _Replay(folder)
