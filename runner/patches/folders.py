"""Folders that are made or removed only because of what they hold."""

from cowtask.runner.patches.entry import Change, Patch, is_folder
from cowtask.sandbox.paths import ancestors


def implied(patch: Patch) -> set[str]:
    """The created and deleted folders that go without saying."""
    holding = {folder for path in patch for folder in ancestors(path)}
    return {path for path in holding & patch.keys() if None in patch[path]}


def with_folders(part: Patch, whole: Patch) -> dict[str, Change]:
    """A part of a patch, with the folders that it needs and those that it leaves empty."""
    result = dict(part)
    for path, change in part.items():
        if change.after is not None:
            result.update({above: whole[above] for above in ancestors(path) if _made(whole, above)})
    silent = implied(whole)
    emptied = {above for path in part for above in ancestors(path) if above in silent}
    for path in whole.keys() - silent:
        if path not in part or part[path].after is not None:
            emptied.difference_update(ancestors(path))
    return result | {path: whole[path] for path in emptied if whole[path].after is None}


def needs(patch: Patch) -> list[tuple[str, str]]:
    """Pairs of a path and another without which it cannot be applied: changes of kind."""
    swapped = {
        path: is_folder(after)
        for path, (before, after) in patch.items()
        if before and after and is_folder(before) != is_folder(after)
    }
    return [
        (path, above) if swapped[above] else (above, path)
        for path in (patch if swapped else ())
        for above in ancestors(path)
        if above in swapped
    ]


def _made(patch: Patch, path: str) -> bool:
    return path in patch and is_folder(patch[path].after) and not is_folder(patch[path].before)
