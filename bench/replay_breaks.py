"""Looks for breaks between the two parents of each merge commit, and counts the merges warned of.

python bench/replay_breaks.py REPOSITORY... [--verbose]
"""

import argparse
from collections import Counter
from collections.abc import Iterator

import pygit2

from cowtask.semantic import breaks
from cowtask.semantic.references import knows

# With more, a parent is a long-lived branch, which is no likeness of a task.
MOST_FILES = 100

Changes = dict[str, tuple[bytes | None, ...]]


def merges(repository: pygit2.Repository) -> Iterator[tuple[pygit2.Commit, list[Changes]]]:
    """Those in which both parents changed code, each with the parents' changes."""

    def contents(delta: pygit2.DiffDelta) -> tuple[bytes | None, ...]:
        ids = delta.old_file.id, delta.new_file.id
        return tuple(repository[each].data if any(each.raw) else None for each in ids)

    for commit in repository.walk(repository.head.target):
        base = len(commit.parents) == 2 and repository.merge_base(*commit.parent_ids)
        if not base or base in commit.parent_ids:
            continue
        sides = [
            [each for each in repository.diff(base, parent).deltas if knows(each.new_file.path)]
            for parent in commit.parent_ids
        ]
        if all(0 < len(side) <= MOST_FILES for side in sides):
            yield commit, [{each.new_file.path: contents(each) for each in side} for side in sides]


def has_conflict(repository: pygit2.Repository, commit: pygit2.Commit) -> bool:
    """Whether git could not merge the code."""
    conflicts = repository.merge_commits(*commit.parent_ids).conflicts or ()
    return any(knows(entry.path) for entries in conflicts for entry in entries if entry)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("repositories", nargs="+", type=pygit2.Repository)
    parser.add_argument("--verbose", action="store_true", help="print each warning")
    try:
        options = parser.parse_args()
    except pygit2.GitError as error:
        parser.error(str(error))
    for repository in options.repositories:
        totals: Counter[str] = Counter()
        warned: Counter[str] = Counter()
        for commit, sides in merges(repository):
            try:
                kind = "with a conflict" if has_conflict(repository, commit) else "clean"
            except KeyError:  # A partial clone lacks some file.
                kind = "that git cannot replay"
            found = breaks(*sides)
            totals[kind] += 1
            warned[kind] += bool(found)
            for each in found if options.verbose else ():
                print(commit.short_id, kind, f"{each.path}:{each.line}", each.name, each.reason)
        counts = ", ".join(f"{warned[kind]} of {totals[kind]} {kind}" for kind in sorted(totals))
        print(f"{repository.path} at {repository.head.target!s:.10}: {counts}", flush=True)


if __name__ == "__main__":
    main()
