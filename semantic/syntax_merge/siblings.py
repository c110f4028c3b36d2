"""Which children a merged node has, and in what order."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from heapq import merge
from itertools import pairwise

from cowtask import lazy
from cowtask.lazy import NamedTuple

from ..lines import Region, regions
from ..sequences import COLLATIONS
from .alignment import ALIKE, Alignment, is_statement
from .tree import END, Entry, Node, RefusedError, likeness

_OPENERS = frozenset("([{|")
_CLOSERS = frozenset({*")]}", END})
_POSITIONAL = lazy.pattern(r".*(argument|parameter|tuple|expression_list|token_tree).*")
_NUMBERED = lazy.pattern(r"argument|tuple|array_pattern|pattern_list|expression_list")
_NAME_LISTS = frozenset(
    {"imported_names", "named_imports", "use_list", "modifiers", "throws", "type_list"}
)
# The language allows these pairs in one order only, and neither changes what the other means.
_FIXED = frozenset(
    {
        ("except_clause", "finally_clause"),
        ("catch_clause", "finally_clause"),
        ("attribute_declaration", "storage_class_specifier"),
    }
)
_IMPORTS = frozenset(
    {
        *("import_statement", "import_from_statement", "use_declaration", "scoped_use_list"),
        "super_interfaces",
    }
)


class Row(NamedTuple):
    """One child in each version that has it."""

    base: Entry | None
    ours: Entry | None
    theirs: Entry | None

    @property
    def entry(self) -> Entry:
        """As the side that changed its key has it."""
        present = [each for each in self[1:] if each]
        return next((e for e in present if not self.base or e.key != self.base.key), present[0])


class Wrapped(NamedTuple):
    """Statements that one side has put into a new block, and that the other has changed."""

    old: list[Entry]
    edited: list[Entry]
    block: Node
    mover: int


class Siblings:
    """Raises `RefusedError` where the order would be a guess."""

    def __init__(
        self,
        nodes: Sequence[Node],
        shapes: Sequence[Counter[int]],
        has_left: Callable[[Node, int], bool],
    ) -> None:
        """`shapes` counts the nodes of each whole version.

        `has_left` tells whether side 1 or 2 has a node of the base in another container.
        """
        self._kind, self._has_left = nodes[1].kind, has_left
        first, inner, last = zip(*(_unbracketed(node.entries) for node in nodes), strict=True)
        self._versions: tuple[list[Entry], ...] = inner
        self._old = inner[0]
        self._sides = [Alignment(self._old, inner[n], (shapes[0], shapes[n])) for n in (1, 2)]
        self.was_sorted = False
        self.orphans: list[tuple[Entry, Entry, int]] = []
        """An entry of the base, one side's edit of it, and the side that has it here no more."""
        self.wrapped: list[Wrapped] = []
        self._check_positions()
        self._check_repeats()
        self._check_neighbours()
        rows: list[Row] = []
        at = 0
        for region in regions(*(side.edits for side in self._sides)):
            rows += map(self._row, range(at, region.start))
            rows += self._resolve(region)
            at = region.stop
        rows += map(self._row, range(at, len(self._old)))
        self.rows = [*_bracket(Row(*first)), *self._once_each(rows), *_bracket(Row(*last))]

    def _row(self, index: int) -> Row:
        ours, theirs = (s.new[s.links[index]] if index in s.links else None for s in self._sides)
        return Row(self._old[index], ours, theirs)

    def _resolve(self, region: Region[int]) -> list[Row]:
        ours, theirs = (list(self._put_in(region, side)) for side in (1, 2))
        is_same = [r.entry.shape for r in ours] == [r.entry.shape for r in theirs]
        is_same &= [edit[:2] for edit in region.ours] == [edit[:2] for edit in region.theirs]
        if not is_same and (wrapped := self._wrapped(region, 1) or self._wrapped(region, 2)):
            self.wrapped.append(wrapped)
            return ours if wrapped.mover == 1 else theirs
        revived: list[Row] = []
        for index in range(region.start, region.stop):
            if row := self._revived(index):
                revived.append(row)
            else:
                self._check_removal(index, is_same and bool(ours))
        return revived + self._in_order(region, ours, theirs, is_same)

    def _in_order(
        self, region: Region[int], ours: list[Row], theirs: list[Row], is_same: bool
    ) -> list[Row]:
        if not (region.ours and region.theirs):
            return ours + theirs
        if is_same:
            return [Row(a.base, a.ours, b.theirs) for a, b in zip(ours, theirs, strict=True)]
        if _are_free(ours) and _are_free(theirs):
            self._check_replacements(region, ours, theirs)
            return self._interleaved(region, ours, theirs)
        if self._kind == "preamble" and region.start == region.stop:
            for notes, code in ((ours, theirs), (theirs, ours)):
                if {r.entry.node.is_comment for r in notes} == {True} and not any(
                    r.entry.node.is_comment for r in code
                ):
                    return notes + code
        if region.start == region.stop:
            for first, last in ((ours, theirs), (theirs, ours)):
                if all(
                    (a.entry.node.kind, b.entry.node.kind) in _FIXED for a in first for b in last
                ):
                    return first + last
        self._check_order(region)
        is_first = [next((e[:2] for e in edits if e.new), (0, 0)) for edits in region[2:]]
        return ours + theirs if is_first[0] < is_first[1] else theirs + ours

    def _wrapped(self, region: Region[int], mover: int) -> Wrapped | None:
        own, edits = (region.ours, region.theirs)[:: 1 if mover == 1 else -1]
        side, other = self._sides[mover - 1], self._sides[2 - mover]
        if len(own) != 1 or own[0][:2] != region[:2] or region.stop - region.start < 2 or not edits:
            return None
        first = other.links.get(region.start - 1, -1) + 1
        last = other.links.get(region.stop, len(other.new))
        places = range(region.start, region.stop)
        if any(i in side.links or (i in other.links and i in other.removed) for i in places):
            return None
        if any(j in other.back for edit in edits for j in edit.new):
            return None
        old = self._old[region.start : region.stop]
        shapes = [entry.node.shape for entry in old]
        blocks = [
            node
            for index in own[0].new
            for node in side.new[index].node.walk()
            if [e.node.shape for e in node.entries if e.node.shape in shapes] == shapes
        ]
        if len(blocks) != 1 or any(entry.separator or entry.is_free for entry in old):
            return None
        return Wrapped(old, list(other.new[first:last]), blocks[0], mover)

    def _put_in(self, region: Region[int], side: int) -> Iterator[Row]:
        alignment = self._sides[side - 1]
        for edit in region.ours if side == 1 else region.theirs:
            for index in edit.new:
                entry = alignment.new[index]
                if index not in alignment.back:
                    yield Row(None, entry, None) if side == 1 else Row(None, None, entry)
                elif all(row := self._row(alignment.back[index])):
                    yield row
                elif not entry.is_free:
                    raise RefusedError("moved and deleted")

    def _revived(self, index: int) -> Row | None:
        """An import or clause that went with its last name, while the other side added one."""
        old, (_, ours, theirs) = self._old[index], self._row(index)
        kept, remover = (ours, 2) if ours else (theirs, 1)
        if (ours and theirs) or not kept or not old.is_free or not (bare := _bare(old.node)):
            return None
        if not kept.node.words - old.node.words or self._has_left(old.node, remover):
            return None
        # A name that is still imported has moved, and the new one may have to follow it.
        names = old.node.words.keys() - bare.words.keys()
        imports = (e.node for e in self._versions[remover] if e.node.kind == old.node.kind)
        if any(names & node.words.keys() for node in imports):
            return None
        emptied = replace(old, node=bare)
        return Row(old, kept, emptied) if ours else Row(old, emptied, kept)

    def _check_removal(self, index: int, is_replaced_alike: bool) -> None:
        old, row = self._old[index], self._row(index)
        if row.ours and row.theirs:
            return
        if kept := row.ours or row.theirs:
            if kept.shape != old.shape:
                self.orphans.append((old, kept, 2 if row.ours else 1))
        elif not is_replaced_alike and any(self._has_left(old.node, side) for side in (1, 2)):
            raise RefusedError("moved away, and deleted or moved elsewhere")

    def _check_replacements(self, region: Region[int], ours: list[Row], theirs: list[Row]) -> None:
        """What both removed may have been renamed by one, or by each in its own way."""
        mine, other = ({row.entry.shape for row in rows} for rows in (ours, theirs))
        own = [row.entry for row in ours + theirs if row.entry.shape not in mine & other]
        for index in range(region.start, region.stop):
            old = self._old[index]
            if not any(index in side.links for side in self._sides):
                if mine - other and other - mine:
                    raise RefusedError("replaced in two ways")
                if any(not old.is_free or likeness(old.node, e.node) >= ALIKE for e in own):
                    raise RefusedError("replaced and deleted")
            elif (
                not old.is_free
                and not old.node.is_comment
                and (mine - other and other - mine)
                and not self._is_deleted(index)
            ):
                raise RefusedError("added beside what moved")

    def _is_deleted(self, index: int) -> bool:
        """Whether no side has only moved it."""
        return not any(
            index in side.removed
            and (index in side.links or self._has_left(side.old[index].node, n))
            for n, side in enumerate(self._sides, 1)
        )

    def _check_order(self, region: Region[int]) -> None:
        """Edits that touch may merge if each has a place of its own."""
        for ours in region.ours:
            for theirs in region.theirs:
                if not (ours.new or theirs.new):
                    continue
                if ours.start < theirs.stop and theirs.start < ours.stop:
                    raise RefusedError("overlap")
                if ours.new and theirs.new:
                    is_swap = all(len(e.new) == e.stop - e.start for e in (ours, theirs))
                    if not is_swap or len(region.ours) + len(region.theirs) > 2:
                        raise RefusedError("both added where order matters")
                    continue
                gone = theirs if ours.new else ours
                if not all(map(self._is_deleted, range(gone.start, gone.stop))):
                    raise RefusedError("added beside what moved")

    def _check_positions(self) -> None:
        """An argument goes by its number, which a new one before it would change."""
        added = [
            [
                (edit.start, entry.shape)
                for edit in side.edits
                for entry in map(side.new.__getitem__, edit.new)
                if entry.is_element and not (entry.is_free or entry.node.is_comment)
            ]
            for side in self._sides
        ]
        ours, theirs = set(added[0]) - set(added[1]), set(added[1]) - set(added[0])
        if {shape for _, shape in ours} & {shape for _, shape in theirs}:
            raise RefusedError("the same addition at two places")
        if ours and theirs and _POSITIONAL.fullmatch(self._kind):
            raise RefusedError("both added arguments")
        is_css = any(entry.node.kind == "property_name" for entry in self._old)
        if is_css and (ours or theirs):
            raise RefusedError("the values of a property go by their number")
        for places, side in zip((ours, theirs), reversed(self._sides), strict=True):
            gone = [i for i in side.removed if i not in side.links and not self._old[i].is_free]
            if _NUMBERED.search(self._kind) and any(i < at for i in gone for at, _ in places):
                raise RefusedError("an argument would get another number")

    def _check_neighbours(self) -> None:
        """What one side adds must still fit the entries beside it, as the other side has them."""
        for side, other in (self._sides, self._sides[::-1]):
            for edit in side.edits:
                added = [side.new[j] for j in edit.new if j not in side.back]
                for index in {edit.start - 1, edit.stop} & other.links.keys() if added else ():
                    _check_neighbour(added, self._old[index], other.new[other.links[index]])

    def _check_repeats(self) -> None:
        """Of equal entries, there is no telling which came or went."""
        if len({tuple(entry.shape for entry in entries) for entries in self._versions}) < 3:
            return
        if any(entry.separator for entry in self._old) and all(
            len(side.new) == len(self._old) and not side.edits for side in self._sides
        ):
            return  # As in `f(0, 0)`, where each has kept its place.
        before = Counter(entry.node.shape for entry in self._old if entry.is_element)
        for side, other in (self._sides, self._sides[::-1]):
            after = Counter(entry.node.shape for entry in side.new)
            for index, entry in enumerate(self._old):
                shape = entry.node.shape
                if before[shape] and after[shape] not in (0, before[shape]):
                    there = other.links.get(index)
                    is_edited = there is not None and other.new[there].shape != entry.shape
                    if is_edited or (there is None and index in side.links):
                        raise RefusedError("one of several equal entries")

    def _interleaved(self, region: Region[int], ours: list[Row], theirs: list[Row]) -> list[Row]:
        if not (ours and theirs):
            return ours + theirs
        keys = [row.entry.key for row in ours + theirs]
        if any(key and key.rank is not None for key in keys):
            return list(merge(ours, theirs, key=_rank))
        if all(key and key.sorts for key in keys) and (collate := self._collation(ours, theirs)):
            self.was_sorted = True
            return list(merge(ours, theirs, key=lambda row: collate(row.entry)))  # type: ignore[arg-type,return-value]
        places = [
            (next(edit[:2] for edit in edits if edit.new), _comes_late(rows[0].entry))
            for edits, rows in zip(region[2:], (ours, theirs), strict=True)
        ]
        return ours + theirs if places[0] <= places[1] else theirs + ours

    def _collation(self, ours: list[Row], theirs: list[Row]) -> Callable[[Entry], object] | None:
        """An order that both sides have kept among the neighbours of what they added."""
        groups = [
            _group(self._versions[side], [entry for row in rows if (entry := row[side])])
            for side, rows in ((1, ours), (2, theirs))
        ]
        if max(map(len, groups)) < 2:
            return None
        for spell in (_key_name, _spelling, _module_path):
            for collation in COLLATIONS:
                orders = ([collation(spell(entry)) for entry in group] for group in groups)
                if all(a <= b for order in orders for a, b in pairwise(order)):
                    return lambda entry: collation(spell(entry))
        return None

    def _once_each(self, rows: list[Row]) -> list[Row]:
        """Joins what both sides added, or moved, under one key."""
        result: list[Row] = []
        seen: dict[object, int] = {}
        for row in rows:
            key = row.entry.key
            mark = row.base or (key.name if key and key.is_free else None)
            at = seen.setdefault(mark, len(result)) if mark else len(result)
            first = result[at] if at < len(result) else None
            if first and (row.base or _is_twin(first, row)):
                if not all(r.entry.is_free or r.entry.node.is_comment for r in result[at:]):
                    raise RefusedError("put at two places")
                result[at] = Row(row.base, first.ours or row.ours, first.theirs or row.theirs)
            else:
                result.append(row)
        ours, theirs, merged = (
            Counter(entry.key.name for entry in entries if entry.key and entry.key.is_sole)
            for entries in (*self._versions[1:], [row.entry for row in result])
        )
        if any(count > max(1, ours[name], theirs[name]) for name, count in merged.items()):
            raise RefusedError("one key twice")
        if _rivals([row.entry for row in result]).difference(*map(_rivals, self._versions[1:])):
            raise RefusedError("modifiers that exclude each other")
        return result


