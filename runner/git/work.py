"""The task's git work, as status shows it and as commit reads it."""

from typing import TYPE_CHECKING, Any, Literal

from cowtask.lazy import NamedTuple
from cowtask.runner.settings.model import Verdict

if TYPE_CHECKING:
    from cowtask.runner.git.formats.index import GitEntry

Kind = Literal[
    "branch", "tag", "ref", "head", "objects", "index", "stash", "config", "hook", "repository",
    "worktree", "clone",
]  # fmt: skip

DELETED = "deleted in the copy; the workspace keeps its own"


class GitFileChange(NamedTuple):
    """What a commit or the index does to a path of its repository."""

    path: str
    before: "GitEntry | None"
    after: "GitEntry | None"


class GitChange(NamedTuple):
    """One line of status. Its texts come from the copy, so escape them to show them."""

    kind: Kind
    name: str
    summary: str
    commits: tuple[str, ...] = ()
    """The subjects of the incoming commits, newest first."""
    verdict: Verdict = "pass"
    reasons: tuple[str, ...] = ()
    repository: str = ""
    """The path of the work tree; empty for the workspace's own."""
    stays: bool = False
    """No commit brings this over."""
    values: tuple[str, ...] = ()
    """What the copy has: a ref's value, or a setting's. Empty for what was deleted."""
    oids: tuple[str, ...] = ()
    """The incoming commits, which no ref of the base leads to."""
    files: tuple[GitFileChange, ...] = ()
    """What each incoming commit changes, or what is staged, for policy to judge."""
    stashed: tuple[str, ...] = ()
    """The paths whose edits the new stashes hold. An empty path stands for all."""
    gained: tuple[str, ...] = ()
    """All commits that a branch gains, newest first, if the user has some of them elsewhere."""
    old_tip: str = ""
    """Where the branch stood before it gained them."""

    @property
    def has_diff(self) -> bool:
        return bool(self.files or self.gained)

    @property
    def may_hide_work(self) -> bool:
        """Whether it stays in the copy and may hold commits whose files were not read."""
        if self.kind == "ref":
            return bool(self.values) and not self.name.startswith("refs/remotes/")
        if self.kind in ("branch", "tag", "head"):
            return self.verdict == "deny" and not self.files
        return self.stays and self.kind != "stash" and self.summary != DELETED


class GitWork(NamedTuple):
    """`own_work` says that a new freeze, or removing the task, would lose something."""

    changes: tuple[GitChange, ...] = ()
    own_work: bool = False
    digest: str = ""

    def names(self) -> list[str]:
        """A few words for each change, such as "branch fix" or "index"."""
        return [" ".join(dict.fromkeys((c.kind, c.name))).strip() for c in self.changes]


def left_behind(summary: str) -> GitChange:
    return GitChange("repository", ".git", summary, stays=True)


def change_from_json(fields: list[Any]) -> GitChange:
    change = GitChange._make(tuple(field) if isinstance(field, list) else field for field in fields)
    files = (GitFileChange(path, to_item(old), to_item(new)) for path, old, new in change.files)
    return change._replace(files=tuple(files))


def to_item(fields: Any) -> "GitEntry | None":
    from cowtask.runner.git.formats.index import GitEntry

    return GitEntry(*fields) if fields else None
