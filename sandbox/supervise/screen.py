"""The screen that a command has drawn, so that it can be drawn again on another terminal.

pyte emulates the terminal. What today's programs use beyond its VT220 is added here: the second
screen, scrolling, dim text and the palette's own colours.
"""

import re
import unicodedata
from collections import deque
from contextlib import suppress
from copy import copy
from itertools import groupby
from typing import Any

import pyte
from pyte.screens import Char, Cursor, Margins, wcwidth

from cowtask import lazy
from cowtask.sandbox.supervise.escapes import SEQUENCE

# pyte takes other sequences for those that it knows, or prints a part of them.
_UNDERSTOOD = lazy.pattern(rb"\x1b(?:\[[\d;]*[@-~]|\[\?[\d;]*[hl]|[()][0B]|[78DEHMc])")
# It has no field for dim text, so that for blinking holds it.
_STYLES = {1: "bold", 2: "blink", 3: "italics", 4: "underscore", 7: "reverse", 9: "strikethrough"}
_PLAIN = Char(" ")
_LONGEST_CELL = 8


class _Stream(pyte.Stream):
    escape = pyte.Stream.escape | {"E": "next_line"}
    csi = pyte.Stream.csi | {
        "S": "scroll_up",
        "T": "scroll_down",
        "b": "repeat",
        "s": "save_cursor",
        "u": "restore_cursor",
    }


