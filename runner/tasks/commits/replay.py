"""Building commits on another one, by merging edits into its tree one commit at a time."""

import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from cowtask.lazy import NamedTuple
from cowtask.runner.apply.plan import moved_files
from cowtask.runner.git.formats.commits import CommitText
from cowtask.runner.git.formats.unpack import COMMIT
from cowtask.runner.git.store import PathClash
from cowtask.runner.git.work import GitFileChange
from cowtask.runner.patch import FILE, Change, Entry
from cowtask.runner.tasks.commits.repository import Repository
from cowtask.runner.tasks.commits.versions import MINE, TASK, Conflict, Version
from cowtask.sandbox.paths import within

_LARGEST_MOVED = 1 << 20


class Edit(NamedTuple):
    """A change to one path."""

    path: str
    tries: tuple[tuple[Version, Version], ...]
    """Ways to state it, each as a version before and after. The first that merges is taken."""
    origin: str | None = None
    """The path that the file was moved from."""
    take: str | None = None
    """The side that wins a conflict, if the user has resolved one here."""
    anew: bool = False
    """It holds all that the task did to the path, and replaces the earlier edits."""
    on_uncommitted: bool = False
    """It cannot be told apart from the user's uncommitted work."""
    untracked: bool = False
    """It changes a file that the user has in no commit. Unless they have it now, it is left out."""


