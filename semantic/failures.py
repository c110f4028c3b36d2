"""The contents that a parser has failed on, so that no time-out or crash is paid for twice.

A job on two versions does not tell which of them was at fault, so its failure is noted for the
two together. A caller may save `known`, and fill it again in another process.
"""

from collections.abc import Iterable
from hashlib import sha256
from itertools import combinations

known: dict[str, str] = {}
"""The reason for each failure, by a key that stands for the language and the contents."""


def note(language: str, versions: Iterable[bytes], reason: str) -> None:
    known[" ".join((language, *_digests(versions)))] = reason


def recall(language: str, versions: Iterable[bytes]) -> str | None:
    """Why a parser failed on one of these versions, or on two of them together."""
    if not known:
        return None
    digests = _digests(versions)
    groups = (group for size in (1, 2) for group in combinations(digests, size))
    return next(filter(None, (known.get(" ".join((language, *group))) for group in groups)), None)


def _digests(versions: Iterable[bytes]) -> list[str]:
    return sorted({sha256(data).hexdigest() for data in versions if data})
