"""Needs and breaks, from the contents of changed files."""

from collections.abc import Mapping

from .labels import label_with_references
from .moved_files import pair_files
from .references import Break, Need, References, find_breaks, find_needs, knows

Changes = Mapping[str, tuple[bytes | None, bytes | None]]


def needs(changes: Changes) -> list[Need]:
    """Which of these changes need which others. Each path has its contents before and after."""
    assets = [path for path, (old, _) in changes.items() if old is None and not knows(path)]
    return find_needs(_references(changes), assets=assets)


def breaks(ours: Changes, theirs: Changes) -> list[Break]:
    """The uses that either side wrote and the other side breaks; first those that ours wrote."""
    (our_files, our_moves), (their_files, their_moves) = map(_with_moves, (ours, theirs))
    return [
        *find_breaks(their_files, our_files, their_moves),
        *find_breaks(our_files, their_files, our_moves),
    ]


def _with_moves(changes: Changes) -> tuple[dict[str, References], dict[str, str]]:
    """What a moved file used before is not newly written."""
    moved = pair_files(
        {path: old for path, (old, new) in changes.items() if old and new is None},
        {path: new for path, (old, new) in changes.items() if new and old is None},
    )
    paired = {**changes, **{new: (changes[old][0], changes[new][1]) for new, old in moved.items()}}
    for old in moved.values():
        del paired[old]
    return _references(paired), moved


def _references(changes: Changes) -> dict[str, References]:
    code = {path: versions for path, versions in changes.items() if knows(path)}
    found = label_with_references((path, *versions) for path, versions in code.items())
    return {path: references for path, (_, references) in zip(code, found, strict=True)}
