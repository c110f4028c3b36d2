"""A task's worktrees as status shows them: a line of git work each, and how to get at them."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress

from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.git.work import GitChange, GitWork
from cowtask.runner.tasks import worktree_links as links
from cowtask.runner.tasks.scan import Scan
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.tasks.worktree_links import COPY, TEMPORARY, Places
from cowtask.runner.tasks.worktrees.search import NOUNS, Checkout, find
from cowtask.runner.wording import counted, shell_word, some
from cowtask.sandbox.confine import isolation
from cowtask.sandbox.confine.home import last_tmpdir
from cowtask.sandbox.paths import parent, within
from cowtask.sandbox.tree import Tree

_GONE = "its folder is gone"
_MOST_WARNINGS = 10
_SHOWS_WORK = {".jj": "jj diff -R {}", ".hg": "hg status --cwd {}", ".sl": "sl status --cwd {}"}


def with_worktrees(task: OpenTask, found: Scan, git: GitWork) -> GitWork:
    """Add a line for each worktree and clone. They are work that a new freeze would lose."""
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
        if line.commits and not line.summary.endswith(_GONE):
            yield _branch_warning(task, line)
    if more := [line.name for line in lines[_MOST_WARNINGS:]]:
        yield f"the task has more worktrees: {some(more, len(more))}"
    # `git add -A` takes one that is not ignored for a submodule, as it would outside.
    added = {file.path for c in git.changes if not c.repository for file in c.files if file.after}
    if linked := [line.name for line in lines if line.name in added]:
        yield (
            f"the task's git work adds a link to the worktree {some(linked)}, as if it were a"
            " submodule; in your repository that link would lead nowhere"
        )
    # A task with other git work is expected to keep its base, so that needs no warning.
    if git.own_work and len(lines) == len(git.changes):
        yield (
            f"while it has a {lines[0].kind} the task keeps its base;"
            f" `task sync {task.name}` brings in your later edits"
        )


def _noun(kind: str, system: str) -> str:
    return "Mercurial clone" if kind == "clone" else NOUNS[system]


def _branch_warning(task: OpenTask, line: GitChange) -> str:
    _, head, level, _ = line.values
    return (
        f"the git worktree {line.name} has {counted(len(line.commits), 'commit')} on no branch,"
        f" which `task commit` does not bring; `{_run(task, level)} git branch"
        f" rescued-{head[:7]} {head}` makes a branch that it does bring"
    )


def _run(task: OpenTask, level: str) -> str:
    return f"task run {task.name}{' --no-sandbox' * (not isolation.named(level).confines)} --"


def _warning(task: OpenTask, line: GitChange) -> str:
    path, head, level, system = line.values
    run = _run(task, level)
    if system != ".git":
        look = f"{run} {_SHOWS_WORK[system].format(shell_word(path))}"
        return (
            f"the {_noun(line.kind, system)} {line.name} is kept with the task, and is there in its"
            " next run or shell; `task commit` brings none of its files"
            + (f", and `{look}` shows its uncommitted work" if path.isprintable() else "")
        )
    what = f"the git {line.kind} {line.name}"
    if line.summary.endswith(_GONE):
        if refs.branch_of(head) or not head.isalnum():
            return f"{what} is gone, with whatever was not committed in it"
        keep = f"{run} git branch rescued-{head[:7]} {head}"
        return f"{what} is gone, with whatever was not committed in it; `{keep}` keeps its commits"
    look = f"git -C {shell_word(path)} status -vv" if head else f"ls -A {shell_word(path)}"
    look = f"{run} {look}" if path.isprintable() else f"{run} git worktree list"
    brings = "only what is committed there on a branch"
    if line.kind == "clone":
        brings = "only the branches that are pushed from there"
    return (
        f"{what} is kept with the task, and is there in its next run or shell: `{look}` shows"
        f" its uncommitted work; `task commit` brings {brings}"
    )


def _line(places: Places, checkout: Checkout) -> GitChange:
    """Its `values` are its path in the next run, its HEAD, that run's isolation, and its system."""
    task, (kind, folder, git, on_host, system) = places.task, checkout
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
    commits = _commits_on_no_branch(places, checkout, head)
    facts = [
        _position(head) if system == ".git" else f"a {_noun(kind, system)}",
        f"{counted(len(commits), 'commit')} on no branch" if commits else "",
        _GONE if checkout.is_gone else _uncommitted(places, checkout),
    ]
    summary = "; ".join(filter(None, facts))
    return GitChange(
        "clone" if kind == "clone" else "worktree",
        name,
        summary,
        commits,
        stays=True,
        values=(path, head, level, system),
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


def _commits_on_no_branch(places: Places, checkout: Checkout, head: str) -> tuple[str, ...]:
    """The subjects of the commits that only a worktree's detached HEAD leads to."""
    from cowtask.runner.tasks.worktrees import work

    if parent(parent(checkout.git or "")) == f"{COPY}/.git" and checkout.kind == "worktree":
        with suppress(Unreadable, OSError):
            return work.commits_on_no_branch(places, head)
    return ()


def _holds_commits(places: Places, checkout: Checkout) -> bool:
    """Whether only the HEAD of a worktree that is gone leads to its commits."""
    from cowtask.runner.tasks.worktrees import work

    entry = checkout.git or ""
    head = places.line(f"{entry}/HEAD")
    with suppress(Unreadable):
        named = work.named_commits(places, parent(parent(entry)))
        return not head.startswith(refs.SYMBOLIC) and head not in named
    return True
