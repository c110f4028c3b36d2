"""Keeping secrets out of titles and replies, which are stored, shown and exported."""

import os
import re
from collections.abc import Iterable, Mapping

from cowtask.lazy import NamedTuple
from cowtask.runner.secrets.environment import withhold
from cowtask.runner.secrets.guess import (
    is_harmless,
    is_plain,
    is_secret_name,
    keys_in,
    passwords_of,
)
from cowtask.sandbox.passwords import password_spans, passwords_in

HIDDEN = "[secret]"
LONGEST_TEXT = 8000

_SLACK = 1 << 14
_PRIVATE_KEY = r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{1,40}-----|\Z)"
_BEARER = r"(?i)(\b(?:bearer|authorization: basic) )[\w.~+/=-]{8,}"
_NAME = r"(?<![\w-])[\w-]{1,80}"


class _Care(NamedTuple):
    setting: str
    """Its groups are a name, and the value that follows it."""
    shortest: int
    telling: int
    """A value of this length or more is hidden even inside a word."""


# On this machine text is read as a shell would, so that prose and variables stay legible.
_USUAL = _Care(
    rf"""((?<![\w-])--[\w-]{{1,60}} |{_NAME}=)"""
    r"""(?=("[^"\n]{1,500}"|'[^'\n]{1,500}'|[^\s"'&;|$-][^\s"'&;|]*))""",
    shortest=4,
    telling=8,
)
_WARY = _Care(
    rf"""((?<![\w-])--[\w-]{{1,60}} (?!-)|{_NAME}(?:=|["']?: ?)(?:(?:Bearer|Basic) )?)"""
    r"""(?=("[^"]*"|'[^']*'|[^\s"']+))""",
    shortest=1,
    telling=4,
)


class Redactor:
    """Hides the values that it was told of, and what looks like a secret.

    A `wary` one, for text that leaves the machine, would sooner hide a word of prose too.
    """

    def __init__(self, *, wary: bool = False) -> None:
        self._care = _WARY if wary else _USUAL
        self._values: set[str] = set()

    def learn(self, values: Iterable[str]) -> None:
        self._values.update(value for value in values if len(value) >= _USUAL.shortest)

    def learn_variables(self, given: Mapping[str, str | None]) -> None:
        """Those of the caller that look secret, and any named for the run that may be."""
        named = {k: os.environ.get(k, "") if v is None else v for k, v in given.items()}
        for variables in (os.environ, named):
            for name in withhold(variables, keep=())[1]:
                passwords = passwords_of(os.fsencode(name), os.fsencode(variables[name]))
                self.learn([variables[name], *map(os.fsdecode, passwords)])
        for name, value in named.items():
            data = os.fsencode(value)
            if not is_plain(data) and not is_harmless(os.fsencode(name), data):
                self.learn([value])

    def __call__(self, text: str, most: int = LONGEST_TEXT) -> str:
        """At most `most` characters. It is cut last, so that no secret is left in part."""
        text = text[: most + _SLACK].encode(errors="replace").decode()
        if "PRIVATE KEY" in text:
            text = re.sub(_PRIVATE_KEY, HIDDEN, text)
        for value in sorted({*self._values, *_evident(text, self._care)}, key=len, reverse=True):
            if len(value) >= self._care.telling:
                text = text.replace(value, HIDDEN)
            elif value in text:
                text = re.sub(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", HIDDEN, text)
        text = _without_passwords(text)
        if " " in text:
            text = re.sub(_BEARER, rf"\1{HIDDEN}", text)
        return text if len(text) <= most else text[: most - 1] + "…"


def _without_passwords(text: str) -> str:
    """A password that is too short to be hidden everywhere is hidden where it is given."""
    data = text.encode()
    for start, end in reversed(password_spans(data)):
        data = data[:start] + HIDDEN.encode() + data[end:]
    return data.decode(errors="replace")


def _evident(text: str, care: _Care) -> set[str]:
    """Keys of a known shape, passwords of connections, and values with secret names."""
    data = text.encode()
    found = {*keys_in(data), *passwords_in(data)}
    if any(sign in text for sign in ("=", "--", ":")):
        for setting in re.finditer(care.setting, text):
            name, value = setting[1].encode(), setting[2].strip("\"'").encode()
            if is_secret_name(name) and not is_harmless(name, value):
                found.add(value)
    return {
        value.decode(errors="replace") for value in found if value and len(value) >= care.shortest
    }
