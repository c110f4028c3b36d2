"""A task's worktrees as status shows them: a line of git work each, and how to get at them."""

import hashlib
import shlex
from collections.abc import Iterator
from contextlib import suppress

from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.git.work import GitChange, GitWork
from cowtask.runner.tasks import worktree_links as links
from cowtask.runner.tasks.scan import Scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.worktree_links import COPY, TEMPORARY, Places
from cowtask.runner.tasks.worktrees.search import Checkout, find
from cowtask.runner.wording import some
from cowtask.sandbox.confine import isolation
from cowtask.sandbox.confine.home import last_tmpdir
from cowtask.sandbox.paths import parent, within
from cowtask.sandbox.tree import Tree

_GONE = "its folder is gone"
_MOST_WARNINGS = 10


def with_worktrees(task: OpenTask, found: Scan, git: GitWork) -> GitWork:
    """Add a line for each. They are the task's own work, which a new freeze would lose."""
    places = Places(task)
    checkouts = find(places, found)
    if not checkouts:
        return git
    lines = [_line(places, each) for each in checkouts]
    own = any(not each.is_gone or _holds_commits(places, each) for each in checkouts)
    digest = hashlib.sha256(ascii((git.digest, [line.name for line in lines])).encode())
    top = [change for change in git.changes if not change.repository]
    inner = [change for change in git.changes if change.repository]
    return git._replace(
        changes=(*top, *lines, *inner), own_work=git.own_work or own, digest=digest.hexdigest()
    )


def warnings(task: OpenTask, git: GitWork) -> Iterator[str]:
    lines = [change for change in git.changes if change.kind in ("worktree", "clone")]
    for line in lines[:_MOST_WARNINGS]:
        yield _warning(task, line)
    if more := [line.name for line in lines[_MOST_WARNINGS:]]:
        yield f"the task has more git worktrees: {some(more, len(more))}"
    # `git add -A` takes one that is not ignored for a submodule, as it would outside.
    added = {file.path for c in git.changes if not c.repository for file in c.files if file.after}
    if linked := [line.name for line in lines if line.name in added]:
        yield (
            f"the task's git work adds a link to the worktree {some(linked)}, as if it were a"
            " submodule; in your repository that link would lead nowhere"
        )
    # With other work of its own, nobody expects the task to follow the workspace.
    if git.own_work and len(lines) == len(git.changes):
        yield (
            f"while it has a {lines[0].kind} the task keeps its base;"
            f" `task sync {task.name}` brings in your later edits"
        )


def _warning(task: OpenTask, line: GitChange) -> str:
    path, head, level = line.values
    run = f"task run {task.name}{' --no-sandbox' * (level == 'none')} --"
    what = f"the git {line.kind} {line.name}"
    if line.summary.endswith(_GONE):
        if refs.branch_of(head) or not head.isalnum():
            return f"{what} is gone, with whatever was not committed in it"
        keep = f"{run} git branch rescued-{head[:7]} {head}"
        return f"{what} is gone, with whatever was not committed in it; `{keep}` keeps its commits"
    look = f"git -C {shlex.quote(path)} status -vv" if head else f"ls -A {shlex.quote(path)}"
    look = f"{run} {look}" if path.isprintable() else f"{run} git worktree list"
    brings = "only what is committed there on a branch"
    if line.kind == "clone":
        brings = "only the branches that are pushed from there"
    return (
        f"{what} is kept with the task, and is there in its next run or shell: `{look}` shows"
        f" its uncommitted work; `task commit` brings {brings}"
    )


def _line(places: Places, checkout: Checkout) -> GitChange:
    """Its `values` are its path in the next run, its HEAD, and the isolation of that run."""
    task, (kind, folder, git, on_host) = places.task, checkout
    level = task.row.isolation
    if folder is None:
        name = path = links.named_folder(places, git or "")
        if on_host and not isolation.named(level).shares(path):
            level = isolation.UNCONFINED.name
    else:
        name = path = places.layout(level).seen(folder) or str(task.folder / folder)
        if within(folder, COPY):
            name = folder[len(COPY) + 1 :]
        elif not isolation.named(level).has_mounts and within(folder, TEMPORARY[0]):
            link = last_tmpdir(task.runtime)
            name = link + folder[len(TEMPORARY[0]) :] if link else path
    head = places.line(f"{git}/HEAD") if git else ""
    facts = [_position(head), _GONE if checkout.is_gone else _uncommitted(places, checkout)]
    summary = "; ".join(filter(None, facts))
    return GitChange(
        "clone" if kind == "clone" else "worktree",
        name,
        summary,
        stays=True,
        values=(path, head, level),
    )


def _position(head: str) -> str:
    if not head:
        return "git has forgotten it"
    if not head.startswith(refs.SYMBOLIC):
        return f"detached at {head[:7]}"
    # In a reftable repository the file holds a name that no branch can have.
    branch = refs.branch_of(head)
    return f"on branch {refs.short(branch)}" if branch and refs.valid_name(branch) else "kept"


def _uncommitted(places: Places, checkout: Checkout) -> str:
    from cowtask.runner.tasks.worktrees import work

    if checkout.git is None:
        return ""
    try:
        with Tree(checkout.on_host or places.tree.folder(checkout.folder or "")) as files:
            if paths := sorted(work.edits(places, files, checkout.git)):
                return f"uncommitted work in {some(paths)}"
        return "may hold staged work" if work.may_have_staged(places, checkout.git) else ""
    except (Unreadable, OSError):
        return "may hold uncommitted work"


def _holds_commits(places: Places, checkout: Checkout) -> bool:
    """Whether only the HEAD of a worktree that is gone leads to its commits."""
    from cowtask.runner.tasks.worktrees import work

    entry = checkout.git or ""
    head = places.line(f"{entry}/HEAD")
    with suppress(Unreadable):
        named = work.named_commits(places, parent(parent(entry)))
        return not head.startswith(refs.SYMBOLIC) and head not in named
    return True
