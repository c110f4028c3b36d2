"""What a person should know about a task that is no change to a file or to git."""

from collections.abc import Iterator

from cowtask.runner.git.work import GitWork
from cowtask.runner.review.filtered import filter_warnings
from cowtask.runner.review.rights import rights_left_behind
from cowtask.runner.tasks import other_vcs, secrets
from cowtask.runner.tasks.scan import Scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.worktrees import report


def warnings(task: OpenTask, found: Scan, git: GitWork) -> Iterator[str]:
    """Whole sentences, each with the way out where there is one."""
    yield from secrets.warnings(task)
    yield from report.warnings(task, git)
    yield from rights_left_behind(task, found)
    yield from other_vcs.summaries(task, found.other_vcs)
    if task.has_copy:
        yield from task.sparse.warnings()
    yield from filter_warnings(task, found)
