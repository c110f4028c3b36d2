"""Hunks as rows of styled text. No markup is made here: the page sets each piece as text."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from typing import Any

from cowtask import lazy, semantic
from cowtask.lazy import NamedTuple
from cowtask.runner.colours import Colours, Lines, Spans
from cowtask.semantic import Hunk

_GAP = 0
"""The number of a hunk that holds only unchanged lines."""
_MARKED_PAIRS = 2000
_LONGEST_LINE = 10_000
_WORD = lazy.pattern(r"\w+|\s+|.", re.DOTALL)
_MARKED_LETTERS = 1_000_000
_MOST_MARKS = 500
_LEAST_ALIKE = 0.4


class Line(NamedTuple):
    sign: str
    old: int | None
    new: int | None
    text: str
    ending: str


def with_gaps(hunks: Sequence[Hunk], before: bytes) -> tuple[Hunk, ...]:
    """The hunks, and between them the rest of the file."""
    *ended, last = before.split(b"\n")
    old = [b" %s\n" % line for line in ended] + [b" " + last] * bool(last)
    filled, done, growth = [], 0, 0

    def gap(stop: int) -> None:
        if (count := stop - done) > 0:
            lines = tuple(old[done:stop])
            filled.append(Hunk(_GAP, done + 1, count, done + growth + 1, count, "", lines))

    for hunk in hunks:
        # An empty range is numbered by the line before it.
        start = hunk.old_start - bool(hunk.old_count)
        gap(start)
        filled.append(hunk)
        done, growth = start + hunk.old_count, growth + hunk.new_count - hunk.old_count
    gap(len(old))
    return tuple(filled)


def _numbered(hunk: Hunk) -> Iterator[Line]:
    old, new = hunk.old_start, hunk.new_start
    for raw in hunk.lines:
        sign, text = chr(raw[0]), raw[1:].decode(errors="surrogateescape")
        ending = "\r\n" if text.endswith("\r\n") else "\n" if text.endswith("\n") else ""
        numbers = None if sign == "+" else old, None if sign == "-" else new
        yield Line(sign, *numbers, text.removesuffix(ending), ending)
        old, new = old + (sign != "+"), new + (sign != "-")


def texts_of(hunks: Sequence[Hunk]) -> tuple[Lines, Lines]:
    lines = [line for hunk in hunks for line in _numbered(hunk)]
    return (
        {line.old: line.text for line in lines if line.old},
        {line.new: line.text for line in lines if line.new},
    )


def blocks(hunks: Sequence[Hunk], colours: Colours) -> list[dict[str, Any]]:
    """Each row is an old line and a new one; an unchanged line is given once."""
    result, budget, letters = [], _MARKED_PAIRS, _MARKED_LETTERS
    for hunk in hunks:
        lines = list(_numbered(hunk))
        mixed = any(line.ending == "\n" for line in lines)
        rows: list[list[Any]] = []
        for unchanged, group in groupby(lines, lambda line: line.sign == " "):
            run = list(group)
            if unchanged:
                rows += ([_cell(line, colours, [], mixed)] for line in run)
                continue
            sides = ([line for line in run if line.sign == sign] for sign in "-+")
            for old, new in zip_longest(*sides):
                budget -= bool(old and new)
                letters -= len(old.text) + len(new.text) if old and new else 0
                marked = old and new and budget > 0 and letters > 0
                marks = _changed_words(old.text, new.text) if marked else ([], [])
                pairs = zip((old, new), marks, strict=True)
                rows.append([line and _cell(line, colours, own, mixed) for line, own in pairs])
        result.append({"number": hunk.number, "symbol": hunk.symbol, "rows": rows})
    return result


def _changed_words(old: str, new: str) -> tuple[Spans, Spans]:
    """The words that differ. Lines with little in common get no marks, which would be noise."""
    words = _WORD.findall(old), _WORD.findall(new)
    # With a word on each line git's diff does the work, and stays fast however long the lines are.
    texts = ("".join(f"{word!a}\n" for word in side).encode() for side in words)
    changed: tuple[set[int], set[int]] = set(), set()
    for hunk in semantic.hunks("", *texts):
        for line in _numbered(hunk):
            if line.sign != " ":
                changed[line.sign == "+"].add(line.old or line.new or 0)
    alike = sum(len(word.strip()) for at, word in enumerate(words[0], 1) if at not in changed[0])
    if alike < _LEAST_ALIKE * min(len("".join(text.split())) for text in (old, new)):
        return [], []
    return _spans(words[0], changed[0]), _spans(words[1], changed[1])


def _spans(words: list[str], changed: set[int]) -> Spans:
    spans, start = [], 0
    for is_changed, run in groupby(enumerate(words, 1), lambda each: each[0] in changed):
        stop = start + sum(len(word) for _, word in run)
        spans += [(start, stop, "word")] * is_changed
        start = stop
    return spans if len(spans) <= _MOST_MARKS else [(spans[0][0], spans[-1][1], "word")]


def _cell(line: Line, colours: Colours, marks: Spans, mixed: bool) -> list[Any]:
    """A line's old number, new number and pieces. A piece is a text and its styles."""
    text = line.text
    spans = [*(colours[1].get(line.new, ()) if line.new else colours[0].get(line.old or 0, ()))]
    spans = marks if len(text) > _LONGEST_LINE else spans + marks
    pieces = [(text, "")]
    if spans:
        styles = [""] * len(text)
        for start, stop, style in spans:
            styles[start:stop] = [f"{each} {style}".lstrip() for each in styles[start:stop]]
        runs = groupby(zip(text, styles, strict=True), lambda pair: pair[1])
        pieces = [("".join(letter for letter, _ in run), style) for style, run in runs]
    if not line.ending:
        pieces.append(("no newline at the end", "aside"))
    elif mixed and line.ending == "\r\n":
        pieces.append(("CRLF", "aside"))
    return [line.old, line.new, pieces]