class Screen(pyte.Screen):
    def __init__(self, rows: int, columns: int, kept_lines: int) -> None:
        self.scrolled: deque[str] = deque(maxlen=kept_lines)
        """The lines that have left the first screen at its top."""
        self._answers: list[str] = []
        self._last = " "
        super().__init__(columns, rows)
        self._stream = _Stream(self)
        self._stream.use_utf8 = False  # Or it ignores the character set that draws boxes.

    def take(self, data: bytes) -> bytes:
        """Draw whole sequences and characters. Gives a terminal's answers to the questions."""
        text = SEQUENCE.sub(_understood, data).decode(errors="replace")
        for piece in re.split("(?=\x1b)", re.sub("[\x80-\x9f]", "", text)):
            # A sequence with the wrong count or kind of numbers does nothing, as on a terminal.
            # Whatever else pyte raises, a flaw in the drawing must not end the command.
            try:
                self._stream.feed(piece)
            except Exception:
                with suppress(Exception):
                    self._stream.feed(re.sub(r"^\x1b\[?[0-?]*.", "", piece))
        answers, self._answers = self._answers, []
        return "".join(answers).encode()

    def drawing(self) -> bytes:
        """What makes a terminal of this size show the same. What it shows now scrolls away."""
        first, cursor = self._first or (self.buffer, self.cursor)
        text = "\x1b[0m" + "\r\n" * self.lines + "\x1b[H"
        text += "\r\n".join([*self.scrolled, *self._rows(first)])
        if self._first:
            text += f"\x1b[{cursor.y + 1}H\x1b[?1049h\x1b[H\x1b[2J"
            text += "\r\n".join(self._rows(self.buffer))
        if self.margins:
            text += f"\x1b[{self.margins.top + 1};{self.margins.bottom + 1}r"
        text += f"\x1b[{self.cursor.y + 1};{self.cursor.x + 1}H{_style(self.cursor.attrs)}"
        return text.encode()

    def text(self) -> bytes:
        """The lines that have scrolled away and those that are shown, with their colours."""
        lines = [*self.scrolled, *self._rows(self.buffer)]
        return ("\n".join(lines).rstrip("\n") + "\n").encode()

    def _rows(self, buffer: dict[int, Any]) -> list[str]:
        return [self._row(buffer[y]) for y in range(self.lines)]

    def _row(self, line: dict[int, Char]) -> str:
        cells = [line[x] for x in range(min(self.columns, max(line, default=-1) + 1))]
        while cells and cells[-1] == _PLAIN:
            cells.pop()
        runs = [list(run) for _, run in groupby(cells, key=lambda cell: cell[1:])]
        if all(run[0][1:] == _PLAIN[1:] for run in runs):
            return "".join(cell.data for cell in cells)
        styled = (_style(run[0]) + "".join(cell.data for cell in run) for run in runs)
        return "".join(styled) + "\x1b[0m"

    def write_process_input(self, data: str) -> None:
        self._answers.append(data)

    def reset(self) -> None:
        self._first: tuple[dict[int, Any], Cursor] | None = None
        """The first screen, while the second is shown."""
        super().reset()

    def resize(self, lines: int | None = None, columns: int | None = None) -> None:
        lines, columns = lines or self.lines, columns or self.columns
        if (lines, columns) == (self.lines, self.columns):
            return
        for buffer, cursor in filter(None, (self._first, (self.buffer, self.cursor))):
            # Lines go from the top only as far as the cursor must stay in sight.
            lost = max(0, cursor.y + 1 - lines)
            rows = [buffer[y] for y in range(self.lines)]
            if not (self._first and buffer is self.buffer):
                self.scrolled += map(self._row, rows[:lost])
            buffer.clear()
            buffer.update(enumerate(rows[lost : lost + lines]))
            cursor.x, cursor.y = min(cursor.x, columns), cursor.y - lost
        self.lines, self.columns, self.margins = lines, columns, None
        self.tabstops = set(range(8, columns, 8))

    def set_mode(self, *modes: int, **kwargs: Any) -> None:
        if kwargs.get("private") and {47, 1047, 1049} & set(modes) and not self._first:
            self._first = self.buffer, copy(self.cursor)
            self.buffer = copy(self.buffer)
            self.buffer.clear()
        super().set_mode(*(mode for mode in modes if mode != 3), **kwargs)  # 3 would resize.

    def reset_mode(self, *modes: int, **kwargs: Any) -> None:
        if kwargs.get("private") and {47, 1047, 1049} & set(modes) and self._first:
            (self.buffer, self.cursor), self._first = self._first, None
        super().reset_mode(*modes, **kwargs)

    def set_margins(self, top: int | None = None, bottom: int | None = None) -> None:
        super().set_margins(top or 1, bottom or self.lines)
        if self.margins == (0, self.lines - 1):
            self.margins = None

    def cursor_to_line(self, line: int | None = None) -> None:
        self.cursor_position(line, self.cursor.x + 1)

    def report_device_status(self, mode: int) -> None:
        # Where the cursor counts from the margins, pyte insists on having some.
        margins, self.margins = self.margins, self.margins or Margins(0, self.lines - 1)
        super().report_device_status(mode)
        self.margins = margins

    def save_cursor(self, *_: int) -> None:
        self.savepoints.clear()
        super().save_cursor()

    def restore_cursor(self, *_: int) -> None:
        super().restore_cursor()
        self.save_cursor()

    def draw(self, data: str) -> None:
        self._last = data[-1:]
        if data.isascii() and data.isprintable():
            super().draw(data)
            return
        # pyte drops all that follows a character of no width, unless it is an accent.
        for character in data:
            before = self.buffer[self.cursor.y][self.cursor.x - 1].data
            accent = unicodedata.combining(character) and self.cursor.x
            if wcwidth(character) > 0 or (accent and len(before) < _LONGEST_CELL):
                super().draw(character)

    def repeat(self, count: int = 1) -> None:
        self.draw(self._last * min(count or 1, self.columns))

    def next_line(self) -> None:
        self.carriage_return()
        self.index()

    def index(self) -> None:
        top, bottom = self.margins or Margins(0, self.lines - 1)
        if self.cursor.y == bottom and top == 0 and not self._first:
            self.scrolled.append(self._row(self.buffer[0]))
        super().index()

    def scroll_up(self, count: int = 1) -> None:
        y, self.cursor.y = self.cursor.y, self.margins.bottom if self.margins else self.lines - 1
        for _ in range(min(count or 1, self.lines)):
            self.index()
        self.cursor.y = y

    def scroll_down(self, count: int = 1) -> None:
        y, self.cursor.y = self.cursor.y, self.margins.top if self.margins else 0
        for _ in range(min(count or 1, self.lines)):
            self.reverse_index()
        self.cursor.y = y

    def delete_lines(self, count: int | None = None) -> None:
        # pyte moves up only the lines that it has made, and it makes one when it is first read.
        self.buffer.update({y: self.buffer[y] for y in range(self.lines)})
        super().delete_lines(count)

    def erase_in_display(self, how: int = 0, *args: Any, **kwargs: Any) -> None:
        if how == 3:
            self.scrolled.clear()
            return
        below, above = range(self.cursor.y + 1, self.lines), range(self.cursor.y)
        blank = self._blank()
        for y in {0: below, 1: above, 2: range(self.lines)}.get(how, ()):
            self.buffer[y].clear()
            if blank != _PLAIN:
                self.buffer[y].update(dict.fromkeys(range(self.columns), blank))
        if how < 2:
            self.erase_in_line(how)

    def erase_in_line(self, how: int = 0, private: bool = False) -> None:
        attrs, self.cursor.attrs = self.cursor.attrs, self._blank()
        super().erase_in_line(how if how < 3 else 0)
        self.cursor.attrs = attrs

    def _blank(self) -> Char:
        return _PLAIN._replace(bg=self.cursor.attrs.bg)

    def select_graphic_rendition(self, *attrs: int) -> None:
        """Colours are kept as their codes, since pyte's own would lose the user's palette."""
        style: dict[str, Any] = self.cursor.attrs._asdict()
        codes = iter(attrs)
        for code in codes:
            side = "fg" if code // 10 in (3, 9) else "bg" if code // 10 in (4, 10) else None
            if code in (38, 48, 58):
                kind = next(codes, 5)
                colour = [code, kind, *(next(codes, 0) for _ in range(3 if kind == 2 else 1))]
                style |= {side: ";".join(map(str, colour))} if side else {}
            elif side:
                style[side] = "default" if code % 10 == 9 else str(code)
            elif code == 0:
                style = _PLAIN._asdict()
            elif code == 22:
                style |= {"bold": False, "blink": False}
            elif code < 30 and code % 20 in _STYLES:
                style[_STYLES[code % 20]] = code < 20
        self.cursor.attrs = Char(**style)


def _understood(found: re.Match[bytes]) -> bytes:
    return found[0] if _UNDERSTOOD.fullmatch(found[0]) else b""


def _style(cell: Char) -> str:
    codes = [str(code) for code, name in _STYLES.items() if getattr(cell, name)]
    colours = [colour for colour in (cell.fg, cell.bg) if colour != "default"]
    return f"\x1b[{';'.join(('0', *codes, *colours))}m"
