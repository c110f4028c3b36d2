"""Policy on the files that a new git stash holds."""

from collections.abc import Callable

from cowtask.runner.git.work import GitWork
from cowtask.runner.policy import Judgement, strictest
from cowtask.runner.review import judging
from cowtask.sandbox.paths import ancestors, join

STASHED = Judgement("ask", ("edits to it, maybe yours, are in a git stash that stays in the copy",))


def minding_stashes(files: judging.Judged, work: GitWork) -> judging.Judged:
    """Ask about the files that a new stash holds: it takes the user's uncommitted edits too."""
    stashed, items = in_stashes(work), []
    for labelled, judgement in files.items:
        if any(map(stashed, labelled.item.paths)):
            verdict = strictest((judgement.verdict, STASHED.verdict))
            judgement = Judgement(verdict, judgement.reasons + STASHED.reasons)
        items.append((labelled, judgement))
    return files._replace(items=items)


def in_stashes(work: GitWork) -> Callable[[str], bool]:
    """What lies above or beneath a stashed path counts too, since it cannot change alone."""
    held = {join(c.repository, path).rstrip("/") for c in work.changes for path in c.stashed}
    above = {folder for path in held for folder in ancestors(path)}
    return lambda path: path in above or not held.isdisjoint(("", path, *ancestors(path)))
