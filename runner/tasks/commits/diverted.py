"""Commits that a bare `task commit` has diverted to the task's branch, for a landing to finish.

Their files are in the workspace already. Once the task has a new base, nothing there tells them
from the user's work. So the checkpoint keeps them packed, as a landing would have taken them.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from cowtask.lazy import NamedTuple
from cowtask.runner.errors import TaskError
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.git.transfer.plan import Move
from cowtask.runner.git.transfer.planner import Moves
from cowtask.runner.git.work import GitWork
from cowtask.runner.patch import Patch
from cowtask.runner.state import records
from cowtask.runner.state.records import Record
from cowtask.runner.tasks.commits import packed
from cowtask.runner.tasks.commits.branch_move import checked_out
from cowtask.runner.tasks.commits.replay import Edit, Replay
from cowtask.runner.tasks.commits.repository import Repository
from cowtask.runner.tasks.commits.versions import Conflict
from cowtask.runner.tasks.private_git import repository_of
from cowtask.runner.tasks.task import OpenTask


class Diverted(NamedTuple):
    paths: set[str]
    """Those that the commits change."""
    removals: list[Move]
    """Of the task's branches, once they have served their purpose."""
    notes: list[str]


def to_keep(task: OpenTask, work: GitWork, files: Patch) -> dict[str, Any] | None:
    """What to remember of the commits of the task's HEAD, as a commit is about to divert them."""
    with suppress(TaskError):
        packing = packed.pack(task, work, files)
        lines = [line for line in work.changes if not line.repository]
        tip = Moves(repository_of(task)[1], lines, task.name).new_tip
        if packing.commits:
            kept = packed.for_ledger(task, packing.commits)
            takes = {path: each.take for path, each in task.row.resolved.items()}
            return kept | {"tip": tip, "takes": takes, "on_uncommitted": packing.on_uncommitted}
    return None


def keep(task: OpenTask, kept: dict[str, Any]) -> None:
    """A commit that changed no file has no checkpoint. The one before has the files then."""
    ledger = task.state.ledger
    if checkpoint := records.newest_checkpoint(ledger, task.id):
        part = records.git_part(ledger, checkpoint) or {}
        part["blobs"] = sorted({*part.get("blobs", ()), *kept.pop("blobs")})
        part["diverted"] = [*part.get("diverted", ()), kept]
        records.set_git_part(ledger, checkpoint.id, part)


def add_to(replay: Replay, repository: Repository) -> Diverted:
    """Replay those whose changes the user has neither committed by hand nor discarded."""
    result, store = Diverted(set(), [], []), repository.store
    for ref, tip in _branches(repository):
        trial = Replay(repository, repository.users_tip, repository.base.tip, "task")
        if (paths := _replay_branch(trial, repository, tip)) is None or not trial.made:
            continue
        if tip == repository.base.tip or _is_uncommitted(repository, trial):
            _replay_branch(replay, repository, tip)
            result.paths.update(paths)
            result.removals.append(Move(ref=ref, old=tip, new=None, spare=None))
        elif store.between(trial.onto, trial.tip):
            result.notes.append(
                f"the commits on {refs.short(ref)} stay there, since your folder no longer has"
                " their changes uncommitted"
            )
    return result


def _replay_branch(replay: Replay, repository: Repository, tip: str) -> set[str] | None:
    """Returns the paths that its commits change, or None if all of them were undone."""
    ledger, committer = repository.task.state.ledger, repository.git.committer
    checkpoints = records.checkpoints_of(ledger, repository.task.id)
    known = list(_kept(repository, checkpoints, tip))
    paths: set[str] = set()
    for checkpoint, kept in known:
        if not _is_undone(repository, checkpoint):
            before = {path: replay.at(path) for path in kept["on_uncommitted"]}
            commits = packed.from_ledger(kept)
            paths |= packed.replay_own(repository, commits, replay, committer, kept["takes"])
            replay.refuse_uncommitted(path for path in before if replay.at(path) != before[path])
    if known or not checkpoints or _is_undone(repository, checkpoints[-1]):
        return paths if known else None
    # An earlier release kept nothing. Its commits are those that the user never had elsewhere.
    store = repository.store
    for oid in reversed(store.commits(tip, _elsewhere(repository, tip))):
        if len(store.commit(oid).parents) < 2:
            changes = store.changes_of(oid)
            replay.add_commit(oid, (Edit(p, ((old, new),)) for p, old, new in changes), committer)
            paths.update(change.path for change in changes)
    return paths


def _kept(
    repository: Repository, checkpoints: list[Record], tip: str
) -> Iterator[tuple[Record, dict[str, Any]]]:
    for checkpoint in checkpoints:
        part = records.git_part(repository.task.state.ledger, checkpoint) or {}
        for kept in part.get("diverted", ()):
            with suppress(Unreadable):  # Git may have dropped those of a deleted branch.
                if repository.store.descends(tip, kept["tip"]):
                    yield checkpoint, kept


def _branches(repository: Repository) -> list[tuple[str, str]]:
    """The task's branches whose last move was by cowtask, as their reflogs say."""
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
    return sorted(found, key=lambda each: (len(each[0]), each))


def _elsewhere(repository: Repository, tip: str) -> set[str]:
    """Where the user's other refs are, and where their HEAD has been."""
    log = user_repository.text_of(repository.dirs.git / "logs/HEAD").splitlines()
    values = (*repository.users.refs.values(), *(line[41:81] for line in log))
    return {value for value in values if value != tip and not refs.branch_of(value)}


def _is_undone(repository: Repository, checkpoint: Record) -> bool:
    changes = records.changes(repository.task.state.ledger, checkpoint)
    return any(change.standing != change.after for change in changes.values())


def _is_uncommitted(repository: Repository, trial: Replay) -> bool:
    """Whether an edited file of the user's has one of the changes, or has gone on from it."""
    changes = repository.store.between(trial.onto, trial.tip)
    now = repository.users_files(path for path, *_ in changes)
    for path, old, new in changes:
        try:
            if (
                now[path] != old
                and repository.versions.merge(path, old, now[path], new) == now[path]
            ):
                return True
        except Conflict:
            return True
    return False
