"""Deciding what a commit does with the refs, the index and the config of one repository.

Nothing is written to the user's repository here.
"""

import os
import stat
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import DiskFolder, Unreadable
from cowtask.runner.git.formats.index import GitEntry, SortedIndex
from cowtask.runner.git.formats.state import GitState
from cowtask.runner.git.private.settings import fits_base
from cowtask.runner.git.store import ObjectStore
from cowtask.runner.git.transfer.plan import (
    Destination,
    FileCommit,
    LineResult,
    Move,
    RepositoryPlan,
    UserRefs,
    destinations,
    disturbance,
    read_user_refs,
)
from cowtask.runner.git.transfer.undone import Smudged, is_undone
from cowtask.runner.git.work import GitChange, GitFileChange
from cowtask.sandbox import disk
from cowtask.sandbox.paths import join
from cowtask.semantic.libgit2 import pygit2

_PREFIXES = {"branch": refs.BRANCHES, "tag": refs.TAGS, "head": ""}


class Moves:
    def __init__(self, base: GitState, changes: Iterable[GitChange], task: str) -> None:
        self.lines = {_PREFIXES[c.kind] + c.name: c for c in changes if c.kind in _PREFIXES}
        self._old = {"HEAD": base.head, **base.refs} if base.head else {}
        moved = {ref: "".join(change.values) for ref, change in self.lines.items()}
        self._new = self._old | moved
        self._spare = refs.task_branch(task)
        branches = (refs.branch_of(side.get("HEAD", "")) for side in (self._old, self._new))
        # HEAD, and the branches that it leaves and enters.
        self.checkout = ["HEAD", *dict.fromkeys(filter(None, branches))]
        self.old_tip = refs.resolve(self._old.get("HEAD"), self._old)
        self.new_tip = refs.resolve(self._new.get("HEAD"), self._new)

    def of(self, ref: str) -> Move:
        change = self.lines.get(ref)
        if change is None or change.kind == "tag" or (change.kind == "head" and not change.oids):
            spare = None
        elif ref in self.checkout:
            spare = self._spare
        else:
            spare = self._spare + "-" + refs.task_branch(change.name).partition("/")[2]
        return Move(ref=ref, old=self._old.get(ref), new=self._new.get(ref) or None, spare=spare)


class Planner:
    """Fills in `plan`. A line that gains no outcome in `_otherwise` is applied as it stands."""

    def __init__(
        self,
        plan: RepositoryPlan,
        changes: list[GitChange],
        base: GitState,
        choice: FileCommit,
        store: ObjectStore,
    ) -> None:
        self._plan = plan
        self._changes = changes
        self._base = base
        self._choice = choice
        self._store = store
        self._dirs = user_repository.git_dirs(Path(plan["worktree"]))
        self._smudged = Smudged(store, Path(plan["record"]), self._dirs)
        self._moves = Moves(base, changes, choice.task)
        self._index_lines = [change for change in changes if change.kind == "index"]
        self._otherwise = {c: no for c in changes if (no := refusal(c, choice.approve))}

    def decide(self) -> list[LineResult]:
        plan, moves = self._plan, self._moves
        lines = [moves.lines[ref] for ref in moves.checkout if ref in moves.lines]
        # HEAD, its branches and the index describe the files, so they go with them or not at all.
        if why := self._why_checkout_stays(lines):
            self._leave(self._changes if plan["create"] else lines + self._index_lines, why)
            left = {oid for change in lines for oid in change.oids}
            leading_there = (c for c in moves.lines.values() if left.intersection(c.oids))
            self._leave(leading_there, "it leads to commits that stay in the copy")
            plan["create"] = False
        else:
            if why := self._missing_from_files(self._staged, final=True):
                self._leave(self._index_lines, why)
            plan["checkout"] = [moves.of(ref) for ref in moves.checkout]
            plan["base_index"] = [(path, new) for path, _, new in (*self._committed, *self._staged)]
        # Where two new names clash, the one that is checked out gets its way.
        going = [ref for ref, change in moves.lines.items() if change not in self._otherwise]
        going.sort(key=lambda ref: ref not in moves.checkout)
        plan["moves"] = [moves.of(ref) for ref in going]
        if plan["moves"] or plan["base_index"]:
            self._land()
        if not plan["moves"]:
            self._leave((c for c in self._changes if c.kind == "objects"), "no ref moves")
        self._decide_config()
        return [
            self._otherwise.get(change, LineResult(change, "applied")) for change in self._changes
        ]

    def _why_checkout_stays(self, lines: list[GitChange]) -> str:
        for change in self._changes:
            if change.kind == "repository" and change.stays:
                return f"in the copy, {change.summary}"
        for change in lines:
            if change in self._otherwise:
                return f"it goes with {change.name}, which is held"
        try:
            incoming = [file for change in lines for file in change.files]
            paths = {file.path for file in incoming}
            # A reset moves HEAD away from files that stay as they are, and undoes nothing.
            final = [
                file
                for file in self._committed
                if file.path in paths
                or self._choice.taken_back(join(self._plan["name"], file.path))
            ]
            why = self._missing_from_files([*incoming, *self._committed], final=False)
            return why or self._missing_from_files(final, final=True)
        except Unreadable as error:
            return str(error)

    def _missing_from_files(self, files: Iterable[GitFileChange], *, final: bool) -> str:
        """Only a `final` change, one that no later commit alters, must show in the copy's file."""
        for file in files:
            path = join(self._plan["name"], file.path)
            if why := self._choice.withheld(path):
                return f"it changes {path}, which {why}"
            if not final or os.fsencode(file.path) in self._not_checked_out:
                continue
            # A file that git was told to forget stays on disk without being undone.
            forgotten = file.after is None and self._choice.ignored(path)
            if not forgotten and is_undone(file, path, self._choice, self._smudged):
                return f"it holds a change to {path} that was undone in the copy"
        return ""

    def _land(self) -> None:
        plan = self._plan
        if self._dirs:
            real = read_user_refs(self._dirs)
        else:
            head = plan["checkout"][0]
            head["old"] = head["new"]
            real = UserRefs({"HEAD": head["new"] or ""})
        why = disturbance(plan["checkout"], real, resumed=False) or self._index_in_the_way()
        plan["disturbed"] = why
        if why:
            note = f"your index is left as it is, because {why}"
            for change in self._index_lines:
                self._otherwise.setdefault(change, LineResult(change, "diverted", note))
        elif plan["base_index"] and not self._choice.forecast:
            base = SortedIndex.read(DiskFolder(Path(plan["record"])))
            plan["index"] = _index_updates(
                self._user_index,
                base,
                self._committed,
                self._staged,
                self._moves.old_tip,
                self._store,
            )
        for destination in destinations(plan, real, why):
            if destination.why:
                change = self._moves.lines[destination.move["ref"]]
                self._otherwise[change] = diverted(change, destination)

    def _index_in_the_way(self) -> str:
        if not self._plan["base_index"]:
            return ""
        if self._user_index.unmerged():
            return "your index has conflicts"
        collapsed = self._user_index.sparse_folders()
        if any(os.fsencode(path).startswith(collapsed) for path, _ in self._plan["base_index"]):
            return "the commits reach outside your sparse checkout"
        return ""

    def _decide_config(self) -> None:
        for change in self._changes:
            if change.kind == "config" and change not in self._otherwise:
                old, new = self._base.config.get(change.name, []), list(change.values)
                if self._dirs is None or fits_base(self._dirs, change.name, old, new):
                    self._plan["config"].append((change.name, old, new))
                else:
                    self._leave([change], "the workspace has a value that the task did not see")

    def _leave(self, changes: Iterable[GitChange], why: str) -> None:
        for change in changes:
            self._otherwise.setdefault(change, LineResult(change, "left", why))

    @property
    def _staged(self) -> Sequence[GitFileChange]:
        return [file for c in self._index_lines if c not in self._otherwise for file in c.files]

    @cached_property
    def _committed(self) -> list[GitFileChange]:
        return self._store.between(self._moves.old_tip, self._moves.new_tip)

    @cached_property
    def _user_index(self) -> SortedIndex:
        return (
            SortedIndex.read(DiskFolder(dirs.git, trusted=True))
            if (dirs := self._dirs)
            else SortedIndex()
        )

    @cached_property
    def _not_checked_out(self) -> set[bytes]:
        return self._user_index.skipped()


