"""Telling moves from deletions and creations."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator

from cowtask.lazy import NamedTuple
from cowtask.runner.patch import Entry, Patch, depth_first, implied, is_file, is_folder, is_leaf
from cowtask.runner.state.state import State
from cowtask.sandbox.paths import ancestors, base_name, parent

# Files are compared to find those that were moved and also edited, up to these sizes.
_COMPARED_BYTES = 1 << 20
_COMPARED_TOTAL = 64 << 20


class ListedChange(NamedTuple):
    """One change as a person counts them. The two halves of a move are one item."""

    path: str
    old_path: str | None
    before: Entry | None
    after: Entry | None

    @property
    def change(self) -> str:
        if self.old_path is not None:
            return "moved"
        return "created" if self.before is None else "modified" if self.after else "deleted"

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path,) if self.old_path is None else (self.path, self.old_path)


class Listing(NamedTuple):
    items: list[ListedChange]
    folders: dict[str, str]
    """Moved folders: the old path of each new one."""


def listing(state: State, patch: Patch) -> Listing:
    shown = {path: patch[path] for path in patch.keys() - implied(patch)}
    gone = {path: before for path, (before, after) in shown.items() if before and not after}
    made = {path: after for path, (before, after) in shown.items() if after and not before}
    moves: dict[str, str] = {}
    folders: dict[str, str] = {}

    def pair(new: str, old: str) -> None:
        moves[new] = old
        del made[new], gone[old]

    if gone and made:
        for new, old in _same_contents(gone, made):
            pair(new, old)
        for new, old in _similar(state, gone, made).items():
            pair(new, old)
        folders = _moved_folders(patch, moves)
        for new in list(made):
            top = next((above for above in ancestors(new) if above in folders), None)
            old = folders[top] + new[len(top) :] if top else ""
            if old in gone and gone[old].kind == made[new].kind:
                pair(new, old)
    sources = set(moves.values())
    items = [
        ListedChange(path, moves.get(path), patch[moves.get(path, path)].before, patch[path].after)
        for path in sorted(shown.keys() - sources, key=depth_first)
    ]
    return Listing(items, folders)


def _same_contents(gone: dict[str, Entry], made: dict[str, Entry]) -> list[tuple[str, str]]:
    groups: dict[tuple[str, str], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, entries in enumerate((made, gone)):
        for path in sorted(entries):
            if is_leaf(entries[path]):
                groups[entries[path].kind, entries[path].digest][side].append(path)
    pairs: list[tuple[str, str]] = []
    for new, old in groups.values():
        if new and old:
            # All empty files are alike, so only a shared name makes one a move.
            pairs += _by_ending(new, old, least=0 if made[new[0]].size else 1)
    return pairs


def _by_ending(new: list[str], old: list[str], least: int) -> Iterator[tuple[str, str]]:
    """Pair paths, first those that end in the most names alike."""
    for length in range(max(path.count("/") for path in old) + 1, least - 1, -1):
        waiting = defaultdict(list)
        for path in reversed(old):
            waiting[tuple(path.split("/")[::-1][:length])].append(path)
        unpaired = []
        for path in new:
            if alike := waiting.get(tuple(path.split("/")[::-1][:length])):
                yield path, alike.pop()
            else:
                unpaired.append(path)
        new, old = unpaired, sorted(path for paths in waiting.values() for path in paths)


def _similar(state: State, gone: dict[str, Entry], made: dict[str, Entry]) -> dict[str, str]:
    sides = [
        sorted((p, e) for p, e in side.items() if is_file(e) and 0 < e.size <= _COMPARED_BYTES)
        for side in (gone, made)
    ]
    if not all(sides) or sum(entry.size for side in sides for _, entry in side) > _COMPARED_TOTAL:
        return {}
    key = "moves " + hashlib.sha256(ascii(sides).encode()).hexdigest()
    pairs: dict[str, str] | None = state.cache.get(key)
    if pairs is None:
        from cowtask.semantic import pair_files

        old, new = ({p: state.store.read(e, p) for p, e in side} for side in sides)
        pairs = pair_files(old, new)
        state.cache.put(key, pairs)
    return pairs


def _moved_folders(patch: Patch, moves: dict[str, str]) -> dict[str, str]:
    """The topmost deleted folders most of whose files are now in one created folder."""
    votes: Counter[tuple[str, str]] = Counter()
    for new, old in moves.items():
        while new and old and base_name(new) == base_name(old):
            new, old = parent(new), parent(old)
            made, gone = patch.get(new), patch.get(old)
            if made and gone and made.before is gone.after is None and is_folder(gone.before):
                votes[new, old] += 1
    held = Counter(
        above for path in (patch if votes else ()) if is_leaf(patch[path].before)
        for above in ancestors(path)
    )  # fmt: skip
    folders: dict[str, str] = {}
    for (new, old), count in sorted(votes.items()):
        if count * 2 > held[old] and folders.keys().isdisjoint((new, *ancestors(new))):
            folders[new] = old
    return folders


def changed_paths(state: State, patch: Patch) -> tuple[str, ...]:
    return tuple(item.path for item in listing(state, patch).items)
