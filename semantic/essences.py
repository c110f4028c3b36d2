"""What a change wrote, without its formatting and comments, so that two changes can be compared."""

from .languages import language_of
from .workers import OutlineError, Worker

# Raise this whenever the same two files could get other essences: callers cache them.
VERSION = 2


def essences(path: str, before: bytes | None, after: bytes | None) -> dict[str, str]:
    """A digest of the new code of each changed symbol. Empty if the file has no outline."""
    if (language := language_of(path, after or b"", before or b"")) is None:
        return {}
    try:
        return dict(Worker.start("essences", language, before, after).finish())
    except OutlineError:
        return {}
