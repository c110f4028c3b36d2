"""Searching a workspace for its files of secrets. `secret_files` remembers what is found."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.runner.git.user_repository import git_dirs
from cowtask.runner.secrets import forms, masks
from cowtask.runner.state.state import State
from cowtask.sandbox.paths import ancestors, base_name, join, parent, within
from cowtask.sandbox.shadow.search import Listings, search

if TYPE_CHECKING:
    from cowtask.runner.git.formats.index import Tracked

_LISTINGS, _TRACKED = "listings of secrets", "tracked secrets"
# A folder with more files that may be keys holds data, and opening them all would take long.
_MOST_OPENED = 500

_Repository = tuple[str, Path, tuple[int, ...]]
"""Its top, its index, and the stamp of that."""


def is_under(path: str, tops: frozenset[str]) -> bool:
    return not tops.isdisjoint(("", path, *ancestors(path)))


def regular_file(state: State, path: str) -> os.stat_result | None:
    try:
        found = state.workspace.lstat(path)
    except PermissionError:
        return None
    return found if found and stat.S_ISREG(found.st_mode) else None


def link_target(state: State, path: str) -> str | None:
    """Where a symlink of the workspace ends, through all links, if that is in the workspace."""
    root = os.path.realpath(state.root)
    end = os.path.realpath(os.path.join(root, path))
    target = os.path.relpath(end, root)
    return target if within(end, root) and not within(target, ".git") else None


class Examiner:
    """Judges single files other than `.env`."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._globs = state.settings.secret_files
        self._indexes: dict[str, Tracked] = {}
        self._repositories: dict[str, _Repository | None] = {}

    def chosen(self, path: str) -> bool | None:
        """Whether the user's globs name a path, or make an exception of it. The last one wins."""
        if not self._globs:
            return None
        from cowtask.runner.policy.globs import path_matches

        matching = (g for g in reversed(self._globs) if path_matches(g.removeprefix("!"), path))
        return None if (glob := next(matching, None)) is None else not glob.startswith("!")

    def is_exempt(self, path: str) -> bool:
        return self.chosen(path) is False or self._is_tracked(path)

    def form(self, path: str, *, named: str) -> masks.Form | None:
        """That of a regular file, which goes by the path `named` if that is a link to it."""
        if masks.holds_secrets(base_name(path)) or self.is_exempt(path):
            return None
        if self.chosen(named):
            return "whole" if self.read(path, 1) else None
        if forms.is_package_folder(parent(named)):
            return None
        return forms.form_of(named, lambda most: self.read(path, most))

    def read(self, path: str, most: int) -> bytes:
        # What cannot be read does not enter a copy either.
        with suppress(OSError), open(self._state.workspace.open(path), "rb") as file:
            return file.read(most)
        return b""

    def _is_tracked(self, path: str) -> bool:
        if (found := self._repository_at(parent(path))) is None:
            return False
        top, file, stamp = found
        key, cache = f"{_TRACKED} {top}", self._state.cache
        answers: dict[str, bool]
        stamped, answers = cache.get(key) or (stamp, {})
        answers = answers if stamped == stamp else {}
        if path not in answers:
            from cowtask.runner.git.formats.index import Tracked

            index = self._indexes.setdefault(top, Tracked(file))
            answers[path] = index.holds(path[len(top) :].lstrip("/"))
            cache.put(key, (stamp, answers))
        return answers[path]

    def _repository_at(self, folder: str) -> _Repository | None:
        if folder not in self._repositories:
            top, found = f"{self._state.root}/{folder}", None
            if not os.path.lexists(f"{top}/.git"):
                found = self._repository_at(parent(folder)) if folder else None
            elif dirs := git_dirs(Path(top)):
                with suppress(OSError):
                    status = os.stat(file := dirs.git / "index")
                    found = folder, file, (status.st_ino, status.st_size, status.st_mtime_ns)
            self._repositories[folder] = found
        return self._repositories[folder]


class Search:
    """One search from `tops` down."""

    def __init__(self, state: State, tops: frozenset[str]) -> None:
        self._state, self._tops = state, tops
        self.examiner = Examiner(state)
        self._key = f"{_LISTINGS} {forms.VERSION} {state.settings.secret_files}"
        self._inodes: frozenset[int]
        self._listings: Listings
        self._inodes, self._listings = state.cache.get(self._key) or (frozenset(), {})
        self._paths = self._listed(self._inodes)
        self.repositories = {path for path in self._paths if path.endswith("/.git")}
        """The nested `.git` folders."""

    def links(self) -> dict[str, set[str]]:
        """Each file that a `.env` is or leads to, with the links that do."""
        paths = self._paths
        # A search of live folders alone must still see the usual links that lead into them.
        named = {*masks.USUAL_NAMES, *(p for p in paths if masks.holds_secrets(base_name(p)))}
        links: dict[str, set[str]] = {}
        shared: dict[tuple[int, int], set[str]] = {}
        for path in named:
            if (target := self._target(path)) and (found := regular_file(self._state, target)):
                links.setdefault(target, set()).update({path} - {target})
                # Package managers hard-link all empty files together, so an empty file's links mean
                # nothing.
                if found.st_nlink > 1 and found.st_size:
                    shared.setdefault((found.st_dev, found.st_ino), set()).add(path)
        if not self._inodes >= (inodes := frozenset(inode for _, inode in shared)):
            paths = self._listed(inodes)
        for path in paths - named if shared else ():
            found = regular_file(self._state, path)
            if found and (found.st_dev, found.st_ino) in shared:
                links.setdefault(path, set()).update(shared[found.st_dev, found.st_ino])
        return links

    def others(self) -> Iterator[tuple[str, masks.Form]]:
        """The other files of secrets, with their forms."""
        for path in sorted(self._paths):
            name = base_name(path)
            if name == ".git" or "/.git/" in path or masks.holds_secrets(name):
                continue
            target = self._target(path)
            is_file = target and regular_file(self._state, target)
            if target and is_file and (form := self.examiner.form(target, named=path)):
                yield target, form

    def _pick(self, folder: str, entries: list[os.DirEntry[str]]) -> Iterator[str]:
        examiner, in_package = self.examiner, forms.is_package_folder(folder)
        has_globs = bool(self._state.settings.secret_files)
        doubtful = []
        for entry in entries:
            name = entry.name
            if (
                name == ".git"
                or masks.holds_secrets(name)
                or (has_globs and examiner.chosen(join(folder, name)))
            ):
                yield name
            elif in_package or forms.is_plainly_other(name):
                continue
            elif forms.is_likely(name):
                yield name
            elif forms.may_be_key(name) and entry.is_file(follow_symlinks=False):
                doubtful.append(name)
        for name in doubtful if len(doubtful) <= _MOST_OPENED else ():
            opening = examiner.read(join(folder, name), forms.OPENING)
            # A shell makes the file before the command that it redirects has written the key.
            if not opening or forms.is_key(opening):
                yield name

    def _listed(self, inodes: frozenset[int]) -> set[str]:
        """The paths that may hold secrets, those of a `.git`, and those with these inodes."""
        old = self._listings if inodes == self._inodes else {}
        found = search(self._state.workspace, self._tops, old, self._pick, inodes)
        if any(old.get(folder) != listing for folder, listing in found.items()):
            rest = {folder: row for folder, row in old.items() if not is_under(folder, self._tops)}
            self._inodes, self._listings = inodes, rest | found
            self._state.cache.put(self._key, (inodes, self._listings))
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
