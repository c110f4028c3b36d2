"""The changed files of one side, before and after."""

from collections.abc import Mapping
from functools import cached_property

from .facts import (
    CONSTRUCTOR,
    EXPORTS,
    UNCHANGED,
    WILDCARD,
    Definition,
    References,
    Version,
    last_word,
)
from .index import Found
from .lookup import Tracer
from .modules import family_of

Files = Mapping[str, References]
Moves = Mapping[str, str]
"""For each moved file's new path, its old one."""


class Side:
    def __init__(self, files: Files, moved: Moves | None = None) -> None:
        self.moved = {new: old for new, old in (moved or {}).items() if family_of(new)}
        self.files = {
            path: each for path, each in files.items() if family_of(path) and (each.old or each.new)
        }
        for path in self.moved:  # Of a file that moved unedited, only the name is known.
            self.files.setdefault(path, References(Version(), Version()))
        self.old = {self.moved.get(p, p): each.old for p, each in self.files.items() if each.old}
        self.new = {path: each.new for path, each in self.files.items() if each.new}
        self.new_paths = {old: new for new, old in self.moved.items()}
        self._named: dict[tuple[str, bool], dict[str, list[Definition]]] = {}

    @cached_property
    def before(self) -> Tracer:
        return Tracer(self.old)

    @cached_property
    def after(self) -> Tracer:
        return Tracer(self.new)

    def definitions(self, path: str, *, new: bool) -> dict[str, list[Definition]]:
        """Those of one version of a file, by name. `path` is where the file is now."""
        if (path, new) not in self._named:
            named = self._named[path, new] = {}
            version = self.files[path][new] if path in self.files else None
            for each in version.definitions if isinstance(version, Version) else ():
                named.setdefault(each.name, []).append(each)
        return self._named[path, new]

    def olds(self, found: Found) -> list[Definition]:
        """What a name of the new version was before, or nothing if it is new."""
        olds = self.definitions(found.path, new=False).get(found.definition.name, [])
        if last_word(found.definition.name) == WILDCARD:
            return [each for each in olds if each.target == found.definition.target]
        return olds

    def is_added(self, found: Found) -> bool:
        return found.definition.part != UNCHANGED and not self.olds(found)

    def altered(self, path: str) -> set[str]:
        """The names that came, went or changed in what their users rely on."""
        old, new = self.definitions(path, new=False), self.definitions(path, new=True)
        return {
            name
            for name in old.keys() | new.keys()
            if (before := old.get(name, [])) != (after := new.get(name, []))
            and set(map(essence, before)) != set(map(essence, after))
        }


def essence(definition: Definition) -> Definition:
    return definition._replace(part=UNCHANGED, overrides=None)


def shown(path: str, name: str, version: Version) -> str:
    """A definition's name as people say it: without its package, and a constructor as its type."""
    words = name.removeprefix(f"{EXPORTS}.").removesuffix(f".{CONSTRUCTOR}").split(".")
    if family_of(path) in ("java", "csharp"):
        defined = {each.name for each in version.definitions}
        first = (n for n in range(len(words)) if ".".join(words[: n + 1]) in defined)
        del words[: next(first, 0)]
    return ".".join(words)
