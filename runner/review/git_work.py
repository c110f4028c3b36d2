"""The task's git work as status shows it, and what a commit does with each line."""

import stat
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from cowtask.lazy import NamedTuple, dataclass, field, replace
from cowtask.runner.changes.labels import FileChange
from cowtask.runner.changes.moves import ListedChange
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import LARGE, DiskFolder, Unreadable, ViewFolder, read
from cowtask.runner.git.private.record import load_modules, record_of
from cowtask.runner.git.work import GitChange
from cowtask.runner.git.work import GitWork as GitWork
from cowtask.runner.patch import Patch, is_file
from cowtask.runner.review import filtered, verdicts
from cowtask.runner.settings.model import Verdict
from cowtask.runner.state import records
from cowtask.runner.state.journal import FollowUp
from cowtask.runner.tasks import branches, other_vcs
from cowtask.runner.tasks.ignores import copy_ignores
from cowtask.runner.tasks.private_git import PARTS, record_folder
from cowtask.runner.tasks.scan import Scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.sandbox.tree import read_small

if TYPE_CHECKING:
    from cowtask.runner.git.transfer.plan import LineResult, TransferPlan


# Searching the bytes of an index for more files than this costs more than reading HEAD.
_MOST_SEARCHES = 200
_REBASED = "the commits are rebased on your branch"


@dataclass(frozen=True, kw_only=True)
class GitLine:
    """Something that the command did in git."""

    kind: str
    name: str
    summary: str
    commits: tuple[str, ...]
    """The subjects of the incoming commits, newest first."""
    verdict: Verdict
    reasons: tuple[str, ...]
    repository: str
    """The path of its work tree; empty for the workspace's own."""
    stays: bool = False
    """No commit brings it over."""
    result: str | None = None
    """In a commit: applied, diverted (to the task's branch), held (by policy) or left."""
    note: str = ""
    """Why it was diverted or left."""
    diverted_to: str = ""
    """The branch that takes the commits in place of `name`."""
    forecast: str | None = None
    """In a status: diverted, rebased or left, if a commit would do that now. `note` says why."""
    changes: tuple[FileChange, ...] = ()
    """Every path that the commits change, or that is staged."""
    commit_ids: tuple[str, ...] = field(default=(), compare=False)
    """In the order of `commits`. Those of a landing's dry run differ from the real ones."""


class GitCommit(NamedTuple):
    """What a commit does with the git work. `plan` is None if it writes nothing."""

    lines: tuple[GitLine, ...] = ()
    plan: "TransferPlan | None" = None
    head: str | None = None
    """What the workspace's HEAD becomes, if it changes."""

    def names(self, *verdicts: Verdict) -> list[str]:
        """The lines that are brought over and have one of these verdicts."""
        return [
            "git "
            + (f"branch {line.diverted_to}" if line.diverted_to else f"{line.kind} {line.name}")
            + (line.repository and f" in {line.repository}")
            for line in self.lines
            if line.result in ("applied", "diverted") and line.verdict in verdicts
        ]


def lines(task: OpenTask, work: GitWork, files: Patch) -> tuple[GitLine, ...]:
    """The lines of status without their forecast, for which no other file need be judged."""
    _, changes = _reviewed(task, work, files)
    return tuple(as_line(*each) for each in changes.items())


