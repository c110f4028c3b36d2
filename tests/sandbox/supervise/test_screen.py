"""A drawing of the screen shows on a real terminal what the output itself would have shown."""

from unicodedata import normalize

import pytest

from cowtask.sandbox.supervise import escapes
from cowtask.sandbox.supervise.console import _Picture
from support.boxes import eventually
from support.terminals import terminals

OUTPUTS = {
    "lines": "".join(f"line {number} {'x' * number}\r\n" for number in range(50)),
    "styles": "\x1b[1;31ma\x1b[22;2mb\x1b[0;38;5;200mc\x1b[48;2;1;2;3md\x1b[m\x1b[4;97me\x1b[24m f",
    "wide": "日本語 é e\u0301 ✓\r\n─",
    "second screen": "first\r\n\x1b[?1049h\x1b[4;4Hsecond\x1b[?25l\x1b[?1h",
    "back from it": "first\r\n\x1b[?1049h\x1b[4;4Hsecond\x1b[?1049lagain",
    "margins": "a\r\nb\r\nc\r\nd\r\ne\x1b[2;4r\x1b[S\x1b[4Hx\ny\x1b[2H\x1bM\x1b[r\x1b[2T\x1b[8H",
    "edits": "a\r\n\r\nb\x1b[H\x1b[M\x1b[5Hxyz\x1b[2D\x1b[P\x1b[@-\x1b[3b\x1b7\x1b[H\x1b8!\x1b8?",
    "unknown": "a\x1b[>4;2m\x1b[>1ub\x1b]2;title\x1b\\c\x1b_Gi=1\x1b\\d\x1b[2 qe\x1b[<uf",
    "cleared": "old\r\n" * 20 + "\x1b[2J\x1b[3J\x1b[Hnew",
}
FACTS = ("cursor_x", "cursor_y", "alternate_on", "cursor_flag", "keypad_cursor_flag")


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_drawing_shows_the_same(tmp_path, name):
    data, picture = OUTPUTS[name].encode(), _Picture((12, 40))
    for at in range(len(data)):
        picture.add(data[at : at + 1], answer=False)
    seen = []
    with terminals(tmp_path) as tmux:
        for output in (data, picture.drawing()):
            (tmp_path / "output").write_bytes(b"\x1b[H\x1b[2J" + output + b"\x1b]2;shown\x07")
            terminal = tmux.open(40, 12)
            terminal.enter("stty raw -echo; exec cat output -")
            eventually(lambda terminal=terminal: terminal.fact("pane_title") == "shown")
            seen.append([normalize("NFC", terminal.screen("-e")), *map(terminal.fact, FACTS)])
    assert seen[0] == seen[1]


def test_no_sequence_breaks_the_screen():
    picture = _Picture((5, 20))
    for final in map(chr, range(0x40, 0x7F)):
        for numbers in ("", "0", "9;9;9;9", "99999", "?7", "?6", ";"):
            picture.add(f"\x1b[{numbers}{final}x\x1b{final}y\x07".encode(), answer=True)
    picture.add(b"\x1bc\xff\xc2\x9bstill here", answer=True)
    assert b"still here" in picture.drawing()


def test_a_flood_of_lines_keeps_its_end():
    picture = _Picture((5, 20))
    for number in range(100):
        picture.add(b"flood\r\n" * 5000 + b"end %d\r\n" % number, answer=False)
    assert b"flood\r\nend 99\r\n" in picture.drawing()


def test_the_cursor_can_count_from_margins_that_were_never_set():
    assert _Picture((5, 20)).add(b"\x1b[?6h\x1b[3dab\x1b[6n", answer=True) == b"\x1b[3;3R"


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (b"\x1b[31m\xc3\xa9\t\x1b[0m\r\n", b"\x1b[31m\xc3\xa9\t\x1b[0m\r\n"),
        (b"\x1b\x1b[A[6n", b"[6n"),
        (b"\x1b\n]52;c;eA==\x07", b"\n]52;c;eA=="),
        (b"\xc2\x9b6n\x05\x0e", b"6n"),
        (b"\xc2\x1b[A\x9b6n", b"6n"),
    ],
)
def test_output_that_is_shown_as_lines_cannot_command_the_terminal(written, shown):
    assert escapes.as_lines(written) == shown


def test_a_terminal_is_left_usable_in_the_middle_of_anything(tmp_path):
    written, modes = b"\x1b)0\x0e\x1b[4h\x1bPendless", escapes.Modes()
    modes.hear(written)
    (tmp_path / "shown").write_bytes(written + modes.leaving() + b"plain\n")
    with terminals(tmp_path) as opened:
        terminal = opened.open()
        terminal.enter("cat shown")
        terminal.shows("plain\n")
        assert ("\x0e" in terminal.screen("-e"), terminal.fact("insert_flag")) == (False, "0")
