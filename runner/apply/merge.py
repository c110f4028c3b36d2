"""The three-way merge of one path."""

from typing import TYPE_CHECKING

from cowtask.lazy import NamedTuple
from cowtask.runner.git import user_repository
from cowtask.runner.patch import (
    FILE,
    FOLDER,
    SPECIAL,
    SYMLINK,
    UNKNOWN,
    Change,
    Entry,
    is_file,
    plain,
)
from cowtask.runner.state.cache import remembering_failures
from cowtask.runner.state.state import State

if TYPE_CHECKING:
    from cowtask.semantic.lines import Style

_SETID = 0o6000


class Sides(NamedTuple):
    """What to call the target and the patch's origin, in conflicts and their markers."""

    ours: str
    theirs: str
    style: "Style" = "merge"


COMMIT_SIDES = Sides("the workspace", "the task")
SYNC_SIDES = Sides("the task", "the workspace")


class Merged(NamedTuple):
    entry: Entry | None
    """The result. With conflicts, a file with markers if there can be one."""
    conflicts: tuple[str, ...] = ()
    blended: bool = False
    """Whether the contents hold edits of both sides."""


def merge(state: State, path: str, change: Change, ours: Entry | None, sides: Sides) -> Merged:
    base, theirs = change
    if plain(ours) == plain(theirs):
        return Merged(ours)
    if base and base.digest == UNKNOWN:
        return _conflict(f"this ignored file changed in {sides.ours} too")
    if ours and ours.kind == SPECIAL:
        return _conflict(f"a socket, pipe or device stands there in {sides.ours}")
    if base and ours and theirs and base.kind == ours.kind == theirs.kind:
        return _same_kind(state, path, base, ours, theirs, sides)
    if plain(ours) == plain(base):
        return Merged(theirs)
    if all(entry is None or entry.kind == FOLDER for entry in (base, ours, theirs)):
        return Merged(ours if theirs else None)
    if base is None:
        assert ours and theirs
        if ours.kind == theirs.kind == FILE and ours.digest == theirs.digest:
            return Merged(ours._replace(mode=ours.mode | theirs.mode & 0o111))
        reason = "both created it"
    elif ours is None or theirs is None:
        gone, kept = sides[:2] if ours is None else sides[1::-1]
        reason = f"deleted in {gone}, changed in {kept}"
    else:
        return _conflict("both changed it, one into another kind")
    return Merged(_both_sides(state, path, base, ours, theirs, sides), (reason,))


def _conflict(reason: str) -> Merged:
    return Merged(None, (reason,))


def _same_kind(
    state: State, path: str, base: Entry, ours: Entry, theirs: Entry, sides: Sides
) -> Merged:
    flipped = base.mode ^ theirs.mode
    mode = ours.mode & ~flipped | theirs.mode & flipped
    if theirs.digest in (base.digest, ours.digest):
        return Merged(ours._replace(mode=mode))
    # As after any write, a setuid bit does not pass to new contents unless they bring it.
    mode = mode & ~_SETID | theirs.mode & _SETID
    if ours.digest == base.digest:
        return Merged(theirs._replace(mode=mode))
    if ours.kind == SYMLINK:
        return _conflict("both changed where it points")
    if not all(map(state.store.fits, (base, ours, theirs))):
        return _conflict("both changed it, and it is too large to merge")
    contents, conflicts = _merge_contents(state, path, base, ours, theirs, sides)
    return Merged(contents and Entry(FILE, mode, *contents), conflicts, True)


def _merge_contents(
    state: State, path: str, base: Entry, ours: Entry, theirs: Entry, sides: Sides
) -> tuple[tuple[str, int] | None, tuple[str, ...]]:
    from cowtask import semantic

    digests = (base.digest, ours.digest, theirs.digest)
    key = f"merge {semantic.LABELS_VERSION} {digests} {sides.ours} {sides.style} {path}"
    known = state.cache.get(key)
    if known is None or (known[0] and not state.store.is_whole(known[0][0])):
        old, mine, other = (state.store.read(entry, path) for entry in (base, ours, theirs))
        with remembering_failures(state.cache):
            result = semantic.merge(path, old, mine, other, names=sides[:2], style=sides.style)
        data = result.marked if result.content is None else result.content
        known = (None if data is None else (state.store.put(data), len(data))), result.conflicts
        state.cache.put(key, known)
    return known[0], known[1]


def _both_sides(
    state: State,
    path: str,
    base: Entry | None,
    ours: Entry | None,
    theirs: Entry | None,
    sides: Sides,
) -> Entry | None:
    """One text file that holds both versions whole, between markers."""
    from cowtask.semantic import is_binary

    present = [entry for entry in (ours, theirs) if entry]
    if not all(entry.kind == FILE and state.store.fits(entry) for entry in present):
        return None
    shown = base if base and sides.style != "merge" and is_file(base) else None
    shown = shown if shown and state.store.fits(shown) else None
    texts = [state.store.read(entry, path) if entry else b"" for entry in (shown, ours, theirs)]
    if any(map(is_binary, texts)):
        return None
    old, mine, other = (text + b"\n" if text and text[-1:] != b"\n" else text for text in texts)
    start, end = markers(sides)
    old = b"" if sides.style == "merge" else b"||||||| base\n" + old
    data = b"%s\n%s%s=======\n%s%s\n" % (start, mine, old, other, end)
    return Entry(FILE, present[0].mode, state.store.put(data), len(data))


def in_users_style(state: State, sides: Sides) -> Sides:
    """With the markers that git's `merge.conflictStyle` asks for."""
    settings = dict(user_repository.settings(user_repository.git_dirs(state.root)))
    styles: dict[str, Style] = {"diff3": "diff3", "zdiff3": "zdiff3"}
    return sides._replace(style=styles.get(settings.get("merge.conflictstyle", ""), "merge"))


def markers(sides: Sides) -> tuple[bytes, bytes]:
    return f"<<<<<<< {sides.ours}".encode(), f">>>>>>> {sides.theirs}".encode()