def refusal(change: GitChange, approve: bool) -> LineResult | None:
    if change.verdict == "deny" or (change.verdict == "ask" and not approve):
        return LineResult(change, "held", "; ".join(change.reasons))
    return LineResult(change, "left", "commit does not bring this over") if change.stays else None


def diverted(change: GitChange, destination: Destination) -> LineResult:
    branch = refs.short(destination.ref) if destination.ref else ""
    return LineResult(
        change, "diverted" if destination.settled else "left", destination.note, branch
    )


Update = tuple[str, GitEntry | None, GitEntry | None]


def _index_updates(
    user: SortedIndex,
    base: SortedIndex,
    committed: Sequence[GitFileChange],
    staged: Sequence[GitFileChange],
    old_head: str | None,
    store: ObjectStore,
) -> list[Update]:
    """`committed` leads from the old HEAD to the new one, and `staged` on to the copy's index."""
    heads = {path: (before, after) for path, before, after in committed}
    wanted = {path: after for path, _, after in (*committed, *staged)}
    updates = []
    for path, target in wanted.items():
        mine = user.entry(os.fsencode(path))
        old, new = heads[path] if path in heads else (store.item_at(old_head, path),) * 2
        if mine not in (old, new):
            # The user has staged something here.
            if old == new:
                continue
            seen = mine == base.entry(os.fsencode(path))
            merged = _merged(old, new, mine, store)
            # What the command saw staged and then committed over, git would have replaced too.
            if merged != new or not seen:
                target = merged or (target if seen else mine)
        if target != mine:
            updates.append((path, mine, target))
    return without_clashes(updates, user)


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
        builder.insert(
            "file", side.oid, pygit2.enums.FileMode(0o100755 if side.mode & 0o100 else 0o100644)
        )
        trees.append(disk.delegate(builder.write))
    merged: pygit2.Index = disk.delegate(store.repository.merge_trees, *trees)
    if merged.conflicts is not None:
        return None
    return GitEntry(int(merged["file"].mode), str(merged["file"].id))


def without_clashes(updates: list[Update], users: SortedIndex) -> list[Update]:
    """A path cannot be both a file and a folder. What the user staged there wins."""
    changed = {os.fsencode(path): new for path, _, new in updates}
    added = sorted(name for name, new in changed.items() if new)

    def stays(name: bytes) -> bool:
        return bool(changed[name] if name in changed else users.entry(name))

    def clashes(name: bytes) -> bool:
        below = added[bisect_left(added, name + b"/") :][:1]
        above = (name[:at] for at, byte in enumerate(name) if byte == ord("/"))
        others = chain(above, users.names_from(name + b"/"))
        return any(n.startswith(name + b"/") for n in below) or any(map(stays, others))

    return [
        (path, old, new)
        for path, old, new in updates
        if old or not new or not clashes(os.fsencode(path))
    ]
