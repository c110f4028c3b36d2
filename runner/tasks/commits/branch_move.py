"""Planning the move of one of the user's branches, with their index if it is checked out."""

import os

from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import DiskFolder
from cowtask.runner.git.formats.index import SortedIndex
from cowtask.runner.git.transfer.plan import Move, RepositoryPlan, UserRefs
from cowtask.runner.git.transfer.planner import Update, without_clashes
from cowtask.runner.git.user_repository import GitDirs
from cowtask.runner.tasks.commits.versions import Conflict, Versions


class Blocked(Exception):
    """Its argument says why the branch cannot move now."""


class StagedConflict(Blocked):
    def __init__(self, path: str) -> None:
        super().__init__(f"what you have staged of {path} conflicts with it")
        self.path = path


def checked_out(users: UserRefs) -> str:
    """The ref that a commit would move: a branch, or HEAD itself if it is detached."""
    return refs.branch_of(users.refs["HEAD"]) or "HEAD"


def add_move(
    part: RepositoryPlan, move: Move, versions: Versions, dirs: GitDirs, users: UserRefs
) -> None:
    """Add a move to the plan for the user's repository. Raises Blocked."""
    ref, head = move["ref"], users.refs["HEAD"]
    if users.refs.get(ref) != move["old"]:
        raise Blocked(f"{refs.short(ref)} has moved since")
    if ref in users.elsewhere and ref != checked_out(users):
        raise Blocked(f"{refs.short(ref)} is checked out in another worktree")
    if move["old"] is None and refs.clashes(ref, users.refs):
        raise Blocked(f"the name {refs.short(ref)} clashes with one of your branches")
    if ref == checked_out(users):
        if users.unfinished:
            raise Blocked(f"a {users.unfinished} is under way in the workspace")
        part["index"] = _index_updates(move, versions, dirs)
        stays = [] if ref == "HEAD" else [Move(ref="HEAD", old=head, new=head, spare=None)]
        part["checkout"], part["disturbed"] = [*stays, move], ""
    part["moves"].append(move)


def _index_updates(move: Move, versions: Versions, dirs: GitDirs) -> list[Update]:
    """What the user has staged stays staged, on top of the new commit."""
    index = SortedIndex.read(DiskFolder(dirs.git, trusted=True))
    if index.unmerged():
        raise Blocked("your index has conflicts")
    collapsed = index.sparse_folders()
    updates = []
    for path, old, new in versions.store.between(move["old"], move["new"]):
        if os.fsencode(path).startswith(collapsed):
            raise Blocked(f"{path} is outside your sparse index")
        mine = index.entry(os.fsencode(path))
        try:
            merged = versions.merge(path, old, mine, new)
        except Conflict:
            raise StagedConflict(path) from None
        if merged != mine:
            updates.append((path, mine, merged))
    return without_clashes(updates, index)
