"""A branch that a task lands on again and again, as for a pull request. It only ever gains commits.

Each landing remembers which commits it gave the branch, and which version of each file. The next
one adds the commits that are new, and then whatever else differs: an amended commit, an undone
step. If the task has been synced in between, the branch first gets a merge of the new base.
"""

import hashlib
from collections import Counter
from contextlib import suppress
from typing import Any

from cowtask.lazy import NamedTuple
from cowtask.runner.git.formats.commits import CommitText
from cowtask.runner.git.work import to_item
from cowtask.runner.tasks.commits.replay import Edit, Replay
from cowtask.runner.tasks.commits.repository import Repository
from cowtask.runner.tasks.commits.versions import Conflict, Version


class Given(NamedTuple):
    """What a branch has been given. `files` are the task's versions that differ from `root`'s."""

    root: str | None
    commits: list[str]
    """By author, time and message, which a sync does not change."""
    files: dict[str, Version]
    uncommitted: bool
    """Whether that included work which the task had not committed."""

    @classmethod
    def from_json(cls, fields: list[Any]) -> "Given":
        root, commits, files, uncommitted = fields
        return cls(root, commits, {p: to_item(each) for p, each in files.items()}, uncommitted)


def given_by(repository: Repository, own: Replay, uncommitted: bool) -> Given:
    """`own` is all the task's work, replayed on its root."""
    files = {path: new for path, _, new in repository.store.between(own.onto, own.tip)}
    return Given(
        own.onto, [_name(own.text_of(oid)) for oid in own.made], files | own.draft, uncommitted
    )


def extend(
    repository: Repository, own: Replay, tip: str, given: Given | None, merge: bytes
) -> Replay:
    """Add to the branch at `tip` what it lacks of `own`. `merge` is the message for a merge.

    What no commit of the task's accounts for is left in the result's draft.
    """
    store, git, root = repository.store, repository.git, own.onto
    branch = Replay(repository, tip, root)
    seen = dict(given.files) if given else {}
    if given and root and given.root != root:
        merging = not store.descends(tip, root)
        _follow_root(repository, branch if merging else None, own, given, seen)
        if merging:
            branch.commit(CommitText(git.author, git.committer, merge), root)

    def edit(path: str, new: Version) -> Edit:
        old = seen[path] if path in seen else store.item_at(root, path)
        seen[path] = new
        return Edit(path, ((old, new),))

    landed = Counter(given.commits if given else ())
    for oid in own.made:
        if landed[name := _name(own.text_of(oid))]:
            landed[name] -= 1
        elif len(store.commit(oid).parents) < 2:
            edits = [edit(path, new) for path, _, new in store.changes_of(oid)]
            branch.add_commit(oid, edits, git.committer)
    paths = seen.keys() | given_by(repository, own, False).files.keys()
    branch.add([edit(path, own.at(path)) for path in sorted(paths)])
    return branch


def _follow_root(
    repository: Repository,
    branch: Replay | None,
    own: Replay,
    given: Given,
    seen: dict[str, Version],
) -> None:
    """Add what the task's root has gained to `seen`, and to a branch that lacks it."""
    for path, old, new in repository.store.between(given.root, own.onto):
        before, after = seen.get(path, old), own.at(path)
        # If the two conflict, the task's own version has the resolution.
        with suppress(Conflict):
            after = repository.versions.merge(path, old, before, new)
        seen[path] = after
        if branch:
            branch.add([Edit(path, ((before, after),))])


def _name(text: CommitText) -> str:
    return hashlib.sha256(text.author + text.message).hexdigest()[:16]
