"""Keeping real secrets out of a bundle: out of its titles, and out of its files."""

import os
import re
from collections.abc import Iterable
from functools import cache

from cowtask.runner.patches.entry import UNKNOWN, Entry, is_file
from cowtask.runner.secrets import guess, masks
from cowtask.runner.secrets.environment import is_telling, withhold
from cowtask.runner.secrets.finding import find_secrets
from cowtask.runner.secrets.shapes import keys_in
from cowtask.runner.tasks.opened import OpenTask
from cowtask.sandbox import disk
from cowtask.sandbox.tree import base_name, read_small

HIDDEN = b"[secret]"

_SETTING = re.compile(
    rb"""(?<![\w-])([\w-]{1,80})(?:=|["']?: ?)(?:(?:Bearer|Basic) )?("[^"]*"|'[^']*'|[^\s"']+)"""
)
_LOGIN = re.compile(rb"(?<=://)([^\s:/@]{0,200}:)\S{1,500}(?=@)|(\bBearer )[\w.~+/=-]{8,}")
_PRIVATE_KEY = re.compile(rb"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]*-----|\Z)")
_MARKER_LINE = re.compile(rb"(?m)^(?:(?:<{7}|>{7}|\|{7})(?: [^\r\n]*)?|={7})(?=\r?$)")


class Secrecy:
    """Knows the values of the workspace's `.env` files, and of the variables that runs withhold."""

    def __init__(self, task: OpenTask) -> None:
        self._store = task.state.store
        named = set()
        for path in task.frozen.rewritten:
            data = read_small(task.state.workspace, path) or b""
            secrets = (each for each in find_secrets(path, data) if each.span.kind == "value")
            named |= {(each.span.name, data[each.start : each.end]) for each in secrets}
        withheld = withhold(os.environ, keep=(), values={value for _, value in named})[1]
        named |= {(name, os.environb[name]) for name in map(os.fsencode, withheld)}
        # Much is masked only to be safe, such as a database's name, and code may well hold that.
        self._in_files = {
            value
            for name, value in named
            if is_telling(value)
            and not value.startswith(b"/")
            and (guess.is_secret_name(name) or not guess.is_plain(value))
        }
        self._in_text = sorted({v for _, v in named if len(v) >= 4}, key=len, reverse=True)
        self._held = cache(self._values_in)

    def text(self, text: str) -> str:
        """A title or a reply, without what is known to be a secret or looks like one."""
        data = _PRIVATE_KEY.sub(HIDDEN, text.encode(errors="surrogatepass"))
        for value in (*self._in_text, *keys_in(data)):
            data = data.replace(value, HIDDEN)
        data = _LOGIN.sub(lambda login: (login[1] or login[2]) + HIDDEN, data)
        data = _SETTING.sub(_without_value, data)
        try:
            return data.decode(errors="surrogatepass")
        except UnicodeDecodeError:
            return data.decode(errors="replace")

    def is_unmasked(self, path: str, entries: Iterable[object]) -> bool:
        """Whether a `.env` file has real values: git tracks it, or the task set them."""
        if not masks.holds_secrets(base_name(path)):
            return False
        files = [entry for entry in entries if isinstance(entry, Entry) and is_file(entry)]
        if not all(map(self._store.fits, files)):
            return True
        # A conflict's markers do not parse, so they would count as secrets. As comments they
        # count only if their labels look like one.
        texts = (_MARKER_LINE.sub(rb"# \g<0>", self._store.read(file, path)) for file in files)
        return any(masks.mask(path, text) != text for text in texts)

    def is_held(self, path: str, entries: Iterable[object]) -> bool:
        """Whether any of these versions of a file holds a known value."""
        return any(self._held(path, entry) for entry in entries if isinstance(entry, Entry))

    def _values_in(self, path: str, entry: Entry) -> bool:
        if entry.digest in ("", UNKNOWN) or not self._in_files:
            return False
        overlap, data = max(map(len, self._in_files)), b""
        with open(self._store.open(entry, path), "rb") as file:
            while chunk := file.read(disk.CHUNK):
                data = data[-overlap:] + chunk
                if any(value in data for value in self._in_files):
                    return True
        return False


def _without_value(setting: re.Match[bytes]) -> bytes:
    name, value = setting.groups()
    if guess.is_secret_name(name) and not guess.is_harmless(name, value.strip(b"\"'")):
        return setting[0].removesuffix(value) + HIDDEN
    return setting[0].removesuffix(value) + _SETTING.sub(_without_value, value[:200]) + value[200:]
