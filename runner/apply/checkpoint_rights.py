"""The access rights on both sides of a checkpoint, by which undo and redo restore them.

What the user has changed since the commit is kept, and follows a file that moves back.
"""

from functools import cache, partial

from cowtask.runner.apply.rights import by_contents
from cowtask.runner.patch import Change, Patch, is_folder
from cowtask.runner.state import rights as saved_rights
from cowtask.runner.state.journal import RightsChange, RightsPatch
from cowtask.runner.state.state import State
from cowtask.sandbox import rights
from cowtask.sandbox.paths import ancestors
from cowtask.sandbox.rights import AS_MADE, Rights


class CheckpointRights:
    """A checkpoint's rights during one undo or redo.

    Call `fitted` before the patch is planned, `given` after that, and `note` at the commit point.
    """

    def __init__(self, state: State, record: int, *, undo: bool) -> None:
        self._state, self._record, self._undo = state, record, undo
        self._now = cache(partial(rights.at, state.workspace))
        self._sides: dict[str, RightsChange] = {}
        """For each path, the rights that this undo or redo takes away and those it restores."""
        self._sources: dict[str, str] = {}
        for path, change, origin in saved_rights.of_checkpoint(state.ledger, record):
            self._sides[path] = self._turned(change)
            if origin is not None and not undo:
                self._sources[path] = origin
            elif origin is not None and self._sources.get(origin) != origin:
                self._sources[origin] = path

    def fitted(self, wanted_patch: Patch) -> dict[str, Change]:
        """The patch, with its modes adjusted to the ACLs.

        `setfacl` changes a file's mode too. That must not conflict as an edit, and when the file
        moves, the mode must move with the ACL.
        """
        fitted, flipped = dict(wanted_patch), {}
        moves = {
            new: old for new, old in self._sources.items() if new != old and old in wanted_patch
        }
        left = set(moves.values())
        for path, (before, after) in wanted_patch.items():
            was = self._sides[path].before if path in self._sides else None
            now = self._now(path) if after is None or path in moves or path in left else None
            if before and was and now and (now.acl or was.acl):
                flipped[path] = (now.mode ^ before.mode) & 0o777
                fitted[path] = Change(before._replace(mode=before.mode ^ flipped[path]), after)
        for path, (before, after) in fitted.items():
            wanted = self._sides[path].after if path in self._sides else None
            if after and moves.get(path) in flipped:
                mode = after.mode ^ flipped[moves[path]]
            elif after and wanted and wanted.acl and (before is None or path in left):
                mode = after.mode & ~0o777 | wanted.mode & 0o777
            else:
                continue
            fitted[path] = Change(before, after._replace(mode=mode))
        return fitted

    def given(self, patch: Patch) -> dict[str, RightsChange]:
        """The rights for the patch that was planned."""
        given = {}
        if any(path not in self._sides for path in patch):
            # An earlier release made the checkpoint, or a folder has to be made again.
            given = by_contents(self._state, patch)
        paths = {path: change for path, change in patch.items() if path in self._sides}
        for path in {above for each in patch for above in ancestors(each)} - patch.keys():
            was, wanted = self._sides.get(path, RightsChange())
            now = self._now(path) if was and wanted else None
            if was and wanted and now and now.same(was) and not now.same(wanted):
                mode = wanted.mode & 0o7000 | now.mode & 0o777
                given[path] = RightsChange(now, wanted._replace(mode=mode))
        left = {self._sources[path] for path in paths if path in self._sources}
        for path, (before, after) in paths.items():
            old, new = self._now(path) if before else None, None
            if after:
                source = self._sources.get(path)
                if source not in paths:
                    stays = before and before.kind == after.kind and path not in left
                    source = path if stays else None
                new = self._sides[path].after or old or Rights(AS_MADE, AS_MADE, {}, after.mode)
                if source and paths[source].before:
                    new = _merged(self._sides[source].before, self._now(source), new)
                special = (new if is_folder(after) else after).mode & 0o7000
                new = new._replace(mode=special | after.mode & 0o777)
            given[path] = RightsChange(old, new)
        return given

    def note(self, given: RightsPatch) -> None:
        """Record the rights that were really found and given, for the next undo or redo."""
        turned = {path: self._turned(change) for path, change in given.items()}
        saved_rights.update_checkpoint(self._state.ledger, self._record, turned)

    def _turned(self, change: RightsChange) -> RightsChange:
        """An undo goes through a checkpoint's change backwards."""
        return RightsChange(*reversed(change)) if self._undo else change


def _merged(base: Rights | None, ours: Rights | None, theirs: Rights) -> Rights:
    """`theirs`, with the changes that the user made from `base` to `ours`."""
    if base is None or ours is None:
        return theirs
    attributes = dict(theirs.attributes)
    for name in base.attributes.keys() - ours.attributes.keys():
        attributes.pop(name, None)
    attributes |= {k: v for k, v in ours.attributes.items() if base.attributes.get(k) != v}
    owner = theirs.owner if base.owner in (AS_MADE, ours.owner) else ours.owner
    group = theirs.group if base.group in (AS_MADE, ours.group) else ours.group
    flipped = base.mode ^ ours.mode
    return Rights(owner, group, attributes, theirs.mode & ~flipped | ours.mode & flipped)
