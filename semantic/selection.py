"""Applies the changes that selectors name, and leaves the rest of the file byte for byte."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property, partial

from .comparison import Pair, Slot, compare, listed
from .comparison.items import Strand, weave
from .diffs import hunk_edits
from .languages import language_of
from .lines import applied, merge_lines, split
from .names import QUALIFIER, answering, changed_pairs, exact_selectors, exactly
from .nodes import NOT_PARSE, Layout, layout
from .outlines import read, read_versions
from .top_lines import TopLines, line_range
from .values import EXACT, BrokenSelectionError, NoMatchError, SelectionError, is_binary
from .workers import OutlineError

# Each try parses the file, so the search for what a broken selection needs has to end somewhere.
_MAX_TRIES = 60
_SHOWN = 5


def select(
    path: str,
    before: bytes | None,
    after: bytes | None,
    selectors: Sequence[str],
    *,
    invert: bool = False,
) -> bytes | None:
    """`before` with only the chosen changes; with `invert`, with all but those.

    A selector is a symbol's name, "" for the top level, or "#N" for hunk N. "=NAME" is that change
    alone, without the symbol's members. "#L3-5" takes what the top level gained in those lines of
    `after`, and "#L-3-5" what it lost in those of `before`.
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
        message = f"{path} would {fault} after {action} {_spoken(selectors)}"
        raise BrokenSelectionError(
            f"{message}; it also needs {_spoken(needs)}" if needs else message, needs
        )
    return result


class Partway:
    """A version between two others, which tells how much of a selector's change it has.

    Raises `OutlineError`.
    """

    def __init__(self, path: str, before: bytes, middle: bytes, after: bytes) -> None:
        language = language_of(path, after, before)
        if language is None:
            raise OutlineError("cowtask does not know its language", settled=True)
        old, now, new = read_versions(language, before, middle, after)
        whole, done, left = (
            compare(language, *two) for two in ((old, new), (old, now), (now, new))
        )
        self._whole, self._done, self._left = (
            {pair.name: pair for pair in root.walk()} for root in (whole, done, left)
        )
        self._lines = set(TopLines(whole).changed.values())
        self._lost = {line for line in TopLines(done).changed.values() if line < 0}
        self._to_gain = {line for line in TopLines(left).changed.values() if line > 0}

    def has(self, selector: str) -> bool:
        """Whether it has some of that change. A container's members do not count."""
        return self._progress(selector)[0]

    def lacks(self, selector: str) -> bool:
        """Whether it lacks some of it. The members of a container that came or went do count."""
        return self._progress(selector)[1]

    def _progress(self, selector: str) -> tuple[bool, bool]:
        if lines := line_range(selector):
            own = (line for line in self._lines if line in lines)
            done = {line in self._lost if line < 0 else line not in self._to_gain for line in own}
            return True in done, False in done
        if (pair := self._whole.get(selector)) is None:
            return False, False
        done_pairs, left = (_namesakes(each, pair) for each in (self._done, self._left))
        if not (pair.old and pair.new):
            left = [member for each in left for member in each.walk()]
        return any(each.changed for each in done_pairs), any(each.changed for each in left)


