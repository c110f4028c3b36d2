"""What a worker process can be asked to do. Each job imports what only it needs, to start fast."""

from ..comparison import Pair, compare, listed
from ..containers import Nesting
from ..languages import Language
from ..names import exact_selectors
from ..nodes import Node, Parsed, Source
from ..parsing.query import finds_tests
from ..parsing.readers import parse, parse_versions
from ..parsing.trees import kept_trees
from ..references.facts import References
from ..values import EDITED, NO_LONGER_PARSES, SIGNATURE_CHANGED, TOP_LEVEL, Labels, SymbolChange
from .marks import Marker
from .verdicts import Judge, cannot_have_broken, verdict


def outline(language: Language, data: bytes) -> Parsed:
    from .flaws import examined

    parsed = parse(language, data)
    if (known := verdict(language, data)) is not None:
        parsed = parsed._replace(parses=known)
    return parsed if language.large else examined(language, Source(data, parsed))


def siblings(language: Language, data: bytes) -> tuple[Parsed, Node]:
    """The outline without its slower checks, and the tree from which an excerpt is cut."""
    with kept_trees() as trees:
        parsed = parse(language, data)
    if language.name != "python" or not (data and parsed.parses):
        return parsed, parsed.root
    from .entries import entries

    ((text, tree),) = trees.items()
    return parsed, entries(text, tree.root_node, len(data) - len(text))


def owners(language: Language, before: bytes, after: bytes) -> list[list[str | None]]:
    from ..comparison.owners import owners_of

    root = _compared(language, before, after)
    return [owners_of(root, side) for side in (0, 1)]


def nesting(language: Language, data: bytes) -> Nesting | None:
    from ..parsing.blocks import nesting_by_grammar

    return nesting_by_grammar(language, data)


def merge(language: Language, path: bytes, *versions: bytes) -> object:
    from ..syntax_merge.result import attempt

    return attempt(language, path.decode(errors="replace"), *versions)


def label(language: Language, before: bytes | None, after: bytes | None) -> Labels:
    """The symbols and marks of a changed file. The caller counts its lines."""
    return _labels(language, _compared(language, before, after), before, after)


def screen(language: Language, before: bytes, after: bytes) -> Labels:
    """No labels if it has surely not broken and can have no tests by their kind; else all."""
    if not finds_tests(language):
        parses = cannot_have_broken(language, before, after) or verdict(language, after)
        # Python's grammar accepts more than Python does.
        if parses is None and language.name != "python":
            parses = parse(language, after).parses
        if parses:
            return Labels()
    return label(language, before, after)


def label_with_references(
    language: Language, before: bytes | None, after: bytes | None
) -> tuple[Labels, References]:
    """Both from one parse."""
    from ..scopes.changes import references

    with kept_trees() as trees:
        root = _compared(language, before, after)
    try:
        found = references(language, root, (before is not None, after is not None), trees)
    except RecursionError:  # Definitions that are nested so deeply must not cost the labels.
        found = References()
    return _labels(language, root, before, after), found


def each(language: Language, job: str, pairs: list[tuple[bytes | None, ...]]) -> list[object]:
    """One of the three jobs above, for the two versions of each of several files."""
    return [globals()[job](language, *versions) for versions in pairs]


def essences(language: Language, before: bytes | None, after: bytes | None) -> dict[str, str]:
    from .essences import of_changes

    return of_changes(language, _compared(language, before, after))


def _compared(language: Language, before: bytes | None, after: bytes | None) -> Pair:
    versions = before or b"", after or b""
    return compare(language, *map(Source, versions, parse_versions(language, *versions)))


def _labels(language: Language, root: Pair, before: bytes | None, after: bytes | None) -> Labels:
    old, new = root.sources
    judge = Judge(language, old, new)
    marker = Marker(language, old, new, judge.are_valid)
    top = "created" if before is None else "deleted" if after is None else "modified"
    symbols = _describe(root, marker, top)
    if not before or not after:
        if language.framed:
            symbols = tuple(each if each.name else each._replace(frame=True) for each in symbols)
        return Labels(symbols)
    return Labels(symbols, marks=(NO_LONGER_PARSES,) if judge.broke() else marker.of_file())


def _describe(root: Pair, marker: Marker, top_level_change: str) -> tuple[SymbolChange, ...]:
    exact = exact_selectors(root)
    changes = (
        SymbolChange("", TOP_LEVEL, top_level_change, marks=marker.of_symbol(pair))
        if pair is root
        else _change(pair, marker)
        for pair in listed(root)
    )
    return tuple(
        each._replace(exact=exact[each.name]) if each.name in exact else each for each in changes
    )


def _change(pair: Pair, marker: Marker) -> SymbolChange:
    name, kind = pair.name, pair.node.kind
    if pair.twin:
        return SymbolChange(name, kind, "moved", pair.twin.name)
    if not (pair.old and pair.new):
        change = "created" if pair.new else "deleted"
        return SymbolChange(name, kind, change, fingerprint=pair.fingerprint)
    marks = marker.of_symbol(pair)
    if pair.old.label != pair.new.label:
        marks = marks or ((EDITED,) if marker.is_edited(pair) else ())
        return SymbolChange(name, kind, "renamed", pair.old_name, marks=marks)
    if pair.reordered:
        # Order can matter, so even with the same tokens a move is more than formatting.
        marks = marks if SIGNATURE_CHANGED in marks else (EDITED,) if pair.edited else ()
        return SymbolChange(name, kind, "moved", marks=marks)
    return SymbolChange(name, kind, "modified", marks=marks)
