"""Where the names that a change newly uses may be defined, so that only those files need a look."""

import posixpath
from collections.abc import Iterator

from .facts import KEPT, WILDCARD, Version, last_word
from .modules import (
    INDEXES,
    SUFFIXES,
    ancestors,
    candidates,
    family_of,
    rust_libraries,
    rust_roots,
    space_of,
)
from .sides import Files


def sources(files: Files) -> tuple[set[str], set[str]]:
    """Paths, and folders whose own files all count. Most of them will not exist."""
    paths: set[str] = set()
    folders: set[str] = set()
    for path, file in files.items():
        if file.new is None or not (names := set(_names(file.new))):
            continue
        family = family_of(path)
        paths.add(path)
        if family not in SUFFIXES:
            folders.add(posixpath.dirname(path))
        for space in {space for name in names for space in _spaces(path, name)}:
            if space.startswith(("..", "/")):
                continue
            # A package's index passes on the names of the files beside it.
            if space or family not in SUFFIXES:
                folders.add(space)
            stems = [space, *(posixpath.join(space, each) for each in INDEXES.get(family, ()))]
            paths.update(stem + end for stem in stems if stem for end in SUFFIXES.get(family, ()))
    return paths, folders


def _names(version: Version) -> Iterator[str]:
    """The new uses, and each also as it reads with the file's own definitions filled in."""
    targets: dict[str, list[str]] = {}
    for each in version.definitions:
        if each.target:
            targets.setdefault(last_word(each.name), []).append(each.target)
    pending = {use.name for use in version.uses if use.age != KEPT}
    if pending:
        pending.update(targets.get(WILDCARD, ()))
    for _ in range(4):  # From a field to its type, to its import, to the import of its module.
        yield from pending
        pending = {
            f"{target}{'' if target.endswith('|') else '.'}{'.'.join(words[at + 1 :])}".rstrip(".")
            for name in pending
            if "|" not in name or name.startswith("=")
            for words in [name.rpartition("|")[2].split(".")]
            for at, word in enumerate(words[:2])
            for target in targets.get(word, ())
        }


def _spaces(path: str, name: str) -> Iterator[str]:
    family = family_of(path)
    module, bar, dotted = name.rpartition("|")
    words = [word for word in dotted.split(".") if word.isidentifier()]
    if module == "?" or module.startswith("="):
        return
    if family in ("java", "csharp"):
        # Folders are named after packages, below a root that may leave out their first words.
        roots = list(ancestors(path))
        roots += [root.replace("src/test/", "src/main/") for root in roots if "src/test/" in root]
        yield from roots[:1] + [each.replace("src/test/", "src/main/") for each in roots[:1]]
        if family == "csharp":  # The namespaces around a file's own need no `using`.
            yield from roots
        for stop in range(max(len(words) - 2, 1), len(words) + 1) if bar else ():
            for start in range(stop) if family == "csharp" else (0,):
                yield from (posixpath.join(root, *words[start:stop]) for root in roots)
        return
    starts = list(candidates(path, module)) if module else []
    if family == "go":
        yield from starts
        yield from ancestors(path) if module else ()
        return
    if family == "rust" and not bar and words:
        first, own = words.pop(0), space_of(path)
        if first == "crate":
            starts = rust_roots(path)
        elif first in ("self", "super"):
            starts = [own, posixpath.dirname(own), posixpath.dirname(posixpath.dirname(own))]
            words = [word for word in words if word != "super"]
        elif words and first.islower():
            starts = list(rust_libraries(path, first))
    for space in starts:
        for count in range(1 if family == "ecmascript" else len(words) + 1):
            yield posixpath.join(space, *words[:count])
