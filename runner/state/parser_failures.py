"""Keeps what the parsers have failed on in the cache, for the commands that follow."""

from collections.abc import Iterator
from contextlib import contextmanager

from cowtask.runner.state.cache import Cache

# All are read at once, so only the newest are kept.
_KEPT = 1000


@contextmanager
def remembering_failures(cache: Cache) -> Iterator[None]:
    """Goes around each call of `cowtask.semantic` that may parse."""
    from cowtask.semantic import LABELS_VERSION, failures

    key = f"parser failures {LABELS_VERSION}"
    saved = cache.get(key) or {}
    failures.known.update(saved)
    try:
        yield
    finally:
        if len(failures.known) > len(saved):
            cache.put(key, dict(list(failures.known.items())[-_KEPT:]))
