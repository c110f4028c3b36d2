"""What the readers share: a text without its comments and strings, its brackets and statements."""

import re
from collections.abc import Iterator
from typing import Any

from cowtask import lazy
from cowtask.lazy import NamedTuple

from ...nodes import Span
from ..findings import Findings, Found, phrase

C_COMMENT = rb"//[^\r\n]*|/\*[\s\S]*?\*/"
QUOTED = rb""""(?:[^"\\\n]|\\\r?[\s\S]|(?!))*+"|'(?:[^'\\\n]|\\\r?[\s\S]|(?!))*+'"""
DEPTH = 8

_OPENERS = {b")": b"(", b"]": b"[", b"}": b"{"}
_BLANKED = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))
_WORD = lazy.pattern(rb"[^\s;]")
_STOP = lazy.pattern(rb"[(\[{;\n]")
_ENDS_OPEN = tuple(b", . = + - * ? : && || << \\".split())
_GOES_ON = lazy.pattern(rb"\s*+(?:[.{?:]|&&|\|\||(?:else|catch|finally)\b)")


class Statement(NamedTuple):
    start: int
    stop: int
    head: int
    """Where its first brace opens, or else its end."""
    body: Span | None
    """What stands in that brace."""


class Code:
    """`bare` is as long as the text, with blanks for each comment and `"___"` for each string."""

    def __init__(self, text: bytes, findings: Findings, lexer: re.Pattern[bytes]) -> None:
        """`lexer` has the groups `comment` and `string`. Its other matches are stepped over."""
        self.text, self.findings = text, findings
        self.bare = lexer.sub(self._hidden, text)
        self.closers: dict[int, int] = {}
        """Where each bracket that is closed ends."""

    def _hidden(self, match: re.Match[bytes]) -> bytes:
        if match["comment"]:
            stop = match.start() + len(match[0].rstrip())
            self.findings.spans["comment"].add((match.start(), stop))
            return match[0].translate(_BLANKED)
        return b'"' + b"_" * (len(match[0]) - 2) + b'"' if match["string"] else match[0]

    def pair_brackets(self, brackets: bytes = b"()[]{}") -> bool:
        """Whether all of them have a partner. One that lacks it holds nothing."""
        pending: dict[bytes, list[int]] = {opener: [] for opener in _OPENERS.values()}
        is_sound = True
        for match in re.finditer(b"[%s]" % re.escape(brackets), self.bare):
            if match[0] in pending:
                pending[match[0]].append(match.start())
            elif starts := pending[_OPENERS[match[0]]]:
                self.closers[starts.pop()] = match.end()
            else:
                is_sound = False
        return is_sound and not any(pending.values())

    def statements(self, span: Span, *, by_line: bool = False) -> Iterator[Statement]:
        """Each ends at a semicolon, and at its line's end if `by_line`, else at its brace's end."""
        bare, (position, limit) = self.bare, span
        while first := _WORD.search(bare, position, limit):
            start = position = first.start()
            body = None
            while mark := _STOP.search(bare, position, limit):
                position = min(self.closers.get(mark.start(), mark.end()), limit)
                if mark[0] == b"{" and position > mark.end():
                    body = body or (mark.end(), position - 1)
                    if not by_line:
                        break
                elif mark[0] == b";" or (
                    by_line and mark[0] == b"\n" and self._ends_at(start, mark.start(), limit)
                ):
                    break
            else:
                position = limit
            stop = self.trimmed(start, position)
            yield Statement(start, stop, self.trimmed(start, body[0] - 1) if body else stop, body)

    def _ends_at(self, start: int, position: int, limit: int) -> bool:
        stop = self.trimmed(start, position)
        is_open = self.bare.endswith(_ENDS_OPEN, start, stop)
        is_wildcard = self.bare.endswith(b".*", start, stop)
        return (is_wildcard or not is_open) and not _GOES_ON.match(self.bare, position, limit)

    def note_late(self, opening: bytes, before: bytes, *, by_line: bool = False) -> None:
        """Notes a flaw for each `opening` statement that follows more than `before` allows."""
        is_late = False
        for start, _, head, _ in self.statements((0, len(self.text)), by_line=by_line):
            if not re.match(opening, self.bare[start:head]):
                is_late = is_late or not re.match(before, self.bare[start:head])
            elif is_late:
                self.findings.flaws.append(f"have `{self.words((start, head))}` after other code")

    def trimmed(self, start: int, stop: int) -> int:
        """`stop`, moved back over white space and comments."""
        while stop > start and self.bare[stop - 1] in b" \t\r\n":
            stop -= 1
        return stop

    def words(self, span: Span) -> str:
        return phrase(self.text[slice(*span)])

    def add(self, span: Span, kind: str, name: Span, label: str = "", **details: Any) -> None:
        """`details` are further fields of `Found`."""
        if label := label or self.words(name):
            self.findings.symbols.append(Found(*span, kind, label, name, **details))
