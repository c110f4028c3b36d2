"""Undoing or redoing the commits of a landing: moving the branch, and the index with it.

History that anyone else may have is never taken back. Only the files are then, and a note says why.
"""

from cowtask.runner.errors import TaskError
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import DiskFolder, Unreadable
from cowtask.runner.git.formats.index import GITLINK
from cowtask.runner.git.store import ObjectStore, create_store, open_store
from cowtask.runner.git.transfer import prepare
from cowtask.runner.git.transfer.plan import (
    LandingPlan,
    Move,
    TransferPlan,
    UserRefs,
    read_user_refs,
)
from cowtask.runner.state import records
from cowtask.runner.state.journal import FollowUp
from cowtask.runner.state.records import KEPT, STANDING, UNDONE, Record
from cowtask.runner.state.state import State
from cowtask.runner.tasks.commits.branch_move import Blocked, add_move
from cowtask.runner.tasks.commits.versions import Versions
from cowtask.runner.wording import some


class LandingUndo:
    """`whole` says that no selector narrows the undo."""

    def __init__(self, state: State, checkpoint: Record, *, undo: bool, whole: bool) -> None:
        self._state, self._checkpoint, self._undo = state, checkpoint, undo
        self._plan: TransferPlan | None = None
        self._becomes = checkpoint.landing or STANDING
        self.notes: list[str] = []
        self.commits = 0
        part = records.git_part(state.ledger, checkpoint)
        moves: list[Move] = part["moves"]
        name = refs.short(moves[0]["ref"])
        if undo:
            moves = [Move(ref=m["ref"], old=m["new"], new=m["old"], spare=None) for m in moves]
        if checkpoint.landing == (UNDONE if undo else STANDING):
            return
        if not undo and checkpoint.landing == KEPT:
            self._becomes = STANDING if whole else KEPT
            return
        # Such a landing has no files, so the user's would not follow.
        dirs = user_repository.git_dirs(state.root) if part["given"] else None
        if dirs and refs.branch_of(user_repository.head(dirs.git)) == moves[0]["ref"]:
            raise TaskError(
                f"{checkpoint.name} moved only the branch {name}, which is now checked out",
                hint="switch to another branch first",
            )
        try:
            if not whole:
                raise Blocked("--only takes a part of the files")
            self._plan, self._becomes = (
                self._planned(moves, part["commits"]),
                UNDONE if undo else STANDING,
            )
            self.notes.append(
                f"{name} {'would be' if state.dry_run else 'is'} "
                + (f"at {moves[0]['new'][:7]} again" if moves[0]["new"] else "removed")
            )
        except (Blocked, Unreadable) as why:
            self._becomes = KEPT if undo and whole else self._becomes
            stay = f"the commits stay on {name}" if undo else f"the commits are not back on {name}"
            self.notes.append(f"{stay}, because {why}")

    def _planned(self, moves: list[Move], landed: list[str]) -> TransferPlan:
        state = self._state
        if (dirs := user_repository.git_dirs(state.root)) is None:
            raise Blocked("the workspace no longer has a repository")
        # The task may be gone, so the workspace has a record of its own for this.
        record, users = state.folder / "landing", read_user_refs(dirs)
        create_store(record, (), refs.read_shallow(DiskFolder(dirs.common, trusted=True)))
        part, (move, *others) = prepare.empty_plan("", state.root.resolve(), record), moves
        with open_store(record, real=dirs) as store:
            if users.refs.get(move["ref"]) != move["old"]:
                raise Blocked(f"{refs.short(move['ref'])} has moved since")
            if move["new"] and not store.repository.odb.exists(move["new"]):
                raise Blocked("git has dropped them since")
            if self._undo and (remote := _pushed_to(store, users, landed)):
                raise Blocked(f"they were pushed to {remote}")
            add_move(part, move, Versions(state, store), dirs, users)
            self.commits = len(landed)
            changes = store.between(move["old"], move["new"]) if move["old"] and move["new"] else []
            if links := [path for path, old, new in changes if old and new and new.mode == GITLINK]:
                self.notes.append(f"the submodule {some(links)} keeps its commits")
        for other in others:
            if users.refs.get(other["ref"]) == other["old"] and other["ref"] not in users.elsewhere:
                part["moves"].append(other)
        part["landing"] = LandingPlan(refs=[], base=None)
        plan = prepare.new_plan(f"task {'undo' if self._undo else 'redo'} {self._checkpoint.name}")
        plan["repositories"].append(part)
        return plan

    def prepare(self) -> list[FollowUp]:
        if self._plan is None:
            return []
        prepare.prepare(self._plan)
        return [("git", [self._plan, []])]

    def record(self) -> None:
        records.set_landing(self._state.ledger, self._checkpoint.id, self._becomes)


def _pushed_to(store: ObjectStore, users: UserRefs, landed: list[str]) -> str | None:
    """The remote branch that has one of these commits, which are given oldest first."""
    for ref, value in sorted(users.refs.items()):
        is_remote = ref.startswith("refs/remotes/") and not refs.branch_of(value)
        if is_remote and store.descends(value, landed[0]):
            return ref.removeprefix("refs/remotes/")
    return None
