"""Files that a git setting names, and that the sandbox would not have."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from cowtask.runner.git.configuration import expanded
from cowtask.sandbox.paths import within

CARRIED = ".config/git/carried"
"""The folder in the task's home for what has no place of its own there."""

_NAMES_A_FILE = (
    r"commit\.template|core\.(?:attributesfile|excludesfile|hookspath)|blame\.ignorerevsfile"
    r"|mailmap\.file|diff\.orderfile|format\.signaturefile|init\.templatedir"
    r"|(?:.+\.)?fsck\.skiplist|gpg\.ssh\.allowedsignersfile|http\.(?:.+\.)?sslca(?:info|path)"
)
_SEEN_INSIDE = ("/usr", "/etc", "/dev")


class Named(NamedTuple):
    """A setting's value in the sandbox. It may need a copy of `source` at `name` in the home."""

    value: str
    source: Path | None = None
    name: str = ""


def in_sandbox(key: str, value: str, top: Path | None) -> Named:
    """`top` is the work tree, from which git reads a relative path."""
    if not value or top is None or not re.fullmatch(_NAMES_A_FILE, key):
        return Named(value)
    path = os.path.normpath(top / expanded(value))
    inner = os.path.relpath(path, top)
    # The private `.git` has the hooks, but none of the other files that a user keeps there.
    if within(inner, ".git/hooks") or not (within(inner, "..") or within(inner, ".git")):
        # Without namespaces the copy lies at another path than the workspace.
        return Named(inner if os.path.isabs(expanded(value)) else value)
    if any(within(path, folder) for folder in _SEEN_INSIDE) or not os.path.exists(path):
        return Named(value)
    name = os.path.relpath(path, os.path.expanduser("~"))
    # Any other folder of the home may be one that the sandbox mounts.
    if not (name.startswith((".git", ".config/git/")) or re.fullmatch(r"\.?\w[^/]*", name)):
        name = f"{CARRIED}/{short_digest(path)}"
    return Named(f"~/{name}", Path(path), name)


def short_digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
