"""Small pieces of English that the API's messages and the command line share."""

import os
from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Iterable[str], most: int = 5) -> str:
    """The first few of a list, and how many more there are."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def size(number: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if number < 1024:
            return f"{number:.0f} {unit}" if unit == "B" or number >= 10 else f"{number:.1f} {unit}"
        number /= 1024
    return f"{number:.1f} TiB"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    if seconds < 3600:
        return f"{seconds // 60:.0f} min"
    return f"{seconds // 3600:.0f} h" if seconds < 2 * 86400 else f"{seconds // 86400:.0f} days"


def shell_word(text: str) -> str:
    """Quoted for a command that is to be pasted."""
    import shlex

    if text.isprintable():
        return shlex.quote(text)
    plain = set(range(32, 127)) - set(b"\\'")
    return "$'" + "".join(chr(c) if c in plain else f"\\x{c:02x}" for c in os.fsencode(text)) + "'"


def position(branch: str, behind: int | None) -> str:
    """Where a task began, and how far that has moved."""
    return f"{branch}, {behind:,} behind" if behind else branch
