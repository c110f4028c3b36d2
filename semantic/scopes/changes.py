"""Makes the references of a changed file from its two versions."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from importlib import import_module
from itertools import compress
from operator import itemgetter

import tree_sitter as ts

from cowtask import lazy

from ..comparison import Pair, listed
from ..languages import Language
from ..nodes import BOM, LONE_CR, Node, Span, squeeze
from ..parsing.trees import syntax_tree
from ..references.facts import (
    CALLED,
    EDITED,
    FAMILIES,
    IMPORT,
    KEPT,
    NEW,
    UNCHANGED,
    UNKNOWN,
    UNSEEN,
    VALUE,
    Definition,
    References,
    Use,
    Version,
    container_of,
    last_word,
)
from .parts import Parts
from .reader import Reader, Seen, span_at

# So much changed text in one file is generated, and nobody takes it apart.
_MOST_CHANGED = 500_000
_WORDS_ONLY = re.sub(rb"[^\w\x80-\xff]", b" ", bytes(range(256)))
_PACKAGE = lazy.pattern(rb"\n[ \t]*(?:package|namespace) +([\w.]+)")


def references(
    language: Language,
    root: Pair,
    exists: tuple[bool, bool],
    trees: Mapping[bytes, ts.Tree],
) -> References:
    """`trees` holds, by their text, the syntax trees that there are already."""
    reader_type = import_module(f".{FAMILIES[language.name]}", __package__).READER
    texts = [LONE_CR.sub(b"\n", source.data.removeprefix(BOM)) for source in root.sources]
    shifts = [
        len(source.data) - len(text) for source, text in zip(root.sources, texts, strict=True)
    ]
    tops = [(trees.get(text) or syntax_tree(language, text)).root_node for text in texts]
    # Most definitions are the same in both versions, and are read only in the new one.
    old_same, new_same = _same(root, tops, texts, shifts)
    readers: list[Reader | None] = [
        reader_type(text, top, known) if text else None
        for text, top, known in zip(texts, tops, (old_same, ()), strict=True)
    ]
    parts = Parts(root, readers, shifts)
    definitions = _definitions(readers, parts, new_same)
    seen = [_seen(reader, parts, side) for side, reader in enumerate(readers)]
    old, new = (
        Version(
            reader.package if reader else "",
            definitions[side],
            _uses(seen, side, parts, root, texts, shifts[side]),
        )
        if exists[side]
        else None
        for side, reader in enumerate(readers)
    )
    lingering = _lingering(definitions[0], definitions[1], readers[1])
    created = tuple(pair.name for pair in listed(root) if not pair.old)
    return References(old, new, tuple(parts.parts), tuple(parts.ties), lingering, created)


def _same(
    root: Pair, tops: list[ts.Node], texts: list[bytes], shifts: list[int]
) -> tuple[list[Span], list[Span]]:
    """The symbols and statements that did not change, in each version."""
    if not all(texts) or len({tuple(_PACKAGE.findall(b"\n" + text)) for text in texts}) > 1:
        return [], []
    old_shift, new_shift = shifts
    same = [
        ((old.start - old_shift, old.end - old_shift), (new.start - new_shift, new.end - new_shift))
        for old, new in _same_symbols(root)
    ]
    moves = {
        slot.old.start - old_shift: slot.new.start - new_shift
        for slot in root.slots
        if slot.old and slot.new and not slot.pair
    }
    stops = dict(node.byte_range for node in tops[1].named_children)
    symbols = [node.start - old_shift for node in root.sources[0].parsed.root.members]
    wanted = ("package", "namespace", "file_scoped_namespace")  # They name all other definitions.
    for start, stop in (
        n.byte_range for n in tops[0].named_children if not n.type.startswith(wanted)
    ):
        new_start = moves.get(start, -1)
        is_plain = bisect_right(symbols, start) == bisect_right(symbols, stop)
        if (
            is_plain
            and new_start in stops
            and texts[0][start:stop] == texts[1][new_start : stops[new_start]]
        ):
            same.append(((start, stop), (new_start, stops[new_start])))
    return sorted(old for old, _ in same), sorted(new for _, new in same)


def _same_symbols(pair: Pair) -> Iterator[tuple[Node, Node]]:
    for member in pair.members:
        if member.old and member.new and not member.changed:
            if any(each.changed for each in member.walk()):
                yield from _same_symbols(member)
            else:
                yield member.old, member.new


def _definitions(
    readers: Sequence[Reader | None], parts: Parts, same: Sequence[Span]
) -> list[tuple[Definition, ...]]:
    """`same` are the spans of the new version whose definitions the old one has too."""
    placed = [
        [(each, parts.at(side, each.at.start_byte)) for each in reader.declared] if reader else []
        for side, reader in enumerate(readers)
    ]
    is_same = [span_at(same, each.at.start_byte) is not None for each, _ in placed[1]]
    # An assignment to `self.x` defines a field only where nothing else does.
    kept = {each.definition.name for each, _ in compress(placed[1], is_same)}
    placed[0] = [
        (each, part)
        for each, part in placed[0]
        if not (
            each.at == each.node and each.definition.kind == VALUE and each.definition.name in kept
        )
    ]
    changed = {each.definition.name for row in placed for each, part in row if part != UNCHANGED}
    old, new = (
        [
            reader.detailed(each)._replace(part=part)
            if reader and each.definition.name in changed
            else each.definition
            for each, part in row
        ]
        for reader, row in zip(readers, placed, strict=True)
    )
    old += (
        each if each.part == UNCHANGED else each._replace(part=UNCHANGED)
        for each in compress(new, is_same)
    )
    # The shared ones come first, as `References.loads` has them.
    olds, news = dict.fromkeys(old), dict.fromkeys(new)
    shared = dict.fromkeys(each for each in news if each in olds)
    return [tuple(shared | olds), tuple(shared | news)]


def _seen(reader: Reader | None, parts: Parts, side: int) -> list[tuple[Seen, int]]:
    regions = parts.regions(side)
    if reader is None or sum(stop - start for start, stop in regions) > _MOST_CHANGED:
        return []
    found = ((each, parts.at(side, each.start)) for each in reader.uses(regions))
    return sorted((pair for pair in found if pair[1] != UNCHANGED), key=lambda pair: pair[0].start)


def _uses(
    seen: list[list[tuple[Seen, int]]],
    side: int,
    parts: Parts,
    root: Pair,
    texts: list[bytes],
    shift: int,
) -> tuple[Use, ...]:
    uses: dict[Hashable, Use] = {}
    others: set[bytes] | None = None
    symbols = [(0, ""), *_symbols(root, side)] if seen[side] else []
    for (each, part), age in zip(seen[side], _ages(seen, side, texts), strict=True):
        if age == KEPT and not side:
            continue  # Only an old use that went can have been waiting for a change.
        name = each.name
        if name.startswith(UNKNOWN):
            name = UNKNOWN + last_word(name)
        if age == NEW and side:
            word = last_word(name) if "|" in name else name.partition(".")[0]
            if others is None:
                others = set(texts[0].translate(_WORDS_ONLY).split())
            age = NEW if word.encode() in others else UNSEEN
        _, symbol = symbols[bisect_right(symbols, each.start + shift, key=itemgetter(0)) - 1]
        key = name, each.scope, each.call, part, age, symbol
        if key not in uses and (last_word(name) not in ("", CALLED) or name.endswith("|")):
            uses[key] = Use(*key, parts.line(side, each.start))
    return tuple(uses.values())


def _ages(seen: list[list[tuple[Seen, int]]], side: int, texts: list[bytes]) -> list[int]:
    """Pairs each use with one of the other version, the most alike first. The rest are new."""
    ages = [NEW] * len(seen[side])
    others = seen[1 - side]

    def around(each: Seen, side: int) -> bytes:
        return texts[side][each.start : each.start + 60].partition(b"\n")[0].rstrip()

    likenesses: list[tuple[int, Callable[[Seen, int], Hashable]]] = [
        (KEPT, lambda each, side: (squeeze(each.arguments), around(each, side))),
        (KEPT, lambda each, side: squeeze(each.arguments)),
        (EDITED, lambda each, side: each.call),
    ]
    for age, likeness in likenesses:
        if not others:
            break
        keys = [(part, each.name, likeness(each, 1 - side)) for each, part in others]
        left = Counter(keys)
        for index, (each, part) in enumerate(seen[side]):
            if ages[index] == NEW and left[key := (part, each.name, likeness(each, side))]:
                left[key] -= 1
                ages[index] = age
        unpaired = []
        for key, other in zip(keys, others, strict=True):
            if left[key]:
                left[key] -= 1
                unpaired.append(other)
        others = unpaired
    return ages


def _symbols(pair: Pair, side: int) -> Iterator[tuple[int, str]]:
    """The offsets at which the innermost symbol becomes another, each with its name."""
    members = [(node, each) for each in pair.members if (node := each.new if side else each.old)]
    for node, member in sorted(members, key=lambda each: each[0].start):
        yield node.start, member.name
        yield from _symbols(member, side)
        yield node.end, pair.name


def _find_word(text: bytes, word: str, accepts: Callable[[int, int], bool] | None = None) -> bool:
    wanted = word.encode()
    start = text.find(wanted) if wanted else -1
    while start >= 0:
        stop = start + len(wanted)
        edges = text[max(start - 1, 0) : start], text[stop : stop + 1]
        is_whole = not any(edge.isalnum() or edge == b"_" for edge in edges)
        if is_whole and (accepts is None or accepts(start, stop)):
            return True
        start = text.find(wanted, stop)
    return False


def _lingering(
    old: Sequence[Definition], new: Sequence[Definition], reader: Reader | None
) -> tuple[str, ...]:
    """An import may have been needless, a field be set elsewhere, or a syntax error hide one."""
    if reader is None:
        return ()
    root, names = reader.root, {each.name for each in new}

    def is_name(start: int, stop: int) -> bool:
        node = root.descendant_for_byte_range(start, stop)
        return node is not None and node.type.endswith(("identifier", "ERROR"))

    def is_bare(start: int, stop: int) -> bool:
        return reader.source[start - 1 : start] not in (b".", b":") and is_name(start, stop)

    def lingers(definition: Definition) -> bool:
        word, container = last_word(definition.name), container_of(definition.name)
        if root.has_error:
            return _find_word(reader.source, word, is_name)
        if definition.kind == IMPORT and not container:
            return _find_word(reader.source, word, is_bare)
        if definition.kind == VALUE and container and reader.hoists:
            return any(_find_word(reader.source, f"{it}.{word}") for it in ("self", "this"))
        return False

    return tuple(each.name for each in old if each.name not in names and lingers(each))
