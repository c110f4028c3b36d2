"""A plan for bringing git work over, and where each of its refs lands in the user's repository.

A plan is plain JSON, so that the journal can hold it. Its destinations are worked out again when it
is carried out, since the user may have moved a ref in between.
"""

import os
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

from cowtask.lazy import NamedTuple
from cowtask.runner.git import user_repository
from cowtask.runner.git.formats import config, refs
from cowtask.runner.git.formats.folder import DiskFolder, Folder
from cowtask.runner.git.formats.index import GitEntry
from cowtask.runner.git.formats.state import unfinished
from cowtask.runner.git.user_repository import GitDirs, text_of
from cowtask.runner.git.work import GitChange


class FileCommit(NamedTuple):
    """What the commit of the files is about to do. Paths are relative to the workspace."""

    task: str
    approve: bool
    withheld: Callable[[str], str | None]
    """Why the change to a path is not applied, as in "is held"; otherwise None."""
    content: Callable[[str], tuple[int, bytes] | None]
    """The copy's file or symlink at a path, with git's mode for it."""
    taken_back: Callable[[str], bool]
    """Whether the user has undone or rolled back anything at a path."""
    ignored: Callable[[str], bool]
    """Whether the copy's ignore rules match a path."""
    copy: Folder | None = None
    """The copy's files, for those that are too large to read whole."""
    forecast: bool = False
    """Only the outcomes are wanted, so no merge is written into the task's store."""


class Move(TypedDict):
    """A ref to set, or to delete if `new` is None. `spare` is the branch to use if it is taken."""

    ref: str
    old: str | None
    new: str | None
    spare: str | None


class LandingPlan(TypedDict):
    """A landing moves refs to commits that the copy does not have, so the base cannot follow."""

    refs: list[str]
    base: dict[str, str] | None
    """The values that the base's refs and HEAD take instead. None leaves the base alone."""


class RepositoryPlan(TypedDict):
    name: str
    """The work tree's path within the workspace."""
    worktree: str
    record: str
    create: bool
    moves: list[Move]
    checkout: list[Move]
    """HEAD, and the branches that it leaves and enters, moved or not. They go together."""
    disturbed: str
    """Why the user's HEAD and index do not follow the copy's; empty if they do."""
    index: list[tuple[str, GitEntry | None, GitEntry | None]]
    """For the user's index: a path, what must be there, and what replaces it."""
    base_index: list[tuple[str, GitEntry | None]]
    config: list[tuple[str, list[str], list[str]]]
    """A key, its values in the base, and its new values."""
    shallow: NotRequired[list[str]]
    """The commits that arrive without their parents. `prepare` finds them."""
    landing: NotRequired[LandingPlan]


class TransferPlan(TypedDict):
    token: str
    """Marks this plan's lock files, so that recovery can tell them from git's."""
    message: str
    """The command, `task commit NAME`, as the reflog shows it."""
    repositories: list[RepositoryPlan]


class LineResult(NamedTuple):
    """What commit does with a line of status. `held` is by policy; `left` has other reasons."""

    change: GitChange
    result: Literal["applied", "diverted", "held", "left"]
    note: str = ""
    diverted_to: str = ""


class UserRefs(NamedTuple):
    """The user's refs, HEAD among them. `elsewhere` are the branches of their other worktrees."""

    refs: dict[str, str]
    elsewhere: frozenset[str] = frozenset()
    unfinished: str = ""


class Destination(NamedTuple):
    """`ref` is None if the move is left out; `why` is set unless it lands where it was meant to."""

    move: Move
    ref: str | None
    why: str = ""

    @property
    def settled(self) -> bool:
        """Whether the copy has nothing more to give for this ref."""
        return self.ref is not None or self.move["ref"] == "HEAD"

    @property
    def note(self) -> str:
        if self.ref is not None:
            return f"{self.why}, so the commits are on {refs.short(self.ref)}"
        return f"your HEAD is left as it is, because {self.why}" if self.settled else self.why


