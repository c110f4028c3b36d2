"""What the package returns and raises."""

from cowtask.lazy import NamedTuple

# Raise this whenever the same two files could get other labels, or three another merge:
# callers cache them.
LABELS_VERSION = 14

EXACT = "="
"""Before a name, it makes a selector that means that change alone."""

TOP_LEVEL = "top-level"
_KINDS = """
    block cell class constant constructor dependency document element entry enum field function
    hook index interface key macro message metadata method mixin module namespace object property
    prototype record resource rule section sequence service stage struct suite table target test
    top-level trait trigger type variable variant view
"""
KINDS = tuple(_KINDS.split())

FORMATTING_ONLY = "formatting only"
COMMENTS_ONLY = "comments only"
NO_LONGER_PARSES = "no longer parses"
EDITED = "edited"
SIGNATURE_CHANGED = "signature changed"


def is_binary(data: bytes) -> bool:
    """Git's rule: a NUL among the first 8,000 bytes."""
    return b"\0" in data[:8000]


class SymbolChange(NamedTuple):
    """One function, section or key that changed, or the top level (named "")."""

    name: str
    kind: str
    change: str
    """created, modified, deleted, moved or renamed"""
    old_name: str | None = None
    old_path: str | None = None
    """The file that it came from."""
    new_path: str | None = None
    """The file that it went to."""
    marks: tuple[str, ...] = ()
    fingerprint: str = ""
    """Recognises a created or deleted symbol in another file; empty if it is too slight."""
    exact: str = ""
    """Its selector, where its name would not take it alone."""
    frame: bool = False
    """The top level of a new or deleted file, where no symbol can stand without it."""

    @property
    def selector(self) -> str:
        """What `select` takes this change by, and no other."""
        return self.exact or self.name


class Labels(NamedTuple):
    """What changed in one file."""

    symbols: tuple[SymbolChange, ...] = ()
    added: int = 0
    removed: int = 0
    binary: bool = False
    marks: tuple[str, ...] = ()
    reason: str | None = None
    """Why a file in a known language could not be outlined."""
    settled: bool = True
    """False if another try could give more, as when no parser could start. Do not cache those."""

    def dumps(self) -> str:
        import json

        return json.dumps(self, separators=(",", ":"))

    @classmethod
    def loads(cls, text: str) -> "Labels":
        import json

        rows, added, removed, binary, marks, reason, settled = json.loads(text)
        symbols = tuple(SymbolChange._make([*row[:6], tuple(row[6]), *row[7:]]) for row in rows)
        return cls(symbols, added, removed, binary, tuple(marks), reason, settled)


class Hunk(NamedTuple):
    """One hunk of a unified diff."""

    number: int
    old_start: int
    old_count: int
    new_start: int
    new_count: int
    symbol: str
    lines: tuple[bytes, ...]
    """Each with its " ", "-" or "+" and its own line end."""

    def patch(self) -> bytes:
        """The hunk as `git apply` reads it."""
        header = (
            f"@@ -{self.old_start},{self.old_count} +{self.new_start},{self.new_count} @@ "
            f"{self.symbol}"
        )
        return b"".join(
            line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
            for line in (header.rstrip().encode() + b"\n", *self.lines)
        )


class Merge(NamedTuple):
    """The outcome of a three-way merge."""

    content: bytes | None
    """None on conflict."""
    conflicts: tuple[str, ...] = ()
    marked: bytes | None = None
    """On a conflict in text, the file with conflict markers."""
    by_symbol: bool = False


class Symbol(NamedTuple):
    """A symbol of one file. Its lines count from 1 and include its decorators and comment."""

    name: str
    kind: str
    first_line: int
    last_line: int
    container: str | None


class Outline(NamedTuple):
    """The symbols of one file, each container before its members."""

    language: str | None
    symbols: tuple[Symbol, ...] = ()
    parses: bool | None = None
    """None if the file was not parsed."""
    reason: str | None = None


class SelectionError(Exception):
    """The chosen changes cannot be applied on their own."""


class NoMatchError(SelectionError):
    """A selector names no change, or several. `near` holds selectors that would work."""

    def __init__(self, message: str, near: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.near = near


class BrokenSelectionError(SelectionError):
    """The result would be broken. `needs` holds the selectors that would mend it, if any do."""

    def __init__(self, message: str, needs: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.needs = needs
