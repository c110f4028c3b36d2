"""Merges three trees from the root down. An edit follows what the other side has moved."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from cowtask import lazy
from cowtask.lazy import NamedTuple

from ..lines import merge_lines
from .alignment import ALIKE, LEAST_MOVED, MARGIN_OF_DOUBT, Alignment, is_statement
from .guesses import changes_operator, mends_twice, retypes
from .keys import closed_cases, unwrapped
from .layout import lay_out
from .names import check_imports, check_names
from .siblings import Row, Siblings
from .tree import Entry, Gap, Node, RefusedError, changed, likeness

_SURELY_ALIKE = 0.7
_SCOPE = lazy.pattern(r".*(function|method|lambda|constructor|closure).*")
_BLOCK = lazy.pattern(r".*(block|statement_list|compound_statement|body_statement|statements)")
# Where both sides add one of these, the lists in them are joined.
_HOLDS_LIST = lazy.pattern(
    r"import_(from_)?statement|export_statement|import_clause|use_declaration|scoped_use_list"
    r"|attribute_item|attribute|super_interfaces|extends_interfaces|class_heritage|preamble"
    r"|import_declaration"
)
_JOINABLE = lazy.pattern(
    r"imported_names|named_imports|export_clause|use_list|token_tree|type_list|throws|modifiers"
    r"|implements_clause|extends_type_clause|class_interface_clause|base_list|trait_bounds"
    r"|where_clause|import_spec_list|delegation_specifiers|class_heritage|field_initializer_list"
)
_CASES = frozenset(
    {"switch_case", "switch_section", "switch_block_statement_group", "case_statement"}
)
_PAIRS = frozenset({"pair", "block_mapping_pair", "table"})
_DEPENDENCIES = lazy.pattern(rb"\[?[\w.-]*[dD]ependencies\]?|scripts")


class _Orphan(NamedTuple):
    """One side's edit of a node that the other side has at its old place no more."""

    old: Node
    edited: Node
    mover: int
    around: tuple[Sequence[Node], ...]
    """The three versions of each node around that place, outermost first."""
    target: Node | None = None
    """Where the other side has it, if that is known."""


