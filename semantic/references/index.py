"""The definitions of a set of files, and which of the files an import names."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping

from cowtask.lazy import NamedTuple

from .facts import IMPORT, MODULE, Definition, Version, container_of, last_word
from .modules import PACKAGED, ancestors, candidates, family_of, space_of

FILE = Definition("", MODULE)
"""Stands for a file itself, where an import names it."""


class Found(NamedTuple):
    path: str
    definition: Definition


class Index:
    """The definitions of the files of one family, by space and name."""

    def __init__(self, family: str, versions: Mapping[str, Version], gone: Iterable[str]) -> None:
        self.family, self.versions = family, versions
        self.names: dict[tuple[str, str], list[Found]] = defaultdict(list)
        self.containers: set[tuple[str, str]] = set()
        self.files: dict[str, list[str]] = {space_of(path): [] for path in gone}
        self.spaces = {path: space_of(path, each.package) for path, each in versions.items()}
        self._words: dict[str, list[Found]] = {}
        self._modules: dict[tuple[str, str], str | None] = {}
        for path, version in versions.items():
            self.files.setdefault(self.spaces[path], []).append(path)
            for definition in version.definitions:
                found = Found(path, definition)
                space, name = self.key(found)
                self.names[space, name].append(found)
                while (name := container_of(name)) and (space, name) not in self.containers:
                    self.containers.add((space, name))
        self.folders = {folder for space in self.files for folder in ancestors(space)}
        self._endings = set(map(posixpath.basename, (*self.files, *self.folders)))

    def key(self, found: Found) -> tuple[str, str]:
        """Where files share a space, each still has its own imports."""
        path, (name, kind, *_) = found
        if kind == IMPORT and self.family in PACKAGED and "." not in name:
            return f"file {path}", name
        return self.spaces[path], name

    def has(self, space: str) -> bool:
        return space in self.files or space in self.folders

    def named(self, word: str) -> list[Found]:
        """The definitions that end in this word, wherever they are."""
        if not self._words:
            for (_, name), founds in self.names.items():
                self._words.setdefault(last_word(name), []).extend(founds)
        return self._words.get(word, [])

    def module(self, path: str, module: str) -> str | None:
        """The known space that an import names."""
        if (path, module) not in self._modules:
            self._modules[path, module] = self._module(path, module)
        return self._modules[path, module]

    def _module(self, path: str, module: str) -> str | None:
        if self.family == "python" and (word := last_word(module)) and word not in self._endings:
            return None  # Most imports name no changed file, and this is the quick way to tell.
        spaces = list(candidates(path, module))
        # A file that is gone comes last, since it may have moved to another of these places.
        known = sorted(filter(self.files.__contains__, spaces), key=lambda at: not self.files[at])
        if self.family == "go":
            # The root of a Go module is named by the module's path, which no folder shows.
            *_, before, last = "", *module.replace("-", "/").split("/")
            package = before if last[1:].isdigit() else last
            known += (
                each
                for each in ancestors(path)
                for file in self.files.get(each, ())
                if self.versions[file].package == package
            )
            return next((each for each in known if each != self.spaces[path]), None)
        known = known or [each for each in spaces if each in self.folders]
        if not known and self.family == "python" and not module.startswith("."):
            ending = "/src/" + module.replace(".", "/")  # Another package of the same repository.
            known = [each for each in (*self.files, *self.folders) if each.endswith(ending)]
        return known[0] if known else None


def indexes(versions: Mapping[str, Version], gone: Iterable[str] = ()) -> dict[str, Index]:
    """An index for each family. An import can name a file that is `gone`, but finds nothing."""
    return {
        family: Index(
            family,
            {path: each for path, each in versions.items() if family_of(path) == family},
            [path for path in gone if family_of(path) == family and family not in PACKAGED],
        )
        for family in set(map(family_of, (*versions, *gone)))
    }
