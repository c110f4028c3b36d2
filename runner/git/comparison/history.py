"""The lines of status for which objects must be read: branches, tags, HEAD, stash and index."""

import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial

from cowtask.runner.git.comparison.filtered import Filtered, Objection, with_objections
from cowtask.runner.git.comparison.repositories import Repository
from cowtask.runner.git.comparison.staged import staged_changes
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.git.formats.state import GitState
from cowtask.runner.git.store import ObjectStore, create_store, open_store
from cowtask.runner.git.work import GitChange, GitFileChange, left_behind
from cowtask.runner.wording import counted, some

REWRITES = "rewrites history"
_LEAVES, _DETACHES = "leaves commits that are on no branch", "takes you off"
ABOUT_REFS = (REWRITES, _LEAVES, _DETACHES)
"""How the reasons begin that object to where a ref goes, and not to what its commits hold."""


def history_changes(repository: Repository, base: GitState, copy: GitState) -> list[GitChange]:
    """The lines for refs and for the index. Their objects are verified and kept on the way."""
    create_store(repository.record, repository.trusted, (base if base.head else copy).shallow)
    if base.head and (listed := set(copy.shallow) - set(base.shallow)):
        with open_store(repository.record, copy=repository.copy) as store:
            ends = _new_ends(listed, store)
        # libgit2 reads this list only as it opens the store.
        create_store(repository.record, repository.trusted, [*base.shallow, *ends])
    with open_store(repository.record, copy=repository.copy) as store:
        heads = [refs.resolve(state.head, state.refs) for state in (base, copy)]
        filtered = Filtered(repository, store, heads[0])
        changes = list(_RefChanges(base, copy, store, filtered).changes())
        index = GitChange("index", "index", "changed")
        try:
            files, conflicts = staged_changes(repository, store.between(heads[0], heads[1]))
            if conflicts:
                changes.append(left_behind(f"its index has conflicts in {some(conflicts)}"))
            if files:
                paths = [file.path for file in files]
                index = index._replace(summary=f"{counted(len(files), 'path')}: {some(paths)}")
                _check_modes(files)
                store.verify(files)
                index = with_objections(index, list(filtered.objections(files, heads[1])))
                changes.append(index._replace(files=tuple(files)))
        except Unreadable as error:
            changes.append(_unverified(index, error))
    return changes


def _check_modes(files: list[GitFileChange]) -> None:
    for path, _, after in files:
        if after and after.mode == stat.S_IFDIR:
            raise Unreadable(f"git does not allow the entry at {path}")


def _new_ends(listed: Iterable[str], store: ObjectStore) -> list[str]:
    """The commits of a shallow fetch at which the user's history would have to end too.

    A commit that the user has, or whose parents they have, is never such an end.
    """
    ends = []
    for oid in sorted(listed):
        try:
            parents = store.recorded_parents(oid)
        except Unreadable:
            continue  # If a ref leads here, its own line says what is wrong.
        if store.is_new(oid) and not all(map(store.is_users, parents)):
            ends.append(oid)
    return ends


