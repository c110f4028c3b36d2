"""Splitting a file into the spans of bytes that could be secret, to be replaced in place.

Between the spans are only names and punctuation. The formats' own libraries will not do: they
decode, drop what they cannot read and give no positions.
"""

import re
from collections.abc import Iterator
from typing import Literal

from cowtask import lazy
from cowtask.lazy import NamedTuple
from cowtask.runner.secrets.guess import is_plain


class Span(NamedTuple):
    """A variable's value (inside its quotes), a comment's text, or a line that is neither."""

    kind: Literal["value", "comment", "line"]
    start: int
    end: int
    name: bytes = b""
    quote: bytes = b""
    commented: bool = False


_BOM = b"\xef\xbb\xbf"

_BLANK = lazy.pattern(rb"\s*")
_LINE = lazy.pattern(rb"[^\r\n]*")
_HASHES = lazy.pattern(rb"#[# \t]*")
_NAME = lazy.pattern(
    rb"(?:(?:export|readonly|local|set|declare -x)[ \t]+)?([A-Za-z_][\w.-]*+)[ \t]*=(?!=)"
    rb"(?:[ \t]++(?!#))?"
)
_COLON_NAME = lazy.pattern(rb"(?:export[ \t]+)?([A-Za-z_][\w.-]*+):[ \t]++(?!#)")
# The last line of wrapped base64 would pass for a name with an empty value.
_BASE64_TAIL = lazy.pattern(rb"(?=[0-9a-z]*[A-Z])(?=[0-9A-Z]*[a-z])[A-Za-z0-9]++=[ \t]*(?![^\r\n])")
_QUOTED = lazy.pattern(
    rb"""(?s)(?:"(?:[^"\\]++|\\.|(?!))*+"|'[^']*+'|`[^`]*+`)(?=[ \t]*+(?![^\r\n])|[ \t]++\#)"""
)
_ARMOURED = lazy.pattern(rb"-----BEGIN [^-]*+-----[^-]*+-----END [^\r\n]*")
_CONTINUED = lazy.pattern(rb"(?:[^\r\n]*\\\r?\n)+[^\r\n]*")
_REMARK = lazy.pattern(rb"[ \t]#")


def of_env(data: bytes) -> Iterator[Span]:
    """The spans of a `.env` file."""
    at = len(_BOM) if data.startswith(_BOM) else 0
    while (at := _end(_BLANK, data, at)) < len(data):
        line_end = _end(_LINE, data, at)
        commented = data.startswith(b"#", at)
        at = _end(_HASHES, data, at)
        name = None if _BASE64_TAIL.match(data, at) else _NAME.match(data, at)
        if name:
            span = _value(data, name, line_end, commented)
        else:
            end = at + len(data[at:line_end].rstrip())
            span = Span("comment" if commented else "line", at, end)
        yield span
        at = span.end + len(span.quote)


def with_colon(data: bytes, line: Span) -> list[Span]:
    """The value and the comment of `NAME: value`, which the loaders of Node and Ruby accept."""
    name = _COLON_NAME.match(data, line.start, line.end) if line.kind == "line" else None
    if not name or not is_plain(name[1]):
        return []
    # As in a comment, the value ends with its line.
    value = _value(data, name, line.end, commented=True)._replace(commented=False)
    rest = _end(_BLANK, data, value.end + len(value.quote))
    if rest >= line.end:
        return [value]
    if not data.startswith(b"#", rest):
        return []
    start = min(_end(_HASHES, data, rest), line.end)
    return [value, Span("comment", start, line.end)]


def _value(data: bytes, name: re.Match[bytes], line_end: int, commented: bool) -> Span:
    start = name.end()
    limit = line_end if commented else len(data)
    if quoted := _QUOTED.match(data, start, limit):
        return Span("value", start + 1, quoted.end() - 1, name[1], quoted[0][:1], commented)
    if block := _ARMOURED.match(data, start, limit) or _CONTINUED.match(data, start, limit):
        return Span("value", start, block.end(), name[1], b"", commented)
    text = data[start:line_end]
    # After a quote that never closes, a `#` may be part of the secret.
    if not text.startswith((b'"', b"'", b"`")):
        text = _REMARK.split(text, maxsplit=1)[0]
    return Span("value", start, start + len(text.rstrip()), name[1], b"", commented)


