"""The source files of a patch, and what they define and use. The answers are kept by digest."""

import hashlib
from collections.abc import Callable, Sequence, Set
from functools import cached_property
from typing import Any

from cowtask.lazy import NamedTuple
from cowtask.runner.changes import labels
from cowtask.runner.changes.moves import ListedChange, listing
from cowtask.runner.patch import Patch, dump
from cowtask.runner.state.state import State
from cowtask.semantic import LABELS_VERSION, references
from cowtask.semantic.values import EXACT


class Summary(NamedTuple):
    """All that a status asks of a change, unless somebody else has changed code near it."""

    needs: dict[str, dict[str, list[str]]]
    """By path and symbol, the selectors of the changes that define what it uses."""
    can_break: bool = False
    """Whether it takes away, renames or alters something that others may use."""
    sources: tuple[Set[str], Set[str]] = (frozenset(), frozenset())
    """The files and folders that may define what it newly uses."""


class Code:
    """The items of a patch whose language has references."""

    def __init__(self, state: State, patch: Patch) -> None:
        self.patch, self._state = patch, state
        self._settled = True

    @cached_property
    def _known(self) -> set[str]:
        return set(filter(references.knows, self.patch))

    @cached_property
    def _all_items(self) -> Sequence[ListedChange]:
        """Which file a move came from is decided among all files, as status shows it."""
        return listing(self._state, self.patch).items if self._known else []

    @cached_property
    def items(self) -> Sequence[ListedChange]:
        return [item for item in self._all_items if not self._known.isdisjoint(item.paths)]

    @cached_property
    def assets(self) -> dict[str, ListedChange]:
        """The other new files, which code may import."""
        new = (item for item in self._all_items if item.change == "created")
        return {item.path: item for item in new if item.path not in self._known}

    @cached_property
    def moved(self) -> dict[str, str]:
        return {item.path: item.old_path for item in self.items if item.old_path}

    @cached_property
    def digest(self) -> str:
        changes = sorted((path, *map(dump, change)) for path, change in self.patch.items())
        parts = LABELS_VERSION, references.VERSION, changes
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    @cached_property
    def files(self) -> "dict[str, references.References]":
        found = labels.references(self._state, self.items)
        self._settled = None not in found.values()
        return {item.path: found[item.path] or references.References() for item in self.items}

    @cached_property
    def needs(self) -> "list[references.Need]":
        return references.find_needs(self.files, self.moved, self.assets) if self.items else []

    @cached_property
    def summary(self) -> Summary:
        return Summary(*self.remembered("summary", self._summarise)) if self.patch else Summary({})

    def _summarise(self) -> tuple[object, ...]:
        if not self.items:
            return tuple(Summary({}))
        needs: dict[str, dict[str, list[str]]] = {}
        for part, needed, _, reverse in self.needs:
            if not reverse and part.symbol is not None and part[:2] != needed[:2]:
                own = needs.setdefault(part.path, {}).setdefault(part.symbol, [])
                if (selector := self._selector(needed.path, needed.symbol)) not in own:
                    own.append(selector)
        can_break = references.can_break(self.files, self.moved)
        return needs, can_break, references.sources(self.files)

    def remembered(self, question: str, work_out: Callable[[], Any], *others: "Code") -> Any:
        """An answer in plain values that depends on nothing but this code and that of `others`."""
        key = " ".join((question, *(each.digest for each in (self, *others))))
        if (answer := self._state.cache.get(key)) is None:
            answer = work_out()
            self._settled &= all(each._settled for each in others)
            if self._settled:
                self._state.cache.put(key, answer)
        return answer

    def selector_of(self, part: "references.Part") -> str:
        """It names the member of a new class, where status lists only the class."""
        return self._selector(
            part.path, part.selectors[0] if part.symbol and part.selectors else part.symbol
        )

    def _selector(self, path: str, symbol: str | None) -> str:
        moved = path in self.moved
        if symbol is not None:
            part = self._listed.get((path, symbol), EXACT * moved + symbol)
        elif moved:
            from cowtask.runner.changes.selectors import HEADER

            part = HEADER
        else:
            return path
        return labels.selector(path, part, has_namesake=path in self._with_namesakes)

    @cached_property
    def _with_namesakes(self) -> set[str]:
        return labels.with_namesakes(self.patch)

    @cached_property
    def _listed(self) -> dict[tuple[str, str], str]:
        return {
            (item.path, symbol.name): labels.exact_name(item, symbol)
            for item, found, *_ in labels.label(self._state, self.items)
            for symbol in found.symbols
        }
