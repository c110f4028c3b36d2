"""Which filter git's attributes give to a path, and whether they may convert it otherwise.

Dulwich matches the patterns. It does not read the lines, because it knows neither macros nor
quoted patterns.
"""

import os
import re
from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask import lazy
from cowtask.runner.git.formats.folder import text_of
from cowtask.sandbox.paths import ancestors, join, parent

if TYPE_CHECKING:
    from dulwich.ignore import Pattern

NAME = ".gitattributes"

_LINE = lazy.pattern(rb'[ \t\r]*(?:"((?:[^"\\]|\\.)*)"|([^ \t\r#][^ \t\r]*))(.*)')
_MACRO = b"[attr]"
_CONVERTING = (b"filter", b"text", b"eol", b"crlf", b"ident", b"working-tree-encoding")

_Line = tuple[bytes, tuple[bytes, ...]]


class Attributes:
    """`read` gives the file of a tree at a path. `outer` are the user's and the repository's."""

    def __init__(self, read: Callable[[str], bytes], outer: tuple[bytes, bytes]) -> None:
        self._in_folder = cache(lambda folder: _parse(read(join(folder, NAME))))
        self._users, self._repositorys = map(_parse, outer)
        self._rules = cache(self._find_rules)

    def filter_of(self, path: str) -> str:
        """The name of the path's filter; empty if it has none."""
        decided: set[bytes] = set()
        for folder, pattern, words in self._rules(parent(path)):
            matches = pattern.matches(os.fsencode(path[len(folder) :].lstrip("/")), False)
            waiting = list(words) if matches else []
            # The first word that names an attribute decides it. A macro counts as an attribute.
            while waiting:
                name, _, value = (word := waiting.pop()).lstrip(b"-!").partition(b"=")
                if name == b"filter":
                    return os.fsdecode(value)
                if name not in decided:
                    decided.add(name)
                    waiting += self._macros.get(word, ())
        return ""

    def may_convert(self, path: str) -> bool:
        """False if the file and its blob are the same bytes, as far as attributes go."""
        return any(
            pattern.matches(os.fsencode(path[len(folder) :].lstrip("/")), False)
            for folder, pattern, _ in self._rules(parent(path))
        )

    @cached_property
    def _macros(self) -> dict[bytes, tuple[bytes, ...]]:
        lines = (*self._users, *self._in_folder(""), *self._repositorys)
        return {name[len(_MACRO) :]: words for name, words in lines if name.startswith(_MACRO)}

    def _find_rules(self, folder: str) -> list[tuple[str, "Pattern", tuple[bytes, ...]]]:
        """The lines that can decide how a folder's files are converted, strongest first."""
        in_tree = (
            (above, self._in_folder(above)) for above in (*ancestors(join(folder, NAME)), "")
        )
        wanted = {*_CONVERTING, *self._macros}
        return [
            (above, compiled, words)
            for above, lines in (("", self._repositorys), *in_tree, ("", self._users))
            for pattern, words in reversed(lines)
            if any(word.lstrip(b"-!").partition(b"=")[0] in wanted for word in words)
            and (compiled := _compiled(pattern))
        ]


def in_workspace(worktree: Path, outer: tuple[bytes, bytes]) -> Attributes:
    """The attributes of the user's own files."""
    return Attributes(lambda path: os.fsencode(text_of(worktree / path)), outer)


@lru_cache(64)
def _parse(text: bytes) -> list[_Line]:
    lines = filter(None, map(_LINE.match, text.removeprefix(b"\xef\xbb\xbf").split(b"\n")))
    return [(line[2] or _unquoted(line[1]), tuple(line[3].split())) for line in lines]


def _unquoted(text: bytes) -> bytes:
    def plain(escape: re.Match[bytes]) -> bytes:
        if escape[1]:
            return bytes([int(escape[1], 8)])
        return {b"t": b"\t", b"n": b"\n", b"r": b"\r"}.get(escape[2], escape[2])

    return re.sub(rb"\\(?:([0-3][0-7]{2})|(.))", plain, text)


@lru_cache(1024)
def _compiled(pattern: bytes) -> "Pattern | None":
    from dulwich.ignore import IgnoreFilter

    if pattern.startswith((_MACRO, b"!")):
        return None
    return next(iter(IgnoreFilter([pattern]).patterns), None)
