"""Looks for breaks between the two parents of each merge commit, and counts the merges warned of.

python bench/replay_breaks.py REPOSITORY... [--newest N] [--verbose]
"""

import argparse
from collections import Counter
from collections.abc import Iterator

import pygit2

from cowtask.semantic.labels import label_with_references
from cowtask.semantic.references import Break, References, find_breaks, knows

# Beyond this a parent is a long-lived branch, whose replay takes minutes.
MOST_FILES = 100


class Replay:
    def __init__(self, repository: pygit2.Repository) -> None:
        self.repository = repository
        self.known: dict[tuple[str, pygit2.Oid, pygit2.Oid], References] = {}

    def merges(self) -> Iterator[tuple[pygit2.Commit, list[list[pygit2.DiffDelta]]]]:
        """Those in which both parents changed code, each with its changed files."""
        repository = self.repository
        for commit in repository.walk(repository.head.target):
            base = len(commit.parents) == 2 and repository.merge_base(*commit.parent_ids)
            if not base or base in commit.parent_ids:
                continue
            sides = [
                [each for each in repository.diff(base, parent).deltas if knows(each.new_file.path)]
                for parent in commit.parent_ids
            ]
            if all(0 < len(side) <= MOST_FILES for side in sides):
                yield commit, sides

    def references(self, deltas: list[pygit2.DiffDelta]) -> dict[str, References]:
        keys = [(each.new_file.path, each.old_file.id, each.new_file.id) for each in deltas]
        missing = [key for key in keys if key not in self.known]
        files = ((path, *map(self.contents, ids)) for path, *ids in missing)
        for key, (labels, references) in zip(missing, label_with_references(files), strict=True):
            if labels.reason:
                print(f"{key[0]}: {labels.reason}")
            self.known[key] = references
        return {key[0]: self.known[key] for key in keys}

    def contents(self, blob: pygit2.Oid) -> bytes | None:
        return self.repository[blob].data if any(blob.raw) else None

    def is_mended(self, commit: pygit2.Commit, broken: Break, parent: pygit2.Commit) -> bool:
        """Whether the merge commit lacks the line that was warned of."""
        line = parent.tree[broken.path].data.split(b"\n")[broken.line - 1].strip()
        if broken.path not in commit.tree:
            return True
        return line not in map(bytes.strip, commit.tree[broken.path].data.split(b"\n"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("repositories", nargs="+", type=pygit2.Repository)
    parser.add_argument("--newest", type=int, help="replay only so many merges of each")
    parser.add_argument("--verbose", action="store_true", help="print each warning")
    try:
        options = parser.parse_args()
    except pygit2.GitError as error:
        parser.error(str(error))
    for repository in options.repositories:
        replay, totals = Replay(repository), Counter[str]()
        for commit, sides in replay.merges():
            if totals["merges"] == options.newest:
                break
            files = [replay.references(side) for side in sides]
            found = [
                (each, replay.is_mended(commit, each, commit.parents[caller]))
                for caller in (0, 1)
                for each in find_breaks(files[1 - caller], files[caller])
            ]
            totals["merges"] += 1
            totals["warned"] += bool(found)
            totals["of a line that the merge commit keeps"] += not all(m for _, m in found)
            for each, is_mended in found if options.verbose else ():
                fate = "mended" if is_mended else "kept"
                where = f"{each.path}:{each.line} {each.symbol}"
                print(commit.short_id, fate, f"{where}: {each.name} {each.reason}")
        counts = ", ".join(f"{count:,} {what}" for what, count in totals.items())
        print(f"{repository.path} at {repository.head.target!s:.10}: {counts}", flush=True)


if __name__ == "__main__":
    main()
