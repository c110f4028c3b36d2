"""The files that are read by lines, without a grammar.

INI and .env files have no grammar. `configparser` and the dotenv libraries give their values, but
not the places that these stand at.

Large JSON, YAML and TOML files are outlined two levels deep by their indents and headers. Programs
write such files, so their layout is regular. On 10 MB the grammars need tens of seconds and most of
a gigabyte, and the one for YAML fails after 32,767 lines.
"""

import re
from collections.abc import Iterator

from cowtask import lazy

from .findings import Findings, Found, phrase

_INI = lazy.pattern(
    rb"""^(?P<indent>[ \t]*)(?:
        (?P<comment>[#;].*)
      | \[(?P<section>[^\n]+?)\](?=[ \t]*(?:[#;].*)?\r?$)
      | (?P<key>[^\s=:][^\n=:]*+).*
        (?:\n(?:[ \t\r]*\n)*(?P=indent)[ \t]+\S.*)*  # A deeper line continues the value.
    )""",
    re.MULTILINE | re.VERBOSE,
)
# The lines of a pasted key can end in "=", yet they are no names.
_PEM = rb"-----BEGIN[\s\S]*?-----END"
_ENV = lazy.pattern(
    rb"""^(?P<indent>[ \t]*)(?:
        (?P<comment>\#.*)
      | (?:export[ \t]+)?(?P<key>[A-Za-z_\x80-\xff][\w.\x80-\xff-]*+)[ \t]*=[ \t]*
        # A quote with more text after it opens a later value, and does not close this one.
        (?:(?:"(?:[^"\\]|\\[\s\S])*"|'[^']*+')(?=[ \t]*(?:\#|\r?$))|%(pem)s)?.*
      | %(pem)s
    )"""
    % {b"pem": _PEM},
    re.MULTILINE | re.VERBOSE,
)
_INDENTED_JSON = lazy.pattern(rb'\{(?=\r?\n[ \t]+")')
_KEY = lazy.pattern(
    rb"""(?>(?:[ \t\r]*\n|[ \t]*\#.*\n|---.*\n)*)
    (?P<indent>[ \t]*)(?P<name>"(?:[^"\\\n]|\\.)*"|'[^'\n]*+'|(?!-\s)[^\s"'{\[].*?)
    :(?=\s)(?P<opens>[ ]*\{?\r?\n)?""",
    re.VERBOSE,
)
_HEADER = lazy.pattern(
    rb"""^[ \t]*(?P<open>\[)(?P<array>\[)?(?P<name>[^\[\]\n]+)\]\]?[ \t]*(?:\#.*)?\r?$
    (?:\nname[ ]=[ ](?P<id>"[^"\n]+"))?""",
    re.MULTILINE | re.VERBOSE,
)


def read_plain(language: str, text: bytes) -> Findings:
    findings = Findings(parses=True)
    for match in (_INI if language == "ini" else _ENV).finditer(text):
        span = (match.end("indent"), match.start() + len(match[0].rstrip()))
        kind = match.lastgroup
        if kind == "comment":
            findings.spans["comment"].add(span)
        elif kind in ("section", "key"):
            name = match[kind].rstrip()
            place = (match.start(kind), match.start(kind) + len(name))
            level = int(kind == "section")
            findings.symbols.append(Found(*span, kind, phrase(name), place, level=level))
    return findings


def read_lock_file(language: str, text: bytes) -> Findings | None:
    """None if the file is of another sort, and needs its grammar."""
    findings = Findings(parses=True)
    if language == "toml":
        findings.symbols += _tables(text)
    elif language in ("yaml", "yaml-stream"):
        findings.symbols += _keys(text, 0, len(text), listed=False)
    elif language == "json" and _INDENTED_JSON.match(text):
        findings.symbols += _keys(text, 1, len(text), listed=True)
    else:
        return None
    return findings


def _tables(text: bytes) -> Iterator[Found]:
    headers = list(_HEADER.finditer(text))
    limits = [*(header.start() for header in headers), len(text)][1:]
    for header, limit in zip(headers, limits, strict=True):
        start = header.start("open")
        kind, label = "entry" if header["array"] else "table", phrase(header["name"])
        if header["array"] and header["id"]:
            label += f"[{phrase(header['id'])}]"
        yield Found(
            start, start + len(text[start:limit].rstrip()), kind, label, header.span("name")
        )


def _keys(
    text: bytes, position: int, limit: int, *, listed: bool, descend: bool = True
) -> Iterator[Found]:
    """A value runs on over deeper lines, and over list items and brackets at its own indent."""
    while key := _KEY.match(text, position, limit):
        start = key.start("name")
        outside = re.compile(rb"\n(?!%s(?:[ \t}\]]|-\s)|[ \t]*[#\r\n])" % key["indent"])
        end = outside.search(text, start, limit)
        position = end.end() if end else limit
        stop = start + len(text[start:position].rstrip().removesuffix(b"," * listed))
        yield Found(start, stop, "key", phrase(key["name"]), key.span("name"), listed=listed)
        if descend and key["opens"]:
            yield from _keys(text, key.end(), position, listed=listed, descend=False)
