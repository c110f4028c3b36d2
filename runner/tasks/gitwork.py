"""Where tasks meet git: the private `.git`, and what the command did in it."""

import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from cowtask.runner.apply.journal import Sequel
from cowtask.runner.git.work import GitChange
from cowtask.runner.git.work import GitWork as GitWork
from cowtask.runner.patches.entry import Patch
from cowtask.runner.settings.model import Verdict
from cowtask.runner.state.records import BACK, ROLLBACK, UNDO
from cowtask.runner.state.state import State
from cowtask.runner.tasks.counting import copy_ignores
from cowtask.runner.tasks.opened import OpenTask
from cowtask.runner.tasks.scan import Scan
from cowtask.sandbox.tree import read_small

if TYPE_CHECKING:
    from cowtask.runner.git.transfer.plans import Plan
    from cowtask.runner.review.judging import Judged

PARTS = ("files/.git", "git")
"""The private `.git` and the record of its start, from a copy's folder."""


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


class Transfer(NamedTuple):
    """What a commit does with the git work. `plan` is None if it writes nothing."""

    lines: tuple[GitLine, ...] = ()
    plan: "Plan | None" = None

    def names(self, *verdicts: Verdict) -> list[str]:
        """The lines that are brought over and have one of these verdicts."""
        return [
            "git "
            + (f"branch {line.diverted_to}" if line.diverted_to else f"{line.kind} {line.name}")
            + (line.repository and f" in {line.repository}")
            for line in self.lines
            if line.result in ("applied", "diverted") and line.verdict in verdicts
        ]


def objects_folder(state: State) -> Path:
    return state.folder / "objects"


def _places(copy: Path) -> tuple[Path, Path]:
    return copy / PARTS[0], copy / PARTS[1]


def fingerprint(state: State) -> str:
    from cowtask.runner.git.private import making

    return making.fingerprint(state.root)


def make(task: OpenTask, copy: Path) -> None:
    """Give a task's next copy its `.git`. The task has no git work of its own."""
    from cowtask.runner.git.private import making

    state = task.state
    others = state.ledger.value("SELECT 1 FROM tasks WHERE delta IS NOT NULL AND id != ?", task.id)
    making.make_private(state.root, *_places(copy), objects_folder(state), alone=not others)


def fork(task: OpenTask, copy: Path) -> None:
    from cowtask.runner.git.private import making

    making.fork_private(*_places(task.copy_folder), *_places(copy))


def compare(task: OpenTask, found: Scan) -> GitWork:
    if not task.has_copy:
        return GitWork()
    from cowtask.runner.git.formats.folder import ViewFolder
    from cowtask.runner.git.reading.compare import compare
    from cowtask.runner.git.reading.repositories import Views

    views = Views(task.state.root, ViewFolder(task.shadow), ViewFolder(task.frozen))
    return compare(*_places(task.copy_folder), objects_folder(task.state), found.nested_git, views)


def lines(task: OpenTask, work: GitWork) -> tuple[GitLine, ...]:
    """The lines of status, with policy's verdict on what the commits change."""
    return tuple(map(_line, _judged(task, work).changes))


def minding_stashes(files: "Judged", work: GitWork) -> "Judged":
    """The verdicts on files, made to ask where a new stash holds edits to them."""
    if not any(change.stashed for change in work.changes):
        return files
    from cowtask.runner.review import gitpolicy

    return gitpolicy.minding_stashes(files, work)


def left(work: GitWork, why: str) -> Transfer:
    """For a commit that applies files only."""
    return Transfer(tuple(_line(change, "left", why) for change in work.changes))


def plan(
    task: OpenTask, work: GitWork, pending: Patch, *, approve: bool, asking: Sequence[str]
) -> Transfer:
    """For a full commit, which leaves the changes in `pending` in the copy."""
    if not work.changes:
        return Transfer()
    from cowtask.runner.git.transfer import bringing
    from cowtask.runner.git.transfer.plans import Choice

    with copy_ignores(task) as ignores:
        choice = Choice(
            task.name,
            approve,
            withheld=lambda path: "is held" if path in pending else None,
            content=lambda path: _content(task, path),
            taken_back=_taken_back(task),
            ignored=lambda path: ignores.ignored(path, False),
        )
        record = _places(task.copy_folder)[1]
        made, outcomes = bringing.plan(_judged(task, work, asking), task.state.root, record, choice)
    return Transfer(
        tuple(_line(*each) for each in outcomes), made if made["repositories"] else None
    )


def prepare(transfer: Transfer) -> list[Sequel]:
    """Add the objects. What is returned moves the refs, once the commit point is passed."""
    if transfer.plan is None:
        return []
    from cowtask.runner.git.transfer.bringing import prepare

    prepare(transfer.plan)
    return [("git", [transfer.plan, [line.note for line in transfer.lines]])]


def finish(state: State, arguments: Any) -> None:
    from cowtask.runner.git.transfer.finishing import finish

    made, foreseen = arguments
    for part in made["repositories"]:
        # The workspace may have been moved since a kill.
        part["worktree"] = str(state.root / part["name"])
    for note in finish(made):
        if note not in foreseen:
            state.observer.notice(note)


def _judged(task: OpenTask, work: GitWork, asking: Sequence[str] = ()) -> GitWork:
    if not work.changes:
        return work
    from cowtask.runner.review.gitpolicy import judged

    return judged(task.state, _places(task.copy_folder)[1], work, asking)


def _line(change: GitChange, result: str | None = None, note: str = "", to: str = "") -> GitLine:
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
    )


def _content(task: OpenTask, path: str) -> tuple[int, bytes] | None:
    found = task.shadow.find(path)
    if found is None or found.stat.is_folder or found.stat.is_special:
        return None
    if found.stat.is_link:
        return stat.S_IFLNK, found.tree.link_target(path)
    mode = 0o100755 if found.stat.mode & stat.S_IXUSR else 0o100644
    # Git takes no larger file from the copy, so a larger one differs from every commit's.
    return mode, read_small(task.shadow, path, 1 << 29) or b"\0" * bool(found.stat.size)


def _taken_back(task: OpenTask) -> Callable[[str], bool]:
    rows = task.state.ledger.rows(
        "SELECT DISTINCT path FROM records JOIN changes ON record = id"
        " WHERE task = ? AND id >= ? AND kind IN (?, ?, ?)",
        *(task.id, task.first_record, UNDO, ROLLBACK, BACK),
    )
    return {path for (path,) in rows}.__contains__
