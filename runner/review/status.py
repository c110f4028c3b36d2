"""A task's status: exactly what a commit would apply, and what would stay behind."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal

from cowtask.lazy import dataclass
from cowtask.runner.changes.code import Code
from cowtask.runner.changes.labels import FileChange, MovedFolder, described
from cowtask.runner.patch import Patch
from cowtask.runner.policy import strictest
from cowtask.runner.review import breaks, conflicts, git_work, verdicts
from cowtask.runner.review.breaks import Break
from cowtask.runner.review.conflicts import marked_paths
from cowtask.runner.review.warnings import warnings
from cowtask.runner.secrets.masks import contains_mask
from cowtask.runner.settings.model import Verdict
from cowtask.runner.state import bases, records
from cowtask.runner.tasks import branches, private_git, secrets
from cowtask.runner.tasks.ignores import base_ignores
from cowtask.runner.tasks.latest_run import latest_run
from cowtask.runner.tasks.scan import Scan, scan
from cowtask.runner.tasks.task import Activity, OpenTask
from cowtask.sandbox.confine.home import written
from cowtask.sandbox.network.rules import parse_host
from cowtask.sandbox.paths import ancestors
from cowtask.sandbox.tree import read_small

Ending = Literal["finished", "failed", "stopped", "interrupted"]
LabelChoice = bool | Callable[[Sequence[FileChange]], Iterable[str]]

# Up to so many paths, labels cost little more than finding out whether they are needed.
_ALWAYS_LABELLED = 40


@dataclass(frozen=True, kw_only=True)
class Host:
    """A host that a command asked for. `target` is what `--allow-host` takes."""

    target: str
    allowed: bool


@dataclass(frozen=True, kw_only=True)
class Status:
    """What a task has changed; or, with `step` or `turn`, what that one did."""

    task: str
    workspace: str
    shadow: str | None
    isolation: str | None
    running: bool
    activity: Activity
    digest: str
    verdict: Verdict
    changes: tuple[FileChange, ...]
    moved_folders: tuple[MovedFolder, ...]
    step: int | None = None
    turn: int | None = None
    git: tuple[git_work.GitLine, ...] = ()
    ignored: tuple[str, ...] = ()
    """Ignored paths that were changed, and stay in the copy. A folder ends in a slash."""
    special: tuple[str, ...] = ()
    """Sockets, pipes and devices, which are never committed."""
    outside: tuple[str, ...] = ()
    """What was written in the task's home."""
    hosts: tuple[Host, ...] = ()
    masked: tuple[str, ...] = ()
    """Files in which the command sees masks in place of the secrets."""
    withheld: tuple[str, ...] = ()
    """Files that are secret as a whole. The command finds only a mask in each."""
    unmasked: tuple[str, ...] = ()
    """Files of secrets that the command sees as they are, since git tracks them."""
    checks: tuple[str, ...] = ()
    """The commands that a commit would run first. If one fails, all that passes here asks."""
    marked: tuple[str, ...] = ()
    """Files in which the conflict markers of a sync or an import remain."""
    unmarkable: tuple[str, ...] = ()
    """Paths in conflict that a sync cannot write markers into, such as binary files."""
    warnings: tuple[str, ...] = ()
    """Whole sentences about the task that a person should read before committing it."""
    begun_on: str | None = None
    """The branch that the task was begun on, if the workspace has left it."""
    now_on: str | None = None
    """Then, the branch that the workspace is on."""
    branch: str | None = None
    """The branch, tag or commit that the task began at; None in a plain folder."""
    base_commit: str | None = None
    """The commit that it started from, or was last synced to."""
    behind: int | None = None
    """How many commits that branch has gained since."""
    ending: Ending | None = None
    """How its latest run ended. None while that lasts, and if there was none."""
    exit_code: int | None = None
    resume: str | None = None
    """Unless that run finished, the command that resumes its agent or starts it again."""
    landed_on: str | None = None
    """The branch that has its commits from `--branch`. It may have work that is not there yet."""
    breaks: tuple[Break, ...] = ()
    """Calls that would no longer work once its changes meet the user's, or another task's."""
    failed_checks: tuple[str, ...] = ()
    """Those of `checks` that failed when these very changes were last to be committed."""


