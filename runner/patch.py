"""Patches: what stands at a path, changes to that, and the folders that those imply."""

from collections.abc import Iterable, Mapping

from cowtask.lazy import NamedTuple
from cowtask.sandbox.paths import ancestors

FILE, SYMLINK, FOLDER, SPECIAL = "file", "symlink", "folder", "special"

UNKNOWN = "unknown"
"""The digest of an ignored file that the user has changed since the task saw it. Its size is 0."""


class Entry(NamedTuple):
    """A file, a symlink (whose contents are its target) or a folder. Nothing is None."""

    kind: str
    mode: int
    digest: str = ""
    size: int = 0


class Change(NamedTuple):
    before: Entry | None
    after: Entry | None


Patch = Mapping[str, Change]


def is_folder(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == FOLDER


def is_file(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == FILE


def is_leaf(entry: Entry | None) -> bool:
    return entry is not None and entry.kind != FOLDER


def plain(entry: Entry | None) -> Entry | None:
    """Without the setuid, setgid and sticky bits, which only the workspace may have."""
    return entry._replace(mode=entry.mode & 0o777) if entry and entry.mode > 0o777 else entry


def dump(entry: Entry | None) -> str | None:
    return entry and f"{entry.kind}:{entry.mode:o}:{entry.digest}:{entry.size}"


def load(text: str | None) -> Entry | None:
    if text is None:
        return None
    kind, mode, digest, size = text.split(":")
    return Entry(kind, int(mode, 8), digest, int(size))


def reverse(patch: Patch) -> dict[str, Change]:
    return {path: Change(after, before) for path, (before, after) in patch.items()}


def compose(patches: Iterable[Patch]) -> dict[str, Change]:
    """The net effect of patches that follow one another."""
    net: dict[str, Change] = {}
    for patch in patches:
        for path, change in patch.items():
            net[path] = Change(net[path].before, change.after) if path in net else change
    return {path: change for path, change in net.items() if change.before != change.after}


def depth_first(path: str) -> list[str]:
    """A sort key that puts a folder straight before what it holds."""
    return path.split("/")


def implied(patch: Patch) -> set[str]:
    """The created and deleted folders that go without saying."""
    holding = {folder for path in patch for folder in ancestors(path)}
    return {path for path in holding & patch.keys() if None in patch[path]}


def with_folders(part: Patch, whole: Patch) -> dict[str, Change]:
    """A part of a patch, with the folders that it needs and those that it leaves empty."""
    result = dict(part)
    for path, change in part.items():
        if change.after is not None:
            result.update({above: whole[above] for above in ancestors(path) if _made(whole, above)})
    silent = implied(whole)
    emptied = {above for path in part for above in ancestors(path) if above in silent}
    for path in whole.keys() - silent:
        if path not in part or part[path].after is not None:
            emptied.difference_update(ancestors(path))
    return result | {path: whole[path] for path in emptied if whole[path].after is None}


def needs(patch: Patch) -> list[tuple[str, str]]:
    """Pairs of a path and another without which it cannot be applied: changes of kind."""
    swapped = {
        path: is_folder(after)
        for path, (before, after) in patch.items()
        if before and after and is_folder(before) != is_folder(after)
    }
    return [
        (path, above) if swapped[above] else (above, path)
        for path in (patch if swapped else ())
        for above in ancestors(path)
        if above in swapped
    ]


def _made(patch: Patch, path: str) -> bool:
    return path in patch and is_folder(patch[path].after) and not is_folder(patch[path].before)
