"""`task commit`: writing to the workspace what selectors and policy take of the changes."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from cowtask.lazy import NamedTuple, dataclass
from cowtask.runner.apply.plan import Plan
from cowtask.runner.apply.rights import CommitRights, for_commit
from cowtask.runner.changes import selectors
from cowtask.runner.changes.code import Code
from cowtask.runner.changes.labels import FileChange, MovedFolder, described
from cowtask.runner.errors import ConflictError, UsageError
from cowtask.runner.git.formats import refs
from cowtask.runner.operations import preview
from cowtask.runner.operations.apply import Apply, ToWorkspace
from cowtask.runner.patch import Change, Patch, is_file, with_folders
from cowtask.runner.policy import rules_named_by
from cowtask.runner.review import breaks, conflicts, git_work, verdicts
from cowtask.runner.review.breaks import Break
from cowtask.runner.review.warnings import rights_left_behind
from cowtask.runner.state import bases, failed_checks, history, records, turns
from cowtask.runner.state import rights as saved_rights
from cowtask.runner.state.journal import FollowUp
from cowtask.runner.state.notes import tell
from cowtask.runner.state.task_rows import Origin
from cowtask.runner.tasks import branches, other_vcs, private_git
from cowtask.runner.tasks.scan import scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import OpenWorkspace
from cowtask.runner.wording import counted, some
from cowtask.sandbox.confine import isolation

if TYPE_CHECKING:
    from cowtask.runner.changes.needs import UnmetNeed
    from cowtask.runner.operations.commit_checks import CheckResult
    from cowtask.runner.operations.commit_landing import Lander, Landing
    from cowtask.runner.operations.landing_commits import Way


@dataclass(frozen=True, kw_only=True)
class CommitResult:
    """What a commit applied and held back. With `dry_run`, what it would."""

    task: str
    checkpoint: int | None
    """None if nothing in the workspace changed."""
    digest: str
    applied: tuple[FileChange, ...]
    moved_folders: tuple[MovedFolder, ...]
    """The folders all of whose moves are applied."""
    held: tuple[FileChange, ...]
    """The chosen changes that policy kept in the copy."""
    merged: tuple[str, ...]
    """Files that now hold the user's edits as well as the task's."""
    git: tuple[git_work.GitLine, ...]
    """The task's git work, each line with its result."""
    checks: "tuple[CheckResult, ...]"
    notes: tuple[str, ...]
    dry_run: bool
    begun_on: str | None = None
    """The branch that the task was begun on, if the workspace had left it."""
    now_on: str | None = None
    """Then, the branch that the workspace was on."""
    landing: "Landing | None" = None
    """The commits that `rebase`, `squash` or `branch` made."""
    can_rebase: bool = False
    """Whether the task's commits are diverted, where `rebase` would put them on your branch."""
    unmet_needs: "tuple[UnmetNeed, ...]" = ()
    """What the applied changes need and stays in the copy, and what that needs in turn."""
    also_taken: tuple[str, ...] = ()
    """The selectors of what `with_needs` added. Of a top level it takes only the needed lines."""
    breaks: tuple[Break, ...] = ()
    """Calls that no longer work once the chosen changes meet the user's, or another task's."""


class CommitRequest(NamedTuple):
    approve: bool
    reviewed: str | None
    only: Sequence[str]
    include_ignored: bool
    git: bool
    dry_run: bool
    force: bool
    rebase: bool | None = None
    """None leaves it to the setting `rebase`."""
    squash: bool = False
    branch: str | None = None
    message: str | None = None
    with_needs: bool = False
    despite: Sequence[str] | None = None
    """The checks that may fail. None leaves that to `approve`."""
    labels: bool = True

    @property
    def way(self) -> "Way | None":
        """How the work lands as commits, if it does."""
        if self.branch is not None:
            return "branch"
        return "squash" if self.squash else "rebase" if self.rebase else None

    def check(self) -> None:
        if bool(self.rebase) + self.squash + (self.branch is not None) > 1:
            raise UsageError("give only one of --rebase, --squash and --branch")
        if self.message is not None and not self.way:
            raise UsageError("-m needs --rebase, --squash or --branch, which make commits")
        if self.message is not None and (not self.message.strip() or "\0" in self.message):
            raise UsageError("a commit's message cannot be empty, or hold a zero byte")
        if self.way and not self.git:
            raise UsageError(f"--{self.way} cannot be combined with --no-git")
        if self.only and self.way in ("rebase", "branch"):
            hint = "`--squash` makes one commit of what `--only` takes"
            raise UsageError(f"--{self.way} lands whole commits, so it takes no --only", hint=hint)


