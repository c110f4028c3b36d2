"""Merges again each file that both parents of a merge commit changed, and counts the outcomes.

python bench/replay_merges.py REPOSITORY... [--verbose]
"""

import argparse
import re
from collections import Counter
from collections.abc import Iterator

import pygit2

from cowtask.semantic import merge
from cowtask.semantic.lines import merge_lines
from cowtask.semantic.nodes import BOM


def merged_files(repository: pygit2.Repository) -> Iterator[tuple[str, str, list[bytes]]]:
    """The commit, the path, and the file in the base, in both parents and in the commit."""
    for commit in repository.walk(repository.head.target):
        base = len(commit.parents) == 2 and repository.merge_base(*commit.parent_ids)
        if not base or base in commit.parent_ids:
            continue
        ours, theirs = (
            {d.new_file.path for d in repository.diff(base, p).deltas if d.status_char() == "M"}
            for p in commit.parent_ids
        )
        for path in sorted(ours & theirs):
            trees = [each.tree for each in (repository[base], *commit.parents, commit)]
            blobs = [tree[path] for tree in trees if path in tree]
            present = [b for b in blobs if isinstance(b, pygit2.Blob) and b.id in repository]
            if len(present) == 4 and blobs[1].id != blobs[2].id:
                yield commit.short_id, path, [blob.data for blob in blobs]


def outcome(path: str, base: bytes, ours: bytes, theirs: bytes, committed: bytes) -> str:
    result = merge(path, base, ours, theirs)
    if result.content is None:
        clean = merge_lines(base, ours, theirs).content is not None
        return "clean by lines, but refused" if clean else "conflict"
    if not result.by_symbol:
        return "merged by lines"
    if result.content == committed:
        return "by symbol or on the tree, to the bytes that were committed"
    if words(result.content) == words(committed):
        return "by symbol or on the tree, to the committed words in another order or layout"
    return "by symbol or on the tree, and the commit has other words"


def words(data: bytes) -> Counter[bytes]:
    """Without what a formatter may add or change: commas, semicolons and quotes."""
    return Counter(re.findall(rb"""\w+|[^\s,;'"]""", data.removeprefix(BOM)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("repositories", nargs="+", type=pygit2.Repository)
    parser.add_argument("--verbose", action="store_true", help="name each file that stands out")
    try:
        options = parser.parse_args()
    except pygit2.GitError as error:
        parser.error(str(error))
    totals: Counter[str] = Counter()
    for repository in options.repositories:
        for commit, path, versions in merged_files(repository):
            totals[found := outcome(path, *versions)] += 1
            if options.verbose and found.endswith(("refused", "other words")):
                print(commit, path, found)
    for found, count in totals.most_common():
        print(f"{count:7,} {found}")


if __name__ == "__main__":
    main()
