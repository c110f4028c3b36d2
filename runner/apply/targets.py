"""Reading the entries of a folder, a copy or a base, with their contents saved in the store."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Protocol

from cowtask.runner.patch import FILE, FOLDER, SPECIAL, SYMLINK, Entry, plain
from cowtask.runner.state.state import State
from cowtask.runner.state.store import Store, measure
from cowtask.sandbox.paths import base_name, join, parent
from cowtask.sandbox.tree import Found, View


class Target(Protocol):
    """What a patch is planned against."""

    def entry(self, path: str) -> Entry | None: ...

    def names(self, folder: str) -> list[str]: ...


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Make an error name the user's path, not a spare or a bare name."""
    try:
        yield
    except OSError as error:
        error.filename, error.filename2 = path, None
        raise


def entry_at(path: str, found: Found, store: Store | None) -> Entry:
    """With a store, its contents are saved there."""
    with naming(path):
        return _entry_at(path, found, store)


def _entry_at(path: str, found: Found, store: Store | None) -> Entry:
    mode = found.stat.mode & 0o7777
    if found.stat.is_folder:
        return Entry(FOLDER, mode)
    if found.stat.is_link:
        target = found.tree.link_target(path)
        digest = store.put(target) if store else hashlib.sha256(target).hexdigest()
        return Entry(SYMLINK, 0o777, digest, len(target))
    if found.stat.is_special:
        return Entry(SPECIAL, mode)
    with found.tree.open(path) as fd:
        return Entry(FILE, mode, *(store.put_file(fd) if store else measure(fd)))


class Reader:
    """A view as a target.

    A `quick` one trusts stats, and is for showing; whatever writes hashes each file anew.
    Only the workspace is `exact` about setuid bits and the like.
    """

    def __init__(self, state: State, view: View, *, exact: bool = False, quick: bool = False):
        self._state, self._view, self._exact, self._quick = state, view, exact, quick

    def entry(self, path: str) -> Entry | None:
        found = self._view.find(path)
        if found is None:
            return None
        if not self._quick or found.stat.is_folder:
            entry = entry_at(path, found, self._state.store)
        elif known := self._state.cache.get(key := f"entry {tuple(found.stat)}"):
            entry = Entry(*known)
        else:
            settled = found.stat.settled()
            entry = entry_at(path, found, self._state.store)
            if settled:
                self._state.cache.put(key, tuple(entry))
        return entry if self._exact else plain(entry)

    def names(self, folder: str) -> list[str]:
        return self._view.names(folder)


class Overridden:
    """A target with some entries replaced. A base is the frozen layers and its overrides."""

    def __init__(self, below: Target, overrides: Mapping[str, Entry | None]) -> None:
        self._below, self._overrides = below, overrides

    def entry(self, path: str) -> Entry | None:
        return self._overrides[path] if path in self._overrides else self._below.entry(path)

    def names(self, folder: str) -> list[str]:
        names = {*self._below.names(folder), *self._added.get(folder, ())}
        return [name for name in names if self._overrides.get(join(folder, name), True)]

    @cached_property
    def _added(self) -> dict[str, list[str]]:
        added: dict[str, list[str]] = {}
        for path in self._overrides:
            added.setdefault(parent(path), []).append(base_name(path))
        return added
