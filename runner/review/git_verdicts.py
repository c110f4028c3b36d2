"""What incoming git commits and staged changes do to each path, and policy's verdict on that."""

from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import suppress
from weakref import WeakKeyDictionary

from cowtask.lazy import NamedTuple, replace
from cowtask.runner.changes.labels import FileChange, described, label
from cowtask.runner.changes.moves import listing
from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.git.formats.index import GITLINK
from cowtask.runner.git.work import GitChange, GitWork
from cowtask.runner.patch import Change, Patch
from cowtask.runner.policy import Judgement, strictest
from cowtask.runner.review import verdicts
from cowtask.runner.review.commits import Commits
from cowtask.runner.review.uncommitted import Uncommitted, by_repository
from cowtask.runner.review.verdicts import STASHED, in_stashes, kept_by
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
    """A line of git work, with policy's verdict added to git's own."""

    line: GitChange
    changes: tuple[FileChange, ...] = ()
    """What its commits change, or what is staged."""
    keeps: frozenset[str] = frozenset()
    """The paths of the user's files whose uncommitted work it holds."""


# A status or a commit needs the answer for its files' verdicts, and again for its lines.
_ANSWERS: WeakKeyDictionary[OpenTask, tuple[object, list[Reviewed]]] = WeakKeyDictionary()


def reviewed(
    task: OpenTask, work: GitWork, files: Patch, asking: Sequence[str] = ()
) -> list[Reviewed]:
    """`files` is the task's patch. `asking` are reasons that hold for all."""
    question = (work, files, tuple(asking))
    if task not in _ANSWERS or _ANSWERS[task][0] != question:
        _ANSWERS[task] = question, _review(task, *question)
    return _ANSWERS[task][1]


def of_landing(task: OpenTask, line: GitChange, files: Patch, asking: Sequence[str]) -> Reviewed:
    """For the commits that a landing has made, which hold none of the user's uncommitted work."""
    found = [Judgement(line.verdict, line.reasons)]
    found += [Judgement("ask", tuple(asking))] if asking else []
    if not line.files:
        return Reviewed(_with_verdict(line, found))
    with Commits(task, files) as commits:
        found += _objections(task.state, line, commits)
        return Reviewed(_with_verdict(line, found), _listed(task.state, line, commits, set()))


def _review(task: OpenTask, work: GitWork, files: Patch, asking: Sequence[str]) -> list[Reviewed]:
    done: list[Reviewed] = []
    with Commits(task, files) as commits:
        uncommitted = by_repository(task, commits, files)
        for line in work.changes:
            found = [Judgement(line.verdict, line.reasons), *_linked_worktrees(line, work)]
            listed: tuple[FileChange, ...] = ()
            origins: dict[str, str] = {}
            if asking and not line.stays and line.kind != "objects":
                found.append(Judgement("ask", tuple(asking)))
            try:
                if line.has_diff:
                    users = uncommitted(line.repository)
                    for commit in commits.each(line, only_new=True):
                        origins |= users.among(commit.files)
                    listed = _listed(task.state, line, commits, origins.keys())
                    if yours := [each.path for each in listed if each.yours]:
                        verb = "commits" if line.oids else "stages"
                        why = f"{verb} your own uncommitted work in {some(yours)}"
                        found.append(Judgement("ask", (why,)))
                    found += _objections(task.state, line, commits)
                    # A repository's index comes after its refs, so those are in `done`.
                    found += _unstaged(line, work, done, users) if line.kind == "index" else ()
            except Unreadable as error:
                found.append(Judgement("deny", (f"cannot be verified: {error}",)))
            done.append(Reviewed(_with_verdict(line, found), listed, frozenset(origins.values())))
    return done


def _linked_worktrees(line: GitChange, work: GitWork) -> Iterator[Judgement]:
    """`git add -A` takes a worktree that is not ignored for a submodule."""
    added = (file.path for file in line.files if file.after and file.after.mode == GITLINK)
    for path in (join(line.repository, path) for path in added):
        if any(each.kind in ("worktree", "clone") and each.name == path for each in work.changes):
            yield Judgement("ask", (f"{path}: links to a worktree that stays with the task",))


def _unstaged(
    index: GitChange, work: GitWork, others: list[Reviewed], users: Uncommitted
) -> Iterator[Judgement]:
    """Objections to taking the user's staged work out of their index."""
    stashed = in_stashes(work)
    for path in (join(index.repository, file.path) for file in index.files):
        keepers = [each.line for each in others if path in each.keeps]
        if stashed(path):
            yield _about(path, STASHED)
        elif keepers and users.is_staged_work(path):
            arriving = [line for line in keepers if line.verdict != "deny"]
            yield _about(path, kept_by((arriving or keepers)[0], arrives=bool(arriving)))


def _listed(
    state: State, line: GitChange, commits: Commits, yours: Set[str]
) -> tuple[FileChange, ...]:
    """Each path's change over all the commits; or, if that is none, its first change."""
    overall = commits.as_files(_overall(line, commits))
    passing: dict[str, Change] = {}
    for commit in commits.each(line, only_new=True):
        left_out = [f for f in commit.files if join(line.repository, f.path) not in overall]
        passing = commits.patch(line.repository, left_out) | passing
    changes = []
    for patch, marks in ((overall, ()), (passing, (_PASSING,))):
        for each in label(state, listing(state, masked_patch(state, patch)).items):
            change = described(each, yours=not yours.isdisjoint(each.item.paths))
            changes.append(replace(change, marks=(*change.marks, *marks)))
    return tuple(changes)


def _overall(line: GitChange, commits: Commits) -> Patch:
    # A partial clone may lack the files of the user's own commits, which is no reason to deny.
    with suppress(Unreadable):
        return commits.patch(line.repository, commits.overall(line))
    return commits.patch(line.repository, commits.overall(line._replace(gained=())))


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
    # The user has the other commits already, so moving them to this branch is at most asked about.
    if change.gained:
        judged = {path for path, _ in changes}
        rest = {
            path: each for path, each in _overall(change, commits).items() if path not in judged
        }
        for labelled, (verdict, reasons) in verdicts.judge(state, masked_patch(state, rest)).items:
            if verdict != "pass":
                yield _about(labelled.item.path, Judgement("ask", reasons))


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