def _check_neighbour(added: list[Entry], old: Entry, edited: Entry) -> None:
    if old.node.shape == edited.node.shape:
        return
    if old.is_free and not edited.is_free:
        raise RefusedError("added beside a case that may now take its value")
    if statements := {e.node.shape for e in added if is_statement(e.node) and not e.is_free}:
        before, after = (Counter(node.shape for node in e.node.walk()) for e in (old, edited))
        if not statements.isdisjoint(after - before):
            raise RefusedError("the same statement, added to a block and beside it")


def _rivals(entries: list[Entry]) -> set[tuple[bytes, bytes]]:
    words = {e.node.spelling(): e.key for e in entries if e.key and e.key.rank is not None}
    return {(word, rival) for word, key in words.items() for rival in key.rivals & words.keys()}


def _is_twin(first: Row, second: Row) -> bool:
    """Whether two rows with one key are the two sides' versions of one addition."""
    if (first.ours and second.ours) or (first.theirs and second.theirs):
        return False
    nodes = first.entry.node, second.entry.node
    if (first.entry.key and first.entry.key.is_sole) or nodes[0].shape == nodes[1].shape:
        return True
    # Two imports from one module become one only if they differ in nothing but a list of names.
    frames = (
        [each.meaning or each.kind for each in _outside_lists(node) if each.kind != ";"]
        for node in nodes
    )
    return next(frames) == next(frames)


