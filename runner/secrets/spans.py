"""Splitting a file into the spans of bytes that could be secret, to be replaced in place.

Between the spans are only names and punctuation. The formats' own libraries will not do: they
decode, drop what they cannot read and give no positions.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from cowtask.runner.secrets.guess import is_plain, lazy


class Span(NamedTuple):
    """A variable's value (inside its quotes), a comment's text, or a line that is neither."""

    kind: Literal["value", "comment", "line"]
    start: int
    end: int
    name: bytes = b""
    quote: bytes = b""
    commented: bool = False


_BOM = b"\xef\xbb\xbf"

_blank = lazy(rb"\s*")
_line = lazy(rb"[^\r\n]*")
_hashes = lazy(rb"#[# \t]*")
_name = lazy(
    rb"(?:(?:export|readonly|local|set|declare -x)[ \t]+)?([A-Za-z_][\w.-]*+)[ \t]*=(?!=)"
    rb"(?:[ \t]++(?!#))?"
)
_colon_name = lazy(rb"(?:export[ \t]+)?([A-Za-z_][\w.-]*+):[ \t]++(?!#)")
# The last line of wrapped base64 would pass for a name with an empty value.
_base64_tail = lazy(rb"(?=[0-9a-z]*[A-Z])(?=[0-9A-Z]*[a-z])[A-Za-z0-9]++=[ \t]*(?![^\r\n])")
_quoted = lazy(
    rb"""(?s)(?:"(?:[^"\\]++|\\.)*+"|'[^']*+'|`[^`]*+`)(?=[ \t]*+(?![^\r\n])|[ \t]++\#)"""
)
_armoured = lazy(rb"-----BEGIN [^-]*+-----[^-]*+-----END [^\r\n]*")
_continued = lazy(rb"(?:[^\r\n]*\\\r?\n)+[^\r\n]*")
_remark = lazy(rb"[ \t]#")


def of_env(data: bytes) -> Iterator[Span]:
    """The spans of a `.env` file."""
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


def with_colon(data: bytes, line: Span) -> list[Span]:
    """The value and the comment of `NAME: value`, which the loaders of Node and Ruby accept."""
    name = _colon_name().match(data, line.start, line.end) if line.kind == "line" else None
    if not name or not is_plain(name[1]):
        return []
    # As in a comment, the value ends with its line.
    value = _value(data, name, line.end, commented=True)._replace(commented=False)
    rest = _end(_blank(), data, value.end + len(value.quote))
    if rest >= line.end:
        return [value]
    if not data.startswith(b"#", rest):
        return []
    start = min(_end(_hashes(), data, rest), line.end)
    return [value, Span("comment", start, line.end)]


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


# The name of an npm setting may hold a registry's address, with colons.
_setting = lazy(rb"""([^\s=]++)[ \t]*=[ \t]*|["']?([\w.-]++)["']?[ \t]*:[ \t]*""")
_comment_marks = lazy(rb"[#;][#; \t]*")


def of_settings(data: bytes) -> Iterator[Span]:
    """The spans of `name = value` and `name: value` lines, as npm, pip and twine read them."""
    at = len(_BOM) if data.startswith(_BOM) else 0
    while (at := _end(_blank(), data, at)) < len(data):
        line_end = _end(_line(), data, at)
        commented = data.startswith((b"#", b";"), at)
        at = _end(_comment_marks(), data, at)
        end = at + len(data[at:line_end].rstrip())
        name = None if _base64_tail().match(data, at) else _setting().match(data, at, end)
        if name is None or data.startswith(b"//", name.end()):
            yield Span("comment" if commented else "line", at, end)
        else:
            label = re.split(rb"[:/]", (name[1] or name[2]).strip(b"\"'"))[-1]
            quoted = _quoted().fullmatch(data, name.end(), end)
            quote = quoted[0][:1] if quoted else b""
            start, end = name.end() + len(quote), end - len(quote)
            yield Span("value", start, end, label or b"value", quote, commented)
        at = line_end


_netrc = lazy(
    rb"""(?<![^\s#])(machine|login|user|account|password)\s+(?:"((?:[^"\\\n]|\\.)*+)"|(\S+))"""
)


def of_netrc(data: bytes) -> Iterator[Span]:
    """The values of a `.netrc`, also those that are commented out, and the text between them."""
    at = 0
    for found in _netrc().finditer(data):
        yield from _lines_between(data, at, found.start())
        group = 3 if found[2] is None else 2
        yield Span("value", *found.span(group), found[1], b'"' * (group == 2))
        at = found.end()
    yield from _lines_between(data, at, len(data))


def _lines_between(data: bytes, start: int, end: int) -> Iterator[Span]:
    for found in re.compile(rb"[^\s#][^\r\n]*(?<!\s)").finditer(data, start, end):
        yield Span("comment", *found.span())


_literal = lazy(
    rb"""(?sx)
      (?:\#|//)[\#/\ \t]*(?P<comment>[^\r\n]*)
    | /\*(?P<block>.*?)(?:\*/|\Z)
    | <<-?(?P<tag>\w+)\r?\n(?P<document>.*?)(?:\r?\n[\ \t]*(?P=tag)[\ \t]*(?![^\r\n])|\Z)
    | (?P<name>[A-Za-z_][\w-]*+|"[^"\\\r\n]*+")(?=[\ \t]*[=:])
    | "(?P<string>(?:[^"\\\r\n]|\\.)*+)"
    | (?P<open>[\[{]) | (?P<close>[\]}])
    | (?P<broken>"[^\r\n]*)
    | (?P<bare>[^\s"\[\]{}(),=:\#]+)
    """
)


def of_literals(data: bytes) -> Iterator[Span]:
    """The spans of HCL or JSON. A value goes by the names of all that it is nested in."""
    outer: list[bytes] = []
    name = b""
    for found in _literal().finditer(data, len(_BOM) if data.startswith(_BOM) else 0):
        match group := found.lastgroup or "":
            case "name":
                name = found[group].strip(b'"')
            case "open":
                outer.append(name)
                name = b""
            case "close":
                name = outer.pop() if outer else b""
            case "comment" | "block":
                yield Span("comment", *found.span(group))
            case _:
                full = b"_".join(filter(None, (*outer[-8:], name))) or b"value"
                yield Span("value", *found.span(group), full, b'"' * (group == "string"))
