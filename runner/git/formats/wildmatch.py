"""Git's globs, in which only `**` spans folders.

Dulwich translates the brackets. It does not translate the stars, because it reads `***`, `\\/` and
a `*` between the two slashes of a URL differently from git.
"""

import re

from cowtask import lazy

_PIECE = lazy.pattern(
    rb"(?P<folders>(?<![^/])\*{2,}(?:\\?/|\Z))|\*+|\\.?"
    rb"|\[(?P<negated>[!^]?+)(?P<members>\]?+(?:\[:[^\]]*:\]|\\.|[^\]\\]|(?!))*+)\]|.",
    re.DOTALL,
)
_MEMBER = lazy.pattern(rb"\[:[^\]]*:\]|\\?.(?:-\\?.)?", re.DOTALL)
_NEVER = rb"(?!)"


def matches(pattern: bytes, text: bytes, *, any_case: bool = False) -> bool:
    expression = b"".join(_translated(piece, any_case) for piece in _PIECE.finditer(pattern))
    return bool(re.fullmatch(expression, text, re.DOTALL | (re.IGNORECASE if any_case else 0)))


def _translated(piece: re.Match[bytes], any_case: bool) -> bytes:
    text, members = piece[0], piece["members"]
    if piece["folders"]:
        return rb".*/" if b"\\" in text else rb"(?:.*/)?" if text.endswith(b"/") else rb".*"
    if members is not None:
        return _brackets(piece["negated"], members, any_case)
    if text in (b"[", b"\\"):
        return _NEVER
    if text.startswith(b"*"):
        return rb"[^/]*"
    if text.startswith(b"\\"):
        return _NEVER if any_case and _is_capital(text) else re.escape(text[1:])
    return rb"[^/]" if text == b"?" else re.escape(text)


def _brackets(negated: bytes, members: bytes, any_case: bool) -> bytes:
    from dulwich.wildmatch import MalformedPattern, translate_bracket_expression

    if any_case:
        # A slash takes the place of each capital letter, since brackets never match a slash.
        members = _MEMBER.sub(lambda each: b"/" if _is_capital(each[0]) else each[0], members)
    try:
        return translate_bracket_expression(negated + members + b"]", 0)[1]
    except MalformedPattern:
        return _NEVER


def _is_capital(member: bytes) -> bool:
    """To ignore case, git lowers the text, but not a letter that is escaped or in brackets."""
    return bool(re.fullmatch(rb"\\?[A-Z]", member))
