"""Escape sequences in a command's output, and the modes in which they leave a terminal."""

import re

from cowtask import lazy

_CONTROL = rb"\x1b\[[0-?]*[ -/]*[@-~]"
_STRING = rb"\x1b[\]P_^X][^\x07\x1b]*(?:\x07|\x1b\\)"
SEQUENCE = lazy.pattern(rb"%s|%s|\x1b[ -/]*[0-~]" % (_CONTROL, _STRING))

_ANY_CONTROL = lazy.pattern(SEQUENCE.pattern + rb"|[\x00-\x07\x0b\x0c\x0e-\x1f\x7f]")
_UNFINISHED = lazy.pattern(
    rb"(?:\x1b(?:\[[0-?]*[ -/]*|[\]P_^X][^\x07\x1b]*\x1b?|[ -/]*)"
    rb"|[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})\Z"
)
_LONGEST = 4096
_WITHIN_A_LINE = lazy.pattern(rb"\x1b\[[\d;:]*[mKG]|\x1b\(B")
_BEYOND_A_LINE = lazy.pattern(rb"\x1b(?!\[[\d;:]*[mKG]|\(B|\[\?25[hl]|\]8;|\\)")
_MODE = lazy.pattern(rb"\x1b(?:\[([?<>=]?)([\d;]{0,64})(h|l|u|m| q)|([=>c]))")

_SECOND_SCREEN = (47, 1047, 1049)
# Wrapping, the cursor, its keys, reverse video, the mouse, focus, pasting, and kinds of news.
_USUAL = {7: True, 25: True} | dict.fromkeys(
    (1, 5, 9, 1000, 1002, 1003, 1004, 1005, 1006, 1007, 1015, 1016, 2004, 2031, 2048), False
)
_MOST_KEYBOARDS = 16
_END_ANY_SEQUENCE = b"\x18\x1b\\"
# No colours, the usual characters, no inserting, Enter as one key, and no link.
_PLAIN_TEXT = b"\x1b[0m\x1b(B\x0f\x1b[4l\x1b[20l\x1b]8;;\x1b\\"


class Joiner:
    """Output comes in pieces. This holds back the start of a sequence or a character."""

    def __init__(self) -> None:
        self.unfinished = b""

    def whole(self, data: bytes) -> bytes:
        data = self.unfinished + data
        found = _UNFINISHED.search(data, max(0, len(data) - _LONGEST))
        end = found.start() if found else len(data)
        self.unfinished = data[end:]
        return data[:end]


def is_lines(data: bytes) -> bool:
    """Whether this only adds lines, as a log does, and never draws elsewhere on the screen."""
    return not _BEYOND_A_LINE.search(data)


def as_lines(data: bytes) -> bytes:
    """Text and colours, without what would switch a terminal's modes or make it answer."""
    # A stray byte goes too, or it would make a new sequence with what follows one that is removed.
    kept = _ANY_CONTROL.sub(lambda found: found[0] * bool(_WITHIN_A_LINE.fullmatch(found[0])), data)
    return re.sub("[\x80-\x9f]", "", kept.decode(errors="replace")).encode()


class Modes:
    """What a program has switched on. A terminal that comes later needs the same."""

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self.second_screen = False
        self._switches = dict(_USUAL)
        self._keypad = False
        self._keyboards: list[bytes] = []
        """The stack of kitty's keyboard protocol."""
        self._other_keys = self._cursor_shape = b""

    def hear(self, data: bytes) -> None:
        """`data` holds only whole sequences."""
        for prefix, numbers, final, short in _MODE.findall(data):
            if prefix == b"?" and final in b"hl":
                for number in map(int, filter(None, numbers.split(b";"))):
                    if number in _SECOND_SCREEN:
                        self.second_screen = final == b"h"
                    elif number in _USUAL:
                        self._switches[number] = final == b"h"
            elif prefix and final == b"u":
                self._hear_keyboard(prefix, numbers.partition(b";")[0])
            elif (prefix, final) == (b">", b"m") and numbers.startswith(b"4"):
                self._other_keys = numbers[2:].strip(b"0")
            elif final == b" q":
                self._cursor_shape = numbers.strip(b"0")
            elif short == b"c":
                self._reset()
            elif short:
                self._keypad = short == b"="

    def _hear_keyboard(self, prefix: bytes, number: bytes) -> None:
        if prefix == b">":
            self._keyboards = [*self._keyboards, number][-_MOST_KEYBOARDS:]
        elif prefix == b"=":
            self._keyboards[-1:] = [number]
        elif prefix == b"<":
            del self._keyboards[-(int(number or 1) or 1) :]

    def entering(self) -> bytes:
        """What brings a usual terminal into these modes, apart from the second screen."""
        return b"".join(entering for entering, _ in self._unusual())

    def leaving(self) -> bytes:
        """What makes it usual again, with the cursor where it was."""
        modes = b"".join(leaving for _, leaving in self._unusual())
        no_margins = b"\x1b7\x1b[r\x1b8"
        last = b"\x1b[r\x1b[?1049l" if self.second_screen else no_margins
        return _END_ANY_SEQUENCE + b"\x1b[?2026l" + modes + last + _PLAIN_TEXT

    def _unusual(self) -> list[tuple[bytes, bytes]]:
        pairs = [
            (_switch(number, on), _switch(number, not on))
            for number, on in self._switches.items()
            if on != _USUAL[number]
        ]
        pairs += [(b"\x1b[>%su" % flags, b"\x1b[<u") for flags in self._keyboards]
        if self._keypad:
            pairs.append((b"\x1b=", b"\x1b>"))
        if self._other_keys:
            pairs.append((b"\x1b[>4;%sm" % self._other_keys, b"\x1b[>4m"))
        if self._cursor_shape:
            pairs.append((b"\x1b[%s q" % self._cursor_shape, b"\x1b[0 q"))
        return pairs


def _switch(number: int, on: bool) -> bytes:
    return b"\x1b[?%d%s" % (number, b"h" if on else b"l")
