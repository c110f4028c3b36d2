"""`task commit --rebase`, `--squash` and `--branch`: landing a task's work as commits.

`landing_commits.py` makes the commits, also in a dry run. Here policy judges them, and they reach
the user's repository as the task's own would: objects first, and the ref and the index after the
commit point.
"""

from collections.abc import Sequence

from cowtask.lazy import dataclass, field, replace
from cowtask.runner.errors import BusyError, ConflictError, TaskError, UsageError
from cowtask.runner.git.comparison.history import ABOUT_REFS
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.index import GITLINK
from cowtask.runner.git.program import commit_hooks
from cowtask.runner.git.transfer import prepare
from cowtask.runner.git.transfer.plan import LandingPlan, Move, RepositoryPlan
from cowtask.runner.git.work import GitChange, GitWork
from cowtask.runner.operations.landing_commits import Files, LandingCommits, LandingRequest, Way
from cowtask.runner.patch import Change, Patch
from cowtask.runner.review import git_verdicts, git_work
from cowtask.runner.state import records, task_rows
from cowtask.runner.state.journal import FollowUp
from cowtask.runner.state.task_rows import Origin
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.commits import branch_move, landed_files
from cowtask.runner.tasks.commits.repository import Repository, reading_git
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import counted


@dataclass(frozen=True, kw_only=True)
class Landing:
    """The commits that a `task commit` made. With `dry_run`, those that it would."""

    way: Way
    branch: str
    """HEAD, if the workspace is on no branch."""
    old: str | None
    """The commit that the branch was at; None if it is new."""
    new: str = field(compare=False)
    """The commit that it is at now. After a dry run, the real one will have another id."""
    commits: tuple[str, ...]
    """Their subjects, newest first."""
    message: str | None
    """That of the last commit, if it was made from the task's files."""
    signed: bool
    paths: tuple[str, ...] = ()
    """Those at which the branch differs afterwards."""


