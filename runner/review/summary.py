"""What the end of a run needs to know of a task, without loading the parsers and the policy."""

from cowtask.runner.git.work import GitWork
from cowtask.runner.review.warnings import warnings
from cowtask.runner.tasks import branches, private_git
from cowtask.runner.tasks.scan import Scan, scan
from cowtask.runner.tasks.task import OpenTask


def task_warnings(task: OpenTask) -> tuple[str, ...]:
    found = scan(task)
    return warnings_of(task, found, private_git.compare(task, found))


def scan_if_notable(task: OpenTask) -> Scan | None:
    """A scan of the task, unless it has no changes, no git work and no warnings."""
    found = scan(task)
    if found.patch:
        return found
    git = private_git.compare(task, found)
    return found if git.changes or warnings_of(task, found, git) else None


def warnings_of(task: OpenTask, found: Scan, git: GitWork) -> tuple[str, ...]:
    switch = branches.switch(task, pending=bool(found.patch or git.changes))
    return (*([switch.warning] if switch else ()), *warnings(task, found, git))