class Merger:
    def __init__(self, base: Node, ours: Node, theirs: Node) -> None:
        self._roots = base, ours, theirs
        self._around: list[Sequence[Node]] = []
        self._orphans: list[_Orphan] = []
        self._moves = 0
        self.was_sorted = False
        self.emptied: list[Node] = []
        """The imports and clauses that were left out, since no name was left in them."""

    def merge(self) -> Node:
        root = self._nodes(*self._roots)
        while self._orphans:
            orphans, self._orphans = self._orphans, []
            grafts: dict[Node, Node] = {}
            for orphan in orphans:
                for target, merged in self._follow(orphan):
                    if grafts.setdefault(target, merged) is not merged:
                        raise RefusedError("two edits for one place")
            root = _grafted(root, grafts)
            if grafts:
                raise RefusedError("no place for an edit")
        check_names(self._roots, root)
        self._check_statements(root)
        return root

    def _check_statements(self, root: Node) -> None:
        """Equal edits can hide that one side moved a statement that the other deleted or moved."""
        base, ours, theirs = self._shapes
        for shape, count in Counter(n.shape for n in root.walk() if is_statement(n)).items():
            fewer, more = sorted((ours[shape], theirs[shape]))
            if base[shape] and count > fewer + max(more - base[shape], 0):
                raise RefusedError("a statement is there too often")

    def _nodes(self, base: Node, ours: Node, theirs: Node) -> Node:
        if _is_unchanged(base, ours):
            return theirs
        if _is_unchanged(base, theirs) or _is_unchanged(ours, theirs):
            return ours
        settled = theirs if ours.shape == base.shape else ours
        if len({base.shape, ours.shape, theirs.shape}) == 3:
            return self._edited(base, ours, theirs)
        if not settled.entries:
            return settled
        pending = len(self._orphans)
        try:
            merged = self._edited(base, ours, theirs)
            if merged.shape == settled.shape and len(self._orphans) == pending:
                return merged
        except RefusedError:
            pass
        del self._orphans[pending:]
        return settled  # At most a change of layout is lost.

    def _edited(self, base: Node, ours: Node, theirs: Node) -> Node:
        if theirs.kind == base.kind != ours.kind and theirs.words - base.words:
            ours = _still_a_list(base, ours) or ours
        elif ours.kind == base.kind != theirs.kind and ours.words - base.words:
            theirs = _still_a_list(base, theirs) or theirs
        sides = ours, theirs
        if ours.kind == theirs.kind != base.kind and None not in (ours.separator, theirs.separator):
            return self._children(_as_list(base, ours), ours, theirs)
        if not (base.entries or ours.entries or theirs.entries):
            return _merged_token(base, ours, theirs)
        if spelled := _spelled_out(base, ours, theirs) or _spelled_out(base, theirs, ours):
            return spelled
        if both := _typed_default(base, ours, theirs) or _typed_default(base, theirs, ours):
            return both
        is_root = base is self._roots[0]
        replaced = [not is_root and _is_replaced(base, side) for side in sides]
        if all(replaced):
            if ours.kind == "scoped_use_list" and all(b"self" in side.words for side in sides):
                return self._joined(ours, theirs, is_section=False)
            raise RefusedError("both replaced it")
        if any(replaced):
            mover = replaced.index(True)
            if mends_twice(base, sides[mover], sides[1 - mover]):
                raise RefusedError("two cures for one fault")
            around = (*self._around, (base, ours, theirs))
            self._orphans.append(_Orphan(base, sides[1 - mover], mover + 1, around))
            return sides[mover]
        if base.shape not in (ours.shape, theirs.shape):
            if changes_operator(base, ours, theirs):
                raise RefusedError("an operator and its operand")
            if retypes(base, ours, theirs) or retypes(base, theirs, ours):
                raise RefusedError("a new name under a changed type")
        merged = self._children(base, ours, theirs)
        if _SCOPE.fullmatch(base.kind) and not self._orphans:
            check_names((base, ours, theirs), merged)
        return merged

    def _children(self, *nodes: Node) -> Node:
        self._around.append(nodes)
        try:
            siblings = Siblings(nodes, self._shapes, self._has_left)
            entries = [self._entry(row) for row in siblings.rows]
            for old, edited, mover in siblings.orphans:
                if _notes(old) != _notes(edited):
                    raise RefusedError("the comment of what is gone")
                self._orphans.append(_Orphan(old.node, edited.node, mover, tuple(self._around)))
            for run, edited_run, block, mover in siblings.wrapped:
                versions = _as_block(block.kind, run), _as_block(block.kind, edited_run)
                self._orphans.append(_Orphan(*versions, mover, tuple(self._around), block))
        finally:
            self._around.pop()
        self.was_sorted |= siblings.was_sorted
        kept = [pair for pair in zip(siblings.rows, entries, strict=True) if not _is_emptied(*pair)]
        self.emptied += (entry.node for entry in set(entries) - {entry for _, entry in kept})
        entries = [entry for _, entry in kept]
        lay_out(nodes, [row for row, _ in kept], entries)
        base, ours, theirs = nodes
        if len({node.kind for node in nodes}) == 3:
            raise RefusedError("three kinds")
        merged = Node(changed(base.kind, ours.kind, theirs.kind), entries, separator=ours.separator)
        check_imports((ours, theirs), merged)
        cases = [e for row, e in kept if not row.base and e.is_free and e.node.kind in _CASES]
        if cases and not set(cases) <= set(closed_cases(merged)):
            raise RefusedError("another case would fall into the new one")
        return merged

    def _entry(self, row: Row) -> Entry:
        base, ours, theirs = row
        if not (ours and theirs):
            return replace(row.entry, is_new=not self._moves)
        if base is None:
            node = self._added_twice(ours.node, theirs.node, ours)
            base = Entry(Gap(), node)
        else:
            node = self._nodes(base.node, ours.node, theirs.node)
        versions = base, ours, theirs
        return replace(
            row.entry,
            node=node,
            before=self._optional(base.before, ours.before, theirs.before),
            inner_gap=_gap_of([e.inner_gap if e.before else None for e in versions]),
            after=self._optional(base.after, ours.after, theirs.after),
            after_gap=_gap_of([e.after_gap if e.after else None for e in versions]),
        )

    def _optional(self, base: Node | None, ours: Node | None, theirs: Node | None) -> Node | None:
        if ours and theirs:
            return self._nodes(base, ours, theirs) if base else self._added_twice(ours, theirs)
        kept = ours or theirs
        if base and kept and kept.shape != base.shape:
            raise RefusedError("a comment changed and deleted")
        return None if base else kept

    def _added_twice(self, ours: Node, theirs: Node, entry: Entry | None = None) -> Node:
        if ours.shape == theirs.shape:
            return ours
        is_section = bool(entry and entry.key and _DEPENDENCIES.fullmatch(entry.key.name))
        return self._joined(ours, theirs, is_section and ours.kind in _PAIRS)

    def _joined(self, ours: Node, theirs: Node, is_section: bool) -> Node:
        """Two additions that differ only in the free entries of one list."""
        if ours.shape == theirs.shape:
            return ours
        if ours.kind != theirs.kind or not ours.entries:
            raise RefusedError("added in two ways")
        is_list = is_section or _JOINABLE.fullmatch(ours.kind) or ours.kind == "preamble"
        if is_list and ours.separator is not None:
            shapes = {entry.shape for entry in theirs.entries}
            frame = [e for e in ours.entries if not e.is_free and e.shape in shapes]
            return self._children(Node(ours.kind, frame), ours, theirs)
        if not (is_section or _HOLDS_LIST.fullmatch(ours.kind)) or (
            list(map(_notes, ours.entries)) != list(map(_notes, theirs.entries))
        ):
            raise RefusedError("added in two ways")
        pairs = zip(ours.entries, theirs.entries, strict=True)
        entries = [replace(a, node=self._joined(a.node, b.node, is_section)) for a, b in pairs]
        return Node(ours.kind, entries)

    def _follow(self, orphan: _Orphan) -> Iterator[tuple[Node, Node]]:
        """The mover's nodes that the edit belongs in, each with what it becomes."""
        old, edited, mover, around, known = orphan
        if old.shape == edited.shape:
            return
        had, has = ({entry.node.shape for entry in around[-1][n].entries} for n in (0, mover))
        if edited.shape in has - had and not self._shapes[mover][old.shape]:
            return  # Both made the same edit.
        if target := known or self._find(old, mover, around):
            if (known or _BLOCK.fullmatch(old.kind)) and _grows_at_an_end(old, edited):
                raise RefusedError("inside the new block or outside")
            self._check_stays(old, edited, 3 - mover)
            self._moves += 1
            self._around = list(around)
            versions = (target, edited) if mover == 1 else (edited, target)
            yield target, self._nodes(old, *versions)
            self._moves -= 1
            return
        # The node is gone as a whole, but the parts that were edited may live on.
        alignment = Alignment(old.entries, edited.entries)
        if alignment.edits or not old.entries or old.kind != edited.kind:
            raise RefusedError("changed and deleted")
        for before, after in zip(old.entries, edited.entries, strict=True):
            if _notes(before) != _notes(after):
                raise RefusedError("the comment of what is gone")
            yield from self._follow(orphan._replace(old=before.node, edited=after.node))

    def _check_stays(self, old: Node, edited: Node, editor: int) -> None:
        """A statement cannot go both where one side moved its block and where the other took it."""
        inside, direct = {n.shape for n in edited.walk()}, {e.node.shape for e in edited.entries}
        gone = [node for node in old.walk() if node.shape not in inside]
        gone += (entry.node for entry in old.entries if entry.node.shape not in direct)
        before, after = self._shapes[0], self._shapes[editor]
        if any(is_statement(node) and after[node.shape] >= before[node.shape] for node in gone):
            raise RefusedError("moved to two places")

    def _find(self, old: Node, mover: int, around: Sequence[Sequence[Node]]) -> Node | None:
        """Looks in ever wider nodes, in which it must be the only one of its like."""
        if old.size < 2:
            return None
        for nodes in reversed(around if old.size >= LEAST_MOVED else around[-1:]):
            found = [node for node in nodes[mover].walk() if node.shape == old.shape]
            if sum(node.shape == old.shape for node in nodes[0].walk()) > 1 or len(found) > 1:
                raise RefusedError("one of several equal nodes")
            if found:
                return found[0]
        if old.size < LEAST_MOVED:
            return None
        near = around[-1]
        scored = sorted(
            (
                (likeness(old, node), node)
                for node in _inside(near[mover], old.kind, old.size // 2)
                if not self._shapes[0][node.shape]
            ),
            key=lambda each: -each[0],
        )
        best, second, *_ = [*(score for score, _ in scored), 0, 0]
        if best < _SURELY_ALIKE or best < second + MARGIN_OF_DOUBT:
            return None
        # It may be the edit of another node of the base.
        target = scored[0][1]
        rivals = (n for n in _inside(near[0], old.kind, old.size // 2) if n is not old)
        is_sure = all(likeness(rival, target) < best - MARGIN_OF_DOUBT for rival in rivals)
        return target if is_sure else None

    def _has_left(self, old: Node, side: int) -> bool:
        """Whether the side has this node, or much the same, at another place."""
        old = unwrapped(old)
        if old.size < 2:
            return False
        nearby = [sum(n.shape == old.shape for n in self._around[-1][i].walk()) for i in (0, side)]
        if nearby[1] >= nearby[0] or self._shapes[side][old.shape] >= self._shapes[0][old.shape]:
            return True
        fresh = self._fresh[side].get(old.kind, ())
        return old.size >= LEAST_MOVED and any(
            node.size < 2 * old.size and likeness(old, node) > _SURELY_ALIKE + MARGIN_OF_DOUBT
            for node in fresh
        )

    @cached_property
    def _shapes(self) -> list[Counter[int]]:
        return [Counter(node.shape for node in root.walk()) for root in self._roots]

    @cached_property
    def _fresh(self) -> list[dict[str, list[Node]]]:
        """For each version and kind, the nodes that only it has."""
        found: list[dict[str, list[Node]]] = [defaultdict(list) for _ in self._roots]
        for side in (1, 2):
            for node in self._roots[side].walk():
                if not (self._shapes[0][node.shape] or self._shapes[3 - side][node.shape]):
                    found[side][node.kind].append(node)
        return found


def _is_unchanged(old: Node, new: Node) -> bool:
    return old.source is not None and old.source == new.source and old.shape == new.shape


def _notes(entry: Entry) -> tuple[int | None, ...]:
    return tuple(node.shape if node else None for node in (entry.before, entry.after))


def _gap_of(gaps: Sequence[Gap | None]) -> Gap:
    base, ours, theirs = gaps
    return (changed(base, ours, theirs) if ours and theirs else ours or theirs) or Gap()


def _merged_token(base: Node, ours: Node, theirs: Node) -> Node:
    """A long string or comment is merged by its lines."""
    if base.kind == ours.kind == theirs.kind and b"\n" in base.text:
        text = merge_lines(base.text + b"\n", ours.text + b"\n", theirs.text + b"\n").content
        if text is not None:
            return replace(ours, text=text[:-1], meaning=text[:-1], source=None)
    raise RefusedError("both changed a token")


def _spelled_out(old: Node, table: Node, new: Node) -> Node | None:
    """In TOML, one side has made `"1"` into `{ version = "1", … }`, and the other into `"2"`."""
    if table.kind == "inline_table" and old.kind == new.kind == "string":
        for entry in table.entries:
            if entry.key and entry.key.name == b"version":
                value = entry.node.entries[-1].node
                return _grafted(table, {value: new}) if value.shape == old.shape else None
    return None


def _typed_default(old: Node, typed: Node, default: Node) -> Node | None:
    """In Python, one side has made `a` into `a: int`, and the other into `a=1`."""
    if (typed.kind, default.kind) != ("typed_parameter", "default_parameter"):
        return None
    name, *value = default.entries
    if not old.shape == name.node.shape == typed.entries[0].node.shape:
        return None
    if value[-1].node.kind == "none":  # The type was written for a value that is always there.
        return None
    spaced = (replace(entry, gap=Gap(spaces=b" ")) for entry in value)
    return Node("typed_default_parameter", [*typed.entries, *spaced])


def _as_list(base: Node, side: Node) -> Node:
    """A single value that both sides have made into a list, as `A` into `A | B`."""
    if side.kind == "inline_table" and _spelled_out(base, side, base):
        kept = (e for e in side.entries if not e.key or e.key.name == b"version")
        return Node(side.kind, list(kept), separator=side.separator)
    for entry in side.entries:
        if entry.is_free and entry.node.spelling() == base.spelling():
            return Node(side.kind, [replace(entry, gap=Gap(), separator=b"")])
    raise RefusedError("both replaced it")


def _still_a_list(base: Node, side: Node) -> Node | None:
    """The one value that a side has left of a list, as `A` of `A | B`, in that list."""
    if (base.kind, side.kind) == ("scoped_use_list", "scoped_identifier"):
        *path, last = side.entries
        names = _still_a_list(base.entries[-1].node, last.node)
        return names and Node(base.kind, [*path, replace(base.entries[-1], node=names)])
    values = [entry for entry in base.entries if entry.is_element]
    is_plain = all(entry.is_free and _notes(entry) == (None, None) for entry in values)
    # Elsewhere the brackets mean something: `{a}` is not `a`.
    if not is_plain or (base.kind != "use_list" and base.separator not in (b"|", b"&", b"+")):
        return None
    kept = next((e for e in values if e.node.spelling() == side.spelling()), None)
    if kept is None:
        return None
    only = replace(kept, gap=values[0].gap, separator=values[-1].separator)
    entries = [only if e is kept else e for e in base.entries if e is kept or not e.is_element]
    return Node(base.kind, entries, separator=base.separator)


def _as_block(kind: str, entries: list[Entry]) -> Node:
    return Node(kind, [replace(entry, gap=Gap()) for entry in entries[:1]] + entries[1:])


def _is_emptied(row: Row, entry: Entry) -> bool:
    """Whether each side removed some names of an import, or some modifiers, and none is left."""
    if not (entry.is_free and row.base and row.ours and row.theirs and entry.node.source is None):
        return False
    if any(each.is_free for node in entry.node.walk() for each in node.entries):
        return False
    if not (_HOLDS_LIST.fullmatch(entry.node.kind) or _JOINABLE.fullmatch(entry.node.kind)):
        return False
    ours, theirs, merged = (
        sum(not any(e.is_element for e in each.entries) for each in node.walk() if not each.text)
        for node in (row.ours.node, row.theirs.node, entry.node)
    )
    if merged <= max(ours, theirs):
        return False
    if (
        entry.before
        or entry.after
        or any(e.separator for n in entry.node.walk() for e in n.entries)
    ):
        raise RefusedError("an empty list is left")
    return True


def _inside(node: Node, kind: str, least: int) -> Iterator[Node]:
    """The nodes of a kind, and of at least a size, below a node."""
    for entry in node.entries:
        if entry.node.size >= least:
            if entry.node.kind == kind:
                yield entry.node
            yield from _inside(entry.node, kind, least)


def _is_replaced(old: Node, new: Node) -> bool:
    """Whether the new node is something else in the old one's place, and no edit of it.

    From `a.f()` to `a.f().g()`, both are calls, but the old call is the inner one.
    """
    if not (old.entries and new.entries):
        return old.kind != new.kind or old.separator is None
    if old.shape == new.shape:
        return False
    score = likeness(old, new)
    if old.kind != new.kind and score < ALIKE:
        return True
    if not score and old.words.total() > 1 and old.separator is None:
        return True
    for outer, inner in ((new, old), (old, new)):
        for node in _inside(outer, inner.kind, max(inner.size // 2, 2)):
            if node.shape == inner.shape:
                return True
            if node.words and (fit := likeness(node, inner)) >= max(score, ALIKE):
                # It may as well be what has become of a part.
                parts = _inside(inner, node.kind, node.size // 2)
                if all(likeness(node, part) < fit for part in parts):
                    return True
    return False


def _grows_at_an_end(old: Node, new: Node) -> bool:
    before, after = ([e for e in node.entries if e.is_element] for node in (old, new))
    edits = Alignment(before, after).edits
    return any(
        len(edit.new) > edit.stop - edit.start and (edit.start == 0 or edit.stop == len(before))
        for edit in edits
    )


def _grafted(node: Node, grafts: dict[Node, Node]) -> Node:
    """The tree with these nodes replaced. Those that were found leave `grafts`."""
    if node in grafts:
        return grafts.pop(node)
    if not grafts:
        return node
    children = [_grafted(entry.node, grafts) for entry in node.entries]
    pairs = list(zip(node.entries, children, strict=True))
    if all(entry.node is child for entry, child in pairs):
        return node
    entries = [e if e.node is new else replace(e, node=new, is_new=False) for e, new in pairs]
    return replace(node, entries=entries, source=None)
