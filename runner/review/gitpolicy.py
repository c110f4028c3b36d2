"""What incoming git commits and staged changes do to each path, and policy's verdict on that."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from cowtask.runner.changes.labels import FileChange, described, label
from cowtask.runner.changes.moves import listing
from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.git.work import GitChange, GitWork
from cowtask.runner.patch import Change, Patch
from cowtask.runner.policy import Judgement, strictest
from cowtask.runner.review import verdicts
from cowtask.runner.review.commits import Commits
from cowtask.runner.review.verdicts import STASHED, in_stashes
from cowtask.runner.secrets.masks import contains_mask
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.state.state import State
from cowtask.runner.tasks.masked_patches import masked_patch
from cowtask.runner.tasks.task import OpenTask
from cowtask.runner.wording import some
from cowtask.sandbox.paths import join

_MOST_REASONS = 8
_PASSING = "taken back by a later commit"


class Reviewed(NamedTuple):
    work: GitWork
    """With policy's verdicts added to git's own."""
    changes: dict[GitChange, tuple[FileChange, ...]]
    """What the commits of each of its lines change."""


def reviewed(task: OpenTask, work: GitWork, files: Patch, asking: Sequence[str] = ()) -> Reviewed:
    """`files` is the task's patch. `asking` are reasons that hold for all."""
    lines, stashed = {}, in_stashes(work)
    with Commits(task, files) as commits:
        for change in work.changes:
            found = [Judgement(change.verdict, change.reasons)]
            listed: tuple[FileChange, ...] = ()
            if asking and not change.stays and change.kind != "objects":
                found.append(Judgement("ask", tuple(asking)))
            if change.kind == "index":
                paths = (join(change.repository, file.path) for file in change.files)
                found += (_about(path, STASHED) for path in paths if stashed(path))
            try:
                listed = _listed(task.state, change, commits) if change.files else ()
                if yours := [each.path for each in listed if each.yours]:
                    verb = "commits" if change.oids else "stages"
                    why = f"{verb} your own uncommitted work in {some(yours)}"
                    found.append(Judgement("ask", (why,)))
                found += _objections(task.state, change, commits)
            except Unreadable as error:
                found.append(Judgement("deny", (f"cannot be verified: {error}",)))
            lines[_with_verdict(change, found)] = listed
    return Reviewed(work._replace(changes=tuple(lines)), lines)


def _listed(state: State, line: GitChange, commits: Commits) -> tuple[FileChange, ...]:
    """Each path's change over all the commits; or, if that is none, its first change."""
    overall = commits.as_files(commits.patch(line.repository, commits.overall(line)))
    passing: dict[str, Change] = {}
    yours: set[str] = set()
    for commit in commits.each(line):
        yours |= commits.yours(line.repository, commit)
        left_out = [f for f in commit.files if join(line.repository, f.path) not in overall]
        passing = commits.patch(line.repository, left_out) | passing
    changes = []
    for patch, marks in ((overall, ()), (passing, (_PASSING,))):
        for each in label(state, listing(state, masked_patch(state, patch)).items):
            change = described(each, yours=not yours.isdisjoint(each.item.paths))
            changes.append(replace(change, marks=(*change.marks, *marks)))
    return tuple(changes)


def _with_verdict(change: GitChange, found: list[Judgement]) -> GitChange:
    found.sort(key=lambda each: each.verdict != "deny")
    reasons = list(dict.fromkeys(reason for each in found for reason in each.reasons))
    if len(reasons) > _MOST_REASONS:
        reasons[_MOST_REASONS:] = [f"{len(reasons) - _MOST_REASONS:,} more"]
    return change._replace(
        verdict=strictest(each.verdict for each in found), reasons=tuple(reasons)
    )


def _objections(state: State, change: GitChange, commits: Commits) -> Iterator[Judgement]:
    changes = []
    for file in change.files:
        path = join(change.repository, file.path)
        old, new = (commits.entry(change.repository, item) for item in file[1:])
        changes.append((path, Change(old, new)))
        # Commit turns a file's masks back into values; a git object must stay as it is.
        secret = new and holds_secrets(state, path) and state.store.fits(new)
        if new and secret and contains_mask(state.store.read(new, path)):
            yield Judgement("deny", (f"{path}: holds masks in place of your secrets",))
    for patch in _patches(changes):
        for labelled, judgement in verdicts.judge(state, patch).items:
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
