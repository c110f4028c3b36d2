"""Commits that a bare `task commit` has diverted to the task's branch, for a landing to finish.

Their files are in the workspace already. The branch's reflog tells that a commit put them there, so
this also works for those that an earlier release diverted.
"""

from typing import NamedTuple

from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import refs
from cowtask.runner.git.transfer.plan import Move
from cowtask.runner.state import records
from cowtask.runner.tasks.commits.branch_move import checked_out
from cowtask.runner.tasks.commits.own_work import OwnWork
from cowtask.runner.tasks.commits.replay import Edit, Replay
from cowtask.runner.tasks.commits.repository import Repository
from cowtask.runner.tasks.commits.versions import Conflict


class Diverted(NamedTuple):
    replay: Replay
    removal: Move
    """That of the task's branch, which has served its purpose."""


def replayed(repository: Repository, own: OwnWork, onto: str | None) -> Diverted | None:
    """None if there are none, or if the user has since committed or discarded their changes."""
    store, committer = repository.store, repository.git.committer
    for ref, tip in _branches(repository):
        found = store.commits(tip, {onto} if onto else ())
        commits = [oid for oid in reversed(found) if len(store.commit(oid).parents) < 2]
        if not commits:
            continue
        start = next(iter(store.commit(commits[0]).parents), None)
        is_latest = tip == own.base_tip and not _was_undone(repository)
        if not (is_latest or _is_uncommitted(repository, start, tip)):
            continue
        replay = Replay(repository, onto, start)
        if is_latest and repository.base.start:
            own.replay(replay, commits, committer)
        else:
            # The task has a new base, to which these changes look like work of the user's.
            for oid in commits:
                edits = (Edit(path, ((old, new),)) for path, old, new in store.changes_of(oid))
                replay.add_commit(oid, edits, committer)
        replay.blended |= own.paths_of(commits)
        return Diverted(replay, Move(ref=ref, old=tip, new=None, spare=None))
    return None


def _branches(repository: Repository) -> list[tuple[str, str]]:
    users, name = repository.users, repository.task.name
    in_use = {checked_out(users), *users.elsewhere}
    found = []
    for ref, tip in users.refs.items():
        if ref.startswith(refs.BRANCHES) and refs.is_task_branch(refs.short(ref), name):
            log = user_repository.text_of(repository.dirs.common / "logs" / ref)
            last = log.rstrip("\n").rpartition("\t")[2]
            # The undo of a landing makes the branch again.
            is_ours = last == f"task commit {name}" or last.startswith("task undo ")
            if is_ours and ref not in in_use:
                found.append((ref, tip))
    return sorted(found, reverse=True)


def _was_undone(repository: Repository) -> bool:
    ledger = repository.task.state.ledger
    newest = records.newest_checkpoint(ledger, repository.task.id)
    changes = records.changes(ledger, newest) if newest and not newest.trimmed else {}
    return any(change.standing != change.after for change in changes.values())


def _is_uncommitted(repository: Repository, start: str | None, tip: str) -> bool:
    """Whether the user's files hold what these commits did, and their HEAD does not."""
    store, merge = repository.store, repository.versions.merge
    changes = store.between(start, tip)
    now = repository.users_files(path for path, *_ in changes)
    try:
        held = all(merge(path, old, now[path], new) == now[path] for path, old, new in changes)
        heads = {path: store.item_at(repository.users_tip, path) for path in now}
        return held and any(merge(p, old, heads[p], new) != heads[p] for p, old, new in changes)
    except Conflict:
        return False
