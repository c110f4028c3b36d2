"""Outlines, made in a worker and remembered by digest."""

from bisect import bisect_right
from hashlib import sha256
from threading import Lock

from .comparison import compare
from .languages import Language, language_of
from .lines import line_starts
from .nodes import EMPTY, Parsed, Source
from .values import Outline, Symbol, is_binary
from .workers import OutlineError, Worker, refuse_known_failure

_CACHED_BYTES = 32 << 20

_lock = Lock()
_cache: dict[tuple[Language, bytes], Parsed] = {}
_cached_bytes = 0


def outline(path: str, data: bytes) -> Outline:
    """The symbols of a file. The path only tells the language."""
    language = language_of(path, data)
    if language is None or is_binary(data):
        return Outline(None)
    try:
        source = read(language, data)
    except OutlineError as error:
        return Outline(language.name, reason=str(error))
    starts = line_starts(data)
    symbols = tuple(
        Symbol(
            pair.name,
            pair.node.kind,
            bisect_right(starts, pair.node.start),
            bisect_right(starts, pair.node.end - 1),
            (pair.container and pair.container.name) or None,
        )
        for pair in compare(language, read(language, b""), source).walk()
        if pair.container
    )
    return Outline(language.name, symbols, source.parsed.parses)


def read_versions(language: Language, *versions: bytes) -> list[Source]:
    """Raises `OutlineError`, and at once if these versions could not be labelled."""
    refuse_known_failure(language, *versions)
    return [read(language, data) for data in versions]


def read(language: Language, data: bytes) -> Source:
    """Raises `OutlineError`."""
    global _cached_bytes
    if not data:
        return Source(data, EMPTY)
    key = (language, sha256(data).digest())
    parsed = _cache.get(key)
    if parsed is None:
        parsed = Worker.start("outline", language, data).finish()
        with _lock:
            if _cached_bytes > _CACHED_BYTES:
                _cache.clear()
                _cached_bytes = 0
            _cache[key] = parsed
            _cached_bytes += len(data)
    return Source(data, parsed)
