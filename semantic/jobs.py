"""What a worker process can be asked to do."""

from importlib import import_module

from .comparison import compare
from .describing import describe
from .languages import Language
from .marks import Marker
from .nodes import Parsed, Source, top_level
from .parsing import parse
from .values import NO_LONGER_PARSES, Labels


def outline(language: Language, data: bytes) -> Parsed:
    parsed = parse(language, data)
    return parsed._replace(parses=_parses(language, Source(data, parsed)))


def label(language: Language, before: bytes | None, after: bytes | None) -> Labels:
    """The symbols and marks of a changed file. The caller counts its lines."""
    old, new = (
        Source(data, parse(language, data)) if data else Source(b"", Parsed(top_level(0)))
        for data in (before, after)
    )
    marker = Marker(language, old, new)
    top = "created" if before is None else "deleted" if after is None else "modified"
    symbols = describe(compare(language, old, new), marker, top)
    if not before or not after:
        return Labels(symbols)
    broke = not _parses(language, new) and _parses(language, old)
    return Labels(symbols, marks=(NO_LONGER_PARSES,) if broke else marker.of_file())


def _parses(language: Language, source: Source) -> bool:
    """The grammar's verdict, corrected by the standard library where that knows better."""
    text = source.data.decode("utf-8-sig", errors="replace")
    if language.name == "python" and not language.large:
        import symtable

        try:
            # This parses without making Python objects of the tree, in half of `ast`'s time.
            symtable.symtable(text, "", "exec")
        except IndentationError:  # The grammar lets these pass, an empty block among them.
            return False
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return source.parsed.parses  # The file may be for a newer Python than this one.
        return True
    if language.name == "toml" or (language.name == "json" and language.large):
        reader = import_module("tomllib" if language.name == "toml" else "json")
        try:
            reader.loads(text)
        except (ValueError, RecursionError):
            return False
        return True
    return source.parsed.parses
