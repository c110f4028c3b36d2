"""Reading refs. A ref's value is an object's name in hex, or `ref: ` and another ref's name.

pygit2 and dulwich are not used, because both follow a link among the refs and wait for ever if
`packed-refs` is a pipe.
"""

import os
import re
from collections.abc import Iterable, Mapping

from cowtask import lazy
from cowtask.runner.git.formats.folder import (
    LARGE,
    DiskFolder,
    Folder,
    GitDirs,
    Unreadable,
    read_text,
    walk,
)

BRANCHES = "refs/heads/"
TAGS = "refs/tags/"
STASH = "refs/stash"
SYMBOLIC = "ref: "
NO_OBJECT = "0" * 40

_OID = lazy.pattern(r"[0-9a-f]{40}(?:[0-9a-f]{24})?")
_FORBIDDEN = lazy.pattern(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(?:/|$)|[/.]$")
_REFTABLE_HEAD = "ref: refs/heads/.invalid"
_PER_WORKTREE = ("refs/bisect/", "refs/worktree/", "refs/rewritten/")


def valid_name(name: str) -> bool:
    return name.startswith("refs/") and not _FORBIDDEN.search(name)


def is_branch(name: str, value: str | None) -> bool:
    """A branch as `git branch` makes them: not an alias, and not named like an option or HEAD."""
    odd = name.startswith(f"{BRANCHES}-") or name == f"{BRANCHES}HEAD" or branch_of(value or "")
    return name.startswith(BRANCHES) and _fits_a_file(name) and not odd


def brought_over(name: str, old: str | None, new: str | None) -> bool:
    """Commit carries plain branches and tags. Other refs would change what git shows or trusts."""
    if name.startswith(TAGS):
        return _fits_a_file(name) and not any(branch_of(value or "") for value in (old, new))
    return is_branch(name, old) and is_branch(name, new)


def task_branch(task: str) -> str:
    plain = re.sub(r"[^\w.-]+", "-", task).encode()[:100].decode(errors="ignore")
    return "task/" + (plain if valid_name(BRANCHES + plain) else plain.replace(".", "-"))


def is_task_branch(name: str, task: str) -> bool:
    """Whether the commits of a task's HEAD may have been diverted to a branch of this name."""
    first = re.escape(task_branch(task)).replace("/", "[/-]")
    return bool(re.fullmatch(rf"{first}(?:-\d+)?", name))


def read_refs(folder: Folder) -> dict[str, str]:
    """Every ref that the worktrees of a repository share. Like git, this skips broken ones."""
    # Loose refs come first: `git pack-refs` removes them only after it has packed them.
    loose = {
        name: read_text(folder, name).strip()
        for name, _ in walk(folder, "refs")
        if valid_name(name)
    }
    refs = {}
    for line in read_text(folder, "packed-refs", LARGE).split("\n"):
        value, _, name = line.partition(" ")
        if name and value != "#":
            if not _OID.fullmatch(value):
                raise Unreadable("packed-refs is damaged")
            refs[name] = value
    refs.update((name, value) for name, value in loose.items() if _valid_value(value))
    return {
        name: value
        for name, value in refs.items()
        if valid_name(name) and not name.startswith(_PER_WORKTREE)
    }


def as_files(values: Mapping[str, str]) -> dict[str, bytes]:
    """The files of a git folder that hold these refs."""
    # GitPython, and so aider, refuses a header without `peeled`, which tags would make untrue.
    has_tags = any(name.startswith("refs/tags/") for name in values)
    lines, files = [] if has_tags else ["# pack-refs with: peeled sorted \n"], {}
    for name in sorted(values, key=os.fsencode):
        # Git cannot pack a symbolic ref, and `git stash` looks for its ref as a file.
        if values[name].startswith(SYMBOLIC) or name == STASH:
            files[name] = os.fsencode(f"{values[name]}\n")
        else:
            lines.append(f"{values[name]} {name}\n")
    return files | {"packed-refs": os.fsencode("".join(lines))}


def clashes(name: str, others: Iterable[str]) -> bool:
    """Git cannot have both `a` and `a/b`, and some disks cannot have both `a` and `A`."""
    folded = f"{name.casefold()}/"
    names = (f"{other.casefold()}/" for other in others)
    return any(other.startswith(folded) or folded.startswith(other) for other in names)


def real_refs(dirs: GitDirs) -> dict[str, str]:
    return read_refs(DiskFolder(dirs.common, trusted=True))


def read_head(folder: Folder) -> str:
    value = read_text(folder, "HEAD").strip()
    if not _valid_value(value) and value != _REFTABLE_HEAD:
        raise Unreadable("HEAD is damaged")
    return value


def read_shallow(folder: Folder) -> list[str]:
    """The commits at which a shallow clone's history ends."""
    oids = read_text(folder, "shallow", LARGE).split()
    if not all(map(_OID.fullmatch, oids)):
        raise Unreadable("shallow is damaged")
    return oids


def branch_of(head: str) -> str | None:
    """The ref that HEAD names; None if it is detached."""
    return head.removeprefix(SYMBOLIC) if head.startswith(SYMBOLIC) else None


def resolve(value: str | None, refs: Mapping[str, str]) -> str | None:
    """The object that a value leads to; None for a branch with no commits yet."""
    for _ in range(5):
        if value is None or not value.startswith(SYMBOLIC):
            return value or None
        value = refs.get(value.removeprefix(SYMBOLIC))
    return None


def short(name: str) -> str:
    return name.removeprefix(BRANCHES) if name.startswith(BRANCHES) else name.removeprefix(TAGS)


def _fits_a_file(name: str) -> bool:
    """A packed ref may have a name that is too long for a file and its lock."""
    raw = os.fsencode(name)
    return valid_name(name) and len(raw) < 1024 and max(map(len, raw.split(b"/"))) <= 230


def _valid_value(value: str) -> bool:
    target = branch_of(value)
    return bool(_OID.fullmatch(value)) if target is None else valid_name(target)
