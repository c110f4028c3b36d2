"""A sparse checkout in the copy changes which files it shows, and that is no change to them.

A file that git has taken out of sight still counts as part of the copy. A file that git has
brought into sight, and that the user's checkout leaves out, counts only once it is edited.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from cowtask.runner.apply.targets import Overridden, Reader, Target
from cowtask.runner.errors import TaskError
from cowtask.runner.git.formats.folder import Unreadable, ViewFolder
from cowtask.runner.other_vcs import system_of
from cowtask.runner.patch import FILE, FOLDER, SYMLINK, Change, Entry, Patch, is_file, is_folder
from cowtask.runner.state.secret_files import holds_secrets
from cowtask.runner.state.state import State
from cowtask.runner.wording import some
from cowtask.sandbox.paths import ancestors, base_name, join, parent
from cowtask.sandbox.shadow.frozen import Frozen
from cowtask.sandbox.shadow.shadows import Shadow
from cowtask.sandbox.tree import read_small, walk

if TYPE_CHECKING:
    from cowtask.runner.git.comparison.sparse import Checkout

_PATTERNS = "info/sparse-checkout"
_STAND_INS = (b"version https://git-lfs.", b"\0GITCRYPT\0")


class Sparse:
    def __init__(
        self,
        state: State,
        name: str,
        folder: Path,
        shadow: Shadow,
        frozen: Frozen,
        overrides: dict[str, Entry | None],
    ) -> None:
        self._state, self._name, self._folder = state, name, folder
        self._shadow, self._frozen, self._overrides = shadow, frozen, overrides
        self._below = Reader(state, frozen, quick=True)
        self._base = Overridden(self._below, overrides)
        self._checkouts: dict[str, Checkout | None] = {}
        self._taken_away: dict[str, bool] = {}
        self._from_git: dict[str, Entry] = {}
        """The files out of sight that git has changed, and the new folders that hold them."""
        self._unknown: list[str] = []
        """Those of which only git can tell the contents."""

    def leaves_out(self, path: str) -> bool:
        """Whether a path that the copy lacks is only out of sight."""
        for top, checkout in self._around(path):
            inner = path[len(top) :].lstrip("/")
            if inner in checkout.skipped or inner in checkout.folders:
                return self._has_room(path)
            # With a folder, git removes the empty folders and the ignored files in it.
            if inner not in checkout.before and self.leaves_out_folder_of(path):
                return self._has_room(path) and (
                    holds_secrets(self._state, path) or self._holds_only_folders(path)
                )
        return False

    def leaves_out_folder_of(self, path: str) -> bool:
        """Whether git has taken away the folder that held a path, though it may be back by now."""
        above = parent(path)
        if above not in self._taken_away:
            if not above or not any(self._around(above)) or self._checkout(above):
                taken = False
            elif self._shadow.find(above) is None:
                taken = self.leaves_out(above)
            else:
                names = self._frozen.names(above)
                taken = len(names) > 1 and self._shadow.touched(above).keys() >= set(names)
            self._taken_away[above] = taken
        return self._taken_away[above]

    def entry(self, path: str) -> Entry | None:
        """What stands for a path that the copy lacks."""
        if not self.leaves_out(path):
            return None
        return self._from_git.get(path) or self._base.entry(path)

    def content(self, path: str) -> tuple[int, bytes] | None:
        """The same as git would take it: a mode and bytes."""
        entry, store = self.entry(path), self._state.store
        if entry is None or is_folder(entry):
            return None
        mode = 0o100755 if entry.mode & stat.S_IXUSR else 0o100644
        data = store.read(entry, path) if store.fits(entry) else b"\0"
        return mode if is_file(entry) else stat.S_IFLNK, data

    def names(self, folder: str) -> set[str]:
        """What may be out of sight in a folder."""
        if not any(self._around(join(folder, "any"))):
            return set()
        added = (base_name(path) for path in self._from_git if parent(path) == folder)
        return {*self._base.names(folder), *added}

    def correct(self, touched: dict[str, Change], nested_git: Iterable[str]) -> None:
        """Complete a scan's changes, from which it has left all that is out of sight."""
        for top in {"", *self._modules, *(path.partition("/.git/")[0] for path in nested_git)}:
            self._checkout(top)
        if not any(self._checkouts.values()):
            return
        for path in self._from_git.keys() | self._overrides.keys():
            if self._shadow.find(path) is None and self.leaves_out(path):
                change = Change(self._below.entry(path), self.entry(path))
                if change.before != change.after:
                    touched[path] = change
        shown = {path for path, change in touched.items() if self._came_into_sight(path, change)}
        in_use = {above for path in touched.keys() - shown for above in ancestors(path)}
        for path in shown - in_use:
            del touched[path]

    def on_disk(self, patch: Patch) -> dict[str, Change]:
        """A patch to the copy as it must be written: what is out of sight is not there yet."""
        result = dict(patch)
        for path, (old, new) in patch.items():
            if not any(self._around(path)):
                continue
            if old and self._shadow.find(path) is None and self.leaves_out(path):
                if new is None and path in self._from_git:
                    raise TaskError(
                        f"{path} is outside the copy's sparse checkout, so only git holds it",
                        hint=f"bring it back first: {self._widening(path)}",
                        paths=[path],
                    )
                result[path] = Change(None, new)
            for above in ancestors(path) if new else ():
                if above not in patch and self._shadow.find(above) is None:
                    result[above] = Change(None, self.entry(above))
        return {path: change for path, change in result.items() if change.before != change.after}

    def warnings(self) -> Iterator[str]:
        if self._unknown:
            yield (
                f"git has changed {some(sorted(self._unknown), 3)} outside the copy's sparse"
                " checkout, and commit cannot apply what only git's filters can make;"
                f" {self._widening(min(self._unknown))} brings the files back"
            )

    def _widening(self, path: str) -> str:
        import shlex

        top = next(top for top, _ in self._around(path))
        place = shlex.quote(os.path.relpath(f"/{top}", f"/{self._state.subfolder}"))
        git = f"git -C {place}" if top else "git"
        return f"`task run {self._name} -- {git} sparse-checkout disable`"

    def _around(self, path: str) -> Iterator[tuple[str, "Checkout"]]:
        """The sparse checkouts that hold a path, innermost first, each with its top."""
        for top in (*ancestors(path), ""):
            if checkout := self._checkout(top):
                yield top, checkout

    def _checkout(self, top: str) -> "Checkout | None":
        if top not in self._checkouts:
            git = f".git/{self._modules[top]}" if top in self._modules else join(top, ".git")
            is_sparse = self._shadow.find(git) and self._shadow.find(f"{git}/{_PATTERNS}")
            checkout = self._checkouts[top] = self._read(top) if is_sparse else None
            if checkout:
                self._take_from_git(top, checkout)
        return self._checkouts[top]

    @cached_property
    def _modules(self) -> dict[str, str]:
        from cowtask.runner.git.private.record import load_modules

        return load_modules(self._folder / "git")

    def _read(self, top: str) -> "Checkout | None":
        from cowtask.runner.git.comparison.repositories import Views, find_repository
        from cowtask.runner.git.comparison.sparse import Checkout

        views = Views(self._state.root, ViewFolder(self._shadow), ViewFolder(self._frozen))
        places = self._folder / "files/.git", self._folder / "git", self._state.folder / "objects"
        try:
            return Checkout(find_repository(top, *places, (), views))
        except Unreadable:
            return None  # Status says that the repository cannot be read.

    def _take_from_git(self, top: str, checkout: "Checkout") -> None:
        from cowtask.runner.git.formats.index import GITLINK

        for inner in checkout.skipped:
            item, path = checkout.now[inner], join(top, inner)
            if item == checkout.before.get(inner) or item.mode == GITLINK:
                continue
            if self._shadow.find(path) or system_of(path) or not self._has_room(path):
                continue
            old = self._base.entry(path)
            outside = inner in checkout.before or not self._base.entry(parent(path))
            if old is None and checkout.skipped_before and outside:
                continue  # The user's checkout leaves it out as well.
            try:
                data = checkout.content(item)
            except Unreadable:
                data = None
            if data is None or is_folder(old) or self._is_converted(path, old, data):
                self._unknown.append(path)
                continue
            self._from_git[path] = self._entry_of(item.mode, data, old)
            for above in ancestors(path):
                if not is_folder(self._base.entry(above)) and not self._shadow.find(above):
                    self._from_git[above] = Entry(FOLDER, 0o755)

    def _entry_of(self, mode: int, data: bytes, old: Entry | None) -> Entry:
        digest = self._state.store.put(data)
        if stat.S_ISLNK(mode):
            return Entry(SYMLINK, 0o777, digest, len(data))
        like = old if old and is_file(old) else Entry(FILE, 0o644)
        bits = like.mode
        if (bits ^ mode) & 0o100:
            bits = bits | (bits & 0o444) >> 2 if mode & 0o100 else bits & 0o666
        return like._replace(mode=bits, digest=digest, size=len(data))

    def _is_converted(self, path: str, old: Entry | None, data: bytes) -> bool:
        """Whether git would write something else than this blob, as for an LFS file."""
        from cowtask.runner.git.comparison.sparse import is_converted

        store = self._state.store
        crlf = old and is_file(old) and store.fits(old) and b"\r\n" in store.read(old, path)
        if data.startswith(_STAND_INS) or (crlf and b"\r\n" not in data):
            return True
        files = [(top, join(top, ".gitattributes")) for top in (*ancestors(path), "")]
        return any(
            is_converted(path[len(top) :].lstrip("/"), text)
            for top, file in (*files, ("", ".git/info/attributes"))
            if (text := read_small(self._shadow, file) or read_small(self._frozen, file))
        )

    def _holds_only_folders(self, path: str) -> bool:
        top = self._frozen.find(path)
        inside = (found for _, found in walk(self._frozen, path))
        return top is not None and all(found.stat.is_folder for found in chain([top], inside))

    def _has_room(self, path: str) -> bool:
        nearest = next(filter(None, map(self._shadow.find, ancestors(path))), None)
        return nearest is None or nearest.stat.is_folder

    def _came_into_sight(self, path: str, change: Change) -> bool:
        if change.before or not change.after or self._overrides.get(path):
            return False
        for top, checkout in self._around(path):
            inner = path[len(top) :].lstrip("/")
            if is_folder(change.after):
                return inner in checkout.folders_before
            item = checkout.now.get(inner)
            if item and inner in checkout.skipped_before and item == checkout.before[inner]:
                found = self._shadow.find(path)
                return found is not None and checkout.is_unedited(inner, found, path)
        return False


class WholeCopy:
    """A copy as a target, with what is out of sight."""

    def __init__(self, shown: Target, sparse: Sparse) -> None:
        self._shown, self._sparse = shown, sparse

    def entry(self, path: str) -> Entry | None:
        return self._shown.entry(path) or self._sparse.entry(path)

    def names(self, folder: str) -> list[str]:
        shown = self._shown.names(folder)
        others = self._sparse.names(folder).difference(shown)
        return shown + [name for name in others if self._sparse.entry(join(folder, name))]