def commit(workspace: OpenWorkspace, name: str, request: CommitRequest) -> CommitResult:
    request.check()
    with Apply(workspace, dry_run=request.dry_run) as apply:
        proposal = _Commit(apply, apply.task(name, force=request.force), request)
        if request.rebase is None and apply.state.settings.rebase and proposal.rebases_unasked():
            request = request._replace(rebase=True)
            proposal = _Commit(apply, proposal.task, request)
        wanted = apply.state.settings.checks
        if not wanted or request.dry_run or not proposal.is_worth_checking():
            return proposal.result(apply.to_workspace(proposal))
        from cowtask.runner.operations import commit_checks

        trial = commit_checks.make_trial(apply, proposal.task, *proposal.to_check())
    # The agent's code runs here, so it runs unconfined only where the agent itself did.
    unconfined = not isolation.named(proposal.task.row.isolation).confines
    with preview.unbound():
        results = commit_checks.run_checks(workspace, trial, wanted, no_sandbox=unconfined)
    # No lock was held meanwhile, so the changes must still be those that were checked.
    request = request._replace(reviewed=proposal.digest)
    with Apply(workspace) as apply:
        task = apply.task(name, force=request.force)
        # A selection may fail for the lack of the rest, which says nothing about the task.
        if not request.only:
            failed = [each.command for each in results if not each.passed]
            failed_checks.save(task.folder, proposal.digest, failed)
        proposal = _Commit(apply, task, request, results)
        return proposal.result(apply.to_workspace(proposal))


