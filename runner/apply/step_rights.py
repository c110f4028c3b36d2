"""The attributes that files get when cowtask writes them into a copy.

In a copy, attributes stand in for access rights (see `sandbox/shadow/origins.py`). A step remembers
them for each version of a file, so that an undo, a redo or a fork brings them back.
"""

import stat
from functools import cache, partial

from cowtask.runner.patch import SYMLINK, Entry, Patch, depth_first, is_folder, plain
from cowtask.runner.state import rights as saved_rights
from cowtask.runner.state.journal import RightsChange
from cowtask.runner.state.ledger import Ledger
from cowtask.runner.state.state import State
from cowtask.sandbox import rights
from cowtask.sandbox.rights import AS_MADE, Rights
from cowtask.sandbox.shadow import origins
from cowtask.sandbox.shadow.origins import Attributes
from cowtask.sandbox.tree import Tree, View


def remember_attributes(ledger: Ledger, task: int, copy: View, patch: Patch) -> None:
    """Call this within the transaction that records the step."""
    rows = []
    for path, (_, entry) in patch.items():
        if entry and entry.kind != SYMLINK:
            held = Rights(AS_MADE, AS_MADE, origins.attributes_in(copy, path), 0)
            rows.append((path, entry, held))
    saved_rights.add_versions(ledger, task, rows)


def for_copy(state: State, task: int, tree: Tree, patch: Patch) -> dict[str, RightsChange]:
    from cowtask.runner.apply.rights import made_in, moves_by_contents

    now = cache(partial(rights.at, tree))
    known = {
        path: {} if entry.kind == SYMLINK else _known(state, task, path, entry)
        for path, (_, entry) in patch.items()
        if entry
    }
    moves = moves_by_contents(state, patch) if None in known.values() else {}
    # Empty files and folders are all alike, but a move is still the likeliest reason for a pair.
    deleted = {before: path for path, (before, after) in patch.items() if after is None}
    given: dict[str, RightsChange] = {}
    for path in sorted(patch, key=depth_first):
        before, after = patch[path]
        old, new = now(path) if before else None, None
        if after:
            attributes = known[path]
            if attributes is None:
                same_kind = before and before.kind == after.kind
                source = moves.get(path, path if same_kind else deleted.get(after))
                held = now(source) if source else None
                if held is None or (source == path and not held.attributes):
                    attributes = _as_in_workspace(state, path, after)
                if attributes is None:
                    attributes = origins.own((held or made_in(given, now, path, after)).attributes)
            new = Rights(AS_MADE, AS_MADE, attributes, after.mode)
        given[path] = RightsChange(old, new)
    return given


def _known(state: State, task: int, path: str, entry: Entry) -> Attributes | None:
    """The attributes of exactly this version, if the workspace has it or a step recorded it."""
    from cowtask.runner.apply.files import look

    stepped = saved_rights.of_version(state.ledger, task, path, entry)
    real = _as_in_workspace(state, path, entry)
    if real is not None and not (stepped and stepped.attributes == real):
        found = state.workspace.find(path)
        may_be = found and (found.stat.is_folder or found.stat.size == entry.size)
        try:
            if may_be and plain(look(state.workspace, path)) == entry:
                return real
        except PermissionError:
            pass
    return stepped.attributes if stepped else None


def _as_in_workspace(state: State, path: str, entry: Entry) -> Attributes | None:
    try:
        status = state.workspace.lstat(path)
    except PermissionError:
        return None
    kind = stat.S_IFDIR if is_folder(entry) else stat.S_IFREG
    if status is None or stat.S_IFMT(status.st_mode) != kind:
        return None
    return origins.for_copy(rights.of(state.workspace.place(path), status), path)