class Lander:
    """Plans a landing as it is made. If policy holds a commit of the task's, nothing lands."""

    def __init__(
        self, task: OpenTask, work: GitWork, files: Files, request: LandingRequest
    ) -> None:
        self._task, self._files, self._request = task, files, request
        self._repository = Repository(task, *private_git.repository_of(task))
        self._store = task.state.enter_context(self._repository).store
        self._moves: list[Move] = []
        self._refuse_unfinished(work)
        with reading_git():
            self._ref = self._target()
            self._old = self._repository.users.refs.get(self._ref)
            self._made = LandingCommits(self._repository, self._ref, work, files, request)
            self._own, self._replay = self._made.own, self._made.replay
            self._line = self._judged()
            self.is_held = self._line.result != "applied"
            self.notes = [] if self.is_held else list(self._made.notes)
            self.git = self._git_commit(work)

    @property
    def moves_branch(self) -> bool:
        return not self.is_held and bool(self._replay.made)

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

    def _refuse_unfinished(self, work: GitWork) -> None:
        name = self._task.name
        for line in work.changes:
            if line.kind == "repository" and line.stays and not line.repository:
                raise TaskError(
                    f"cannot land task {name}, because of its .git: {line.summary}",
                    hint=f"finish that in `task shell {name}`,"
                    f" or take only the files with `task commit {name} --no-git`",
                )

    def _judged(self) -> git_work.GitLine:
        """Policy judges the commits as they would land. The files were judged already."""
        request, store = self._request, self._store
        made = self._replay.made[: -1 if self._made.message else None]
        own = [] if request.way == "squash" else self._own.checkout_lines
        reasons = [why for line in own for why in line.reasons if not why.startswith(ABOUT_REFS)]
        denied = any(line.verdict == "deny" for line in own)
        single = [oid for oid in made if len(store.commit(oid).parents) < 2]
        line = GitChange(
            "branch" if self._ref != "HEAD" else "head",
            refs.short(self._ref),
            "would gain the task's commits",
            tuple(store.commit(oid).subject for oid in reversed(made)),
            "deny" if denied else "ask" if reasons else "pass",
            tuple(reasons),
            oids=tuple(reversed(made)),
            files=tuple(dict.fromkeys(file for oid in single for file in store.changes_of(oid))),
        )
        asking = request.asking if self._replay.made else ()
        line, listed, _ = git_verdicts.of_landing(self._task, line, self._files.all, asking)
        if line.verdict == "deny" or (line.verdict == "ask" and not request.approve):
            return git_work.as_line(line, listed, "held")
        # With `--branch` the files stay in the task, and with them those that have landed before.
        commits = made if request.way == "branch" else self._made.replayed
        if held := sorted(self._own.paths_of(commits).intersection(self._files.pending)):
            return git_work.as_line(line, listed, "left", f"it changes {held[0]}, which is held")
        return git_work.as_line(line, listed, "applied")

    def _git_commit(self, work: GitWork) -> git_work.GitCommit:
        """The plan for the user's repository, and what becomes of the rest of the git work."""
        landed = self._landed_lines()
        rest = self._rest([line for line in work.changes if line not in landed])
        if self.is_held:
            return git_work.GitCommit((self._line, *rest.lines))
        self._refuse_missing_submodules(rest.lines)
        plan = rest.plan or prepare.new_plan("")
        plan["message"] = f"task commit {self._task.name} --{self._request.way}"
        if all(part["name"] for part in plan["repositories"]):
            root = self._task.state.root.resolve()
            plan["repositories"].append(prepare.empty_plan("", root, self._repository.record))
        part = plan["repositories"][-1]  # Inner repositories come first.
        if self.moves_branch:
            self._add_move(part)
        self._moves += self._made.removals
        part["moves"] += self._made.removals
        base = self._advance_base(part, landed)
        part["landing"] = LandingPlan(refs=[move["ref"] for move in self._moves], base=base)
        writes = self._moves or rest.plan or base or part["base_index"]
        return git_work.GitCommit(rest.lines, plan if writes else None)

    def _landed_lines(self) -> list[GitChange]:
        """The lines of status that the landing stands for: the copy's HEAD and what leads there."""
        own = self._own
        if own.is_denied and not self.is_held:
            return []
        branches = (line for line in own.lines if line.kind == "branch" and line.verdict != "deny")
        return [
            *own.checkout_lines,
            *(line for line in own.lines if line.kind in ("index", "objects")),
            *(
                b
                for b in branches
                if b.oids and own.tip and self._store.descends(own.tip, b.values[0])
            ),
        ]

    def _rest(self, lines: list[GitChange]) -> git_work.GitCommit:
        """Other branches, tags, settings and submodules come along as in any commit."""
        task, request = self._task, self._request
        if self.is_held:
            return git_work.left(GitWork(tuple(lines)), "nothing lands")
        if request.way == "branch":
            return git_work.left(GitWork(tuple(lines)), "`--branch` writes only that branch")
        if not request.whole:
            return git_work.left(GitWork(tuple(lines)), "`--only` applies files only")
        in_the_way = tuple(line for line in lines if line is self._own.moves.lines.get(self._ref))
        rest = git_work.plan(
            task,
            GitWork(tuple(line for line in lines if line not in in_the_way)),
            self._files.all,
            self._files.pending,
            approve=request.approve,
            asking=request.asking,
            dry_run=task.state.dry_run,
        )
        left = git_work.left(GitWork(in_the_way), "the landing moves that branch")
        return rest._replace(lines=rest.lines + left.lines)

    def _advance_base(self, part: RepositoryPlan, landed: list[GitChange]) -> dict[str, str] | None:
        """The base takes the copy's own commits, so that status lists them no more."""
        own = self._own
        if self._request.way == "branch":
            return None
        # A squash of which policy holds every file has not taken the place of the task's commits.
        all_held = self._request.way == "squash" and self._files.pending and not self.moves_branch
        if all_held or not (self._request.whole and landed):
            return {}
        staged = (file for line in landed if line.kind == "index" for file in line.files)
        committed = self._store.between(own.base_tip, own.tip)
        part["base_index"] = [(path, new) for path, _, new in (*committed, *staged)]
        return {
            ref: "".join(line.values) for ref, line in own.moves.lines.items() if line in landed
        }

    def _add_move(self, part: RepositoryPlan) -> None:
        repository, task = self._repository, self._task
        on_own_branch = self._request.way == "branch"
        # If git moves the user's branch in the last moment, the commits are diverted.
        spare = None if on_own_branch else refs.task_branch(task.name)
        move = Move(ref=self._ref, old=self._old, new=self._replay.tip, spare=spare)
        cannot = f"cannot land task {task.name} on {refs.short(self._ref)}"
        try:
            branch_move.add_move(part, move, repository.versions, repository.dirs, repository.users)
        except branch_move.StagedConflict as why:
            hint = "commit or unstage it first"
            raise ConflictError(f"{cannot}: {why}", hint=hint, paths=[why.path]) from None
        except branch_move.Blocked as why:
            error = BusyError if repository.users.unfinished and not on_own_branch else TaskError
            hint = "`--branch` with a new name lands it on a branch of its own"
            raise error(f"{cannot}: {why}", hint=hint) from None
        self._moves.append(move)
        if hooks := commit_hooks(task.state.root, repository.dirs):
            did = "would not run" if task.state.dry_run else "did not run"
            self.notes.append(f"your git hooks {did}: {', '.join(hooks)}")

    def _refuse_missing_submodules(self, lines: Sequence[git_work.GitLine]) -> None:
        links = {
            path
            for path, _, new in self._store.between(self._replay.onto, self._replay.tip)
            if new and new.mode == GITLINK
        }
        for line in lines:
            if line.repository in links and line.commits and line.result in ("held", "left"):
                raise TaskError(
                    f"cannot land task {self._task.name}: its commits in the submodule"
                    f" {line.repository} would stay in the copy",
                    hint="they come along only with `--rebase` or `--squash`, and past policy",
                )

    def for_workspace(self, patch: Patch) -> Patch:
        with reading_git():
            return landed_files.for_workspace(
                self._repository, self._replay, patch, self._made.attributes
            )

    def as_checkout(self) -> tuple[Patch, Origin | None]:
        """For the checks of `--branch`: the patch to the new tip, from a commit of the user's."""
        onto, repository = self._replay.onto, self._repository
        changes = self._store.between(onto, self._replay.tip)
        old = repository.to_files({p: old for p, old, _ in changes}, repository.attributes_at(onto))
        new = repository.to_files({p: new for p, _, new in changes}, self._made.attributes)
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
                "given": self._made.given,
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
        ids = tuple(reversed(self._replay.made))
        line = replace(self._line, summary=summary, commits=landing.commits, commit_ids=ids)
        return line, *self.git.lines

    def result(self) -> Landing | None:
        if not self.moves_branch:
            return None
        changes = self._store.between(self._replay.onto, self._replay.tip)
        return Landing(
            way=self._request.way,
            branch=refs.short(self._ref),
            old=self._old,
            new=self._replay.tip or "",
            commits=tuple(self._store.commit(oid).subject for oid in reversed(self._replay.made)),
            message=self._made.message,
            signed=self._repository.git.signs,
            paths=tuple(path for path, _, _ in changes),
        )
