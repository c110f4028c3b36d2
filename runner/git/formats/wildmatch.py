"""Git's globs, in which only `**` spans folders."""

import re

_PIECE = re.compile(
    rb"(?P<folders>(?<![^/])\*{2,}(?:\\?/|\Z))|\*+|\\.?"
    rb"|\[(?P<negated>[!^]?+)(?P<members>\]?+(?:\[:[^\]]*:\]|\\.|[^\]\\])*+)\]|.",
    re.DOTALL,
)
_MEMBER = re.compile(rb"\[:([^\]]*):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_CLASSES = {
    b"alnum": rb"0-9A-Za-z",
    b"alpha": rb"A-Za-z",
    b"blank": rb" \t",
    b"cntrl": rb"\x00-\x1f\x7f",
    b"digit": rb"0-9",
    b"graph": rb"!-~",
    b"lower": rb"a-z",
    b"print": rb" -~",
    b"punct": rb"!-/:-@\[-`{-~",
    b"space": rb" \t\n\r",
    b"upper": rb"A-Z",
    b"xdigit": rb"0-9A-Fa-f",
}
_NEVER = rb"(?!)"


def matches(pattern: bytes, text: bytes, *, any_case: bool = False) -> bool:
    expression = b"".join(map(_translated, _PIECE.finditer(pattern)))
    text = text.lower() if any_case else text
    return bool(re.fullmatch(expression, text, re.DOTALL | (re.IGNORECASE if any_case else 0)))


def _translated(piece: re.Match[bytes]) -> bytes:
    text = piece[0]
    if piece["folders"]:
        return rb".*/" if b"\\" in text else rb"(?:.*/)?" if text.endswith(b"/") else rb".*"
    if piece["members"] is not None:
        return _one_of(piece["members"], negated=bool(piece["negated"]))
    if text in (b"[", b"\\"):
        return _NEVER
    if text.startswith(b"*"):
        return rb"[^/]*"
    if text.startswith(b"\\"):
        return _exactly(text[1])
    return rb"[^/]" if text == b"?" else re.escape(text)


def _one_of(members: bytes, *, negated: bool) -> bytes:
    ranges = []
    for member in _MEMBER.finditer(members):
        name, first, last = member.groups()
        if name is None:
            ranges.append(_exactly(first[0]))
            if last and last >= first:
                ranges.append(rb"[\x%02x-\x%02x]" % (first[0], last[0]))
        elif name in _CLASSES:
            ranges.append(b"[%b]" % _CLASSES[name])
        else:
            return _NEVER
    return rb"(?%b%b)[^/]" % (b"!" if negated else b"=", b"|".join(ranges))


def _exactly(byte: int) -> bytes:
    """Git compares an escaped or listed letter as it is, even where case does not matter."""
    return rb"(?-i:\x%02x)" % byte
