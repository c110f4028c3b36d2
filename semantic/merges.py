"""A three-way merge: by lines, else by symbols or syntax, and only if it passes the checks."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from cowtask.lazy import NamedTuple

from . import excerpts
from .comparison import compare
from .comparison.items import Piece
from .containers import BY_LAYOUT, Nesting, format_of, nesting_of
from .languages import Language, language_of
from .lines import Markers, Names, Style, mark_every_change, merge_lines
from .nodes import BOM, Node, Source
from .outlines import read, read_versions
from .placement import Origin, Version, guessed_origins, line_origins, misplaced, piece_origins
from .symbol_merge import ConflictError, merge_symbols
from .values import Merge, is_binary
from .workers import OutlineError, Worker

if TYPE_CHECKING:
    from .syntax_merge.tree import TreeMerge

# A file may rightly have several of these under one name.
_REPEATABLE = frozenset({"block", "cell", "entry", "document", "hook", "element"})
_BOTH_DEFINE = "both define "
_DATA = frozenset({"toml", "yaml", "yaml-stream", "ini", "json", "jsonc"})


def merge(
    path: str,
    base: bytes,
    ours: bytes,
    theirs: bytes,
    *,
    names: Names = ("ours", "theirs"),
    style: Style = "merge",
    marker_size: int = 7,
) -> Merge:
    """Joins what `ours` and `theirs` each did to `base`. The keywords shape the markers."""
    if ours == base or theirs in (base, ours):
        return merge_lines(base, ours, theirs)
    if any(map(is_binary, (base, ours, theirs))):
        return Merge(None, ("both changed this binary file",))
    markers = Markers(names, style, marker_size)
    by_lines = merge_lines(base, ours, theirs, markers)
    versions = [base, ours, theirs]
    result = _of_excerpts(path, versions, by_lines) or _of_whole(path, versions, by_lines)
    if result.content is not None:
        return result
    return result._replace(marked=by_lines.marked or mark_every_change(base, ours, theirs, markers))


def _of_excerpts(path: str, versions: list[bytes], by_lines: Merge) -> Merge | None:
    """None if the file is short, or its excerpts cannot stand for it."""
    language = language_of(path, *versions[1:], versions[0])
    if len(versions[0]) < excerpts.LEAST_BYTES or not (language and excerpts.suit(language)):
        return None
    try:
        cut = excerpts.Excerpts(language, *versions)
        if not cut.stand_for(versions):
            return None
        base, ours, theirs = cut.versions
        short = merge_lines(base, ours, theirs)
        if (short.content and cut.restored(short.content)) != by_lines.content:
            return None
        result = _of_whole(path, cut.versions, short)
        if result.content is None:
            # Only the conflicts of lines have line numbers.
            others = (each for each in result.conflicts if each not in short.conflicts)
            return Merge(None, (*by_lines.conflicts, *others))
        if (content := cut.restored(result.content)) is None:
            return None
        # A changed header can bring what was cut together with a namesake.
        *sources, merged = map(cut.with_all_symbols, (*cut.versions, result.content))
    except OutlineError:
        return None
    return None if _defined_twice(language, sources, merged) else result._replace(content=content)


def _of_whole(path: str, versions: list[bytes], by_lines: Merge) -> Merge:
    """A conflict comes without its marked text."""
    language = language_of(path, *versions[1:], versions[0])
    faults, sources = by_lines.conflicts, None
    if language:
        with suppress(OutlineError):
            sources = read_versions(language, *versions)
            if by_lines.content is not None:
                faults = _faults(language, sources, read(language, by_lines.content))
    file = _File(path, language, is_outlined=sources is not None)
    if by_lines.content is not None and not faults:
        faults = file.moved([*versions, by_lines.content], line_origins(*versions))
        if not faults:
            return by_lines
    # Around a syntax error an outline is a guess.
    if language and sources and all(source.parsed.parses for source in sources):
        content = None
        # A clean merge of lines can be mended on the tree only if it has one addition twice.
        tries_tree = by_lines.content is None or faults[0].startswith(_BOTH_DEFINE)
        try:
            content = _by_symbols(file, language, sources)
        except ConflictError as conflict:
            faults = tuple(dict.fromkeys(faults + conflict.args))
        if tries_tree:
            try:
                content = _by_syntax(file, language, sources, content)
            except ConflictError as conflict:
                faults = tuple(dict.fromkeys(faults + conflict.args))
        # Namesakes may be paired so that what was just refused looks right.
        if content not in (None, by_lines.content):
            return Merge(content, by_symbol=True)
    return Merge(None, faults)


class _File(NamedTuple):
    path: str
    language: Language | None
    is_outlined: bool

    def moved(
        self,
        versions: list[bytes],
        lines: Mapping[int, Origin],
        only: Collection[int] | None = None,
    ) -> tuple[str, ...]:
        """Whether a line has left its container. The merge is the last of the versions."""
        form = format_of(self.path, versions)
        parsed: Sequence[Nesting | None] = self._by_grammar(versions) or [None] * len(versions)
        read_as = [
            Version(data, nesting_of(form, data, by_grammar))
            for data, by_grammar in zip(versions, parsed, strict=True)
        ]
        sentence = misplaced(
            read_as, lines, only, is_data=form.language in _DATA, is_prose=form.is_prose
        )
        return (sentence,) if sentence else ()

    def _by_grammar(self, versions: list[bytes]) -> list[Nesting] | None:
        """All versions or none, since only what was read in one way can be compared."""
        language = self.language
        if not (language and self.is_outlined) or language.large or language.name in BY_LAYOUT:
            return None
        nestings = []
        for data in versions:
            try:
                nesting = Worker.start("nesting", language, data).finish()
            except OutlineError:
                return None
            if nesting is None:
                return None
            nestings.append(nesting)
        return nestings


def _by_symbols(file: _File, language: Language, sources: list[Source]) -> bytes:
    base, *sides = sources
    ours, theirs = (compare(language, base, side) for side in sides)

    def checked(content: bytes, pieces: list[Piece], *ordered: Source) -> bytes:
        every = [*sources, _checked(language, sources, content)]
        if not (_adds_up(*map(_lines, every)) and _adds_up(*map(_labels, every))):
            raise ConflictError
        versions = [source.data for source in (base, *ordered)]
        if faults := file.moved([*versions, content], piece_origins(versions, content, pieces)):
            raise ConflictError(*faults)
        return content

    merged = merge_symbols(ours, theirs)
    try:
        return checked(*merged, *sides)
    except ConflictError:
        # Which side is called ours is chance, and what the other added may have to come first.
        with suppress(ConflictError):
            return checked(*merge_symbols(theirs, ours), *reversed(sides))
        raise


def _by_syntax(
    file: _File, language: Language, sources: list[Source], by_symbols: bytes | None
) -> bytes | None:
    """A merge by symbols stands, unless this one has the same lines and keeps them sorted."""
    if language.large:
        return by_symbols
    versions = [source.data for source in sources]
    path = file.path.encode(errors="replace")
    try:
        found: TreeMerge | None = Worker.start("merge", language, path, *versions).finish()
    except OutlineError:
        return by_symbols
    if found is None:
        return by_symbols
    if found.content is None:
        return None
    if by_symbols is not None and not found.was_sorted:
        return by_symbols
    merged = _checked(language, sources, found.content)
    if by_symbols is not None and _lines(merged) != _lines(merged._replace(data=by_symbols)):
        return by_symbols
    if found.new_lines:
        origins = guessed_origins([*versions, found.content])
        if faults := file.moved([*versions, found.content], origins, set(found.new_lines)):
            raise ConflictError(*faults)
    return found.content


def _checked(language: Language, sources: list[Source], content: bytes) -> Source:
    try:
        merged = read(language, content)
    except OutlineError:
        raise ConflictError from None
    if faults := (
        _defined_twice(language, sources, merged)
        or _new_flaws(sources, merged)
        or _renumbered(sources, merged)
    ):
        raise ConflictError(*faults)
    if not merged.parsed.parses:
        raise ConflictError
    return merged


def _faults(language: Language, sources: list[Source], merged: Source) -> tuple[str, ...]:
    """A file that one side had broken already is not the merge's fault."""
    _, ours, theirs = sources
    broke = ours.parsed.parses and theirs.parsed.parses and not merged.parsed.parses
    unparsable = ("the merged file would not parse",) if broke else ()
    return _defined_twice(language, sources, merged) or unparsable or _new_flaws(sources, merged)


def _new_flaws(sources: list[Source], merged: Source) -> tuple[str, ...]:
    flaws = merged.parsed.flaws_beyond(*(side.parsed for side in sources[1:]))
    return tuple(f"the merged file would {flaw}" for flaw in flaws[:1])


def _renumbered(sources: list[Source], merged: Source) -> tuple[str, ...]:
    """A new enum member keeps the number that its side gave it, which may be stored somewhere."""
    base, ours, theirs = (source.parsed.numbers for source in sources)
    old, given = dict(base), {*ours, *theirs}
    moved = (name for name, _ in sorted(set(merged.parsed.numbers) - given) if name not in old)
    return tuple(f"the merged file would give {name} another number" for name in moved)


def _defined_twice(language: Language, sources: list[Source], merged: Source) -> tuple[str, ...]:
    ours, theirs, result = (
        Counter(_definitions(language, source.parsed.root, ""))
        + Counter((name, "") for name in source.parsed.bindings)
        for source in (*sources[1:], merged)
    )
    twice = (key[0] for key, count in result.items() if count > max(1, ours[key], theirs[key]))
    return tuple(_BOTH_DEFINE + name for name in dict.fromkeys(twice))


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