def _outside_lists(node: Node) -> Iterator[Node]:
    yield node
    if node.separator is None:
        for entry in node.entries:
            yield from _outside_lists(entry.node)


def _bare(node: Node) -> Node | None:
    """An import or a clause without the names in its list. None for any other node."""
    if node.kind in _NAME_LISTS:
        frame = [entry for entry in node.entries if not entry.is_element]
        return replace(node, entries=frame, source=None)
    if node.kind in _IMPORTS or (node.kind == "import_clause" and len(node.entries) == 1):
        for index, entry in enumerate(node.entries):
            if inner := _bare(entry.node):
                entries = [*node.entries]
                entries[index] = replace(entry, node=inner)
                return replace(node, entries=entries, source=None)
    return None


def _unbracketed(entries: list[Entry]) -> tuple[Entry | None, list[Entry], Entry | None]:
    """A formatter may put brackets around a list, and these stay outermost."""
    first = entries[0] if entries and entries[0].node.kind in _OPENERS else None
    last = entries[-1] if entries and entries[-1].node.kind in _CLOSERS else None
    return first, entries[bool(first) : len(entries) - bool(last)], last


def _bracket(row: Row) -> list[Row]:
    if row.base and not (row.ours and row.theirs):
        if any(entry and entry.shape != row.base.shape for entry in row[1:]):
            raise RefusedError("a bracket changed and removed")
        return []
    return [row] if row.ours or row.theirs else []


