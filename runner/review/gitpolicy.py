"""Policy on what incoming git commits and staged changes do to each path."""

import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.git.formats.index import Item
from cowtask.runner.git.private.record import record_of
from cowtask.runner.git.work import GitChange, GitWork
from cowtask.runner.patches.entry import FILE, SYMLINK, Change, Entry
from cowtask.runner.policy import Judgement, strictest
from cowtask.runner.review import judging
from cowtask.runner.secrets.masks import contains_mask, holds_secrets
from cowtask.runner.state.state import State
from cowtask.sandbox.paths import ancestors, base_name, join

if TYPE_CHECKING:
    from cowtask.runner.git.store import Store

_MOST_REASONS = 8
_STASHED = Judgement(
    "ask", ("edits to it, maybe yours, are in a git stash that stays in the copy",)
)


def judged(state: State, record: Path, work: GitWork, asking: Sequence[str] = ()) -> GitWork:
    """`work` with policy's verdicts added to git's own. `asking` are reasons that hold for all."""
    with ExitStack() as closing:
        blobs = _Blobs(state, record, closing)
        changes, stashed = [], _stashed(work)
        for change in work.changes:
            found = [Judgement(change.verdict, change.reasons)]
            if asking and not change.stays and change.kind != "objects":
                found.append(Judgement("ask", tuple(asking)))
            if change.kind == "index":
                paths = (join(change.repository, file.path) for file in change.files)
                found += (_about(path, _STASHED) for path in paths if stashed(path))
            try:
                found += _objections(state, change, blobs)
            except Unreadable as error:
                found.append(Judgement("deny", (f"cannot be verified: {error}",)))
            changes.append(_with_verdict(change, found))
    return work._replace(changes=tuple(changes))


def minding_stashes(files: judging.Judged, work: GitWork) -> judging.Judged:
    """Ask about the files that a new stash holds: it takes the user's uncommitted edits too."""
    stashed, items = _stashed(work), []
    for labelled, judgement in files.items:
        if any(map(stashed, labelled.item.paths)):
            verdict = strictest((judgement.verdict, _STASHED.verdict))
            judgement = Judgement(verdict, judgement.reasons + _STASHED.reasons)
        items.append((labelled, judgement))
    return files._replace(items=items)


def _stashed(work: GitWork) -> Callable[[str], bool]:
    """What lies above or beneath a stashed path counts too, since it cannot change alone."""
    held = {join(c.repository, path).rstrip("/") for c in work.changes for path in c.stashed}
    above = {folder for path in held for folder in ancestors(path)}
    return lambda path: path in above or not held.isdisjoint(("", path, *ancestors(path)))


def _with_verdict(change: GitChange, found: list[Judgement]) -> GitChange:
    found.sort(key=lambda each: each.verdict != "deny")
    reasons = list(dict.fromkeys(reason for each in found for reason in each.reasons))
    if len(reasons) > _MOST_REASONS:
        reasons[_MOST_REASONS:] = [f"{len(reasons) - _MOST_REASONS:,} more"]
    return change._replace(
        verdict=strictest(each.verdict for each in found), reasons=tuple(reasons)
    )


def _objections(state: State, change: GitChange, blobs: "_Blobs") -> Iterator[Judgement]:
    changes = []
    for file in change.files:
        path = join(change.repository, file.path)
        old, new = (item and blobs.entry(change.repository, item) for item in file[1:])
        changes.append((path, Change(old, new)))
        # Commit turns a file's masks back into values; a git object must stay as it is.
        secret = new and holds_secrets(base_name(path)) and state.store.fits(new)
        if new and secret and contains_mask(state.store.read(new, path)):
            yield Judgement("deny", (f"{path}: holds masks in place of your secrets",))
    for patch in _patches(changes):
        for labelled, judgement in judging.judge(state, patch).items:
            yield _about(labelled.item.path, judgement)


def _about(path: str, judgement: Judgement) -> Judgement:
    return Judgement(judgement.verdict, tuple(f"{path}: {why}" for why in judgement.reasons))


def _patches(changes: Iterable[tuple[str, Change]]) -> list[dict[str, Change]]:
    """As few patches as hold them all, so that rules which count see the commits together."""
    patches: list[dict[str, Change]] = []
    times: dict[str, int] = {}
    for path, change in changes:
        if change.before != change.after:
            times[path] = number = times.get(path, -1) + 1
            if number == len(patches):
                patches.append({})
            patches[number][path] = change
    return patches


class _Blobs:
    """Git's blobs as entries of the store, remembered so that no git library need load."""

    def __init__(self, state: State, record: Path, closing: ExitStack) -> None:
        self._state, self._record, self._closing = state, record, closing
        self._stores: dict[str, Store] = {}

    def entry(self, repository: str, item: Item) -> Entry:
        key = f"git blob {item.mode:o} {item.oid}"
        if not (known := self._state.cache.get(key)):
            data = self._store(repository).content(item)
            known = self._state.store.put(data), len(data)
            self._state.cache.put(key, known)
        if stat.S_ISLNK(item.mode):
            return Entry(SYMLINK, 0o777, *known)
        return Entry(FILE, 0o755 if item.mode & stat.S_IXUSR else 0o644, *known)

    def _store(self, repository: str) -> "Store":
        from cowtask.runner.git.store import open_store

        if repository not in self._stores:
            opening = open_store(record_of(self._record, repository))
            self._stores[repository] = self._closing.enter_context(opening)
        return self._stores[repository]
