"""How often the built-in policy would have held back the real commits of a git repository.

usage: python bench/replay_policy.py REPOSITORY [--commits N] [--verbose]
"""

import argparse
import stat
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath

import pygit2
from pygit2.enums import SortMode

from cowtask.runner.policy import Effect, judge, scan_content
from cowtask.runner.settings import Settings
from cowtask.semantic import label_many, link_moves

# Decided apart from the policy, so that the figure is not true by definition.
SOURCE = ".py .pyi .js .jsx .mjs .ts .tsx .mts .rs .go .cs .java .kt .c .h .cpp .rb .php .css .html"
SUFFIXES = {*SOURCE.split(), ".md", ".rst"}
FOLDERS = {"test", "tests", "doc", "docs"}
KINDS = {stat.S_IFREG: "file", stat.S_IFLNK: "symlink"}
CHANGES = {"A": "created", "D": "deleted", "R": "moved"}


def is_ordinary(text: str) -> bool:
    """Whether a path is source, a test or documentation."""
    path = PurePosixPath(text)
    return path.suffix in SUFFIXES or not FOLDERS.isdisjoint(path.parts[:-1])


def effects_of(repository: pygit2.Repository, commit: pygit2.Commit) -> Iterator[Effect]:
    def read(side: pygit2.DiffFile) -> bytes | None:
        # A submodule has no blob.
        return repository[side.id].data if stat.S_IFMT(side.mode) in KINDS else None

    diff = repository.diff(commit.parents[0], commit)
    diff.find_similar()
    deltas = list(diff.deltas)
    files = [(delta.new_file.path, read(delta.old_file), read(delta.new_file)) for delta in deltas]
    labels = link_moves(dict(zip((file[0] for file in files), label_many(files), strict=True)))
    for delta, (path, before, after) in zip(deltas, files, strict=True):
        old, new = delta.old_file, delta.new_file
        kind, old_kind = (KINDS.get(stat.S_IFMT(side.mode)) for side in (new, old))
        yield Effect(
            path,
            CHANGES.get(delta.status_char(), "modified"),
            old_path=old.path if old.path != path else None,
            kind=kind or old_kind or "folder",
            old_kind=old_kind,
            mode=stat.S_IMODE(new.mode),
            old_mode=stat.S_IMODE(old.mode),
            link=after.decode(errors="surrogateescape") if kind == "symlink" else None,
            symbols=labels[path].symbols,
            marks=labels[path].marks,
            findings=scan_content(path, before, after) if after else (),
            outlined=labels[path].reason is None and not labels[path].binary,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("repository", type=Path)
    parser.add_argument("--commits", type=int, default=300, help="how many, newest first")
    parser.add_argument("--verbose", action="store_true", help="list the ordinary ones that ask")
    options = parser.parse_args()
    try:
        repository = pygit2.Repository(options.repository)
        history = repository.walk(repository.head.target, SortMode.TIME)
    except pygit2.GitError as error:
        parser.error(str(error))

    seen, passed, reasons = Counter(), Counter(), Counter()
    with tempfile.TemporaryDirectory() as empty:
        for commit in islice((c for c in history if len(c.parents) == 1), options.commits):
            effects = list(effects_of(repository, commit))
            ordinary = all(is_ordinary(path) for effect in effects for path in effect.paths)
            judgements = judge(effects, Settings(), Path(empty))
            held = {reason for judgement in judgements for reason in judgement.reasons}
            groups = ("all", "only source, tests and docs") if effects and ordinary else ("all",)
            seen.update(groups)
            passed.update(() if held else groups)
            if held and ordinary:
                reasons.update(held)
                if options.verbose:
                    paths = [e.path for e, j in zip(effects, judgements, strict=True) if j.reasons]
                    print(commit.short_id, sorted(held), *paths[:3])

    print(f"up to {str(repository.head.target)[:10]}")
    for group, total in seen.items():
        print(f"{group}: {passed[group]} of {total} pass ({passed[group] / total:.1%})")
    for reason, count in reasons.most_common():
        print(f"  {count:3} {reason}")


if __name__ == "__main__":
    main()
