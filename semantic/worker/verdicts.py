"""Whether a file parses, by the standard library, which is stricter than the grammars."""

from importlib import import_module

from cowtask import lazy

from ..languages import Language
from ..lines import split
from ..nodes import Source, squeeze
from ..sequences import shared_ends

# It cannot go on with the statement before it. It may lie in a string, though.
_DEFINITION = lazy.pattern(rb"\n\r?\n(?=def |class |async def |@)")


def verdict(language: Language, data: bytes) -> bool | None:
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


def cannot_have_broken(language: Language, before: bytes, after: bytes) -> bool:
    """True if, by its start alone, the new version of a Python file parses if the old one does.

    The text before the change and both versions of the changed definitions are each a whole module
    then. So the rest begins at the top level in both, and need not be read.
    """
    if language.name != "python":
        return False
    first, last = _changed_span(before, after)
    if not (rest := _DEFINITION.search(before, last)):
        return False
    start = max((found.end() for found in _DEFINITION.finditer(before, 0, first)), default=0)
    stop = rest.end()
    parts = before[:start], before[start:stop], after[start : stop + len(after) - len(before)]
    return sum(map(len, parts)) < len(after) and all(verdict(language, part) for part in parts)


class Judge:
    """Asks for as few verdicts on two versions of a file as it can, since they are slow."""

    def __init__(self, language: Language, old: Source, new: Source) -> None:
        self._language, self._old, self._new = language, old, new
        self._verdicts: dict[bytes, bool | None] = {}

    def are_valid(self) -> bool:
        return self._language.name not in ("python", "toml") or all(
            self._verdict(source.data) for source in (self._new, self._old)
        )

    def broke(self) -> bool:
        """Whether the old version parses and the new one does not."""
        old, new = self._old, self._new
        if squeeze(old.data) == squeeze(new.data):
            # White space alone brings no newer syntax.
            if self._verdict(new.data) is None and self._verdict(old.data):
                return True
        elif self._language.name == "python" and self._swaps_valid_statements():
            return False
        return not self._parses(new) and self._parses(old)

    def _swaps_valid_statements(self) -> bool:
        """Then both versions have one verdict. False if asking about the whole is quicker."""
        old, new = self._old, self._new
        if not (old.parsed.parses and new.parsed.parses):
            return False
        parts = _changed_statements(old, new.data)
        return sum(map(len, parts)) < len(new.data) and all(map(self._verdict, parts))

    def _parses(self, source: Source) -> bool:
        return source.parsed.parses if (known := self._verdict(source.data)) is None else known

    def _verdict(self, data: bytes) -> bool | None:
        if data not in self._verdicts:
            self._verdicts[data] = verdict(self._language, data)
        return self._verdicts[data]


def _changed_span(before: bytes, after: bytes) -> tuple[int, int]:
    """Where the changed lines begin and end in the old version."""
    lines = split(before)
    head, tail = shared_ends(lines, split(after))
    return sum(map(len, lines[:head])), sum(map(len, lines[: len(lines) - tail]))


def _changed_statements(old: Source, after: bytes) -> tuple[bytes, bytes]:
    """Both versions of the changed lines, widened to where unindented symbols begin."""
    before = old.data
    first, last = _changed_span(before, after)
    starts = (node.start for node in old.parsed.root.members)
    # A comment's indent says nothing about that of the statement under it.
    cuts = [at for at in starts if before[at - 1 : at] == b"\n" and before[at : at + 1] != b"#"]
    start = max((cut for cut in cuts if cut <= first), default=0)
    stop = min((cut for cut in cuts if cut > last), default=len(before))
    return before[start:stop], after[start : stop + len(after) - len(before)]
