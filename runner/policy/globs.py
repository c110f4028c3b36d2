"""Globs of paths, read as in `.gitignore`, and globs of symbols. Letter case never matters."""

import re
from collections.abc import Callable
from fnmatch import translate
from functools import cache
from itertools import product
from unicodedata import normalize

_JOINER = r"\.| › "
# What tells overloads and namesakes apart follows the name.
_QUALIFIER = r" ?[(\[<#]"
_DEPTH = 32


def fold(text: str) -> str:
    """One spelling for all that a disk which ignores case takes for the same name."""
    return text.lower() if text.isascii() else normalize("NFC", text.casefold())


def path_matches(glob: str, path: str, *, or_above: bool = False) -> bool:
    """Whether `glob` names `path` or a folder that holds it.

    With `or_above` it is enough that the glob spells out a way through `path`: a symlink put
    there decides what stands at every path below it.
    """
    parts = _parts(glob)
    names = fold(path).split("/")
    reached = {0}
    for number, part in enumerate(parts):
        if part is None:
            reached = set(range(min(reached), len(names) + 1))
            continue
        reached = {at + 1 for at in reached if at < len(names) and part(names[at])}
        if not reached:
            return False
        if or_above and len(names) in reached and _is_literal(glob, number):
            return True
    return True


def symbol_matches(glob: str, name: str) -> bool:
    """Whether `glob` names the symbol or one that holds it, in full or by its last parts."""
    if not glob or not name:
        return glob in (name, "*")
    name = fold(name)
    starts = [0, *(cut.end() for cut in re.finditer(_JOINER, name))]
    ends = [len(name), *(cut.start() for cut in re.finditer(f"{_JOINER}|{_QUALIFIER}", name))]
    matches = _name(glob)
    # A name from the copy can have any number of parts; real ones have few.
    pairs = product(starts[:1] + starts[-_DEPTH:], ends[: 2 * _DEPTH])
    return any(matches(name[start:end]) for start, end in pairs if start < end)


def symbol_may_hold(glob: str, name: str) -> bool:
    """Whether `glob` spells out a way into the symbol, as `scripts.test` does into `scripts`."""
    outer = (glob[: cut.start()] for cut in re.finditer(_JOINER, glob))
    return any(_name(part)(fold(name)) or _name(f"*.{part}")(fold(name)) for part in outer)


@cache
def _name(glob: str) -> Callable[[str], bool]:
    glob = fold(glob)
    pattern = re.compile(translate(glob))
    # Brackets are common in real names, such as `[id].tsx`, so a glob also matches its own text.
    return lambda name: name == glob or pattern.match(name) is not None


@cache
def _segments(glob: str) -> tuple[str, ...]:
    anchored = "/" in glob.rstrip("/")
    segments = tuple(part for part in glob.split("/") if part not in ("", "."))
    return segments if anchored else ("**", *segments)


@cache
def _parts(glob: str) -> tuple[Callable[[str], bool] | None, ...]:
    return tuple(None if part == "**" else _name(part) for part in _segments(glob))


def _is_literal(glob: str, number: int) -> bool:
    return "*" not in _segments(glob)[number]
