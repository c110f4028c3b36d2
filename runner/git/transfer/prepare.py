"""Bringing the copy's git work over with a commit.

1. `plan` decides, and writes nothing in the workspace.
2. `prepare` adds the verified objects. No ref leads to them yet, so the old state still stands.
3. The caller stores the plan in its journal, in the transaction of the commit point.
4. `finish.finish` moves refs, index and base; after a kill, recovery calls it again.
"""

import os
from collections.abc import Callable
from itertools import groupby
from pathlib import Path

from cowtask.runner.errors import DamageError, TaskError
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import config, lfs
from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.git.formats.locks import wait_until_free
from cowtask.runner.git.formats.state import no_repository, unknown_format
from cowtask.runner.git.private.record import load_state, record_of
from cowtask.runner.git.store import create_store, open_store
from cowtask.runner.git.transfer.finish import files_to_lock, ref_file
from cowtask.runner.git.transfer.objects import install_pack, write_pack
from cowtask.runner.git.transfer.plan import FileCommit, LineResult, RepositoryPlan, TransferPlan
from cowtask.runner.git.transfer.planner import Planner, refusal
from cowtask.runner.git.work import GitChange, GitWork
from cowtask.semantic.libgit2 import pygit2


def plan(
    work: GitWork, workspace: Path, record: Path, choice: FileCommit
) -> tuple[TransferPlan, list[LineResult]]:
    """What a full commit does with `work`, whose verdicts already include policy's on its files."""
    whole = new_plan(f"task commit {choice.task}")
    # Status shows this as a denial. A commit must not take the files alone because a disk failed.
    for reason in (reason for change in work.changes for reason in change.reasons):
        if lfs.NOT_SAVED in reason and not choice.forecast:
            raise TaskError(f"cannot bring the git work over: {reason}", hint=_files_only(whole))
    outcomes: list[LineResult] = []
    behind: set[str] = set()
    choice = choice._replace(withheld=_also_withholding(behind, choice.withheld))
    # Inner repositories first: a commit must not point to a submodule's commit that stays behind.
    for name, lines in groupby(reversed(work.changes), key=lambda change: change.repository):
        part = empty_plan(name, workspace.resolve() / name, record_of(record, name))
        try:
            decided = _decide(part, list(lines)[::-1], choice)
        except DamageError as error:
            error.hint = f"{_files_only(whole)}; `task rollback {choice.task}` starts afresh"
            raise
        if not part["checkout"]:
            behind.add(name)
        if part["moves"] or part["base_index"] or part["config"]:
            whole["repositories"].append(part)
        outcomes[:0] = decided
    return whole, outcomes


def new_plan(message: str) -> TransferPlan:
    return TransferPlan(token=os.urandom(8).hex(), message=message, repositories=[])


def prepare(plan: TransferPlan) -> None:
    """Add the objects, and make sure that nothing is known to stand in the way of `finish`."""
    for part in plan["repositories"]:
        dirs = user_repository.git_dirs(Path(part["worktree"]))
        try:
            if dirs:
                moved = [ref_file(dirs, move["ref"]) for move in part["moves"]]
                paths = files_to_lock(part, dirs) + moved
                wait_until_free(paths)
                _check_writable(paths)
            with open_store(Path(part["record"]), real=dirs) as store:
                write_pack(part, dirs, store)
            if dirs:
                install_pack(part, dirs)
        except (Unreadable, OSError, pygit2.GitError) as error:
            raise TaskError(
                f"cannot add the task's commits to the repository at {part['worktree']}: {error}",
                hint=_files_only(plan),
            ) from error


def _files_only(plan: TransferPlan) -> str | None:
    command = plan["message"].partition(" --")[0]
    return f"`{command} --no-git` applies the files only" if "commit" in command.split() else None


def _decide(part: RepositoryPlan, changes: list[GitChange], choice: FileCommit) -> list[LineResult]:
    record, worktree = Path(part["record"]), Path(part["worktree"])
    base = load_state(record) or no_repository()
    dirs = user_repository.git_dirs(worktree)
    if dirs is None and (base.head or os.path.lexists(worktree / ".git")):
        why = "the workspace no longer has this repository"
    elif worktree.resolve() != worktree:
        why = "its folder is a symlink in the workspace"
    elif dirs and (unknown := unknown_format(config.grouped(user_repository.local_settings(dirs)))):
        why = f"the repository has a format that cannot be read ({unknown})"
    else:
        if not (record / "store").exists():
            create_store(record, (), base.shallow)
        attempt = RepositoryPlan(**part)
        attempt["create"] = dirs is None
        try:
            with open_store(record, real=dirs) as store:
                outcomes = Planner(attempt, changes, base, choice, store).decide()
        except (Unreadable, pygit2.GitError) as error:
            why = f"the workspace's repository cannot be read: {error}"
        else:
            part.update(attempt)
            return outcomes
    return [
        refusal(change, choice.approve) or LineResult(change, "left", why) for change in changes
    ]


def empty_plan(name: str, worktree: Path, record: Path) -> RepositoryPlan:
    return RepositoryPlan(
        name=name,
        worktree=str(worktree),
        record=str(record),
        create=False,
        moves=[],
        checkout=[],
        disturbed="",
        index=[],
        base_index=[],
        config=[],
    )


def _also_withholding(
    behind: set[str], withheld: Callable[[str], str | None]
) -> Callable[[str], str | None]:
    return lambda path: "has commits that stay in the copy" if path in behind else withheld(path)


def _check_writable(paths: list[Path]) -> None:
    for path in paths:
        folder = next(parent for parent in path.parents if parent.is_dir())
        if not os.access(folder, os.W_OK):
            raise Unreadable(f"{folder} is not writable")
