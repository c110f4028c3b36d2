"""Git's config syntax.

Neither library is used: pygit2 obeys the includes of any file that it parses, and dulwich reads
continued lines, some comments and the order of repeated sections differently from git.
"""

import re
from collections.abc import Iterable, Iterator

from cowtask import lazy
from cowtask.runner.git.formats.folder import Unreadable

Setting = tuple[str, str]

_BLANK = lazy.pattern(r"(?:[ \t\r\n]+|[#;][^\n]*|(?!))*+")
_SECTION = lazy.pattern(r'\[([A-Za-z0-9.-]+)(?:[ \t]+"((?:[^"\\\n\0]|\\[^\n\0]|(?!))*+)")?\]')
_NAME = lazy.pattern(r"([A-Za-z][A-Za-z0-9-]*)[ \t]*(=|(?=\n))")
_PIECE = lazy.pattern(r'\\.|"|[ \t\r]+|[#;]|[^\\"#; \t\r\n\0]+', re.DOTALL)
_ESCAPES = {"\n": "", "n": "\n", "t": "\t", "b": "\b", '"': '"', "\\": "\\"}


def parse(text: str) -> Iterator[Setting]:
    """Each key, as `git config --list` spells it, with its value. Includes are not followed."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n") + "\n"
    section, at = "", 0
    while True:
        blank = _BLANK.match(text, at)
        at = blank.end() if blank else at
        if at == len(text):
            return
        if header := _SECTION.match(text, at):
            section, at = header[1].lower(), header.end()
            if header[2] is not None:
                section += "." + re.sub(r"\\(.)", r"\1", header[2])
        elif section and (name := _NAME.match(text, at)):
            value, at = _value(text, name.end()) if name[2] else ("true", name.end())
            yield f"{section}.{name[1].lower()}", value
        else:
            raise _bad_line(text, at)


def render(settings: Iterable[Setting]) -> str:
    lines, current = [], None
    for key, value in settings:
        section, subsection, name = split(key)
        header = f"[{section}]" if subsection is None else f"[{section} {_quote(subsection)}]"
        if header != current:
            lines.append(current := header)
        lines.append(f"\t{name} = " + _quote(value).replace("\n", "\\n"))
    return "".join(f"{line}\n" for line in lines)


def split(key: str) -> tuple[str, str | None, str]:
    """The section, the subsection if there is one, and the name."""
    section, _, rest = key.partition(".")
    subsection, dot, name = rest.rpartition(".")
    return section, subsection if dot else None, name


def canonical(key: str) -> str:
    """Only a subsection keeps its letter case."""
    section, subsection, name = split(key)
    return ".".join(
        part for part in (section.lower(), subsection, name.lower()) if part is not None
    )


def is_true(value: str) -> bool:
    """A boolean in any of git's spellings, which include every number but zero."""
    number = r"\s*[-+]?(?:0x0*[1-9a-f][0-9a-f]*|0*[1-9][0-9]*)[kmg]?"
    return value.lower() in ("true", "yes", "on") or bool(
        value and re.fullmatch(number, value.lower())
    )


def grouped(settings: Iterable[Setting]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for key, value in settings:
        values.setdefault(key, []).append(value)
    return values


def _value(text: str, at: int) -> tuple[str, int]:
    parts: list[str] = []
    gap, quoted = "", False
    while piece := _PIECE.match(text, at):
        word = piece[0]
        if not quoted and word in "#;":
            break
        at = piece.end()
        if not quoted and word[0] in " \t\r":
            gap += word if parts else ""
            continue
        if word == '"':
            quoted, word = not quoted, ""
        elif word[0] == "\\":
            if word[1] not in _ESCAPES:
                raise _bad_line(text, at)
            word = _ESCAPES[word[1]]
        if gap or word:
            parts.append(gap + word)
        gap = ""
    if quoted:
        raise _bad_line(text, at)
    return "".join(parts), at


def _quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _bad_line(text: str, at: int) -> Unreadable:
    line = text.count("\n", 0, at) + 1
    return Unreadable(f"line {line} of config does not parse")
