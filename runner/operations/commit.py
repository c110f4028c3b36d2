"""Commit: base → copy, narrowed by selectors and policy, applied to the workspace."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from cowtask.runner.apply.checkpoint_rights import remember
from cowtask.runner.apply.plan import Plan
from cowtask.runner.apply.rights import Carried, for_commit
from cowtask.runner.changes import selectors
from cowtask.runner.changes.labels import FileChange, MovedFolder, described
from cowtask.runner.errors import ConflictError
from cowtask.runner.patch import Change, Patch, is_file, with_folders
from cowtask.runner.policy.names import rules_named_by
from cowtask.runner.review import conflicts, git_work, verdicts
from cowtask.runner.review.rights import rights_left_behind
from cowtask.runner.state import history, records
from cowtask.runner.state.notes import tell
from cowtask.runner.tasks import branches, private_git, steps, writes
from cowtask.runner.tasks.scan import Scan, edited_secrets, scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.workspace import Site
from cowtask.runner.wording import counted, some

if TYPE_CHECKING:
    from cowtask.runner.operations.checks import CheckResult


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


class Request(NamedTuple):
    approve: bool
    reviewed: str | None
    only: Sequence[str]
    include_ignored: bool
    git: bool
    dry_run: bool
    force: bool


class Proposal(NamedTuple):
    """A commit, worked out but not made."""

    found: Scan
    digest: str
    applied: list[FileChange]
    moved_folders: tuple[MovedFolder, ...]
    held: list[FileChange]
    part: dict[str, Change]
    """From the base to the base with what is applied."""
    plan: Plan
    git: private_git.GitWork


def propose(task: OpenTask, request: Request, failed_checks: Sequence[str] = ()) -> Proposal:
    state = task.state
    task.refuse_open_turn(request.force or request.dry_run)
    include = partial(selectors.may_reach, state, request.only) if request.include_ignored else None
    found = scan(
        task,
        thorough=not request.dry_run,
        include=include,
        unsaved=lambda path: not selectors.may_reach(state, request.only, path),
    )
    git = private_git.compare(task, found)
    digest = verdicts.digest(found.patch, git)
    verdicts.check_reviewed(task, request.reviewed, digest)

    whole = found.patch
    chosen = whole
    if request.only:
        choices = selectors.choose(state, whole, request.only, ignored=found.ignored)
        chosen = selectors.taken(state, whole, choices)
    _refuse_markers(task, chosen)
    # What is not chosen still counts, as in a rule about many deletions.
    judged = verdicts.judge(state, whole | chosen, asking=failed_checks)
    judged = private_git.minding_stashes(judged, git)
    applied: list[FileChange] = []
    held: list[FileChange] = []
    for labelled, (verdict, reasons) in judged.items:
        if labelled.item.path in chosen:
            change = described(labelled, verdict=verdict, reasons=reasons)
            passes = change.verdict == "pass" or (change.verdict == "ask" and request.approve)
            (applied if passes else held).append(change)
    taken = {path: chosen[path] for change in applied for path in change.paths if path in chosen}
    part = with_folders(taken, whole)
    plan = verdicts.plan_commit(state, part)
    if plan.conflicts:
        switch = branches.switch(task)
        plan.refuse_conflicts(
            f"{switch.note}, and has changed"
            if switch
            else "the workspace changed since this task started",
            conflicts.way_out(task, part, plan.conflicts),
        )
    # The old folder goes only with the last of what it held.
    moves = judged.folders.items()
    folders = tuple(MovedFolder(path=new, origin=old) for new, old in moves if old in part)
    return Proposal(found, digest, applied, folders, held, part, plan, git)


def commit(site: Site, name: str, request: Request) -> CommitResult:
    with site.reading() if request.dry_run else site.writing() as state:
        if request.dry_run:
            state.make_dry()
        task, wanted = OpenTask.named(state, name), state.settings.checks
        proposal = propose(task, request) if wanted and not request.dry_run else None
        brings_git = proposal and proposal.git.own_work and request.git and not request.only
        if proposal is None or not (proposal.plan.patch or brings_git):
            return _commit(task, request, ())
        from cowtask.runner.operations import checks

        trial = checks.make_trial(task, proposal.part)
    # The agent's code runs here, so it runs unconfined only where the agent itself did.
    results = checks.run_checks(site, trial, wanted, no_sandbox=task.row.isolation == "none")
    with site.writing() as state:
        checked = request._replace(reviewed=proposal.digest)
        return _commit(OpenTask.named(state, name), checked, results)


def _commit(task: OpenTask, request: Request, checks: "tuple[CheckResult, ...]") -> CommitResult:
    state, ledger = task.state, task.state.ledger
    failed_checks = [f"the check `{each.command}` failed" for each in checks if not each.passed]
    if not request.dry_run:
        task.lock_steps()
    found, digest, applied, folders, held, part, plan, work = propose(task, request, failed_checks)
    pending = {path: change for path, change in found.patch.items() if part.get(path) != change}
    if request.git and not request.only:
        git = git_work.plan(
            *(task, work, found.patch, pending),
            approve=request.approve,
            asking=failed_checks,
            dry_run=request.dry_run,
        )
    else:
        git = git_work.left(
            work, f"`{'--only' if request.only else '--no-git'}` applies files only"
        )
    carried = Carried({}, {}, {}, [])
    if plan.patch:
        carried = for_commit(state, plan.patch, task.shadow, task.frozen, task.overrides)
        plan = plan._replace(patch=carried.patch)
    number = records.next_checkpoint(ledger) if plan.patch and not request.dry_run else None
    switch = branches.switch(task, pending=bool(found.patch or work.changes))
    notes = [*([switch.note] if switch else ()), *_notes(task, applied, plan)]
    notes += (*carried.notes, *rights_left_behind(task, found))
    if not request.only and not request.include_ignored and (left := edited_secrets(found)):
        notes.append(f"the changes to {some(left)} stay in the copy without `--include-ignored`")
    if request.dry_run and (part or git.plan) and state.settings.checks:
        unrun = counted(len(state.settings.checks), "check")
        notes.append(f"{unrun} would run first; a failure makes the whole commit ask")

    def effects() -> None:
        task.override({path: change.after for path, change in part.items()})
        branches.after_commit(task, git.head)
        brought = git.names("pass", "ask")
        names = [change.path for change in applied] + brought
        tell(ledger, task.id, f"the user committed {some(names)}")
        if number is not None:
            query = "SELECT title FROM turns WHERE task = ? ORDER BY number DESC"
            title = ledger.value(query, task.id) or ""
            record = records.add(ledger, records.CHECKPOINT, number, task.id, title, plan.patch)
            remember(ledger, record, carried)
            _mark_turns(task, number, part, {*pending, *found.unsaved})
        elif not brought:
            return
        history.append(
            *(state, "commit", task.name, plan.patch),
            checkpoint=number,
            digest=digest,
            approved=[change.path for change in applied if change.verdict == "ask"]
            + git.names("ask"),
            git=brought,
            reasons=sorted({why for change in applied for why in change.reasons}),
        )

    if (part or git.plan) and not request.dry_run:
        steps.catch_up(task, found)
        writes.to_workspace(
            state,
            "commit",
            plan.patch,
            effects,
            git_work.prepare(git),
            saved=part,
            rights=carried.rights,
        )
    return CommitResult(
        task=task.name,
        checkpoint=number,
        digest=digest,
        applied=tuple(applied),
        moved_folders=folders,
        held=tuple(held),
        merged=tuple(plan.merged),
        git=git.lines,
        checks=checks,
        notes=tuple(notes),
        dry_run=request.dry_run,
        begun_on=switch.begun_on if switch else None,
        now_on=switch.now_on if switch else None,
    )


def _refuse_markers(task: OpenTask, part: Patch) -> None:
    if paths := verdicts.still_marked(task, part):
        raise ConflictError(
            f"conflict markers from a sync remain in: {', '.join(paths)}",
            hint=f"let the agent resolve them, or use `task edit {task.name} --file PATH`",
            paths=paths,
        )


def _mark_turns(task: OpenTask, checkpoint: int, part: Patch, pending: set[str]) -> None:
    """A turn is committed once some of its files are, and none is left pending."""
    paths: dict[int, set[str]] = {}
    for turn, path in task.state.ledger.rows(
        "SELECT turns.number, path FROM turns"
        " JOIN records ON records.task = turns.task AND turn = turns.number"
        " JOIN changes ON record = records.id"
        " WHERE turns.task = ? AND checkpoint IS NULL AND records.number >= ?"
        " AND standing IS NOT before",
        *(task.id, task.row.first_step),
    ):
        paths.setdefault(turn, set()).add(path)
    task.state.ledger.run_many(
        "UPDATE turns SET checkpoint = ? WHERE task = ? AND number = ?",
        (
            (checkpoint, task.id, turn)
            for turn, own in paths.items()
            if own.isdisjoint(pending) and not own.isdisjoint(part)
        ),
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
