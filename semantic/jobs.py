"""What a worker process can be asked to do."""

from functools import cache
from importlib import import_module

from .comparison import compare
from .describing import describe
from .languages import Language
from .marks import Marker
from .nodes import Parsed, Source, squeeze, top_level
from .parsing import parse
from .values import NO_LONGER_PARSES, Labels


def outline(language: Language, data: bytes) -> Parsed:
    from .soundness import examined

    parsed = parse(language, data)
    if (verdict := _verdict(language, data)) is not None:
        parsed = parsed._replace(parses=verdict)
    return parsed if language.large else examined(language, Source(data, parsed))


def label(language: Language, before: bytes | None, after: bytes | None) -> Labels:
    """The symbols and marks of a changed file. The caller counts its lines."""
    old, new = (
        Source(data, parse(language, data)) if data else Source(b"", Parsed(top_level(0)))
        for data in (before, after)
    )
    verdict = cache(lambda data: _verdict(language, data))

    def parses(source: Source) -> bool:
        return source.parsed.parses if (known := verdict(source.data)) is None else known

    def are_valid() -> bool:
        return language.name not in ("python", "toml") or all(
            verdict(source.data) for source in (new, old)
        )

    marker = Marker(language, old, new, are_valid)
    top = "created" if before is None else "deleted" if after is None else "modified"
    symbols = describe(compare(language, old, new), marker, top)
    if not before or not after:
        return Labels(symbols)
    broke = not parses(new) and parses(old)
    if verdict(after) is None and squeeze(before) == squeeze(after):
        broke = broke or bool(verdict(before))  # White space alone brings no newer syntax.
    return Labels(symbols, marks=(NO_LONGER_PARSES,) if broke else marker.of_file())


def _verdict(language: Language, data: bytes) -> bool | None:
    """Whether the standard library can read it. None leaves that to the grammar."""
    text = data.decode("utf-8-sig", errors="replace")
    if language.name == "python" and not language.large:
        import symtable

        try:
            # This parses without making Python objects of the tree, in half of `ast`'s time.
            symtable.symtable(text, "", "exec")
        except IndentationError:  # The grammar lets these pass, an empty block among them.
            return False
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None  # The file may be for a newer Python than this one.
        return True
    if language.name == "toml" or (language.name == "json" and language.large):
        reader = import_module("tomllib" if language.name == "toml" else "json")
        try:
            reader.loads(text)
        except (ValueError, RecursionError):
            return False
        return True
    return None
