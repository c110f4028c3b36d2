"""`task commit --rebase`, `--squash` and `--branch`: landing a task's work as commits.

The commits are built in the store of the task's record, unsigned, so a dry run builds them too.
They then reach the user's repository as the task's own would: objects first, and the ref and the
index after the commit point.
"""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from cowtask.runner.apply.targets import Overridden, Reader
from cowtask.runner.changes.labels import FileChange
from cowtask.runner.errors import BusyError, ConflictError, TaskError, UsageError
from cowtask.runner.git.comparison.history import ABOUT_REFS
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.commits import CommitText
from cowtask.runner.git.formats.index import GITLINK
from cowtask.runner.git.program import commit_hooks
from cowtask.runner.git.transfer import prepare
from cowtask.runner.git.transfer.plan import LandingPlan, Move
from cowtask.runner.git.work import GitChange, GitWork
from cowtask.runner.operations.commit_message import cleaned, default_message
from cowtask.runner.patch import Change, Patch, is_file, is_leaf
from cowtask.runner.review import conflicts, git_verdicts, git_work
from cowtask.runner.secrets.masks import contains_mask
from cowtask.runner.state import records, task_rows
from cowtask.runner.state.journal import FollowUp
from cowtask.runner.state.records import Record
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.state.task_rows import Origin
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.commits import branch_move, diverted, landed_files, own_branch
from cowtask.runner.tasks.commits.own_work import OwnWork
from cowtask.runner.tasks.commits.replay import Edit, Replay
from cowtask.runner.tasks.commits.repository import Repository, reading_git
from cowtask.runner.tasks.ignores import copy_ignores
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import counted, some
from cowtask.sandbox.paths import ancestors

Way = Literal["rebase", "squash", "branch"]


@dataclass(frozen=True, kw_only=True)
class Landing:
    """The commits that a `task commit` made. With `dry_run`, those that it would."""

    way: Way
    branch: str
    """HEAD, if the workspace is on no branch."""
    old: str | None
    """The commit that the branch was at; None if it is new."""
    new: str
    """The commit that it is at now. After a dry run, the real one will have another id."""
    commits: tuple[str, ...]
    """Their subjects, newest first."""
    message: str | None
    """That of the last commit, if it was made from the task's files."""
    signed: bool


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


