"""What a git folder means, apart from its objects and its index."""

import hashlib
import stat
from collections.abc import Container

from cowtask.lazy import NamedTuple
from cowtask.runner.git.formats import config, refs
from cowtask.runner.git.formats.folder import LARGE, SMALL, Folder, read, read_text, walk

# What git leaves in its folder while an operation waits for the user.
UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "BISECT_LOG": "bisect",
}
_AUTOSTASHES = ("MERGE_AUTOSTASH", "rebase-merge/autostash", "rebase-apply/autostash")
_HARMLESS_EXTENSIONS = {
    "noop",
    "partialclone",
    "preciousobjects",
    "worktreeconfig",
    "relativeworktrees",
}
_USUAL_FORMATS = {("objectformat", "sha1"), ("refstorage", "files")}


class GitState(NamedTuple):
    """`head` is empty where there is no repository."""

    head: str
    refs: dict[str, str]
    stash: list[str]
    config: dict[str, list[str]]
    hooks: dict[str, str]
    shallow: list[str]
    unfinished: str
    start: str = ""
    """In the record of a base: the commit that the task started from or was last synced to.

    Empty while that is HEAD as it was frozen, and all zeros if there was no commit yet.
    """

    @property
    def tip(self) -> str | None:
        """The commit that is checked out."""
        return refs.resolve(self.head, self.refs)


def no_repository() -> GitState:
    return GitState("", {}, [], {}, {}, [], "")


def read_state(folder: Folder) -> GitState:
    top = folder.entries("")
    # A workspace that is no repository can still hold some.
    if top.keys() <= {"modules"}:
        return no_repository()
    found = refs.read_refs(folder)
    if "reftable" in top:
        # The tables cannot be read, but their list tells whether any ref has moved.
        found["reftable"] = _digest(read(folder, "reftable/tables.list"))
    return GitState(
        head=refs.read_head(folder),
        refs=found,
        stash=_stash(folder, found.pop(refs.STASH, None)) + _autostashes(folder, top),
        config=config.grouped(config.parse(read_text(folder, "config"))),
        hooks=_hooks(folder, top["hooks"].mode) if "hooks" in top else {},
        shallow=refs.read_shallow(folder),
        unfinished=unfinished(folder),
    )


def unfinished(folder: Folder) -> str:
    """The operation that is under way, if any."""
    top = folder.entries("")
    return next((operation for name, operation in UNFINISHED.items() if name in top), "")


def unknown_format(settings: dict[str, list[str]]) -> str | None:
    """The setting that makes this a repository that cannot be read, if there is one."""
    for key, (*_, value) in settings.items():
        section, _, name = key.partition(".")
        usual = name in _HARMLESS_EXTENSIONS or (name, value.lower()) in _USUAL_FORMATS
        if section == "extensions" and not usual:
            return f"{key} = {value}"
        if key == "core.repositoryformatversion" and value not in ("0", "1"):
            return f"{key} = {value}"
    return None


def _stash(folder: Folder, top: str | None) -> list[str]:
    if top is None:
        return []
    lines = read_text(folder, f"logs/{refs.STASH}", LARGE).split("\n")
    logged = [line.split(" ")[1] for line in lines if " " in line]
    return logged if top in logged else [*logged, top]


def _autostashes(folder: Folder, top: Container[str]) -> list[str]:
    """What an unfinished merge or rebase has set aside, outside the stash's list."""
    paths = (path for path in _AUTOSTASHES if path.partition("/")[0] in top)
    return [oid for path in paths for oid in read_text(folder, path).split()[:1]]


def _hooks(folder: Folder, mode: int) -> dict[str, str]:
    if not stat.S_ISDIR(mode):
        return {"hooks": "not a folder"}
    hooks = {}
    for path, status in walk(folder, "hooks"):
        if not path.endswith(".sample"):
            plain = status.is_file and status.size <= SMALL
            content = _digest(read(folder, path)) if plain else status.size
            hooks[path.removeprefix("hooks/")] = f"{status.mode:o} {content}"
    return hooks


def _digest(data: bytes | None) -> str:
    return hashlib.sha256(data or b"").hexdigest()
