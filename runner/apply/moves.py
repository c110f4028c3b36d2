"""Merging along a move: the user's edit of a file follows it to where the task has put it."""

from cowtask.runner.apply.merging import COMMIT_SIDES
from cowtask.runner.apply.plan import Merge
from cowtask.runner.apply.reading import Target
from cowtask.runner.patches.entry import Change, Patch, is_file
from cowtask.runner.patches.moves import listing
from cowtask.runner.secrets.files import holds_secrets
from cowtask.runner.state.state import State


def moved_files(state: State, patch: Patch) -> dict[str, str]:
    """The new path of each moved file."""
    return {
        item.old_path: item.path
        for item in listing(state, patch).items
        if item.old_path and is_file(item.after)
    }


def with_users_edits(
    state: State, patch: Patch, workspace: Target, merge: Merge
) -> tuple[dict[str, Change], list[str], dict[str, tuple[str, ...]]]:
    """A commit's patch whose moves take the workspace's edits along; merged paths; conflicts."""
    result, merged, conflicts = dict(patch), [], {}
    for old, new in moved_files(state, patch).items():
        base, ours = patch[old].before, workspace.entry(old)
        if ours != base and is_file(ours):
            found = merge(state, old, Change(base, patch[new].after), ours, COMMIT_SIDES)
            if found.conflicts:
                conflicts[old] = (*found.conflicts, f"the task moved it to {new}")
            else:
                result[old], result[new] = Change(ours, None), Change(None, found.entry)
                merged += [new] * found.blended
    return result, merged, conflicts


def along_moves(state: State, edits: Patch, own: Patch) -> dict[str, Change]:
    """A sync's patch, with each edit of a file that the task has moved put at its new path."""
    edited = {path for path, change in edits.items() if all(map(is_file, change))}
    # A mask names its file, so an edit with masks cannot follow.
    edited = {path for path in edited if not holds_secrets(state, path)}
    if all(own[path].after for path in edited & own.keys()):
        return dict(edits)
    moves = {o: n for o, n in moved_files(state, own).items() if o in edited and n not in edits}
    return {moves.get(path, path): change for path, change in edits.items()}
