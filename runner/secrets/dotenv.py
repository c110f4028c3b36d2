"""Splitting a `.env` file into spans of bytes, so that any of them can be replaced in place.

The dotenv libraries decode the file, drop what they cannot read and give no positions.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from cowtask.runner.secrets.lazy import lazy

_BOM = b"\xef\xbb\xbf"

_blank = lazy(rb"\s*")
_line = lazy(rb"[^\r\n]*")
_hashes = lazy(rb"#[# \t]*")
_name = lazy(
    rb"(?:(?:export|readonly|local|set|declare -x)[ \t]+)?([A-Za-z_][\w.-]*+)[ \t]*=(?!=)"
    rb"(?:[ \t]++(?!#))?"
)
# The last line of wrapped base64 would pass for a name with an empty value.
_base64_tail = lazy(rb"(?=[0-9a-z]*[A-Z])(?=[0-9A-Z]*[a-z])[A-Za-z0-9]++=[ \t]*(?![^\r\n])")
_quoted = lazy(
    rb"""(?s)(?:"(?:[^"\\]++|\\.)*+"|'[^']*+'|`[^`]*+`)(?=[ \t]*+(?![^\r\n])|[ \t]++\#)"""
)
_armoured = lazy(rb"-----BEGIN [^-]*+-----[^-]*+-----END [^\r\n]*")
_continued = lazy(rb"(?:[^\r\n]*\\\r?\n)+[^\r\n]*")
_remark = lazy(rb"[ \t]#")


class Span(NamedTuple):
    """A variable's value (inside its quotes), a comment's text, or a line that is neither."""

    kind: Literal["value", "comment", "line"]
    start: int
    end: int
    name: bytes = b""
    quote: bytes = b""
    commented: bool = False


def spans(data: bytes) -> Iterator[Span]:
    """All of `data` that could be secret, in order. Between the spans are names and punctuation."""
    at = len(_BOM) if data.startswith(_BOM) else 0
    while (at := _end(_blank(), data, at)) < len(data):
        line_end = _end(_line(), data, at)
        commented = data.startswith(b"#", at)
        at = _end(_hashes(), data, at)
        name = None if _base64_tail().match(data, at) else _name().match(data, at)
        if name:
            span = _value(data, name, line_end, commented)
        else:
            end = at + len(data[at:line_end].rstrip())
            span = Span("comment" if commented else "line", at, end)
        yield span
        at = span.end + len(span.quote)


def _value(data: bytes, name: re.Match[bytes], line_end: int, commented: bool) -> Span:
    start = name.end()
    limit = line_end if commented else len(data)
    if quoted := _quoted().match(data, start, limit):
        return Span("value", start + 1, quoted.end() - 1, name[1], quoted[0][:1], commented)
    if block := _armoured().match(data, start, limit) or _continued().match(data, start, limit):
        return Span("value", start, block.end(), name[1], b"", commented)
    text = data[start:line_end]
    # After a quote that never closes, a `#` may be part of the secret.
    if not text.startswith((b'"', b"'", b"`")):
        text = _remark().split(text, maxsplit=1)[0]
    return Span("value", start, start + len(text.rstrip()), name[1], b"", commented)


def _end(pattern: re.Pattern[bytes], data: bytes, at: int) -> int:
    match = pattern.match(data, at)
    return match.end() if match else at


def splice(data: bytes, edits: list[tuple[int, int, bytes]]) -> tuple[bytes, list[int]]:
    """Replace spans, given in order. Also says where each replacement starts in the result."""
    result = bytearray()
    starts = []
    at = 0
    for start, end, replacement in edits:
        result += data[at:start]
        starts.append(len(result))
        result += replacement
        at = end
    return bytes(result + data[at:]), starts
