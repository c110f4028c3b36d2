"""What a worker process can be asked to do."""

from cowtask.semantic.descriptions import describe
from cowtask.semantic.parsing.readers import parse, parse_versions

from ..comparison import compare
from ..containers import Nesting
from ..languages import Language
from ..nodes import Parsed, Source
from ..values import NO_LONGER_PARSES, Labels
from .marks import Marker
from .verdicts import Judge, verdict


def outline(language: Language, data: bytes) -> Parsed:
    from cowtask.semantic.soundness.checks import examined

    parsed = parse(language, data)
    if (known := verdict(language, data)) is not None:
        parsed = parsed._replace(parses=known)
    return parsed if language.large else examined(language, Source(data, parsed))


def nesting(language: Language, data: bytes) -> Nesting | None:
    from ..parsing.blocks import nesting_by_grammar

    return nesting_by_grammar(language, data)


def label(language: Language, before: bytes | None, after: bytes | None) -> Labels:
    """The symbols and marks of a changed file. The caller counts its lines."""
    versions = before or b"", after or b""
    old, new = map(Source, versions, parse_versions(language, *versions))
    judge = Judge(language, old, new)
    marker = Marker(language, old, new, judge.are_valid)
    top = "created" if before is None else "deleted" if after is None else "modified"
    symbols = describe(compare(language, old, new), marker, top)
    if not before or not after:
        return Labels(symbols)
    return Labels(symbols, marks=(NO_LONGER_PARSES,) if judge.broke() else marker.of_file())
