"""Where tasks meet git: the private `.git`, and what the command did in it."""

from dataclasses import dataclass
from pathlib import Path

from cowtask.runner.git.work import GitWork as GitWork
from cowtask.runner.git.work import Verdict
from cowtask.runner.state.state import State
from cowtask.runner.tasks.opened import OpenTask
from cowtask.runner.tasks.scan import Scan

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


def objects_folder(state: State) -> Path:
    return state.folder / "objects"


def _places(copy: Path) -> tuple[Path, Path]:
    return copy / PARTS[0], copy / PARTS[1]


def fingerprint(state: State) -> str:
    from cowtask.runner.git import private

    return private.fingerprint(state.root)


def make(state: State, copy: Path) -> None:
    from cowtask.runner.git import private

    private.make_private(state.root, *_places(copy), objects_folder(state))


def fork(task: OpenTask, copy: Path) -> None:
    from cowtask.runner.git import private

    private.fork_private(*_places(task.copy_folder), *_places(copy))


def compare(task: OpenTask, found: Scan) -> GitWork:
    if not task.has_copy:
        return GitWork()
    from cowtask.runner.git.compare import compare

    return compare(*_places(task.copy_folder), objects_folder(task.state), found.nested_git)


def lines(task: OpenTask, work: GitWork) -> tuple[GitLine, ...]:
    return tuple(
        GitLine(
            kind=change.kind,
            name=change.name,
            summary=change.summary,
            commits=change.commits,
            verdict=change.verdict,
            reasons=change.reasons,
            repository=change.repository,
        )
        for change in work.changes
    )
