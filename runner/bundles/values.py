"""What a bundle holds, and what export and import report."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from cowtask.runner.patch import Change
from cowtask.runner.state.records import Recorded


@dataclass(frozen=True, kw_only=True)
class Transfer:
    """What an export or an import carried. With `dry_run`, what it would."""

    task: str
    url: str
    paths: tuple[str, ...]
    """One for each change; a moved file has only its new one."""
    turns: int
    steps: int
    size: int
    """Of the bundle, in bytes."""
    left_behind: tuple[str, ...]
    """What did not travel, such as ignored files and git commits, a line for each kind."""
    merged: tuple[str, ...] = ()
    """Files that hold this checkout's edits as well as the bundle's."""
    marked: tuple[str, ...] = ()
    """Files in which an import wrote conflict markers."""
    dry_run: bool = False


class PackedTurn(NamedTuple):
    number: int
    title: str
    agent: str | None
    started: float
    ended: float
    reply: str | None


class PackedStep(NamedTuple):
    number: int
    turn: int | None
    kind: str
    title: str
    time: float
    overlapping: bool
    trimmed: bool
    changes: dict[str, Recorded]


class Manifest(NamedTuple):
    task: str
    changes: dict[str, Change]
    turns: list[PackedTurn]
    steps: list[PackedStep]
    first_step: int
    """The first step since the task was last frozen."""
    left_behind: list[str]

    def patches(self) -> list[dict[str, Any]]:
        """Its changes, and then each step's."""
        return [self.changes, *(step.changes for step in self.steps)]

    def contents(self) -> Iterator[tuple[str, str, int]]:
        """Each use of a blob: the path, the digest and the size."""
        for changes in self.patches():
            for path, change in changes.items():
                yield from ((path, e.digest, e.size) for e in change[:3] if e and e.digest)

    def report(self, url: str, paths: tuple[str, ...], size: int, dry_run: bool) -> Transfer:
        return Transfer(
            task=self.task,
            url=url,
            paths=paths,
            turns=len(self.turns),
            steps=len(self.steps),
            size=size,
            left_behind=tuple(self.left_behind),
            dry_run=dry_run,
        )

    def blobs(self) -> list[tuple[str, int]]:
        """In the order in which their contents follow the manifest."""
        return sorted({(digest, size) for _, digest, size in self.contents()})
