"""How the user's index follows the copy's commits, keeping what the user had staged."""

import os
import stat
from bisect import bisect_left
from collections.abc import Sequence

import pygit2
from pygit2.enums import FileMode

from cowtask.runner.git.formats.index import GitEntry, Index, item
from cowtask.runner.git.store import ObjectStore
from cowtask.runner.git.work import GitFileChange

Update = tuple[str, GitEntry | None, GitEntry | None]


def index_updates(
    user: Index,
    base: Index,
    committed: Sequence[GitFileChange],
    staged: Sequence[GitFileChange],
    old_head: str | None,
    store: ObjectStore,
) -> list[Update]:
    """`committed` leads from the old HEAD to the new one, and `staged` on to the copy's index."""
    users, bases = user.staged(), base.staged()
    heads = {path: (before, after) for path, before, after in committed}
    wanted = {path: after for path, _, after in (*committed, *staged)}
    updates = []
    for path, target in wanted.items():
        mine = item(users.get(os.fsencode(path)))
        old, new = heads[path] if path in heads else (store.item_at(old_head, path),) * 2
        if mine not in (old, new):
            # The user has staged something here.
            if old == new:
                continue
            seen = mine == item(bases.get(os.fsencode(path)))
            merged = _merged(old, new, mine, store)
            # What the command saw staged and then committed over, git would have replaced too.
            if merged != new or not seen:
                target = merged or (target if seen else mine)
        if target != mine:
            updates.append((path, mine, target))
    return _without_clashes(updates, users)


def _merged(
    old: GitEntry | None, new: GitEntry | None, mine: GitEntry | None, store: ObjectStore
) -> GitEntry | None:
    """The user's staged edit on top of the new commit; None if the two conflict."""
    sides = [side for side in (old, new, mine) if side and stat.S_ISREG(side.mode)]
    if len(sides) < 3:
        return None
    trees = []
    for side in sides:
        builder = store.repository.TreeBuilder()
        builder.insert("file", side.oid, FileMode(0o100755 if side.mode & 0o100 else 0o100644))
        trees.append(builder.write())
    merged: pygit2.Index = store.repository.merge_trees(trees[0], trees[1], trees[2])
    if merged.conflicts is not None:
        return None
    return GitEntry(int(merged["file"].mode), str(merged["file"].id))


def _without_clashes(updates: list[Update], users: dict[bytes, bytes]) -> list[Update]:
    """A path cannot be both a file and a folder. What the user staged there wins."""
    changed = {os.fsencode(path): new for path, _, new in updates}
    final = {name for name in users if name not in changed}
    final.update(name for name, new in changed.items() if new)
    ordered = sorted(final)

    def clashes(name: bytes) -> bool:
        below = ordered[bisect_left(ordered, name + b"/") :][:1]
        above = (name[:at] for at, byte in enumerate(name) if byte == ord("/"))
        return any(n.startswith(name + b"/") for n in below) or not final.isdisjoint(above)

    return [
        (path, old, new)
        for path, old, new in updates
        if old or not new or not clashes(os.fsencode(path))
    ]
