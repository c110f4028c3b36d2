"""What an undo, redo, rollback, sync or going back did."""

from typing import TYPE_CHECKING

from cowtask.lazy import dataclass, replace
from cowtask.runner.tasks.task import OpenTask

if TYPE_CHECKING:
    from cowtask.runner.changes.needs import UnmetNeed
    from cowtask.runner.review.breaks import Break
    from cowtask.runner.review.git_work import GitLine


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What an operation changed. With `dry_run`, what it would."""

    action: str
    """undo, redo, rollback, back, sync or resolve."""
    subject: str
    """Such as "checkpoint 2" or "turn 1"; empty for a rollback or a sync."""
    task: str
    paths: tuple[str, ...]
    """One for each change; a moved file has only its new one."""
    targets: tuple[str, ...] = ("copy",)
    """What was written: "workspace", "copy" or both."""
    step: int | None = None
    """The step that records it, for what was done to the copy alone. A sync has `sync_step`."""
    marked: tuple[str, ...] = ()
    """Files in which a sync wrote conflict markers."""
    lost: tuple[str, ...] = ()
    """What a rollback removes that no step holds: "ignored files", "git work" or both.

    `notes` says whether a redo brings these back.
    """
    notes: tuple[str, ...] = ()
    dry_run: bool = False
    commits: int = 0
    """How many commits a sync brought in, or an undo or a redo moved your branch by."""
    sync_step: int | None = None
    """The step that records a sync, by which it can be undone."""
    replayed: int = 0
    """How many of the task's commits a sync replayed on those."""
    unmarkable: tuple[str, ...] = ()
    """Paths in conflict that a sync with markers left as they were, such as binary files."""
    unmet_needs: "tuple[UnmetNeed, ...]" = ()
    """With `only`: where what stays uses what goes, or what comes back uses what does not."""
    breaks: "tuple[Break, ...]" = ()
    """Those that a sync brings into the copy. No status lists them afterwards."""
    git: "tuple[GitLine, ...]" = ()
    """The git work that a rollback drops, with the subjects of its commits."""


def with_step(task: OpenTask, result: Outcome) -> Outcome:
    """After a write to the copy, which made the task's newest step."""
    made = result.paths and not result.dry_run
    return replace(result, step=task.again().row.last_step) if made else result
