"""Rows of styled text."""

import anyio
from hypothesis import given, settings
from hypothesis import strategies as st

from cowtask import semantic
from cowtask.runner.web import highlighter
from cowtask.runner.web.lines import blocks, with_gaps

FILES = st.lists(st.sampled_from([b"a\n", b"a\n", b"a b\n", b"\xff\r\n", b"\n", b"c"]), max_size=40)


@given(FILES, FILES)
@settings(deadline=None)
def test_a_whole_diff_holds_every_line_of_both_files_under_its_number(old, new):
    files = b"".join(old), b"".join(new)
    hunks = with_gaps(semantic.hunks("a.txt", *files), files[0])
    rows = [row for block in blocks(hunks, ({}, {})) for row in block["rows"]]
    for side, data in enumerate(files):
        cells = filter(None, (row[-side] for row in rows))
        shown = [
            (cell[side], "".join(text for text, style in cell[2] if style != "aside"))
            for cell in cells
        ]
        assert shown == list(enumerate(data.decode(errors="surrogateescape").splitlines(), 1))


def test_a_changed_line_end_is_spelled_out():
    (block,) = blocks(semantic.hunks("a.txt", b"a\nb\n", b"a\r\nb"), ({}, {}))
    asides = [new[2][-1] for _, new in block["rows"]]
    assert asides == [("CRLF", "aside"), ("no newline at the end", "aside")]


def test_a_long_line_has_its_changed_words_marked():
    old = " ".join(f"w{number}" for number in range(5000))
    new = old.replace("w7 ", "seven ").replace("w4900 ", "")
    (block,) = blocks(semantic.hunks("a.txt", f"{old}\n".encode(), f"{new}\n".encode()), ({}, {}))
    marked = [[text.strip() for text, style in cell[2] if style] for cell in block["rows"][0]]
    assert marked == [["w7", "w4900"], ["seven"]]


def test_text_stays_plain_when_its_lexer_runs_out_of_time(monkeypatch):
    async def colour():
        return await highlighter.Highlighter().colours("a.py", {}, {7: "pass"})

    monkeypatch.setattr(highlighter, "_DEADLINE_SECONDS", 60)
    assert anyio.run(colour) == ({}, {7: [(0, 4, "keyword")]})
    monkeypatch.setattr(highlighter, "_DEADLINE_SECONDS", 0)
    assert anyio.run(colour) == ({}, {})
