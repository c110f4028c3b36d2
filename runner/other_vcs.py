"""Version control other than git: the names of its folders, and Mercurial's settings."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from cowtask.runner.git.user_repository import text_of

SYSTEMS = {".hg": "Mercurial", ".jj": "Jujutsu", ".sl": "Sapling", ".svn": "Subversion"}

# macOS passes over these characters in a name, and Windows over dots and spaces at its end.
_UNSEEN = "[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]"


def folder_kind(name: str) -> str | None:
    """The key of `SYSTEMS` that some filesystem takes this name for."""
    if not name.isascii():
        name = re.sub(_UNSEEN, "", name)
    name = name.casefold().rstrip(". ")
    return name if name in SYSTEMS else None


def system_of(path: str) -> str | None:
    """The system whose folder is at or above `path`."""
    return next((SYSTEMS[kind] for kind in map(folder_kind, path.split("/")) if kind), None)


INCLUDE = "%include"
_INCLUDE_DEPTH = 10


def read(file: Path, depth: int = 0) -> Iterator[tuple[str, str, str]]:
    """Each section, name and value. An include has the name `INCLUDE`, and is followed."""
    section = ""
    for line in text_of(file).removeprefix("\ufeff").splitlines():
        if header := re.match(r"\[([^\[]+)\]", line):
            section = header[1]
        elif include := re.match(r"%include\s+(\S.*?)\s*$", line):
            path = file.parent / os.path.expanduser(os.path.expandvars(include[1]))
            yield "", INCLUDE, str(path)
            if depth < _INCLUDE_DEPTH:
                yield from read(path, depth + 1)
        elif item := re.match(r"([^=\s#;][^=]*?)\s*=\s*(.*?)\s*$", line):
            yield section, item[1], item[2]
