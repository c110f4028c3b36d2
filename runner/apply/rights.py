"""Which access rights each written path gets: those that it would have after the same command.

A write always makes a new file, so the rights must be named. They are no part of an entry: they
are read from the target when it is written, and so a user's change to them never conflicts.
"""

import os
import stat
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache, partial
from itertools import chain

from cowtask.lazy import NamedTuple
from cowtask.runner.apply.files import look, same_contents
from cowtask.runner.changes.moves import listing
from cowtask.runner.patch import (
    FILE,
    FOLDER,
    SYMLINK,
    Change,
    Entry,
    Patch,
    depth_first,
    is_file,
    is_folder,
)
from cowtask.runner.state.journal import RightsChange, RightsPatch
from cowtask.runner.state.state import State
from cowtask.runner.wording import some
from cowtask.sandbox import acl, rights
from cowtask.sandbox.paths import ancestors, base_name, join, parent
from cowtask.sandbox.rights import AS_MADE, Rights
from cowtask.sandbox.shadow import origins
from cowtask.sandbox.shadow.origins import Attributes, Origin, attributes_in
from cowtask.sandbox.system import native
from cowtask.sandbox.tree import View

_NONE = Rights(AS_MADE, AS_MADE, {}, 0)

Reading = Callable[[str], Rights | None]


class CommitRights(NamedTuple):
    """The rights that a commit gives."""

    patch: dict[str, Change]
    """The commit's patch, with the modes that go with those rights."""
    rights: dict[str, RightsChange]
    """For each of its paths, and for folders that change in nothing else."""
    sources: dict[str, str]
    """The path from which each takes its rights. A new file has none."""
    notes: list[str]


def made_in(
    given: RightsPatch, now: Reading, path: str, entry: Entry, *, by_default: bool = True
) -> Rights:
    """The rights of a new path. Its folder's are among those `given`, if they change."""
    above = parent(path)
    folder = (given[above].after if above in given else now(above)) or _NONE
    made = rights.inherited(folder, entry.mode, is_folder(entry))
    if made.group == AS_MADE and folder.group != AS_MADE and above in given:
        # Its spare lies in another folder, which may hand down its group.
        made = made._replace(group=rights.our_ids()[1])
    return made if by_default and entry.kind != SYMLINK else made._replace(attributes={})


def _same_kind(change: Change) -> bool:
    return bool(change.before and change.after and change.before.kind == change.after.kind)


def moves_by_contents(state: State, patch: Patch) -> dict[str, str]:
    """Where each path seems to have come from. Unlike status, this sees moves onto a file too."""
    moves = {item.path: item.old_path for item in listing(state, patch).items if item.old_path}
    changed = {p: c for p, c in patch.items() if not same_contents(*c)}
    left = set(moves.values())
    gone = {p: c.before for p, c in changed.items() if c.before and is_file(c.before)}
    made = {p: c.after for p, c in changed.items() if c.after and is_file(c.after)}
    gone = {path: entry for path, entry in gone.items() if path not in left}
    made = {path: entry for path, entry in made.items() if path not in moves}
    by_digest = {(e.digest, e.mode & 0o777): path for path, e in gone.items() if e.size}
    for new, entry in made.items():
        if old := by_digest.pop((entry.digest, entry.mode & 0o777), None):
            moves[new] = old
    for new, old in sorted(moves.items()):
        while base_name(new) == base_name(old) and (new := parent(new)) and (old := parent(old)):
            if _replaces_folder(patch, new, old):
                moves.setdefault(new, old)
    return moves


def _replaces_folder(patch: Patch, new: str, old: str) -> bool:
    if new not in patch or old not in patch:
        return False
    (was, arrived), (left, stays) = patch[new], patch[old]
    return is_folder(arrived) and is_folder(left) and not is_folder(was) and not is_folder(stays)


def _usual_modes() -> tuple[int, int]:
    """The modes of new files and programs."""
    umask = native.umask()
    return 0o666 & ~umask, 0o777 & ~umask


def for_commit(
    state: State, patch: Patch, copy: View, frozen: View, overridden: Collection[str]
) -> CommitRights:
    """`patch` is planned against the workspace. At `overridden` the base is no longer `frozen`."""
    return _Commit(state, patch, copy, frozen, overridden).run()


