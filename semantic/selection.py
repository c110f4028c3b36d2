"""Applies some of a file's changes and leaves the rest of it byte for byte."""

from collections.abc import Sequence

from cowtask.semantic.descriptions import listed
from cowtask.semantic.diffs import hunk_edits
from cowtask.semantic.outlines import read, read_versions
from cowtask.semantic.partial_file import intended_layout, render

from .comparison import Pair, compare
from .errors import BrokenSelectionError, NoMatchError, SelectionError
from .languages import language_of
from .line_merge import merge_lines
from .lines import applied, split
from .nodes import NOT_PARSE, layout
from .selectors import find_hunk, find_pairs, is_hunk, spoken
from .values import is_binary
from .workers import OutlineError

# Each try parses the file, so the search for what a broken selection needs has to end somewhere.
_MAX_TRIES = 60


def select(
    path: str,
    before: bytes | None,
    after: bytes | None,
    selectors: Sequence[str],
    *,
    invert: bool = False,
) -> bytes | None:
    """`before` with only the chosen changes; with `invert`, with all but those.

    A selector is a symbol's name, "" for the top level, or "#N" for hunk N.
    """
    if is_binary(before or b"") or is_binary(after or b""):
        raise NoMatchError(f"{path} is binary, so it has no symbols or hunks to choose from")
    file = _File(path, before or b"", after or b"", invert)
    result = file.take(selectors)
    if result == file.before and (result or before is None or after is not None):
        return before
    if result == file.after:
        return after
    if fault := file.fault(selectors, result):
        needs = file.needs(selectors)
        action = "leaving out" if invert else "taking only"
        message = f"{path} would {fault} after {action} {spoken(selectors)}"
        raise BrokenSelectionError(
            f"{message}; it also needs {spoken(needs)}" if needs else message, needs
        )
    return result


class _File:
    def __init__(self, path: str, before: bytes, after: bytes, invert: bool) -> None:
        self.path, self.before, self.after, self.invert = path, before, after, invert
        self.start = after if invert else before
        """The version that the selection departs from."""
        self.language = language_of(path, after, before)
        self.root: Pair | None = None
        self._found: dict[str, set[Pair]] = {}
        self.reason = "cowtask does not know its language"
        if self.language:
            try:
                self.root = compare(self.language, *read_versions(self.language, before, after))
            except OutlineError as error:
                self.reason = str(error)

    def take(self, selectors: Sequence[str]) -> bytes:
        hunks = [selector for selector in selectors if is_hunk(selector)]
        names = [selector for selector in selectors if not is_hunk(selector)]
        by_name = self._take_symbols(names) if names else self.start
        by_hunk = self._take_hunks(hunks) if hunks else self.start
        both = merge_lines(self.start, by_name, by_hunk).content
        if both is None:
            raise SelectionError(
                f"{spoken(hunks)} and {spoken(names)} overlap in {self.path}; "
                "choose by hunk or by symbol"
            )
        return both

    def fault(self, selectors: Sequence[str], result: bytes) -> str | None:
        """What is wrong with the result, if the version that it departs from was sound."""
        if not (self.language and self.root and self.root.sources[self.invert].parsed.parses):
            return None
        try:
            parsed = read(self.language, result).parsed
        except OutlineError:
            return None
        flaws = parsed.flaws_beyond(*(source.parsed for source in self.root.sources))
        if not parsed.parses or NOT_PARSE in flaws:
            return "no longer parse"
        if flaws:
            return flaws[0]
        # Without brackets, a symbol can parse well and yet have become a part of its neighbour.
        # A heading may: its text reads the same under any other.
        can_tell = all(source.parsed.parses for source in self.root.sources)
        if can_tell and self.language.name != "markdown" and not any(map(is_hunk, selectors)):
            intended = intended_layout(self.root, self._chosen(self.root, selectors))
            if layout(parsed.root) != intended:
                return "have a symbol in the wrong place"
        return None

    def needs(self, selectors: Sequence[str]) -> tuple[str, ...]:
        """Further selectors with which the result is sound, none of them spare."""
        assert self.root is not None
        if any(map(is_hunk, selectors)):
            count = len(hunk_edits(self.before, self.after))
            others = [f"#{number}" for number in range(1, count + 1)]
        else:
            others = [pair.name for pair in listed(self.root)]
        others = [other for other in others if other not in selectors]

        def suffices(extra: list[str]) -> bool:
            try:
                return not self.fault([*selectors, *extra], self.take([*selectors, *extra]))
            except SelectionError:
                return False

        if not suffices(others):
            return next(((other,) for other in others[:_MAX_TRIES] if suffices([other])), ())
        # Drop halves, then quarters, and so on, so that a long list takes few tries.
        size, tries = len(others), 0
        while size > 1 and tries < _MAX_TRIES:
            size = (size + 1) // 2
            for start in reversed(range(0, len(others), size)):
                tries += 1
                if tries <= _MAX_TRIES and suffices(
                    rest := others[:start] + others[start + size :]
                ):
                    others = rest
        return tuple(others)

    def _take_hunks(self, selectors: list[str]) -> bytes:
        hunks = hunk_edits(self.before, self.after)
        chosen = {find_hunk(self.path, selector, len(hunks)) for selector in selectors}
        edits = [
            edit
            for number, hunk in enumerate(hunks, 1)
            if (number in chosen) != self.invert
            for edit in hunk
        ]
        lines = split(self.before)
        return b"".join(applied(lines, edits, 0, len(lines)))

    def _take_symbols(self, names: list[str]) -> bytes:
        if self.root:
            return render(self.root, self._chosen(self.root, names))
        # Where symbols exist but could not be found, the top level would take them along.
        if any(names) or self.language:
            raise NoMatchError(f"{self.path} has no symbols: {self.reason}", ("#1",))
        return self.before if self.invert else self.after

    def _chosen(self, root: Pair, names: Sequence[str]) -> set[Pair]:
        """The pairs whose change the result has."""
        for name in names:
            if name not in self._found:
                self._found[name] = find_pairs(self.path, root, name)
        named = {pair for name in names for pair in self._found[name]}
        if self.language and self.language.framed and not self.start:
            named.add(root)
        return set(root.walk()) - named if self.invert else named
