"""The branch on which a task was begun, how far it has moved, and whether the user has left it.

A commit writes into whatever is checked out, so work that was meant for one branch can land on
another. Two things say where a task belongs: the HEAD that its base was frozen at, and the branch
that its row remembers. That branch outlasts a new freeze once the task was committed, since its
next run usually goes on with the same work. A sync changes neither. After a commit, the task
remembers the branch that it went to.
"""

from collections.abc import Mapping
from contextlib import suppress

from cowtask.lazy import NamedTuple
from cowtask.runner.errors import DamageError
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import DiskFolder, Unreadable
from cowtask.runner.git.private.record import load_state
from cowtask.runner.state import records, summaries, task_rows
from cowtask.runner.state.task_rows import Branch
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.task import OpenTask


class Switch(NamedTuple):
    """Each side is a branch's name, or says where HEAD is detached."""

    task: str
    begun_on: str
    now_on: str

    @property
    def warning(self) -> str:
        return (
            f"task {self.task} was begun on {self.begun_on},"
            f" but the workspace is now on {self.now_on}, where its files would be committed"
        )

    @property
    def note(self) -> str:
        return (
            f"task {self.task} was begun on {self.begun_on}, but the workspace is on {self.now_on}"
        )


class Position(NamedTuple):
    """Where a task began, and how many commits that branch has gained. None in a plain folder."""

    branch: str | None = None
    """The name of a branch or a tag, or the start of a commit's id."""
    commit: str | None = None
    behind: int | None = None


def position(task: OpenTask, users: Mapping[str, str] | None = None) -> Position:
    """`users` are the user's refs, if the caller has read them."""
    origin, dirs = task.row.origin, user_repository.git_dirs(task.state.root)
    with suppress(DamageError, Unreadable):
        base = load_state(private_git.record_folder(task)) if task.has_copy else None
        if not (dirs and base and base.head) or "reftable" in base.refs:
            return Position(origin.name if origin else None)
        start = (base.start or base.tip or "").removeprefix(refs.NO_OBJECT) or None
        users = refs.real_refs(dirs) if users is None else users
        # After a landing, the base may be on a branch that only the copy has.
        heads = (base.head, task.row.branch.head if task.row.branch else "")
        ref = next((r for r in map(refs.branch_of, heads) if r in users), refs.branch_of(base.head))
        if origin:
            name, tip = origin.name, refs.resolve(users.get(origin.ref), users) or start
        elif ref:
            name, tip = refs.short(ref), users.get(ref) or start
        else:
            name, tip = base.head[:7], refs.resolve(user_repository.head(dirs.git), users)
        return Position(name, start, commits_between(task, start, tip))
    return Position()


def commits_between(task: OpenTask, old: str | None, new: str | None) -> int | None:
    """How many of the user's commits `new` has beyond `old`; None if they cannot be read."""
    if new in (None, old):
        return 0
    count: int | None = task.state.cache.get(key := f"commits {old} {new}")
    if count is None and (dirs := user_repository.git_dirs(task.state.root)):
        from cowtask.runner.git.store import create_store, open_store

        record, shared = private_git.record_folder(task), private_git.objects_folder(task.state)
        with suppress(Unreadable, OSError):
            if not (record / "store/HEAD").exists():
                create_store(
                    record, [shared], refs.read_shallow(DiskFolder(dirs.common, trusted=True))
                )
            with open_store(record, real=dirs) as store:
                count = len(store.commits(new or "", {old} if old else ()))
            task.state.cache.put(key, count)
    return count


def switch(task: OpenTask, *, pending: bool = True) -> Switch | None:
    """None if the user is where the task was begun. The base counts only if work is `pending`."""
    dirs = _repository(task)
    if dirs is None or not (now := user_repository.head(dirs.git)):
        return None
    remembered = task.row.branch.head if task.row.branch else ""
    for begun in (not task.row.origin and remembered, pending and _followed_head(task, remembered)):
        if begun and begun != now and not _moved_on(dirs, begun, now):
            return Switch(task.name, _named(begun), _named(now))
    return None


def landed_on(task: OpenTask) -> str | None:
    """The branch that has a task's commits from `--branch`, if the user still has it."""
    ref = summaries.landed_ref(task.state.ledger, task.id)
    with suppress(Unreadable):
        if ref and (dirs := user_repository.git_dirs(task.state.root)):
            return refs.short(ref) if ref in refs.real_refs(dirs) else None
    return None


def before_following(task: OpenTask) -> None:
    """A run is about to freeze a new base for a task that has nothing of its own."""
    known = task.row.branch or Branch("", False)
    if known.committed or records.newest_checkpoint(task.state.ledger, task.id):
        # A task that an earlier release committed has no branch in its row.
        if head := known.head or _base_head(task):
            _remember(task, head, committed=True)
    elif dirs := _repository(task):
        _remember(task, user_repository.head(dirs.git), committed=False)


def after_commit(task: OpenTask, new_head: str | None) -> None:
    """`new_head` is where the commit is about to put the user's HEAD, if it moves it."""
    dirs = _repository(task)
    if head := new_head or (dirs and user_repository.head(dirs.git)):
        _remember(task, head, committed=True)


def _remember(task: OpenTask, head: str, *, committed: bool) -> None:
    if (branch := Branch(head, committed)) != task.row.branch:
        task_rows.update(task.state.ledger, task.id, branch=branch)


def _repository(task: OpenTask) -> user_repository.GitDirs | None:
    """A workspace may be a folder within a repository."""
    top = user_repository.top_level(task.state.root)
    return user_repository.git_dirs(top) if top else None


def _base_head(task: OpenTask) -> str:
    with suppress(DamageError):  # Status reports the damage.
        if task.has_copy and (base := load_state(private_git.record_folder(task))):
            # A reftable's HEAD file names no real branch, so there only the remembered one tells.
            return "" if "reftable" in base.refs else base.head
    return ""


def _followed_head(task: OpenTask, remembered: str) -> str:
    """A landing leaves the base on the copy's own branch, which the user never had."""
    head, landings = _base_head(task), records.landings(task.state.ledger, task.id)
    return remembered if landings and remembered and not task.row.origin else head


def _moved_on(dirs: user_repository.GitDirs, begun: str, now: str) -> bool:
    """Whether a detached HEAD got here without a checkout, as it does by the user's own commits."""
    if refs.branch_of(begun) or refs.branch_of(now):
        return False
    for line in reversed(user_repository.text_of(dirs.git / "logs/HEAD").splitlines()):
        if line.partition("\t")[2].startswith("checkout:"):
            return False
        if line.startswith(begun):
            return True
    return False


def _named(head: str) -> str:
    branch = refs.branch_of(head)
    return refs.short(branch) if branch else f"a detached HEAD at {head[:7]}"
