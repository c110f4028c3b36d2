"""Telling whether the copy's file has taken back a change that a git commit holds."""

import pygit2

from cowtask.runner.git.formats.fsck import object_id
from cowtask.runner.git.formats.index import GITLINK
from cowtask.runner.git.formats.unpack import BLOB
from cowtask.runner.git.transfer.plan import FileCommit
from cowtask.runner.git.transfer.smudged import Smudged, pointer_to
from cowtask.runner.git.work import GitFileChange


def is_undone(change: GitFileChange, path: str, choice: FileCommit, smudged: Smudged) -> bool:
    """`path` is the file's in the workspace. Editing further is fine; going back is not.

    Single hunks count only where the user took something back, since an edit can remove a line
    that a commit added.
    """
    _, before, after = change
    if any(item and item.mode == GITLINK for item in (before, after)):
        return False
    pointers = {
        item: found for item in (before, after) if item and (found := smudged.pointer(item))
    }
    if pointers and choice.copy:
        large = pointer_to(choice.copy, path, {pointer.size for pointer in pointers.values()})
        same = {item for item, pointer in pointers.items() if large == (item.mode, pointer)}
        # A file that has only left LFS is as it was before, and as it is after.
        if same and (after is None or after in pointers):
            return after not in same
    if (now := choice.content(path)) is None:
        return before is None and after is not None
    mode, oid = now[0], object_id(BLOB, now[1])
    if after and after.mode == mode and oid in smudged.ids(after):
        return False
    if before and before.mode == mode and oid in smudged.ids(before):
        return True
    if before and after and after.mode != before.mode == mode:
        return True
    partly = choice.taken_back(path)
    old, new = smudged.content(before), smudged.content(after)
    if old is None or new is None:
        return partly
    # Git may store other line endings than the file has.
    old, new, text = (data.replace(b"\r\n", b"\n") for data in (old, new, now[1]))
    if text == new:
        return False
    if text == old or not partly:
        return text == old
    committed = _hunks(old, new)
    removed = {line for lines, _ in committed for line in lines}
    added = {line for _, lines in committed for line in lines}
    return any(
        (gone or back) and gone <= added and back <= removed for gone, back in _hunks(new, text)
    )


def _hunks(old: bytes, new: bytes) -> list[tuple[set[bytes], set[bytes]]]:
    """The lines that each hunk removes and adds. Blank lines prove nothing, and are left out."""
    hunks = []
    for hunk in pygit2.Patch.create_from(old, new, context_lines=0).hunks:
        lines = [(line.origin, line.raw_content.rstrip()) for line in hunk.lines]
        gone, come = ({text for sign, text in lines if sign == side and text} for side in "-+")
        hunks.append((gone, come))
    return hunks
