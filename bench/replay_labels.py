"""Labels every file of a repository's recent commits, and checks the labels.

    python bench/replay_labels.py REPOSITORY [--commits 300] [--language NAME] [--verbose]

docs/languages.md explains the checks. The exit code is 1 if a file crashed or was not rebuilt.
"""

import argparse
import ast
import codecs
import io
import re
import sys
import tokenize
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

import pygit2

from cowtask.semantic import Labels, label
from cowtask.semantic.comparison import Pair, compare, listed
from cowtask.semantic.languages import language_of
from cowtask.semantic.outlines import read
from cowtask.semantic.selection import render

COSMETIC = {"formatting only", "comments only"}
NO_CODE = {tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE, tokenize.ENCODING, tokenize.ENDMARKER}


def changed_files(
    repository: pygit2.Repository, commit: pygit2.Commit, only: str | None
) -> Iterator[tuple[str, bytes | None, bytes | None]]:
    for delta in repository.diff(commit.parents[0], commit).deltas:
        if only and getattr(language_of(delta.new_file.path), "name", None) != only:
            continue
        sides = (delta.old_file, delta.new_file)
        # Symlinks and submodules have no symbols, and a partial clone lacks some blobs.
        if all(not s.mode or (s.mode >> 12 == 0o10 and s.id in repository) for s in sides):
            before, after = (repository[s.id].data if s.mode else None for s in sides)
            yield delta.new_file.path, before, after


def pairs_of(pair: Pair) -> set[Pair]:
    """The pairs that one label stands for."""
    ends = [pair, pair.twin] if pair.twin else [pair]
    return {each for end in ends for each in ([end] if end.old and end.new else end.walk())}


def line_counts(data: bytes) -> Counter[bytes]:
    lines = data.removeprefix(codecs.BOM_UTF8).splitlines()
    return Counter(filter(None, (line.strip().removesuffix(b",") for line in lines)))


def coverage(path: str, before: bytes, after: bytes) -> str:
    """Applies all labels, then each alone: the lines that they change must add up to the diff."""
    language = language_of(path, after, before)
    root = compare(language, read(language, before), read(language, after))
    labels = [pairs_of(pair) for pair in listed(root)]
    if render(root, set()) != before or render(root, set().union(*labels)) != after:
        return "not rebuilt"
    old, total = line_counts(before), line_counts(before)
    for chosen in labels:
        total.update(line_counts(render(root, chosen)))
        total.subtract(old)
    return "each line under one label" if total == line_counts(after) else "labels share a line"


def python_code(data: bytes) -> dict[str, list[list[str]]]:
    """Each symbol's own tokens, found by `ast` and `tokenize` alone."""
    owners: dict[int, tuple[str, int]] = {}

    def visit(node: ast.AST, prefix: str) -> None:
        for child in ast.iter_child_nodes(node):
            name = None
            if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                name = child.name
            elif isinstance(node, ast.ClassDef) and isinstance(child, ast.Assign | ast.AnnAssign):
                target = child.targets[0] if isinstance(child, ast.Assign) else child.target
                name = getattr(target, "id", None)
            if name is None:
                visit(child, prefix)
                continue
            first = min(each.lineno for each in [child, *getattr(child, "decorator_list", [])])
            owners.update(dict.fromkeys(range(first, child.end_lineno + 1), (prefix + name, first)))
            if isinstance(child, ast.ClassDef):
                visit(child, f"{prefix}{name}.")

    visit(ast.parse(data), "")
    tokens: dict[tuple[str, int], list[str]] = defaultdict(list, {("", 0): []})
    depth, begins_statement = 0, True
    for token in tokenize.tokenize(io.BytesIO(data).readline):
        if token.type in (tokenize.INDENT, tokenize.DEDENT):
            depth += 1 if token.type == tokenize.INDENT else -1
        elif token.type not in NO_CODE:
            own = tokens[owners.get(token.start[0], ("", 0))]
            own.append(f"{depth} {token.string}" if begins_statement else token.string)
            begins_statement = False
        begins_statement |= token.type == tokenize.NEWLINE
    symbols = defaultdict(list)
    for (name, _), own in tokens.items():
        symbols[name].append(own)
    return symbols


def changed_by_ast(before: bytes, after: bytes) -> set[str]:
    old, new = python_code(before), python_code(after)
    return {
        name
        for name in old.keys() | new.keys()
        if sorted(old.get(name, [])) != sorted(new.get(name, []))
    }


def agrees_with_ast(labels: Labels, before: bytes, after: bytes) -> bool:
    """Compares the names whose code changed. What came or went whole stands for its members."""
    names, whole = set(), set()
    for symbol in labels.symbols:
        ends = {re.sub(r"[(\[].*", "", name) for name in (symbol.name, symbol.old_name) if name}
        if symbol.name and (symbol.old_name or symbol.change in ("created", "deleted")):
            whole |= ends
        elif not COSMETIC & set(symbol.marks) and (symbol.change != "moved" or symbol.marks):
            names |= ends or {""}
    inside = tuple(f"{name}." for name in whole)
    expected = changed_by_ast(before, after)
    return {n for n in names | whole if not n.startswith(inside)} == {
        n for n in expected if not n.startswith(inside)
    }


def check(path: str, before: bytes | None, after: bytes | None) -> Iterator[str]:
    labels = label(path, before, after)
    before, after = before or b"", after or b""
    if labels.reason:
        yield f"no outline: {labels.reason}"
    elif not labels.binary and before != after and language_of(path, after, before):
        yield "outlined"
        yield coverage(path, before, after)
        if not read(language_of(path, after, before), after).parsed.parses:
            yield "does not parse"
        if "no longer parses" in labels.marks:
            yield "marked as no longer parsing"
        if path.endswith(".py"):
            try:
                yield "ast agrees" if agrees_with_ast(labels, before, after) else "ast disagrees"
            except SyntaxError:
                yield "ast cannot parse"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("repository")
    parser.add_argument("--commits", type=int, default=300)
    parser.add_argument("--language", help="only its files, and only the commits that have some")
    parser.add_argument("--verbose", action="store_true", help="name each file that stands out")
    options = parser.parse_args()
    try:
        repository = pygit2.Repository(options.repository)
        history = repository.walk(repository.head.target)
    except pygit2.GitError as error:
        parser.error(str(error))
    totals: Counter[str] = Counter()
    commits = (
        (commit, files)
        for commit in history
        if len(commit.parents) == 1
        if (files := list(changed_files(repository, commit, options.language)))
        or not options.language
    )
    for commit, files in islice(commits, options.commits):
        totals["commits"] += 1
        for path, before, after in files:
            totals["changed files"] += 1
            for outcome in check(path, before, after):
                totals[outcome] += 1
                if options.verbose and not outcome.startswith(("outlined", "each", "ast agrees")):
                    print(commit.short_id, path, outcome)
    print(f"at {str(repository.head.target)[:10]}")
    for outcome, count in totals.items():
        print(f"{count:7,} {outcome}")
    return int(any(outcome.startswith(("no outline", "not rebuilt")) for outcome in totals))


if __name__ == "__main__":
    sys.exit(main())
