"""A three-way merge: by lines, else by symbols, and accepted only if it passes the checks."""

from collections import Counter
from collections.abc import Hashable, Iterator

from .comparison import compare
from .languages import Language, language_of
from .line_merge import Names, mark_every_change, merge_lines
from .nodes import BOM, Node, Source
from .outlining import read
from .symbol_merge import ConflictError, merge_symbols
from .values import Merge, is_binary
from .workers import OutlineError

# A file may rightly have several of these under one name.
_REPEATABLE = frozenset({"block", "cell", "entry", "document", "hook", "element"})


def merge(
    path: str, base: bytes, ours: bytes, theirs: bytes, *, names: Names = ("ours", "theirs")
) -> Merge:
    """Joins what `ours` and `theirs` each did to `base`. `names` go on the conflict markers."""
    if ours == base or theirs in (base, ours):
        return merge_lines(base, ours, theirs)
    if any(map(is_binary, (base, ours, theirs))):
        return Merge(None, ("both changed this binary file",))
    by_lines = merge_lines(base, ours, theirs, names)
    language = language_of(path, ours, theirs, base)
    if language is None:
        return by_lines
    try:
        sources = [read(language, data) for data in (base, ours, theirs)]
        faults = by_lines.conflicts
        if by_lines.content is not None:
            faults = _faults(language, sources, read(language, by_lines.content))
            if not faults:
                return by_lines
    except OutlineError:
        return by_lines
    try:
        return Merge(_by_symbols(language, sources), by_symbol=True)
    except ConflictError as conflict:
        faults = tuple(dict.fromkeys(faults + conflict.args))
    return Merge(None, faults, by_lines.marked or mark_every_change(base, ours, theirs, names))


def _by_symbols(language: Language, sources: list[Source]) -> bytes:
    if not all(source.parsed.parses for source in sources):
        raise ConflictError  # Around a syntax error an outline is a guess.
    base, ours, theirs = sources
    content = merge_symbols(compare(language, base, ours), compare(language, base, theirs))
    try:
        merged = read(language, content)
    except OutlineError:
        raise ConflictError from None
    if twice := _defined_twice(language, sources, merged):
        raise ConflictError(*twice)
    every = [*sources, merged]
    if not (
        merged.parsed.parses and _adds_up(*map(_lines, every)) and _adds_up(*map(_labels, every))
    ):
        raise ConflictError
    return content


def _faults(language: Language, sources: list[Source], merged: Source) -> tuple[str, ...]:
    """A file that one side had broken already is not the merge's fault."""
    _, ours, theirs = sources
    broke = ours.parsed.parses and theirs.parsed.parses and not merged.parsed.parses
    unparsable = ("the merged file would not parse",) if broke else ()
    return _defined_twice(language, sources, merged) or unparsable


def _defined_twice(language: Language, sources: list[Source], merged: Source) -> tuple[str, ...]:
    ours, theirs, result = (
        Counter(_definitions(language, source.parsed.root, ""))
        + Counter((name, "") for name in source.parsed.bindings)
        for source in (*sources[1:], merged)
    )
    twice = (key[0] for key, count in result.items() if count > max(1, ours[key], theirs[key]))
    return tuple(f"both define {name}" for name in dict.fromkeys(twice))


def _definitions(language: Language, node: Node, prefix: str) -> Iterator[tuple[str, str]]:
    for member in node.members:
        if member.kind not in _REPEATABLE:
            qualifier = member.qualifier if language.overloads else ""
            yield prefix + member.label, node.qualifier + qualifier
        elif not member.scope:
            continue
        inner = prefix + (member.scope or member.label) + language.joiner
        yield from _definitions(language, member, inner)


def _lines(source: Source) -> Counter[Hashable]:
    """Blank lines and closing commas follow from their neighbours, so they are left out."""
    lines = source.data.removeprefix(BOM).splitlines()
    return Counter(filter(None, (line.rstrip().removesuffix(b",") for line in lines)))


def _labels(source: Source) -> Counter[Hashable]:
    return Counter(node.label for node in source.parsed.root.walk())


def _adds_up(*counts: Counter[Hashable]) -> bool:
    """Whether the merge has all that either side added, and nothing that either removed."""
    base, ours, theirs, merged = counts
    for key in set().union(*counts):
        a, b, got = (count[key] - base[key] for count in (ours, theirs, merged))
        # What both sides added or removed may be one change or two.
        least = max(a, b, key=abs) if a * b > 0 else a + b
        if not min(least, a + b) <= got <= max(least, a + b):
            return False
    return True