class _RefChanges:
    def __init__(
        self, base: GitState, copy: GitState, store: ObjectStore, filtered: Filtered
    ) -> None:
        self._base = base
        self._copy = copy
        self._store = store
        self._filtered = filtered
        self._objections: dict[str, list[Objection]] = {}
        self._known = _tips(base)
        self._files: dict[str, list[GitFileChange]] = {}
        self._objects: set[str] = set()

    def changes(self) -> Iterator[GitChange]:
        for name in sorted(self._base.refs.keys() | self._copy.refs.keys()):
            old, new = self._base.refs.get(name), self._copy.refs.get(name)
            if old != new and refs.brought_over(name, old, new):
                yield self._moved(name, old, new)
        if self._base.head != self._copy.head:
            yield self._head(self._base.head, self._copy.head)
        if self._base.stash != self._copy.stash:
            yield self._stash()
        if count := sum(map(self._store.is_new, self._objects)):
            yield GitChange("objects", "objects", f"{count} new")

    def _moved(self, name: str, old: str | None, new: str | None) -> GitChange:
        tag = name.startswith(refs.TAGS)
        change = GitChange("tag" if tag else "branch", refs.short(name), "deleted")
        if new is None:
            return _asking(change, f"deletes a {change.kind}")
        summary = f"{old[:7]} → {new[:7]}" if old else f"created at {new[:7]}"
        change = change._replace(summary=summary, values=(new,))
        try:
            *annotations, tip = self._store.peel(new) if tag else [new]
            change = self._with_commits(change, tip)
            self._objects.update(annotations)
            if old and not tag:
                change = self._with_gained(change, old, new)
            if old and (tag or not self._store.descends(new, old)):
                return _asking(change, "moves a tag" if tag else REWRITES)
        except Unreadable as error:
            return _unverified(change, error)
        return change

    def _head(self, old: str, new: str) -> GitChange:
        branch = refs.branch_of(new)
        summary = f"now on {refs.short(branch)}" if branch else f"detached at {new[:7]}"
        change = GitChange("head", "HEAD", summary, values=(new,))
        try:
            if branch is None:
                change = self._with_commits(change, new)
            elif not refs.is_branch(branch, self._copy.refs.get(branch)):
                raise Unreadable("it does not name a branch")
            if old and not refs.branch_of(old) and not self._still_reached(old):
                return _asking(change, _LEAVES)
            # A rebase or bisect detaches HEAD for a while, and keeps it in the copy meanwhile.
            passing = self._copy.unfinished not in ("", self._base.unfinished)
            if branch is None and (left := refs.branch_of(old)) and not passing:
                return _asking(change, f"{_DETACHES} {refs.short(left)}, onto no branch")
        except Unreadable as error:
            return _unverified(change, error)
        return change

    def _still_reached(self, oid: str) -> bool:
        tip = refs.resolve(self._copy.head, self._copy.refs)
        if tip and self._store.descends(tip, oid):
            return True
        return not self._store.commits(oid, _tips(self._base._replace(head="")))

    def _with_commits(self, change: GitChange, tip: str) -> GitChange:
        oids = self._store.commits(tip, self._known)
        for oid in oids:
            if oid not in self._files:
                files = self._store.changes_of(oid, self._objects)
                self._objects |= self._store.verify(files)
                self._files[oid] = self._unlike_head(files) if oid in self._store.shallow else files
                fetched = partial(self._is_fetched, oid)
                found = self._filtered.objections(self._files[oid], oid, fetched)
                self._objections[oid] = list(found)
        self._objects.update(oids)
        summary = f"{change.summary}, {counted(len(oids), 'commit')}" if oids else change.summary
        if self._base.head and not self._store.shallow.isdisjoint(oids):
            summary += ", shallow"
        change = with_objections(change, [each for oid in oids for each in self._objections[oid]])
        return change._replace(
            summary=summary,
            commits=tuple(self._store.commit(oid).subject for oid in oids),
            oids=tuple(oids),
            files=tuple(dict.fromkeys(file for oid in oids for file in self._files[oid])),
        )

    def _with_gained(self, change: GitChange, old: str, new: str) -> GitChange:
        """A merge or a fast-forward can give a branch commits that the user has on another."""
        gained = self._store.commits(new, {old})
        if not (existing := len(gained) - len(change.oids)):
            return change
        return change._replace(
            summary=f"{change.summary}, {counted(existing, 'commit')} that you have elsewhere",
            commits=tuple(self._store.commit(oid).subject for oid in gained),
            gained=tuple(gained),
            old_tip=old,
        )

    def _is_fetched(self, oid: str) -> bool:
        return oid in self._on_remotes

    @cached_property
    def _on_remotes(self) -> set[str]:
        """The new commits that a remote has, if the copy's refs are to be believed."""
        found: set[str] = set()
        for name, value in self._copy.refs.items() - self._base.refs.items():
            if name.startswith("refs/remotes/") and not refs.branch_of(value):
                with suppress(Unreadable):
                    found.update(self._store.commits(value, self._known))
        return found

    def _unlike_head(self, files: list[GitFileChange]) -> list[GitFileChange]:
        """A commit without its parents seems to add every file. Keep those unlike HEAD's."""
        head = refs.resolve(self._base.head, self._base.refs)
        changes = (file._replace(before=self._store.item_at(head, file.path)) for file in files)
        return [file for file in changes if file.before != file.after]

    def _stash(self) -> GitChange:
        before, after = set(self._base.stash), set(self._copy.stash)
        added = [oid for oid in reversed(self._copy.stash) if oid not in before]
        subjects, paths = [], set()
        for oid in added:
            try:
                subjects.append(self._store.commit(oid).subject)
                paths |= self._stashed_paths(oid)
            except Unreadable:
                paths.add("")
        summary = f"{len(added)} added, {len(before - after)} dropped"
        change = GitChange("stash", "stash", summary, tuple(subjects), stays=True)
        return change._replace(values=tuple(added), stashed=tuple(sorted(paths)))

    def _stashed_paths(self, oid: str) -> set[str]:
        """A stash's further parents hold the index and the untracked files."""
        parts = (oid, *self._store.commit(oid).parents[1:])
        return {file.path for part in parts for file in self._store.changes_of(part)}


def _tips(state: GitState) -> set[str]:
    values = (state.head, *state.refs.values())
    return {value for value in values if value and not refs.branch_of(value)}


def _unverified(change: GitChange, error: Unreadable) -> GitChange:
    return change._replace(verdict="deny", reasons=(f"cannot be verified: {error}",))


def _asking(change: GitChange, reason: str) -> GitChange:
    return with_objections(change, [Objection("ask", reason)])