class _Commit(ToWorkspace):
    """What policy lets through of the chosen changes, and the git work that goes with them."""

    action = "commit"

    def __init__(
        self,
        apply: Apply,
        task: OpenTask,
        request: CommitRequest,
        checks: "tuple[CheckResult, ...]" = (),
    ) -> None:
        state, only = task.state, request.only
        failed = [each.command for each in checks if not each.passed]
        self._excused = [command for command in failed if command in (request.despite or ())]
        self._asking = [_failure(command) for command in failed if command not in self._excused]
        if self._asking and request.despite is not None:
            # The approval was given before anybody had seen this failure.
            request = request._replace(approve=False)
        self.task, self._apply, self._request, self._checks = task, apply, request, checks
        self._found = found = scan(
            task,
            thorough=not request.dry_run,
            include=partial(selectors.may_reach, state, only) if request.include_ignored else None,
            unsaved=lambda path: not selectors.may_reach(state, only, path),
        )
        self._work = private_git.compare(task, found)
        self.digest = verdicts.digest(found.patch, self._work)
        verdicts.check_reviewed(task, request.reviewed, self.digest)
        self._also_taken: tuple[str, ...] = ()
        self._bound: list[tuple[str, str]] = []
        chosen = self._choose()
        _refuse_markers(task, chosen)
        self._breaks = self._find_breaks(chosen)
        self._asking += breaks.objections(task, self._breaks)
        self._judge(chosen)
        self._lander = self._plan_landing() if request.way and task.has_copy else None
        pending = bool(found.patch or self._work.changes)
        self._switch = None if request.way == "branch" else branches.switch(task, pending=pending)
        self._carried = CommitRights({}, {}, {}, [])
        self._notes: list[str] = []
        self._rights_left_behind = list(rights_left_behind(task, found))
        self._checkpoint: int | None = None
        self._diverted: dict[str, Any] | None = None
        self._unmet = self._find_unmet()

    def _choose(self) -> dict[str, Change]:
        state, found, request = self.task.state, self._found, self._request
        if not (request.only or request.with_needs):
            return found.patch
        choices = selectors.choose(state, found.patch, request.only, ignored=found.ignored)
        if not request.with_needs:
            return selectors.taken(state, found.patch, choices)
        from cowtask.runner.changes import needs

        chosen, self._also_taken, self._bound = needs.closure(state, found.patch, choices)
        return chosen

    def _find_breaks(self, chosen: Patch) -> list[Break]:
        task = self.task
        if self._request.way == "branch":
            return []  # The changes do not meet the workspace.
        code, others = Code(task.state, chosen), bases.changed_by_others(task.state.ledger, task.id)
        found = breaks.with_workspace(task, code)
        return found + breaks.with_other_tasks(task, code, others)

    def _find_unmet(self) -> "tuple[UnmetNeed, ...]":
        if not self._pending:
            return ()
        from cowtask.runner.changes import needs

        return needs.unmet(self.task.state, self._found.patch, self.base_patch, further=True)

    def _judge(self, chosen: dict[str, Change]) -> None:
        """Sort the chosen changes into those that are applied and those that policy holds."""
        whole, approve = self._found.patch, self._request.approve
        # What is not chosen still counts, as in a rule about many deletions.
        labels = self._request.labels or bool(self._request.way or self._work.changes)
        judged = verdicts.judge(self.task.state, whole | chosen, self._asking, labels=labels)
        files_only = bool(self._request.only) or not self._request.git
        judged = git_work.judge_files(
            self.task, self._found, self._work, judged, files_only=files_only
        )
        judged = _holding_what_needs(judged, self._bound)
        self._applied: list[FileChange] = []
        self._held: list[FileChange] = []
        for labelled, (verdict, reasons) in judged.items:
            if labelled.item.path in chosen:
                passes = verdict == "pass" or (verdict == "ask" and approve)
                change = described(labelled, verdict=verdict, reasons=reasons)
                (self._applied if passes else self._held).append(change)
        paths = (path for change in self._applied for path in change.paths)
        self.patch = with_folders({path: chosen[path] for path in paths if path in chosen}, whole)
        self.base_patch: Patch = self.patch
        self._pending = {path for path, change in whole.items() if self.patch.get(path) != change}
        # A folder counts as moved only when the last of its files has left it.
        moved = ((new, old) for new, old in judged.folders.items() if old in self.patch)
        self._folders = tuple(MovedFolder(path=new, origin=old) for new, old in moved)

    def _plan_landing(self) -> "Lander":
        from cowtask.runner.operations.commit_landing import Lander
        from cowtask.runner.operations.landing_commits import Files, LandingRequest

        request = self._request
        assert request.way
        files = Files(self._found.patch, self.patch, self._applied, self._pending)
        wanted = LandingRequest(
            request.way,
            request.branch,
            request.message,
            request.approve,
            not request.only,
            self._asking,
        )
        lander = Lander(self.task, self._work, files, wanted)
        if lander.is_held or request.way == "branch":
            preview.would_write(self._applied)  # The result will not list these.
            self.patch = self.base_patch = {}
            self._applied, self._folders = [], ()
        else:
            self.patch = dict(lander.for_workspace(self.patch))
        return lander

    @property
    def _can_rebase(self) -> bool:
        own = (line for line in self._git.lines if not line.repository and line.commits)
        return any(refs.is_task_branch(line.diverted_to, self.task.name) for line in own)

    def rebases_unasked(self) -> bool:
        """Only if the branch has merely moved on. On another branch, the user must say so."""
        return not (self._request.way or self._switch) and self._can_rebase

    def to_check(self) -> tuple[Patch, Origin | None]:
        """What the checks run on: a patch, and the commit to apply it to, if not the workspace."""
        if self._lander and self._request.way == "branch":
            return self._lander.as_checkout()
        return self.patch, None

    @cached_property
    def _git(self) -> git_work.GitCommit:
        request = self._request
        if self._lander:
            return self._lander.git
        if request.only or not request.git:
            why = f"`{'--only' if request.only else '--no-git'}` applies files only"
            return git_work.left(self._work, why)
        return git_work.plan(
            self.task,
            self._work,
            self._found.patch,
            self._pending,
            approve=request.approve,
            asking=self._asking,
            dry_run=request.dry_run,
        )

    def is_worth_checking(self) -> bool:
        """Whether anything would arrive. A conflict is refused now, before the checks take time."""
        self.refuse(plan := verdicts.plan_commit(self.task, self.patch))
        if self._lander:
            return bool(plan.patch or self._lander.moves_branch)
        brings_git = self._work.own_work and self._request.git and not self._request.only
        return bool(plan.patch or brings_git)

    def plan(self) -> Plan:
        task = self.task
        plan = verdicts.plan_commit(task, self.patch)
        if plan.patch and not plan.conflicts:
            carried = for_commit(task.state, plan.patch, task.shadow, task.frozen, task.overrides)
            self._carried, plan = carried, plan._replace(patch=carried.patch, rights=carried.rights)
        # Make the notes before the write, while hard links can still be seen.
        self._notes = _notes(task, self._applied, plan)
        return plan

    def refuse(self, plan: Plan) -> None:
        if plan.conflicts:
            why = "the workspace changed since this task started"
            if switch := branches.switch(self.task):
                why = f"{switch.note}, and has changed"
            plan.refuse_conflicts(why, conflicts.way_out(self.task, self.patch, plan.conflicts))

    def is_empty(self) -> bool:
        return not (self._git.plan or self.patch or self.base_patch)

    def prepare(self) -> Sequence[FollowUp]:
        self._apply.catch_up(self.task, self._found)
        if self._lander:
            return self._lander.prepare()
        if self._can_rebase:
            from cowtask.runner.tasks.commits import diverted

            self._diverted = diverted.to_keep(self.task, self._work, self._found.patch)
        return git_work.prepare(self._git)

    def record(self, plan: Plan) -> None:
        task, ledger, applied = self.task, self.task.state.ledger, self._applied
        task.override({path: change.after for path, change in self.base_patch.items()})
        if self._request.way != "branch":
            branches.after_commit(task, self._git.head)
        git = self._git._replace(lines=self._lines())
        brought, lander = git.names("pass", "ask"), self._lander
        if names := [*(change.path for change in applied), *brought]:
            tell(ledger, task.id, f"the user committed {some(names)}")
        record = (
            self._record_checkpoint(plan)
            if plan.patch or (lander and lander.moves_branch)
            else None
        )
        if lander:
            lander.record(record)
        elif self._diverted:
            from cowtask.runner.tasks.commits import diverted

            diverted.keep(task, self._diverted)
        if not (record or brought):
            return
        history.append(
            task.state,
            "commit",
            task.name,
            plan.patch,
            checkpoint=self._checkpoint,
            digest=self.digest,
            approved=[
                *(change.path for change in applied if change.verdict == "ask"),
                *git.names("ask"),
                *(f"check {command}" for command in self._excused),
            ],
            git=brought,
            reasons=sorted(
                {*(why for c in applied for why in c.reasons), *map(_failure, self._excused)}
            ),
        )

    def _lines(self) -> tuple[git_work.GitLine, ...]:
        return self._lander.lines() if self._lander else self._git.lines

    def _record_checkpoint(self, plan: Plan) -> int:
        task, ledger = self.task, self.task.state.ledger
        self._checkpoint = number = records.next_checkpoint(ledger)
        title = turn.title if (turn := turns.newest(ledger, task.id)) else ""
        record = records.add(ledger, records.CHECKPOINT, number, task.id, title, plan.patch)
        saved_rights.add_to_checkpoint(ledger, record, plan.rights, self._carried.sources)
        # A turn is committed once some of its files are, and none is left pending.
        pending = {*self._pending, *self._found.unsaved}
        committed = (
            number
            for number, paths in turns.uncommitted_paths(
                ledger, task.id, task.row.first_step
            ).items()
            if paths.isdisjoint(pending) and not paths.isdisjoint(self.base_patch)
        )
        turns.mark_committed(ledger, task.id, committed, number)
        return record

    def result(self, plan: Plan) -> CommitResult:
        task, request, switch = self.task, self._request, self._switch
        notes = [*([switch.note] if switch else ()), *self._notes, *self._carried.notes]
        notes += [*self._rights_left_behind, *(self._lander.notes if self._lander else ())]
        notes += other_vcs.summaries(task, self._found.other_vcs)
        whole = not request.only and not request.include_ignored
        if whole and (left := self._found.edited_secrets):
            notes.append(
                f"the changes to {some(left)} stay in the copy without `--include-ignored`"
            )
        if request.dry_run and not self.is_empty() and (checks := task.state.settings.checks):
            unrun = counted(len(checks), "check")
            notes.append(f"{unrun} would run first; a failure makes the whole commit ask")
        return CommitResult(
            task=task.name,
            checkpoint=self._checkpoint,
            digest=self.digest,
            applied=tuple(self._applied),
            moved_folders=self._folders,
            held=tuple(self._held),
            merged=tuple(plan.merged),
            git=self._lines(),
            checks=self._checks,
            notes=tuple(notes),
            dry_run=request.dry_run,
            begun_on=switch.begun_on if switch else None,
            now_on=switch.now_on if switch else None,
            landing=self._lander.result() if self._lander else None,
            can_rebase=self._can_rebase,
            unmet_needs=self._unmet,
            also_taken=self._also_taken,
            breaks=tuple(self._breaks),
        )


