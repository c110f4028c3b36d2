"""Which files of a workspace hold secrets: `.env` files, and the files that they are links to.

A name shows the first kind. The second kind is found by a search, and is remembered for good:
such a file still has its secrets when the link is gone, and so has a checkpoint of it.
"""

import json
import os
import stat
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from cowtask.runner.secrets import masks
from cowtask.runner.state.state import State
from cowtask.sandbox.paths import ancestors, base_name, join, within

if TYPE_CHECKING:
    from cowtask.sandbox.shadow.search import Listings

_LINKED = "linked-secrets"
_LISTINGS, _FOUND = "listings of secrets", "files of secrets"


class _Known(NamedTuple):
    links: dict[str, list[str]]
    """For each file that a `.env` has been a link to, the paths of those links."""
    searches: dict[frozenset[str], list[str]]
    repositories: set[str]
    """The nested `.git` folders that the searches met."""


_of_operation: WeakKeyDictionary[State, _Known] = WeakKeyDictionary()


def _known(state: State) -> _Known:
    if state not in _of_operation:
        try:
            links = json.loads((state.folder / _LINKED).read_bytes())
        except (FileNotFoundError, ValueError):
            links = {}  # The next search finds the links that there are now.
        _of_operation[state] = _Known(links, {}, set())
    return _of_operation[state]


def holds_secrets(state: State, path: str) -> bool:
    """Whether tasks get the file at this path of the workspace only masked, or not at all."""
    is_key = "/git-crypt/keys/" in path and "/.git/" in path
    return is_key or masks.holds_secrets(base_name(path)) or is_linked(state, path)


def linked_from(state: State, path: str) -> list[str]:
    """The files that `path` is, or once was, a link to."""
    return [target for target, links in _known(state).links.items() if path in links]


def last_found(state: State) -> list[str]:
    """The files of secrets as of the last search, which may have gone since."""
    return state.cache.get(_FOUND) or []


def link_target(state: State, path: str) -> str | None:
    """Where a symlink of the workspace ends, through all links, if that is in the workspace."""
    root = os.path.realpath(state.root)
    end = os.path.realpath(os.path.join(root, path))
    target = os.path.relpath(end, root)
    return target if within(end, root) and not within(target, ".git") else None


def behind(state: State, path: str) -> str:
    """The file that an edit of `path` changes: its target, if it is a `.env` that is a symlink."""
    targets = linked_from(state, path)
    return target if targets and (target := link_target(state, path) or "") in targets else path


def is_linked(state: State, path: str) -> bool:
    """Whether a `.env` is, or once was, a link to this file."""
    return path in _known(state).links


def find(state: State, tops: Collection[str] = ("",), *, dry_run: bool = False) -> list[str]:
    """The regular files at or under `tops` that hold secrets now. The write lock is held."""
    known, key = _known(state), frozenset(tops)
    paths = known.searches.get(frozenset(("",)), known.searches.get(key))
    if paths is None:
        links = _Search(state, key).links()
        named = {path for path in links if masks.holds_secrets(base_name(path))}
        _remember(state, links, dry_run or state.dry_run)
        paths = sorted(path for path in {*named, *known.links} if _file(state, path))
        known.searches[key] = paths
        if paths != last_found(state):
            state.cache.put(_FOUND, paths)
    return [path for path in paths if _is_under(path, key)]


def git_crypt_keys(state: State, tops: Collection[str]) -> list[str]:
    """The keys of the repositories in these folders. No mask can stand for one."""
    find(state, tops)
    under = frozenset(tops)
    folders = {path for path in _known(state).repositories if _is_under(path, under)}
    folders.update(top for top in tops if "/.git/" in f"{top}/")
    keys: list[str] = []
    for folder in folders:
        if os.path.islink(state.root / folder):
            continue
        for inner, subfolders, names in os.walk(state.root / folder):
            path = os.path.relpath(inner, state.root)
            if path.endswith("/git-crypt/keys"):
                keys += (join(path, name) for name in names)
            # Submodules and worktrees have keys of their own. The rest of a repository has none.
            if "HEAD" in names:
                subfolders[:] = {"git-crypt", "modules", "worktrees"}.intersection(subfolders)
    return keys


def _remember(state: State, links: dict[str, set[str]], dry_run: bool) -> None:
    known = _known(state).links
    new = {path: found for path, found in links.items() if found.difference(known.get(path, ()))}
    known.update({path: sorted(found.union(known.get(path, ()))) for path, found in new.items()})
    if new and not dry_run:
        from cowtask.runner.state.places import write_durably

        write_durably(state.folder / _LINKED, json.dumps(known).encode())


def _is_wanted(name: str) -> bool:
    return name == ".git" or masks.holds_secrets(name)


def _is_under(path: str, tops: frozenset[str]) -> bool:
    return not tops.isdisjoint(("", path, *ancestors(path)))


def _file(state: State, path: str) -> os.stat_result | None:
    try:
        found = state.workspace.lstat(path)
    except PermissionError:
        return None
    return found if found and stat.S_ISREG(found.st_mode) else None


class _Search:
    def __init__(self, state: State, tops: frozenset[str]) -> None:
        self._state, self._tops = state, tops
        self._inodes: frozenset[int]
        self._listings: Listings
        self._inodes, self._listings = state.cache.get(_LISTINGS) or (frozenset(), {})

    def links(self) -> dict[str, set[str]]:
        """Each file that a `.env` is or leads to, with the links that do."""
        paths = self._paths(self._inodes)
        _known(self._state).repositories.update(p for p in paths if p.endswith("/.git"))
        # A search of live folders alone must still see the usual links that lead into them.
        named = {*masks.USUAL_NAMES, *(p for p in paths if masks.holds_secrets(base_name(p)))}
        links: dict[str, set[str]] = {}
        shared: dict[tuple[int, int], set[str]] = {}
        for path in named:
            if (target := self._target(path)) and (found := _file(self._state, target)):
                links.setdefault(target, set()).update({path} - {target})
                # Package managers hard-link all empty files together, so an empty file's links mean
                # nothing.
                if found.st_nlink > 1 and found.st_size:
                    shared.setdefault((found.st_dev, found.st_ino), set()).add(path)
        if not self._inodes >= (inodes := frozenset(inode for _, inode in shared)):
            paths = self._paths(inodes)
        for path in paths - named if shared else ():
            if (found := _file(self._state, path)) and (found.st_dev, found.st_ino) in shared:
                links.setdefault(path, set()).update(shared[found.st_dev, found.st_ino])
        return links

    def _paths(self, inodes: frozenset[int]) -> set[str]:
        """The paths with the name of a `.env` file or a `.git`, or with one of these inodes."""
        from cowtask.sandbox.shadow.search import search

        old = self._listings if inodes == self._inodes else {}
        found = search(self._state.workspace, self._tops, old, _is_wanted, inodes)
        if any(old.get(folder) != listing for folder, listing in found.items()):
            rest = {folder: row for folder, row in old.items() if not _is_under(folder, self._tops)}
            self._inodes, self._listings = inodes, rest | found
            self._state.cache.put(_LISTINGS, (inodes, self._listings))
        paths = {join(folder, name) for folder, (*_, names) in found.items() for name in names}
        return paths | (self._tops - found.keys())

    def _target(self, path: str) -> str | None:
        try:
            found = self._state.workspace.find(path)
        except PermissionError:
            return None
        if found is None:
            return None
        return link_target(self._state, path) if found.stat.is_link else path
