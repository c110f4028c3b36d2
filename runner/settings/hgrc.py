"""The syntax of Mercurial's settings, which Sapling shares."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from cowtask.runner.git.configuration import text_of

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
