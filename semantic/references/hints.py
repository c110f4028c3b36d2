"""What a new use may need although its name leads to no definition.

A need too many costs a warning, and one too few a commit that does not work. So needs take these
hints, and breaks do not.
"""

from collections.abc import Iterator
from functools import cached_property

from .calls import fits
from .facts import (
    FUNCTION,
    IMPORT,
    UNCHANGED,
    UNKNOWN,
    UNSEEN,
    VALUE,
    WILDCARD,
    Use,
    container_of,
    last_word,
)
from .index import Found
from .libraries import is_built_in, is_common_method, package_of
from .lookup import Trace
from .sides import Side


class Hints:
    """For the uses in one file."""

    def __init__(self, side: Side, path: str) -> None:
        self._side, self._path = side, path
        self._index = side.after.index(path)

    def only_method(self, use: Use) -> Found | None:
        """The one method of that name, if it changed and its file is this one or imported by it."""
        index, word = self._index, last_word(use.name)
        if use.call is None or not _is_method(use):
            return None
        methods = [
            each
            for each in index.named(word)
            if each.definition.kind == FUNCTION and container_of(each.definition.name)
        ]
        if len(methods) != 1 or is_common_method(word):
            return None
        (method,) = methods
        if method.definition.part == UNCHANGED or not fits(use.call, method.definition, True):
            return None
        if index.family == "csharp" and method.definition.receiver:  # An extension method.
            return method
        is_near = index.spaces[method.path] in self._near_spaces
        return method if is_near and self._has_unknown_receiver(use) else None

    @cached_property
    def _near_spaces(self) -> set[str]:
        targets = (d.target for d in self._side.new[self._path].definitions if d.kind == IMPORT)
        uses = (Use(target, "", None, UNCHANGED, UNSEEN, "", 0) for target in targets)
        places = (each for use in uses for each in self._side.after.trace(self._path, use).ends)
        return {self._index.spaces[self._path], *(each.space for each in places)}

    def _has_unknown_receiver(self, use: Use) -> bool:
        if use.name.startswith(UNKNOWN):
            return True
        receiver = use._replace(name=container_of(use.name), call=None)
        places = self._side.after.trace(self._path, receiver).ends
        return bool(places) and all(p.found and p.found.definition.kind == VALUE for p in places)

    def imports(self, use: Use, trace: Trace) -> Iterator[Found]:
        """The new imports that do not say which names they bring, and may bring this one."""
        family, word = self._index.family, last_word(use.name)
        if family == "rust" and (_is_method(use) or word.endswith("!")):
            yield from self._traits
        if family == "csharp" and _is_method(use) and package_of(family, word):
            usings = self._index.names.get((f"file {self._path}", WILDCARD), [])
            yield from self._bringing(word, use, usings)
        if family == "csharp" and (method := self.only_method(use)) and method.definition.receiver:
            usings = self._index.names.get((f"file {self._path}", WILDCARD), [])
            home = "|" + container_of(container_of(method.definition.name))
            yield from (u for u in usings if u.definition.target == home and self._side.is_added(u))
        if not trace.passed:
            first = word if "|" in use.name else use.name.partition(".")[0]
            yield from self._bringing(first, use, trace.unseen)

    def _bringing(self, word: str, use: Use, wildcards: list[Found]) -> list[Found]:
        family, new = self._index.family, list(filter(self._side.is_added, wildcards))
        if not new or is_built_in(family, word):
            return []
        if package := package_of(family, word):
            return [each for each in new if each.definition.target == f"|{package}"]
        is_package = family == "java" and word.islower() and not use.call
        return new if use.age == UNSEEN and not is_package else []

    @cached_property
    def _traits(self) -> list[Found]:
        """Rust code imports a trait for its methods, and need not name it again."""
        version = self._side.new[self._path]
        named = {use.name.partition(".")[0].rstrip("!") for use in version.uses}
        private = (each for each in version.definitions if each.kind == IMPORT and not each.header)
        return [
            found
            for each in private
            if (word := last_word(each.name))[:1].isupper()
            and word not in named
            and self._side.is_added(found := Found(self._path, each))
        ]


def _is_method(use: Use) -> bool:
    return use.call is not None and (use.name.startswith(UNKNOWN) or "." in use.name)