def _failure(command: str) -> str:
    return f"the check `{command}` failed"


def _holding_what_needs(judged: verdicts.Judged, bound: list[tuple[str, str]]) -> verdicts.Judged:
    """Each file gets the verdict of those that it needs, so that no half of a closure arrives."""
    listed = {each.item.path for each, _ in judged.items}
    judged = judged._replace(needs=judged.needs + [two for two in bound if listed >= set(two)])
    while bound and (stricter := judged.objecting(())).items != judged.items:
        judged = stricter
    return judged


def _refuse_markers(task: OpenTask, part: Patch) -> None:
    if paths := conflicts.marked_paths(task, part):
        raise ConflictError(
            f"conflict markers from a sync or a save remain in: {', '.join(paths)}",
            hint=f"let the agent resolve them, or use `task edit {task.name} --file PATH`",
            paths=paths,
        )


def _notes(task: OpenTask, applied: list[FileChange], plan: Plan) -> list[str]:
    notes = plan.notes()
    workspace = task.state.workspace
    for path, (old, new) in plan.patch.items():
        if is_file(old) and new and (real := workspace.lstat(path)) and real.st_nlink > 1:
            others = counted(real.st_nlink - 1, "other name")
            notes.append(f"{path} was a hard link; the old contents stay under its {others}")
    if any("dependencies" in rules_named_by(change.path) for change in applied):
        notes.append("dependencies changed; the packages that were installed stayed in the copy")
    return notes