def _are_free(rows: list[Row]) -> bool:
    """A comment that stands alone may go along with free entries, but is not free itself."""
    code = [row.entry for row in rows if not row.entry.node.is_comment]
    return bool(code) == bool(rows) and all(entry.is_free for entry in code)


def _rank(row: Row) -> int:
    key = row.entry.key
    return -1 if key is None or key.rank is None else key.rank


def _comes_late(entry: Entry) -> tuple[bool, bool]:
    """Imports go before definitions, and the keys of a document before its tables."""
    return bool(entry.key and entry.key.is_sole), entry.node.kind == "table"


def _group(entries: list[Entry], added: list[Entry]) -> list[Entry]:
    """The entries and their neighbours that sort, up to an empty line."""
    start, stop = entries.index(added[0]), entries.index(added[-1]) + 1

    def joins(index: int) -> bool:
        pair = entries[index - 1 : index + 1]
        is_apart = pair[1].gap.breaks.count(b"\n") > 1
        return not is_apart and all(e.key and e.key.is_free and e.key.sorts for e in pair)

    while start and joins(start):
        start -= 1
    while stop < len(entries) and joins(stop):
        stop += 1
    return entries[start:stop]


def _key_name(entry: Entry) -> bytes:
    name = entry.key.name.removesuffix(b";") if entry.key else b""
    if entry.node.kind.startswith(("use_declaration", "scoped_")):
        return _spelling(entry)
    # Python's plain imports come before those with `from`.
    return b" " + name if entry.node.kind == "import_statement" else name


def _spelling(entry: Entry) -> bytes:
    return entry.node.spelling().removesuffix(b";")


def _module_path(entry: Entry) -> bytes:
    """Go sorts imports by their paths, whatever their aliases, and C# puts `System` first."""
    if entry.node.kind == "import_spec":
        return _spelling(entry).split(b'"', 1)[-1]
    return _spelling(entry).replace(b"usingSystem", b"using ")