def judge_files(
    task: OpenTask, found: Scan, work: GitWork, judged: verdicts.Judged, *, files_only: bool = False
) -> verdicts.Judged:
    """Add to the files' verdicts what follows from version control.

    `files_only` says that the commit brings no git work over.
    """
    items = [each.item for each, _ in judged.items]
    if not (items and task.has_copy):
        return judged
    judged = verdicts.with_stashes(judged, work).objecting(filtered.objections(task, items))
    others = other_vcs.own_work(task, found.other_vcs)
    may_keep = others or any(line.files or line.may_hide_work for line in work.changes)
    if not (may_keep or _may_revert(task, items)):
        return judged
    from cowtask.runner.review import git_verdicts, keepers

    git = git_verdicts.reviewed(task, work, found.patch)
    work = work._replace(changes=tuple(each.line for each in git))
    losses = keepers.find(task, found.patch, items, git, others)
    stashed = verdicts.in_stashes(work)
    kept = {path: keeper.lines for path, keeper in losses.items() if keeper.lines}
    judged = judged.objecting(
        (path, verdicts.perhaps_kept_by(keeper.perhaps) if keeper.perhaps else verdicts.DISCARDED)
        for path, keeper in losses.items()
        if not keeper.lines
        # A stash is named as the keeper already.
        and (keeper.perhaps or not stashed(path))
    )
    while kept:
        arriving = set() if files_only else _arriving(task, work, judged.paths("deny"))
        stranded = [path for path, lines in kept.items() if arriving.isdisjoint(lines)]
        if not stranded:
            break
        # Denying a file can keep further commits in the copy, so the rest is looked at again.
        judged = judged.objecting(
            (path, verdicts.kept_by(kept.pop(path)[0], arrives=False)) for path in stranded
        )
    return judged.objecting(
        (path, verdicts.kept_by(next(filter(arriving.__contains__, lines)), arrives=True))
        for path, lines in kept.items()
    )


def _may_revert(task: OpenTask, items: Sequence[ListedChange]) -> bool:
    """Whether git may have put a file back to a staged version. This loads no git library."""
    git, record = (task.copy_folder / part for part in PARTS)
    files = {c.path: c.after for c in items if c.before and c.after and is_file(c.after)}
    for name, folder in {"": "", **load_modules(record)}.items() if files else ():
        base = DiskFolder(record_of(record, name))
        with suppress(Unreadable):
            first, now = base.entries("").get("index"), DiskFolder(git).entries(folder).get("index")
            if not (first and now) or first.mtime == now.mtime:
                continue
            if len(files) > _MOST_SEARCHES:
                return True
            from cowtask.runner.git.formats.index import blob_id

            index, store = read(base, "index", LARGE) or b"", task.state.store
            texts = (store.read(each, path) for path, each in files.items() if store.fits(each))
            forms = (form for text in texts for form in {text, text.replace(b"\r\n", b"\n")})
            if any(bytes.fromhex(blob_id(form)) in index for form in forms):
                return True
    return False


def _arriving(task: OpenTask, work: GitWork, pending: Collection[str]) -> set[GitChange]:
    """The lines that a commit with `--approve` brings over, under their own name or another."""
    with suppress(OSError):
        outcomes = _planned(task, work, pending, True, forecast=True)[1]
        return {each.change for each in outcomes if each.result == "applied" or each.diverted_to}
    return set()


def forecast(
    task: OpenTask, work: GitWork, files: Patch, judged: verdicts.Judged, asking: Sequence[str] = ()
) -> tuple[GitLine, ...]:
    """The lines of status, which also say what a full commit would divert or leave."""
    work, changes = _reviewed(task, work, files, asking)
    foreseen = {change: as_line(change, listed) for change, listed in changes.items()}
    going = [c for c in work.changes if not c.stays and c.verdict != "deny" and c.kind != "objects"]

    def foresee(approve: bool, pending: set[str], unless: str) -> None:
        for change, result, note, to in _planned(task, work, pending, approve, forecast=True)[1]:
            if change in going and result in ("diverted", "left") and not foreseen[change].forecast:
                why = note.removesuffix(f", so the commits are on {to}") + unless
                line = replace(foreseen[change], forecast=result, note=why, diverted_to=to)
                rebases = task.state.settings.rebase and not change.repository
                if rebases and refs.is_task_branch(to, task.name) and not branches.switch(task):
                    line = replace(line, forecast="rebased", note=_REBASED, diverted_to="")
                foreseen[change] = line

    # Commit will name a file that it cannot read; that must not hide the task's changes.
    with suppress(OSError):
        if going:
            foresee(True, judged.paths("deny"), "")
        if going and (judged.paths("ask") or any(change.verdict == "ask" for change in going)):
            going = [change for change in going if change.verdict == "pass"]
            foresee(False, judged.paths("ask", "deny"), " without `--approve`")
    return tuple(foreseen.values())


