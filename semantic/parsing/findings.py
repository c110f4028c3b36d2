"""What a reader finds in a file: a flat list of symbols, and the places of other things."""

from typing import NamedTuple

from ..nodes import Span

_NAME_LENGTH = 200


class Found(NamedTuple):
    """A symbol as a query finds it. See `Node` for the fields."""

    start: int
    stop: int
    kind: str
    label: str
    name: Span = (0, 0)
    signature: Span = (0, 0)
    qualifier: str = ""
    scope: str | None = None
    listed: bool = False
    level: int = 0
    """If not 0, only its heading was found: it runs up to the next of the same or a lower level."""


class Findings:
    def __init__(self, *, parses: bool) -> None:
        self.parses = parses
        self.symbols: list[Found] = []
        self.bindings: list[str] = []
        self.spans: dict[str, set[Span]] = {
            name: set() for name in ("comment", "attached", "import", "definition", "opaque")
        }


def phrase(text: bytes) -> str:
    """Text as a name: on one line, and out of its quotes or a heading's closing marks.

    Bytes that are no UTF-8 are escaped, so that names which differ only in them stay apart.
    """
    words = " ".join(text.decode(errors="backslashreplace").split())
    if (bare := words.rstrip("#")).endswith(" "):
        words = bare.rstrip()
    if len(words) > 2 and words[0] in "\"'`" and words.find(words[0], 1) == len(words) - 1:
        words = words[1:-1]
    return words[:_NAME_LENGTH]