def status(
    task: OpenTask,
    step: int | None,
    turn: int | None,
    include_ignored: bool,
    found: Scan | None = None,
    *,
    labels: LabelChoice = True,
) -> Status:
    """`found` is a scan of the whole task, if the caller has made one."""
    whole = step is None and turn is None
    if whole and found is None:
        found = scan(task, include=(lambda _: True) if include_ignored else None)
    if found:
        patch = found.patch
    else:
        from cowtask.runner.tasks.steps import patch_of

        patch = patch_of(task, step, turn)
    git = private_git.compare(task, found) if found else private_git.GitWork()
    code = Code(task.state, patch)
    sparing = labels is not True and len(patch) > _ALWAYS_LABELLED and not git.changes
    needs = {} if sparing else code.summary.needs
    others = bases.changed_by_others(task.state.ledger, task.id) if whole and patch else []
    broken = breaks.with_workspace(task, code) if whole else []
    broken += breaks.with_other_tasks(task, code, others)
    asking = breaks.objections(task, broken)
    judged = verdicts.judge(task.state, patch, asking, labels=not sparing)
    judged = git_work.judge_files(task, found, git, judged) if found else judged
    marked = marked_paths(task, patch) if whole else []
    outlook = _outlook(task, patch, marked, others) if whole else {}
    changes = _changes(judged, needs, outlook)
    if sparing and callable(labels) and (wanted := set(labels(changes))):
        judged = verdicts.with_labels(task.state, judged, wanted)
        changes = _changes(judged, needs, outlook)
    lines = git_work.forecast(task, git, patch, judged, asking)
    switch = branches.switch(task, pending=bool(patch or lines)) if whole else None
    activity, position = task.activity, branches.position(task)
    digest = verdicts.digest(patch, git)
    checks = tuple(check.command for check in task.state.settings.checks if whole)
    failed = _failed_checks(task, digest) if checks else ()
    return Status(
        task=task.name,
        workspace=str(task.state.root),
        shadow=task.row.shadow or None,
        isolation=task.row.isolation or None,
        running=activity != "idle",
        activity=activity,
        digest=digest,
        verdict=strictest([*(c.verdict for c in changes), *(line.verdict for line in lines)]),
        changes=changes,
        moved_folders=tuple(
            MovedFolder(path=new, origin=old) for new, old in judged.folders.items()
        ),
        step=step,
        turn=turn,
        git=lines,
        checks=checks,
        failed_checks=tuple(command for command in checks if command in failed),
        marked=tuple(marked),
        unmarkable=conflicts.unmarkable(task.state, patch, outlook.get("conflicts", ())),
        warnings=tuple(warnings(task, found, git)) if found else (),
        begun_on=switch.begun_on if switch else None,
        now_on=switch.now_on if switch else None,
        branch=position.branch,
        base_commit=position.commit,
        behind=position.behind,
        landed_on=branches.landed_on(task) if whole else None,
        breaks=tuple(broken),
        **(_latest_run(task) if whole else {}),
        **(_left_behind(task, found, include_ignored) if found else {}),
    )


def _failed_checks(task: OpenTask, digest: str) -> Sequence[str]:
    from cowtask.runner.state import failed_checks

    return failed_checks.read(task.folder).get(digest, ())


def _latest_run(task: OpenTask) -> dict[str, Any]:
    if (run := latest_run(task)) is None or run.running:
        return {}
    ending = "failed" if run.exit_code else "finished"
    ending = "stopped" if run.stopped else "interrupted" if run.interrupted else ending
    return {"ending": ending, "exit_code": run.exit_code, "resume": run.resume}


Outlook = dict[str, dict[str, list[Any]]]
"""By field of FileChange, and then by path."""


def _outlook(
    task: OpenTask, patch: Patch, marked: list[str], others: list[tuple[str, str]]
) -> Outlook:
    """How the changes stand to the workspace, to other tasks and to the steps."""
    ledger = task.state.ledger
    outlook: Outlook = {"merges": {}, "conflicts": {}, "other_tasks": {}, "steps": {}}
    if not patch:
        return outlook
    # Commit will name an unreadable file of the user's; it must not hide the task's changes.
    with suppress(PermissionError):
        plan = verdicts.plan_commit(task, patch, forecast=True)
        outlook["merges"] = {path: [True] for path in plan.merged}
        outlook["conflicts"] = {path: list(why) for path, why in plan.conflicts.items()}
    for path in marked:
        outlook["conflicts"].setdefault(path, []).append("conflict markers remain")
    for name, path in others:
        outlook["other_tasks"].setdefault(path, []).append(name)
    for path in patch:
        steps = records.uncommitted_steps_at(ledger, task.id, path, task.first_record)
        outlook["steps"][path] = steps
    return outlook


def _changes(
    judged: verdicts.Judged, needs: dict[str, dict[str, list[str]]], outlook: Outlook
) -> tuple[FileChange, ...]:
    return tuple(
        described(
            each,
            needs.get(each.item.path),
            verdict=verdict,
            reasons=reasons,
            **_of_item(outlook, each.item.paths),
        )
        for each, (verdict, reasons) in judged.items
    )


def _of_item(outlook: Outlook, paths: tuple[str, ...]) -> dict[str, Any]:
    fields: dict[str, Any] = {
        field: tuple(sorted({value for path in paths for value in by_path.get(path, ())}))
        for field, by_path in outlook.items()
    }
    return fields | {"merges": bool(fields.get("merges"))}


def _left_behind(task: OpenTask, found: Scan, include_ignored: bool) -> dict[str, Any]:
    opened = [parse_host(text) for text in task.row.options.get("allow_hosts", ())]
    visits = task.row.visits
    visits = [v for v in visits if v.allowed or not any(p.matches(v.host, v.port) for p in opened)]
    masked, withheld = secrets.in_base(task) if task.has_copy else ((), ())
    return {
        "masked": masked,
        "withheld": withheld,
        "ignored": () if include_ignored else _ignored(task, found),
        "special": tuple(sorted(found.special)),
        "outside": written(task.home),
        "hosts": tuple(Host(target=visit.target, allowed=visit.allowed) for visit in visits),
        "unmasked": _unmasked(task),
    }


def _ignored(task: OpenTask, found: Scan) -> tuple[str, ...]:
    """First the files that people will look for: secrets, and those the agent said it edited."""
    named = set(found.edited_secrets)
    for path in task.row.reported_ignored:
        if not found.ignored.keys().isdisjoint((path, *ancestors(path))):
            named.add(path)
    tops = set()
    for path, folder in found.ignored.items():
        only_ignored = [above for above in ancestors(path) if above in found.only_ignored]
        tops.add(f"{only_ignored[-1]}/" if only_ignored else f"{path}/" if folder else path)
    return (*sorted(named), *sorted(tops - named, key=lambda top: (not top.endswith("/"), top)))


def _unmasked(task: OpenTask) -> tuple[str, ...]:
    if not task.has_copy or not task.frozen.rewritten:
        return ()
    with base_ignores(task) as ignores:
        tracked = [path for path in task.frozen.rewritten if ignores.tracks(path)]
    return tuple(p for p in tracked if not contains_mask(read_small(task.frozen, p) or b""))
