"""The three-way merge of one path, where the versions are git's blobs and not files."""

import stat

from cowtask import semantic
from cowtask.lazy import NamedTuple
from cowtask.runner.git.formats import lfs
from cowtask.runner.git.formats.index import GitEntry
from cowtask.runner.git.formats.unpack import BLOB
from cowtask.runner.git.store import ObjectStore
from cowtask.runner.state.cache import remembering_failures
from cowtask.runner.state.state import State
from cowtask.runner.state.store import READ_LIMIT

Version = GitEntry | None

TASK, MINE = "task", "mine"
"""The sides that can be taken in a conflict."""


class Conflict(Exception):
    """Its arguments are the reasons."""


class Versions(NamedTuple):
    state: State
    store: ObjectStore

    def merge(
        self, path: str, base: Version, mine: Version, tasks: Version, take: str | None = None
    ) -> Version:
        """Raises Conflict, unless `take` names the side that wins where both changed the same."""
        if tasks in (base, mine):
            return mine
        if mine == base:
            return tasks
        try:
            return self._both_changed(path, base, mine, tasks, take)
        except Conflict:
            if take is None:
                raise
            return tasks if take == TASK else mine

    def _both_changed(
        self, path: str, base: Version, mine: Version, tasks: Version, take: str | None
    ) -> Version:
        if mine is None or tasks is None:
            raise Conflict("one side deleted it, and the other changed it")
        if not all(stat.S_ISREG(side.mode) for side in (base, mine, tasks) if side):
            raise Conflict("both changed it, and it is no plain file")
        if base is None:
            if mine.oid != tasks.oid:
                raise Conflict("both created it")
            return max(mine, tasks)
        mode = mine.mode if tasks.mode == base.mode else tasks.mode
        if tasks.oid in (base.oid, mine.oid) or mine.oid == base.oid:
            return GitEntry(mode, tasks.oid if mine.oid == base.oid else mine.oid)
        old, ours, theirs = map(self._text, (base, mine, tasks))
        with remembering_failures(self.state.cache):
            result = semantic.merge(path, old, ours, theirs)
            if result.content is None and take:
                from cowtask.semantic.resolution import resolve

                old, theirs = resolve(path, old, theirs, ours, keep_ours=take == TASK)
                result = semantic.merge(path, old, ours, theirs)
        if result.content is None:
            raise Conflict(*result.conflicts)
        return GitEntry(mode, self.store.put(BLOB, result.content))

    def _text(self, version: GitEntry) -> bytes:
        data = self.store.content(version)
        if len(data) > READ_LIMIT:
            raise Conflict("both changed it, and it is too large to merge")
        if semantic.is_binary(data) or lfs.parse_pointer(data):
            raise Conflict("both changed this binary file")
        return data
