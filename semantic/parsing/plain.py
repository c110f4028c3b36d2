"""INI and .env files, which have no grammar and are simple enough to read by lines.

`configparser` and the dotenv libraries give values, but not the places that they stand at.
"""

import re

from .findings import Findings, Found, phrase

_INI = re.compile(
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
_ENV = re.compile(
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
