"""Where masks meet patches: tasks see masked files, and only the workspace has the real ones."""

from collections.abc import Callable

from cowtask.runner.apply.merge import Merged, Sides, merge
from cowtask.runner.apply.targets import Reader
from cowtask.runner.patch import FILE, SYMLINK, Change, Entry, Patch, is_file, plain
from cowtask.runner.secrets import masks
from cowtask.runner.secrets.masks import retagged
from cowtask.runner.state import records, secret_files
from cowtask.runner.state.state import State


def _is_secret(state: State, path: str, entry: Entry | None) -> bool:
    if entry is None or not is_file(entry) or not secret_files.holds_secrets(state, path):
        return False
    return secret_files.form(state, path) == "whole" or state.store.fits(entry)


def _with_contents(state: State, entry: Entry, data: bytes) -> Entry:
    return entry._replace(digest=state.store.put(data), size=len(data))


def masked(state: State, path: str, entry: Entry | None) -> Entry | None:
    if entry is None or not _is_secret(state, path, entry):
        return entry
    form = secret_files.form(state, path)
    data = b"" if form == "whole" else state.store.read(entry, path)
    return _with_contents(state, entry, masks.mask(path, data, form))


def is_stand_in(state: State, path: str, entry: Entry | None) -> bool:
    """Whether an entry is what a task gets in place of the withheld file at `path`."""
    if entry is None or entry.size != masks.STAND_IN_SIZE or not is_file(entry):
        return False
    return state.store.fits(entry) and state.store.read(entry, path) == masks.stand_in(path)


def masked_patch(
    state: State, patch: Patch, tracks: Callable[[str], bool] = lambda path: False
) -> dict[str, Change]:
    """A patch of the workspace, fit to be shown or to enter a task. Tracked files stay plain."""

    def fit(path: str, entry: Entry | None) -> Entry | None:
        hide = _is_secret(state, path, entry) and not tracks(path)
        return plain(masked(state, path, entry) if hide else entry)

    return {path: Change(fit(path, old), fit(path, new)) for path, (old, new) in patch.items()}


def checkpoint_patch(state: State, number: int) -> dict[str, Change]:
    """What a checkpoint changed, with the real values of secrets masked."""
    checkpoint = records.find_checkpoint(state.ledger, number)
    return masked_patch(state, records.patch(state.ledger, checkpoint))


def merge_unmasking(
    state: State, path: str, change: Change, ours: Entry | None, sides: Sides
) -> Merged:
    """Merge against the masked workspace file, and put its current values back last."""
    if is_stand_in(state, path, change.before):
        return _merge_withheld(state, path, change, ours, sides)
    form = secret_files.form(state, path)
    if form == "whole":
        return merge(state, path, change, ours, sides)  # The task made this file itself.
    if ours and ours.kind == SYMLINK and _is_secret(state, path, change.after):
        return _replacing_link(state, path, merge(state, path, change, ours, sides))
    if ours is None or not _is_secret(state, path, ours):
        return merge(state, path, change, ours, sides)
    change = Change(*(_as_own(state, path, side) for side in change))
    old, new = (
        state.store.read(side, path) if side and _is_secret(state, path, side) else b""
        for side in change
    )
    if not masks.contains_mask(old) and not masks.contains_mask(new):
        return merge(state, path, change, ours, sides)
    real = state.store.read(ours, path)
    # A secret that the task itself set and committed is not masked in its base.
    view = old if _unmasks_to(path, old, real, form) else masks.mask(path, real, form)
    result = merge(state, path, change, _with_contents(state, ours, view), sides)
    if result.conflicts or result.entry is None or not is_file(result.entry):
        return result
    data = masks.unmask(path, state.store.read(result.entry, path), real, form)
    return result._replace(entry=_with_contents(state, result.entry, data))


def _merge_withheld(
    state: State, path: str, change: Change, ours: Entry | None, sides: Sides
) -> Merged:
    """The task never saw this file, so it can give it only another mode or another place."""
    before, after = change
    if before is None or after is None or (after.kind, after.digest) != (FILE, before.digest):
        raise masks.DamagedMaskError(
            f"{path} is withheld from the task, which therefore cannot replace or delete it",
            hint=f'do that yourself, or show it to new tasks with `secret_files = ["!/{path}"]`',
            paths=[path],
        )
    if ours is None or not is_file(ours):
        return merge(state, path, change, ours, sides)
    return Merged(ours if after.mode == before.mode else ours._replace(mode=after.mode))


def _as_own(state: State, path: str, entry: Entry | None) -> Entry | None:
    """A file that has replaced a link still has the masks of the link's target."""
    origins = secret_files.linked_from(state, path)
    if not origins or entry is None or not _is_secret(state, path, entry):
        return entry
    return _with_contents(state, entry, retagged(state.store.read(entry, path), origins, path))


def _replacing_link(state: State, path: str, result: Merged) -> Merged:
    """`sed -i` and many editors put a file in place of a link. It gets the target's values."""
    if result.conflicts or result.entry is None:
        return result
    data = state.store.read(result.entry, path)
    if not masks.contains_mask(data):
        return result
    from cowtask.runner.state.secret_search import link_target

    target = link_target(state, path) or path
    entry = Reader(state, state.workspace).entry(target)
    real = state.store.read(entry, target) if entry and _is_secret(state, target, entry) else b""
    data = masks.unmask(path, retagged(data, [target], path), real)
    return result._replace(entry=_with_contents(state, result.entry, data))


def _unmasks_to(path: str, data: bytes, real: bytes, form: masks.Form) -> bool:
    try:
        return masks.unmask(path, data, real, form) == real
    except masks.DamagedMaskError:
        return False
