"""Where masks meet patches: tasks see masked files, and only the workspace has the real ones."""

from collections.abc import Callable

from cowtask.runner.apply.merge import Merged, Sides, merge
from cowtask.runner.apply.targets import Reader
from cowtask.runner.patch import SYMLINK, Change, Entry, Patch, is_file, plain
from cowtask.runner.secrets import masks
from cowtask.runner.secrets.masks import retagged
from cowtask.runner.state import records, secret_files
from cowtask.runner.state.state import State


def _is_secret(state: State, path: str, entry: Entry | None) -> bool:
    readable = entry is not None and is_file(entry) and state.store.fits(entry)
    return readable and secret_files.holds_secrets(state, path)


def _with_contents(state: State, entry: Entry, data: bytes) -> Entry:
    return entry._replace(digest=state.store.put(data), size=len(data))


def masked(state: State, path: str, entry: Entry | None) -> Entry | None:
    if entry is None or not _is_secret(state, path, entry):
        return entry
    return _with_contents(state, entry, masks.mask(path, state.store.read(entry, path)))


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
    view = old if _unmasks_to(path, old, real) else masks.mask(path, real)
    result = merge(state, path, change, _with_contents(state, ours, view), sides)
    if result.conflicts or result.entry is None or not is_file(result.entry):
        return result
    data = masks.unmask(path, state.store.read(result.entry, path), real)
    return result._replace(entry=_with_contents(state, result.entry, data))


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
    target = secret_files.link_target(state, path) or path
    entry = Reader(state, state.workspace).entry(target)
    real = state.store.read(entry, target) if entry and _is_secret(state, target, entry) else b""
    data = masks.unmask(path, retagged(data, [target], path), real)
    return result._replace(entry=_with_contents(state, result.entry, data))


def _unmasks_to(path: str, data: bytes, real: bytes) -> bool:
    try:
        return masks.unmask(path, data, real) == real
    except masks.DamagedMaskError:
        return False