class Replay:
    """`since` is the commit that the edits were made on."""

    def __init__(
        self, repository: Repository, onto: str | None, since: str | None, take: str | None = None
    ) -> None:
        self._repository, self._store = repository, repository.store
        self._since, self._take = since, take
        self.onto = self.tip = onto
        self.made: list[str] = []
        """The commits that lead from `onto` to `tip`, oldest first."""
        self.draft: dict[str, Version] = {}
        """What the next commit will change."""
        self.conflicts: dict[str, tuple[str, ...]] = {}
        """With `take`, these were resolved in favour of that side."""
        self.on_uncommitted: set[str] = set()
        """The conflicts that the user's uncommitted work has caused."""
        self.blended: set[str] = set()
        """The paths at which an edit met something other than what it was made on."""
        self.left_out: set[str] = set()

    def at(self, path: str) -> Version:
        return self.draft[path] if path in self.draft else self._store.item_at(self.tip, path)

    def add(self, edits: Iterable[Edit]) -> None:
        for edit in edits:
            if edit.path in self.conflicts and not self._take:
                continue
            try:
                self._add(edit, edit.take)
            except Conflict as conflict:
                self.conflicts[edit.path] = conflict.args
                if edit.on_uncommitted and self.at(edit.path) == self._old(edit.path):
                    self.refuse_uncommitted([edit.path])
                if self._take:
                    self._add(edit, self._take)

    def refuse_uncommitted(self, paths: Iterable[str]) -> None:
        for path in paths:
            self.conflicts[path] = ("the task built on your uncommitted edits",)
            self.on_uncommitted.add(path)

    def add_commit(self, oid: str, edits: Iterable[Edit], committer: bytes | None = None) -> None:
        """As in git, a commit that has nothing left to change is dropped, unless it never had."""
        self.add(edits)
        old, text = self._store.commit(oid), self.text_of(oid)
        tree, parents = self._tree(), (self.tip,) if self.tip else ()
        if (old.tree, old.parents) == (tree, parents):
            self._advance(oid)
        elif self.has_changes() or not self._store.changes_of(oid):
            self.commit(text._replace(committer=committer or text.committer))

    def text_of(self, oid: str) -> CommitText:
        return CommitText.parse(self._store.read(oid, COMMIT)[1])

    def has_changes(self) -> bool:
        return bool(self.changes())

    def changes(self) -> list[GitFileChange]:
        found = (
            GitFileChange(p, self._store.item_at(self.tip, p), v) for p, v in self.draft.items()
        )
        return sorted(change for change in found if change.before != change.after)

    def commit(self, text: CommitText, *merged: str) -> None:
        self._store.verify(self.changes())
        parents = [self.tip, *merged] if self.tip else []
        self._advance(self._store.put(COMMIT, text.render(self._tree(), parents)))

    def sign(self) -> None:
        """Make the commits again, with the user's signature."""
        signed: dict[str, str] = {}
        for oid in self.made:
            old = self._store.commit(oid)
            parents = [signed.get(parent, parent) for parent in old.parents]
            signed[oid] = self.tip = self._repository.git.signed(
                self.text_of(oid), old.tree, parents
            )
        self.made = list(signed.values())

    def _advance(self, oid: str) -> None:
        self.tip, self.draft = oid, {}
        self.made.append(oid)

    def _tree(self) -> str:
        old = self._store.commit(self.tip).tree if self.tip else None
        try:
            return self._store.tree_with(old, self.draft)
        except PathClash as clash:
            (path,) = clash.args
            self._settle_clash(path)
            return self._tree()

    def _settle_clash(self, path: str) -> None:
        """Where one side has a file and the other a folder, take one of the two out."""
        resolved = self._repository.task.row.resolved.items()
        take = next((each.take for name, each in resolved if within(name, path)), None)
        if take is None:
            self.conflicts[path] = ("one side has a file there, and the other a folder",)
        own = {name for name, version in self.draft.items() if version and within(name, path)}
        others = (
            {name for name in self._store.listing(self.tip or "") if within(name, path)}
            if self.tip
            else set()
        )
        others -= self.draft.keys()
        if (take or self._take) == TASK and others:
            self.draft |= dict.fromkeys(others)
        else:
            for name in own:
                del self.draft[name]

    def _old(self, path: str) -> Version:
        return self._store.item_at(self._since, path)

    def _add(self, edit: Edit, take: str | None) -> None:
        source, target = edit.origin or edit.path, edit.path
        before, after = edit.tries[0]
        mine = self._store.item_at(self.onto, source) if edit.anew else self.at(source)
        if mine is None and edit.untracked and not self.at(target):
            self.left_out.add(target)
            return
        if mine is None and before and edit.origin and self.at(target):
            source = target  # The other side has made the same move.
        elif mine is None and before and (moved := self._moved.get(source)):
            if (edit.origin or after is None) and take is None:
                raise Conflict(f"it was moved to {moved} meanwhile")
            source, target = moved, edit.path if edit.origin and take != MINE else moved
        if source != (edit.origin or edit.path):
            mine = self.at(source)
        result = self._merged(edit, target, mine, take)
        if source != target:
            result = self._repository.versions.merge(target, None, self.at(target), result, take)
            self.draft[source] = None
        self.draft[target] = result
        if not edit.take and (mine != before or source != (edit.origin or edit.path)):
            self.blended.update((source, target, edit.path, edit.origin or edit.path))

    def _merged(self, edit: Edit, path: str, mine: Version, take: str | None) -> Version:
        merge = self._repository.versions.merge
        if edit.origin and mine is None and edit.tries[0][0] and take is None:
            raise Conflict(f"the task moved it from {edit.origin}, which was deleted meanwhile")
        for before, after in edit.tries[:-1]:
            with suppress(Conflict):
                return merge(path, before, mine, after)
        before, after = edit.tries[-1]
        return merge(path, before, mine, after, take)

    @cached_property
    def _moved(self) -> dict[str, str]:
        """The new path of each file that was moved between the two commits."""
        return moves_among(self._repository, self._store.between(self._since, self.onto))


def moves_among(repository: Repository, changes: list[GitFileChange]) -> dict[str, str]:
    """The new path of each moved file."""
    files = [c for c in changes if None in c and stat.S_ISREG((c.before or c.after or [0])[0])]
    if all(change.before for change in files) or all(change.after for change in files):
        return {}
    state = repository.task.state

    def entry(version: Version) -> Entry | None:
        if version is None:
            return None
        if (data := repository.store.small(version.oid, _LARGEST_MOVED)) is None:
            # Too large to compare by lines, so only the same blob makes a move.
            return Entry(FILE, 0o644, version.oid, _LARGEST_MOVED + 1)
        return Entry(FILE, 0o644, state.store.put(data), len(data))

    return moved_files(state, {path: Change(entry(old), entry(new)) for path, old, new in files})


def with_moves(
    repository: Repository, changes: list[GitFileChange]
) -> Iterator[tuple[str, Version, Version, str | None]]:
    """Each change with the path that it was moved from, if any. A move's two halves are one."""
    moves = moves_among(repository, changes)
    origins = {new: old for old, new in moves.items()}
    before = {change.path: change.before for change in changes}
    for path, _, after in changes:
        if path not in moves:
            yield path, before[origins.get(path, path)], after, origins.get(path)
