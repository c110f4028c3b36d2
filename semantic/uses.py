"""Needs and breaks, from the contents of changed files."""

from collections.abc import Mapping

from .labels import label_with_references
from .references import Break, Need, References, find_breaks, find_needs

Changes = Mapping[str, tuple[bytes | None, bytes | None]]


def needs(changes: Changes) -> list[Need]:
    """Which of these changes need which others. Each path has its contents before and after."""
    return find_needs(_references(changes))


def breaks(ours: Changes, theirs: Changes) -> list[Break]:
    """The uses that either side wrote and the other side breaks; first those that ours wrote."""
    our_files, their_files = _references(ours), _references(theirs)
    return [*find_breaks(their_files, our_files), *find_breaks(our_files, their_files)]


def _references(changes: Changes) -> dict[str, References]:
    found = label_with_references((path, *versions) for path, versions in changes.items())
    return {path: references for path, (_, references) in zip(changes, found, strict=True)}