def read_user_refs(dirs: GitDirs) -> UserRefs:
    own = DiskFolder(dirs.git, trusted=True)
    others = list(dirs.common.glob("worktrees/*"))
    if dirs.git == dirs.common or not _is_bare(dirs.common):
        others.append(dirs.common)
    heads = [text_of(git / "HEAD").strip() for git in others if git != dirs.git]
    rebased = [text_of(file).strip() for git in others for file in git.glob("rebase-*/head-name")]
    bisected = [text_of(git / "BISECT_START").strip() for git in others if git != dirs.git]
    branches = {refs.branch_of(head) or "" for head in heads} | set(rebased)
    branches |= {refs.BRANCHES + name for name in bisected if name}
    values = {**refs.real_refs(dirs), "HEAD": refs.read_head(own)}
    return UserRefs(values, frozenset(branches), unfinished(own))


def disturbance(checkout: list[Move], real: UserRefs, *, resumed: bool) -> str:
    """Why the user's HEAD cannot follow the copy's, if it cannot.

    When a plan is `resumed`, some refs may have their new values already.
    """
    if real.unfinished:
        return f"a {real.unfinished} is under way in the workspace"
    for move in checkout:
        ref, now = move["ref"], real.refs.get(move["ref"])
        if now != move["old"] and not (resumed and now == move["new"]):
            return "you have switched branch" if ref == "HEAD" else _moved(ref)
        stays_put = move["old"] == move["new"] and real.refs["HEAD"] == refs.SYMBOLIC + ref
        if ref in real.elsewhere and not stays_put:
            return _elsewhere(ref)
        if now is None and move["new"] and refs.clashes(ref, real.refs):
            return _clashing(ref)
    return ""


def destinations(plan: RepositoryPlan, real: UserRefs, disturbed: str) -> list[Destination]:
    """With `disturbed` empty, HEAD and the branch that is checked out may move."""
    values = dict(real.refs)
    current = refs.branch_of(values["HEAD"]) or ""
    pinned = {"HEAD", current} if disturbed else set()
    if disturbed and plan["checkout"]:
        pinned.add(refs.branch_of(plan["checkout"][0]["old"] or "") or "")
    found = []
    # A deletion makes no room for another name, since both must be locked at once.
    deleted = {move["ref"]: "" for move in plan["moves"] if move["new"] is None}
    for move in plan["moves"]:
        ref, now = move["ref"], values.get(move["ref"])
        if now == move["new"]:
            why = ""
        elif now != move["old"] and ref != "HEAD":
            why = _moved(ref)
        elif ref in pinned:
            why = disturbed
        elif ref in real.elsewhere:
            why = _elsewhere(ref)
        elif ref == current and not plan["checkout"]:
            why = f"{refs.short(ref)} is checked out"
        else:
            why = _clashing(ref) if now is None and refs.clashes(ref, values | deleted) else ""
        target = _spare(move, values | deleted, {current, *real.elsewhere}) if why else ref
        found.append(Destination(move, target, why))
        if target and move["new"]:
            values[target] = move["new"]
    return found


def _is_bare(common: Path) -> bool:
    """A bare repository's HEAD names a branch, but has it checked out nowhere."""
    value = dict(user_repository.local_settings(GitDirs(common, common))).get("core.bare", "")
    return config.is_true(value)


def _spare(move: Move, values: dict[str, str], checked_out: set[str]) -> str | None:
    """The task's own branch. It moves on only from where the task's last commit put it."""
    if move["spare"] is None or move["new"] is None:
        return None
    first = refs.BRANCHES + move["spare"]
    if os.path.dirname(first) in values:
        first = refs.BRANCHES + move["spare"].replace("/", "-")
    for number in count(1):
        name = first if number == 1 else f"{first}-{number}"
        now = values.get(name)
        free = not refs.clashes(name, values) if now is None else now == move["old"]
        if now == move["new"] or (free and name not in checked_out):
            break
    return name


def _moved(ref: str) -> str:
    return f"{refs.short(ref)} has moved in the workspace"


def _elsewhere(ref: str) -> str:
    return f"{refs.short(ref)} is checked out in another worktree"


def _clashing(ref: str) -> str:
    return f"the name {refs.short(ref)} clashes with one of yours"
