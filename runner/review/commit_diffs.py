"""The diffs of the task's git commits, one commit after another, and of what it staged."""

from collections.abc import Iterator, Sequence

from cowtask.lazy import NamedTuple, replace
from cowtask.runner.changes import selectors
from cowtask.runner.errors import TaskError, UsageError
from cowtask.runner.git.formats.folder import Unreadable
from cowtask.runner.git.work import GitWork
from cowtask.runner.patch import Patch
from cowtask.runner.review.diff import FileDiff, diffs
from cowtask.runner.state.state import State
from cowtask.runner.tasks import private_git
from cowtask.runner.tasks.masked_patches import masked_patch
from cowtask.runner.tasks.scan import scan
from cowtask.runner.tasks.task import OpenTask


class GitPatch(NamedTuple):
    """One commit, or what is staged. Its contents are in the store, with secrets masked."""

    commit: str | None
    subject: str | None
    refs: list[str]
    patch: Patch
    yours: set[str]


def parts(task: OpenTask, commit: str | None = None) -> list[GitPatch]:
    """With `commit`, only the one that has this id."""
    found = scan(task)
    work = private_git.compare(task, found)
    if commit and not any(commit in (line.gained or line.oids) for line in work.changes):
        raise UsageError(f"task {task.name} has no git commit {commit}")
    try:
        has_diff = any(line.has_diff for line in work.changes)
        return _parts(task, work, found.patch, commit) if has_diff else []
    except Unreadable as error:
        raise TaskError(f"the git commits of task {task.name} cannot be read: {error}") from error


def _parts(task: OpenTask, work: GitWork, files: Patch, wanted: str | None) -> list[GitPatch]:
    from cowtask.runner.review.commits import Commits
    from cowtask.runner.review.uncommitted import by_repository

    known: dict[tuple[str, str | None], GitPatch] = {}
    with Commits(task, files) as commits:
        uncommitted = by_repository(task, commits, files)
        for line, name in zip(work.changes, work.names(), strict=True):
            where = line.repository
            for commit in commits.each(line) if line.has_diff else ():
                if wanted and commit.oid != wanted:
                    continue
                if (where, commit.oid) not in known:
                    patch = masked_patch(task.state, commits.patch(where, commit.files))
                    subject = commit.subject if commit.oid else None
                    is_new = commit.oid is None or commit.oid in line.oids
                    yours = set(uncommitted(where).among(commit.files) if is_new else ())
                    known[where, commit.oid] = GitPatch(commit.oid, subject, [], patch, yours)
                ref = "HEAD" if line.kind == "head" else name
                known[where, commit.oid].refs.append(f"{ref} in {where}" if where else ref)
    return list(known.values())


def commit_diffs(
    state: State, found: Sequence[GitPatch], only: Sequence[str]
) -> Iterator[FileDiff]:
    for part, chosen in zip(found, _selectors_by_part(state, found, only), strict=True):
        for each in diffs(state, part.patch, chosen) if chosen or not only else ():
            yours = not part.yours.isdisjoint((each.path, each.origin))
            refs = tuple(part.refs)
            yield replace(each, commit=part.commit, subject=part.subject, refs=refs, yours=yours)


def _selectors_by_part(
    state: State, found: Sequence[GitPatch], only: Sequence[str]
) -> list[list[str]]:
    """A selector need not match in every commit, but it must in one."""
    matching: list[list[str]] = [[] for _ in found]
    for selector in only:
        refusal = None
        for part, chosen in zip(found, matching, strict=True):
            try:
                choices = selectors.choose(state, part.patch, [selector])
                selectors.taken(state, part.patch, choices)
                chosen.append(selector)
            except UsageError as error:
                # Prefer an error about a wrong symbol or path to one that only says a commit lacks
                # the file.
                refusal = error if error.paths else refusal
        if not any(selector in chosen for chosen in matching):
            raise refusal or UsageError(f"no git commit or staged change matches {selector}")
    return matching