class Lander:
    """Plans a landing as it is made. If policy holds a commit of the task's, nothing lands."""

    def __init__(
        self, task: OpenTask, work: GitWork, files: Files, request: LandingRequest
    ) -> None:
        self._task, self._work, self._files, self._request = task, work, files, request
        self._repository = task.state.enter_context(
            Repository(task, *private_git.repository_of(task))
        )
        self._store = self._repository.store
        self.notes: list[str] = []
        self._message: str | None = None
        self._diverted: Move | None = None
        self._given: own_branch.Given | None = None
        self._since = 0.0
        self._masked: list[str] = []
        self._moves: list[Move] = []
        with reading_git():
            self._own = OwnWork(self._repository, work, files.all, self._attributes)
            self._ref = self._target()
            self._old = self._repository.users.refs.get(self._ref)
            self._refuse_unfinished()
            self._replay = self._replayed()
            self._line = self._judged()
            self.is_held = self._line.result != "applied"
            if not self.is_held:
                self._commit_files()
            self.git = self._git_commit()

    @property
    def moves_branch(self) -> bool:
        return not self.is_held and self._replay.tip != self._old and bool(self._replay.made)

    def _attributes(self, path: str) -> bytes:
        """The attributes that will be in force where the commits land."""
        state, task = self._task.state, self._task
        there = task.base(quick=True) if task.row.origin else Reader(state, state.workspace)
        taken = {path: change.after for path, change in self._files.taken.items()}
        return self._repository.attributes_in(Overridden(there, taken))(path)

    def _target(self) -> str:
        users, name = self._repository.users, self._request.branch
        if name is None:
            return branch_move.checked_out(users)
        ref = refs.BRANCHES + name.removeprefix(refs.BRANCHES)
        if not refs.is_branch(ref, users.refs.get(ref)):
            raise UsageError(f"{name!r} cannot name a branch")
        if ref == branch_move.checked_out(users):
            raise UsageError(
                f"{name} is checked out, so it cannot move without your files",
                hint=f"`task commit {self._task.name} --rebase` lands on it",
            )
        return ref

    def _refuse_unfinished(self) -> None:
        name = self._task.name
        for line in self._own.lines:
            if line.kind == "repository" and line.stays:
                raise TaskError(
                    f"cannot land task {name}: in its copy, git reports: {line.summary}",
                    hint=f"finish that in `task shell {name}`,"
                    f" or take only the files with `task commit {name} --no-git`",
                )
        if self._request.way == "rebase" and self._own.rewrites:
            raise TaskError(
                f"task {name} has rewritten or left commits of yours, which a rebase cannot land",
                hint=f"`task commit {name} --squash` lands its changes as one commit",
            )

    def _replayed(self) -> Replay:
        """All but the last commit. What that is to hold is left in the draft."""
        own, request, repository = self._own, self._request, self._repository
        self._commits: list[str] = []
        if any(line.verdict == "deny" for line in own.checkout_lines) and request.way != "squash":
            return Replay(repository, self._old, own.base_tip)  # Its objects may not be there.
        if request.way == "branch":
            return self._refusing(self._on_branch())
        replay = Replay(repository, self._old, own.base_tip)
        if request.whole and (found := diverted.replayed(repository, own, self._old)):
            replay, self._diverted = self._refusing(found.replay), found.removal
        if request.way == "squash":
            if request.whole and not any(line.verdict == "deny" for line in own.checkout_lines):
                self._commits = own.commits(self._old)
            squashed = Replay(repository, self._old, own.base_tip)
            squashed.draft = {p: new for p, _, new in self._store.between(self._old, replay.tip)}
            squashed.blended = replay.blended
            squashed.add(own.squashed(self._for_git(), self._commits, self._files.pending))
            return self._refusing(squashed)
        self._commits = own.commits(self._old)
        own.replay(replay, self._commits, repository.git.committer)
        self._refusing(replay)
        uncommitted = own.uncommitted(self._for_git(), self._commits)
        self._refuse_taken_back(uncommitted)
        replay.add(uncommitted)
        # What stays uncommitted need not fit the commits. It merges with the user's files.
        return self._refusing(replay) if request.message else replay

    def _on_branch(self) -> Replay:
        own, repository, store = self._own, self._repository, self._store
        known = own.base_tip is None or store.is_users(own.base_tip)
        root = own.base_tip if known else repository.users_tip
        previous = self._previous_landing(root)
        self._commits = own.commits(root)
        whole = Replay(repository, root, own.base_tip)
        with_merges = own.commits(root, merges=True)
        as_it_is = (
            known and not (own.rewrites or repository.git.signs) and own.is_plain(with_merges)
        )
        if as_it_is and with_merges:
            whole.tip, whole.made = own.tip, with_merges
        else:
            own.replay(whole, self._commits, repository.git.committer)
        given = own_branch.Given.from_json(previous[1]) if previous else None
        uncommitted = own.uncommitted(self._for_git(), self._commits)
        takes_files = bool(
            self._request.message or not self._commits or (given and given.uncommitted)
        )
        if takes_files:
            whole.add(uncommitted)
        else:
            self._refuse_taken_back(uncommitted)
            if paths := [edit.path for edit in uncommitted]:
                self.notes.append(
                    f"the task has not committed its changes to {some(paths)}, so they are not on"
                    " the branch; `-m TEXT` adds them"
                )
        self._refusing(whole)
        self._given = own_branch.given_by(repository, whole, takes_files)
        self._since = previous[0].time if previous else 0
        if self._old is None or (whole.tip and store.descends(whole.tip, self._old)):
            known_commits = (
                store.commits(whole.tip, {self._old}) if self._old and whole.tip else whole.made
            )
            whole.made = [oid for oid in whole.made if oid in known_commits]
            return whole
        base = refs.short(refs.branch_of(repository.base.head) or "the task's base")
        merge = os.fsencode(f"Merge {base} into {refs.short(self._ref)}\n")
        branch = own_branch.extend(repository, whole, self._old, given, merge)
        branch.left_out = whole.left_out
        return branch

    def _previous_landing(self, root: str | None) -> tuple[Record, list[object]] | None:
        """The task's last landing on this branch, unless the base has taken it in since."""
        ledger = self._task.state.ledger
        for record in records.landings(ledger, self._task.id):
            part = records.git_part(ledger, record)
            move = part["moves"][0]
            if move["ref"] == self._ref and part["given"] and self._old:
                same_copy = part["frozen_at"] == self._task.row.frozen_at
                if not (same_copy and self._store.repository.odb.exists(move["new"])):
                    return None
                merged = root is not None and self._store.descends(root, move["new"])
                return None if merged else (record, part["given"])
        return None

    def _for_git(self) -> dict[str, Change]:
        """The chosen changes that `git add -A` would take, less those that hold masks."""
        task, store, taken = self._task, self._task.state.store, {}
        inside: dict[str, bool] = {}
        masked = []
        with copy_ignores(task) as ignores:
            for path, (old, new) in self._files.taken.items():
                for above in ancestors(path):
                    if above not in inside:
                        item = self._store.item_at(self._own.base_tip, above)
                        is_link = item is not None and item.mode == GITLINK
                        inside[above] = is_link or bool(task.shadow.find(f"{above}/.git"))
                if not (is_leaf(old) or is_leaf(new)) or any(inside[a] for a in ancestors(path)):
                    continue
                secret = new if is_file(new) and holds_secrets(task.state, path) else None
                if secret and (not store.fits(secret) or contains_mask(store.read(secret, path))):
                    masked.append(path)
                    continue
                if self._store.item_at(self._old, path) or not ignores.ignored(path, False):
                    taken[path] = Change(old, new)
        self._masked = masked
        return taken

    def _refusing(self, replay: Replay) -> Replay:
        if not replay.conflicts:
            return replay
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
        taken_back &= self._own.paths_of(self._commits)
        if not self._request.message and (
            paths := [e.path for e in uncommitted if e.path in taken_back]
        ):
            raise TaskError(
                f"the commits of task {task.name} hold changes to {some(paths)} that you took back",
                hint=f"`task commit {task.name} --squash` lands only what stands,"
                " and `-m TEXT` adds a commit that takes them back",
                paths=paths,
            )

    def _judged(self) -> git_work.GitLine:
        """Policy judges the commits as they would land. The files were judged already."""
        request, made = self._request, self._replay.made
        own = [] if request.way == "squash" else self._own.checkout_lines
        reasons = [why for line in own for why in line.reasons if not why.startswith(ABOUT_REFS)]
        denied = any(line.verdict == "deny" for line in own)
        single = [oid for oid in made if len(self._store.commit(oid).parents) < 2]
        line = GitChange(
            "branch" if self._ref != "HEAD" else "head",
            refs.short(self._ref),
            f"would gain {counted(len(made), 'commit')}"
            if made
            else "would gain the task's commits",
            tuple(self._store.commit(oid).subject for oid in reversed(made)),
            "deny" if denied else "ask" if reasons else "pass",
            tuple(reasons),
            oids=tuple(reversed(made)),
            files=tuple(dict.fromkeys(f for oid in single for f in self._store.changes_of(oid))),
        )
        asking = request.asking if made else ()
        line, listed, _ = git_verdicts.of_landing(self._task, line, self._files.all, asking)
        if line.verdict == "deny" or (line.verdict == "ask" and not request.approve):
            return git_work.as_line(line, listed, "held")
        paths = self._own.paths_of(self._commits) if request.way != "squash" else set()
        if held := sorted(paths.intersection(self._files.pending)):
            return git_work.as_line(line, listed, "left", f"it changes {held[0]}, which is held")
        return git_work.as_line(line, listed, "applied")

    def _commit_files(self) -> None:
        request, replay, git = self._request, self._replay, self._repository.git
        if left := sorted({*replay.left_out, *self._masked}):
            self.notes.append(f"in no commit, since git does not track your {some(left)}")
        if (request.way == "rebase" and not request.message) or not replay.has_changes():
            return
        paths = {change.path for change in replay.changes()}
        self._message = cleaned(
            request.message or default_message(self._task, self._files.applied, paths, self._since)
        )
        replay.commit(CommitText(git.author, git.committer, os.fsencode(self._message)))
        self._refusing(replay)

    def _git_commit(self) -> git_work.GitCommit:
        """The landing's own line, and those of the git work that comes along as in any commit."""
        task, own, request = self._task, self._own, self._request
        landed = self._landed_lines()
        others = self._work._replace(
            changes=tuple(c for c in self._work.changes if c not in landed)
        )
        if self.is_held:
            return git_work.GitCommit((self._line, *git_work.left(others, "nothing lands").lines))
        if request.way == "branch" or not request.whole:
            flag = (
                "--branch` writes only that branch" if request.whole else "--only` takes only files"
            )
            rest = git_work.left(others, f"`{flag}")
        else:
            in_the_way = tuple(c for c in others.changes if c is own.moves.lines.get(self._ref))
            going = others._replace(changes=tuple(c for c in others.changes if c not in in_the_way))
            rest = git_work.plan(
                task,
                going,
                self._files.all,
                self._files.pending,
                approve=request.approve,
                asking=request.asking,
                dry_run=task.state.dry_run,
            )
            left = git_work.left(GitWork(in_the_way), "the landing moves that branch").lines
            rest = rest._replace(lines=rest.lines + left)
        self._refuse_missing_submodules(rest.lines)
        plan = rest.plan or prepare.new_plan("")
        plan["message"] = f"task commit {task.name} --{request.way}"
        tops = [part for part in plan["repositories"] if not part["name"]]
        self._part = part = (
            tops or [prepare.empty_plan("", task.state.root.resolve(), self._repository.record)]
        )[0]
        plan["repositories"] += [] if tops else [part]
        if self.moves_branch:
            self._add_move()
            if hooks := commit_hooks(task.state.root, self._repository.dirs):
                did = "would not run" if task.state.dry_run else "did not run"
                self.notes.append(f"your git hooks {did}: {', '.join(hooks)}")
        if self._diverted:
            self._moves.append(self._diverted)
            part["moves"].append(self._diverted)
        base = self._base_refs(landed)
        part["landing"] = LandingPlan(refs=[move["ref"] for move in self._moves], base=base)
        if base is not None and request.whole:
            staged = (file for line in landed if line.kind == "index" for file in line.files)
            committed = self._store.between(own.base_tip, own.tip) if landed else []
            part["base_index"] = [(path, new) for path, _, new in (*committed, *staged)]
        if not (self._moves or rest.plan or base or part["base_index"]):
            return rest
        return git_work.GitCommit(rest.lines, plan)

    def _landed_lines(self) -> list[GitChange]:
        """The lines of status that the landing stands for: the copy's HEAD and what leads there."""
        own = self._own
        if any(line.verdict == "deny" for line in own.checkout_lines) and not self.is_held:
            return []
        lines = [*own.checkout_lines, *(c for c in own.lines if c.kind in ("index", "objects"))]
        for line in own.moves.lines.values():
            if line.kind == "branch" and line.oids and line.verdict != "deny" and line not in lines:
                lines += [line] if own.tip and self._store.descends(own.tip, line.values[0]) else []
        return lines

    def _base_refs(self, landed: list[GitChange]) -> dict[str, str] | None:
        if self._request.way == "branch":
            return None
        lines = self._own.moves.lines.items() if self._request.whole else ()
        return {ref: "".join(line.values) for ref, line in lines if line in landed}

    def _add_move(self) -> None:
        repository, name = self._repository, self._task.name
        spare = None if self._request.way == "branch" else refs.task_branch(name)
        move = Move(ref=self._ref, old=self._old, new=self._replay.tip, spare=spare)
        cannot = f"cannot land task {name} on {refs.short(self._ref)}"
        try:
            branch_move.add_move(
                self._part, move, repository.versions, repository.dirs, repository.users
            )
        except branch_move.StagedConflict as why:
            hint = "commit or unstage it first"
            raise ConflictError(f"{cannot}: {why}", hint=hint, paths=[why.path]) from None
        except branch_move.Blocked as why:
            error = (
                BusyError
                if repository.users.unfinished and self._request.branch is None
                else TaskError
            )
            hint = "`--branch` with a new name lands it on a branch of its own"
            raise error(f"{cannot}: {why}", hint=hint) from None
        self._moves.append(move)

    def _refuse_missing_submodules(self, lines: Sequence[git_work.GitLine]) -> None:
        links = {
            path
            for path, _, new in self._store.between(self._replay.onto, self._replay.tip)
            if new and new.mode == GITLINK
        }
        for line in lines:
            if line.repository in links and line.commits and line.result in ("held", "left"):
                raise TaskError(
                    f"they point to commits of {line.repository} that would stay in the copy",
                    hint=f"`task commit {self._task.name} --rebase --approve` brings those too",
                )

    def for_workspace(self, patch: Patch) -> Patch:
        with reading_git():
            return landed_files.for_workspace(
                self._repository, self._replay, patch, self._attributes
            )

    def as_checkout(self) -> tuple[Patch, Origin | None]:
        """For the checks of `--branch`: the patch to the new tip, from a commit of the user's."""
        onto, repository = self._replay.onto, self._repository
        changes = self._store.between(onto, self._replay.tip)
        old = repository.to_files({p: old for p, old, _ in changes}, repository.attributes_at(onto))
        new = repository.to_files({p: new for p, _, new in changes}, self._attributes)
        origin = Origin(onto[:7], "", onto) if onto else None
        return {path: Change(old[path], new[path]) for path in old}, origin

    def prepare(self) -> list[FollowUp]:
        """Sign the commits, and add their objects to the user's repository."""
        if self.moves_branch:
            if self._repository.git.signs:
                with reading_git():
                    self._replay.sign()
                self._moves[0]["new"] = self._replay.tip
            self._repository.keep_large_files()
        return git_work.prepare(self.git)

    def record(self, checkpoint: int | None) -> None:
        """Within the transaction of the commit point. `checkpoint` is the id of its record."""
        task, ledger = self._task, self._task.state.ledger
        if checkpoint and self.moves_branch:
            part = {
                "moves": self._moves,
                "commits": self._replay.made,
                "given": self._given,
                "frozen_at": task.row.frozen_at,
            }
            records.set_git_part(ledger, checkpoint, part)
            records.set_landing(ledger, checkpoint, records.STANDING)
        if self._request.way != "branch":
            left = {p: each for p, each in task.row.resolved.items() if p in self._files.pending}
            task_rows.update(ledger, task.id, resolved=left)

    def lines(self) -> tuple[git_work.GitLine, ...]:
        if not (landing := self.result()):
            return self.git.lines
        moved = f"{landing.old[:7]} → " if landing.old else "created at "
        summary = f"{moved}{landing.new[:7]}, {counted(len(landing.commits), 'commit')}"
        if self._task.state.dry_run:
            summary = f"gains {counted(len(landing.commits), 'commit')}"
        return replace(self._line, summary=summary, commits=landing.commits), *self.git.lines

    def result(self) -> Landing | None:
        if not self.moves_branch:
            return None
        return Landing(
            way=self._request.way,
            branch=refs.short(self._ref),
            old=self._old,
            new=self._replay.tip or "",
            commits=tuple(self._store.commit(oid).subject for oid in reversed(self._replay.made)),
            message=self._message,
            signed=self._repository.git.signs,
        )
