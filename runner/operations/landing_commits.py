"""The commits of a landing, in each of its three ways. They are made in the task's store."""

import os
from collections.abc import Collection, Sequence
from functools import cache
from typing import Literal

from cowtask.lazy import NamedTuple
from cowtask.runner.apply.targets import Overridden, Reader
from cowtask.runner.changes.labels import FileChange
from cowtask.runner.errors import ConflictError, TaskError
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.commits import CommitText
from cowtask.runner.git.formats.index import GITLINK
from cowtask.runner.git.transfer.plan import Move
from cowtask.runner.git.work import GitWork
from cowtask.runner.operations.commit_message import cleaned, default_message
from cowtask.runner.patch import Change, Patch, is_file, is_leaf
from cowtask.runner.review import conflicts
from cowtask.runner.secrets.masks import contains_mask
from cowtask.runner.state import records
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.tasks.commits import diverted, own_branch
from cowtask.runner.tasks.commits.own_branch import Given
from cowtask.runner.tasks.commits.own_work import OwnWork
from cowtask.runner.tasks.commits.replay import Edit, Replay
from cowtask.runner.tasks.commits.repository import Repository
from cowtask.runner.tasks.ignores import copy_ignores
from cowtask.runner.wording import some
from cowtask.sandbox.paths import ancestors

Way = Literal["rebase", "squash", "branch"]


class LandingRequest(NamedTuple):
    way: Way
    branch: str | None
    message: str | None
    approve: bool
    whole: bool
    """Whether no selector narrows it."""
    asking: Sequence[str]
    """Reasons to ask that hold for all."""


class Files(NamedTuple):
    """The task's patch, and what selectors and policy make of it."""

    all: Patch
    taken: Patch
    applied: Sequence[FileChange]
    pending: Collection[str]


