"""A plan for bringing git work over. It is plain JSON, so that the journal can hold it."""

from collections.abc import Callable
from typing import Literal, NamedTuple, NotRequired, TypedDict

from cowtask.runner.git.formats.folder import Folder
from cowtask.runner.git.formats.index import GitEntry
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


class TransferPlan(TypedDict):
    token: str
    """Marks this plan's lock files, so that recovery can tell them from git's."""
    message: str
    repositories: list[RepositoryPlan]


class LineResult(NamedTuple):
    """What commit does with a line of status. `held` is by policy; `left` has other reasons."""

    change: GitChange
    result: Literal["applied", "diverted", "held", "left"]
    note: str = ""
    diverted_to: str = ""
