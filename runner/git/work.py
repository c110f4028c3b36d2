"""The task's git work, as status shows it."""

from typing import Literal, NamedTuple

Verdict = Literal["pass", "ask", "deny"]
Kind = Literal[
    "branch", "tag", "ref", "head", "objects", "index", "stash", "config", "hook", "repository"
]


class GitChange(NamedTuple):
    """One line of status. Its texts come from the copy, so escape them to show them.

    `repository` is the path of the work tree, empty for the workspace's own. A change that `stays`
    is one that no commit brings over.
    """

    kind: Kind
    name: str
    summary: str
    commits: tuple[str, ...] = ()
    verdict: Verdict = "pass"
    reasons: tuple[str, ...] = ()
    repository: str = ""
    stays: bool = False


class GitWork(NamedTuple):
    """`own_work` says that a new freeze, or removing the task, would lose something."""

    changes: tuple[GitChange, ...] = ()
    own_work: bool = False
    digest: str = ""
