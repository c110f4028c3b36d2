"""Lines for what needs objects read: moved branches and tags, HEAD, and the stash."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial

from cowtask.runner.git.comparison.filtered import Filtered, Objection, with_objections
from cowtask.runner.git.formats import refs
from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.git.formats.state import GitState
from cowtask.runner.git.store import ObjectStore
from cowtask.runner.git.work import GitChange, GitFileChange
from cowtask.runner.wording import counted


class RefChanges:
    def __init__(
        self, base: GitState, copy: GitState, store: ObjectStore, filtered: Filtered
    ) -> None:
        self._base = base
        self._copy = copy
        self._store = store
        self._filtered = filtered
        self._objections: dict[str, list[Objection]] = {}
        self._known = tips(base)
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
            if old and (tag or not self._store.descends(new, old)):
                return _asking(change, "moves a tag" if tag else "rewrites history")
        except Unreadable as error:
            return unverified(change, error)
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
                return _asking(change, "leaves commits that are on no branch")
            # A rebase or bisect detaches HEAD for a while, and keeps it in the copy meanwhile.
            passing = self._copy.unfinished not in ("", self._base.unfinished)
            if branch is None and (left := refs.branch_of(old)) and not passing:
                return _asking(change, f"takes you off {refs.short(left)}, onto no branch")
        except Unreadable as error:
            return unverified(change, error)
        return change

    def _still_reached(self, oid: str) -> bool:
        tip = refs.resolve(self._copy.head, self._copy.refs)
        if tip and self._store.descends(tip, oid):
            return True
        return not self._store.commits(oid, tips(self._base._replace(head="")))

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
        """A commit without its parents seems to add every file. Only what differs is news."""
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


def tips(state: GitState) -> set[str]:
    values = (state.head, *state.refs.values())
    return {value for value in values if value and not refs.branch_of(value)}


def unverified(change: GitChange, error: Unreadable) -> GitChange:
    return change._replace(verdict="deny", reasons=(f"cannot be verified: {error}",))


def _asking(change: GitChange, reason: str) -> GitChange:
    return with_objections(change, [Objection("ask", reason)])
