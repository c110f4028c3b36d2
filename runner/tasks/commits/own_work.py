"""The task's commits and files as edits to replay, without the user's uncommitted work.

The copy starts with the user's files as they are, so `git add -A` there takes their edits along.
Those edits are how the base differs from the commit that the task started from, less what the task
itself has committed to the workspace. They are merged out of each version that a commit holds.
"""

import os
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from cowtask.runner.apply.merge import COMMIT_SIDES, SYNC_SIDES, markers
from cowtask.runner.apply.plan import moved_files
from cowtask.runner.errors import TaskError
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import DiskFolder, Unreadable
from cowtask.runner.git.formats.index import GITLINK, GitEntry, SortedIndex
from cowtask.runner.git.private.record import load_state, record_of
from cowtask.runner.git.transfer.planner import Moves
from cowtask.runner.git.work import GitChange, GitFileChange, GitWork, to_item
from cowtask.runner.patch import Entry, Patch
from cowtask.runner.state import records
from cowtask.runner.state.store import READ_LIMIT
from cowtask.runner.state.task_rows import Resolution
from cowtask.runner.tasks.commits.replay import Edit, Replay, with_moves
from cowtask.runner.tasks.commits.repository import ReadFile, Repository
from cowtask.runner.tasks.commits.versions import MINE, TASK, Conflict, Version
from cowtask.runner.tasks.private_git import repository_of
from cowtask.runner.tasks.task import OpenTask