def _end(pattern: re.Pattern[bytes], data: bytes, at: int) -> int:
    match = pattern.match(data, at)
    return match.end() if match else at


# The name of an npm setting may hold a registry's address, with colons.
_SETTING = lazy.pattern(rb"""([^\s=]++)[ \t]*=[ \t]*|["']?([\w.-]++)["']?[ \t]*:[ \t]*""")
_COMMENT_MARKS = lazy.pattern(rb"[#;][#; \t]*")


def of_settings(data: bytes) -> Iterator[Span]:
    """The spans of `name = value` and `name: value` lines, as npm, pip and twine read them."""
    at = len(_BOM) if data.startswith(_BOM) else 0
    while (at := _end(_BLANK, data, at)) < len(data):
        line_end = _end(_LINE, data, at)
        commented = data.startswith((b"#", b";"), at)
        at = _end(_COMMENT_MARKS, data, at)
        end = at + len(data[at:line_end].rstrip())
        name = None if _BASE64_TAIL.match(data, at) else _SETTING.match(data, at, end)
        if name is None or data.startswith(b"//", name.end()):
            yield Span("comment" if commented else "line", at, end)
        else:
            label = re.split(rb"[:/]", (name[1] or name[2]).strip(b"\"'"))[-1]
            quoted = _QUOTED.fullmatch(data, name.end(), end)
            quote = quoted[0][:1] if quoted else b""
            start, end = name.end() + len(quote), end - len(quote)
            yield Span("value", start, end, label or b"value", quote, commented)
        at = line_end


_NETRC = lazy.pattern(
    rb"""(?<![^\s#])(machine|login|user|account|password)\s+(?:"((?:[^"\\\n]|\\.|(?!))*+)"|(\S+))"""
)


def of_netrc(data: bytes) -> Iterator[Span]:
    """The values of a `.netrc`, also those that are commented out, and the text between them."""
    at = 0
    for found in _NETRC.finditer(data):
        yield from _lines_between(data, at, found.start())
        group = 3 if found[2] is None else 2
        yield Span("value", *found.span(group), found[1], b'"' * (group == 2))
        at = found.end()
    yield from _lines_between(data, at, len(data))


def _lines_between(data: bytes, start: int, end: int) -> Iterator[Span]:
    for found in re.compile(rb"[^\s#][^\r\n]*(?<!\s)").finditer(data, start, end):
        yield Span("comment", *found.span())


_LITERAL = lazy.pattern(
    rb"""(?sx)
      (?:\#|//)[\#/\ \t]*(?P<comment>[^\r\n]*)
    | /\*(?P<block>.*?)(?:\*/|\Z)
    | <<-?(?P<tag>\w+)\r?\n(?P<document>.*?)(?:\r?\n[\ \t]*(?P=tag)[\ \t]*(?![^\r\n])|\Z)
    | (?P<name>[A-Za-z_][\w-]*+|"[^"\\\r\n]*+")(?=[\ \t]*[=:])
    | "(?P<string>(?:[^"\\\r\n]|\\.|(?!))*+)"
    | (?P<open>[\[{]) | (?P<close>[\]}])
    | (?P<broken>"[^\r\n]*)
    | (?P<bare>[^\s"\[\]{}(),=:\#]+)
    """
)


def of_literals(data: bytes) -> Iterator[Span]:
    """The spans of HCL or JSON. A value goes by the names of all that it is nested in."""
    outer: list[bytes] = []
    name = b""
    for found in _LITERAL.finditer(data, len(_BOM) if data.startswith(_BOM) else 0):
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


READERS = {
    "env": of_env,
    "settings": of_settings,
    "netrc": of_netrc,
    "literals": of_literals,
}
"""For each form of a file."""
