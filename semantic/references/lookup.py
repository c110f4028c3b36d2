"""Follows a name to its definitions, through imports, exports, bases and the types of values.

Only changed files are known. A name that leads into any other file is lost from sight, which is
not the same as missing.
"""

import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping

from cowtask.lazy import NamedTuple

from .facts import (
    CALLED,
    CONSTRUCTOR,
    EXPORTS,
    FUNCTION,
    IMPORT,
    TYPE,
    VALUE,
    WILDCARD,
    Use,
    Version,
    container_of,
    joined,
    last_word,
)
from .index import FILE, Found, Index, indexes
from .modules import (
    INDEXES,
    PACKAGED,
    ancestors,
    family_of,
    rust_libraries,
    rust_roots,
)

# Wildcards that import each other can make the ways to a name very many.
_MOST_STEPS = 2000
_DEEPEST = 16


class Place(NamedTuple):
    """What a name stands for: a container, and the definition that it has if any."""

    space: str
    prefix: str
    found: Found | None = None
    is_instance: bool = False
    """Whether it is an instance, or a function that was reached through one."""


class Trace:
    """The way from one use to what it names."""

    def __init__(self, index: Index, path: str, use: Use) -> None:
        self._index, self._family, self.path = index, index.family, path
        self._is_packaged = index.family in PACKAGED
        self._active: set[object] = set()
        self._steps = 0
        self.passed: list[Found] = []
        """Each definition on the way, in order."""
        self.missed: list[tuple[str, str]] = []
        """The spaces and names where a word that was found nowhere was looked for."""
        self.unseen: list[Found] = []
        """The wildcards and bases that were asked for such a word."""
        self.undefined: list[tuple[str, str]] = []
        """Containers on the way that have members, but no definition of their own."""
        places = self._follow(path, use.scope, use.name, use.call is not None)
        if use.call:
            places = [each for place in places for each in self._called(place, use.call.keywords)]
        self.ends = places
        # What an alias leads to is called, though the call does not name it.
        if use.call and len(places) == 1 and places[0].found not in (None, *self.passed):
            self.passed += (each.found for each in places if each.found)

    def _called(self, place: Place, keywords: Iterable[str]) -> list[Place]:
        """Calling a type calls its constructor; without one, keywords name its fields."""
        if place.found is None or place.found.definition.kind != TYPE:
            is_module = self._family == "ecmascript" and place.prefix == EXPORTS
            return self._member(place, "default") if is_module else [place]
        instance = place._replace(is_instance=True)
        if constructors := self._member(instance, CONSTRUCTOR, inherits=not self._is_packaged):
            return constructors
        for keyword in keywords:
            self._member(instance, keyword)
        return [place]

    def _follow(self, path: str, scope: str, name: str, is_called: bool = False) -> list[Place]:
        module, bar, dotted = name.rpartition("|")
        words = dotted.split(".") if dotted else []
        calls = [word == CALLED for word in words[1:]] + [is_called]
        if bar:
            places = self._start(path, module)
        elif words:
            places = self._first(path, scope, words.pop(0), calls.pop(0), bool(words))
        else:
            return []
        for word, is_call in zip(words, calls, strict=False):
            marks = len(self.missed), len(self.unseen)
            places = [each for place in places for each in self._next(place, word, is_call)]
            places = self._settled(list(dict.fromkeys(places)), marks)
        return places

    def _settled(self, places: list[Place], marks: tuple[int, int]) -> list[Place]:
        if places:
            del self.missed[marks[0] :], self.unseen[marks[1] :]
        return places

    def _start(self, path: str, module: str) -> list[Place]:
        space = self._index.spaces[path]
        if module == "?":
            return []
        if not module:
            return [Place(space, "")] + [Place("", "")] * (self._family == "java" and bool(space))
        if module[0] == "=":
            places = [Place(space, owner := module[1:])]
            if self._family == "rust":  # An `impl` may stand far from its type.
                count = len(self.passed)
                places += self._first(path, container_of(owner), last_word(owner), False, False)
                del self.passed[count:]
            return places
        found = self._index.module(path, module)
        return [] if found is None else [self._module(found)]

    def _module(self, space: str) -> Place:
        if self._family not in PACKAGED:
            self.passed += (Found(path, FILE) for path in self._index.files.get(space, ()))
            if self._index.files.get(space) == []:
                self.missed.append((space, ""))
        return Place(space, EXPORTS if self._family == "ecmascript" else "")

    def _first(self, path: str, scope: str, word: str, is_call: bool, more: bool) -> list[Place]:
        """The first word of a name, in the scopes around it."""
        space, package = self._index.spaces[path], self._index.versions[path].package
        if self._family == "rust" and word in ("crate", "self", "super"):
            if word == "crate":
                return [Place(each, "") for each in rust_roots(path) if self._index.has(each)]
            return self._next(Place(space, scope), word, False)
        scopes = [scope]
        while scope and self._family != "rust" and (self._family != "java" or scope != package):
            scopes.append(scope := container_of(scope))
        around = [Place(space, each) for each in scopes]
        if self._is_packaged:  # A file's own imports come before its package, its wildcards after.
            own = Place(f"file {path}", "")
            around.insert(len(around) - (self._family != "csharp"), own)
            around += [Place("", "")] * (self._family == "java" and more)
        marks, count = (len(self.missed), len(self.unseen)), len(self.passed)
        for inherits in (False, True) if self._is_packaged else (True,):
            for place in around:
                is_type = self._is_packaged and bool(place.prefix)
                missed, unseen = len(self.missed), len(self.unseen)
                places = self._member(place, word, is_call, inherits or is_type, path)
                if places or len(self.passed) > count:
                    del self.missed[marks[0] : missed], self.unseen[marks[1] : unseen]
                    return places
        if self._family == "rust":
            return self._in_crate(path, word, more)
        return []

    def _in_crate(self, path: str, word: str, more: bool) -> list[Place]:
        """A macro of any file, or another crate."""
        if word.endswith("!"):
            macros = self._index.named(word)
            return self._arrive(macros, False) if len(macros) == 1 else []
        spaces = list(filter(self._index.has, rust_libraries(path, word))) if more else []
        return [Place(each, "") for each in spaces[:1]]

    def _next(self, place: Place, word: str, is_call: bool) -> list[Place]:
        found = place.found
        if word == CALLED:
            if found and found.definition.kind == FUNCTION:
                return self._target(found)
            return [place._replace(is_instance=True)]
        if word == WILDCARD:
            bases = self._index.names.get((place.space, joined(place.prefix, word)), ())
            return [at._replace(is_instance=True) for each in bases for at in self._target(each)]
        if self._family == "rust" and word in ("self", "super"):
            if word == "self":
                return [place]
            if place.prefix:
                return [Place(place.space, container_of(place.prefix))]
            return [Place(posixpath.dirname(place.space), "")]
        return self._member(place, word, is_call)

    def _member(
        self, place: Place, word: str, is_call: bool = False, inherits: bool = True, path: str = ""
    ) -> list[Place]:
        """`path` is the file that asks, if it asks its own scope."""
        key = place.space, joined(place.prefix, word)
        self._steps += 1
        if key in self._active or self._steps > _MOST_STEPS or len(self._active) > _DEEPEST:
            return []
        index, count = self._index, len(self.passed)
        founds = self._fitting(index.names.get(key, []), place, is_call, path)
        places = self._arrive(founds, place.is_instance)
        if key in index.containers and not any(each[:2] == key for each in places):
            # Go and Rust have methods outside their type, and no file defines a namespace.
            places.append(Place(*key))
            self.undefined += [key] * (not founds)
        is_overloaded = self._family in ("java", "csharp") and is_call and word != CONSTRUCTOR
        if (founds or places) and not (is_overloaded and place.prefix):
            return places
        if not place.prefix and self._family in ("python", "rust"):
            inner = posixpath.join(place.space, word)
            is_visible = not path  # A module's own code sees a submodule only by an import.
            if is_visible and index.has(inner):
                return [self._module(inner)]
        marks = len(self.missed), len(self.unseen)
        if not founds:
            self.missed.append(key)
        self._active.add(key)
        if inherits:
            places += self._inherited(place, word, is_call)
        if not places and len(self.passed) == count:
            places = self._elsewhere(place, word, path)
        self._active.remove(key)
        if places or len(self.passed) > count:
            del self.missed[marks[0] :], self.unseen[marks[1] :]
        return places

    def _fitting(self, founds: list[Found], place: Place, is_call: bool, path: str) -> list[Found]:
        founds = [each for each in founds if each not in self._active]
        if path and not self._is_packaged:  # `main.rs` and `lib.rs` share a space, but no names.
            founds = [each for each in founds if each.path == path]
        if self._family == "java" or (self._family == "rust" and place.is_instance):
            # A field and a method may have one name.
            values = [each for each in founds if each.definition.kind == VALUE]
            return [each for each in founds if each not in values] if is_call else values or founds
        return founds

    def _arrive(self, founds: list[Found], is_instance: bool) -> list[Place]:
        self.passed += founds
        places = []
        for found in founds:
            kind = found.definition.kind
            held = self._target(found) if kind in (IMPORT, VALUE) else []
            if held or kind == IMPORT:
                places += held
            else:
                places.append(Place(*self._index.key(found), found, is_instance and kind != TYPE))
        return places

    def _target(self, found: Found) -> list[Place]:
        name, kind, target, *_ = found.definition
        if not target or found in self._active or len(self._active) > _DEEPEST:
            return []
        scope = container_of(name)
        if last_word(name) == WILDCARD or not self._is_packaged:
            # Only a module, and in Java and C# a type, lends its names to what stands in it.
            while scope and not self._is_module(scope):
                scope = container_of(scope)
                if self._is_packaged:
                    break
        if self._family == "go":
            scope = ""
        if target.startswith("Self") and self._family == "rust":
            target = f"={container_of(name)}|{target[5:]}"
        self._active.add(found)
        missed, unseen, passed = len(self.missed), len(self.unseen), len(self.passed)
        places = self._follow(found.path, scope, target)
        if kind != IMPORT:  # What a value holds is that definition's use, and not this one.
            del self.missed[missed:], self.unseen[unseen:], self.passed[passed:]
        self._active.remove(found)
        return places

    def _is_module(self, scope: str) -> bool:
        """Whether a container is a `mod` of Rust, by the custom that only those are lower case."""
        return self._family == "rust" and last_word(scope)[:1].islower()

    def _inherited(self, place: Place, word: str, is_call: bool) -> list[Place]:
        places: list[Place] = []
        for wildcard in self._index.names.get((place.space, joined(place.prefix, WILDCARD)), ()):
            start, missed = len(self.passed), len(self.missed)
            self.passed.append(wildcard)
            sources = self._target(wildcard)
            del self.missed[missed:]
            count = len(self.passed)
            for source in sources:
                source = source._replace(is_instance=place.is_instance)
                places += self._member(source, word, is_call)
            if len(self.passed) == count and not places:
                del self.passed[start:]
                if not any(each.found or self._is_whole(each) for each in sources):
                    self.unseen.append(wildcard)
            elif self._family not in ("java", "csharp"):
                break
        return places

    def _is_whole(self, place: Place) -> bool:
        """Whether all that a module defines is known."""
        return not self._is_packaged and bool(self._index.files.get(place.space))

    def _elsewhere(self, place: Place, word: str, path: str) -> list[Place]:
        """A definition that an unchanged file passes on, where just one fits."""
        index = self._index
        if self._family == "rust" and place.prefix:  # An `impl` in another file.
            owner = last_word(place.prefix)
            founds = [
                each
                for each in index.named(word)
                if last_word(container_of(each.definition.name)) == owner
                and rust_roots(each.path)[0] in (place.space, *ancestors(place.space))
                and not any(
                    other.definition.kind == TYPE
                    for other in index.names.get((index.spaces[each.path], owner), ())
                )
            ]
        elif self._family in INDEXES and place.space not in index.files and not path:
            if place.prefix not in ("", EXPORTS) or word == "default" or word.startswith("_"):
                return []
            founds = [
                each
                for each in index.named(word)
                if each.definition.name == joined(place.prefix, word)
                and place.space in ancestors(index.spaces[each.path])
                and (each.definition.kind != IMPORT or each.definition.target[0] == "|")
            ]
        else:
            return []
        is_one = len({each.path for each in founds}) == 1
        return self._arrive(founds, place.is_instance) if is_one else []


class Tracer:
    """Follows names in the files of all families, and each of them only once."""

    def __init__(self, versions: Mapping[str, Version], gone: Collection[str] = ()) -> None:
        self._indexes = indexes(versions, gone)
        self._traces: dict[tuple[object, ...], Trace] = {}

    def trace(self, path: str, use: Use) -> Trace:
        key = path, use.name, use.scope, use.call and use.call.keywords
        if key not in self._traces:
            self._traces[key] = Trace(self.index(path), path, use)
        return self._traces[key]

    def index(self, path: str) -> Index:
        """That of the file's family."""
        family = family_of(path)
        return self._indexes.get(family) or Index(family, {}, ())


def ends(trace: Trace) -> Iterator[tuple[Found, bool]]:
    """What a traced name ends in, each with whether it was reached through an instance."""
    return ((each.found, each.is_instance) for each in trace.ends if each.found)