def _namesakes(by_name: dict[str, Pair], pair: Pair) -> list[Pair]:
    """What stands for a pair in another comparison, where its name may need no qualifier."""
    names = (pair.name, pair.old_name)
    bare = (by_name.get(QUALIFIER.sub("", name)) for name in names)
    qualifiers = {node.qualifier for node in (pair.old, pair.new) if node}
    return [by_name[name] for name in names if name in by_name] or [
        each for each in bare if each and each.node.qualifier in qualifiers
    ]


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
        hunks = [selector for selector in selectors if _is_hunk(selector)]
        names = [selector for selector in selectors if not _is_hunk(selector)]
        by_name = self._take_symbols(names) if names else self.start
        by_hunk = self._take_hunks(hunks) if hunks else self.start
        both = merge_lines(self.start, by_name, by_hunk).content
        if both is None:
            raise SelectionError(
                f"{_spoken(hunks)} and {_spoken(names)} overlap in {self.path}; "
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
        if can_tell and self.language.name != "markdown" and not any(map(_is_hunk, selectors)):
            intended = _intended_layout(self.root, self._chosen(self.root, selectors))
            if layout(parsed.root) != intended:
                return "have a symbol in the wrong place"
        return None

    def needs(self, selectors: Sequence[str]) -> tuple[str, ...]:
        """Further selectors with which the result is sound, none of them spare."""
        assert self.root is not None
        if any(map(_is_hunk, selectors)):
            count = len(hunk_edits(self.before, self.after))
            others = [f"#{number}" for number in range(1, count + 1)]
        else:
            others = _selectors(self.root)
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
        chosen = {_find_hunk(self.path, selector, len(hunks)) for selector in selectors}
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
            return self._render(self.root, names)
        # Where symbols exist but could not be found, the top level would take them along.
        if any(name.removeprefix(EXACT) for name in names) or self.language:
            raise NoMatchError(f"{self.path} has no symbols: {self.reason}", ("#1",))
        return self.before if self.invert else self.after

    def _chosen(self, root: Pair, names: Sequence[str]) -> set[Pair]:
        """The pairs whose change the result has."""
        symbols = [name for name in names if not line_range(name)]
        for name in symbols:
            if name not in self._found:
                self._found[name] = _find_pairs(self.path, root, name)
        named = {pair for name in symbols for pair in self._found[name]}
        if len(symbols) < len(names):
            if len(self._named_lines(names)) == len(self._top.changed):
                named.add(root)  # So that its white space comes too.
        elif self.language and self.language.framed and not self.start:
            named.add(root)
        return set(root.walk()) - named if self.invert else named

    def _render(self, root: Pair, names: Sequence[str]) -> bytes:
        chosen = self._chosen(root, names)
        lines = self._named_lines(names)
        if not lines or (root in chosen) != self.invert:
            return render(root, chosen)
        slots = self._top.kept(self.invert, lines, partial(_is_kept, root, chosen))
        return _woven(root, chosen, slots)

    @cached_property
    def _top(self) -> TopLines:
        assert self.root is not None
        return TopLines(self.root)

    def _named_lines(self, names: Sequence[str]) -> set[int]:
        ranges = {name: lines for name in names if (lines := line_range(name))}
        changed = self._top.changed if ranges else {}
        slots = {slot for slot, line in changed.items() if any(line in r for r in ranges.values())}
        if ranges and not slots:
            message = f"the top level of {self.path} has no change at {_spoken(list(ranges))}"
            raise NoMatchError(message)
        return slots


def _is_hunk(selector: str) -> bool:
    return re.fullmatch("#[0-9]{1,9}", selector) is not None


def _spoken(selectors: Sequence[str]) -> str:
    return ", ".join("the top level" if each in ("", EXACT) else each for each in selectors)


def _selectors(root: Pair) -> list[str]:
    exact = exact_selectors(root)
    return [exact.get(pair.name, pair.name) for pair in listed(root)]


def _find_hunk(path: str, selector: str, count: int) -> int:
    number = int(selector[1:])
    if not 1 <= number <= count:
        near = tuple(f"#{each}" for each in range(1, count + 1))[-_SHOWN:]
        raise NoMatchError(f"{path} has no hunk {selector}: it has {count}", near)
    return number


def _find_pairs(path: str, root: Pair, selector: str) -> set[Pair]:
    """The named symbol with its members, and the other end of each move among them."""
    if not selector:
        if not root.edited:
            raise NoMatchError(f"the top level of {path} has no change", _near(root, selector))
        return {root}
    found, outside = answering(changed_pairs(root), selector)
    if len(found) > 1:
        exact = exact_selectors(root)
        names = tuple(exact.get(pair.name, pair.name) for pair in found)
        raise NoMatchError(f"{selector} names several changes in {path}: {_spoken(names)}", names)
    if found or outside:
        chosen = {each for pair in found + outside for each in pair.walk()}
        return chosen.union(*(pair.twin.walk() for pair in chosen if pair.twin))
    if selector.startswith(EXACT) and (chosen := exactly(root, selector)):
        return chosen
    raise NoMatchError(f"no changed symbol in {path} is named {selector}", _near(root, selector))


def _near(root: Pair, selector: str) -> tuple[str, ...]:
    from difflib import get_close_matches

    names = _selectors(root)
    by_label = {pair.node.label: pair.name for pair in root.walk() if pair.changed}
    close = get_close_matches(selector, names, _SHOWN)
    close += [by_label[label] for label in get_close_matches(selector, by_label, _SHOWN)]
    return tuple(dict.fromkeys(close or names))[:_SHOWN]


def render(pair: Pair, chosen: Set[Pair]) -> bytes:
    """The text as it is when only the chosen pairs have changed."""
    if not pair.members:
        return pair.texts[_is_new(pair, chosen)]
    return _woven(pair, chosen, _kept_slots(pair, chosen))


def _woven(pair: Pair, chosen: Set[Pair], slots: Iterable[Slot]) -> bytes:
    is_new = _is_new(pair, chosen)
    strands = []
    for old, new, member in slots:
        if member:
            strands.append(Strand(render(member, chosen), (old, new), member in chosen))
        elif item := new or old:
            text = pair.sources[new is not None].data[item.start : item.stop]
            strands.append(Strand(text, (old, new), is_new))
    # Of a file that is empty in one version, no gap is left once no item is.
    if len(strands) == 2 and not all(pair.texts) and pair.old and pair.new:
        return b""
    return weave(strands, pair.rows, is_new)


def _intended_layout(pair: Pair, chosen: Set[Pair]) -> Layout:
    """The symbols that the rendered text is meant to have."""
    node = pair.node if _is_new(pair, chosen) else pair.old or pair.node
    if not pair.members:
        return layout(node)
    members = (slot.pair for slot in _kept_slots(pair, chosen) if slot.pair)
    return node.label, [_intended_layout(member, chosen) for member in members]


def _is_new(pair: Pair, chosen: Set[Pair]) -> bool:
    return pair.new is not None and (pair.old is None or pair in chosen)


def _kept_slots(pair: Pair, chosen: Set[Pair]) -> Iterator[Slot]:
    return (slot for slot in pair.slots if _is_kept(pair, chosen, slot))


def _is_kept(pair: Pair, chosen: Set[Pair], slot: Slot) -> bool:
    member, is_new_place = slot.pair, slot.new is not None
    if slot.old and slot.new:
        return True
    if member is None:
        return _is_new(pair, chosen) == is_new_place
    if member.reordered:
        return (member in chosen) == is_new_place
    # A container is kept if any of its members is.
    return any((each in chosen) == is_new_place for each in member.walk())
