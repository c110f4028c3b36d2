"""The progress of attempts: a live board on a terminal, and elsewhere a line for each change."""

import os
import shutil
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from cowtask.runner.cli.terminal import Reporter, one_line, paint, safe, tell
from cowtask.runner.wording import duration

if TYPE_CHECKING:
    from cowtask.runner import AttemptProgress

COLOURS = {
    "passed": "green",
    "failed": "red",
    "running": "cyan",
    "checking": "cyan",
    "waiting": "dim",
    "skipped": "dim",
}
"""The other states are yellow."""
_AT_WORK = ("running", "checking")


class Board(Reporter):
    def __init__(self, *, quiet: bool) -> None:
        super().__init__()
        self._quiet = quiet
        self._live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._drawing = threading.RLock()  # Notices come from the attempts' threads.
        self._drawn: list[str] = []
        self._told: dict[str, str] = {}
        self.has_begun = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def notice(self, message: str) -> None:
        with self._drawing:
            super().notice(message)

    def close(self) -> None:
        super().close()
        self._draw([])

    def show(self, attempts: Sequence["AttemptProgress"]) -> None:
        self.has_begun = True
        if self._quiet:
            return
        if self._live:
            self._draw(list(_board(attempts)))
            return
        for each in attempts:
            if each.state not in ("waiting", self._told.get(each.task)):
                self._told[each.task] = each.state
                ended = each.seconds and each.state not in _AT_WORK
                after = f" after {duration(each.seconds)}" if ended else ""
                why = f": {one_line(each.detail, 200)}" if ended and each.detail else ""
                tell(f"task: {safe(each.task)} {each.state}{after}{why}")

    def _draw(self, lines: list[str]) -> None:
        with self._drawing, suppress(OSError):
            if lines != self._drawn:
                up = f"\r\x1b[{len(self._drawn)}A" if self._drawn else ""
                # Wrapping is off meanwhile, since a line that wrapped would upset the count.
                text = "".join(f"\x1b[2K{line}\n" for line in lines)
                sys.stderr.write(f"{up}\x1b[?7l{text}\x1b[?7h\x1b[J")
                sys.stderr.flush()
                self._drawn = lines


def _board(attempts: Sequence["AttemptProgress"]) -> Iterator[str]:
    columns, rows = shutil.get_terminal_size()
    width, shown = max(len(each.task) for each in attempts), attempts
    if len(attempts) > rows - 3:
        shown = [each for each in attempts if each.state in _AT_WORK][: max(rows - 3, 0)]
    for each in shown:
        state = paint(each.state.ljust(9), COLOURS.get(each.state, "yellow"), err=True)
        clock = f"{each.seconds // 60:.0f}:{int(each.seconds % 60):02}" if each.seconds else ""
        detail = paint(one_line(each.detail, max(columns - width - 24, 10)), "dim", err=True)
        yield f"  {each.task.ljust(width)}  {state} {clock:>6}  {detail}"
    counts = Counter(each.state for each in attempts)
    tally = ", ".join(f"{count} {state}" for state, count in counts.items())
    yield paint(f"  {tally}; Ctrl-C stops all, and keeps their changes", "dim", err=True)
