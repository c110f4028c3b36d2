"""The folders of version control systems other than git. Nothing in them is ever applied."""

import re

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