class LandingCommits:
    """Makes the commits for the branch `ref`, or raises ConflictError."""

    def __init__(
        self, repository: Repository, ref: str, work: GitWork, files: Files, request: LandingRequest
    ) -> None:
        task = self._task = repository.task
        self._repository, self._store = repository, repository.store
        self._ref, self._files, self._request = ref, files, request
        self._old = repository.users.refs.get(ref)
        there = (
            task.base(quick=True) if task.row.origin else Reader(task.state, task.state.workspace)
        )
        taken = {path: change.after for path, change in files.taken.items()}
        self.attributes = cache(repository.attributes_in(Overridden(there, taken)))
        """Those that will be in force where the commits land."""
        self.own = OwnWork(repository, work, files.all, self.attributes)
        self.replayed: list[str] = []
        """The task's commits that went into it."""
        self.message: str | None = None
        """That of the last commit, if it is made from the task's files."""
        self.removals: list[Move] = []
        """Of the branches to which these commits were diverted before."""
        self.given: Given | None = None
        self.notes: list[str] = []
        self._masked: list[str] = []
        if self.own.is_denied and request.way != "squash":
            # The objects of denied commits may not be there.
            self.replay = Replay(repository, self._old, self.own.base_tip)
            return
        ways = {"rebase": self._rebased, "squash": self._squashed, "branch": self._on_branch}
        self.replay = ways[request.way]()
        self.replay.refuse_uncommitted(self.own.resolved_with_uncommitted(self.replay))
        if self.replay.on_uncommitted & self._task.row.resolved.keys():
            self._refuse_conflicts(self.replay)
        if left := sorted({*self.replay.left_out, *self._masked}):
            self.notes.append(f"left uncommitted, since no commit of yours has {some(left)}")

    def _rebased(self) -> Replay:
        own, name = self.own, self._task.name
        if own.rewrites:
            raise TaskError(
                f"task {name} has rewritten or left commits of yours, which a rebase cannot land",
                hint=f"`task commit {name} --squash` lands its changes as one commit",
            )
        replay, self.replayed = self._after_diverted(self._old), own.commits(self._old)
        own.replay(replay, self.replayed, self._repository.git.committer)
        self._refuse_conflicts(replay)
        uncommitted = own.uncommitted(self._for_git(), own.commits())
        self._refuse_taken_back(uncommitted)
        # What stays uncommitted need not fit the commits, only the user's files.
        replay.add(uncommitted)
        # The task's patch does not say what becomes of these files, so they follow the commits.
        replay.blended |= own.taken_in(self._old).keys() - self._files.pending
        replay.blended |= own.paths_of(self.replayed) - self._files.all.keys()
        if self._request.message:
            return self._with_last_commit(replay)
        if self.replayed and (left := [change.path for change in replay.changes()]):
            self.notes.append(f"in none of the task's commits, so now edits of yours: {some(left)}")
        return replay

    def _squashed(self) -> Replay:
        own, earlier = self.own, self._after_diverted(self._old)
        commits = own.commits(self._old) if self._request.whole and not own.is_denied else []
        replay = Replay(self._repository, self._old, own.base_tip)
        replay.draft = {path: new for path, _, new in self._store.between(self._old, earlier.tip)}
        replay.blended = earlier.blended | (
            own.taken_in(self._old).keys() & self._files.taken.keys()
        )
        replay.add(own.squashed(self._for_git(), commits, self._files.pending, self._old))
        return self._with_last_commit(replay)

    def _after_diverted(self, onto: str | None) -> Replay:
        replay = Replay(self._repository, onto, self.own.base_tip)
        if self._request.whole:
            paths, self.removals, notes = diverted.add_to(replay, self._repository)
            replay.blended |= paths
            self.notes += notes
            if replay.conflicts and not replay.on_uncommitted:
                branch, name = refs.short(self.removals[-1]["ref"]), self._task.name
                raise ConflictError(
                    f"the commits that task {name} has on {branch} conflict with yours,"
                    f" at: {some(sorted(replay.conflicts), 50)}",
                    hint="commit their changes in your folder yourself, and then drop them:"
                    f" `git branch -D {branch}`",
                    paths=sorted(replay.conflicts),
                )
            self._refuse_conflicts(replay)
        return replay

    def _on_branch(self) -> Replay:
        own, repository, store, old = self.own, self._repository, self._store, self._old
        # After an earlier landing, the base is at a commit that only the copy has.
        is_users = own.base_tip is None or store.is_users(own.base_tip)
        # A conflict was resolved against the user's branch, so the resolution holds only on that.
        is_users = is_users and not (self._task.row.resolved and not self._task.row.origin)
        root = own.base_tip if is_users else repository.users_tip
        given, since = self._given_before(root)
        whole = self._after_diverted(root)
        self.removals = []
        self._note_earlier_commits(whole)
        # The branch cannot lose the commits that the task has rewritten, so it gets only the files.
        self.replayed = [] if own.rewrites else own.commits(root)
        with_merges = own.commits(root, merges=True) if self.replayed else []
        as_they_are = is_users and not repository.git.signs and own.is_plain(with_merges)
        if with_merges and as_they_are and not whole.made:
            whole.tip, whole.made = own.tip, with_merges
        else:
            own.replay(whole, self.replayed, repository.git.committer)
        uncommitted = own.uncommitted(self._for_git(), [] if own.rewrites else own.commits())
        wanted = bool(self._request.message or not self.replayed or (given and given.uncommitted))
        if wanted:
            whole.add(uncommitted)
        elif uncommitted:
            self._refuse_taken_back(uncommitted)
            self.notes.append(
                f"the task has not committed its changes to {some(e.path for e in uncommitted)},"
                " so they are not on the branch; `-m TEXT` adds them"
            )
        self._refuse_conflicts(whole)
        # What policy holds this time stays on the branch as it was approved before.
        earlier = given.files if given else {}
        whole.draft |= {path: earlier[path] for path in earlier.keys() & self._files.pending}
        self.given = own_branch.given_by(repository, whole, wanted)
        # A branch that is merely behind, and new to the task, gets the task's commits alone.
        is_own = old and (since or root is None or store.descends(old, root))
        if old is None or (is_own and whole.tip and store.descends(whole.tip, old)):
            if old and whole.tip:
                gained = set(store.commits(whole.tip, {old}))
                whole.made = [oid for oid in whole.made if oid in gained]
            return self._with_last_commit(whole, since)
        base = refs.short(refs.branch_of(repository.base.head) or "the task's base")
        merge = os.fsencode(f"Merge {base} into {refs.short(self._ref)}\n")
        branch = own_branch.extend(repository, whole, old, given, merge)
        branch.left_out = whole.left_out
        return self._with_last_commit(branch, since)

    def _note_earlier_commits(self, replay: Replay) -> None:
        """What a bare commit has put in the user's folder is no change of the task's now."""
        ledger = self._task.state.ledger
        bare = (each for each in records.checkpoints_of(ledger, self._task.id) if not each.landing)
        changes = (item for each in bare for item in records.changes(ledger, each).items())
        paths = {path for path, change in changes if change.standing != change.before}
        now = self._repository.users_files(paths - replay.blended)
        tips = (self._repository.users_tip, replay.onto)
        if left := [
            p for p in sorted(now) if all(now[p] != self._store.item_at(t, p) for t in tips)
        ]:
            self.notes.append(
                f"not on the branch: what the task committed to your {some(left)} before"
            )

    def _given_before(self, root: str | None) -> tuple[Given | None, float]:
        """What the last landing gave this branch, and when, unless the base has it by now."""
        ledger, store = self._task.state.ledger, self._store
        for record in records.landings(ledger, self._task.id) if self._old else ():
            part = records.git_part(ledger, record)
            tip = part["moves"][0]["new"]
            if part["moves"][0]["ref"] == self._ref and part["given"]:
                same_copy = part["frozen_at"] == self._task.row.frozen_at
                if not (same_copy and store.repository.odb.exists(tip)):
                    break
                if root and store.descends(root, tip):
                    return None, record.time
                return Given.from_json(part["given"]), record.time
        return None, 0

    def _with_last_commit(self, replay: Replay, since: float = 0) -> Replay:
        """Commit what is in the draft. The turns that ended before `since` have landed already."""
        self._refuse_conflicts(replay)
        if paths := {change.path for change in replay.changes()}:
            git, applied = self._repository.git, self._files.applied
            self.message = cleaned(
                self._request.message or default_message(self._task, applied, paths, since)
            )
            replay.commit(CommitText(git.author, git.committer, os.fsencode(self.message)))
            self._refuse_conflicts(replay)
        return replay

    def _for_git(self) -> dict[str, Change]:
        """The chosen changes that `git add -A` would take, less those that hold masks."""
        task, store, taken = self._task, self._task.state.store, {}

        @cache
        def is_repository(folder: str) -> bool:
            item = self._store.item_at(self.own.base_tip, folder)
            return bool((item and item.mode == GITLINK) or task.shadow.find(f"{folder}/.git"))

        with copy_ignores(task) as ignores:
            for path, (old, new) in self._files.taken.items():
                if not (is_leaf(old) or is_leaf(new)) or any(map(is_repository, ancestors(path))):
                    continue
                secret = new if is_file(new) and holds_secrets(task.state, path) else None
                if secret and (not store.fits(secret) or contains_mask(store.read(secret, path))):
                    self._masked.append(path)
                elif not ignores.ignored(path, False) or self._store.item_at(self._old, path):
                    taken[path] = Change(old, new)
        return taken

    def _refuse_conflicts(self, replay: Replay) -> None:
        if not replay.conflicts:
            return
        paths, name = sorted(replay.conflicts), self._task.name
        named = some((f"{path} ({'; '.join(replay.conflicts[path])})" for path in paths), 50)
        hint = conflicts.way_out(self._task, self._files.all, paths)
        if replay.on_uncommitted:
            hint = f"commit your edits of {some(sorted(replay.on_uncommitted))} first"
            hint += f", and then `task sync {name}`" if self._request.way == "branch" else ""
        elif self._request.way == "branch" and not self._task.row.origin:
            hint = "give `--branch` a new name, and merge the two branches with git"
        elif self._request.way == "branch":
            hint = f"`task sync {name} --markers` lets the agent resolve it"
        raise ConflictError(
            f"cannot land task {name} on {refs.short(self._ref)}, at: {named}",
            hint=hint,
            paths=paths,
        )

    def _refuse_taken_back(self, uncommitted: list[Edit]) -> None:
        """What the user has undone in the copy must not reach their history unnoticed."""
        task = self._task
        taken_back = records.paths_taken_back(task.state.ledger, task.id, task.first_record)
        resolved, replayed = task.row.resolved.keys(), self.own.paths_of(self.replayed)
        in_commits = {path for path in replayed if resolved.isdisjoint((path, *ancestors(path)))}
        # A file that is wholly as it was before the commits has been taken back too.
        taken_back |= in_commits - self._files.all.keys()
        paths = sorted(taken_back & in_commits & {edit.path for edit in uncommitted})
        if paths and not self._request.message:
            raise TaskError(
                f"the commits of task {task.name} hold changes to {some(paths)} that you took back",
                hint=f"`task commit {task.name} --squash` lands only what stands,"
                " and `-m TEXT` adds a commit that takes them back",
                paths=paths,
            )
