"""Regular expressions that cost nothing until they are used."""

import re
from collections.abc import Callable
from functools import cache


def lazy(pattern: bytes) -> Callable[[], re.Pattern[bytes]]:
    """A function that gives `pattern` compiled. Most commands never need most patterns."""
    return cache(lambda: re.compile(pattern))
