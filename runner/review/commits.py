"""The task's git commits and staged changes, one by one and taken together."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from cowtask.runner.git.formats.index import GitEntry
from cowtask.runner.git.work import GitChange, GitFileChange
from cowtask.runner.patch import Change, Entry, Patch
from cowtask.runner.review.git_blobs import Blobs
from cowtask.runner.review.uncommitted import Uncommitted
from cowtask.runner.tasks.task import OpenTask


class Commit(NamedTuple):
    """One commit; or, with no `oid`, what is staged."""

    oid: str | None
    subject: str
    files: list[GitFileChange]


class Commits(Blobs):
    """`files` is the task's patch."""

    def __init__(self, task: OpenTask, files: Patch) -> None:
        super().__init__(task)
        self._task, self._files = task, files
        self._uncommitted: dict[str, Uncommitted] = {}
        # A branch, a tag and HEAD often bring the same commits.
        self._changes_of = cache(lambda repository, oid: self.store(repository).changes_of(oid))

    def yours(self, repository: str, commit: Commit) -> set[str]:
        """The workspace's paths at which it holds the user's uncommitted work."""
        if repository not in self._uncommitted:
            self._uncommitted[repository] = Uncommitted(self._task, self, repository, self._files)
        return self._uncommitted[repository].among(commit.files)

    def as_files(self, patch: Patch) -> dict[str, Change]:
        """With the task's own files in place of the blobs that git made of them, as LFS does."""

        def file_of(blob: Entry | None, file: Entry | None) -> Entry | None:
            same = blob and file and blob.kind == file.kind and self.alike(blob, file)
            return file._replace(mode=blob.mode) if same and blob and file else blob

        return {
            path: Change(*map(file_of, change, self._files.get(path, (None, None))))
            for path, change in patch.items()
        }

    def overall(self, line: GitChange) -> list[GitFileChange]:
        """What all the commits of a line change together."""
        if not line.oids:
            return list(line.files)
        store, incoming = self.store(line.repository), set(line.oids)
        start: str | None = line.oids[0]
        while start and start in incoming:
            start = next(iter(store.commit(start).parents), None)
        files = store.between(start, line.oids[0])
        return files if start or store.shallow.isdisjoint(incoming) else _unlike_base(line, files)

    def each(self, line: GitChange) -> Iterator[Commit]:
        """Oldest first. A merge does not repeat what the commits before it have brought."""
        if not line.oids:
            yield Commit(None, "", list(line.files))
            return
        store = self.store(line.repository)
        brought: set[tuple[str, GitEntry | None]] = set()
        for oid in reversed(line.oids):
            commit, files = store.commit(oid), self._changes_of(line.repository, oid)
            if oid in store.shallow:
                files = _unlike_base(line, files)
            if len(commit.parents) > 1:
                files = [file for file in files if (file.path, file.after) not in brought]
            brought.update((file.path, file.after) for file in files)
            yield Commit(oid, commit.subject, files)


def _unlike_base(line: GitChange, files: list[GitFileChange]) -> list[GitFileChange]:
    """A shallow commit seems to add every file. The line has how they differ from the base's."""
    first = {file.path: file.before for file in line.files}
    known = (file._replace(before=first[file.path]) for file in files if file.path in first)
    return [file for file in known if file.before != file.after]