class _Commit:
    """`found` are always a path's attributes in the copy, and `real` the workspace's rights."""

    def __init__(
        self, state: State, patch: Patch, copy: View, frozen: View, overridden: Collection[str]
    ) -> None:
        self._workspace, self._patch, self._overridden = state.workspace, patch, overridden
        self._now = cache(partial(rights.at, state.workspace))
        self._in_copy = cache(partial(attributes_in, copy))
        self._frozen, self._usual = frozen, _usual_modes()
        self._moves = moves_by_contents(state, patch)
        self._left = set(self._moves.values())
        self._result = CommitRights(dict(patch), {}, {}, [])
        self._closed: list[str] = []

    def run(self) -> CommitRights:
        patch, result = self._patch, self._result
        folders = {above for path in patch for above in ancestors(path)} - patch.keys()
        for path in sorted({*patch, *folders}, key=depth_first):
            if path in folders:
                self._look_at_folder(path)
                continue
            before, after = patch[path]
            old = self._now(path) if before else None
            result.rights[path] = RightsChange(old, after and self._decide(path, after))
        if self._closed:
            result.notes.append(
                f"the ACL of {some(self._closed)} could not be brought along,"
                " so the mode gives the group only what that ACL gave it"
            )
        return result

    def _look_at_folder(self, path: str) -> None:
        """The task may have replaced a folder by one with other rights, which no patch shows."""
        old = self._now(path)
        if old is None or os.geteuid() not in (0, old.owner) or path in self._overridden:
            return
        frozen, found = attributes_in(self._frozen, path), self._in_copy(path)
        same = origins.origin(frozen) == origins.origin(found)
        if same and origins.inherited_acl(frozen) == origins.inherited_acl(found):
            return
        if self._is_as_frozen(path):
            new = self._rights(path, Entry(FOLDER, old.mode & 0o777))
            new = new._replace(mode=new.mode & 0o7000 | old.mode & 0o777)
            if not new.same(old):
                self._result.rights[path] = RightsChange(old, new)

    def _decide(self, path: str, entry: Entry) -> Rights:
        new = self._rights(path, entry)
        # A folder's setgid and sticky bits count among its rights.
        mode = entry.mode & 0o7000 | new.mode & 0o777 if is_folder(entry) else new.mode
        if mode != entry.mode:
            self._result.patch[path] = self._patch[path]._replace(after=entry._replace(mode=mode))
        return new

    def _rights(self, path: str, entry: Entry) -> Rights:
        found = {} if entry.kind == SYMLINK else self._in_copy(path)
        source = self._source(path, entry, found)
        if source is None:
            new = self._made_anew(path, entry, found)
        else:
            new = self._taken_from(source, path, entry, found)
            self._result.sources[path] = source
        # A default ACL that names no user or group gives a new file no ACL. Its stand-in does.
        as_made = source is None and origins.inherited_acl(found) and self._default_above(path)
        if acl.ACCESS not in found or new.acl or as_made:
            return new
        # The group bits were a mask. Without the ACL, the group would get all of it.
        old = self._now(path) if source == path else None
        mode = acl.mode_without(found[acl.ACCESS], new.mode) | new.mode & (old.mode if old else 0)
        if mode != new.mode or not (source or origins.altered(found)):
            self._closed.append(path)
        return new._replace(mode=mode)

    def _made_anew(self, path: str, entry: Entry, found: Attributes) -> Rights:
        default = None if entry.kind == SYMLINK else self._default_above(path)
        mode = entry.mode
        if default and acl.DEFAULT in self._in_copy(parent(path)):
            # The copy has the default ACL too, and so shows what was made elsewhere.
            default = default if acl.ACCESS in found else None
        elif default and mode in self._usual:
            # In the workspace the default ACL would have decided the mode, not the umask.
            mode = (0o666 if mode == self._usual[0] else 0o777) & acl.mode_of(default)
        made = entry._replace(mode=mode)
        new = made_in(self._result.rights, self._now, path, made, by_default=bool(default))
        old = self._now(path) if self._in_place(path) and path not in self._left else None
        if old and old.mode & 0o777 == mode & 0o777:
            # Programs that save by renaming hand on the owner and group with the mode.
            return new._replace(owner=old.owner, group=old.group)
        return new

    def _taken_from(self, source: str, path: str, entry: Entry, found: Attributes) -> Rights:
        real = self._now(source) or _NONE._replace(mode=entry.mode)
        mode, attributes = entry.mode, real.attributes
        if is_folder(entry):
            mode = mode & 0o777 | real.mode & 0o7000
        elif source != path:
            # As after any write, a setuid bit does not pass to new contents.
            whole = source in self._patch and same_contents(self._patch[source].before, entry)
            mode = mode & 0o777 | (real.mode & 0o7000 if whole else 0)
        if source != path and source not in self._overridden:
            # If the user has changed the source's mode since the freeze, that moves along.
            frozen = self._frozen.find(source)
            flipped = (frozen.stat.mode ^ real.mode) & 0o077 if frozen else 0
            mode = mode & ~flipped | real.mode & flipped
        if attributes and not origins.origin(found) and self._is_as_frozen(source):
            # A program made it anew, and copied no more than the ACL.
            attributes = {k: v for k, v in attributes.items() if not k.startswith("user.")}
        return real._replace(attributes=attributes, mode=mode)

    def _default_above(self, path: str) -> bytes | None:
        above, given = parent(path), self._result.rights
        folder = given[above].after if above in given else self._now(above)
        return folder.attributes.get(acl.DEFAULT) if folder else None

    def _in_place(self, path: str) -> bool:
        return path not in self._patch or _same_kind(self._patch[path])

    def _source(self, path: str, entry: Entry, found: Attributes) -> str | None:
        in_place = self._in_place(path)
        guesses = [self._moves[path]] if path in self._moves else []
        if origin := origins.origin(found):
            guesses += [path] * in_place
            if self._is_current(origin) and self._is_a(origin.path, entry):
                return origin.path
            # A commit has moved it since, and its rights with it.
            for other in chain(guesses, [origin.path], self._patch):
                real = self._now(other) if self._is_a(other, entry) else None
                if real and origins.digest(real) == origin.rights:
                    return other
            return next(iter(guesses), None)
        for guess in guesses:
            if not self._is_another(guess, entry, found):
                return guess
        # A file that was copied before it was edited is still the same file.
        if in_place and not self._is_another(path, entry, found):
            return path
        return self._original_of(path, entry) if origins.brought_acl(found) else None

    def _original_of(self, path: str, entry: Entry) -> str | None:
        """`cp -p` copies an ACL but no origin, and mostly to a name beside the original."""
        folder = parent(path)
        for name, status in sorted(self._workspace.listing(folder).items()):
            other = join(folder, name)
            real = self._now(other) if status.is_file and status.size == entry.size else None
            if real and real.acl and real.mode == entry.mode:
                with suppress(PermissionError):
                    if same_contents(look(self._workspace, other), entry):
                        return other
        return None

    def _is_current(self, origin: Origin) -> bool:
        """Whether the workspace still has at that path what the origin was taken from."""
        frozen = origins.origin(attributes_in(self._frozen, origin.path))
        return origin.path not in self._overridden and bool(
            frozen and frozen.rights == origin.rights
        )

    def _is_a(self, path: str, entry: Entry) -> bool:
        try:
            real = self._workspace.find(path)
        except PermissionError:
            return False
        kind = stat.S_IFREG if entry.kind == FILE else stat.S_IFDIR
        return real is not None and stat.S_IFMT(real.stat.mode) == kind

    def _is_as_frozen(self, path: str) -> bool:
        """Whether a path of the workspace still has the rights that it was frozen with."""
        real = self._now(path)
        if real is None or path in self._overridden:
            return False
        origin = origins.origin(attributes_in(self._frozen, path))
        return origin.rights == origins.digest(real) if origin else origins.is_plain(real)

    def _is_another(self, source: str, entry: Entry, found: Attributes) -> bool:
        """Whether a path without an origin was made anew, and so cannot be `source`."""
        real = self._now(source)
        if real is None:
            return True
        if origins.is_plain(real):
            return origins.inherited_acl(found) and self._is_as_frozen(source)
        if not self._is_as_frozen(source):
            return False
        if real.acl and origins.brought_acl(found):
            return False
        # A program that copies an unusual mode means to keep the rights. Without the ACL, that
        # mode would give the group too much.
        copied_mode = real.mode & 0o777 == entry.mode & 0o777 and entry.mode not in self._usual
        return is_folder(entry) or not (
            real.acl and copied_mode and not origins.inherited_acl(found)
        )


def by_contents(state: State, patch: Patch) -> dict[str, RightsChange]:
    """For a write to the workspace of which nothing is known but its patch."""
    now = cache(partial(rights.at, state.workspace))
    moves = moves_by_contents(state, patch)
    given: dict[str, RightsChange] = {}
    for path in sorted(patch, key=depth_first):
        (before, after), new = patch[path], None
        if after:
            source = moves.get(path, path if _same_kind(patch[path]) else None)
            new = (now(source) if source else None) or made_in(given, now, path, after)
            new = new._replace(mode=after.mode | new.mode & stat.S_ISGID * is_folder(after))
        given[path] = RightsChange(now(path) if before else None, new)
    return given
