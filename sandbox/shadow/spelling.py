"""Names on a disk that ignores case, as a Mac's does.

Such a disk still finds `Util.py` after it was renamed to `util.py`, so the rename would look like
no change at all. So in a layer or a copy a path exists only as its folders list it.
"""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from unicodedata import normalize

from cowtask.sandbox.paths import ancestors, base_name, parent
from cowtask.sandbox.tree import Stat, Tree


def spelt_twice(paths: Iterable[str]) -> set[str]:
    """The paths that a disk which ignores case takes for another of them."""
    folded = {path: normalize("NFD", path).casefold() for path in paths}
    counts = Counter(folded.values())
    return {path for path, name in folded.items() if counts[name] > 1}


def is_spelt_so(names: Callable[[str], Collection[str]], path: str) -> bool:
    return all(base_name(part) in names(parent(part)) for part in (path, *ancestors(path)))


def ignores_case(holder: Path) -> bool:
    """Asked of the folder of a layer or a copy, which holds `files`."""
    return os.access(f"{holder}/FILES", os.F_OK)


def files_of(holder: Path) -> Tree:
    return (_Spelt if ignores_case(holder) else Tree)(holder / "files")


class _Spelt(Tree):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._listed: dict[str, tuple[Stat, frozenset[str]]] = {}

    def lstat(self, path: str) -> os.stat_result | None:
        found = super().lstat(path)
        return found if found and (not path or is_spelt_so(self._listing, path)) else None

    def names(self, folder: str) -> list[str]:
        return super().names(folder) if self.lstat(folder) else []

    def _listing(self, folder: str) -> frozenset[str]:
        try:
            now = Stat.of(os.fstat(self.folder(folder)))
        except (FileNotFoundError, NotADirectoryError):
            return frozenset()  # A running command has just removed it.
        if (known := self._listed.get(folder)) and known[0] == now:
            return known[1]
        settled, names = now.settled(), frozenset(super().names(folder))
        if settled:
            self._listed[folder] = now, names
        return names
