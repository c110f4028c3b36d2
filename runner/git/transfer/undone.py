"""Telling whether the copy's file has taken back a change that a git commit holds."""

import pygit2

from cowtask.runner.git.formats.fsck import object_id
from cowtask.runner.git.formats.index import GITLINK, Item
from cowtask.runner.git.formats.unpack import BLOB
from cowtask.runner.git.store import Store
from cowtask.runner.git.work import FileChange


def is_undone(
    change: FileChange, now: tuple[int, bytes] | None, store: Store, *, partly: bool
) -> bool:
    """`now` is the copy's mode and content. Editing further is fine; going back is not.

    Single hunks count only with `partly`, since an edit can remove a line that a commit added.
    """
    _, before, after = change
    if any(item and item.mode == GITLINK for item in (before, after)):
        return False
    if now is None:
        return before is None and after is not None
    current = Item(now[0], object_id(BLOB, now[1]))
    if current == after:
        return False
    if current == before or (before and after and after.mode != before.mode == current.mode):
        return True
    old, new = (store.content(item) if item else b"" for item in (before, after))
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
