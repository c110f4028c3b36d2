"""Syntax colours for `task diff`. They are the terminal's own, so they suit its background.

Red and green mean removed and added. They colour the sign, and text with no syntax colour.
"""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from time import process_time

from cowtask.runner.cli.terminal import safe
from cowtask.runner.colours import Spans, colours_of
from cowtask.semantic import Hunk

# These limit processor time, not time spent waiting for the pager. Later lines stay plain.
_SECONDS_A_FILE = 0.5
_SECONDS_IN_ALL = 1.0
_MOST_BYTES_A_HUNK = 100_000
_SIGNS = {"+": "32", "-": "31"}
_HUES = {"keyword": "35", "string": "33", "number": "36"}
_WEIGHTS = {"name": "1", "comment": "2"}
_REVERSED = "7"


class _OutOfTime(BaseException):
    """It does not derive from `Exception`, because a lexer might catch that."""


class Palette:
    """Colours the files of one diff."""

    def __init__(self) -> None:
        self._seconds = _SECONDS_IN_ALL

    def spans(self, path: str, hunks: Sequence[Hunk]) -> dict[int, Spans]:
        """The spans of each new line, by its number. Removed lines are all red, and have none."""
        if self._seconds <= 0:
            return {}
        found: dict[int, Spans] = {}
        start = process_time()
        with suppress(_OutOfTime), _deadline(_SECONDS_A_FILE):
            # Each hunk is lexed alone, so an unclosed string in one does not colour the next.
            for hunk in hunks:
                if hunk.new_count and sum(map(len, hunk.lines)) <= _MOST_BYTES_A_HUNK:
                    new = (
                        os.fsdecode(line[1:].rstrip(b"\r\n"))
                        for line in hunk.lines
                        if line[:1] != b"-"
                    )
                    found |= colours_of(path, {}, dict(enumerate(new, hunk.new_start)))[1]
        self._seconds -= process_time() - start
        return found

    def line(self, line: str, spans: Spans) -> str:
        """A line of a hunk with its sign, escaped. The spans count from after the sign."""
        sign, text = line[0], line[1:]
        own = _SIGNS.get(sign)
        pieces = [_painted(sign, own, own and _REVERSED)]
        done = 0
        for start, stop, style in spans:
            pieces.append(_painted(text[done:start], own))
            pieces.append(_painted(text[start:stop], _HUES.get(style, own), _WEIGHTS.get(style)))
            done = stop
        return "".join([*pieces, _painted(text[done:], own)])


def _painted(text: str, *codes: str | None) -> str:
    opening = "".join(f"\x1b[{code}m" for code in codes if code)
    text = safe(text, keep="\t")
    return f"{opening}{text}\x1b[0m" if opening and text else text


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """A lexer can run for ever on odd text. A signal stops it, even in a regular expression."""

    def interrupt(*_: object) -> None:
        raise _OutOfTime

    previous = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
