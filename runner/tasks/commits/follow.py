"""The history that a sync brings: the user's refs and index, and the task's commits on top."""

import os
from collections.abc import Collection
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.runner.git import user_repository
from cowtask.runner.git.comparison.staged import sparse_folders
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import DiskFolder, Subfolder, Unreadable
from cowtask.runner.git.formats.index import GitEntry, item, read_index
from cowtask.runner.git.formats.state import GitState, read_state, unfinished
from cowtask.runner.git.private.record import load_modules, load_state, record_of
from cowtask.runner.git.private.update import GitUpdate, all_refs, index_moves, ref_moves
from cowtask.runner.git.user_repository import GitDirs
from cowtask.runner.git.work import GitWork
from cowtask.runner.patch import Patch
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some

if TYPE_CHECKING:
    from cowtask.runner.tasks.commits.repository import Repository

Staged = dict[bytes, bytes]


class _Stays(Exception):
    """Its argument says why the copy's history cannot follow."""


class Follow(ExitStack):
    """`files` is the task's patch. `marked` is None in a sync that writes no markers."""

    def __init__(
        self,
        task: OpenTask,
        work: GitWork,
        files: Patch,
        marked: Collection[str] | None,
        unmarkable: Collection[str],
    ) -> None:
        super().__init__()
        self._task, self._work, self._files, self._marked = task, work, files, marked
        self._unmarkable = unmarkable
        self._record = private_git.record_folder(task)
        self._updates: list[GitUpdate] = []
        self._objects: list[str] = []
        self.notes: list[str] = []
        self.replayed = 0
        self.resolved = dict(task.row.resolved)
        with self:
            for worktree, place in {"": "", **load_modules(self._record)}.items():
                try:
                    self._follow(worktree, place)
                except (_Stays, Unreadable) as why:
                    where = f" of {worktree}" if worktree else ""
                    self.notes.append(f"the copy's git history{where} stays as it was: {why}")
                    if marked and work.changes and not worktree:
                        from cowtask.runner.tasks.commits.own_work import resolutions

                        self.resolved |= resolutions(task, work, files, marked, "task")

    @property
    def write(self) -> private_git.GitWrite | None:
        return private_git.GitWrite(self._updates, self._objects, True) if self._updates else None

    def _follow(self, worktree: str, place: str) -> None:
        record = record_of(self._record, worktree)
        dirs, base = user_repository.git_dirs(self._task.state.root / worktree), load_state(record)
        if not (dirs and base and base.head) or private_git.unknown_format_of(dirs):
            return
        git = Subfolder(DiskFolder(self._task.copy_folder / private_git.PARTS[0]), place)
        copy, index = read_state(git), read_index(git)
        head, values, staged = self._users(worktree, dirs, base, record)
        tip, old_staged = refs.resolve(head, values), read_index(DiskFolder(record)).staged()
        has_commits = copy.tip != base.tip
        if (head, values, staged) == (base.head, base.refs, old_staged) and not has_commits:
            return
        if self._unmarkable:
            raise _Stays(f"sync again once you have resolved {some(self._unmarkable)}")
        if not copy.head:
            raise _Stays("the task has deleted its .git")
        if copy.unfinished or index.unmerged():
            raise _Stays(f"a {copy.unfinished or 'merge'} is under way there")
        if sparse_folders(index):
            raise _Stays("it has a sparse index")
        new_copy, new_base = _arriving(base, copy, values)
        branch = refs.branch_of(copy.head)
        if copy.head != base.head and branch in base.refs:
            raise _Stays(f"the task has checked out {refs.short(branch)}")
        wanted, new_tip = dict(staged), tip
        if has_commits or index.staged() != old_staged:
            if worktree:
                raise _Stays("the task has git work there")
            new_tip = self._replay(tip, copy, wanted)
        new_base["HEAD"] = head
        if copy.head == base.head:
            # The task was on the branch that it follows, and goes where the user has gone.
            for each in (new_copy, new_base) if branch else ():
                _set(each, branch or "", values.get(branch or ""))
            new_copy["HEAD"], branch = head, refs.branch_of(head)
            _set(new_base, branch or "", values.get(branch or ""))
        _set(new_copy, branch or "HEAD", new_tip)
        update = GitUpdate(
            worktree,
            place,
            ref_moves(all_refs(copy), new_copy),
            index_moves(index.staged(), wanted),
            ref_moves(all_refs(base), new_base),
            index_moves(old_staged, staged),
            (base.start, tip or refs.NO_OBJECT),
            (copy.tip, new_tip),
            refs.read_shallow(DiskFolder(dirs.common, trusted=True)),
        )
        if any((update.refs, update.staged, update.base_refs, update.base_staged)):
            self._updates.append(update)

    def _users(
        self, worktree: str, dirs: GitDirs, base: GitState, record: Path
    ) -> tuple[str, dict[str, str], Staged]:
        """The HEAD, the refs and the index that the base is to have."""
        values, own = refs.real_refs(dirs), DiskFolder(dirs.git, trusted=True)
        values.pop(refs.STASH, None)
        if origin := self._task.row.origin:
            if worktree:
                return base.head, base.refs, read_index(DiskFolder(record)).staged()
            from cowtask.runner.tasks.commits.checkout import head_for

            head, tip = head_for(origin._replace(commit=base.start or origin.commit), values)
            staged = read_index(DiskFolder(record)).staged()
            for path, _, new in self._repository.store.between(base.tip, tip):
                _stage(staged, path, new)
            return head, values, staged
        index = read_index(own)
        if (operation := unfinished(own)) or index.unmerged():
            raise _Stays(f"a {operation or 'merge'} is under way in the workspace")
        if sparse_folders(index):
            raise _Stays("your repository has a sparse index")
        return refs.read_head(own), values, index.staged()

    def _replay(self, onto: str | None, copy: GitState, staged: Staged) -> str | None:
        """Replay the task's commits, and add them and what it has staged to `staged`."""
        from cowtask.runner.tasks.commits.own_work import OwnWork
        from cowtask.runner.tasks.commits.replay import Replay
        from cowtask.runner.tasks.commits.versions import TASK, Conflict

        repository, store = self._repository, self._repository.store
        attributes = repository.attributes_in(self._task.copy(quick=True))
        own = OwnWork(repository, self._work, self._files, attributes)
        if own.tip != copy.tip or own.is_denied:
            raise _Stays("status denies the task's commits")
        if own.rewrites:
            raise _Stays("the task has rewritten commits of yours")
        marking = self._marked is not None
        replay, commits = Replay(repository, onto, own.base_tip, TASK if marking else None), []
        if onto == own.base_tip and own.commits() != own.commits(merges=True):
            replay.tip = own.tip  # With nothing new beneath them, its merges can stay.
        else:
            commits = own.commits(onto)
            own.replay(replay, commits, None, lenient=True)
        if replay.conflicts and not marking:
            raise _Stays(
                f"its commits conflict with yours in {some(sorted(replay.conflicts))};"
                f" `task sync {self._task.name} --markers` replays them with the task's lines there"
            )
        still = {*replay.conflicts, *(self._marked or ()), *own.still_marked()}
        self.resolved = {
            path: own.resolution(path, TASK, replay.tip) for path in still & own.paths_of(commits)
        }
        self.replayed = len(set(replay.made) - set(commits))
        self._objects.extend(o for oid in replay.made for o in store.objects_of(oid))
        for path, _, new in store.between(onto, replay.tip):
            _stage(staged, path, new)
        for path, old, new in (f for line in own.lines if line.kind == "index" for f in line.files):
            # If it no longer merges, it is only unstaged. The file still has it.
            with suppress(Conflict):
                merged = repository.versions.merge(
                    path, old, item(staged.get(os.fsencode(path))), new
                )
                _stage(staged, path, merged)
                self._objects.extend([merged.oid] if merged else [])
        return replay.tip

    @cached_property
    def _repository(self) -> "Repository":
        from cowtask.runner.tasks.commits.repository import Repository

        return self.enter_context(Repository(self._task, *private_git.repository_of(self._task)))


def _arriving(
    base: GitState, copy: GitState, users: dict[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The refs of the copy and of the base, once each that the task has left alone has followed."""
    new_copy, new_base = all_refs(copy), all_refs(base)
    own = {ref for ref in copy.refs if ref not in base.refs}
    for ref in {name for name, _ in base.refs.items() ^ users.items()}:
        untouched = copy.refs.get(ref) == base.refs.get(ref) or ref.startswith("refs/remotes/")
        if copy.refs.get(ref) == users.get(ref) or (
            untouched and not refs.clashes(ref, own - {ref})
        ):
            _set(new_copy, ref, users.get(ref))
            _set(new_base, ref, users.get(ref))
    return new_copy, new_base


def _set(values: dict[str, str], ref: str, value: str | None) -> None:
    if ref and value:
        values[ref] = value
    else:
        values.pop(ref, None)


def _stage(staged: Staged, path: str, version: GitEntry | None) -> None:
    if version:
        staged[os.fsencode(path)] = version.mode.to_bytes(4) + bytes.fromhex(version.oid)
    else:
        staged.pop(os.fsencode(path), None)