class OwnWork:
    """`files` is the task's patch. `attributes` are those under which its files become blobs."""

    def __init__(
        self, repository: Repository, work: GitWork, files: Patch, attributes: ReadFile
    ) -> None:
        self._repository, self._store, self._task = repository, repository.store, repository.task
        self._merge, self._attributes, self._files = repository.versions.merge, attributes, files
        self.lines = [change for change in work.changes if not change.repository]
        self.moves = Moves(repository.base, self.lines, self._task.name)
        self.base_tip, self.tip = self.moves.old_tip, self.moves.new_tip
        """The commits that the base and the copy have checked out."""
        start = repository.base.start or self.base_tip
        self._start = None if start == refs.NO_OBJECT else start
        self._base: dict[str, Version] = {}
        self._users: dict[str, list[Version]] = {}
        self._committed: dict[str, Version] = {}
        """For the paths whose resolution a commit has taken in: what that commit holds."""
        self.on_uncommitted: set[str] = set()
        """Where a lenient replay has left the user's uncommitted work in a commit."""
        self._origins = {new: old for old, new in moved_files(self._task.state, files).items()}

    @property
    def checkout_lines(self) -> list[GitChange]:
        """The lines of status for the copy's HEAD and the branch that it is on."""
        names = ("HEAD", refs.branch_of(self.head))
        return [line for ref, line in self.moves.lines.items() if ref in names]

    @property
    def is_denied(self) -> bool:
        """Whether git's own checks deny the commits, so that their objects cannot be relied on."""
        return any(line.verdict == "deny" for line in self.checkout_lines)

    @property
    def head(self) -> str:
        return self.moves.of("HEAD")["new"] or ""

    @property
    def rewrites(self) -> bool:
        """Whether the task has taken away commits that its base had."""
        return bool(self.base_tip) and not (
            self.tip and self._store.descends(self.tip, self.base_tip or "")
        )

    def commits(self, *known: str | None, merges: bool = False) -> list[str]:
        """The task's commits, oldest first, without those that a `known` commit leads to."""
        if self.tip in (None, self.base_tip):
            return []
        found = self._store.commits(self.tip or "", set(filter(None, (self.base_tip, *known))))
        return [
            oid for oid in reversed(found) if merges or len(self._store.commit(oid).parents) < 2
        ]

    def paths_of(self, commits: Iterable[str]) -> set[str]:
        return {change.path for oid in commits for change in self._store.changes_of(oid)}

    def is_plain(self, commits: Iterable[str]) -> bool:
        """Whether these commits can go to the user as they are."""
        paths = self.paths_of(commits)
        self._load(paths)
        return not any(self._users[path] or path in self._task.row.resolved for path in paths)

    def replay(
        self, onto: Replay, commits: list[str], committer: bytes | None, *, lenient: bool = False
    ) -> None:
        """If `lenient`, uncommitted work that cannot be taken out of a commit stays in it."""
        changes = {oid: self._store.changes_of(oid) for oid in commits}
        last = {change.path: oid for oid, own in changes.items() for change in own}
        self._load(last)
        unmarked: dict[str, Version] = {}
        for oid, own in changes.items():
            edits = []
            for path, before, after, origin in self._with_own_moves(own):
                if origin:
                    self._origins[path] = self._origins.get(origin, origin)
                before = unmarked.pop(path, before)
                if last[path] == oid and not origin and (edit := self._resolution(path, after)):
                    edits.append(edit)
                elif not origin and self._has_markers(after) and last[path] != oid:
                    unmarked[path] = before  # A later commit resolves them.
                else:
                    edit = self._edit(path, before, after, origin)
                    raw = ((before, after),) if lenient and edit.on_uncommitted else ()
                    self.on_uncommitted.update([path] if raw and not edit.untracked else [])
                    edits.append(edit._replace(tries=(*edit.tries, *raw)))
            onto.add_commit(oid, edits, committer)

    def uncommitted(self, patch: Patch, commits: Collection[str]) -> list[Edit]:
        """What the part `patch` of the task's changes holds beyond these replayed commits."""
        in_commits = {path for path in self.paths_of(commits) if not self._is_submodule(path)}
        if commits and self.commits() != self.commits(merges=True):
            self._committed = self._without_merges(in_commits) | self._committed
        tracked = {path for path in in_commits if self._store.item_at(self.tip, path)}
        # A file that git was told to forget stays on disk, and so does one of the user's.
        now = self._in_copy(tracked | (in_commits & patch.keys()))
        changes = (
            GitFileChange(path, self._committed.get(path, self._store.item_at(self.tip, path)), new)
            for path, new in now.items()
        )
        edits = [self._edit(*change, None) for change in changes if change.before != change.after]
        # A commit may hold what the user had staged, and the file their further edits.
        edits = [edit for edit in edits if len(set(edit.tries[0])) > 1]
        return edits + self.files({p: c for p, c in patch.items() if p not in in_commits})

    def taken_in(self, onto: str | None) -> dict[str, Version]:
        """What the task has from commits that `onto` has too, as after a pull."""
        if not (onto and self.tip) or self.rewrites or self.is_denied or self.tip == self.base_tip:
            return {}
        shared = self._store.merge_base(onto, self.tip)
        if not shared or (self.base_tip and not self._store.descends(shared, self.base_tip)):
            return {}
        return {path: new for path, _, new in self._store.between(self.base_tip, shared)}

    def squashed(
        self, patch: Patch, commits: Collection[str], skipped: Collection[str], onto: str | None
    ) -> list[Edit]:
        """All of `patch`, and what these commits hold of changes that the workspace has already."""
        in_commits = self.paths_of(commits).difference(skipped)
        links = {path for path in in_commits if self._is_submodule(path)}
        shared = {p: old for p, old in self.taken_in(onto).items() if p in patch and p not in links}
        rest = {path: change for path, change in patch.items() if path not in shared}
        edits = self.files(rest, in_commits - links - shared.keys())
        files = {path: patch[path].after for path in shared}
        for path, new in self._repository.to_blobs(files, self._attributes, self.tip).items():
            edits += [self._edit(path, shared[path], new, None)] if new != shared[path] else []
        for path in sorted(links):
            before, after = (self._store.item_at(tip, path) for tip in (self.base_tip, self.tip))
            edits.append(self._edit(path, before, after, None))
        return edits

    def resolved_with_uncommitted(self, replay: Replay) -> Iterator[str]:
        """The paths whose resolution has brought lines that the user has not committed."""

        def lines(*versions: Version) -> set[bytes]:
            files = (each for each in versions if each and stat.S_ISREG(each.mode))
            return {
                line.strip() for each in files for line in self._store.content(each).split(b"\n")
            }

        self._load(self._task.row.resolved)
        for path, known in self._task.row.resolved.items():
            tips = (self._start, self._repository.users_tip, replay.onto)
            committed = (self._store.item_at(tip, path) for tip in tips)
            others = lines(*committed, *map(to_item, (known.committed, *known.uncommitted)))
            users = {line for line in lines(*self._users[path]) - others if line.strip(b"{}[]();,")}
            if not users.isdisjoint(lines(self._store.item_at(replay.tip, path))):
                yield path

    def files(self, patch: Patch, whole: Collection[str] = ()) -> list[Edit]:
        """At the paths in `whole`, what the task has committed to the workspace counts too."""
        copy = self._task.copy(quick=True)
        after: dict[str, Entry | None] = {path: copy.entry(path) for path in whole}
        after |= {path: change.after for path, change in patch.items()}
        self._load(after)
        new = self._repository.to_blobs(after, self._attributes, self.base_tip)
        moved = {p: old for p, old in self._origins.items() if p in patch and old in patch}
        edits = []
        for path in sorted(after.keys() - moved.values()):
            source = moved.get(path, path)
            base = self._base[source]
            unlanded = self._before_own_commits(source, base, landings=False)
            starts = dict.fromkeys((unlanded, base) if path in whole else (base, unlanded))
            if new[path] == next(iter(starts)) and source == path:
                continue
            uncommitted = bool(self._users[source])
            edits.append(
                Edit(
                    path,
                    tuple((start, new[path]) for start in starts),
                    moved.get(path),
                    self._take(path),
                    on_uncommitted=uncommitted,
                    untracked=uncommitted and not (self._at_start(source) or self._take(path)),
                )
            )
        return edits

    def resolution(self, path: str, take: str, tip: str | None) -> Resolution:
        """What to remember of a conflict at a path, before the copy is changed to resolve it."""
        known, committed = self._task.row.resolved.get(path), self._store.item_at(self.tip, path)
        if known and to_item(known.committed) == committed and path not in self._committed:
            uncommitted = known.uncommitted
        else:
            uncommitted = (self._committed.get(path, committed), self._in_copy([path])[path])
        return Resolution(take, self._store.item_at(tip, path), uncommitted)

    def still_marked(self) -> list[str]:
        """The paths of earlier conflicts whose files still have markers."""
        files = self._in_copy(self._task.row.resolved)
        return [path for path, version in files.items() if self._has_markers(version)]

    def _without_merges(self, paths: Iterable[str]) -> dict[str, Version]:
        """A replay drops merges. What one of them has changed on its own is then uncommitted."""
        line = Replay(self._repository, self.base_tip, self.base_tip, TASK)
        for oid in self.commits():
            line.add(Edit(path, ((old, new),)) for path, old, new in self._store.changes_of(oid))
        return {path: line.at(path) for path in paths}

    def _with_own_moves(
        self, changes: list[GitFileChange]
    ) -> Iterator[tuple[str, Version, Version, str | None]]:
        """If the user has made or deleted either end of a move, each end counts on its own."""
        for path, before, after, origin in with_moves(self._repository, changes):
            if origin and (self._users[path] or None in self._users[origin]):
                yield origin, before, None, None
                yield path, None, after, None
            else:
                yield path, before, after, origin

    def _edit(self, path: str, before: Version, after: Version, origin: str | None) -> Edit:
        source, take = self._origins.get(path, path), self._take(path)
        self._load([source, path])
        # Without a version before it, a file is a move only if git never tracked its origin.
        if self._users[path] or (before is None and self._at_start(source)):
            source = path
        try:
            own = (self._own(source, before, take), self._own(source, after, take))
        except Conflict:
            start = self._at_start(source)
            seen = self._users_file(source) if before == start else before
            untracked = start is None and not take
            return Edit(path, ((seen, after),), origin, take, False, True, untracked)
        return Edit(path, (own,), origin, take)

    def _own(self, path: str, version: Version, take: str | None) -> Version:
        """A version without the user's uncommitted work. Raises Conflict if it builds on that."""
        start, users = self._at_start(path), self._users[path]
        if version is None and None not in users:
            if start and users and not take:
                raise Conflict
            return None
        if start is None and version and users:
            raise Conflict
        if version in users:
            return start
        for theirs in filter(None, users if version != start else ()):
            try:
                version = self._merge(path, theirs, start, version, take and TASK)
            except Conflict:
                if self._holds_lines_of(path, start, theirs, version):
                    raise
        return version

    def _holds_lines_of(self, path: str, start: Version, users: GitEntry, version: Version) -> bool:
        """False only if the user's edits can still be added to a version that has none of them."""
        if not (start and version) or self._merge(path, start, users, version) == version:
            return True
        old, theirs, own = (
            set(self._store.content(v).split(b"\n")) for v in (start, users, version)
        )
        return not own.isdisjoint(theirs - old) or not (old - theirs) <= own

    def _resolution(self, path: str, committed: Version) -> Edit | None:
        """If only the file has a conflict's resolution, the last commit of its path takes it in."""
        known = self._task.row.resolved.get(path)
        if not ((known and to_item(known.committed) == committed) or self._has_markers(committed)):
            return None
        file = self._in_copy([path])[path]
        if self._has_markers(file):
            return None
        if known:
            # The blobs of that edit are not flushed, so a crash may have taken them.
            with suppress(Conflict, Unreadable):
                before, after = map(to_item, known.uncommitted)
                file = self._merge(path, after, before, file)
        self._committed[path] = file
        return Edit(path, ((self._base[path], file),), take=self._take(path) or TASK, anew=True)

    def _take(self, path: str) -> str | None:
        known = self._task.row.resolved.get(path)
        return known and (MINE if known.take == MINE else TASK)

    def _has_markers(self, version: Version) -> bool:
        if not (self._task.row.marked and version and stat.S_ISREG(version.mode)):
            return False
        data = self._store.small(version.oid, READ_LIMIT) or b""
        return any(markers(sides)[0] in data for sides in (SYNC_SIDES, COMMIT_SIDES))

    def _in_copy(self, paths: Iterable[str]) -> dict[str, Version]:
        copy = self._task.copy(quick=True)
        files = {p: self._files[p].after if p in self._files else copy.entry(p) for p in paths}
        return self._repository.to_blobs(files, self._attributes, self.tip)

    def _is_submodule(self, path: str) -> bool:
        found = (self._store.item_at(tip, path) for tip in (self.base_tip, self.tip))
        return any(each and each.mode == GITLINK for each in found)

    def _at_start(self, path: str) -> Version:
        return self._store.item_at(self._start, path)

    def _users_file(self, path: str) -> Version:
        return self._users[path][0] if self._users[path] else self._at_start(path)

    def _load(self, paths: Iterable[str]) -> None:
        """Find the base's version of each path, and those that hold work of the user's."""
        repository, base = self._repository, self._task.base(quick=True)
        files = {path: base.entry(path) for path in paths if path not in self._users}
        if not files:
            return
        read = repository.attributes_in(base)
        for path, version in repository.to_blobs(files, read, self._start).items():
            start, name = self._at_start(path), os.fsencode(path)
            if start and start.mode == GITLINK:
                inner = load_state(record_of(repository.record, path))
                version = GitEntry(GITLINK, inner.tip) if inner and inner.tip else start
            elif version is None and (name in self._skipped or name.startswith(self._collapsed)):
                version = start
            self._base[path] = version
            file = self._before_own_commits(path, version, landings=True)
            staged = self._index.entry(name)
            is_staged = staged and staged != self._store.item_at(self.base_tip, path)
            self._users[path] = [file, staged] if is_staged else [] if file == start else [file]

    def _before_own_commits(self, path: str, version: Version, *, landings: bool) -> Version:
        """The base's version without what this task has committed to the workspace."""
        start, task = self._at_start(path), self._task
        if version == start:
            return version
        read, ledger = self._repository.attributes_in(task.base(quick=True)), task.state.ledger
        for change in records.committed_at(ledger, path, task.row.frozen_at, landings=landings):
            before, after = (
                self._repository.to_blobs({path: side}, read, self._start)[path] for side in change
            )
            with suppress(Conflict):
                # After a sync, the commit that the task started from may have it.
                if self._merge(path, before, start, after) != start:
                    version = self._merge(path, after, version, before)
        return version

    @cached_property
    def _index(self) -> SortedIndex:
        return SortedIndex.read(DiskFolder(self._repository.record))

    @cached_property
    def _skipped(self) -> set[bytes]:
        return self._index.skipped()

    @cached_property
    def _collapsed(self) -> tuple[bytes, ...]:
        return self._index.sparse_folders()


def resolutions(
    task: OpenTask, work: GitWork, files: Patch, paths: Collection[str], take: str
) -> dict[str, Resolution]:
    """What to remember of these conflicts, so that the commits land with their resolution."""
    with suppress(TaskError, Unreadable), Repository(task, *repository_of(task)) as repository:
        own = OwnWork(repository, work, files, repository.attributes_in(task.copy(quick=True)))
        return {path: own.resolution(path, take, own.tip) for path in paths}
    return {}  # Where git cannot be read, no commit lands.