def left(work: GitWork, why: str) -> GitCommit:
    """For a commit that applies files only."""
    return GitCommit(tuple(as_line(change, (), "left", why) for change in work.changes))


def plan(
    task: OpenTask,
    work: GitWork,
    files: Patch,
    pending: Collection[str],
    *,
    approve: bool,
    asking: Sequence[str],
    dry_run: bool,
) -> GitCommit:
    """For a full commit of the patch `files`, which leaves the paths in `pending` in the copy."""
    if not work.changes:
        return GitCommit()
    work, changes = _reviewed(task, work, files, asking)
    made, outcomes = _planned(task, work, pending, approve, forecast=dry_run)
    applied = (each.change for each in outcomes if each.result == "applied")
    heads = (c.values[0] for c in applied if c.kind == "head" and not c.repository)
    return GitCommit(
        tuple(as_line(change, changes[change], *rest) for change, *rest in outcomes),
        made if made["repositories"] else None,
        next(heads, None),
    )


def _planned(
    task: OpenTask, work: GitWork, pending: Collection[str], approve: bool, *, forecast: bool
) -> "tuple[TransferPlan, list[LineResult]]":
    from cowtask.runner.git.transfer import prepare
    from cowtask.runner.git.transfer.plan import FileCommit

    taken_back = records.paths_taken_back(task.state.ledger, task.id, task.first_record)
    with copy_ignores(task) as ignores:
        choice = FileCommit(
            task.name,
            approve,
            withheld=lambda path: "is held" if path in pending else None,
            content=lambda path: _content(task, path),
            taken_back=taken_back.__contains__,
            ignored=lambda path: ignores.ignored(path, False),
            copy=ViewFolder(task.shadow),
            forecast=forecast,
        )
        return prepare.plan(work, task.state.root, record_folder(task), choice)


def prepare(transfer: GitCommit) -> list[FollowUp]:
    """Add the objects. What is returned moves the refs, once the commit point is passed."""
    if transfer.plan is None:
        return []
    from cowtask.runner.git.transfer.prepare import prepare

    prepare(transfer.plan)
    return [("git", [transfer.plan, [line.note for line in transfer.lines]])]


def _reviewed(
    task: OpenTask, work: GitWork, files: Patch, asking: Sequence[str] = ()
) -> tuple[GitWork, dict[GitChange, tuple[FileChange, ...]]]:
    if not asking and not any(change.has_diff for change in work.changes):
        return work, dict.fromkeys(work.changes, ())
    from cowtask.runner.review.git_verdicts import reviewed

    changes = {each.line: each.changes for each in reviewed(task, work, files, asking)}
    return work._replace(changes=tuple(changes)), changes


def as_line(
    change: GitChange,
    changes: tuple[FileChange, ...],
    result: str | None = None,
    note: str = "",
    to: str = "",
) -> GitLine:
    return GitLine(
        kind=change.kind,
        name=change.name,
        summary=change.summary,
        commits=change.commits,
        verdict=change.verdict,
        reasons=change.reasons,
        repository=change.repository,
        stays=change.stays,
        result=result,
        note="" if result == "held" else note,
        diverted_to=to,
        changes=changes,
        commit_ids=change.gained or change.oids,
    )


def _content(task: OpenTask, path: str) -> tuple[int, bytes] | None:
    found = task.shadow.find(path)
    if found is None:
        return task.sparse.content(path)
    if found.stat.is_folder or found.stat.is_special:
        return None
    if found.stat.is_link:
        return stat.S_IFLNK, found.tree.link_target(path)
    mode = 0o100755 if found.stat.mode & stat.S_IXUSR else 0o100644
    # Git takes no larger file from the copy, so a larger one differs from every commit's.
    return mode, read_small(task.shadow, path, 1 << 29) or b"\0" * bool(found.stat.size)
